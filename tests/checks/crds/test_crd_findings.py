"""Where the faults that a CRD finds are reported, in what words, and at what cost."""

import json
import os
import subprocess
import sys

import pytest

import kubeply
from support.crd_cases import INT, TEXT, crd, keyed, listing, map_of, mapping, pool, ruled, set_of

HEAD = "apiVersion: acme.example.com/v1\nkind: Pool\nmetadata:\n  name: p\n"
RANGE = mapping(low=INT, high=INT | {"default": 3}, sizes=map_of(INT))
ORDERED = "self.low <= self.high"
CLUSTER = "@Cluster test\n@versions\ncrds: [../crds/pool.json]\n---\n"


@pytest.fixture
def lint(tmp_path):
    def run(spec, text, root=None, version=None, **options):
        path = tmp_path / "crd.json"
        path.write_text(json.dumps(crd(root or mapping(spec=spec), **version or {})))
        return kubeply.lint(text if isinstance(text, str) else json.dumps(pool(text)), crds=[path], **options)

    return run


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ({}, f"this breaks the CRD's rule `{ORDERED}`"),
        ({"message": "too high"}, "too high"),
        (
            {"message": "too high", "messageExpression": "'%d is over %d'.format([self.low, self.high])"},
            "5 is over 3",
        ),
        ({"message": "too high", "messageExpression": "string(self.sizes.a)"}, "too high"),
        ({"message": "too high", "messageExpression": "' '"}, "too high"),
        ({"message": "too high", "messageExpression": r"'a\nb'"}, "too high"),
    ],
)
def test_a_broken_rule_speaks_in_its_own_words(lint, words, message):
    (found,) = lint(ruled(RANGE, ORDERED, **words), HEAD + "spec:\n  low: 5\n")
    assert (found.code, found.message, found.line) == ("crd-rule", message, 5)
    assert "`high` is `3` by default" in found.notes


@pytest.mark.parametrize(("path", "line"), [(".low", 6), (".sizes['a.b']", 8), (".sizes.c", 7), (".high", 5)])
def test_field_path_is_followed_as_far_as_it_is_written(lint, path, line):
    (found,) = lint(ruled(RANGE, ORDERED, fieldPath=path), HEAD + "spec:\n  low: 5\n  sizes:\n    a.b: 1\n")
    assert found.line == line


def test_branches_within_branches_give_their_reasons(lint):
    address = {"properties": {"a": {"anyOf": [{"format": "ipv4"}, {"format": "ipv6"}]}}}
    (found,) = lint(mapping({"oneOf": [address, {"required": ["b"]}]}, a=TEXT, b=TEXT), {"a": "x"})
    assert all(reason in found.notes[0] for reason in ("in `a`", "IPv4", "IPv6", "`b` must be set"))


def test_a_rule_on_each_item_blames_the_item(lint):
    (found,) = lint(ruled(listing(INT), "self.all(n, n < 2)"), HEAD + "spec:\n- 1\n- 2\n- 0\n")
    assert found.line == 7


def test_a_rule_that_reads_an_absent_field_says_so(lint):
    (found,) = lint(ruled(RANGE, ORDERED), {})
    assert (found.severity, found.notes[0].partition(";")[0]) == (
        "error",
        "the rule fails because it reads `low`, which is not set",
    )


@pytest.mark.parametrize(("spec", "code"), [({"low": "5"}, "wrong-type"), ({"lwo": 1}, "unknown-field")])
def test_a_malformed_value_is_one_fault(lint, spec, code):
    assert [each.code for each in lint(ruled(RANGE, ORDERED), spec)] == [code]


def test_the_name_is_held_to_the_schema_and_its_rules(lint):
    root = mapping(metadata=mapping(name=TEXT | {"maxLength": 7}))
    root = ruled(root, "self.metadata.name.startsWith('p') && self.kind == 'Pool'")
    assert lint(None, HEAD, root) == ()
    assert lint(None, HEAD.replace("name: p", "generateName: p-"), root) == ()
    for name, code in [("name: q", "crd-rule"), ("generateName: pool-", "invalid-value")]:
        assert [(each.code, each.line) for each in lint(None, HEAD.replace("name: p", name), root)] == [(code, 4)]


def test_a_status_that_the_server_drops_is_not_judged(lint):
    root, text = mapping(status=ruled(INT, "self > 1")), HEAD + "status: 1\n"
    assert "crd-rule" in [each.code for each in lint(None, text, root)]
    assert "crd-rule" not in [each.code for each in lint(None, text, root, {"subresources": {"status": {}}})]


