"""What Helm lets pass in silence: values that nothing reads, output that varies, and hooks that would run at once."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress

from kubeply.core.diagnostics import CompileError, Finding, listing, suggest
from kubeply.core.fields import Path, follow, show_field
from kubeply.core.generated import Generated
from kubeply.core.memory import memoize
from kubeply.core.nodes import ABSENT, NOWHERE, Node, Seq, walk
from kubeply.kube.objects import label
from kubeply.language.charts.codes import HELM_HOOK, UNSTABLE_CHART, UNUSED_VALUE
from kubeply.language.charts.documents import Document, documents_of, objects_of
from kubeply.language.charts.helm import Output
from kubeply.language.charts.release import TaskChart
from kubeply.language.charts.unused import unused_keys
from kubeply.language.finish import Finished
from kubeply.language.merge.images import as_written
from kubeply.language.rules.subjects import Outcome

_LATER = frozenset(["pre-delete", "post-delete", "pre-rollback", "post-rollback"])
_ANCHOR = re.compile(r"(?:^|[:\[{,-]\s+)&[^\s,\]}]")


def chart_faults(outcome: Outcome) -> Iterator[Finding]:
    plan = outcome.plan
    if not (chart := plan.chart):
        return
    own = [each for each in outcome.objects if isinstance(each.draft.identity.origin.source, Generated)]
    if plan.task.is_manual or not plan.cluster.target.has_argocd:
        yield from (fault for each in own for fault in _hook_faults(each.manifest, chart, plan.task.is_manual))
    if chart.rendered.output.other:
        yield from _unstable(chart, own)
    if UNUSED_VALUE.name not in {code.text for code in plan.allowed}:
        yield from _unused(chart)


def _hook_faults(manifest: Node, chart: TaskChart, is_manual: bool) -> Iterator[Finding]:
    hook = manifest["metadata"]["annotations"]["helm.sh/hook"]
    if hook.text and {word.strip().lower() for word in hook.text.split(",")} <= _LATER:
        why = "this task is manual" if is_manual else "this Cluster has no `argocd`"
        yield HELM_HOOK.error(
            chart.settings.stated,
            f"`{label(manifest)}` is only a `{hook.text}` hook, but `kubectl apply` would make it at once",
            note=f"{why}, so nothing holds it back; Helm made it from {manifest.origin.source.name}",
            help=f"turn it off in the chart's values, or {_deletion(manifest)}",
        )


def _deletion(manifest: Node, name: str = "") -> str:
    name = name or manifest["metadata"]["name"].text
    return f'add `patches: [{{kind: {manifest["kind"].text}, metadata: {{name: "{name}"}}, $patch: delete}}]`'


def _unused(chart: TaskChart) -> Iterator[Finding]:
    for path, nearest, _ in unused_keys(chart.release):
        node = follow(chart.values, path)
        # A file of values often keeps what it repeats under a key of its own.
        if not any(_ANCHOR.search(each.origin.source.line(each.origin.line)) for each in walk(node)):
            yield UNUSED_VALUE.warning(
                node.origin,
                f"the chart `{chart.chart.top.name}` never reads `{show_field(path)}`",
                help=suggest(nearest) or "check its indentation against the chart's `values.yaml`, or remove it",
            )


def _unstable(chart: TaskChart, objects: list[Finished]) -> Iterator[Finding]:
    """A field that a layer has set no longer has the origin that the chart gave it."""
    varying, strays = _varying(chart.rendered.output)
    for finished in objects:
        first, manifest = finished.draft.identity, finished.manifest
        source = first.origin.source
        paths = [path for path, place in varying.get((source.name, source.text), ()) if _holds(finished, place)]
        if not source.text and (source.name, "") in varying:
            paths = [path for path, _ in varying[source.name, ""] if _is_kept(finished, path)]
        if paths:
            has_name = ("metadata", "name") not in paths
            what = f"`{label(manifest)}`" if has_name else f"a {manifest['kind'].text}"
            yield UNSTABLE_CHART.error(
                chart.settings.stated,
                f"{what} is not the same from one rendering to the next, in {listing(map(show_field, paths), 4)}",
                note=f"Helm made it from {source.name}",
                help="give the chart a value or an existing Secret for it, set the field in `patches`, or "
                + _deletion(manifest, "" if has_name else "*"),
            )
    for template in strays:
        message = f"the objects that {template} gives are not the same from one rendering to the next"
        yield UNSTABLE_CHART.error(chart.settings.stated, message, help="turn it off in the chart's values")


def _holds(finished: Finished, place: tuple[int, int]) -> bool:
    source = finished.draft.identity.origin.source
    for node in walk(finished.manifest):
        written = as_written(node)
        is_pinned = written is not node and not node.text.endswith(written.text.rpartition(":")[2])
        if written.origin.source is source and (written.origin.line, written.origin.column) == place and not is_pinned:
            return True
    return False


def _is_kept(finished: Finished, path: Path) -> bool:
    """For a CRD, whose values have no places of their own."""
    was = follow(finished.draft.identity, path)
    return was is not ABSENT and follow(finished.manifest, path).plain() == was.plain()


_Fields = list[tuple[Path, tuple[int, int]]]


@memoize
def _varying(output: Output) -> tuple[dict[tuple[str, str], _Fields], list[str]]:
    """By template and text, the fields that differ, each with its place; and templates that give other objects."""
    first, second = ({each[:2]: each for each in documents_of(text)} for text in output)
    strays = {template for template, _ in first.keys() ^ second.keys()}
    varying: dict[tuple[str, str], _Fields] = {}
    for key in (key for key in first if key in second and first[key].text.strip() != second[key].text.strip()):
        ours, theirs = _objects(first[key]), _objects(second[key])
        if len(ours) != len(theirs):
            strays.add(key[0])
        for one, other in zip(ours, theirs, strict=False):
            fields = [(path, (node.origin.line, node.origin.column)) for path, node in _differences(one, other, ())]
            for text in (first[key].text, "") if first[key].is_definition else (first[key].text,):
                varying.setdefault((key[0], text), []).extend(fields)
    return varying, sorted(strays)


def _objects(document: Document) -> list[Node]:
    with suppress(CompileError):
        return objects_of(Generated(document.template, document.text, NOWHERE), [])
    return []


def _differences(one: Node, other: Node, path: Path) -> Iterator[tuple[Path, Node]]:
    """A key may itself be random, so where the keys differ it is the mapping that is named."""
    if one.fields and one.fields.keys() == other.fields.keys():
        for key, child in one.fields.items():
            yield from _differences(child, other[key], (*path, key))
    elif type(one) is Seq and type(other) is Seq and len(one.items) == len(other.items):
        for index, item in enumerate(one.items):
            yield from _differences(item, other.items[index], (*path, index))
    elif one.plain() != other.plain():
        own = [child for key, child in one.fields.items() if key not in other.fields]
        yield path, own[0] if own else one
