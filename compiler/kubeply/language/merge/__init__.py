"""The merge stage: patches become objects, each value with its origin."""
