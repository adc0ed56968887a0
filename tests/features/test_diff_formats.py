"""The review as text, as Markdown and as JSON."""

import html
import json
import os
import pty
import re
import subprocess
import sys
from contextlib import suppress

import pytest
from markdown_it import MarkdownIt

import kubeply
from support.reviews import built, edit

JOB = '@Task job\ntype: Job\ncontainer: {image: "app:1"}\n'


def config_map(data):
    return f"@Task t\nobjects: [{{apiVersion: v1, kind: ConfigMap, metadata: {{name: c}}, data: {json.dumps(data)}}}]\n"


def test_text_puts_risks_first(workspace):
    built(workspace, JOB)
    edit(workspace, "app:1", "app:2")
    assert workspace.run("diff").stdout.split("\n") == [
        "1 change to 1 task on 1 cluster, against golden/ on disk",
        "",
        "Risks",
        "  immutable  a Job's `spec.template` is immutable, so the API server will refuse the update",
        "             Job/job on test",
        "             help: set a new `workloadName`, which starts a new run and leaves the old one to be pruned",
        "  no-rerun   a job that has already started will not rerun with these edits",
        "             Job/job on test",
        "             help: set a new `workloadName`, which starts a new run and leaves the old one to be pruned",
        "",
        "Changes",
        "  changed    container.image: app:1 → app:2",
        "             from profiles/p.yaml:5",
        "             reaches 1 task (job) on 1 cluster (test)",
        "",
    ]


@pytest.mark.parametrize(("no_colour", "is_coloured"), [("", True), ("1", False)])
def test_a_terminal_gets_colour(workspace, no_colour, is_coloured):
    built(workspace, JOB)
    edit(workspace, "app:1", "app:2")
    reader, terminal = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "NO_COLOR": no_colour}
    subprocess.run([sys.executable, "-m", "kubeply", "diff"], cwd=workspace.root, stdout=terminal, env=environment)
    os.close(terminal)
    shown = b""
    with open(reader, "rb", buffering=0) as screen, suppress(OSError):
        while chunk := screen.read(4096):
            shown += chunk
    assert b"app:2" in shown
    assert (b"\x1b[32mapp:2" in shown) == is_coloured


@pytest.mark.parametrize(
    "text",
    [
        "a `b` ``c``",
        "a | b",
        "x</code><img src=x>",
        "ask @team *now* [x](y) &amp; \\",
        "**bold** _x_ [a](b) #12",
        "one\n```\n# two @team\n</pre>\n\nthree",
        "one\n~~~\n# two\n\n- three",
    ],
)
def test_users_text_stays_text_in_markdown(workspace, text):
    built(workspace, config_map({"key": "old"}))
    comment = workspace.layers(config_map({"key": text})).run("diff", "--format", "markdown").stdout
    assert "@" not in comment
    assert "|" not in comment
    page = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(comment)
    assert set(re.findall(r"<(\w+)", page)) <= {"h3", "h4", "ul", "li", "p", "strong", "code", "pre"}
    assert page.count("<strong>") == 1
    code = html.unescape(" ".join(re.findall(r"(?s)<(?:code|pre)[^>]*>(.*?)</(?:code|pre)>", page)))
    lines = text.split("\n") if "\n" in text else [text.replace("\\", "\\\\") if '"' in code else text]
    assert [line for line in lines if line not in code] == []


def test_control_characters_never_reach_the_reader(workspace):
    built(workspace, config_map({"key": "a\nb\n"}))
    workspace.layers(config_map({"key": "a\n\x1b[2J\r\u202eb\n"}))
    for format in ("text", "markdown"):
        assert "+\\x1b[2J\\r\\u202eb" in workspace.run("diff", "--format", format).stdout


def test_markdown_always_fits_a_comment(workspace):
    built(workspace, JOB + "---\n" + config_map({f"k{n}": "old" for n in range(400)}))
    workspace.layers(config_map({f"k{n}": "<界>" * 200 for n in range(400)}))
    review = kubeply.Project(workspace.root).diff()
    assert 60_000 < len(review.markdown.encode()) <= 65_000
    shown = review.markdown.count("**changed**") + review.markdown.count("**deleted**")
    assert f"{len(review.changes) - shown} more changes did not fit" in review.markdown
    assert "**pruned**" in review.markdown


def test_a_long_value_is_cut_round_its_difference(workspace):
    built(workspace, config_map({"key": "x" * 500 + "old"}))
    edit(workspace, "old", "new")
    assert f"…{'x' * 20}old → …{'x' * 20}new\n" in workspace.run("diff").stdout


@pytest.mark.parametrize("format", ["text", "markdown", "json"])
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("hunter2", "hunter3"),
        ("aHVudGVyMg==", "aHVudGVyMw=="),
        ("  stringData: {a: hunter2}\n", "\n"),
        ("{name: s}", "{name: s2}"),
        ("{name: s}", "{name: s, annotations: {copy: hunter2}}"),
    ],
)
def test_secret_values_are_never_printed(workspace, format, old, new):
    layers = """
        @Task t
        objects:
          - apiVersion: v1
            kind: Secret
            metadata: {name: s}
            data: {b: aHVudGVyMg==}
            stringData: {a: hunter2}
    """
    built(workspace, layers, in_git=True)
    edit(workspace, old, new)
    run = workspace.run("diff", "--format", format, "--exit-code")
    assert (run.status, bool(run.stdout)) == (1, True)
    assert not re.search("hunter|aHVud", run.stdout + run.stderr)


def test_a_review_of_many_tasks_is_as_short_as_one_of_few(workspace):
    def lines(count):
        task = f'@Task "t${{{{ vars.n }}}}"\nmatrix: {{n: {list(range(count))}}}\ntype: Job\n'
        built(workspace, task + 'container: {image: "app:1", args: ["a-${{ task.name }}"]}\n')
        edit(workspace, '"a-', '"b-')
        return workspace.run("diff").stdout.count("\n")

    assert lines(5) == lines(100) <= 30
