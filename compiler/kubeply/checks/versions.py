"""What a check may still claim where a cluster runs a version that kubeply does not know."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from kubeply.checks.registry import RegisteredCheck
from kubeply.core.diagnostics import Finding
from kubeply.core.versions import show_version
from kubeply.kube.schema.catalog import title_of
from kubeply.kube.schema.shapes import Release, release_of
from kubeply.kube.schema.tables import KUBERNETES
from kubeply.kube.target import Target


def for_version(check: RegisteredCheck, target: Target, owners: Sequence[str] = (KUBERNETES,)) -> RegisteredCheck:
    """The check of Kubernetes or of an operator, less what it cannot know of the cluster's version."""
    stated = [release_of(each, target) for each in owners if each == KUBERNETES or each in target.operators]
    if check.scope == "references" or not stated or not all(each.is_newer or each.is_older for each in stated):
        return check

    def run(*arguments: Any) -> Iterator[Finding]:
        return hedged(check.run(*arguments), stated[0])

    return check._replace(run=run)


def hedged(findings: Iterable[Finding], release: Release) -> Iterator[Finding]:
    """A newer release may take more values, and an older operator may not yet have had the rule."""
    known = f"{title_of(release.owner)} {show_version(release.known)}"
    for finding in findings:
        if release.is_newer and finding.is_unlisted:
            if finding.replacement:
                yield _doubted(finding, f"{known} is the newest that kubeply knows, and a later one may accept it")
        elif release.is_older and release.owner != KUBERNETES and finding.severity == "error":
            yield _doubted(finding, f"{known} is the oldest that kubeply knows, and an earlier one may differ")
        else:
            yield finding


def _doubted(finding: Finding, why: str) -> Finding:
    return finding._replace(severity="warning", note="; ".join(filter(None, (finding.note, why))))
