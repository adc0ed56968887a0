"""What the API server does to a pod before it stores it, and when it refuses one."""
