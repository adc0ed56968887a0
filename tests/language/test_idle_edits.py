"""Edits that do nothing say so, and between fields that exclude each other the higher layer wins."""

import pytest

from support.layering import cases, cluster, profile, render, task, write

SERVICE = "apiVersion: v1, kind: Service, metadata: {name: %s}"
BELOW = [
    "wrapper: [op, run]",
    "container: {command: [a], env: [{name: DEBUG, value: a}], resources: {limits: {cpu: 1}}}",
    "pod:",
    "  nodeSelector: {pool: a}",
    "  tolerations: [{key: batch, operator: Exists}]",
    "  containers: [{name: logs, image: l}]",
    "  initContainers: [{name: fetch, image: f}]",
    f"objects: [{{{SERVICE % 'metrics'}, spec: {{ports: [{{port: 80}}]}}}}]",
]
IDLE = {
    "container: {env: [{name: DEBGU, $patch: delete}]}": "did you mean `DEBUG`?",
    "container: {env: [{name: NOWHERE, $patch: delete}]}": "matches no item",
    "pod: {tolerations: [{key: bacth, $patch: delete}]}": "did you mean `batch`?",
    "pod: {containers: [{name: lgos, $patch: delete}]}": "did you mean `logs`?",
    f"objects: [{{{SERVICE % 'metrcis'}, $patch: delete}}]": "did you mean `metrics`?",
    "pod: {nodeSelector: {pol: null}}": "did you mean `pool`?",
    "container: {env: []}": "[{$patch: replace}]",
    "pod: {tolerations: []}": "[{$patch: replace}]",
    "pod: {initContainers: []}": "[{$patch: replace}]",
    "wrapper: []": "[{$patch: replace}]",
    "objects: []": "[{$patch: replace}]",
    "pod: {nodeSelector: {}}": "`{$patch: replace}`",
    "container: {resources: {}}": "`{$patch: replace}`",
}


@pytest.mark.parametrize("line", IDLE)
def test_an_edit_that_does_nothing_says_so(workspace, line):
    run = write(workspace, cluster(*BELOW), task(f"{line} # here")).run("render")
    assert [fault for fault in run.faults if fault[0] == "no-effect"] == [("no-effect", workspace.place("here"))]
    assert IDLE[line] in run.stderr


DELETION = "container: {env: [{name: DEBUG, $patch: delete}]}"
DEBUG = "container: {env: [{name: DEBUG, value: a}]}"
USEFUL = {
    "on another cluster": [cluster(DEBUG, name="dev"), cluster(), task(DELETION)],
    "in another role": [
        cluster(f"roles: {{worker: {{{DEBUG}}}}}"),
        task(DELETION, "roles: {worker: {replicas: 1}}", type="PyTorchJob"),
    ],
    "in a shared layer": [profile("quiet", DELETION), task("uses: [quiet]")],
    "an empty var": [cluster(DEBUG), task("vars: {more: []}", "container: {env: '${{ vars.more }}'}")],
    "nothing below": [task("container: {env: [], resources: {}}", "pod: {nodeSelector: {zone: null}}")],
    "a list that is replaced": [cluster("container: {args: [a]}"), task("container: {args: []}")],
}


@pytest.mark.parametrize("documents", cases(USEFUL))
def test_an_edit_that_may_do_something_draws_no_warning(workspace, documents):
    run = write(workspace, *documents).run("build")
    assert run.status == 0
    assert "no-effect" not in run.stderr


# The API version and kind, what the lower and the higher layer say, and the result
EXCLUSIONS = {
    "Secret": ("v1", "stringData: {a: x, b: x}", "data: {a: eQ==}", {"stringData": {"b": "x"}, "data": {"a": "eQ=="}}),
    "ConfigMap": ("v1", "binaryData: {a: eQ==}", "data: {a: x}", {"data": {"a": "x"}}),
    "PodDisruptionBudget": (
        "policy/v1",
        "spec: {minAvailable: 1}",
        "spec: {maxUnavailable: 2}",
        {"spec": {"maxUnavailable": 2}},
    ),
    "Ingress": (
        "networking.k8s.io/v1",
        "spec: {defaultBackend: {service: {name: s, port: {number: 80}}}}",
        "spec: {defaultBackend: {service: {port: {name: http}}}}",
        {"spec": {"defaultBackend": {"service": {"name": "s", "port": {"name": "http"}}}}},
    ),
    "PersistentVolume": (
        "v1",
        "spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, hostPath: {path: /a}}",
        "spec: {nfs: {server: s, path: /b}}",
        {
            "spec": {
                "accessModes": ["ReadWriteOnce"],
                "capacity": {"storage": "1Gi"},
                "nfs": {"server": "s", "path": "/b"},
            }
        },
    ),
}


@pytest.mark.parametrize("kind", EXCLUSIONS)
def test_the_higher_of_two_fields_that_exclude_each_other_wins(workspace, kind):
    api_version, lower, higher, result = EXCLUSIONS[kind]
    head = {"apiVersion": api_version, "kind": kind, "metadata": {"name": "x"}}
    low, high = (
        f"objects: [{{apiVersion: {api_version}, kind: {kind}, metadata: {{name: x}}, {each}}}]"
        for each in (lower, higher)
    )
    assert render(workspace, cluster(low), task(high, type=None)).manifests == [head | result]


def test_an_account_under_its_old_name_beats_a_lower_one(workspace):
    pod = render(workspace, cluster("pod: {serviceAccountName: low}"), task("pod: {serviceAccount: high}"))["pod"]
    assert (pod["serviceAccount"], pod.get("serviceAccountName")) == ("high", None)
