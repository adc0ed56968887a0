"""`import` makes a Task with `chart` of an Argo CD Application or a Flux HelmRelease."""

import copy
import json
import random
import subprocess

import pytest

from support import needs
from support.importing import deployment, layers, manifest, save
from support.workspace import load_yaml

SOURCE = {"repoURL": "https://charts.example.com/", "chart": "web", "targetRevision": "1.2.3"}
CHART = {"repo": "https://charts.example.com", "name": "web", "version": "1.2.3"}
FLUX = "source.toolkit.fluxcd.io/v1"
REPOSITORY = manifest(FLUX, "HelmRepository", "acme", {"namespace": "flux"}, spec={"url": SOURCE["repoURL"]})


def application(source=SOURCE, name="shop", **spec):
    spec = {"project": "default", "destination": {"name": "eu", "namespace": "apps"}, "source": source} | spec
    return manifest("argoproj.io/v1alpha1", "Application", name, {"namespace": "argocd"}, spec=spec)


def helm_release(version="1.2.3", **spec):
    reference = {"kind": "HelmRepository", "name": "acme", "namespace": "flux"}
    chart = {"spec": {"chart": "web", "version": version, "sourceRef": reference}}
    return manifest(
        "helm.toolkit.fluxcd.io/v2", "HelmRelease", "shop", {"namespace": "apps"}, spec={"chart": chart} | spec
    )


def imported(workspace, *manifests):
    run = workspace.run("import", save(workspace, *manifests))
    assert run.status == 0, run.stderr
    return run


def local_chart(workspace):
    """It prints the values that it was given."""
    needs.program("helm")
    workspace.write("charts/web/Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}")
    workspace.write("charts/web/values.yaml", "limits: {cpu: 1, memory: 1Gi}\n")
    metadata = "{name: {{ .Release.Name }}, namespace: {{ .Release.Namespace }} }"
    data = "{values: {{ toJson .Values | quote }} }"
    workspace.write(
        "charts/web/templates/a.yaml", f"apiVersion: v1\nkind: ConfigMap\nmetadata: {metadata}\ndata: {data}\n"
    )
    return {"repoURL": "https://git.example.com/a.git", "path": "charts/web"}


def test_an_application_keeps_its_chart_its_settings_and_its_cluster(workspace):
    workspace.write("profiles/c.yaml", "@Cluster prod\nargocd: {destination: {name: eu}}\n---\n@Cluster dev\n")
    policy = {"automated": {"prune": True}, "syncOptions": ["ServerSideApply=true"]}
    source = SOURCE | {"helm": {"releaseName": "store", "values": "tag: '1.10'\nnote: ${{ a }}"}}
    run = imported(workspace, application(source, project="web", syncPolicy=policy))
    assert layers(workspace)["shop"] == {
        "metadata": {"namespace": "apps"},
        "clusters": ["prod"],
        "folder": "shop",
        "argocd": {"project": "web", "syncPolicy": policy},
        "chart": CHART | {"releaseName": "store", "values": {"tag": "1.10", "note": "$${{ a }}"}},
    }
    assert "kubeply vendor" in run.stdout and "--cascade=false" in run.stdout
    assert workspace.run("import", "in.yaml").faults[0][0] == "duplicate-name"


