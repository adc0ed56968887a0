"""YAML and JSON files in `configMaps` merge key by key."""

import copy
import json
import random

import pytest

from support.layering import cases, cluster, error_codes, profile, refused, render, task, write
from support.workspace import load_yaml

FILE = 'configMaps.c.data["a.yaml"]'
BASE = {"profiles/_base/a.yaml": "# a comment\nopt: {lr: 1.0e-4, wd: 0.1}\nsteps: [1, 2]\n"}
FILES = "configMaps: {c: {files: [_base/a.yaml]}}"


def data(value, key="a.yaml"):
    return f"configMaps: {{c: {{data: {{{key}: {value}}}}}}}"


# What the layers say, lowest first, and the file that results
MERGES = {
    "alone": ([data("{b: 1, a: {d: null, c: []}}")], "a:\n  c: []\n  d: null\nb: 1\n"),
    "untouched": ([FILES], BASE["profiles/_base/a.yaml"]),
    "over a file": (
        [FILES, data("{opt: {lr: 3e-4}, steps: [3]}")],
        "# a comment\nopt:\n  lr: 3e-4\n  wd: 0.1\nsteps:\n  - 3\n",
    ),
    "over its own file": (
        ["configMaps: {c: {files: [_base/a.yaml], data: {a.yaml: {opt: 1, steps: null}}}}"],
        "# a comment\nopt: 1\nsteps: null\n",
    ),
    "over text": ([data("'a: 1'"), data("{b: 2}")], "a: 1\nb: 2\n"),
    "new keys follow the text's, sorted": (
        [data("'{z: {y: 1, x: 2}, k: 3}'"), data("{m: 1, z: {w: 0, x: 9}}"), data("{b: {d: 1, c: 2}}")],
        "z:\n  y: 1\n  x: 9\n  w: 0\nk: 3\nb:\n  c: 2\n  d: 1\nm: 1\n",
    ),
    "the text that replaced another gives the order": (
        [FILES, data("'{steps: 1, opt: 2}'"), data("{opt: 3}")],
        "steps: 1\nopt: 3\n",
    ),
    "a key keeps its first type": ([data("{0: a, '1': b}"), data("{'0': c, 1: d}")], '0: c\n"1": d\n'),
    "text replaces it": ([FILES, data("{b: 2}"), data("'z: 1 # mine'")], "z: 1 # mine"),
    "a higher file replaces it": ([data("{b: 2}"), FILES], BASE["profiles/_base/a.yaml"]),
    "a file that is listed again stays below": (
        [FILES, data("{opt: 1, steps: 2}"), FILES],
        "# a comment\nopt: 1\nsteps: 2\n",
    ),
    "deleting": ([data("{a: {b: 1}, c: 1}"), data("{a: {b: {$patch: delete}}, c: {$patch: delete}}")], "a: {}\n"),
    "replacing": ([FILES, data("{$patch: replace, a: 1}")], "a: 1\n"),
    "a blank says nothing": ([data("{a: 1}"), data("{a: , b: 2}")], "a: 1\nb: 2\n"),
    "null removes the file": ([FILES, data("{b: 2}"), data("null")], None),
    "spelling": (
        [data("""{a: False, b: "1", c: 'x', d: 007, e: 2024-01-01, f: "2024-01-01", 0: no, "1": 1.10}""")],
        """0: no\n"1": 1.10\na: False\nb: "1"\nc: 'x'\nd: 007\ne: 2024-01-01\nf: "2024-01-01"\n""",
    ),
    "results": (
        [
            "vars: {n: 2, r: 1e-4, s: '2', t: 'a: b', u: no}",
            data("{" + ", ".join(f"{name}: '${{{{ vars.{name} }}}}'" for name in "nrstu") + "}"),
        ],
        'n: 2\nr: 1.0e-4\ns: "2"\nt: "a: b"\nu: "no"\n',
    ),
}


@pytest.mark.parametrize(("layers", "text"), cases(MERGES))
def test_a_file_is_layered(workspace, layers, text):
    profiles = [profile(f"p{index}", line) for index, line in enumerate(layers)]
    own = task(f"uses: [{', '.join(f'p{index}' for index in range(len(layers)))}]", data("x", "other"))
    assert render(workspace, *profiles, own, BASE)["ConfigMap.data"].get("a.yaml") == text


