"""Spark holds no pod template, so `pod` and `container` go to each role's own fields, and rules judge the built pod."""

import math

import pytest

from support.flat import SCHEDULED, SPARK, counted, project, refusals, rendered, settings
from support.workloads import DELETE, changed

APP = """type: SparkApplication
spec: {type: Python, sparkVersion: 4.0.0, mainApplicationFile: 'local:///a.py', image: 'spark:4'}"""
ROLES = ("driver", "executor")
GPU = 'resources.limits["nvidia.com/gpu"]'


def test_every_field_that_it_can_carry(workspace):
    project(
        workspace,
        f"""{APP}
pod:
  metadata: {{labels: {{a: 1}}, annotations: {{b: c}}}}
  serviceAccountName: runner
  securityContext: {{runAsUser: 5}}
  restartPolicy: Never
  tolerations: [{{key: a, operator: Exists}}]
  volumes: [{{name: v, emptyDir: {{}}}}]
  imagePullSecrets: [{{name: s}}]
  initContainers: [{{name: first, image: "i:1"}}]
  containers: [{{name: proxy, image: "p:1"}}]
container:
  imagePullPolicy: Always
  securityContext: {{runAsUser: 6}}
  volumeMounts: [{{name: v, mountPath: /v}}]
  ports: [{{name: web, containerPort: 80}}]
  resources: {{requests: {{cpu: 0.5}}, limits: {{cpu: 2, nvidia.com/gpu: 1}}}}""",
    )
    spec = rendered(workspace)
    assert (spec["imagePullPolicy"], spec["imagePullSecrets"]) == ("Always", ["s"])
    assert spec["volumes"] == [{"name": "v", "emptyDir": {}}]
    assert spec["executor"] == spec["driver"]
    assert spec["driver"] == {
        "labels": {"a": "1"},
        "annotations": {"b": "c"},
        "serviceAccount": "runner",
        "podSecurityContext": {"runAsUser": 5},
        "securityContext": {"runAsUser": 6},
        "tolerations": [{"key": "a", "operator": "Exists"}],
        "initContainers": [{"name": "first", "image": "i:1"}],
        "sidecars": [{"name": "proxy", "image": "p:1"}],
        "volumeMounts": [{"name": "v", "mountPath": "/v"}],
        "ports": [{"name": "web", "containerPort": 80, "protocol": "TCP"}],
        "coreRequest": "0.5",
        "coreLimit": "2",
        "gpu": {"name": "nvidia.com/gpu", "quantity": 1},
    }


@pytest.mark.parametrize(
    "setting",
    [
        "container.command=[run]",
        "container.resources.limits.memory=4Gi",
        "container.resources.requests.ephemeral-storage=1Gi",
        "container.resources.limits={nvidia.com/gpu: 1, amd.com/gpu: 1}",
        "container.ports=[{name: a, containerPort: 1, hostPort: 1}]",
        "pod.runtimeClassName=gvisor",
        "pod.restartPolicy=Always",
        "wrapper=[op, run]",
        "roles.driver.container.imagePullPolicy=Always",
        "roles.executor.pod.imagePullSecrets=[{name: s}]",
    ],
)
def test_what_it_cannot_carry_is_an_error_at_its_line(workspace, setting):
    run = project(workspace, APP).run("render", "--set", setting)
    assert (run.status, {code for code, _ in run.faults}) == (1, {"cannot-carry"})
    assert run.faults[0][1].startswith("--set")


def test_a_slip_is_an_unknown_field(workspace):
    assert refusals(project(workspace, APP), "pod.nodeSelektor={a: b}") == ["unknown-field"]


def test_a_role_may_have_a_volume_of_its_own_but_not_another_of_the_same_name(workspace):
    below = "pod: {volumes: [{name: v, emptyDir: {}}]}\ncontainer: {volumeMounts: [{name: v, mountPath: /v}]}"
    project(workspace, APP, below)
    own = "roles.executor={pod: {volumes: [{name: w, emptyDir: {}}]}, volumeMounts: [{name: w, mountPath: /w}]}"
    assert [volume["name"] for volume in rendered(workspace, own)["volumes"]] == ["v", "w"]
    assert refusals(workspace, "roles.executor.pod.volumes=[{name: v, emptyDir: {medium: Memory}}]") == ["cannot-carry"]


