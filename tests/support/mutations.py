"""Random changes to JSON data. They know nothing of Kubernetes, or of what kubeply checks."""

import copy
import json
import random
from pathlib import Path
from typing import NamedTuple

from ruamel.yaml import YAML

_TEXTS = [
    "",
    " ",
    "x",
    "0",
    "-1",
    "1.5",
    "8080",
    "200%",
    "0%",
    "a b",
    "a_b",
    "a.b",
    "a/b",
    "a:b",
    "a=b",
    "/",
    "..",
    "é",
]
_NUMBERS = [-1, 0, 1, 2, 101, 644, 65536, 10**6, 2**31]
_MISFITS = [None, True, 7, 0.5, "text", [], {}, ["text"], {"key": "text"}]


class Mutant(NamedTuple):
    change: str
    data: dict


def valid_workloads():
    return list(YAML(typ="safe").load_all(Path(__file__).with_name("valid_workloads.yaml")))


def _places(data, path=()):
    children = data.items() if isinstance(data, dict) else enumerate(data) if isinstance(data, list) else ()
    for key, child in children:
        yield (*path, key), child
        yield from _places(child, (*path, key))


def _respell(text, rng):
    cut = rng.randrange(len(text) + 1)
    return rng.choice(
        [
            text.upper(),
            text.lower(),
            text.capitalize(),
            text[:cut] + text[cut + 1 :],
            text[:cut] + rng.choice("-_./: 9") + text[cut:],
            rng.choice("-./9 ") + text,
            text + rng.choice(["-", ".", "/", " ", "s", "/.."]),
            text + "x" * rng.choice([12, 60, 250]),
        ]
    )


def _other_value(value, key, donors, rng):
    if isinstance(value, bool):
        return not value
    if isinstance(value, int):
        return rng.choice([*_NUMBERS, -value, value + 1, value * 10])
    if not isinstance(value, str):
        return type(value)()
    same_field = [other for path, other in donors if path[-1] == key and isinstance(other, str)]
    any_field = [other for _, other in donors if isinstance(other, str)]
    return rng.choice([_respell(value, rng), _respell(value, rng), *map(rng.choice, (_TEXTS, same_field, any_field))])


def _mutate(data, donors, rng):
    """Changes one place, and says how."""
    # `apiVersion` and `kind` choose the URL that the object is sent to.
    path, value = rng.choice([place for place in _places(data) if place[0][0] not in ("apiVersion", "kind")])
    parent, key = data, path[-1]
    for step in path[:-1]:
        parent = parent[step]
    where = ".".join(map(str, path))
    action = rng.choices(["value", "remove", "add", "rename", "misfit"], [10, 3, 5, 1, 1])[0]
    if action == "remove":
        del parent[key]
        return f"remove {where}"
    if action == "rename" and isinstance(key, str):
        name = _respell(key, rng)
        parent[name] = parent.pop(key)
        return f"rename {where} to {name!r}"
    if action == "add" and isinstance(key, int):
        parent.append(copy.deepcopy(value))
        return f"repeat {where}"
    if action == "add":
        # A field from any mapping that has this key too, which is often one of the same type.
        alike = [other for _, other in donors if isinstance(other, dict) and key in other]
        fields = [(name, child) for other in alike for name, child in other.items() if name not in parent]
        if fields:
            name, child = rng.choice(fields)
            parent[name] = copy.deepcopy(child)
            return f"add {name}: {json.dumps(child)[:100]} beside {where}"
    parent[key] = copy.deepcopy(rng.choice(_MISFITS)) if action == "misfit" else _other_value(value, key, donors, rng)
    return f"set {where} to {json.dumps(parent[key])[:100]}"


def mutants(originals, seed, count):
    """So many objects, all different, that are each one change away from an original."""
    rng = random.Random(seed)
    donors = [place for original in originals for place in _places(original)]
    seen = {json.dumps(original, sort_keys=True) for original in originals}
    while count:
        data = copy.deepcopy(rng.choice(originals))
        change = _mutate(data, donors, rng)
        if (text := json.dumps(data, sort_keys=True)) not in seen:
            seen.add(text)
            count -= 1
            yield Mutant(f"{data['kind']}: {change}", data)


def scrambled(original, rng, changes):
    """An object with many values replaced by ones of any type."""
    data = copy.deepcopy(original)
    for _ in range(changes):
        places = [path for path, _ in _places(data) if path[0] not in ("apiVersion", "kind")]
        *steps, key = rng.choice(places)
        parent = data
        for step in steps:
            parent = parent[step]
        parent[key] = copy.deepcopy(rng.choice([*_MISFITS, *_TEXTS, *_NUMBERS, [None], [[]], [{}], "\n", "1e999"]))
    return data
