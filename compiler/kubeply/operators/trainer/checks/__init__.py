"""What Trainer does with its objects."""
