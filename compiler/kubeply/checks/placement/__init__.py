"""Whether a workload's pods would be admitted and placed, on a cluster that is otherwise empty.

The modules here are loaded by every build. The packages below them hold the work, and are loaded only once a cluster
shows nodes, quotas or queues.
"""