@pytest.mark.parametrize(
    ("rule", "reason"),
    [
        ("isPrime(self[0])", "does not know `isPrime`"),
        ("self[0] >", "Syntax error"),
        ("size(self)", "neither true nor false"),
        ("lists.range(200).all(a, lists.range(200).all(b, a + b >= 0))", "10,000 steps"),
        ("self == [2, 1]", "compares the two"),
        ("size('ab'" + ".replace('a', 'aaaaaaaaaaaaaaaa')" * 12 + ") > 0", "too much time or memory"),
    ],
)
def test_a_rule_that_cannot_be_evaluated_draws_a_warning_and_stops_no_other(lint, rule, reason):
    schema = set_of(INT) | {"x-kubernetes-validations": [{"rule": rule}, {"rule": "self[0] == 0"}]}
    skipped, broken = sorted(lint(schema, [1, 2]), key=lambda each: each.severity, reverse=True)
    assert (skipped.severity, skipped.code, broken.code) == ("warning", "crd-rule-skipped", "crd-rule")
    assert reason in skipped.message


def test_both_codes_can_be_allowed(lint):
    schema = INT | {"x-kubernetes-validations": [{"rule": "isPrime(self)"}, {"rule": "self == 0"}]}
    assert lint(schema, 1, allow=["crd-rule", "crd-rule-skipped"]) == ()


def job_set(tmp_path, spec, schema):
    definition = crd(mapping(spec=schema | {"x-kubernetes-preserve-unknown-fields": True}))
    definition["spec"] |= {"group": "jobset.x-k8s.io", "names": {"kind": "JobSet", "plural": "jobsets"}}
    definition["spec"]["versions"][0]["name"] = "v1alpha2"
    (tmp_path / "crd.json").write_text(json.dumps(definition))
    manifest = pool(spec) | {"apiVersion": "jobset.x-k8s.io/v1alpha2", "kind": "JobSet"}
    return [each.code for each in kubeply.lint(json.dumps(manifest), crds=[tmp_path / "crd.json"])]


JOB = {"name": "a", "template": {"spec": {"template": {"spec": {"containers": [{"name": "a", "image": "a:1"}]}}}}}
OPEN = {"x-kubernetes-preserve-unknown-fields": True}


def test_a_field_that_the_operators_webhook_fills_in_breaks_no_rule(tmp_path):
    item = ruled(mapping({"required": ["name"]}, name=TEXT, action=TEXT), "size(self.name) > 1")
    schema = mapping(failurePolicy=mapping(rules=keyed(item, "name")))
    for rule, codes in [({}, []), ({"name": "a"}, ["crd-rule"])]:
        rules = [{"action": "FailJobSet"}, {"action": "FailJobSet", **rule}]
        assert job_set(tmp_path, {"replicatedJobs": [JOB], "failurePolicy": {"rules": rules}}, schema) == codes


def test_a_repeat_that_another_check_reports_is_reported_once(tmp_path):
    schema = mapping(replicatedJobs=keyed(mapping(OPEN, name=TEXT), "name"))
    assert job_set(tmp_path, {"replicatedJobs": [JOB, JOB]}, schema) == ["duplicate-item"]


def test_a_build_blames_the_layer_that_wrote_the_value(workspace):
    workspace.write("crds/pool.json", json.dumps(crd(mapping(spec=ruled(RANGE, ORDERED, fieldPath=".high")))))
    task = f"{CLUSTER}@Task a\nobjects:\n- {json.dumps(pool({'low': 1}))}\n"
    assert workspace.layers(task).run("build").status == 0
    workspace.layers(f"{task}patches:\n- kind: Pool\n  spec:\n    high: 0 # high\n")
    run = workspace.run("build")
    assert (run.status, run.faults) == (1, [("crd-rule", workspace.place("high"))])


def test_nothing_is_loaded_until_it_is_needed(tmp_path):
    (tmp_path / "crd.json").write_text(json.dumps(crd(mapping(spec=set_of(INT)))))
    script = f"""
import sys, kubeply
kubeply.lint({json.dumps(pool([1]))!r}, allow=["crd-rule"])
assert not [name for name in sys.modules if name.startswith(("kubeply.checks.structure.crds", "kubeply.kube.cel"))]
assert kubeply.lint({json.dumps(pool([1, 1]))!r}, crds=["crd.json"])
assert not [name for name in sys.modules if name.startswith(("cel_expr_python", "kubeply.kube.cel"))]
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


def test_without_the_library_a_rule_draws_a_warning(workspace, monkeypatch):
    workspace.write("hidden/cel_expr_python/__init__.py", "raise ImportError")
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(workspace.root / "hidden"), *sys.path]))
    workspace.write("crd.json", json.dumps(crd(mapping(spec=ruled(INT, "self > 1")))))
    run = workspace.spawn("lint", "-", "--crds", "crd.json", input=json.dumps(pool(1)))
    assert run.status == 0
    assert "`cel-expr-python` is not installed" in run.stdout + run.stderr