def test_json_is_written_as_kubectl_would_read_what_it_cannot_spell(workspace):
    base = {
        "profiles/_a.json": '{\n\t"eps": 1.0e-8, "big": 123456789012345678901, "top": Infinity, "é": "\\ud83d\\ude00"}'
    }
    own = "configMaps: {c: {files: [_a.json], data: {_a.json: {a: False, b: 007, c: 'NaN', d: [{}, ~]}}}}"
    assert render(workspace, task(own), base)["ConfigMap.data"]["_a.json"] == (
        '{\n  "eps": 1.0e-8,\n  "big": 123456789012345678901,\n  "top": Infinity,\n  "é": "😀",\n'
        '  "a": false,\n  "b": 7,\n  "c": "NaN",\n  "d": [\n    {},\n    null\n  ]\n}\n'
    )


TEXTS = [
    "",
    " a ",
    "007",
    "1e3",
    "no",
    "null",
    "~",
    "a: b",
    "- a",
    "#",
    "'",
    '"',
    "\\",
    "a\nb\n",
    "${x}",
    "*a",
    "é\t",
    "{}",
]


def a_value(rng, depth):
    if depth and rng.random() < 0.4:
        return {rng.choice(TEXTS): a_value(rng, depth - 1) for _ in range(rng.randint(0, 4))}
    if depth and rng.random() < 0.3:
        return [a_value(rng, depth - 1) for _ in range(rng.randint(0, 3))]
    return rng.choice([*TEXTS, None, True, 0, -3, 2.5])


def merged(lower, higher):
    if not (isinstance(lower, dict) and isinstance(higher, dict)):
        return copy.deepcopy(higher)
    return lower | {key: merged(lower.get(key), value) for key, value in higher.items()}


@pytest.mark.parametrize("ending", ["yaml", "json"])
def test_any_values_read_back_as_a_plain_deep_merge(workspace, ending):
    rng = random.Random(ending)
    pairs = {
        f"_{number}.{ending}": [{key: a_value(rng, 3) for key in rng.sample("abcd", 3)} for _ in range(2)]
        for number in range(60)
    }
    own = {"files": list(pairs), "data": {name: higher for name, (_, higher) in pairs.items()}}
    files = {f"profiles/{name}": json.dumps(lower, indent=1) for name, (lower, _) in pairs.items()}
    written = render(workspace, task(f"configMaps: {json.dumps({'c': own})}"), files)["ConfigMap.data"]
    read = json.loads if ending == "json" else lambda text: load_yaml(text)[0]
    assert {name: read(text) for name, text in written.items()} == {name: merged(*pair) for name, pair in pairs.items()}


def test_set_reaches_one_item_of_a_list_inside(workspace):
    own = task(data("{sets: [{path: a, split: x}, {path: b}]}"))
    text = render(workspace, own, settings=[f"{FILE}.sets[path=b].split=y"])["ConfigMap.data"]["a.yaml"]
    assert load_yaml(text) == [{"sets": [{"path": "a", "split": "x"}, {"path": "b", "split": "y"}]}]


def test_rules_reach_inside(workspace):
    rules = f"rules: [{{field: '{FILE}.opt.wd', locked: true}}, {{field: '{FILE}.opt.lr', max: 0.001}}]"
    write(workspace, cluster(FILES, rules), task(), BASE, {"profiles/_other/a.yaml": "opt: {wd: 0.2}\n"})
    assert error_codes(workspace, f"{FILE}.opt.lr=3e-4") == []
    assert error_codes(workspace, f"{FILE}='opt: {{wd: 0.1}}'") == []
    assert error_codes(workspace, f"{FILE}.opt.lr=3e-2") == ["constraint"]
    assert error_codes(workspace, f"{FILE}='opt: {{wd: 0.1, lr: 1}}'") == ["constraint"]
    assert "constraint" in error_codes(workspace, f"{FILE}='opt: {{wd: 0.1, lr: 0, lr: 1}}'")
    for setting in (
        f"{FILE}.opt.wd=null",
        f"{FILE}.opt=1",
        f"{FILE}=null",
        "configMaps.c.files=[profiles/_other/a.yaml]",
    ):
        assert error_codes(workspace, setting) == ["locked"], setting


def test_a_lock_on_files_holds_what_they_hold(workspace):
    write(workspace, cluster(FILES, "rules: [{field: configMaps.c.files, locked: true}]"), task(), BASE)
    assert error_codes(workspace, f"{FILE}.opt.lr=1") == ["locked"]
    assert error_codes(workspace, "configMaps.c.data.other=1") == []


