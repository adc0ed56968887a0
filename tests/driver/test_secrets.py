"""No diagnostic gives a Secret's value away, in its message, its notes or its source line."""

import json

import pytest

from support.layering import profile, task, write

HEAD = "apiVersion: v1\nkind: Secret\nmetadata: {name: db}\n"
FLOW = "{apiVersion: v1, kind: Secret, metadata: {name: db}, %s}"
MANIFESTS = {
    "not base64": HEAD + "data:\n  a: sesame!\n",
    "a number": HEAD + "stringData:\n  a: 7355608\n",
    "a short number": HEAD + "stringData:\n  a: 7355\n",
    "a bad key": HEAD + "stringData:\n  a b: sesame\n",
    "a key twice": HEAD + "stringData:\n  a: sesame\n  a: sesame2\n",
    "no space": HEAD + "stringData:\n  a:sesame\n",
    "no space in a line": HEAD + "stringData: {a:sesame}\n",
    "a list": HEAD + "stringData:\n  - sesame\n",
    "a misspelt field": HEAD + "strngData: {a: sesame}\n",
    "lost indentation": HEAD + "stringData:\na: sesame\n",
    "a tag": HEAD + "stringData:\n  a: !sesame\n",
    "an alias": HEAD + "stringData:\n  a: *sesame\n",
    "a syntax error": HEAD + "stringData:\n  a: @sesame\n",
    "a tab": HEAD + "stringData:\n  a: |\n    x\n\tsesame\n",
    "curly quotes": HEAD + "stringData:\n  a: \u201csesame\u201d\n",
    "a fault beside it": FLOW.replace("db", "DB") % "stringData: {a: sesame}",
    "a fault after it": FLOW % "stringData: {a: sesame}, immutable: perhaps",
    "an anchor": HEAD.replace("db", "DB, labels: {a: &s sesame}") + "stringData: {a: *s}\n",
    "a typed list": "apiVersion: v1\nkind: SecretList\nitems:\n- metadata: {name: db}\n  data: {a: sesame!}\n",
    "json": json.dumps({"data": {"a": "sesame!"}, "apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db"}}),
    "an older encoding": (HEAD + "stringData:\n  a: sesam\u00e9\n").encode("cp1252"),
}


def assert_refused_in_silence(workspace, *arguments):
    for format in ("text", "json", "github"):
        run = workspace.run(*arguments, "--diagnostics", format)
        assert run.status == 1
        said = run.stdout + run.stderr
        assert "sesam" not in said, said
        assert "7355" not in said, said


@pytest.mark.parametrize("name", MANIFESTS)
def test_a_faulty_manifest(workspace, name):
    content = MANIFESTS[name]
    write(workspace, task("from: _s.yaml", type=None))
    (workspace.root / "profiles/_s.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
    assert_refused_in_silence(workspace, "lint", "profiles/_s.yaml")
    if "number" not in name and name != "no space in a line":  # a number becomes text, and a blank key says nothing
        assert_refused_in_silence(workspace, "render")


def secret(body):
    return f"objects:\n  - {FLOW % body}"


LOCK = "rules: [{field: 'objects[kind=Secret].stringData', locked: true}]"
PROJECTS = {
    "a var": [task("vars:\n  a: sesame!", secret("data: {a: '${{ vars.a }}'}"))],
    "part of a value": [task("vars:\n  a: sesame", secret("data: {a: '!${{ vars.a }}'}"))],
    "an expression": [task("vars:\n  a: sesame", secret("stringData: {a: '${{ vars.a + 1 }}'}"))],
    "a var beside it": [task("vars: {spare: 1, a: sesame}", secret("stringData: {a: '${{ vars.a }}'}"))],
    "a lock": [
        profile("p", secret("stringData: {a: sesame1}"), LOCK),
        task("uses: [p]", secret("stringData: {a: sesame2}")),
    ],
    "a rule": [task(secret("stringData: {a: sesame}"), "rules: [{field: 'objects[*].stringData.a', pattern: x}]")],
}


@pytest.mark.parametrize("name", PROJECTS)
def test_a_faulty_project(workspace, name):
    assert_refused_in_silence(write(workspace, *PROJECTS[name]), "render", "--strict")


@pytest.mark.parametrize("setting", ["data.a=sesame!", "data.a=[sesame", "stringData.a=*sesame"])
def test_a_faulty_setting(workspace, setting):
    write(workspace, task(secret("type: Opaque")))
    assert_refused_in_silence(workspace, "render", "--set", f"objects[name=db].{setting}")


@pytest.mark.parametrize(
    "edited", ["{a: sesame2, b: sesame}", '{a: "sesame\\nsesame2\\n"}', "{a: sesame, b: sesame, c: sesame}", "{}"]
)
def test_a_stale_golden_file(workspace, edited):
    write(workspace, task(secret("stringData: {a: sesame, b: sesame}"))).run("build")
    write(workspace, task(secret(f"stringData: {edited}"), "pod: {hostname: shown}"))
    assert_refused_in_silence(workspace, "check")
    assert "hostname: shown" in workspace.run("check").stderr


def test_what_is_no_secret_is_still_shown(workspace):
    workspace.write("s.yaml", HEAD.replace("db", "DB") + "data:\n  phrase: DB!\nimmutable: perhaps\n")
    said = workspace.run("lint", "s.yaml").stderr
    assert [
        part for part in ("{name: DB}", "phrase: (hidden)", "immutable: perhaps", "`perhaps`") if part not in said
    ] == []
