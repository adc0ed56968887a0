"""What Argo CD does with the objects that it syncs."""
