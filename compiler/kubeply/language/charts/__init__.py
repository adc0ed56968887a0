"""Helm charts as a source of a task's objects. A project that has none imports only their codes."""
