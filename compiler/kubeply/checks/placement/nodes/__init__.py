"""The pools of nodes that a cluster has, which of them can take a pod, and how many."""
