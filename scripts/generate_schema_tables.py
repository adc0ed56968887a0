"""What the two schema generators share: the notation of the tables, which `kubeply.kube.schema.tables` describes."""

import json
from pathlib import Path

DATA = Path(__file__).resolve().parent.parent / "compiler" / "kubeply" / "kube" / "schema" / "data"


def brief(facts):
    """A field's facts, as a bare type where that says it all."""
    return facts["type"] if facts and len(facts) == 1 else facts


def collection(prefix, items, **more):
    """A list (`[]`) or a mapping (`{}`) of `items`."""
    facts = {"type": prefix + items["type"], **{key: value for key, value in more.items() if value}}
    return facts if len(items) == 1 else facts | {"items": items}


def changes(by_version):
    """A field's facts by version, oldest first and None where it is absent, with only the changes kept."""
    kept = []
    for version, facts in by_version.items():
        if not kept or kept[-1][1] != brief(facts):
            kept.append([version if kept else "", brief(facts)])
    return kept[0][1] if len(kept) == 1 else [change for change in kept if change != ["", None]]


def span(present, known):
    """The facts `since` and `removed` of what is in the versions `present`, out of all those `known`."""
    first, last = known.index(present[0]), known.index(present[-1])
    return ({"since": known[first]} if first else {}) | ({"removed": known[last + 1]} if known[last + 1 :] else {})


def read(name):
    return json.loads((DATA / f"{name}.json").read_text())


def write(name, content):
    (DATA / f"{name}.json").write_text(_lines(content, 3) + "\n")


def write_index(index, tables):
    # `named_type` searches in this order: it loads little for the usual names, and a prefixed operator takes none.
    known = [name for name in (*index["operators"], *tables) if name not in index["prefixed"]]
    order = list(dict.fromkeys(["core", "meta", "batch", "apps", *known, *index["prefixed"]]))
    parts = {key: index[key] for key in ("operators", "titles", "prefixed")}
    write("index", {"tables": order, **parts, "kinds": dict(sorted(index["kinds"].items()))})


def _lines(value, depth, indent=""):
    """JSON with one field or kind to a line, so that a regenerated table gives a readable diff."""
    if not depth or not isinstance(value, dict) or not value:
        return json.dumps(value, separators=(",", ":"))
    inner = indent + " "
    rows = (f"{inner}{json.dumps(key)}: {_lines(child, depth - 1, inner)}" for key, child in value.items())
    return "{\n" + ",\n".join(rows) + f"\n{indent}}}"
