"""The read stage: bytes to nodes that know their file, line and spelling."""

from kubeply.read.files import decode, read_bytes, read_source
from kubeply.read.yaml import parse_documents, parse_embedded

__all__ = ["decode", "parse_documents", "parse_embedded", "read_bytes", "read_source"]
