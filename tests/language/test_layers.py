"""Which layer wins, and what each part of a layer reaches."""

import pytest

from support.layering import (
    ENTRYPOINT,
    cases,
    cluster,
    document,
    manifest,
    pod_template,
    profile,
    refused,
    render,
    task,
)


def trail(name):
    """Env items keep their places, so a list of these shows the order in which layers were merged."""
    return f"container: {{env: [{{name: {name}}}]}}"


def default_env(name):
    return f"{{containers: [{{name: default, env: [{{name: {name}}}]}}]}}"


def test_every_kind_of_layer_in_order(workspace):
    plain = manifest("v1", "Pod", "p, namespace: ml", "spec: {containers: [{name: c, env: [{name: from}]}]}")
    out = render(
        workspace,
        {"profiles/_pod.yaml": plain},
        *(profile(name, trail(name)) for name in ("of-base", "of-cluster", "of-parent", "inner", "second")),
        profile("first", "uses: [inner]", trail("first")),
        document("Cluster", "base", "uses: [image, of-base]", trail("base")),
        document("Cluster", "site", "extends: base", "uses: [of-cluster]", trail("site")),
        pod_template(default_env("of-namespace"), "default, namespace: ml"),
        pod_template(default_env("default")),
        pod_template(default_env("named"), "named"),
        task("from: _pod.yaml", "uses: [of-parent]", "manual: true", trail("parent"), name="parent", type=None),
        task("extends: parent", "uses: [first, named, second]", trail("task"), type=None),
        arguments=["job", "--cluster=site"],
        settings=["container.env=[{name: set-1}]", "container.env=[{name: set-2}]"],
    )
    assert " ".join(out["main.env.*.name"]) == (
        "of-base base of-cluster site default of-namespace from of-parent parent inner first named second task "
        "set-1 set-2"
    )


def test_the_parts_of_one_layer_in_order(workspace):
    def native(name):
        pod = f"{{containers: [{{name: ray-worker, env: [{{name: {name}}}]}}]}}"
        return f"spec: {{workerGroupSpecs: [{{groupName: g, template: {{spec: {pod}}}}}]}}"

    own = task(
        f"overrides: [{{when: {{role: worker}}, {trail('one')}}}, {{when: {{task: job}}, {trail('two')}}}]",
        f"objects: [{{apiVersion: ray.io/v1, kind: RayCluster, metadata: {{name: job}}, {native('objects')}}}]",
        native("spec"),
        f"roles: {{worker: {{groups: {{g: {{replicas: 1, {trail('group')}}}}}, {trail('role')}}}}}",
        trail("container"),
        "pod: {containers: [{name: primary, env: [{name: primary}]}, {name: default, env: [{name: default}]}]}",
        type="RayCluster",
    )
    order = "default primary container role group spec objects one two"
    assert " ".join(render(workspace, own)["g.main.env.*.name"]) == order


def test_a_higher_general_value_beats_the_most_specific_lower_one(workspace):
    group = "roles: {worker: {groups: {g: {replicas: 1, container: {workingDir: /low}}}}}"
    low = profile("low", f"overrides: [{{when: {{task: job}}, {group}}}]")
    high = ("pod: {containers: [{name: default, workingDir: /high}]}", "roles: {worker: {replicas: 3}}")
    out = render(workspace, low, task("uses: [low]", *high, type="RayCluster"))
    assert out["g.main.workingDir", "RayCluster.spec.workerGroupSpecs.*.replicas"] == ["/high", [3]]


def test_a_profile_that_the_cluster_uses_keeps_its_low_place(workspace):
    own = task("uses: [image]")
    assert render(workspace, cluster("container: {image: site}"), own)["main.image"] == "site"


@pytest.mark.parametrize(
    "documents",
    [
        [profile("a"), task("uses: [a, image] # !layer-order")],
        [profile("a"), profile("b"), profile("c", "uses: [a, b]"), task("uses: [c, b] # !layer-order")],
        [profile("a"), profile("b"), task("uses: [a, b]", name="p"), task("extends: p", "uses: [b, a] # !layer-order")],
    ],
)
def test_a_reversed_uses_list_is_refused(workspace, documents):
    refused(workspace, *documents)


