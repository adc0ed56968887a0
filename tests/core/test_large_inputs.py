"""What stays right when it is made quick for large inputs."""

import json
import random

import pytest

import kubeply
from kubeply.core.diagnostics import nearest
from kubeply.core.line_diff import line_diff


@pytest.mark.parametrize("seed", range(30))
def test_a_line_diff_turns_the_old_text_into_the_new(seed):
    chance = random.Random(seed)
    old = [str(chance.randrange(chance.choice([3, 1000]))) for _ in range(chance.choice([0, 5, 150, 900]))]
    new = [each for line in old for each in chance.choices([[line], [], ["x"], [line, "1"]], [20, 1, 1, 1])[0]]
    found = list(line_diff(old, new))
    lost, gained = ({number for sign, number, _ in found if sign == wanted} for wanted in "-+")
    kept = [line for number, line in enumerate(old, 1) if number not in lost]
    assert kept == [line for number, line in enumerate(new, 1) if number not in gained]


def test_far_edits_of_a_long_text_stay_small():
    old = [f"line {number}" for number in range(5000)]
    new = ["first", *old[1:2500], *old[2600:], "last"]
    assert [sum(line.sign == sign for line in line_diff(old, new)) for sign in "-+"] == [101, 2]


def test_the_nearest_of_many_names_is_found():
    names = [f"profile-{number}" for number in range(2000)] + ["gpu", "shared-memory"]
    slips = {"porfile-1234": "profile-1234", "Profile_7": "profile-7", "gpus": "gpu", "shard-memory": "shared-memory"}
    assert {slip: nearest(slip, names) for slip in [*slips, "zebra"]} == slips | {"zebra": None}


def config_maps(count, size):
    head = {"apiVersion": "v1", "kind": "ConfigMap"}
    return [{**head, "metadata": {"name": f"c{number}"}, "data": {"a": "a" * size}} for number in range(count)]


def as_list(objects):
    return json.dumps({"apiVersion": "v1", "items": objects, "kind": "List"})


STREAMS = {
    "yaml": lambda objects: "".join(f"---\n{json.dumps(each)}\n" for each in objects),
    "json": lambda objects: "\n".join(map(json.dumps, objects)),
    "a json list": as_list,
    "a yaml list": lambda objects: f"# a comment\n{as_list(objects)}",
}


@pytest.mark.parametrize("form", STREAMS)
def test_the_size_limit_is_for_each_document(workspace, form):
    assert workspace.run("lint", "-", input=STREAMS[form](config_maps(90, 200_000))).status == 0
    assert [each.code for each in kubeply.lint(STREAMS[form](config_maps(1, 2**24)))] == ["limit"]


def test_a_stream_has_a_limit_of_its_own(workspace):
    with (workspace.root / "big.yaml").open("wb") as file:
        file.truncate(2**28 + 1)
    run = workspace.run("lint", "big.yaml")
    assert (run.faults, "256 MiB" in run.stderr) == ([("limit", "big.yaml:1")], True)


def test_aliases_are_limited_for_the_whole_stream():
    doubling = "".join(f"a{number + 1}: &a{number + 1} [*a{number}, *a{number}]\n" for number in range(17))
    assert [each.code for each in kubeply.lint(f"---\na0: &a0 a\n{doubling}" * 50)] == ["limit"]


def test_a_document_that_needs_the_other_parser_keeps_its_lines():
    head = "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: %s}\n"
    text = head % "a" + head % "b" + "data: {a: b:1}\nfirst: 1\n" + head % "c" + "second: 1\n"
    assert [each.line for each in kubeply.lint(text)] == [10, 15]
    assert [each.line for each in kubeply.lint(text + "a: b: c\n")] == [16]
