"""Corners of the merge and of rules, each of which the broader tests would let go wrong."""

import json
from base64 import b64encode

import pytest

from kubeply.language.rules.assertion_names import assertion_names
from support.layering import ENTRYPOINT, cluster, document, error_codes, manifest, profile, refused, render, task, write
from support.reviews import built, edit, edits, reviewed

TERMS = "affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms"
THING = "apiVersion: example.com/v1, kind: Thing, metadata: {name: thing}"


def affinity(*terms):
    """Each term is a string, whose words are the labels that it requires."""
    listed = [{"matchExpressions": [{"key": key, "operator": "Exists"} for key in term.split()]} for term in terms]
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": listed}}
    return f"pod: {json.dumps({'affinity': {'nodeAffinity': required}})}"


def required_labels(rendered):
    terms = rendered[f"pod.{TERMS}"]
    return sorted(" ".join(sorted(each["key"] for each in term["matchExpressions"])) for term in terms)


def test_terms_are_crossed_unless_the_lower_ones_imply_each_higher_one(workspace):
    assert required_labels(render(workspace, cluster(affinity("a")), task(affinity("a", "b")))) == ["a", "a b"]


@pytest.mark.parametrize(("higher", "codes"), [(100, []), (101, ["limit"])])
def test_crossing_stops_past_ten_thousand_terms(workspace, higher, codes):
    labels = [f"k{number}" for number in range(higher)]
    write(workspace, cluster(affinity(*labels[:100])), task(affinity(*labels)))
    assert error_codes(workspace) == codes


def test_a_pod_is_found_in_a_list_that_also_holds_text(workspace):
    steps = "[warm-up, {template: {spec: {containers: [{name: a, image: 'a:1'}]}}}]"
    rendered = render(
        workspace, cluster("pod: {hostname: h}"), task(f"objects: [{{{THING}, spec: {{steps: {steps}}}}}]", type="")
    )
    assert rendered["Thing.spec.steps.1.template.spec.hostname"] == "h"


def test_a_legacy_role_is_not_offered(workspace):
    said = refused(workspace, task("roles: {worker: {replicas: 1}, boss: {}} # !unknown-reference", type="TFJob"))
    assert "its roles are `chief`, `evaluator`, `ps`, `worker`\n" in said


def described(roles):
    return document("WorkloadKind", "Thing", "for: {group: example.com, kind: Thing}", f"roles: {roles}")


def test_a_lone_container_is_reached_and_nothing_beside_it(workspace):
    kind = described("{main: {at: spec, container: container}}")
    thing = f"objects: [{{{THING}, spec: {{container: {{name: a, image: 'a:1'}}}}}}]"
    assert "unreached" not in write(workspace, kind, task(thing, type="")).run("render").stderr
    sidecar = "pod: {containers: [{name: log, image: 'log:1'}]} # HERE"
    faults = write(workspace, kind, cluster(sidecar), task(thing, type="")).run("render").faults
    assert faults == [("unreached", workspace.place("HERE"))]


def test_a_role_that_shares_its_holder_has_no_pod_until_it_is_written(workspace):
    kind = described("{a: {at: spec, template: a}, b: {at: spec, template: b}}")
    thing = f"objects: [{{{THING}, spec: {{a: {{spec: {{containers: [{{name: a, image: 'a:1'}}]}}}}}}}}]"
    write(workspace, kind, task(thing, "rules: [{field: total.pods, min: 1, max: 1}]", type=""))
    assert error_codes(workspace) == []


