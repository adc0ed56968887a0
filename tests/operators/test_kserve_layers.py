"""An InferenceService inlines its pods, so `pod` and `container` go to each component's own fields."""

import math

import pytest

from support.flat import SERVICE, counted, project, refusals, rendered
from support.workloads import changed

MODEL = "{modelFormat: {name: sklearn}, storageUri: 's3://models/a'}"
STOCK = f"type: InferenceService\nspec: {{predictor: {{model: {MODEL}}}}}"
POLICY = "pod: {serviceAccountName: runner}\ncontainer: {env: [{name: A, value: b}]}"
ENV = [{"name": "A", "value": "b"}]
MODE, SCALER = (f"metadata annotations serving.kserve.io/{key}" for key in ("deploymentMode", "autoscalerClass"))
AS_MODE = "patches: [{kind: '*', metadata: {annotations: {serving.kserve.io/deploymentMode: %s}}}]"
SPANNING = changed(
    SERVICE,
    {SCALER: "none", "spec predictor model storageUri": "pvc://models/a", "spec predictor workerSpec": {}},
)
CANARY = {
    "trafficPercent": 20,
    "predictor": {"name": "next", "model": {"name": "kserve-container", **SERVICE["spec"]["predictor"]["model"]}},
}
ROLLING = changed(SERVICE, {MODE: "Standard", "spec predictor minReplicas": 10, "spec canary": [CANARY]})


def custom(*names):
    return changed(SERVICE, {"spec predictor": {"containers": [{"name": name, "image": "a:1"} for name in names]}})


@pytest.mark.parametrize("key", ["model", "sklearn"])
def test_the_main_container_is_the_one_that_any_layer_inlines(workspace, key):
    model = MODEL if key == "model" else "{storageUri: 's3://models/a'}"
    project(workspace, f"type: InferenceService\nroles: {{predictor: {{{key}: {model}}}}}", POLICY)
    predictor = rendered(workspace, "pod.metadata.labels.a=1", "pod.containers=[{name: proxy, image: 'p:1'}]")[
        "predictor"
    ]
    assert (predictor[key]["env"], "name" in predictor[key]) == (ENV, False)
    assert (predictor["serviceAccountName"], predictor["labels"]) == ("runner", {"a": "1"})
    assert predictor["containers"] == [{"name": "proxy", "image": "p:1"}]


@pytest.mark.parametrize(
    ("names", "main"), [(["server"], "server"), (["proxy", "kserve-container"], "kserve-container"), (["a", "b"], "a")]
)
@pytest.mark.parametrize("is_typed", [False, True])
def test_without_a_model_it_is_kserves_own_or_the_first(workspace, names, main, is_typed):
    source = custom(*names)
    task = f"type: InferenceService\nspec: {source['spec']}\n" * is_typed + "allow: [kserve-container]"
    project(workspace, task, POLICY, None if is_typed else source)
    containers = rendered(workspace)["predictor"]["containers"]
    assert [(each["name"], "env" in each) for each in containers] == [(name, name == main) for name in names]


def test_a_task_with_an_image_of_its_own_may_list_a_second_container(workspace):
    second = "spec: {predictor: {containers: [{name: transformer-container, image: 't:1'}]}}"
    project(workspace, f"type: InferenceService\ncontainer: {{image: 'a:1'}}\n{second}")
    assert [each["image"] for each in rendered(workspace)["predictor"]["containers"]] == ["a:1", "t:1"]


def test_the_default_container_annotation_names_the_main_one(workspace):
    source = changed(custom("a", "b"), {"spec predictor annotations": {"kubectl.kubernetes.io/default-container": "b"}})
    containers = rendered(project(workspace, "allow: [kserve-container]", POLICY, source))["predictor"]["containers"]
    assert ["env" in each for each in containers] == [False, True]


