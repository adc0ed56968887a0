"""Finds the source line behind a difference.

A value knows where it is written now. What git says was edited tells an expression from its vars, and finds the
lines that are no longer there.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from kubeply.core.fields import Match, Path
from kubeply.core.generated import Generated
from kubeply.core.memory import memoize
from kubeply.core.nodes import Node, Origin, Scalar, Source, vars_behind, walk
from kubeply.features.review.git import Hunk, edits_since
from kubeply.features.review.model import Cause
from kubeply.language.merge.differences import Difference
from kubeply.language.merge.drafts import Draft
from kubeply.language.merge.history import writes_to
from kubeply.language.plan import Plan

# The line to name, if one is known, and those through which it acts.
Blame = tuple[Cause | None, tuple[Cause, ...]]

_WORD = re.compile(r"[\w./-]+")
# Edits that change which layers and overrides reach a task, or where its file goes.
_STEERING = frozenset(["uses", "extends", "when", "if", "from", "type", "clusters", "matrix", "manual", "folder"])


class Causes:
    def __init__(self, root: str, commit: str | None) -> None:
        """With no commit, no edit is known, and each value is traced to where it is written."""
        self.root = root
        self.commit = commit
        self._hunks_by_place: dict[tuple[Source, int], list[Hunk]] = {}

    @cached_property
    def edits(self) -> dict[str, list[Hunk]]:
        return edits_since(self.root, self.commit) if self.commit else {}

    def of_difference(self, plan: Plan, draft: Draft, difference: Difference) -> Blame:
        written = written_value(draft, difference)
        if isinstance((draft.identity if written is None else written).origin.source, Generated) and (
            cause := self._in_chart(plan, draft, written)
        ):
            return cause, ()
        lines = lines_behind(written) if written is not None else ()
        for line in lines:
            if self._is_edited(line):
                return line, () if line is lines[0] else lines[:1]
        clues = _clues(difference.path, difference.old)
        if not lines:
            return self.in_layers(plan, clues, draft), ()
        # The line that now wins was not touched, so one above it was deleted, or its layer has only now been reached.
        hunks = list(self._hunks_of(plan, draft))
        variables = frozenset(line.note.rpartition(".")[2] for line in lines if line.note)
        found = _best(hunks, clues, least=2) or _best(hunks, variables, least=1)
        if found := found or _best(hunks, _STEERING, least=1, in_added=True):
            return found, lines[:1]
        return lines[0], lines[1:]

    def _in_chart(self, plan: Plan, draft: Draft, written: Node | None) -> Cause | None:
        """The edited value or version behind what a chart renders, with the template's name."""
        source = (draft.identity if written is None else written).origin.source
        assert isinstance(source, Generated)
        if not self.edits:
            traced = source.trace(written) if source.trace and written is not None and not self.commit else None
            return cause_at(traced or source.stated)._replace(note=source.name)
        words = _clues((), written) if written is not None else frozenset()
        values = [part for part in walk(plan.chart.values) if part.text] if plan.chart else []
        version = [plan.chart.settings.node["version"]] if plan.chart else []
        # Where a chart in the project was itself edited, that may be the cause of anything.
        is_rewritten = any(name.endswith(("/Chart.yaml", source.name.partition("/")[2])) for name in self.edits)
        for node in (*(each for each in values if each.text in words), *version, *([] if is_rewritten else values)):
            if line := next(filter(self._is_edited, lines_behind(node)), None):
                return line._replace(note=source.name)
        return cause_at(written.origin) if written is not None else None

    def of_file(self, key: str) -> Cause | None:
        """The edit to a file that a ConfigMap holds under `key`."""
        files = [hunks for name, hunks in self.edits.items() if name.rpartition("/")[2] == key]
        return _cause(files[0][0], 0) if len(files) == 1 else None

    def of_key(self, plan: Plan, *words: str) -> Cause:
        """The edit to one of a task's layers that speaks of these words, or else the task."""
        origin = plan.task.origin
        found = _best(list(self._hunks_of(plan)), frozenset(words), least=1, in_added=True)
        return found or Cause(origin.source.name, origin.line)

    def of_setting(self, path: Path, old: Node, new: Node) -> Cause | None:
        """The edit, in any file, that speaks of this key and its value."""
        hunks = [hunk for hunks in self.edits.values() for hunk in hunks]
        return _best(hunks, _clues(path, new), least=2, in_added=True) or _best(hunks, _clues(path, old), least=2)

    def of_new_task(self, plan: Plan) -> Cause | None:
        """The edit that widens a task's `clusters` or `matrix`."""
        return _best(self._hunks_of(plan), frozenset(["clusters", "matrix"]), least=1)

    def of_lost_task(self, file: str, task: str, cluster: str) -> Cause:
        hunks = self.edits.get(file, [])
        found = _best(hunks, frozenset([task, cluster, "clusters", "matrix"]), least=1, in_added=True)
        return found or (_cause(hunks[0], 0) if len(hunks) == 1 else Cause(file))

    def of_lost_cluster(self, cluster: str) -> Cause | None:
        hunks = (hunk for hunks in self.edits.values() for hunk in hunks)
        return _best(hunks, frozenset(["Cluster", "name", cluster]), least=2)

    def in_layers(self, plan: Plan, clues: frozenset[str], draft: Draft | None = None) -> Cause | None:
        """The edit that took something away."""
        hunks = list(self._hunks_of(plan, draft))
        return (
            _best(hunks, clues, least=1)
            or _best(self._deleted_documents, clues, least=2)
            or _best(hunks, _STEERING, least=1, in_added=True)
            or (_cause(hunks[0], 0) if len(hunks) == 1 else None)
        )

    def _is_edited(self, line: Cause) -> bool:
        return (line.file, line.line) in self._edited_lines

    @cached_property
    def _edited_lines(self) -> set[tuple[str, int]]:
        hunks = (hunk for hunks in self.edits.values() for hunk in hunks)
        return {(hunk.file, hunk.new_line + index) for hunk in hunks for index in range(len(hunk.added))}

    @cached_property
    def _deleted_documents(self) -> list[Hunk]:
        hunks = (hunk for hunks in self.edits.values() for hunk in hunks)
        kinds = ("kind: PodTemplate", "kind: Profile")
        return [hunk for hunk in hunks if any(line.startswith(kinds) for line in hunk.deleted)]

    def _hunks_of(self, plan: Plan, draft: Draft | None = None) -> Iterator[Hunk]:
        """The edits to the documents that a task is made of, the highest layer first."""
        if self.edits:
            origins = [*(layer.origin for layer in reversed(plan.layers)), *([draft.identity.origin] if draft else [])]
            yield from dict.fromkeys(
                hunk for origin in origins if origin.source.name in self.edits for hunk in self._in_document(origin)
            )

    def _in_document(self, origin: Origin) -> list[Hunk]:
        place = origin.source, origin.line
        if place not in self._hunks_by_place:
            breaks = _document_breaks(origin.source)
            start = max((line for line in breaks if line <= origin.line), default=0)
            end = min((line for line in breaks if line > origin.line), default=float("inf"))
            self._hunks_by_place[place] = [
                hunk for hunk in self.edits[origin.source.name] if start <= hunk.new_line < end
            ]
        return self._hunks_by_place[place]