def test_a_container_of_the_role_s_name_is_the_main_one_though_it_comes_later(workspace):
    def listing(name):
        pod = f"{{spec: {{containers: [{{name: {name}, image: '{name}:1'}}]}}}}"
        return f"spec: {{pytorchReplicaSpecs: {{Master: {{replicas: 1, template: {pod}}}}}}}"

    bare = document("Cluster", "test", "operators: {training-operator: 1.9.4}")
    base = {"job.yaml": manifest("kubeflow.org/v1", "PyTorchJob", "job", listing("log"))}
    rendered = render(
        workspace, bare, base, task("from: ../job.yaml", listing("pytorch"), "container: {workingDir: /w}", type="")
    )
    assert {each["name"]: each.get("workingDir") for each in rendered["master.containers"]} == {
        "log": None,
        "pytorch": "/w",
    }


def test_a_rule_reaches_a_wrapper_and_its_words(workspace):
    write(workspace, cluster("rules: [{field: wrapper, required: true}]"), task("container: {command: [train]}"))
    assert (error_codes(workspace), error_codes(workspace, "wrapper=[nice]")) == (["constraint"], [])
    write(workspace, cluster("rules: [{field: 'wrapper[0]', oneOf: [nice]}]"), task("container: {command: [train]}"))
    assert error_codes(workspace, "wrapper=[nice, -n, '5']") == []
    assert error_codes(workspace, "wrapper=[sudo, nice]") == ["constraint"]


GROUPS = "roles: {worker: {groups: {a: {replicas: 1}, b: {replicas: 1}}}}"


@pytest.mark.parametrize(("group", "codes"), [("a", ["constraint"]), ("b", [])])
def test_a_rule_on_one_group_leaves_the_others(workspace, group, codes):
    rule = "rules: [{field: roles.worker.groups.a.container.workingDir, forbidden: true}]"
    write(workspace, cluster(rule), task(ENTRYPOINT, GROUPS, type="RayJob"))
    assert error_codes(workspace, f"roles.worker.groups.{group}.container.workingDir=/w") == codes


@pytest.mark.parametrize(("role", "codes"), [("head", ["constraint"]), ("worker", [])])
def test_a_rule_on_a_role_s_containers_reaches_the_autoscaler_only_through_the_head(workspace, role, codes):
    rule = f"rules: [{{field: 'roles.{role}.pod.containers[*].imagePullPolicy', oneOf: [Always]}}]"
    scaling = "spec: {enableInTreeAutoscaling: true, autoscalerOptions: {imagePullPolicy: Never}}"
    write(workspace, cluster(rule), task(scaling, "roles: {worker: {maxReplicas: 1}}", type="RayCluster"))
    assert error_codes(workspace) == codes


@pytest.mark.parametrize(("resource", "codes"), [("cpu", []), ("nvidia.com/gpu", ["constraint"])])
def test_only_a_device_s_limit_breaks_a_ban_on_its_request(workspace, resource, codes):
    write(
        workspace,
        cluster(f"rules: [{{field: 'container.resources.requests[\"{resource}\"]', forbidden: true}}]"),
        task(),
    )
    assert error_codes(workspace, f"container.resources.limits={{{resource}: 1}}") == codes


@pytest.mark.parametrize(
    ("kind", "ruled", "written"), [("Secret", "data", "stringData"), ("ConfigMap", "binaryData", "data")]
)
@pytest.mark.parametrize(("text", "codes"), [("safe", []), ("evil", ["constraint"])])
def test_a_rule_on_encoded_data_checks_plain_text_as_encoded(workspace, kind, ruled, written, text, codes):
    rule = f"rules: [{{field: 'objects[kind={kind}].{ruled}.mode', oneOf: ['{b64encode(b'safe').decode()}']}}]"
    one = f"objects: [{{apiVersion: v1, kind: {kind}, metadata: {{name: a}}, {written}: {{mode: {text}}}}}]"
    write(workspace, cluster(rule, "allow: [secret-in-git]"), task(one))
    assert error_codes(workspace) == codes


def test_a_pod_template_counts_in_no_total(workspace):
    template = "{apiVersion: example.com/v1, kind: JobTemplate, metadata: {name: a}, spec: {template: %s}}"
    objects = f"objects: [{template % '{spec: {containers: [{name: a, image: a}]}}'}]"
    write(workspace, task(objects, "rules: [{field: total.pods, max: 1}]"))
    assert error_codes(workspace) == []