@pytest.mark.parametrize(
    ("below", "task", "expected"),
    [
        ("", "", ["spark:4", None, None]),
        ("container: {image: 'low:1'}", "", ["spark:4", None, None]),
        ("", "roles: {executor: {container: {image: 'own:1'}}}", [None, "spark:4", "own:1"]),
        ("", "roles: {executor: {image: 'own:1'}}", [None, "spark:4", "own:1"]),
        ("", "images: {spark: {tag: '5'}}", ["spark:5", None, None]),
    ],
)
def test_the_applications_image_counts_for_both_roles_at_its_height(workspace, below, task, expected):
    spec = rendered(project(workspace, f"{APP}\n{task}", below))
    assert [part.get("image") for part in (spec, spec["driver"], spec["executor"])] == expected


def test_a_higher_layer_moves_the_image_and_the_selector_to_the_roles(workspace):
    project(workspace, "", source=changed(SPARK, {"spec nodeSelector": {"pool": "a", "zone": "z"}}))
    assert rendered(workspace)["nodeSelector"] == {"pool": "a", "zone": "z"}
    spec = rendered(workspace, "container.image=new:1", "roles.executor.pod.nodeSelector.pool=b")
    assert spec.keys().isdisjoint(["image", "nodeSelector"])
    assert [(spec[role]["image"], spec[role]["nodeSelector"]) for role in ROLES] == [
        ("new:1", {"pool": "a", "zone": "z"}),
        ("new:1", {"pool": "b", "zone": "z"}),
    ]


@pytest.mark.parametrize("base", [SPARK, SCHEDULED])
def test_a_plain_manifest_comes_out_as_it_went_in(workspace, base):
    at = "spec" if base is SPARK else "spec template"
    odd = {
        f"{at} executor image": "other:1",
        f"{at} executor coreRequest": "1000m",
        f"{at} executor gpu": {"name": "nvidia.com/gpu", "quantity": 1},
        f"{at} driver sidecars": [],
        f"{at} driver labels": {},
        f"{at} imagePullSecrets": ["b", "a"],
    }
    source = changed(base, odd)
    assert rendered(project(workspace, "", source=source)) == source["spec"]


def test_native_fields_and_styling_meet_at_their_heights(workspace):
    below = "roles: {driver: {env: [{name: A, value: low}, {name: B, value: low}], coreLimit: '4'}}"
    project(
        workspace, f"{APP}\ncontainer: {{env: [{{name: A, value: high}}], resources: {{limits: {{cpu: 2}}}}}}", below
    )
    driver = rendered(workspace)["driver"]
    assert (driver["coreLimit"], [each["value"] for each in driver["env"]]) == ("2", ["high", "low"])
    assert "coreLimit" not in rendered(workspace, "spec.driver.coreLimit=null")["driver"]


def test_a_merge_rule_on_a_native_field_holds(workspace):
    below = (
        "pod: {tolerations: [{key: a, operator: Exists}]}\nrules: [{field: spec.driver.tolerations, merge: replace}]"
    )
    spec = rendered(project(workspace, APP, below), "pod.tolerations=[{key: b, operator: Exists}]")
    assert [[each["key"] for each in spec[role]["tolerations"]] for role in ROLES] == [["b"], ["a", "b"]]


def test_gpu_is_the_containers_device(workspace):
    below = "overrides: [{when: {resource: nvidia.com/gpu}, pod: {tolerations: [{key: gpu, operator: Exists}]}}]"
    project(workspace, f"{APP}\nroles: {{executor: {{gpu: {{name: nvidia.com/gpu, quantity: 1}}}}}}", below)
    spec = rendered(workspace)
    assert ["tolerations" in spec[role] for role in ROLES] == [False, True]
    for setting, gpu in (
        (f"roles.executor.container.{GPU}=4", {"name": "nvidia.com/gpu", "quantity": 4}),
        (f"roles.executor.container.{GPU}=null", None),
        ("roles.executor.gpu.name=amd.com/gpu", {"name": "amd.com/gpu", "quantity": 1}),
        ("spec.executor.gpu=null", None),
    ):
        spec = workspace.run("render", "--set", setting).manifests[0]["spec"]
        assert spec["executor"].get("gpu") == gpu, setting