def test_a_transformer_exists_only_where_the_task_styles_it_or_spec_holds_it(workspace):
    project(workspace, STOCK, f"{POLICY}\nroles: {{transformer: {{minReplicas: 2, container: {{image: 't:1'}}}}}}")
    assert rendered(workspace).keys() == {"predictor"}
    for setting in ("roles.transformer.maxReplicas=3", "spec.transformer.maxReplicas=3"):
        assert rendered(workspace, setting)["transformer"] == {
            "minReplicas": 2,
            "maxReplicas": 3,
            "serviceAccountName": "runner",
            "containers": [{"name": "kserve-container", "image": "t:1", "env": ENV}],
        }
    assert "transformer" not in rendered(workspace, "spec.transformer.maxReplicas=3", "roles.transformer=null")


def test_an_explainer_inlines_art(workspace):
    explainer = rendered(project(workspace, STOCK, POLICY), "roles.explainer.art.type=SquareAttack")["explainer"]
    assert explainer == {"serviceAccountName": "runner", "art": {"type": "SquareAttack", "env": ENV}}


def test_discarding_the_model_keeps_what_container_said(workspace):
    source = changed(SERVICE, {"spec predictor model args": ["--old"]})
    project(workspace, "container: {image: 'a:1'}\nspec: {predictor: {model: null}}", POLICY, source)
    assert rendered(workspace)["predictor"]["containers"] == [{"name": "kserve-container", "image": "a:1", "env": ENV}]


def test_discarding_the_containers_leaves_the_model(workspace):
    project(workspace, STOCK, "pod: {containers: [{name: proxy, image: 'p:1'}]}\ncontainer: {args: [--a]}")
    predictor = rendered(workspace, "spec.predictor.containers=[{$patch: replace}]")["predictor"]
    assert (predictor["model"]["args"], "containers" in predictor) == (["--a"], False)


@pytest.mark.parametrize("field", ["container.args", "spec.predictor.model.args", "roles.predictor.model.args"])
def test_a_merge_rule_holds_by_any_name(workspace, field):
    project(workspace, STOCK, f"container: {{args: [--a]}}\nrules: [{{field: {field}, merge: append}}]")
    assert rendered(workspace, "spec.predictor.model.args=[--b]")["predictor"]["model"]["args"] == ["--a", "--b"]


def test_what_it_cannot_carry(workspace):
    project(workspace, STOCK)
    assert refusals(workspace, "pod.metadata.finalizers=[a/b]") == ["cannot-carry"]
    assert refusals(workspace, "pod.minReplicas=2") == ["unknown-field"]
    assert refusals(workspace, "container.storageUri=a") == ["unknown-field"]


def test_a_lock_on_resources_lets_a_task_add_a_model(workspace):
    project(
        workspace,
        STOCK,
        "container: {resources: {limits: {cpu: 2}}}\nrules: [{field: container.resources, locked: true}]",
    )
    assert rendered(workspace)["predictor"]["model"]["resources"] == {"limits": {"cpu": "2"}}
    assert refusals(workspace, "spec.predictor.model.resources.limits.cpu=4") == ["locked"]


def test_workers_count_as_the_predictors(workspace):
    below = f"{POLICY}\nrules: [{{field: roles.predictor.container.resources.limits.cpu, max: 4}}]"
    project(workspace, "container: {args: [--a]}\nroles: {predictor: {minReplicas: 1}}", below, SPANNING)
    assert rendered(workspace)["predictor"]["workerSpec"] == {
        "serviceAccountName": "runner",
        "containers": [{"name": "worker-container", "env": ENV}],
    }
    large = "spec.predictor.workerSpec.containers=[{name: worker-container, resources: {limits: {cpu: 8}}}]"
    assert refusals(workspace, large) == ["constraint"]


def test_a_canary_inherits_what_it_does_not_state_and_is_held_to_the_rules(workspace):
    below = f"{POLICY}\nrules: [{{field: pod.serviceAccountName, locked: true}}]"
    project(workspace, "", below, ROLLING)
    assert rendered(workspace)["canary"] == [CANARY]
    own = changed(CANARY, {"predictor model env": [{"name": "B", "value": "c"}]})
    assert len(rendered(workspace, f"spec.canary=[{own}]")["canary"][0]["predictor"]["model"]["env"]) == 2
    own = changed(CANARY, {"predictor serviceAccountName": "admin"})
    assert refusals(workspace, f"spec.canary=[{own}]") == ["locked"]


