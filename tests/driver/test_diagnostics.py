"""What users are told of their faults: all of them, each once, at the line to change."""

import json
import re

import pytest

from support.layering import ENTRYPOINT, cases, cluster, document, manifest, profile, refused, task, write

WORDED = {
    "syntax": [task("container: {args: [a}")],
    "bare expression in a list": [task("container: {args: [${{ task.name }}]}")],
    "duplicate key": [task("pod:", "  hostname: a", "  hostname: b")],
    "duplicate name": [task(), task(type="Pod")],
    "unknown key": [task("contianer: {tty: true}")],
    "unknown field": [task("container:", "  imagePullPolcy: Always")],
    "unknown profile": [profile("gpu-large"), task("uses: [gpu-larg]")],
    "wrong type": [task("spec:", "  backoffLimit: three")],
    "missing field": [document("Cluster", "test"), task()],
    "cycle": [profile("a", "uses: [b]"), profile("b", "uses: [a]"), task("uses: [a]")],
    "layer order": [profile("small"), profile("large", "uses: [small]"), task("uses: [large, small]")],
    "undefined var": [cluster("vars: {epochs: 3}"), task("container:", "  workingDir: /runs/${{ vars.epoch }}")],
    "text in arithmetic": [task("vars: {n: '2'}", "spec:", "  backoffLimit: ${{ vars.n * 2 }}")],
    "locked": [
        cluster("pod: {hostPID: false}", "rules: [{field: pod.hostPID, locked: true, why: Nodes are shared.}]"),
        task("pod:", "  hostPID: true"),
    ],
    "constraint": [
        cluster("rules: [{field: container.resources.limits.memory, max: 1Ti, why: No node has more.}]"),
        task("vars: {memory: 2Ti}", "container: {resources: {limits: {memory: '${{ vars.memory }}'}}}"),
    ],
    "uncounted role": [task("roles:", "  worker: {pod: {hostname: h}}", type="PyTorchJob")],
    "null list": [cluster("container: {env: [{name: A}]}"), task("container:", "  env: null")],
    "many tasks": [
        profile(
            "secrets",
            "container: {resources: {limits: {cpu: 1, memory: 4Gi}}}",
            "roles:",
            "  submitter:",
            "    container:",
            "      command: [op, run, --]",
        ),
        task("uses: [secrets]", ENTRYPOINT, "matrix: {n: [1, 2, 3]}", name="'train-${{ vars.n }}'", type="RayJob"),
    ],
}


@pytest.mark.parametrize("documents", cases(WORDED))
def test_the_wording(workspace, snapshot, documents):
    run = write(workspace, *documents).run("build")
    assert re.match(r"profiles/p\.yaml:\d+:\d+: (error|warning)\[[a-z-]+\]: \S", run.stderr)
    assert run.stderr == snapshot


ALL_AT_ONCE = {
    "every stage, in different tasks": [
        {
            "profiles/a.yaml": "a: b: c # !yaml-syntax\n",
            "profiles/b.yaml": task("type: Pod # !duplicate-key", name="b"),
        },
        cluster("rules: [{field: pod.hostPID, locked: true}, {field: spec.backoffLimit, max: 1}]"),
        task("usess: [] # !unknown-field", name="c"),
        task("uses: [absent] # !unknown-reference", name="d"),
        task("workloadName: ${{ vars.absent }} # !expression", name="e"),
        task("pod: {hostPID: true} # !locked", name="f"),
        task("spec: {backoffLimit: 2} # !constraint", name="g"),
        task("pod: {hostnme: h} # !unknown-field", name="h"),
    ],
    "types, rules and checks in one task": [
        cluster("rules: [{field: pod.hostPID, locked: true}, {field: spec.backoffLimit, max: 1}]"),
        task(
            "pod:",
            "  hostPID: true # !locked",
            "  hostnme: h # !unknown-field",
            "container:",
            "  tty: 3 # !wrong-type",
            "spec: {backoffLimit: 2} # !constraint",
        ),
    ],
    "several expressions": [
        task("pod:", "  hostname: ${{ vars.a }} # !expression", "  subdomain: ${{ 1 + }} # !expression"),
    ],
    "an expression and a field": [
        task("pod:", "  hostname: ${{ vars.a }} # !expression", "  subdomian: a # !unknown-field"),
    ],
    "a key of the document and a field": [task("mnual: true # !unknown-field", "pod: {hostnme: h} # !unknown-field")],
    "an unknown profile and a field": [
        task("uses: [absent] # !unknown-reference", "pod: {hostnme: h} # !unknown-field")
    ],
    "a role and a field": [
        task("roles: {workers: {replicas: 1}} # !", "pod: {hostnme: h} # !unknown-field", type="PyTorchJob"),
    ],
    "a duplicate key and a field": [
        task("pod:", " hostPID: no", " hostPID: no # !duplicate-key", " a: b # !unknown-field")
    ],
    "a broken var that is used twice": [
        task(
            "vars: {a: '${{ vars.b }}'} # !expression", "pod: {hostname: '${{ vars.a }}', subdomain: '${{ vars.a }}'}"
        ),
    ],
    "a broken image is not also missing": [task("container: {image: '${{ vars.a }}'} # !expression")],
    "an unreadable profile is not also unknown": [
        {"profiles/a.yaml": profile("a", "pod: b: c # !yaml-syntax")},
        task("uses: [a]"),
    ],
    "an unreadable cluster is not also missing": [cluster("pod: b: c # !yaml-syntax"), {"profiles/a.yaml": task()}],
    "one line for many types and clusters": [
        profile("p", "container: {ttty: true} # !unknown-field", "pod: {hostPID: 3} # !wrong-type"),
        cluster(name="a"),
        cluster(name="b"),
        task("uses: [p]"),
        task("uses: [p]", name="b", type="Deployment"),
        task("uses: [p]", ENTRYPOINT, name="c", type="RayJob"),
    ],
    "one lock for many values below": [
        profile("p", "rules: [{field: pod.hostname, locked: true}]"),
        profile("q", "pod: {hostname: z} # !locked"),
        cluster("pod: {hostname: a}", name="a"),
        cluster("pod: {hostname: b}", name="b"),
        task("uses: [p, q]"),
    ],
    "a profile that no task uses": [profile("p", "container: {ttty: true} # !unknown-field"), task()],
    "a field that a higher layer leaves alone": [
        cluster("pod:", "  securityContext:", "    runAsUsr: 1 # !unknown-field"),
        task("pod: {securityContext: {runAsGroup: 1}}"),
    ],
    "a required field that a null removed": [task("container: {image: null} # !missing-field")],
    "a required field removed with its parent": [task("spec: {template: null} # !missing-field")],
    "a misspelt removal": [cluster("pod: {hostname: h}"), task("pod: {hostnme: null} # !unknown-field")],
    "a plain manifest": [
        task("from: _m.yaml", type=None),
        {
            "profiles/_m.yaml": manifest(
                "v1", "Pod", "p", "spec:", " containers:", " - name: c", "   tty: 3 # !wrong-type"
            )
        },
    ],
    "inside an embedded document": [
        cluster("spec:", "  runtimeEnvYAML: |", "    pip: [a]", "    a: b: c # !yaml-syntax"),
        task("spec: {entrypoint: a, runtimeEnvYAML: {pip: [b]}}", type="RayJob"),
    ],
}