def test_discarding_the_sidecars_leaves_the_main_container(workspace):
    project(workspace, APP, "pod: {containers: [{name: proxy, image: 'p:1'}]}\ncontainer: {env: [{name: A, value: b}]}")
    spec = rendered(workspace, "spec.driver.sidecars=[{$patch: replace}, {name: other, image: 'o:1'}]")
    assert [[each["name"] for each in spec[role]["sidecars"]] for role in ROLES] == [["other"], ["proxy"]]
    assert spec["driver"]["env"] == [{"name": "A", "value": "b"}]


def test_config_maps_are_renamed_in_native_fields(workspace):
    project(workspace, f"{APP}\nconfigMaps: {{conf: {{data: {{a: b}}}}}}")
    changes = settings("spec.sparkConfigMap=conf", "spec.driver.configMaps=[{name: conf, path: /conf}]")
    config_map, application = workspace.run("render", *changes).manifests
    spec = application["spec"]
    assert spec["sparkConfigMap"] == spec["driver"]["configMaps"][0]["name"] == config_map["metadata"]["name"]


@pytest.mark.parametrize(
    ("rule", "setting"),
    [
        ("container.resources.requests.memory, max: 24Gi", "roles.executor.memory=20g"),
        ("roles.executor.container.resources.requests.cpu, max: 4", "spec.executor.cores=8"),
        (f"'container.{GPU}', max: 0", "spec.executor.gpu={name: nvidia.com/gpu, quantity: 1}"),
        ("roles.executor.instances, max: 4", "spec.executor.instances=5"),
        ("'pod.containers[*].image', pattern: 'spark:.*'", "spec.driver.sidecars=[{name: a, image: 'b:1'}]"),
        ("pod.hostPID, forbidden: true", "spec.driver.template.spec.hostPID=true"),
        ("pod.nodeSelector.pool, forbidden: true", 'spec.sparkConf["spark.kubernetes.node.selector.pool"]=a'),
        (
            "'pod.volumes[*].hostPath', forbidden: true",
            "spec.sparkConf={spark.kubernetes.driver.volumes.hostPath.a.mount.path: /a, "
            "spark.kubernetes.driver.volumes.hostPath.a.options.path: /}",
        ),
    ],
)
@pytest.mark.parametrize("source", [None, SPARK])
def test_rules_judge_the_pod_that_the_operator_would_build(workspace, rule, setting, source):
    project(workspace, "" if source else APP, f"rules: [{{field: {rule}}}]", source)
    assert workspace.run("render").status == 0
    assert refusals(workspace, setting) == ["constraint"]


@pytest.mark.parametrize(
    ("field", "setting"),
    [
        ("pod.serviceAccountName", "roles.driver.serviceAccount=admin"),
        ("pod.securityContext", "spec.executor.podSecurityContext.runAsUser=0"),
        ("container.resources", "spec.executor.memory=8g"),
        ("container.resources", "spec.executor.coreLimit=8"),
        ("pod.nodeSelector", "spec.nodeSelector.pool=b"),
        ("spec.driver.serviceAccount", "pod.serviceAccountName=admin"),
    ],
)
def test_no_native_field_goes_round_a_lock(workspace, field, setting):
    below = f"pod: {{serviceAccountName: runner}}\nrules: [{{field: {field}, locked: true}}]"
    assert project(workspace, APP, below).run("render").status == 0
    run = workspace.run("render", "--set", setting)
    assert {(code, place[:5]) for code, place in run.faults} == {("locked", "--set")}


