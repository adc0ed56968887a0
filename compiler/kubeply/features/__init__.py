"""The commands that stand on a build. Each is loaded only when it is run."""
