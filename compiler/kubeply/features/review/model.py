"""What a review holds: plain data."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

from kubeply.core.diagnostics import Diagnostic
from kubeply.kube.objects import ObjectId


class Cause(NamedTuple):
    """A place in the sources."""

    file: str
    line: int = 0  # 0 where only the file is known
    note: str = ""  # such as `vars.workers`, or `deleted` for a line that is counted in the old file

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file


class Reached(NamedTuple):
    """One object of one task on one cluster."""

    cluster: str
    task: str
    object: ObjectId
    is_manual: bool


class Transition(NamedTuple):
    """A field before and after, as JSON data. None is absent."""

    old: Any
    new: Any
    tasks: tuple[str, ...]


class Delta(NamedTuple):
    """In words: the rights of a role or binding, the fields and versions of a CRD, or a new workload's images."""

    gained: tuple[str, ...] = ()
    lost: tuple[str, ...] = ()
    altered: tuple[str, ...] = ()


@dataclass(frozen=True)
class Change:
    """`action` is `changed`, `added`, `removed` or `reordered` for a field, and for whole objects, which have no
    `field`, `created`, `deleted` or `moved`."""

    action: str
    field: str
    values: tuple[Transition, ...]  # the commonest first; none where they are secret
    is_secret: bool
    causes: tuple[Cause, ...]
    via: tuple[Cause, ...]  # the vars and expressions that carry it; from `compare`, the other cluster's lines
    reached: tuple[Reached, ...]
    topic: str = ""  # `image`, `rights` or `crd`
    delta: Delta | None = None
    is_upstream: bool = False  # it comes from a chart or from plain manifests, and not from a layer
    managers: tuple[str, ...] = ()  # on a live cluster, those that last wrote the field


@dataclass(frozen=True)
class Risk:
    """`docs/reviews.md` lists the codes."""

    code: str
    message: str
    help: str
    reached: tuple[Reached, ...]


class Bounds(NamedTuple):
    """Cores, bytes or devices. The two differ where something autoscales, and `most` is None if nothing caps it."""

    least: float
    most: float | None


class Total(NamedTuple):
    """What a cluster's synced tasks ask of one resource, were they all to run at once."""

    cluster: str
    resource: str
    old: Bounds
    new: Bounds


class Uncounted(NamedTuple):
    """Objects whose pods the totals leave out."""

    why: str
    reached: tuple[Reached, ...]


@dataclass(frozen=True)
class Review:
    against: str | None  # the git ref, or None for `golden/` on disk; from `compare`, the first cluster
    risks: tuple[Risk, ...]
    totals: tuple[Total, ...]  # only those that change
    changes: tuple[Change, ...]  # the widest first
    notes: tuple[str, ...]
    diagnostics: tuple[Diagnostic, ...]  # warnings; errors are raised
    uncounted: tuple[Uncounted, ...] = ()
    cluster: str | None = None  # from `compare`, the second cluster
    context: str | None = None  # from `diff --live`, kubectl's context

    @property
    def markdown(self) -> str:
        """A pull-request comment, of at most 65,000 bytes."""
        from kubeply.features.review.markdown import markdown

        return markdown(self)

    @property
    def data(self) -> dict[str, Any]:
        """The whole review as JSON data."""
        return {
            "against": self.against,
            **({} if self.cluster is None else {"cluster": self.cluster}),
            **({} if self.context is None else {"context": self.context}),
            "risks": [
                {"code": risk.code, "message": risk.message, "help": risk.help, **_reach(risk.reached)}
                for risk in self.risks
            ],
            "totals": [
                total._asdict() | {"old": total.old._asdict(), "new": total.new._asdict()} for total in self.totals
            ],
            "uncounted": [{"why": each.why, **_reach(each.reached)} for each in self.uncounted],
            "changes": [
                {
                    "action": change.action,
                    "field": change.field,
                    "values": [values._asdict() | {"tasks": list(values.tasks)} for values in change.values],
                    "secret": change.is_secret,
                    "causes": [cause._asdict() for cause in change.causes],
                    "via": [cause._asdict() for cause in change.via],
                    "topic": change.topic,
                    **{key: list(words) for key, words in (change.delta._asdict() if change.delta else {}).items()},
                    **({} if self.context is None else {"managers": list(change.managers)}),
                    **_reach(change.reached),
                }
                for change in self.changes
            ],
            "notes": list(self.notes),
        }


def _reach(reached: tuple[Reached, ...]) -> dict[str, Any]:
    return {
        "tasks": sorted({each.task for each in reached}),
        "clusters": sorted({each.cluster for each in reached}),
        "objects": [
            {"cluster": each.cluster, "task": each.task, **each.object._asdict(), "manual": each.is_manual}
            for each in reached
        ],
    }
