"""The evaluate stage: vars, expressions and templates become plain patches."""