def test_a_lock_holds_against_a_higher_merge_rule(workspace):
    lower = cluster(
        "container: {env: [{name: A, value: a}]}", "rules: [{field: 'container.env[name=A]', locked: true}]"
    )
    rule = profile("rule", "rules: [{field: container, merge: replace}]")
    write(workspace, lower, rule, task("uses: [rule]", "container: {image: 'a:2'}"))
    assert error_codes(workspace) == ["locked"]


def test_a_lock_on_a_var_compares_numbers_by_value(workspace):
    lower = cluster("vars: {rate: 1}", "rules: [{field: vars.rate, locked: true}]")
    write(workspace, lower, task("container: {args: ['${{ vars.rate }}']}"))
    assert error_codes(workspace, "vars.rate=1.0") == []
    assert error_codes(workspace, "vars.rate=2") == ["locked"]


def test_a_lock_on_a_key_of_a_file_tells_an_integer_from_a_float(workspace):
    rule = "rules: [{field: 'configMaps.c.data[\"a.yaml\"].rate', locked: true}]"
    write(workspace, cluster("configMaps: {c: {data: {a.yaml: {rate: 1}}}}", rule), task())
    assert error_codes(workspace, 'configMaps.c.data["a.yaml"].rate=1') == []
    assert error_codes(workspace, 'configMaps.c.data["a.yaml"].rate=1.0') == ["locked"]


def test_a_lock_on_a_reference_blames_the_config_map_that_takes_its_name(workspace):
    lower = cluster(
        "container: {envFrom: [{configMapRef: {name: c}}]}",
        "rules: [{field: container.envFrom, locked: true}]",
    )
    refused(workspace, lower, task("configMaps: {c: {data: {a: '2'}}} # !locked"))


def test_a_lock_sees_a_whole_mapping_come(workspace):
    write(workspace, cluster("rules: [{field: pod.nodeSelector, locked: true}]"), task())
    assert error_codes(workspace, "pod.nodeSelector={}") == []
    assert error_codes(workspace, "pod.nodeSelector={pool: a}") == ["locked"]


def test_a_required_field_is_blamed_on_the_line_that_discards_its_pod(workspace):
    lower = cluster("pod: {hostname: a}", "rules: [{field: pod.hostname, required: true}]")
    pod = "{spec: {restartPolicy: Never, containers: [{name: main, image: 'a:1'}]}}"
    refused(workspace, lower, task(f"spec: {{$patch: replace, template: {pod}}} # !constraint"))


def test_a_required_field_is_not_blamed_on_the_deletion_of_another_container(workspace):
    rule = "rules: [{field: container.workingDir, required: true}]"
    lower = cluster("pod: {containers: [{name: log, image: 'log:1'}]}", "container: {workingDir: /w}", rule)
    unset = profile("unset", "container: {workingDir: null} # !constraint")
    refused(workspace, lower, unset, task("uses: [unset]", "pod: {containers: [{name: log, $patch: delete}]}"))


def test_a_total_is_blamed_on_the_parallelism_of_a_job_set_s_job(workspace):
    lower = cluster("rules: [{field: total.pods, max: 4}]", versions="operators: {jobset: 0.12.0}")
    two = profile("two", "roles: {train: {replicas: 2}}")
    refused(
        workspace,
        lower,
        two,
        task("uses: [two]", "roles: {train: {template: {spec: {parallelism: 3}}}} # !constraint", type="JobSet"),
    )


