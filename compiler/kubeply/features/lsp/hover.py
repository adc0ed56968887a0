"""What a field or a var ends as on each cluster, and who set it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from kubeply.core.diagnostics import CompileError
from kubeply.core.fields import Match, Path, show_field
from kubeply.driver.compiler import Compiler
from kubeply.features.explaining import Answer, explain
from kubeply.features.lsp.context import plans_on
from kubeply.features.lsp.names import VAR
from kubeply.features.lsp.text import Document, Keys, Token
from kubeply.language.documents.models import BODY_KEYS
from kubeply.language.plan import Plan
from kubeply.language.rules.subjects import Outcome

_MOST_TASKS = 3
_MOST_LINES = 12
_WIDEST = 80
_ITEM_KEYS = ("groupName", "mountPath", "name")


def hover(compiler: Compiler, file: str, document: Document, line: int, column: int, is_markdown: bool) -> str:
    """In Markdown, all that users wrote stands inside code blocks."""
    token = document.token_at(line, column)
    if token is None or not (fields := _fields(document, token, line, column)):
        return ""
    tasks = plans_on(compiler, file, document, _MOST_TASKS + 1)
    told: dict[str, list[str]] = {}
    blocks = []
    for plan in (plan for plans in tasks[:_MOST_TASKS] for plan in plans):
        blocks += _param(plan, fields[0])
        if outcome := compiler.pipeline.outcome(plan.task, plan.cluster):
            story = "\n".join(_story(outcome, fields))
            told.setdefault(story, []).append(f"{plan.cluster.name}/{plan.task.name}")
    blocks += (f"# {', '.join(where)}\n{story}" for story, where in told.items() if story)
    if not blocks:
        return ""
    more = "\n\nOther tasks use this too: `kubeply explain` shows each." if tasks[_MOST_TASKS:] else ""
    return "\n\n".join(_code_block(each) if is_markdown else each for each in dict.fromkeys(blocks)) + more


def _code_block(text: str) -> str:
    fence = "`" * max([2, *map(len, re.findall("`+", text))]) + "`"
    return f"{fence}text\n{text}\n{fence}"


def _fields(document: Document, token: Token, line: int, column: int) -> list[Path]:
    """The names by which `explain` may know what is under the cursor, the likeliest first."""
    for match in VAR.finditer(document.lines[line]) if "${{" in token.text else ():
        if match.start() <= column <= match.end():
            return [("vars", match[1] or match[2])]
    skipped = 2 if token.path[:1] == ("overrides",) else 0
    path = _by_name(document, token.path)[skipped:]
    match path:
        case ("template", "spec", *rest) if document.kind == "PodTemplate":
            return [("pod", *rest)]
        case ("template", *rest) if document.kind == "PodTemplate":
            return [("pod", *rest)]
        case _ if not document.is_layer:
            return _in_object(document, (), path) if document.kind else []
        case ("params" | "matrix", str(name), *_):
            return [("vars", name)]
        case ("objects" | "patches", *_) if token.path[skipped + 2 :]:
            start = token.path[: skipped + 2]
            return _in_object(document, start, _by_name(document, token.path, len(start)))
        case ("metadata", "name") | ("roles", _, "uses", *_) | ("roles", _, "groups", _, "uses", *_):
            return []
    return [path] if path and path[0] in BODY_KEYS and path[0] != "patches" else []


def _in_object(document: Document, start: Keys, path: Path) -> list[Path]:
    """A companion's field, or else the workload's."""
    name, kind = document.text(*start, "metadata", "name"), document.text(*start, "kind")
    selector = Match("name", name) if name and "*" not in name else None if "*" in kind else Match("kind", kind)
    return [("objects", selector, *path), *([path] if path[:1] in (("spec",), ("metadata",)) else [])]


def _by_name(document: Document, keys: Keys, start: int = 0) -> Path:
    """An index means nothing to another layer, so an item with no name is told of as its whole list."""
    path: Path = ()
    for index, step in enumerate(keys[start:], start):
        if isinstance(step, int) and keys[:index] != ("overrides",):
            names = (Match(key, text) for key in _ITEM_KEYS if (text := document.text(*keys[: index + 1], key)))
            if (item := next(names, None)) is None:
                break
            path += (item,)
        else:
            path += (step,)
    return path


def _param(plan: Plan, field: Path) -> list[str]:
    param = plan.params.get(str(field[1])) if field[0] == "vars" and field[1:] else None
    return [f"param {param.name}: {param.takes}\n{param.doc}".rstrip()] if param else []


def _story(outcome: Outcome, fields: Sequence[Path]) -> Iterator[str]:
    for field in fields:
        with suppress(CompileError):
            answers = explain(outcome, show_field(field), ()).answers
            for answer in answers:
                yield from _lines(answer, names_pods=len(answers) > 1)
            return


def _lines(answer: Answer, names_pods: bool) -> Iterator[str]:
    def short(text: str) -> str:
        return text if len(text) <= _WIDEST else text[: _WIDEST - 3] + "..."

    lines = answer.value.split("\n")
    where = f"  in {', '.join(answer.subjects)}" if names_pods else ""
    if len(lines) == 1:
        yield (f"{answer.field} = {short(lines[0])}" if lines[0] else f"{answer.field} is not set") + where
    else:
        yield f"{answer.field} ={where}"
        yield from (f"    {short(text)}" for text in lines[:_MOST_LINES])
        yield from ["    ..."] * (len(lines) > _MOST_LINES)
    layer_width = max((len(writer.layer) for writer in answer.writers), default=0)
    for writer in reversed(answer.writers):
        yield f"  {writer.verdict:10}  {writer.layer:{layer_width}}  {writer.place}  {short(writer.value)}".rstrip()
        yield from [f"{' ' * 14}when {writer.condition}"] * bool(writer.condition)
        for variable in writer.variables:
            yield f"{' ' * 14}{variable.name} = {short(variable.value)}  {variable.place}"
    yield from (f"  rule: {rule}" for rule in answer.rules)
