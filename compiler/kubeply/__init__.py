"""Compiles layered profiles into Kubernetes manifests. `docs/api.md` describes the names in `__all__`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kubeply.core.diagnostics import Diagnostic as Diagnostic
    from kubeply.core.diagnostics import KubeplyError as KubeplyError
    from kubeply.driver.results import Build as Build
    from kubeply.driver.results import Compilation as Compilation
    from kubeply.driver.results import Rendering as Rendering
    from kubeply.features.argocd import Applications as Applications
    from kubeply.features.argocd import health_checks as health_checks
    from kubeply.features.editor_schema import editor_schema as editor_schema
    from kubeply.features.explaining import Explanation as Explanation
    from kubeply.features.fitting import Fit as Fit
    from kubeply.features.importing import Imported as Imported
    from kubeply.features.importing import import_environments as import_environments
    from kubeply.features.importing import import_files as import_files
    from kubeply.features.linting import lint as lint
    from kubeply.features.linting import lint_paths as lint_paths
    from kubeply.features.live import Pulled as Pulled
    from kubeply.features.live.status import Status as Status
    from kubeply.features.pinning import Pinned as Pinned
    from kubeply.features.review import Review as Review
    from kubeply.features.starter import init as init
    from kubeply.features.vendoring import Vendored as Vendored
    from kubeply.kube.objects import ObjectId as ObjectId
    from kubeply.project import Project as Project

__version__ = "0.2.0"

# Each name is imported on first use, so that a command loads only what it needs.
_MODULES = {
    "Applications": "features.argocd",
    "Build": "driver.results",
    "Compilation": "driver.results",
    "Diagnostic": "core.diagnostics",
    "Explanation": "features.explaining",
    "Fit": "features.fitting",
    "Imported": "features.importing",
    "KubeplyError": "core.diagnostics",
    "ObjectId": "kube.objects",
    "Pinned": "features.pinning",
    "Project": "project",
    "Pulled": "features.live",
    "Rendering": "driver.results",
    "Review": "features.review",
    "Status": "features.live.status",
    "Vendored": "features.vendoring",
    "editor_schema": "features.editor_schema",
    "health_checks": "features.argocd",
    "import_environments": "features.importing",
    "import_files": "features.importing",
    "init": "features.starter",
    "lint": "features.linting",
    "lint_paths": "features.linting",
}
__all__ = sorted(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'kubeply' has no attribute '{name}'")
    return getattr(import_module(f"kubeply.{_MODULES[name]}"), name)
