"""Seeded generators of nearly right input, which reaches further into a reader than noise does."""

import copy
import json

from kubeply.language.evaluate.functions import FILTERS, TESTS

VARS = {"n": 3, "f": 0.5, "s": "a b", "q": "8Gi", "yes": True, "none": None, "list": [1, "a"], "map": {"a": [2]}}
_ATOMS = [
    *(f"vars.{name}" for name in [*VARS, "missing"]),
    *("0", "-1", "2", "1e999", "1e-300", "0.1", "10**99", "''", "'a'", "'1e5'", "'\\ud800'", "'\\x00'", "true", "none"),
    *("[]", "{}", "()", "vars", "cluster", "task.name", "workload.name", "range(3)", "range", "loop", "self", "x"),
]
_FORMS = [
    *(f"(@ {operator} @)" for operator in ("+", "-", "*", "/", "//", "%", "**", "~", "==", "<", "in", "and", "or")),
    *(
        "(not @)",
        "(-@)",
        "@[@]",
        "@[@:@]",
        "@[::@]",
        "@[@, @]",
        "@[@:, @]",
        "[@, @]",
        "{@: @}",
        "(@, @)",
        "range(@, @)",
    ),
    *("(@ if @ else @)", "@.a", "@.__class__", "@(@)", "range(@, **@)", "(@ | join(*@))", "(@ | round(digits=@))"),
]
_STATEMENTS = [
    "{% for x in @ %}\n- {{ @ }}\n{% endfor %}",
    "{% for x, y in @ if @ %}\n- a{{ x }}\n{% else %}\n- b\n{% endfor %}",
    "{% for x in [1] %}\n- {{ loop[@] }}\n- {{ loop | default(@) }}\n{% endfor %}",
    "{% set x = @ %}",
    "{% set x, y = @ %}",
    "{% if @ %}\n- a\n{% elif @ %}\n- b\n{% endif %}",
    "- {{ @ }}: {{ @ }}",
    '- "{{ @ }}"',
    "{% include @ %}",
]
_PIECES = [
    *".[]{}\"'=*\\:,-#&!|>%@`?~ \t\n\0",
    *("${{", "}}", "$patch", "null", "<<: ", "---\n", "*a", "&a ", "!!int ", "!!binary ", "%YAML 1.3\n", "\\ud800"),
    *("\u00a0", "\u201c", "\ufeff", "\u0085", "\u2028", "\u0663", "\u00b2", "9" * 30, "e999", "Ki", "[0]", "[*]"),
]
_VALUES = [
    *(None, True, 0, -1, 1.5, 2**70, "", " ", "*", "!", "a/b", "..", "0644", "\u00b2", "\ud800", "default", "worker"),
    *([], {}, [None], [[]], [{}], ["a"], {"a": None}, {"name": []}, [{"name": {}}], [{"name": "a"}, {"name": "a"}]),
    *({"$patch": "replace"}, {"$patch": "delete"}, {"$patch": []}, [{"$patch": "replace"}], [{"$patch": "delete"}]),
    *("${{ vars }}", "${{ none }}", "${{ [1] }}", "${{ {} }}", "${{ workload.name }}", "${{"),
]


def expression(random, depth=3):
    if depth == 0 or random.random() < 0.25:
        return random.choice(_ATOMS)
    arguments = random.choice(["", "", "(@)", "(@, @)"])
    called = [f"(@ | {random.choice(sorted(FILTERS))}{arguments})", f"(@ is {random.choice(sorted(TESTS))}{arguments})"]
    return _filled(random, random.choice([random.choice(_FORMS), *called]), depth - 1)


def _filled(random, form, depth):
    first, *rest = form.split("@")
    return first + "".join(expression(random, depth) + part for part in rest)


def template(random):
    body = "\n".join(_filled(random, random.choice(_STATEMENTS), 1) for _ in range(random.randint(1, 2)))
    return f"apiVersion: example.com/v1\nkind: Thing\nspec:\n{body}\n"


def garbled(random, text):
    """The text with a few pieces put in or cut out."""
    for _ in range(random.randint(1, 3)):
        start = random.randint(0, len(text))
        text = text[:start] + random.choice(["", *_PIECES]) + text[start + random.choice([0, 0, 1, 4]) :]
    return text


def mutated(random, documents):
    """The documents as text, with a value or two replaced by an odd one, or by another part of them."""
    documents = copy.deepcopy(documents)
    for _ in range(random.randint(1, 2)):
        places = [place for document in documents for place in _places(document)]
        (holder, key), (other, other_key) = random.choice(places), random.choice(places)
        if random.random() < 0.2 and isinstance(holder, dict) and isinstance(other, dict):
            holder[other_key] = copy.deepcopy(other[other_key])
        else:
            holder[key] = copy.deepcopy(random.choice(_VALUES))
    return "\n---\n".join(map(json.dumps, documents))


def _places(value):
    for key in list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from _places(value[key])


def quantity(random):
    def digits():
        return "".join(random.choices("0001234589", k=random.choice([1, 1, 2, 3, 4, 7, 11])))

    number = random.choice([digits(), digits(), f"{digits()}.{digits()}", f".{digits()}", f"{digits()}.", "1024"])
    suffix = random.choice(["", "", *"numkMGTPE", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei", "e0", "e3", "E2", "e-4", "e+7"])
    return random.choice(["", "", "", "", "+", "-"]) + number + suffix
