"""A CRD's pattern means what it does in Go, and no pattern can stall a build."""

import json

import pytest

import kubeply
from support.layering import error_codes, task, write

# Each pattern, with values that it matches and values that it does not.
GO = [
    ("^[[:alpha:]]+$", ["aZ"], ["1", "é", "a\n", ":]"]),
    ("^[^[:^digit:]x]$", ["1"], ["x", "a"]),
    (r"^\p{L}\pN\p{^Greek}$", ["é1a"], ["11a", "é1λ"]),
    (r"^\w\d$", ["a1"], ["é1", "a٣"]),
    (r"^[\s\D]$", ["a", "٣"], ["1"]),
    (r"^\s$", [" "], ["\v", "\u00a0"]),
    (r"a\b", ["aé"], ["ab"]),
    (r"\Aa\z", ["a"], ["a\n"]),
    ("(?m)^a$", ["b\na\nc"], ["ab"]),
    ("(?m:a$)|b$", ["a\n"], ["b\n"]),
    (r"^\Qa.+\E\x{41}[\x{42}]$", ["a.+AB"], ["abbAB"]),
    ("^a{,2}$", ["a{,2}"], ["aa"]),
    ("^a{e}$", ["a{e}"], ["b"]),
    ("^a(?i)b$", ["aB"], ["AB"]),
    ("(?i)^é$", ["É"], ["e"]),
    ("(?U)^(?<x>a+)$", ["aa"], ["b"]),
    ("^[]a[]+$", ["]a["], ["b"]),
]


def crd(pattern):
    schema = {"type": "object", "properties": {"word": {"type": "string", "pattern": pattern}}}
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}
    spec = {"group": "a.example.com", "scope": "Cluster", "names": {"kind": "Tag", "plural": "tags"}}
    head = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition"}
    return {**head, "metadata": {"name": "tags.a.example.com"}, "spec": {**spec, "versions": [version]}}


def faults(pattern, words):
    """The code for each word, or None."""
    head = {"apiVersion": "a.example.com/v1", "kind": "Tag"}
    tags = [{**head, "metadata": {"name": f"t{number}"}, "word": word} for number, word in enumerate(words)]
    found = {each.line: each.code for each in kubeply.lint("\n".join(map(json.dumps, [*tags, crd(pattern)])))}
    return [found.get(line) for line in range(1, len(words) + 1)]


@pytest.mark.parametrize(("pattern", "good", "bad"), GO)
def test_a_crds_pattern_is_read_as_go_reads_it(pattern, good, bad):
    assert faults(pattern, good + bad) == [None] * len(good) + ["invalid-value"] * len(bad)


def test_a_pattern_that_runs_out_of_time_is_an_error_and_spoils_no_other_value():
    assert faults("^(a|aa)+$", ["a" * 99 + "!", "a" * 98 + "!", "aa", "b"]) == ["limit", "limit", None, "invalid-value"]


@pytest.mark.parametrize(
    ("pattern", "value", "codes"),
    [
        (r"(?!b)[[:alpha:]]\p{L}", "aé", []),
        ("(?!b)[[:alpha:]]", "1", ["constraint"]),
        ("a{e}", "b", ["constraint"]),
        ("(?=a)(a|aa)+", "a" * 99 + "!", ["limit"]),
        (".+:.+", "a" * 9999 + ":b", []),
        (".+:.+", "a" * 9999, ["constraint"]),
        ("a*" * 12 + "b", "a" * 99 + "bb", ["constraint"]),  # `re` would take years
        ("((a{9999}){9999}){9999}", "a", ["invalid-value"]),
    ],
    ids=lambda each: str(each)[:30],
)
def test_a_rules_pattern_has_one_dialect_and_a_limit(workspace, pattern, value, codes):
    rule = f"rules: [{{field: container.workingDir, pattern: '{pattern}'}}]"
    assert error_codes(write(workspace, task(rule, f"container: {{workingDir: '{value}'}}"))) == codes


def test_a_real_server_agrees_on_every_pattern(apiserver, tmp_path):
    definition = crd("")
    schema = definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    schema["properties"] = {f"w{number}": {"type": "string", "pattern": each[0]} for number, each in enumerate(GO)}
    (tmp_path / "crd.json").write_text(json.dumps(definition))
    apiserver.use_crds(tmp_path / "crd.json")
    head = {"apiVersion": "a.example.com/v1", "kind": "Tag", "metadata": {"name": "t"}}
    for number, (pattern, good, bad) in enumerate(GO):
        bodies = ({**head, f"w{number}": word} for word in good + bad)
        statuses = [apiserver.request("POST", "/apis/a.example.com/v1/tags?dryRun=All", body)[0] for body in bodies]
        assert statuses == [201] * len(good) + [422] * len(bad), pattern
