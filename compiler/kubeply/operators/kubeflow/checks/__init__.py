"""What training-operator and mpi-operator do with Kubeflow's jobs."""
