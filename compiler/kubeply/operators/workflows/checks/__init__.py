"""What Argo Workflows refuses, or gets wrong."""
