"""One release in several environments, as one Task."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from kubeply.core.diagnostics import Finding
from kubeply.features.importing.bundles import Bundle
from kubeply.features.importing.destination import Destination
from kubeply.features.importing.environments.conventions import Environment
from kubeply.features.importing.environments.families import Family, Form
from kubeply.features.importing.releases import Release
from kubeply.features.importing.releases.tasks import release_body, task_name
from kubeply.language.importing import Data


def release_families(
    releases: Mapping[Environment, Sequence[Release]],
    destination: Destination,
    has_others: bool,
    findings: list[Finding],
) -> Iterator[Family]:
    """They are matched by name, less the environment's own where that begins or ends it."""
    matched: dict[tuple[str, int], dict[Environment, Release]] = {}
    for environment, own in releases.items():
        seen: Counter[str] = Counter()
        for release in own:
            stem = task_name(release).removeprefix(f"{environment.name}-").removesuffix(f"-{environment.name}")
            matched.setdefault((stem, seen[stem]), {})[environment] = release
            seen[stem] += 1
    is_alone = len(matched) == 1 and not has_others
    for (stem, _), members in matched.items():
        name = destination.claim_task_name([stem])
        bodies = {each.name: release_body(one, name, destination, is_alone, findings) for each, one in members.items()}
        shared = _shared(list(bodies.values()))
        rests = {cluster: rest for cluster, body in bodies.items() if (rest := _rest(body, shared))}
        yield Family(name=name, body=shared, members={each: Bundle() for each in members}, form=Form(shared, rests))


def _shared(bodies: Sequence[Data]) -> Data:
    """What all say alike. Values merge by key, and any list is replaced whole."""
    shared: Data = {}
    for key, first in bodies[0].items():
        values: list[Any] = [body[key] for body in bodies if key in body]
        if len(values) < len(bodies):
            continue
        if all(repr(value) == repr(first) for value in values):
            shared[key] = first
        elif all(isinstance(value, dict) for value in values) and (part := _shared(values)):
            shared[key] = part
    return shared


def _rest(body: Data, shared: Data) -> Data:
    parts = ((key, _rest(value, shared[key])) for key, value in body.items() if isinstance(shared.get(key), dict))
    return {key: value for key, value in body.items() if key not in shared} | {key: part for key, part in parts if part}