def test_the_task_renders_what_helm_does_with_the_same_flags(workspace):
    source = local_chart(workspace)
    workspace.write("profiles/c.yaml", "@Cluster prod\nargocd: {repo: 'https://git.example.com/a.git'}\n")
    workspace.write("charts/web/prod.yaml", "a: {kept: 1, over: file}\n")
    values = {"a": {"over": "values", "set": 1}, "limits": {"cpu": None}, "hosts": [{"name": "x", "port": 1}]}
    settings = {"a.set": "2", "hosts[0].name": "y", r"notes.a\.b/c": "TRUE", "zip": "007", "list": "{a,3}", "f": "1.50"}
    parameters = [{"name": name, "value": value} for name, value in settings.items()]
    parameters.append({"name": "text", "value": "12", "forceString": True})
    helm = {"valueFiles": ["prod.yaml"], "valuesObject": values, "parameters": parameters}
    assert "not only one item" in imported(workspace, application(source | {"helm": helm})).stderr
    workspace.write("values.json", json.dumps(values))
    command = [
        "helm",
        "template",
        "shop",
        "charts/web",
        "-n",
        "apps",
        "-f",
        "charts/web/prod.yaml",
        "-f",
        "values.json",
        "--set-string",
        "text=12",
    ]
    command += (f"--set={name}={value}" for name, value in settings.items())
    assert workspace.run("render").manifests == load_yaml(
        subprocess.check_output(command, cwd=workspace.root, text=True)
    )
    assert "automated" not in workspace.run("argocd", "apps").manifests[0]["spec"]["syncPolicy"]


@pytest.mark.parametrize(
    ("source", "repository"),
    [
        (SOURCE | {"repoURL": "registry.example.com/charts"}, "oci://registry.example.com/charts"),
        (SOURCE | {"repoURL": "https://me:hunter2@charts.example.com"}, "https://charts.example.com"),
        (
            {"repoURL": "oci://r.example.com/a/web", "targetRevision": "1.2.3", "path": ".", "helm": {"values": "{}"}},
            "oci://r.example.com/a",
        ),
    ],
)
def test_addresses(workspace, source, repository):
    imported(workspace, application(source))
    assert layers(workspace)["shop"]["chart"] == CHART | {"repo": repository}


def test_value_files_of_another_source(workspace):
    workspace.write("envs/prod.yaml", "a: 1\n")
    source = SOURCE | {"helm": {"valueFiles": ["values.yaml", "$git/envs/prod.yaml", "$git/envs/eu.yaml"]}}
    run = imported(
        workspace, application(None, sources=[source, {"repoURL": "https://git.example.com/a", "ref": "git"}])
    )
    assert layers(workspace)["shop"]["chart"]["valueFiles"] == ["../../envs/prod.yaml", "../../envs/eu.yaml"]
    assert len(run.faults) == 1 and "copy it to `envs/eu.yaml`" in run.stderr


def test_a_helm_release_takes_its_repository_and_its_values(workspace):
    values = manifest("v1", "ConfigMap", "v", {"namespace": "apps"}, data={"values.yaml": "a: {b: 1, c: 1}", "n": "3"})
    sources = [
        {"kind": "ConfigMap", "name": "v"},
        {"kind": "ConfigMap", "name": "v", "valuesKey": "n", "targetPath": "a.d"},
    ]
    release = helm_release(targetNamespace="web", valuesFrom=sources, values={"a": {"c": None, "d": 1}})
    assert imported(workspace, release, REPOSITORY, values).faults == []
    chart = CHART | {"releaseName": "web-shop", "values": {"a": {"b": 1, "c": None, "d": 3}}}
    assert layers(workspace) == {"shop": {"metadata": {"namespace": "web"}, "chart": chart}}


def test_a_helm_release_of_an_oci_repository(workspace):
    spec = {"url": "oci://r.example.com/a/web", "ref": {"tag": "1.2.3"}}
    release = helm_release(chart=None, chartRef={"kind": "OCIRepository", "name": "web"})
    imported(workspace, release, manifest(FLUX, "OCIRepository", "web", {"namespace": "apps"}, spec=spec))
    assert layers(workspace)["shop"]["chart"] == CHART | {"repo": "oci://r.example.com/a"}


