"""What Volcano's webhook and controller refuse, and what they take but cannot have been meant."""