def test_default_lies_below_all_that_names_a_sidecar_but_at_its_own_layer_on_the_main_one(workspace):
    low = cluster(
        "container: {workingDir: /low}",
        "pod: {containers: [{name: s, image: s, workingDir: /s}], initContainers: [{name: i, image: i, args: [i]}]}",
    )
    high = task(
        "pod:",
        "  containers: [{name: default, workingDir: /high, tty: true}, {name: t, image: t}]",
        "  initContainers: [{name: default-init, args: [high], stdin: true}]",
    )
    out = render(workspace, low, high)
    out.has({"pod.containers.*.workingDir": ["/high", "/s", "/high"], "pod.containers.*.tty": [True] * 3})
    assert out["pod.initContainers"] == [{"name": "i", "image": "i", "args": ["i"], "stdin": True}]


def test_stand_in_names_create_nothing_and_a_pod_templates_images_are_placeholders(workspace):
    template = pod_template(
        "{containers: [{name: primary, image: x}, {name: default, image: x}], "
        "initContainers: [{name: default-init, image: x}, {name: primary-init, image: x}]}",
        "named, labels: {own: label}, namespace: other",
    )
    out = render(workspace, template, task("uses: [named]"))
    assert out["pod"] == {"restartPolicy": "Never", "containers": [{"name": "main", "image": "app:1"}]}
    assert out["Job.metadata"] == {"name": "job"}


def test_a_profiles_image_under_default_is_no_placeholder(workspace):
    out = render(workspace, task("pod: {containers: [{name: default, image: all}, {name: s}]}"))
    assert out["pod.containers.*.image"] == ["all", "all"]


def test_the_main_container_answers_to_its_own_name_and_stays_first(workspace):
    out = render(workspace, task("pod: {containers: [{name: s, image: s}, {name: main, args: [a]}]}"))
    assert out["pod.containers.*.name", "main.args"] == [["main", "s"], ["a"]]


@pytest.mark.parametrize(
    ("site", "own", "settings"),
    [
        (cluster(name="test, namespace: ml"), task(), []),
        (cluster(name="test, namespace: other"), task(name="job, namespace: ml"), []),
        (cluster(), task(name="job, namespace: other"), ["metadata.namespace=ml"]),
        (cluster(name="test, namespace: '${{ vars.n }}'"), task("vars: {n: ml}"), []),
        (cluster("overrides: [{when: {if: '${{ true }}'}, metadata: {namespace: ml}}]"), task(), []),
        (cluster(), task("objects: [{apiVersion: batch/v1, kind: Job, metadata: {name: job, namespace: ml}}]"), []),
    ],
)
def test_the_namespace_chooses_a_pod_template_however_it_is_set(workspace, site, own, settings):
    templates = [pod_template(f"{{hostname: {name}}}", f"default, namespace: {name}") for name in ("ml", "other")]
    out = render(workspace, site, own, *templates, settings=settings)
    assert out["Job.metadata.namespace", "pod.hostname"] == ["ml", "ml"]


def test_metadata_reaches_what_it_should(workspace):
    own = task(
        "objects:",
        "- {apiVersion: v1, kind: Secret, metadata: {name: s, namespace: own, labels: {a: own}}}",
        "- {apiVersion: v1, kind: Namespace, metadata: {name: ml}}",
        "- {apiVersion: example.com/v1, kind: Widget, metadata: {name: w}}",
        "configMaps: {c: {data: {a: b}}}",
        name="job, namespace: ml, labels: {a: b}, annotations: {c: d}",
    )
    out = render(workspace, own)
    everywhere = {"namespace": "ml", "labels": {"a": "b"}}
    out.has(
        {
            "Job.metadata": {"name": "job", "annotations": {"c": "d"}, **everywhere},
            "Secret.metadata": {"name": "s", "namespace": "own", "labels": {"a": "own"}},
            "Namespace.metadata": {"name": "ml", "labels": {"a": "b"}},
            "Widget.metadata": {"name": "w", **everywhere},
            "ConfigMap.metadata.labels": {"a": "b"},
            "ConfigMap.metadata.namespace": "ml",
            "labels": None,
        }
    )


COMPANION = "objects: [{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: c}]}}]"


