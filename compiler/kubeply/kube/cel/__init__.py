"""CEL, as Kubernetes has it in CRDs. `process.evaluate` is the way in."""