def test_explain_and_diff_name_the_key_and_its_line(workspace):
    write(workspace, cluster(FILES), task(data("{opt: {lr: 2.0e-4}}") + " # rate"), BASE)
    told = workspace.run("explain", "job", f"{FILE}.opt.lr").stdout.split("\n")
    assert told[0] == f"{FILE}.opt.lr = 2.0e-4"
    assert [line.split()[::3] for line in told[2:4]] == [
        ["overridden", "profiles/_base/a.yaml:2"],
        ["wins", workspace.place("rate")],
    ]
    workspace.run("build")
    path = workspace.root / "profiles/p.yaml"
    path.write_text(path.read_text().replace("2.0e-4", "0.5"))
    changes = workspace.run("diff").stdout
    assert f"{FILE}.opt.lr: 0.0002 → 0.5" in changes
    assert workspace.place("rate") in changes


@pytest.mark.parametrize(
    ("text", "code"), [("[1] # !wrong-type\n", "wrong-type"), ("a: 1\n---\nb: 1 # !yaml-syntax\n", "several documents")]
)
def test_a_file_that_is_not_one_mapping_takes_none(workspace, text, code):
    assert code in refused(workspace, cluster(FILES), task(data("{a: 1}")), {"profiles/_base/a.yaml": text})


def test_only_some_names_take_a_mapping(workspace):
    assert "`.yaml`, `.yml` or `.json`" in refused(workspace, task(data("{a: 1}", "a.toml") + " # !wrong-type"))


@pytest.mark.parametrize(
    ("name", "content", "is_unfit"),
    [
        ("_run", b"#!/usr/bin/env python\r\nprint()\r\n", True),
        ("_lib.sh", b"a=1\nb=2\r\n", True),
        ("_run.py", b"\xef\xbb\xbf#!/usr/bin/env python\n", True),
        ("_run", "#!/bin/sh\n".encode("utf-16"), True),
        ("_run.sh", b"#!/bin/sh\n", False),
        ("_table.csv", b"a,b\r\n", False),
    ],
)
def test_a_script_that_linux_cannot_run_draws_a_warning(workspace, name, content, is_unfit):
    write(workspace, task(f"configMaps: {{c: {{files: [{name}]}}}} # here"))
    (workspace.root / "profiles" / name).write_bytes(content)
    assert (("script-unfit", workspace.place("here")) in workspace.run("render").faults) == is_unfit


KEPT = {
    "a directive": "#cloud-config\nz: 1\n",
    "comments under a divider": "---\n# @package _global_\n\n# more\nz: 1\n",
    "a version": "%YAML 1.1\n---\nz: 1\n",
    "order in a list": "z:\n  - to: b\n    from: a\n  - y: 1\n    x: 2\n",
    "tags": "z: !!float 1\nb: !!binary aGk=\n",
    "keys that are no text": 'z:\n  1: a\n  0: b\n  on: c\n  "2": d\n',
}


@pytest.mark.parametrize("text", cases(KEPT))
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_one_changed_key_changes_nothing_else(workspace, text, line_end):
    write(workspace, task(FILES), {"profiles/_base/a.yaml": ""})
    (workspace.root / "profiles/_base/a.yaml").write_bytes(f"{text}seed: 1\n".replace("\n", line_end).encode())
    assert written(workspace, f"{FILE}.seed=2") == f"{text}seed: 2\n"


def written(workspace, *settings):
    run = workspace.run("render", "--strict", *(f"--set={each}" for each in settings))
    return run.manifests[0]["data"]["a.yaml"]


def test_a_date_stays_a_date_wherever_it_stands(workspace):
    text = "a: &day 2024-01-02\nb: *day\nc:\n  2024-01-03\nd: {<<: {0: 1:30}}\ne: '2024-01-04'\n"
    write(workspace, task(FILES), {"profiles/_base/a.yaml": text})
    assert written(workspace, f"{FILE}.f=1") == (
        "a: 2024-01-02\nb: 2024-01-02\nc: 2024-01-03\nd:\n  0: 1:30\ne: '2024-01-04'\nf: 1\n"
    )


def test_set_keeps_number_keys_and_the_order_of_an_item(workspace):
    write(workspace, task(FILES), {"profiles/_base/a.yaml": "w: {1: a, 0: b}\nl: [{z: 1, n: p}, {z: 2, n: q, a: 0}]\n"})
    assert written(workspace, f"{FILE}.w.0=c", f"{FILE}.w.2=d", f"{FILE}.l[n=q].z=3") == (
        "w:\n  1: a\n  0: c\n  2: d\nl:\n  - z: 1\n    n: p\n  - z: 3\n    n: q\n    a: 0\n"
    )