@pytest.mark.parametrize(
    "field", ["pod.serviceAccountName", "roles.driver.serviceAccount", "spec.driver.serviceAccount"]
)
def test_explain_tells_one_story_by_any_name(workspace, field):
    project(
        workspace, "roles: {driver: {serviceAccount: own}} # high", "pod: {serviceAccountName: runner} # low", SPARK
    )
    told = workspace.run("explain", "t", field).stdout
    assert all(words in told for words in (workspace.place("low"), workspace.place("high"), "profiles/_m.yaml"))


def test_images_and_renames_reach_a_roles_own_template(workspace):
    sidecar = "{name: a, image: 'spark:4', envFrom: [{configMapRef: {name: conf}}]}"
    task = f"{APP}\nimages: {{spark: {{name: mirror.example.com/spark}}}}\nconfigMaps: {{conf: {{data: {{a: b}}}}}}"
    spec = rendered(project(workspace, task), f"spec.driver.template.spec.initContainers=[{sidecar}]")
    (container,) = spec["driver"]["template"]["spec"]["initContainers"]
    assert container["image"] == "mirror.example.com/spark:4"
    assert container["envFrom"][0]["configMapRef"]["name"].startswith("t-conf-")


@pytest.mark.parametrize(
    ("source", "edit", "reruns"),
    [
        (SPARK, "container: {image: 'a:1'}", True),
        (SPARK, "spec: {suspend: true}", False),
        (SCHEDULED, "container: {image: 'a:1'}", False),
    ],
)
def test_diff_says_that_an_edit_reruns_it(workspace, source, edit, reruns):
    assert project(workspace, "", source=source).run("build").status == 0
    told = project(workspace, edit, source=source).run("diff").stdout
    assert ("submit it again" in told, "no-rerun" in told) == (reruns, False)


def test_a_schedule_takes_layers_as_its_application_does(workspace):
    template = "{type: Scala, sparkVersion: 4.0.0, mainApplicationFile: 'local:///a.jar'}"
    task = f"type: ScheduledSparkApplication\nspec: {{schedule: '@daily', template: {template}}}"
    project(workspace, f"{task}\ncontainer: {{image: 'a:1'}}\nroles: {{executor: {{instances: 3}}}}")
    assert rendered(workspace)["template"]["executor"] == {"image": "a:1", "instances": 3}


@pytest.mark.parametrize(
    ("changes", "executors"),
    [
        ({}, (2, 2, 1, 1, 1024 + 409, 0)),
        ({"spec executor": {"memory": "20g", "cores": 4}}, (1, 1, 1, 4, 28 * 1024, 0)),
        ({"spec type": "Scala", "spec executor memory": "512m"}, (2, 2, 1, 1, 512 + 384, 0)),
        ({"spec executor memoryOverhead": "1g", "spec executor coreRequest": "500m"}, (2, 2, 1, 0.5, 2048, 0)),
        ({"spec memoryOverheadFactor": "1.0"}, (2, 2, 1, 1, 2048, 0)),
        ({"spec executor gpu": {"name": "nvidia.com/gpu", "quantity": 2}}, (2, 2, 1, 1, 1433, 2)),
        ({"spec dynamicAllocation": {"enabled": True, "minExecutors": 3, "maxExecutors": 9}}, (3, 9, 1, 1, 1433, 0)),
        ({"spec sparkConf": {"spark.dynamicAllocation.enabled": "true"}}, (2, math.inf, 1, 1, 1433, 0)),
        (
            {
                "spec executor instances": DELETE,
                "spec sparkConf": {
                    "spark.executor.instances": "5",
                    "spark.executor.pyspark.memory": "100",
                    "spark.memory.offHeap.enabled": "true",
                    "spark.memory.offHeap.size": "1g",
                },
            },
            (5, 5, 1, 1, 1433 + 100 + 1024, 0),
        ),
    ],
)
def test_pods_are_counted_with_their_overhead(changes, executors):
    driver, executor = counted(SPARK, changes)
    assert (driver[:4], executor[1:]) == (("driver", 1, 1, 1), executors)