@pytest.mark.parametrize("source", [SERVICE, SPANNING, ROLLING, custom("server")])
def test_a_plain_manifest_comes_out_as_it_went_in(workspace, source):
    assert rendered(project(workspace, "", source=source)) == source["spec"]


@pytest.mark.parametrize("field", ["container.image", "spec.predictor.model.image", "roles.predictor.model.image"])
def test_explain_tells_one_story_by_any_name(workspace, field):
    project(workspace, "spec: {predictor: {model: {image: 'b:1'}}} # high", "container: {image: 'a:1'} # low", SERVICE)
    told = workspace.run("explain", "t", field).stdout
    assert workspace.place("low") in told
    assert workspace.place("high") in told


@pytest.mark.parametrize(
    ("setting", "risk"),
    [
        (AS_MODE % "Knative", "immutable"),
        ("spec: {predictor: {name: b}}", "immutable"),
        ("container: {args: [--a]}", "restart"),
    ],
)
def test_diff_names_the_risk(workspace, setting, risk):
    source = changed(SERVICE, {MODE: "RawDeployment"})
    assert project(workspace, "", source=source).run("build").status == 0
    assert risk in project(workspace, setting, source=source).run("diff").stdout


def test_scaling_and_a_modes_new_name_are_not_immutable(workspace):
    source = changed(SERVICE, {MODE: "RawDeployment"})
    project(workspace, "", source=source).run("build")
    assert "restart" not in project(workspace, "spec: {predictor: {minReplicas: 2}}", source=source).run("diff").stdout
    told = project(workspace, AS_MODE % "Standard", source=source).run("diff").stdout
    assert ("Standard" in told, "immutable" in told) == (True, False)


RUNTIME = {
    "apiVersion": "serving.kserve.io/v1alpha1",
    "kind": "ClusterServingRuntime",
    "metadata": {"name": "big"},
    "spec": {
        "supportedModelFormats": [{"name": "sklearn", "autoSelect": True}],
        "containers": [{"name": "kserve-container", "resources": {"requests": {"cpu": "8", "memory": "1Gi"}}}],
    },
}
GPUS = {"limits": {"nvidia.com/gpu": 4}}


@pytest.mark.parametrize(
    ("base", "changes", "expected"),
    [
        (SERVICE, {}, [(1, math.inf, 0, 1, 2048, 0)]),
        (SERVICE, {MODE: "Standard", "spec predictor minReplicas": 0}, [(1, 1, 0, 1, 2048, 0)]),
        (SERVICE, {MODE: "Knative", "spec predictor maxReplicas": 3}, [(1, 3, 0, 1.025, 2048, 0)]),
        (SERVICE, {MODE: "ModelMesh"}, []),
        (custom("a"), {SCALER: "none", "spec predictor containers 0 resources limits cpu": 4}, [(1, 1, 0, 1, 2048, 0)]),
        (ROLLING, {}, [(8, 8, 0, 1, 2048, 0), (2, 2, 0, 1, 2048, 0)]),
        (
            SPANNING,
            {
                "spec predictor model resources": GPUS | {"requests": GPUS["limits"]},
                "spec predictor workerSpec": {
                    "tensorParallelSize": 4,
                    "pipelineParallelSize": 3,
                    "containers": [{"name": "worker-container", "resources": GPUS | {"requests": GPUS["limits"]}}],
                },
            },
            [(1, 1, 1, 1, 2048, 4), (2, 2, 2, 1, 2048, 4)],
        ),
        # The controller reads only requests.
        (
            SPANNING,
            {"spec predictor model resources": GPUS, "spec predictor workerSpec tensorParallelSize": 4},
            [(1, 1, 1, 1, 2048, 1), (3, 3, 3, 1, 2048, 1)],
        ),
        (SPANNING, {"spec predictor workerSpec tensorParallelSize": 4}, [(1, 1, 1, 1, 2048, 1), (3, 3, 3, 1, 2048, 1)]),
    ],
)
def test_pods_are_counted(base, changes, expected):
    assert [each[1:] for each in counted(base, changes)] == expected


def test_a_runtime_in_sight_sizes_the_pod():
    assert counted(SERVICE, {}, RUNTIME)[0][4:] == (8, 1024, 0)
