"""The check stage: pure functions from finished objects and a cluster's versions to findings."""

from __future__ import annotations

from functools import cache
from importlib import import_module

from kubeply.checks import structure
from kubeply.checks.registry import MANIFEST_CHECKS, Manifest, ManifestCheck
from kubeply.core.diagnostics import Finding

# The modules that hold each API group's checks, imported when an object of that group turns up.
_FOR_EVERY_GROUP = ("kubernetes", "argocd", "kueue", "training")
_BY_GROUP = {"ray.io": ("ray",), "kubeflow.org": ("kubeflow",), "trainer.kubeflow.org": ("trainer",)}


def check_manifest(manifest: Manifest) -> list[Finding]:
    return check_structure(manifest) + check_behaviour(manifest)


def check_structure(manifest: Manifest) -> list[Finding]:
    """Against the schema, with the checks on single values."""
    _checks_for(manifest.kind.group, manifest.kind.name)  # importing them registers those too
    return structure.check_structure(manifest)


def check_behaviour(manifest: Manifest) -> list[Finding]:
    """The checks on the object as a whole."""
    findings: list[Finding] = []
    for check in _checks_for(manifest.kind.group, manifest.kind.name):
        findings += check(manifest)
    return findings


@cache
def _checks_for(group: str, kind: str) -> list[ManifestCheck]:
    _load(*_FOR_EVERY_GROUP, *_BY_GROUP.get(group, ()))
    # Which module was imported first depends on the objects met so far, and must not show in the order of findings.
    return sorted(MANIFEST_CHECKS[None] + MANIFEST_CHECKS[group, kind], key=lambda check: check.__module__)


def load_every_check() -> None:
    """After this, `diagnostics.CODES` holds every check's code."""
    _load(*_FOR_EVERY_GROUP, *(module for modules in _BY_GROUP.values() for module in modules))


def _load(*modules: str) -> None:
    for module in modules:
        import_module(f"{__name__}.{module}")
