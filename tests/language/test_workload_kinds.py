"""A project describes a kind of its own, and is told where its settings miss one that it has not."""

import json

import pytest

from support.layering import cases, cluster, document, error_codes, manifest, refused, render, task, write

FOR = "for: {group: acme.example.com, kind: AcmeJob}"
LEAD = "lead: {at: spec.lead, template: template, main: trainer}"
POOLS = "worker: {at: spec.pools, key: name, podSpec: pod, count: [size, layout.hosts]}"
POD = "{containers: [{name: w, image: w:1}]}"
SPEC = (
    "spec:",
    "  lead: {extra: 1, template: {spec: {containers: [{name: proxy, image: p:1}, {name: trainer, image: t:1}]}}}",
    f"  pools: [{{name: small, size: 2, pod: {POD}}}, {{name: large, size: 3, layout: {{hosts: 2}}, pod: {POD}}}]",
)


def kind(*roles, head=FOR, name="acme"):
    return document("WorkloadKind", name, head, "roles:", *(f"  {role}" for role in roles or (LEAD, POOLS)))


def acme(*lines):
    return {"profiles/_m.yaml": manifest("acme.example.com/v1", "AcmeJob", "m", *lines or SPEC)}


def plain(*lines):
    return task("from: _m.yaml", *lines, type="")


def test_with_nothing_to_add_it_comes_out_as_it_went_in(workspace):
    assert render(workspace, kind(), acme(), plain()).manifests == render(workspace, acme(), plain()).manifests


def test_layers_reach_each_role_and_group(workspace):
    shared = cluster("pod: {tolerations: [{key: a}]}", "overrides: [{when: {role: lead}, pod: {hostPID: true}}]")
    body = plain(
        "container: {image: new:1}",
        "roles:",
        "  lead: {extra: 2}",
        "  worker: {groups: {large: {container: {env: [{name: A, value: 1}]}}, extra: {size: 1}}}",
        "spec: {pools: [{name: small, pod: {tolerations: [{key: b}]}}]}",
    )
    render(workspace, shared, kind(), acme(), body).has(
        {
            "AcmeJob.spec.lead.extra": 2,
            "AcmeJob.spec.lead.template.spec.hostPID": True,
            "AcmeJob.spec.lead.template.spec.containers.*.image": ["p:1", "new:1"],
            "AcmeJob.spec.pools.*.name": ["small", "large", "extra"],
            "AcmeJob.spec.pools.*.pod.tolerations.*.key": [["a", "b"], ["a"], ["a"]],
            "AcmeJob.spec.pools.1.pod.containers": [
                {"name": "w", "image": "new:1", "env": [{"name": "A", "value": "1"}]}
            ],
            "AcmeJob.spec.pools.2": {
                "name": "extra",
                "size": 1,
                "pod": {"tolerations": [{"key": "a"}], "containers": [{"name": "main", "image": "new:1"}]},
            },
        }
    )


@pytest.mark.parametrize("key", ["template", "podSpec"])
def test_roles_may_share_their_native_fields(workspace, key):
    pod = f"{{spec: {POD}}}" if key == "template" else POD
    roles = (f"{name}: {{at: spec, {key}: {name}.pod, count: {name}s}}" for name in ("lead", "worker", "spare"))
    files = acme(f"spec: {{leads: 1, workers: 2, spares: 0, lead: {{pod: {pod}, kept: 1}}, worker: {{pod: {pod}}}}}")
    body = plain("roles: {lead: {container: {image: l:1}, leads: 3}, worker: {container: {image: w:2}, workers: 4}}")
    spec = render(workspace, kind(*roles), files, body)["AcmeJob.spec"]
    assert (sorted(spec), spec["leads"], spec["workers"]) == (["lead", "leads", "spares", "worker", "workers"], 3, 4)
    assert spec["lead"] == {"kept": 1, "pod": json.loads(json.dumps(spec["worker"]["pod"]).replace("w:2", "l:1"))}
    assert "Task job" in workspace.run("explain", "job", "roles.worker.workers").stdout
    told = workspace.run("explain", "job", "roles.worker.container.image").stdout
    assert "w:2" in told
    assert " l:1" not in told


def test_a_role_may_be_its_own_pod(workspace):
    roles = "a: {at: spec.a, template: .}", "b: {at: spec.b, podSpec: ., count: size}"
    files = acme(f"spec: {{a: {{spec: {POD}}}, b: {{size: 2, hostIPC: true, containers: [{{name: w, image: w:1}}]}}}}")
    found = render(workspace, kind(*roles), files, plain("pod: {hostPID: true, hostIPC: null}"))
    pod = {"hostPID": True, "containers": [{"name": "w", "image": "w:1"}]}
    assert found["AcmeJob.spec"] == {"a": {"spec": pod}, "b": pod | {"size": 2}}


def test_a_template_may_give_it_a_type(workspace):
    template = {"templates/Acme.yaml.j2": "apiVersion: acme.example.com/v1\nkind: AcmeJob\nspec: {lead: {extra: 1}}\n"}
    found = render(workspace, kind(), template, task("roles: {worker: {size: 2}}", type="Acme"))
    assert found["AcmeJob.spec.lead.template.spec.containers"] == [{"name": "trainer", "image": "app:1"}]
    found.has({"AcmeJob.spec.pools.*.name": ["worker"], "AcmeJob.spec.pools.*.size": [2]})


