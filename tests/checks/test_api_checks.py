"""The kinds that are not workloads, through `lint`. `test_differential.py` holds the same cases to a real server."""

import json
import random
import subprocess
import sys

import pytest

import kubeply
from support.api_faults import DEVICES, EGRESS, FAULTS, GONE, HARMLESS, ROUTE, VALID, Change
from support.mutations import scrambled


def lint(data, kubernetes="1.34"):
    return kubeply.lint(json.dumps(data), kubernetes=kubernetes)


def found(data, kubernetes="1.34"):
    return [f"{each.severity}[{each.code}]" for each in lint(data, kubernetes)]


def title(change):
    return f"{change.original} {change.path}"


@pytest.mark.parametrize("fault", FAULTS, ids=title)
def test_a_fault_is_reported_once_at_the_field_to_change(fault):
    [diagnostic] = lint(fault.data)
    assert (diagnostic.severity, diagnostic.code) == ("error", fault.code)
    assert diagnostic.field.endswith(fault.at or fault.path.split()[-1])
    assert fault.says in " ".join([diagnostic.message, diagnostic.help, *diagnostic.notes])


@pytest.mark.parametrize("name", VALID)
@pytest.mark.parametrize("kubernetes", ["1.34", None])
def test_a_valid_object_draws_nothing(name, kubernetes):
    assert found(VALID[name], kubernetes) == []


@pytest.mark.parametrize("change", HARMLESS, ids=title)
def test_what_only_looks_wrong_draws_nothing(change):
    assert found(change.data) == []


@pytest.mark.parametrize(
    ("change", "refuses", "accepts"),
    [
        (Change("HorizontalPodAutoscaler/web", "spec minReplicas", 0, "invalid-value"), "1.36", "1.37"),
        (
            Change("HorizontalPodAutoscaler/web", "spec scaleTargetRef apiVersion", GONE, "missing-field"),
            "1.34",
            "1.33",
        ),
        (Change("Ingress/web", f"{ROUTE} backend service name", "7b", "invalid-name"), "1.35", "1.36"),
        (Change("NetworkPolicy/fence", f"{EGRESS} to 0 ipBlock cidr", "10.0.0.1/8", "invalid-value"), "1.36", "1.35"),
        (Change("Endpoints/db", "subsets 0 addresses 0 ip", "192.0.02.7", "invalid-value"), "1.36", "1.35"),
    ],
)
def test_a_rule_holds_only_in_the_versions_that_have_it(change, refuses, accepts):
    assert found(change.data, refuses) == [f"error[{change.code}]"]
    assert found(change.data, accepts) == []


def test_scaling_to_zero_needs_a_metric_from_outside_the_pods():
    autoscaler = Change("HorizontalPodAutoscaler/web", "spec minReplicas", 0).data
    del autoscaler["spec"]["metrics"][3:]
    assert found(autoscaler, "1.37") == ["error[conflicting-fields]"]


def test_a_field_that_newer_schemas_require_is_missed_once():
    binding = Change("ValidatingAdmissionPolicyBinding/sizes", "spec policyName", GONE).data
    assert found(binding, "1.34") == found(binding, "1.37") == ["error[missing-field]"]


def test_a_data_source_that_the_server_drops_is_a_warning():
    claim = Change("PersistentVolumeClaim/data", "spec dataSourceRef", GONE).data
    assert found(claim) == []
    del claim["spec"]["dataSource"]["apiGroup"]
    assert found(claim) == ["warning[invalid-value]"]


def test_a_beta_claim_has_its_devices_in_the_request_itself():
    def errors(request):
        data = Change("ResourceClaimTemplate/gpus", DEVICES, {"requests": [{"name": "gpu", **request}]}).data
        found = lint(data | {"apiVersion": "resource.k8s.io/v1beta1"}, "1.32")
        return [each.code for each in found if "requests" in each.field]

    assert errors({"deviceClassName": "gpu"}) == []
    assert errors({"deviceClassName": "gpu", "count": -1}) == ["invalid-value"]


def test_a_removed_version_is_not_held_to_the_rules_of_its_successor():
    ingress = Change("Ingress/web", "spec", {"backend": {"serviceName": "web", "servicePort": 80}}).data
    assert len(lint(ingress | {"apiVersion": "networking.k8s.io/v1beta1"})) == 1


def test_only_the_rules_of_the_kinds_at_hand_are_loaded():
    script = "import kubeply, sys; kubeply.lint(sys.argv[1]); print(*sys.modules)"
    role = json.dumps(VALID["Role/reader"])
    modules = subprocess.run([sys.executable, "-c", script, role], capture_output=True, text=True, check=True).stdout
    assert {name.rpartition(".")[2] for name in modules.split() if ".checks.kubernetes.apis." in name} == {
        "rbac",
        "rules",
    }


def test_garbage_gets_diagnostics_and_never_an_exception():
    rng = random.Random(0)
    originals = [*VALID.values()] * 25
    refused = 0
    for original in originals:
        diagnostics = lint(scrambled(original, rng, changes=rng.randint(1, 4)), rng.choice(["1.34", None]))
        assert all(diagnostic.message for diagnostic in diagnostics)
        refused += any(diagnostic.severity == "error" for diagnostic in diagnostics)
    assert refused > len(originals) / 2
