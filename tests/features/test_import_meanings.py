"""`import` says where something that it carries over no longer means the same, and is silent where it does."""

import pytest

from support.importing import deployment, job, manifest, save


def annotated(annotations):
    return job(annotations=annotations)


def with_pod_annotations(annotations):
    made = deployment("web")
    made["spec"]["template"]["metadata"]["annotations"] = annotations
    return made


def config_map(name):
    return manifest("v1", "ConfigMap", name, data={"A": "a"})


@pytest.mark.parametrize(
    ("original", "said"),
    [
        (annotated({"helm.sh/hook": "pre-delete"}), "only at `pre-delete`"),
        (annotated({"helm.sh/resource-policy": "keep"}), "here it can be pruned"),
        (annotated({"meta.helm.sh/release-name": "shop"}), "`helm uninstall` would delete them"),
        (job(container={"args": ["{{ .Values.mode }}"]}), "Helm would have filled in"),
        (with_pod_annotations({"checksum/config": "ab12" * 16}), "nothing recomputes `checksum/config`"),
        (config_map("cfg-tc297ff5cf"), "no longer follows its data"),
        (config_map("web-cfg-3fa9c01e77"), "no longer follows its data"),
        (annotated({"config.kubernetes.io/local-config": "true"}), "and here it is deployed"),
        (annotated({"kustomize.config.k8s.io/behavior": "merge"}), "here it is only data"),
        (annotated({"argocd.argoproj.io/hook": "PreSync"}), ""),
        (job(container={"args": ["{{ inputs.mode }}"]}), ""),
        (with_pod_annotations({"hash-ring": "on"}), ""),
        (config_map("app-properties"), ""),
        (config_map("dump-2024052456"), ""),
    ],
)
def test_manifests(workspace, original, said):
    run = workspace.run("import", save(workspace, original))
    assert (run.status, [code for code, _ in run.faults]) == (0, ["import-differs"] if said else [])
    assert said in run.stderr


def test_a_marker_in_a_comment(workspace):
    pod = '{name: a, image: "a:1"} # {"$imagepolicy": "flux-system:a"} # HERE'
    workspace.write("in.yaml", f"apiVersion: v1\nkind: Pod\nmetadata: {{name: a}}\nspec:\n  containers:\n  - {pod}\n")
    assert workspace.run("import", "in.yaml").faults == [("import-differs", workspace.place("HERE"))]


@pytest.mark.parametrize(
    ("settings", "differs"),
    [
        ("k8s: {interruptible-node-selector: {pool: spot}}", True),
        ("k8s: {enable-host-networking-pod: false}", True),
        ("k8s: {default-env-from-configmaps: [a]}", True),
        ("ray: {shutdownAfterJobFinishes: true}", True),
        ("ray: {shutdownAfterJobFinishes: false}", False),
        ("k8s: {default-node-selector: {pool: ml}, scheduler-name: batch, default-env-vars: []}", False),
    ],
)
def test_flytes_settings(workspace, settings, differs):
    run = workspace.run("import", "-", input=f"plugins: {{{settings}}}")
    assert (run.status, [code for code, _ in run.faults]) == (0, ["import-differs"] * differs)