@pytest.mark.parametrize(
    ("manifests", "said"),
    [
        ([application(SOURCE | {"targetRevision": "1.*"})], "not an exact version"),
        ([application(SOURCE | {"helm": {"values": "a: ["}})], "not a YAML mapping"),
        (
            [application({"repoURL": "https://a.example.com", "path": "c", "helm": {"releaseName": "a"}})],
            "git repository",
        ),
        ([application(None, sources=[SOURCE, {"repoURL": "https://a.example.com", "path": "c"}])], "several of its"),
        ([helm_release(">=1.0.0"), REPOSITORY], "not an exact version"),
        ([helm_release()], "`acme` is not in the input"),
        ([helm_release(valuesFrom=[{"kind": "Secret", "name": "s"}]), REPOSITORY], "from the Secret `s`"),
        ([helm_release(postRenderers=[{"kustomize": {}}]), REPOSITORY], "postRenderers"),
    ],
)
def test_what_no_chart_can_give_stays_as_it_is(workspace, manifests, said):
    workspace.write("profiles/c.yaml", "@Cluster prod\n")
    run = imported(workspace, *manifests)
    assert said in run.stderr and [code for code, _ in run.faults] == ["import-differs"]
    assert {each["kind"] for each in workspace.run("render").manifests} == {each["kind"] for each in manifests}


def test_environments_share_one_task_and_keep_their_own_values(workspace):
    source = local_chart(workspace)
    for stage, size in (("dev", 1), ("prod", 3)):
        helm = {"releaseName": "shop", "valuesObject": {"limits": {"cpu": None}, "a": {"size": size, "same": True}}}
        other = deployment("other", namespace=stage, labels={"stage": stage})
        save(workspace, application(source | {"helm": helm}, f"shop-{stage}"), other, name=f"{stage}.yaml")
    run = workspace.run("import", "--env=dev=dev.yaml", "--env=prod=prod.yaml")
    assert "imported 2 tasks" in run.stdout, run.stderr
    (made,) = workspace.run("render", "shop", "--cluster=prod").manifests
    assert made["metadata"] == {"name": "shop", "namespace": "apps"}
    assert json.loads(made["data"]["values"]) == {"a": {"size": 3, "same": True}, "limits": {"memory": "1Gi"}}
    assert workspace.run("render", "other", "--cluster=prod").manifests == [other]


def test_environments_that_hold_only_a_release(workspace):
    save(workspace, helm_release("1.3.0"), REPOSITORY, name="dev.yaml")
    save(workspace, helm_release(), REPOSITORY, name="prod.yaml")
    assert workspace.run("import", "--folder=web", "--env=dev=dev.yaml", "--env=prod=prod.yaml").status == 0
    (task,) = load_yaml((workspace.root / "profiles/tasks/web/shop.yaml").read_text())
    assert task["overrides"][1] == {"when": {"cluster": "prod"}, "chart": {"version": "1.2.3"}}


@pytest.mark.parametrize("seed", range(40))
def test_a_value_of_the_wrong_shape_gives_no_traceback(workspace, seed):
    helm = {"values": "a: 1", "valueFiles": ["$a/b.yaml"], "parameters": [{"name": "a[0].b", "value": "1"}]}
    release = helm_release(values={"a": 1}, valuesFrom=[{"kind": "ConfigMap", "name": "v", "targetPath": "a"}])
    values = manifest("v1", "ConfigMap", "v", data={"values.yaml": "a"})
    app = application(SOURCE | {"helm": helm}, syncPolicy={"automated": {}}, ignoreDifferences=[{"kind": "A"}])
    manifests, chance = copy.deepcopy([app, release, REPOSITORY, values]), random.Random(seed)
    for holder in (each["spec"] for each in manifests[:3]):
        while (
            (key := chance.choice(list(holder)))
            and isinstance(holder[key], dict)
            and holder[key]
            and chance.random() < 0.8
        ):
            holder = holder[key]
        holder[key] = chance.choice([None, "", 7, "a b", [], ["a"], [{}], {}, {"a": None}])
    save(workspace, *manifests)
    run = workspace.run("import", "--env=a=in.yaml" if seed % 2 else "in.yaml")
    assert run.status == 0 or (run.faults and not (workspace.root / "profiles").exists())
