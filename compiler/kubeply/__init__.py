"""Compiles layered profiles into Kubernetes manifests. `docs/api.md` describes the names in `__all__`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kubeply.argocd import Applications as Applications
    from kubeply.argocd import health_checks as health_checks
    from kubeply.core.diagnostics import Diagnostic as Diagnostic
    from kubeply.core.diagnostics import KubeplyError as KubeplyError
    from kubeply.editor import editor_schema as editor_schema
    from kubeply.explaining import Explanation as Explanation
    from kubeply.importing import Imported as Imported
    from kubeply.importing import import_files as import_files
    from kubeply.linting import lint as lint
    from kubeply.linting import lint_paths as lint_paths
    from kubeply.live import Pulled as Pulled
    from kubeply.project import Project as Project
    from kubeply.results import Build as Build
    from kubeply.results import Compilation as Compilation
    from kubeply.results import ObjectId as ObjectId
    from kubeply.results import Rendering as Rendering
    from kubeply.review import Review as Review
    from kubeply.starter import init as init

__version__ = "0.1.0"

# Each name is imported on first use, so that a command loads only what it needs.
_MODULES = {
    "Applications": "argocd",
    "Build": "results",
    "Compilation": "results",
    "Diagnostic": "core.diagnostics",
    "Explanation": "explaining",
    "Imported": "importing",
    "KubeplyError": "core.diagnostics",
    "ObjectId": "results",
    "Project": "project",
    "Pulled": "live",
    "Rendering": "results",
    "Review": "review",
    "editor_schema": "editor",
    "health_checks": "argocd",
    "import_files": "importing",
    "init": "starter",
    "lint": "linting",
    "lint_paths": "linting",
}
__all__ = sorted(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'kubeply' has no attribute '{name}'")
    return getattr(import_module(f"kubeply.{_MODULES[name]}"), name)
