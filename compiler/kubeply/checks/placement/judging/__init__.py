"""Puts admission, queues and nodes together into one verdict on a workload."""
