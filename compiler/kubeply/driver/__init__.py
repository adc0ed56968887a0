"""Takes tasks through the stages, and turns what comes back into diagnostics and golden files."""
