"""What every other layer is made of: values that know their origin, diagnostics, and small parsers."""
