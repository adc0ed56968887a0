"""Small projects written a line at a time, and what they render to.

A line that ends in `# !CODE` must get that error, and one that ends in `# ?CODE` that warning. `# !` takes any code.
"""

import json
import re

import pytest

from support.workspace import VERSIONS

# Other warnings are advice from the checks, which have tests of their own.
LANGUAGE_WARNINGS = ("unused-var", "unused-role", "null-list", "duplicate-key")
ENTRYPOINT = "spec: {entrypoint: python a.py}"


def document(kind, name, *lines):
    """`name` may go on with the rest of `metadata`: "job, namespace: ml"."""
    return "\n".join(["apiVersion: kubeply/v1", f"kind: {kind}", f"metadata: {{name: {name}}}", *lines, ""])


def cluster(*lines, name="test", versions=VERSIONS):
    """A Cluster that also gives every main container an image."""
    return document("Cluster", name, versions, "uses: [image]", *lines)


def profile(name, *lines):
    return document("Profile", name, *lines)


def task(*lines, type="Job", name="job"):
    return document("Task", name, *([f"type: {type}"] if type else []), *lines)


def pod_template(spec, name="default"):
    return f"apiVersion: v1\nkind: PodTemplate\nmetadata: {{name: {name}}}\ntemplate:\n  spec: {spec}\n"


def manifest(api_version, kind, name, *lines):
    return "\n".join([f"apiVersion: {api_version}", f"kind: {kind}", f"metadata: {{name: {name}}}", *lines, ""])


def cases(table):
    """Parameters from a mapping of each case's name to its values."""
    return [pytest.param(*(row if isinstance(row, tuple) else [row]), id=name) for name, row in table.items()]


def write(workspace, *documents):
    """Documents go to one file, with a Cluster if they have none. A mapping gives other files by path."""
    texts = [each for each in documents if isinstance(each, str)]
    if not any("kind: Cluster\n" in text for text in texts):
        texts.append(cluster())
    workspace.write("profiles/image.yaml", profile("image", "container: {image: app:1}"))
    workspace.write("profiles/p.yaml", "---\n".join(texts))
    for files in documents:
        for name, text in files.items() if isinstance(files, dict) else ():
            workspace.write(name, text)
    return workspace


def marked_faults(workspace):
    return sorted(
        (str(path.relative_to(workspace.root)), number, "error" if mark[1] == "!" else "warning", mark[2])
        for path in workspace.root.rglob("*")
        if path.is_file() and path.suffix in (".yaml", ".yml", ".j2")
        for number, line in enumerate(path.read_text().split("\n"), 1)
        if (mark := re.search(r"# ([!?])([a-z-]*)$", line))
    )


def judged(workspace, *arguments):
    """Runs a command, whose diagnostics must be exactly those marked."""
    run = workspace.run(*arguments, "--diagnostics", "json")
    expected = marked_faults(workspace)
    any_code = {fault[:2] for fault in expected if not fault[3]}
    told = [each for each in json.loads(run.stderr) if each["severity"] == "error" or each["code"] in LANGUAGE_WARNINGS]
    found = sorted(
        (each["file"], each["line"], each["severity"], "" if (each["file"], each["line"]) in any_code else each["code"])
        for each in told
    )
    assert found == expected, [(each["file"], each["line"], each["code"], each["message"]) for each in told]
    assert run.status == any(fault[2] == "error" for fault in expected)
    return run


def refused(workspace, *documents):
    """The errors' text, once they are known to be those marked."""
    run = judged(write(workspace, *documents), "build")
    assert (run.status, run.stdout) == (1, "")
    assert not (workspace.root / "golden").exists()
    return workspace.run("build").stderr


def error_codes(workspace, *settings):
    """The distinct codes of the errors that `render` gives with these settings."""
    run = workspace.run("render", "--diagnostics", "json", *(f"--set={each}" for each in settings))
    return sorted({each["code"] for each in json.loads(run.stderr) if each["severity"] == "error"})


def render(workspace, *documents, settings=(), arguments=()):
    flags = [f"--set={each}" for each in settings]
    run = judged(write(workspace, *documents), "render", "--format", "json", *arguments, *flags)
    return Rendered(json.loads(run.stdout)["items"])


def _templates(value, role=""):
    if isinstance(value, list):
        for item in value:
            yield from _templates(item, role)
    elif isinstance(value, dict):
        if isinstance(value.get("spec"), dict) and "containers" in value["spec"]:
            yield role, value
            return
        for key, child in value.items():
            named = {"headGroupSpec": "head", "submitterPodTemplate": "submitter"}.get(key)
            named = named or value.get("groupName") or (key.lower() if key[:1].isupper() else role)
            yield from _templates(child, named)


def _follow(value, steps):
    if not steps or value is None:
        return value
    step, *rest = steps
    if step == "*":
        return [_follow(item, rest) for item in value]
    if step == "main":
        return _follow(value["containers"][0], rest)
    return _follow(value[int(step)] if isinstance(value, list) else value.get(step), rest)


class Rendered:
    """Manifests, read by dotted paths such as `worker.main.env.*.name`, which give None for what is absent.

    A path starts at a kind, an object's name, a role or group (its pod), `pod` or `main`. The last two, and the roles,
    are those of the first object that has pods. `labels` are that pod's.
    """

    def __init__(self, manifests):
        self.manifests = manifests
        self.kinds = [each["kind"] for each in manifests]
        templates = next((found for each in manifests if (found := list(_templates(each)))), [])
        self.roles = sorted(role for role, _ in templates if role)
        self.starts = {each["metadata"].get("name"): each for each in manifests}
        self.starts |= {each["kind"]: each for each in manifests}
        self.starts |= {role: template["spec"] for role, template in templates}
        for _, template in templates[:1]:
            self.starts |= {"pod": template["spec"], "main": template["spec"]["containers"][0]}
            self.starts["labels"] = template.get("metadata", {}).get("labels")

    def __getitem__(self, path):
        if isinstance(path, tuple):
            return [self[each] for each in path]
        start, *steps = path.split(".")
        return _follow(self.starts[start], steps)

    def has(self, expected):
        assert {path: self[path] for path in expected} == expected