def test_a_list_that_deletes_and_adds_replaces_the_pods_of_the_lower_one(workspace):
    def steps(*items):
        return f"objects: [{{{THING}, spec: {{steps: [{', '.join(items)}]}}}}]"

    def step(container):
        return f"{{name: a, template: {{spec: {{containers: [{{name: {container}, image: 'a:1'}}]}}}}}}"

    lower = profile("lower", steps(step("old"), "{name: b}"))
    rendered = render(workspace, lower, task("uses: [lower]", steps("{name: b, $patch: delete}", step("new")), type=""))
    assert rendered["Thing.spec.steps.*.template.spec.containers.*.name"] == [["new"]]


def test_a_list_that_only_deletes_keeps_the_other_items(workspace):
    def steps(items):
        return f"objects: [{{{THING}, spec: {{steps: {items}}}}}]"

    higher = task("uses: [lower]", steps("[{name: b, $patch: delete}]"), type="")
    rendered = render(workspace, profile("lower", steps("[{name: a}, {name: b}]")), higher)
    assert rendered["Thing.spec.steps"] == [{"name": "a"}]


def test_a_lock_sees_a_mapping_come_to_a_file_under_any_key(workspace):
    rule = "rules: [{field: 'configMaps.c.data[\"a.yaml\"].labels', locked: true}]"
    write(workspace, cluster("configMaps: {c: {data: {a.yaml: {rate: 1}}}}", rule), task())
    assert error_codes(workspace, 'configMaps.c.data["a.yaml"].labels={cat: 1}') == ["locked"]


def test_replacing_the_containers_on_purpose_draws_no_warning(workspace):
    lower = cluster("pod: {initContainers: [{name: a, image: 'a:1'}]}")
    assert render(workspace, lower, task("pod: {initContainers: [{$patch: replace}]}"))["pod.initContainers"] is None


def test_groups_that_are_not_a_list_are_one_error(workspace):
    refused(workspace, task("spec: {workerGroupSpecs: {a: 1}} # !wrong-type", type="RayCluster"))


def test_two_groups_of_one_name_are_one_error(workspace):
    group = "{groupName: a, replicas: 1, template: {spec: {containers: [{name: a, image: 'a:1'}]}}}"
    refused(workspace, task(f"spec: {{workerGroupSpecs: [{group}, {group}]}} # !duplicate-key", type="RayCluster"))


def test_an_editor_is_offered_the_totals_that_can_follow_a_dot():
    assert {"pods", "cpu", "accelerators"} <= set(assertion_names(["total"]))
    assert all(name.isidentifier() for name in assertion_names(["total"]))


JOB = "@Task t\ntype: Job\ncontainer: {image: 'a:1'}\n"


def test_a_review_shows_a_new_mapping_key_by_key(workspace):
    built(workspace, JOB)
    edit(workspace, "type: Job", "type: Job\npod: {nodeSelector: {pool: a}, securityContext: {runAsUser: 1}}")
    assert [field.rpartition(".")[2] for _, field, _, _ in edits(reviewed(workspace))] == ["pool", "runAsUser"]


def test_a_review_tells_an_integer_from_a_float_in_a_file(workspace):
    built(workspace, JOB + "configMaps: {c: {data: {a.yaml: {rate: 1, size: 2}}}}\n")
    edit(workspace, "rate: 1", "rate: 1.0")
    assert [field for _, field, _, _ in edits(reviewed(workspace)) if field.endswith("rate")]


def test_a_review_shows_a_new_file_as_one_change(workspace):
    built(workspace, JOB + "configMaps: {c: {data: {a: b}}}\n")
    edit(workspace, "{a: b}", "{a: b, new.yaml: {rate: 1, size: 2}}")
    assert len([field for _, field, _, _ in edits(reviewed(workspace)) if "new.yaml" in field]) == 1


def test_a_review_shows_a_new_role_as_one_change(workspace):
    built(workspace, JOB.replace("Job", "PyTorchJob") + "roles: {master: {replicas: 1}}\n")
    edit(workspace, "{replicas: 1}", "{replicas: 1}, worker: {replicas: 2}")
    assert [field for _, field, _, _ in edits(reviewed(workspace))] == ["roles.worker"]
