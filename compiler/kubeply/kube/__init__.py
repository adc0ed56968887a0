"""What Kubernetes is: schemas, the catalogue of kinds, objects, and pods with their resources."""
