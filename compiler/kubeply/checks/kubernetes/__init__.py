"""What Kubernetes itself refuses or gets wrong, in built-in kinds and in the pods that operators make."""
