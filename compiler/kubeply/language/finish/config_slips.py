"""A key that a launch adds to a config file, where it probably meant to change one. No review would catch it."""

from __future__ import annotations

import re
from collections.abc import Iterator

from kubeply.core.diagnostics import Code, Finding, nearest, suggest
from kubeply.core.fields import Path, show_field
from kubeply.core.nodes import Map, Node
from kubeply.language.documents.files import Files
from kubeply.language.evaluate.patches import discards, says_something
from kubeply.language.finish.config_data import config_maps_value
from kubeply.language.finish.config_history import opened
from kubeply.language.plan import Plan

CONFIG_KEY = Code(
    "config-key",
    trigger="A launch adds a key to `configMaps` that looks like a typo for one beside it, "
    "or that the file has further down.",
    effect="The program ignores the new key, and runs with the old value.",
    fix="Correct the key. If it is meant to be new, add it in a layer of the project, or `allow` this code.",
)
_FILE_DEPTH = 3  # NAME.data.FILE


def launch_slips(plan: Plan, files: Files) -> Iterator[Finding]:
    launched = [step for step in plan.applied if step.layer in plan.task.launch and step.patches.config_maps]
    if launched:
        below = config_maps_value([step for step in plan.applied if step.layer not in plan.task.launch], files, True)
        for step in launched:
            yield from _slips(step.patches.config_maps, below, ())


def _slips(written: Node, below: Node, path: Path) -> Iterator[Finding]:
    if len(path) == _FILE_DEPTH:
        below = opened(below, str(path[-1]))
    for item in written.items:
        for key in list(item.fields)[:1]:  # `--set` puts first the key that names the item
            yield from _slips(item, below.named(item[key].text, key), (*path, None))
    if type(written) is not Map or discards(written):
        return
    for key, child in written.fields.items():
        if key in below.fields:
            yield from _slips(child, below[key], (*path, key))
        elif len(path) != 1 and says_something(child) and (guess := _meant(key, written, below, path)):
            where = f"`{path[_FILE_DEPTH - 1]}`" if len(path) >= _FILE_DEPTH else "`configMaps`"
            message = f"this adds `{key}` to {where}, and leaves `{guess}` as it was"
            yield CONFIG_KEY.warning(child.origin, message, help=suggest(guess))


def _meant(key: str, written: Node, below: Node, path: Path) -> str:
    guess = nearest(key, below.fields.keys() - written.fields.keys())
    if guess and _is_slip(key, guess):
        return guess
    deeper = [found for found in _paths(below, ()) if found[-1] == key] if len(path) >= _FILE_DEPTH else []
    return show_field(deeper[0]) if len(deeper) == 1 and not key.isdigit() else ""


def _is_slip(key: str, other: str) -> bool:
    """One letter added, dropped, changed or moved. `beta2` beside `beta1`, and `top_k` beside `top_p`, are none."""
    one, two = (re.sub("[-_]", "", each.casefold()) for each in (key, other))
    if one == two:
        return True
    if re.sub("[0-9]", "", one) == re.sub("[0-9]", "", two) or max(len(one), len(two)) < 4:
        return False
    words = [set(re.split("[-_.]", each.casefold())) for each in (key, other)]
    if len(key) == len(other) and all(len(word) == 1 for word in words[0] ^ words[1]):
        return False
    shorter = [{each, *(each[:index] + each[index + 1 :] for index in range(len(each)))} for each in (one, two)]
    return not shorter[0].isdisjoint(shorter[1])


def _paths(node: Node, path: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    for key, child in node.fields.items():
        yield (*path, key)
        yield from _paths(child, (*path, key))