@pytest.mark.parametrize("documents", cases(ALL_AT_ONCE))
def test_one_run_reports_all_faults_each_once(workspace, documents):
    refused(workspace, *documents)


def test_a_misspelt_var_is_one_fault(workspace):
    refused(workspace, task("vars: {epochs: 3}", "pod: {hostname: 'h${{ vars.epoch }}'} # !expression"))


def test_a_bad_value_that_comes_through_a_var_names_the_vars_line(workspace):
    low = profile("p", "spec:", "  backoffLimit: ${{ vars.n }} # USE")
    run = write(workspace, low, task("uses: [p]", "vars: {n: three} # VAR")).run("build")
    assert run.faults == [("wrong-type", workspace.place("VAR"))]
    assert workspace.place("USE") in run.stderr


@pytest.mark.parametrize(
    ("line", "meant"),
    [
        ("clusters: [tset]", "test"),
        ("extends: parnet", "parent"),
        ("roles: {wroker: {replicas: 1}}", "worker"),
        ("allow: [ray-tll]", "ray-ttl"),
        ("overrides: [{when: {clustr: test}}]", "cluster"),
        ("overrides: [{when: {task: parnet}}]", "parent"),
        ("rules: [{field: pod.hostNetwrk, locked: true}]", "hostNetwork"),
        ("rules: [{field: pod.hostNetwork, lockd: true}]", "locked"),
        ("pod: {hostname: '${{ task.nme }}'}", "name"),
        ("pod: {hostname: '${{ var.a }}'}", "vars"),
        ("pod: {hostname: '${{ task.name | lowr }}'}", "lower"),
        ("pod: {node_selector: {a: b}}", "nodeSelector"),
    ],
)
def test_a_misspelt_name_gets_the_nearest(workspace, line, meant):
    run = write(workspace, task(name="parent"), task(line, type="PyTorchJob")).run("build")
    assert re.search(rf"did you mean `(\w+\.)?{meant}`", run.stderr), run.stderr


def test_json_is_all_of_stderr(workspace):
    write(workspace, task("container:", "  workingDir: é", "  ttty: true"))
    (record,) = json.loads(workspace.run("build", "--diagnostics", "json").stderr)
    assert [record[key] for key in ("severity", "code", "file", "line", "column", "field")] == [
        *("error", "unknown-field", "profiles/p.yaml", 7, 3, "Job/job spec.template.spec.containers[0].ttty")
    ]
    assert record["message"] in workspace.run("build").stderr
    assert json.loads(write(workspace, task()).run("build", "--diagnostics", "json").stderr) == []


def test_github_annotations_keep_users_text_on_one_line(workspace):
    write(workspace, {"profiles/a,b:c.yaml": task('pod: {"100%\\n::error::a": b}', "vars: {spare: a}")})
    lines = workspace.run("build", "--diagnostics", "github", env={"GITHUB_WORKSPACE": ""}).stderr.splitlines()
    assert sorted(line.split(",col=")[0] for line in lines) == [
        "::error file=profiles/a%2Cb%3Ac.yaml,line=5",
        "::warning file=profiles/a%2Cb%3Ac.yaml,line=6",
    ]
    assert "100%25" in "".join(lines)


def test_users_text_cannot_steer_the_terminal_or_break_the_first_line(workspace):
    run = write(workspace, task('uses: ["a\\e[2Jb\\nc"]')).run("build")
    assert "\x1b" not in run.stderr
    assert run.stderr.split("\n")[0].endswith("c`")