def cause_at(origin: Origin, note: str = "") -> Cause:
    """A chart's output has no line to change, so the Task's `chart` stands for it."""
    if isinstance(source := origin.source, Generated):
        return Cause(source.stated.source.name, source.stated.line, source.name)
    return Cause(source.name, origin.line, note)


@memoize
def _document_breaks(source: Source) -> list[int]:
    return [number for number, line in enumerate(source.text.split("\n"), 1) if line.startswith("---")]


def written_value(draft: Draft, difference: Difference) -> Node | None:
    """The value, or the `null` or `$patch` that removes it."""
    _, path, old, new, is_embedded = difference
    if new.is_set and not is_embedded:
        return _new_item(old, new)
    story = path[: next((index for index, step in enumerate(path) if not isinstance(step, str | Match)), None)]
    writes = writes_to(draft, story)
    if new.is_set:
        return _new_item(old, writes[-1].node) if writes else new
    if story != path and writes:
        # An item leaves a joined list by a `$patch` in that list.
        patches = (item for item in writes[-1].node.items if "$patch" in item)
        return next(patches, writes[-1].node if writes[-1].discards else None)
    return writes[-1].node if writes and writes[-1].discards else None


@memoize
def as_json(node: Node) -> str:
    return json.dumps(node.plain(), sort_keys=True)


def _new_item(old: Node, new: Node) -> Node:
    """In a list that is replaced whole, the first item that it did not have."""
    known = set(map(as_json, old.items))
    return next((item for item in new.items if as_json(item) not in known), new) if known else new


@memoize
def lines_behind(node: Node) -> tuple[Cause, ...]:
    """Where a value is written, then its vars, then any further lines that it covers."""
    origin = node.origin
    places = [("", origin)]
    for part in walk(node):
        places += [(name, value.origin) for name, value in vars_behind(part.origin) if name.startswith("vars")]
    return tuple(dict.fromkeys(cause_at(each, note) for note, each in places if not each.source.is_shipped))


def line_in_text(cause: Cause, old: Node, new: Node) -> Cause:
    """For text that is written as a block, the line inside it that differs first."""
    origin = new.origin
    if type(new) is not Scalar or "\n" not in new.text or cause != Cause(origin.source.name, origin.line):
        return cause
    lines = new.text.split("\n")
    pairs = zip(old.text.split("\n"), lines, strict=False)
    index = next((index for index, (was, now) in enumerate(pairs) if was != now), 0)
    is_there = lines[index].strip() and origin.source.line(origin.line + 1 + index).strip() == lines[index].strip()
    return cause._replace(line=origin.line + 1 + index) if is_there else cause


@memoize
def _clues(path: Path, old: Node) -> frozenset[str]:
    """The words that the line which set a value probably held."""
    keys = [step.text if isinstance(step, Match) else step for step in path if isinstance(step, str | Match)]
    texts = [*keys[-1:], *(step.text for step in path[-2:] if isinstance(step, Match))]
    texts += [text for part in walk(old) for text in (part.text, *part.fields) if text not in ("name", "value")]
    return frozenset(_WORD.findall(" ".join(texts)[:2000]))


@memoize
def _words(lines: tuple[str, ...]) -> list[frozenset[str]]:
    return [frozenset(_WORD.findall(line.partition(" #")[0])) for line in lines]


def _best(hunks: Iterable[Hunk], clues: frozenset[str], least: int, in_added: bool = False) -> Cause | None:
    """The edited line with the most clues, in the first of the hunks that have the most."""
    best, most = None, least - 1
    for hunk in hunks:
        lines: Sequence[frozenset[str]] = _words(hunk.added if in_added and hunk.added else hunk.deleted)
        if (score := len(clues.intersection(word for line in lines for word in line))) > most:
            scores = [len(clues & line) for line in lines]
            best, most = _cause(hunk, scores.index(max(scores))), score
    return best


def _cause(hunk: Hunk, index: int) -> Cause:
    if index < len(hunk.added):
        return Cause(hunk.file, hunk.new_line + index)
    return Cause(hunk.file, hunk.old_line + index, "deleted")
