"""The language server. It has no rules of its own: every answer comes from the compiler."""

from kubeply.features.lsp.server import serve

__all__ = ["serve"]
