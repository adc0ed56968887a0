"""What OpenAPI does not say about Kubernetes' own fields. tests/test_schema_server.py holds it to a real server."""

GATES = {}
UNENFORCED = set()
LATER_VALUES = {}
CLUSTER_SCOPED = set()
