"""Whether a workload's pods would be admitted and placed, on a cluster that is otherwise empty.

Every build loads `workloads`, which declares the checks. The packages below hold the work, and are loaded only once a
cluster shows nodes, quotas or queues.
"""
