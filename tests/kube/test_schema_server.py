"""Holds what kubeply claims of built-in kinds to a real API server, of whichever version is on PATH."""

import json

import pytest

import kubeply
from kubeply.kube.schema import is_namespaced
from kubeply.kube.schema.catalog import every_api
from kubeply.kube.target import Target

CONTAINER = {"name": "main", "image": "app:1"}
LABELLED = {"metadata": {"labels": {"app": "a"}}, "spec": {"containers": [CONTAINER]}}
SELECTOR = {"matchLabels": {"app": "a"}}
SPREAD = {"maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "DoNotSchedule", "labelSelector": SELECTOR}
CLAIM = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
EXIT_CODES = {"operator": "In", "values": [1]}
SCHEMA_CODES = {"api-version", "invalid-value", "missing-field", "pruned-field", "unknown-field", "wrong-type"}


def manifest(api_version, kind, **fields):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": "a"}, **fields}


def pod(container=None, **spec):
    return manifest("v1", "Pod", spec={"containers": [CONTAINER | (container or {})], **spec})


def job(**spec):
    template = {"spec": {"restartPolicy": "Never", "containers": [CONTAINER]}}
    return manifest("batch/v1", "Job", spec={"template": template, **spec})


def stateful_set(**spec):
    return manifest("apps/v1", "StatefulSet", spec={"selector": SELECTOR, "template": LABELLED, **spec})


def projected(source):
    return pod(volumes=[{"name": "v", "projected": {"sources": [source]}}])


def affinity(**term):
    terms = [{"topologyKey": "zone", "labelSelector": SELECTOR, **term}]
    return pod(affinity={"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}})


def mounted(**mount):
    container = {"volumeMounts": [{"name": "v", "mountPath": "/v", **mount}]}
    return pod(container, volumes=[{"name": "v", "emptyDir": {}}])


def autoscaler(**spec):
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "a"}
    return manifest(
        "autoscaling/v2", "HorizontalPodAutoscaler", spec={"scaleTargetRef": target, "maxReplicas": 2, **spec}
    )


# By a word that the stored object holds only if the field was kept.
GATED = {
    '"Always"}': pod(
        restartPolicy="Never", initContainers=[{"name": "side", "image": "a:1", "restartPolicy": "Always"}]
    ),
    "hostUsers": pod(hostUsers=False),
    "hostnameOverride": pod(hostnameOverride="a"),
    "schedulingGates": pod(schedulingGates=[{"name": "a"}]),
    "resourceClaims": pod(resourceClaims=[{"name": "a", "resourceClaimName": "a"}]),
    "7Gi": pod(resources={"limits": {"memory": "7Gi"}}),
    "resizePolicy": pod({"resizePolicy": [{"resourceName": "cpu", "restartPolicy": "NotRequired"}]}),
    "restartPolicyRules": pod({"restartPolicyRules": [{"action": "Restart", "exitCodes": EXIT_CODES}]}),
    "sleep": pod({"lifecycle": {"preStop": {"sleep": {"seconds": 1}}}}),
    "stopSignal": pod({"lifecycle": {"stopSignal": "SIGINT"}}, os={"name": "linux"}),
    "fileKeyRef": pod(
        {"env": [{"name": "A", "valueFrom": {"fileKeyRef": {"volumeName": "v", "path": "p", "key": "A"}}}]},
        volumes=[{"name": "v", "emptyDir": {}}],
    ),
    "appArmorProfile": pod(securityContext={"appArmorProfile": {"type": "RuntimeDefault"}}),
    "seLinuxChangePolicy": pod(securityContext={"seLinuxChangePolicy": "Recursive"}),
    "supplementalGroupsPolicy": pod(securityContext={"supplementalGroupsPolicy": "Strict"}),
    "recursiveReadOnly": mounted(readOnly=True, recursiveReadOnly="Enabled"),
    "reference": pod(volumes=[{"name": "v", "image": {"reference": "a:1"}}]),
    "clusterTrustBundle": projected({"clusterTrustBundle": {"name": "a", "path": "p"}}),
    "podCertificate": projected({"podCertificate": {"signerName": "a.b/c", "keyType": "ED25519", "keyPath": "k"}}),
    '"matchLabelKeys": ["b"]': affinity(matchLabelKeys=["b"]),
    "mismatchLabelKeys": affinity(mismatchLabelKeys=["b"]),
    "matchLabelKeys": pod(topologySpreadConstraints=[SPREAD | {"matchLabelKeys": ["b"]}]),
    "minDomains": pod(topologySpreadConstraints=[SPREAD | {"minDomains": 2}]),
    "nodeTaintsPolicy": pod(topologySpreadConstraints=[SPREAD | {"nodeTaintsPolicy": "Honor"}]),
    "backoffLimitPerIndex": job(completionMode="Indexed", completions=2, backoffLimitPerIndex=1),
    "successPolicy": job(completionMode="Indexed", completions=2, successPolicy={"rules": [{"succeededCount": 1}]}),
    "managedBy": job(managedBy="a.b/c"),
    "podFailurePolicy": job(podFailurePolicy={"rules": [{"action": "FailJob", "onExitCodes": EXIT_CODES}]}),
    "podReplacementPolicy": job(podReplacementPolicy="Failed"),
    "ordinals": stateful_set(ordinals={"start": 1}),
    "whenScaled": stateful_set(persistentVolumeClaimRetentionPolicy={"whenScaled": "Delete"}),
    "maxUnavailable": stateful_set(updateStrategy={"rollingUpdate": {"maxUnavailable": 2}}),
    "volumeAttributesClassName": manifest(
        "v1", "PersistentVolumeClaim", spec=CLAIM | {"volumeAttributesClassName": "a"}
    ),
    "elsewhere": manifest(
        "v1",
        "PersistentVolumeClaim",
        spec=CLAIM | {"dataSourceRef": {"kind": "PersistentVolumeClaim", "name": "b", "namespace": "elsewhere"}},
    ),
    "trafficDistribution": manifest(
        "v1", "Service", spec={"ports": [{"port": 1}], "trafficDistribution": "PreferClose"}
    ),
    "unhealthyPodEvictionPolicy": manifest(
        "policy/v1", "PodDisruptionBudget", spec={"minAvailable": 1, "unhealthyPodEvictionPolicy": "AlwaysAllow"}
    ),
    "tolerance": autoscaler(behavior={"scaleUp": {"tolerance": "50m"}}),
}

JUDGED = {
    "header with no value": pod({"livenessProbe": {"httpGet": {"port": 1, "httpHeaders": [{"name": "A"}]}}}),
    "sysctl with no value": pod(securityContext={"sysctls": [{"name": "kernel.shm_rmid_forced"}]}),
    "iscsi with no lun": pod(
        volumes=[{"name": "v", "iscsi": {"iqn": "iqn.2001-04.com.example:a", "targetPortal": "a"}}]
    ),
    "term with no preference": pod(
        affinity={"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1}]}}
    ),
    "stateful set with no service": stateful_set(),
    "network policy with no selector": manifest("networking.k8s.io/v1", "NetworkPolicy", spec={}),
    "limit range with no limits": manifest("v1", "LimitRange", spec={}),
    "priority class with no value": manifest("scheduling.k8s.io/v1", "PriorityClass"),
    "driver with no spec": manifest("storage.k8s.io/v1", "CSIDriver"),
    "binding with no group": manifest(
        "rbac.authorization.k8s.io/v1", "RoleBinding", roleRef={"kind": "Role", "name": "a"}
    ),
    "empty enum": pod({"imagePullPolicy": ""}),
    "fractional quantity": pod({"resources": {"limits": {"cpu": 0.5}}}),
    "null argument": pod({"args": [None]}),
    "wrapped base64": manifest("v1", "Secret", data={"a": "YWJj\nZA=="}),
    "not base64": manifest("v1", "Secret", data={"a": "plain text"}),
    "unpadded base64": manifest("v1", "Secret", data={"a": "YQ"}),
    "enum in lower case": pod({"imagePullPolicy": "always"}),
    "number for text": pod({"env": [{"name": "A", "value": 1}]}),
    "text for a number": job(backoffLimit="1"),
    "too big for 32 bits": job(backoffLimit=2**31),
    "bad quantity": pod({"resources": {"limits": {"memory": "8GB"}}}),
    "null container": pod(initContainers=[None]),
    "mount with no path": pod({"volumeMounts": [{"name": "v"}]}, volumes=[{"name": "v"}]),
}


@pytest.fixture(scope="module")
def version(apiserver):
    return apiserver.request("GET", "/version")[1]["gitVersion"]


def resources(apiserver, api_version):
    """The address of an API, and what it serves by kind."""
    root = f"/apis/{api_version}" if "/" in api_version else f"/api/{api_version}"
    listed = apiserver.request("GET", root)[1]["resources"]
    return root, {each["kind"]: each for each in listed if "/" not in each["name"]}


def dry_run(apiserver, body):
    root, served = resources(apiserver, body["apiVersion"])
    resource = served[body["kind"]]
    path = f"{root}{'/namespaces/default' * resource['namespaced']}/{resource['name']}"
    return apiserver.request("POST", f"{path}?dryRun=All&fieldValidation=Strict", body)


def errors(body, version, **options):
    found = kubeply.lint(json.dumps(body), kubernetes=version, **options)
    return {each.code for each in found if each.severity == "error"} & SCHEMA_CODES


@pytest.mark.parametrize("word", GATED)
def test_a_field_is_called_pruned_exactly_where_the_server_loses_it(apiserver, version, word):
    status, stored = dry_run(apiserver, GATED[word])
    containers = stored.get("spec", {}).get("initContainers", [])
    kept = [{"restartPolicy": each.get("restartPolicy")} for each in containers] or stored.get("spec")
    is_kept = status == 201 and word in json.dumps(kept)
    assert errors(GATED[word], version) == (set() if is_kept else {"pruned-field"}), stored


@pytest.mark.parametrize("case", JUDGED)
def test_kubeply_and_the_server_refuse_the_same(apiserver, version, case):
    status, answer = dry_run(apiserver, JUDGED[case])
    assert bool(errors(JUDGED[case], version)) == (status != 201), answer


def test_the_served_kinds_and_their_scopes_are_the_servers(apiserver, version):
    groups = apiserver.request("GET", "/apis")[1]["groups"]
    api_versions = ["v1", *(each["groupVersion"] for group in groups for each in group["versions"])]
    built_in = {(api.api_version, api.kind) for api in every_api() if api.owner == "kubernetes"}
    served = {
        (api_version, kind): resource["namespaced"]
        for api_version in api_versions
        if "." not in api_version or ".k8s.io/" in api_version
        for kind, resource in resources(apiserver, api_version)[1].items()
    }
    believed = {each for each in built_in if "api-version" not in errors(manifest(*each), version)}
    assert believed - {("policy/v1", "Eviction")} == served.keys()  # an eviction is posted to its pod
    assert {each: is_namespaced(*each, Target()) for each in served} == served


@pytest.mark.parametrize(("cpu", "is_accepted"), [(0.5, False), ("0.5", True), (1, True)])
def test_a_custom_resource_takes_no_bare_fraction(shared, apiserver, version, cpu, is_accepted):
    apiserver.use_crds(shared / "data" / "crds" / "mpi-operator-0.6.0")
    template = {"spec": {"containers": [CONTAINER | {"resources": {"limits": {"cpu": cpu}}}]}}
    body = manifest("kubeflow.org/v2beta1", "MPIJob", spec={"mpiReplicaSpecs": {"Launcher": {"template": template}}})
    assert (dry_run(apiserver, body)[0] == 201) == is_accepted
    assert ("wrong-type" not in errors(body, version, operators={"mpi-operator": "0.6.0"})) == is_accepted


def test_a_null_list_fails_only_a_server_side_apply(shared, apiserver):
    apiserver.use_crds(shared / "data" / "crds" / "mpi-operator-0.6.0")
    template = {"spec": {"containers": [CONTAINER | {"env": None}]}}
    body = manifest("kubeflow.org/v2beta1", "MPIJob", spec={"mpiReplicaSpecs": {"Launcher": {"template": template}}})
    applied = apiserver.kubectl("apply", "--server-side", "--dry-run=server", "-f", "-", input=json.dumps(body))
    assert "must be of type array" in applied.stderr
    assert dry_run(apiserver, body)[0] == 201
