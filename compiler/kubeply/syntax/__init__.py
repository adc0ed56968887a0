"""The read stage: bytes to nodes that know their file, line and spelling."""

from kubeply.syntax.files import decode, read_bytes, read_source
from kubeply.syntax.yaml import parse_documents, parse_embedded

__all__ = ["decode", "parse_documents", "parse_embedded", "read_bytes", "read_source"]
