"""What Kueue does with the workloads that it is asked to queue."""