def test_a_companions_pods_take_the_platforms_layers_only(workspace):
    overrides = [f"- {{when: {{type: {kind}}}, {trail(kind)}}}" for kind in ("Pod", "Job")]
    site = cluster(trail("site"), "wrapper: [env]", "overrides:", *overrides, name="test, namespace: ml")
    templates = pod_template(default_env("default")), pod_template(default_env("ml"), "default, namespace: ml")
    own = task("uses: [p]", COMPANION, "container: {command: [a], env: [{name: task}]}")
    out = render(workspace, site, *templates, profile("p", trail("p")), own, settings=["pod.hostname=h"])
    env = [{"name": name} for name in ("site", "Pod", "default", "ml")]
    assert out["Pod.spec"] == {"containers": [{"name": "c", "image": "app:1", "env": env}]}


def test_a_task_of_objects_alone_passes_over_a_shared_layers_pod(workspace):
    out = render(workspace, profile("p", "pod: {hostname: h}"), task("uses: [p]", COMPANION, type=None))
    assert out["Pod.spec"] == {"containers": [{"name": "c", "image": "app:1"}]}


GPU = "container: {resources: {limits: {nvidia.com/gpu: 1}}}"
ALL = ["g", "head", "submitter", "z"]
WHEN = {
    "{cluster: te*}": ALL,
    "{cluster: [other, test]}": ALL,
    "{cluster: '!other'}": ALL,
    "{cluster: ['*', '!test']}": [],
    "{cluster: ['!other', '!test']}": [],
    "{cluster: test, task: '!job'}": [],
    "{type: Ray*}": ALL,
    "{type: Job}": [],
    "{namespace: ml}": ALL,
    "{namespace: elsewhere}": [],
    "{if: '${{ task.name == workload.name }}'}": ALL,
    "{if: '${{ false }}', role: head}": [],
    "{role: worker}": ["g", "z"],
    "{role: '!worker'}": ["head", "submitter"],
    "{role: [head, master]}": ["head"],
    "{resource: nvidia.com/gpu}": ["g"],
    "{resource: '*/gpu'}": ["g"],
    "{resource: '!nvidia.com/gpu'}": ["head", "submitter", "z"],
    "{resource: ephemeral-storage}": ["head"],
    "{resource: [ephemeral-storage, nvidia.com/gpu], role: head, namespace: ml}": ["head"],
}


@pytest.mark.parametrize(("when", "reached"), WHEN.items())
def test_when(workspace, when, reached):
    site = cluster(f"overrides: [{{when: {when}, pod: {{hostname: h}}}}]", name="test, namespace: ml")
    own = task(
        ENTRYPOINT,
        "roles:",
        "  head: {pod: {initContainers: [{name: i, image: i, resources: {requests: {ephemeral-storage: 1Gi}}}]}}",
        f"  worker: {{groups: {{g: {{replicas: 1, {GPU}}}, z: {{replicas: 1, {GPU.replace('1', '0')}}}}}}}",
        type="RayJob",
    )
    out = render(workspace, site, cluster(name="other"), own, arguments=["--cluster=test"])
    assert [role for role in out.roles if out[f"{role}.hostname"]] == reached


@pytest.mark.parametrize("when", ["{role: '!head'}", "{namespace: '!ml'}", "{resource: '!cpu'}"])
def test_an_exclusion_holds_for_what_has_no_such_thing(workspace, when):
    site = cluster(f"overrides: [{{when: {when}, pod: {{hostname: h}}}}]")
    assert render(workspace, site, task())["pod.hostname"] == "h"


def test_resource_is_judged_without_the_overrides_that_test_it(workspace):
    site = cluster(
        "overrides:",
        f"- {{when: {{resource: cpu}}, {GPU}}}",
        "- {when: {resource: nvidia.com/gpu}, pod: {hostname: gpu}}",
        "- {when: {resource: memory}, pod: {subdomain: low, nodeSelector: {a: b}}}",
    )
    own = task("pod: {subdomain: high}", "container: {resources: {limits: {cpu: 1}}}")
    out = render(workspace, site, own, settings=["container.resources.limits.memory=1Gi"])
    out.has({"pod.hostname": None, "pod.subdomain": "high", "pod.nodeSelector": {"a": "b"}})
    assert out["main.resources.limits"]["nvidia.com/gpu"] == "1"


def test_an_override_may_set_vars_names_and_counts(workspace):
    own = task(
        "vars: {n: 1}",
        "overrides:",
        "- {when: {if: '${{ vars.n > 1 }}'}, roles: {worker: {replicas: '${{ vars.n }}'}}}",
        "- {when: {cluster: test, type: PyTorchJob}, vars: {n: 2}, workloadName: 'run-${{ vars.n }}'}",
        type="PyTorchJob",
    )
    assert render(workspace, own)["run-2.spec.pytorchReplicaSpecs.Worker.replicas"] == 2


