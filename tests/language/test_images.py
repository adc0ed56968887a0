"""`images`."""

import pytest

DIGEST = "sha256:" + "a" * 64


def rendered(workspace, image, below="{}", above="{}", own="{}", *settings):
    workspace.layers(
        f"@Cluster prod\noverlays: [pins]\nimages: {below}\n---\n@Profile pins\nimages: {above}\n---\n"
        f'@Task t\ntype: Pod\nimages: {own}\ncontainer: {{image: "{image}"}}\n'
    )
    return workspace.run("render", "t", *settings).manifests[0]["spec"]["containers"][0]["image"]


@pytest.mark.parametrize(
    ("image", "entries", "result"),
    [
        ("redis:7", "{docker.io/library/redis: {tag: 8}}", "redis:8"),
        ("docker.io/redis:7", "{redis: {tag: 1.10}}", "docker.io/redis:1.10"),
        ("redis:7", "{docker.io/*: {name: m.example.com/hub/*}}", "m.example.com/hub/library/redis:7"),
        ("a.io/b/c:1", "{'*': {name: m.io/*}}", "m.io/a.io/b/c:1"),
        ("a.io/b/c:1", "{a.io/*: {name: x.io/*}, a.io/b/*: {name: y.io/*}}", "y.io/c:1"),
        ("a.io/web:1", "{a.io/web: {name: b.io/web}, b.io/*: {name: m.io/*}, a.io/*: {name: n.io/*}}", "m.io/web:1"),
        ("localhost:5000/web", "{'localhost:5000/web': {tag: 2}}", "localhost:5000/web:2"),
        (f"web:1@{DIGEST}", "{web: {tag: 2}}", "web:2"),
        ("web:1", f"{{web: {{digest: '{DIGEST}'}}}}", f"web:1@{DIGEST}"),
        ("web:1", f"{{web: {{digest: '{DIGEST}', tag: 2}}}}", f"web:2@{DIGEST}"),
        ("website:1", "{web: {tag: 2}}", "website:1"),
    ],
)
def test_what_an_entry_does(workspace, image, entries, result):
    assert rendered(workspace, image, above=entries) == result


def test_a_tag_yields_to_a_higher_one_and_a_name_does_not(workspace):
    below = "{web: {tag: 2, name: m.io/web}}"
    assert rendered(workspace, "web:1", below) == "m.io/web:1"
    assert rendered(workspace, "web", below) == "m.io/web:2"
    assert rendered(workspace, "web:1", own="{web: {tag: 3}}") == "web:3"


def test_an_image_is_as_high_as_a_var_in_it(workspace):
    image, pin = "web:${{ vars.tag | default('1') }}", "{web: {tag: 2}}"
    assert rendered(workspace, image, above=pin) == "web:2"
    assert rendered(workspace, image, "{}", pin, "{}", "--set", "vars.tag=3") == "web:3"


def test_entries_merge_by_their_full_form(workspace):
    below = f"{{docker.io/library/web: {{digest: '{DIGEST}', name: m.io/web}}}}"
    assert rendered(workspace, "web", below, "{web: {tag: 2}}") == "m.io/web:2"
    assert rendered(workspace, "web:1", below, "{web: null}") == "web:1"
    assert rendered(workspace, "web", below, "{web: {name: null}}") == f"web@{DIGEST}"


def test_it_reaches_companions_init_containers_and_what_conveniences_copy(workspace):
    workspace.layers("""
        @Task t
        type: RayJob
        images: {"*": {name: m.io/*}}
        spec: {entrypoint: python a.py}
        container: {image: "a.io/ray:2.46.0", resources: {limits: {cpu: 2, memory: 8Gi}}}
        pod: {initContainers: [{name: wait, image: "a.io/wait:1"}]}
        objects: [{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: c, image: "a.io/c:1"}]}}]
    """)
    images = {line.split()[-1] for line in workspace.run("render").stdout.splitlines() if " image: " in line}
    assert images == {"m.io/a.io/ray:2.46.0", "m.io/a.io/wait:1", "m.io/a.io/c:1"}


@pytest.mark.parametrize(
    ("entry", "code"),
    [
        ('"web:1": {tag: 2}', "invalid-value"),
        ('"a/*/b": {tag: 2}', "invalid-value"),
        ("web: 2", "wrong-type"),
        ("web: {newTag: 2}", "unknown-field"),
        ('web: {tag: "a b"}', "invalid-value"),
        ("web: {digest: abc}", "invalid-value"),
        ('web: {name: "other:1"}', "invalid-value"),
        ("web: {name: m.io/*}", "invalid-value"),
    ],
)
def test_a_faulty_entry_is_refused_at_its_line(workspace, entry, code):
    workspace.layers(f'@Task t\ntype: Pod\ncontainer: {{image: "web:1"}}\nimages:\n  {entry} # here\n')
    assert workspace.run("render", "t").faults == [(code, workspace.place("here"))]


def test_an_entry_that_matches_nothing_in_the_project(workspace):
    workspace.layers(
        "@Cluster prod\nimages:\n  acme/wbe: {tag: 2} # here\n  other: {tag: 2}\n  q.io/*: {tag: 2}\n---\n"
        '@Task t\ntype: Pod\ncontainer: {image: "acme/web:1"}\n---\n@Task u\ntype: Pod\ncontainer: {image: other}\n'
    )
    run = workspace.run("build")
    assert run.faults == [("no-match", workspace.place("here"))]
    assert "docker.io/acme/web" in run.stderr
    assert workspace.run("build", "t").faults == []