@pytest.mark.parametrize(
    ("setting", "codes"),
    [
        ("roles.worker.groups.large.size=4", []),
        ("roles.worker.groups.large.size=5", ["constraint"]),
        ("spec.pools[name=small].pod.serviceAccountName=b", ["locked"]),
        ("roles.worker.pod.serviceAccountName=b", ["locked"]),
        ("spec.pools[name=small].pod.containers[name=w].image=w:latest", ["constraint"]),
        ("spec.pools[name=small].pod.hostNetwrk=true", ["unknown-field"]),
        ("roles.worker.container.volumeMounts=[{name: a, mountPath: /a}]", ["missing-volume"]),
        ("roles.worker.pod.metadata.labels.a=b", ["cannot-carry"]),
        ("roles.worker.groups.lrage.pod.hostPID=true", ["unused-role"]),
        ("roles.head.pod.hostPID=true", ["unknown-reference"]),
    ],
)
def test_rules_locks_and_checks_hold(workspace, setting, codes):
    rules = (
        "rules: [{field: roles.worker.size, max: 4}, {field: pod.serviceAccountName, locked: true},"
        " {field: 'pod.containers[*].image', pattern: '.+:[0-9]'}]"
    )
    write(workspace, cluster("pod: {serviceAccountName: a}", rules), kind(), acme(), plain())
    assert error_codes(workspace, setting) == codes


def test_totals_take_the_product_of_the_counts(workspace):
    body = "roles: {worker: {container: {resources: {limits: {nvidia.com/gpu: 1}}}, groups: {large: {size: %d}}}}"
    assert write(workspace, kind(), acme(), plain(body % 3)).run("build").status == 0
    assert "8 → 12" in write(workspace, kind(), acme(), plain(body % 5)).run("diff").stdout


@pytest.mark.parametrize(("line", "codes"), [("runsToCompletion: true", ["endless-sidecar"]), ("", [])])
def test_a_job_gets_the_checks_of_one(workspace, line, codes):
    write(workspace, kind(head=f"{FOR}\n{line}"), acme(), plain())
    assert [code for code, _ in workspace.run("build").faults] == codes


def test_groups_that_cannot_be_told_apart_are_refused(workspace):
    refused(workspace, kind(), acme("spec:", "  pools:", f"  - {{pod: {POD}}} # !missing-field"), plain())


@pytest.mark.parametrize(
    "documents",
    cases(
        {
            "no pod": [kind("lead: {at: spec.a} # !missing-field")],
            "two pods": [kind("lead: {at: spec.a, template: a, podSpec: b} # !invalid-value")],
            "no at": [kind("lead: {template: a} # !missing-field")],
            "a slip": [kind("lead: {at: spec.a, template: a, cuont: b} # !unknown-field")],
            "no path": [kind("lead: {at: 'spec..a', template: a} # !invalid-value")],
            "an index": [kind("lead: {at: 'spec.a[*]', template: a} # !invalid-value")],
            "a count in the pod": [kind("lead: {at: spec.a, template: a, count: a.b} # !invalid-value")],
            "no mapping": [kind("lead: spec.a # !wrong-type")],
            "one place": [kind(LEAD, "other: {at: spec, template: lead.template} # !invalid-value")],
            "a version": [kind(head="for: {group: acme.example.com/v1, kind: AcmeJob} # !invalid-value")],
            "no kind": [kind(head="for: {group: acme.example.com} # !missing-field")],
            "twice": [kind(), kind(head=f"{FOR} # !duplicate-name", name="again")],
            "built in": [kind(head="for: {group: batch, kind: Job} # !duplicate-name")],
            "shipped": [kind(head="for: {group: ray.io, kind: RayJob} # !duplicate-name")],
        }
    ),
)
def test_a_faulty_description_is_the_only_fault(workspace, documents):
    is_for_it = any(FOR in each for each in documents)
    refused(workspace, *documents, acme(), plain("roles: {lead: {extra: 2}}" if is_for_it else ""))


BARE = "---\n".join([document("Cluster", "test", "%s"), plain()])
STEPS = f"spec: {{steps: [{{pod: {POD}}}]}}"


@pytest.mark.parametrize(
    ("head", "spec", "setting", "help"),
    [
        ("a.io/v1 Flow", STEPS, "pod: {hostPID: true}", "WorkloadKind"),
        ("a.io/v1 Flow", STEPS, "rules: [{field: 'pod.containers[*].image', required: true}]", "WorkloadKind"),
        ("a.io/v1 Flow", STEPS, "images: {w: {name: other}}", "WorkloadKind"),
        ("a.io/v1 Flow", "spec: {image: a:1, args: [a]}", "container: {workingDir: /a}", "`container`"),
        ("a.io/v1 Flow", "spec: {pod: {containers: [{name: a, args: [a]}]}}", "pod: {hostPID: true}", "`podSpec`"),
        ("a.io/v1 Flow", STEPS, "", None),
        ("a.io/v1 Flow", STEPS, "rules: [{field: metadata.labels.a, forbidden: true}]", None),
        ("a.io/v1 Flow", STEPS, "pod: {hostPID: true}\nallow: [unreached]", None),
        ("a.io/v1 Flow", f"spec: {{template: {{spec: {POD}}}}}", "pod: {hostPID: true}", None),
        ("a.io/v1 Flow", "spec: {image: a:1, interval: 1m}", "pod: {hostPID: true}", None),
        ("v1 ConfigMap", "data: {image: a, command: b}", "pod: {hostPID: true}", None),
    ],
)
def test_what_misses_a_container_says_so(workspace, head, spec, setting, help):
    workspace.write("profiles/_m.yaml", manifest(*head.split(), "m", spec))
    run = workspace.layers(BARE % setting).run("build", "--diagnostics", "json")
    found = [each for each in json.loads(run.stderr) if each["code"] == "unreached"]
    assert run.status == 0
    assert [(each["file"], each["line"], help in each["help"]) for each in found] == [
        ("profiles/_m.yaml", 4, True)
    ] * bool(help)
