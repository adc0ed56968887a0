"""What a role or a binding grants, so that a review can say what is gained and lost, and not how a list changed."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from kubeply.core.fields import Path
from kubeply.core.nodes import Node
from kubeply.features.review.model import Delta

GRANTING = ("rules", "subjects", "roleRef")
_OF_PODS = frozenset(
    {"securityContext", "serviceAccountName", "automountServiceAccountToken", "hostPath"}
    | {"hostNetwork", "hostPID", "hostIPC"}
)


class _Right(NamedTuple):
    group: str
    resource: str  # or a URL
    name: str  # empty for every object
    verb: str


def is_rbac(manifest: Node) -> bool:
    return manifest["apiVersion"].text.startswith("rbac.authorization.k8s.io/")


def is_pod_privilege(path: Path, value: Node) -> bool:
    return not _OF_PODS.isdisjoint(path) or "hostPath" in value


def rights_delta(old: Node, new: Node) -> Delta:
    """Either may be absent."""
    before, after = set(_rights(old)), set(_rights(new))
    was, now = set(_bindings(old)), set(_bindings(new))
    gained, lost = _worded(_uncovered(after, before)), _worded(_uncovered(before, after))
    return Delta((*gained, *sorted(now - was)), (*lost, *sorted(was - now)))


def _rights(role: Node) -> Iterator[_Right]:
    for rule in role["rules"]:
        names = [name.text for name in rule["resourceNames"]] or [""]
        subjects = [(group.text, each.text) for group in rule["apiGroups"] for each in rule["resources"]]
        subjects += (("/", url.text) for url in rule["nonResourceURLs"])
        yield from (_Right(*each, name, verb.text) for each in subjects for name in names for verb in rule["verbs"])


def _uncovered(rights: Iterable[_Right], others: Collection[_Right]) -> Iterator[_Right]:
    for right in rights:
        group, resource, name, verb = right
        wider = (
            _Right(*each, its_name, its_verb)
            for each in ((group, resource), (group, "*"), *([("*", resource), ("*", "*")] if group != "/" else []))
            for its_name in (name, "")
            for its_verb in (verb, "*")
        )
        if not any(each in others for each in wider):
            yield right


def _worded(rights: Iterable[_Right]) -> list[str]:
    """`get, list on pods, jobs.batch`: resources with the same verbs stand together, wildcards and Secrets first."""
    verbs: defaultdict[str, set[str]] = defaultdict(set)
    for group, resource, name, verb in rights:
        kind, slash, part = resource.partition("/")
        shown = resource if group in ("", "/") else f"{kind}.{group}{slash}{part}"
        verbs[f"{shown} ({name})" if name else shown].add(verb)
    resources: defaultdict[str, list[str]] = defaultdict(list)
    for shown in sorted(verbs, key=lambda shown: (not shown.startswith(("*", "secrets")), shown)):
        resources[", ".join(sorted(verbs[shown]))].append(shown)
    return [f"{allowed} on {', '.join(subjects)}" for allowed, subjects in resources.items()]


def _bindings(binding: Node) -> Iterator[str]:
    role = binding["roleRef"]
    for subject in binding["subjects"]:
        where = f" in {subject['namespace'].text}" if subject["namespace"].text else ""
        yield f"{role['kind'].text}/{role['name'].text} for {subject['kind'].text}/{subject['name'].text}{where}"