def test_an_override_that_does_not_hold_is_not_evaluated(workspace):
    site = cluster("overrides: [{when: {type: RayJob, if: '${{ vars.absent }}'}, pod: {hostname: '${{ vars.b }}'}}]")
    assert render(workspace, site, task())["pod.hostname"] is None


@pytest.mark.parametrize(
    "override",
    [
        "{when: {if: '${{ true }}'}, vars: {a: b}}",
        "{when: {if: '${{ true }}'}, workloadName: a}",
        "{when: {namespace: a}, vars: {a: b}}",
        "{when: {namespace: a}, metadata: {namespace: b}}",
        "{when: {role: head}, spec: {a: b}}",
        "{when: {resource: cpu}, metadata: {labels: {a: b}}}",
        "{when: {resource: cpu}, rules: [{field: pod.hostname, locked: true}]}",
        "{when: {task: job}, uses: [image]}",
        "{when: {task: job}, overrides: []}",
        "{when: {task: job}, metadata: {name: a}}",
        "{when: {task: jbo}}",
        "{when: {task: '!jbo'}}",
        "{when: {cluster: prod-*}}",
        "{when: {role: wroker}}",
        "{when: {cluster: []}}",
        "{when: {cluster: ''}}",
        "{when: {cluster: }}",
        "{when: {clusters: test}}",
        "{when: {}}",
        "{when: {if: '${{ 1 }}'}}",
        "{when: {if: 'task.name == 1'}}",
        "{pod: {hostname: a}}",
    ],
)
def test_an_override_that_cannot_work_is_refused(workspace, override):
    refused(workspace, cluster("overrides:", f"- {override} # !"), task())


@pytest.mark.parametrize(
    "line",
    ["roles: {head: {POD}}", "overrides: [{when: {role: head}, POD}]", "overrides: [{when: {resource: cpu}, POD}]"],
)
def test_what_a_shared_layer_says_of_other_pods_is_not_evaluated(workspace, line):
    site = cluster(line.replace("POD", "pod: {hostname: '${{ vars.absent }}'}"))
    assert render(workspace, site, task())["pod.hostname"] is None


def test_spec_in_a_shared_layer_is_never_passed_over(workspace):
    refused(workspace, cluster("spec: {entrypoint: a} # !unknown-field"), task())


def test_a_shared_layers_role_that_exists_nowhere_is_refused(workspace):
    refused(workspace, cluster("roles: {wroker: {pod: {hostname: h}}} # !"), task())


def test_allow_adds_up_and_accepts_a_check(workspace):
    own = task("allow: [unused-var]", "vars: {a: b}", "spec: {novel: 1}")
    assert render(workspace, cluster("allow: [unknown-field]"), own)["Job.spec.novel"] == 1


SETTINGS = {
    "a string with an equals sign": ("container.workingDir=/a=b", "main.workingDir", "/a=b"),
    "an item whose key has dots": ("container.env[name=a.b].value=1.10", "main.env.0.value", "1.10"),
    "a quoted key": ('pod.nodeSelector["a.b/c"]=no', "pod.nodeSelector", {"a.b/c": "no", "k": "v"}),
    "a mapping merges": ("pod.nodeSelector={a: b}", "pod.nodeSelector", {"a": "b", "k": "v"}),
    "null": ("pod.nodeSelector=null", "pod.nodeSelector", None),
    "an expression": ("pod.hostname=${{ task.name }}", "pod.hostname", "job"),
    "an item by number": ("container.ports[containerPort=80].name=a", "main.ports.0.containerPort", 80),
    "a whole item": ("container.env[name=A]={value: a}", "main.env", [{"name": "A", "value": "a"}]),
    "an item removed": ("pod.tolerations[key=a]=null", "pod.tolerations.*.key", ["b"]),
    "a sidecar": ("pod.containers[name=s].image=s", "pod.containers.*.name", ["main", "s"]),
}


@pytest.mark.parametrize(("setting", "path", "result"), cases(SETTINGS))
def test_a_setting_merges_as_if_written_at_its_field(workspace, setting, path, result):
    own = task("pod: {nodeSelector: {k: v}, tolerations: [{key: a}, {key: b}]}")
    assert render(workspace, own, settings=[setting])[path] == result
