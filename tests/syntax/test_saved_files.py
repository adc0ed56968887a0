"""Files as editors save them, and as they come out of chat programs, web pages and word processors."""

import codecs

import pytest

import kubeply
from support.workspace import expand

TASK = expand("""
    @Task train
    type: Job
    container:
      image: registry.example.com/train:1.4
      args:
        - --epochs=3
      env:
        - name: STAGE
          value: "prod"
        - name: COMMAND
          value: python train.py
    pod:
      nodeSelector:
        nvidia.com/gpu.present: "true"
""")
CLUSTER = expand("@Cluster prod\n")
MANIFEST = """\
apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
data:
  stage: prod
"""
IMAGE = "registry.example.com/train:1.4"


def render(workspace, content):
    workspace.write("profiles/cluster.yaml", CLUSTER)
    (workspace.root / "profiles/p.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return workspace.run("render")


def line_of(text, part):
    return text[: text.index(part)].count("\n") + 1


SAVED = {
    "utf-8 with a mark": TASK.encode("utf-8-sig"),
    **{encoding: TASK.encode(encoding) for encoding in ("utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le")},
    "crlf": TASK.replace("\n", "\r\n"),
    "cr": TASK.replace("\n", "\r"),
    "utf-16 and crlf": TASK.replace("\n", "\r\n").encode("utf-16"),
    "joined, with a mark after the divider": "\ufeff# one\n---\n\ufeff" + TASK,
    "joined, with a mark before the divider": "\ufeff# one\n\ufeff---\n" + TASK,
    "joined utf-16": "# one\n---\n".encode("utf-16") + TASK.encode("utf-16"),
    "a tab after a colon": TASK.replace("type: ", "type:\t"),
    "spaces at line ends": TASK.replace("\n", "  \n"),
    "no final line end": TASK.rstrip(),
    "typography in comments": "# \u201ca\u201d\u00a0\u2013b\n" + TASK.replace("Job", "Job # <http://a.io|a.io>\u200b"),
}


@pytest.mark.parametrize("how", SAVED)
def test_the_way_a_file_was_saved_changes_nothing(workspace, how):
    clean = render(workspace, TASK)
    assert clean.manifests[0]["metadata"]["name"] == "train"
    assert render(workspace, SAVED[how]) == clean


@pytest.mark.parametrize(
    ("typed", "pasted", "cause"),
    [
        ('"prod"', "\u201cprod\u201d", "curly quote"),
        ('"prod"', "\u2018prod\u2019", "curly quote"),
        ('"prod"', "\u201cprod: eu\u201d", "curly quote"),
        ('"prod"', '"prod\u201d', "curly quote"),
        ('"prod"', "prod\u00a0", "no-break space"),
        ('"prod"', "pr\u200bod", "zero width space"),
        ('"prod"', "pr\u00adod", "soft hyphen"),
        ('"prod"', "eu\u2011west", "non-breaking hyphen"),
        ('"prod"', "<https://example.com/data>", "link"),
        ("python train.py", "python\u00a0train.py", "no-break space"),
        ("type: Job", "type:\u00a0Job", "no-break space"),
        ("type: Job", "type\u00a0: Job", "no-break space"),
        ("type: Job", "type\uff1aJob", "full-width"),
        ("type: Job", "type: \uff2a\uff4f\uff42", "full-width"),
        ("  image", "\u00a0\u00a0image", "no-break space"),
        ("  image", "\timage", "tab"),
        ("--epochs", "\u2014epochs", "em dash"),
        ("--epochs=3", "run \u2013epochs 3", "en dash"),
        ("--epochs=3", "echo \u201chello there\u201d", "curly quote"),
        ("- --epochs", "\u2013 --epochs", "en dash"),
        ("- name: STAGE", "\u2022 name: STAGE", "bullet"),
        (IMAGE, f"<http://{IMAGE}|{IMAGE}>", f"write `{IMAGE}`"),
        (IMAGE, f'"<http://{IMAGE}|{IMAGE}>"', f"write `{IMAGE}`"),
        (IMAGE, f"[{IMAGE}](http://{IMAGE})", f"write `{IMAGE}`"),
        ("train.py", "<http://train.py|train.py>", "write `train.py`"),
        ("nvidia.com/gpu.present", "<http://nvidia.com/gpu.present|nvidia.com/gpu.present>", "link"),
        ("nvidia.com/gpu.present", "[nvidia.com/gpu.present](http://nvidia.com/gpu.present)", "link"),
        ("type: Job", "type: \x1b[32mJob\x1b[0m", "colour code"),
        ("type: Job", "Type: Job", "did you mean `type`"),
        ("type: Job", "type: job", "did you mean `Job`"),
        ("kind: Task", "kind: task", "did you mean `Task`"),
        ("kind: Task", "Kind: Task", "did you mean `kind`"),
        ("image:", "Image:", "did you mean `image`"),
        ("  nodeSelector", "nodeSelector", "it belongs under `pod`"),
        ("  args", "    args", "indented under a key that already has a value"),
    ],
)
def test_a_pasted_line_is_refused_with_its_cause(workspace, typed, pasted, cause):
    run = render(workspace, TASK.replace(typed, pasted))
    here = f"profiles/p.yaml:{line_of(TASK, typed)}:"
    assert run.status == 1
    assert any(block.startswith(here) and cause in block for block in run.stderr.split("\n\n")), run.stderr


@pytest.mark.parametrize(
    ("content", "line", "cause"),
    [
        (f"```yaml\n{TASK}```\n", 1, "Markdown code fence"),
        (f"Here it is:\n\n```\n{TASK}```\n", 3, "Markdown code fence"),
        (f"~~~yaml\n{TASK}~~~\n", 1, "Markdown code fence"),
        (f"# one\r# caf\u00e9\r{TASK}".encode("cp1252"), 2, "not valid UTF-8 at the byte 0xE9"),
        (b"# one\n" + codecs.BOM_UTF16_LE + TASK.encode("utf-16-le"), 2, "not valid UTF-8 at the byte 0xFF"),
        (b"# one\n" + TASK.encode("utf-16-le"), 2, "UTF-16"),
        (MANIFEST.replace("  ", ""), 4, "lost its indentation"),
        (MANIFEST.replace("  ", "") + "- name: a\n", 4, "lost its indentation"),
    ],
)
def test_a_damaged_file_is_refused_with_its_cause(workspace, content, line, cause):
    run = render(workspace, content)
    assert ("yaml-syntax", f"profiles/p.yaml:{line}") in run.faults
    assert cause in run.stderr


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ('"\u201cprod\u201d"', "\u201cprod\u201d"),
        ("'10\u00a0km\u200b'", "10\u00a0km\u200b"),
        ("|-\n        \u201ca\u201d\u00a0<http://a.io|a.io>", "\u201ca\u201d\u00a0<http://a.io|a.io>"),
        ("${{ '\u201ca\u00a0b\u201d' }}", "\u201ca\u00a0b\u201d"),
        *(
            (text, text)
            for text in (
                "it\u2019s the \u201cfast\u201d one \u2014 Mon\u2013Fri",
                "\u201cFast\u201d is its name",
                "see <https://example.com/runbook|the runbook> or [the docs](https://example.com)",
                "\U0001f469\u200d\U0001f52c",
                "\u0645\u06cc\u200c\u0631\u0648\u062f",
                "\u5c71\u7530\u3000\u592a\u90ce\uff01",
                "e\u0301",
            )
        ),
    ],
)
def test_text_that_is_meant_stays_as_it_is(workspace, written, meant):
    run = render(workspace, TASK.replace('"prod"', written))
    assert run.manifests[0]["spec"]["template"]["spec"]["containers"][0]["env"][0]["value"] == meant
    assert run.stderr == ""
    assert kubeply.lint(run.stdout) == ()


def test_a_look_alike_is_not_blamed_for_another_mistake(workspace):
    run = render(workspace, TASK.replace('"prod"', '"\u201cprod\u201d"').replace("python train.py", "a: b"))
    assert "not valid YAML" in run.stderr
    assert "curly" not in run.stderr


def test_lint_names_a_pasted_value_and_leaves_prose_alone():
    (found,) = kubeply.lint(MANIFEST.replace("prod", "\u201cprod\u201d"))
    assert (found.code, found.line, found.column) == ("yaml-syntax", 6, 10)
    assert kubeply.lint(MANIFEST.replace("prod", "\u201cThe limit is 10\u00a0GB\u201d")) == ()


def test_a_mark_is_found_in_a_file_that_only_the_pure_parser_reads(workspace):
    run = render(workspace, TASK.replace("type: Job", "type: Job\nx-a: {b: c:1}").replace('"prod"', "prod\u00a0"))
    assert run.faults == [("yaml-syntax", f"profiles/p.yaml:{line_of(TASK, 'prod') + 1}")]
