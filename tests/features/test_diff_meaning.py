"""`diff` sees the empty values and the orders that change what an object means, and no others."""

import pytest

from support.layering import cases, task, write

HOOK = "{name: %s.example.com, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {url: 'https://a'}}"
A, B = HOOK % "a", HOOK % "b"
ADMISSION = "admissionregistration.k8s.io/v1"
RULE = "{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [pods]}"
POLICY = "spec: {matchConstraints: {resourceRules: [" + RULE + "]}, variables: [%s], "
POLICY += "validations: [{expression: 'true'}]}"
X, Y = "{name: x, expression: '1'}", "{name: z, expression: '2'}"
P, Q = "{name: p, port: 80}", "{name: q, port: 81}"
# An object's type, what it was and what it is, and the field that `diff` must name, if any
EDITS = {
    "a selector": (
        "policy/v1",
        "PodDisruptionBudget",
        "spec: {}",
        "spec: {selector: {matchExpressions: []}}",
        "selector",
    ),
    "every namespace": (
        "networking.k8s.io/v1",
        "NetworkPolicy",
        "spec: {podSelector: {}, ingress: [{from: [{podSelector: {}}]}]}",
        "spec: {podSelector: {}, ingress: [{from: [{podSelector: {}, namespaceSelector: {matchExpressions: []}}]}]}",
        "namespaceSelector",
    ),
    "a list that holds off a default": (
        "acme.example.com/v1",
        "Farm",
        "spec: {a: 1}",
        "spec: {a: 1, zones: []}",
        "zones",
    ),
    "a list that Kubernetes drops": (
        "v1",
        "Service",
        f"spec: {{ports: [{P}]}}",
        f"spec: {{ports: [{P}], externalIPs: []}}",
        "",
    ),
    "webhooks": (
        ADMISSION,
        "MutatingWebhookConfiguration",
        f"webhooks: [{A}, {B}]",
        f"webhooks: [{B}, {A}]",
        "webhooks",
    ),
    "variables": (ADMISSION, "ValidatingAdmissionPolicy", POLICY % f"{X}, {Y}", POLICY % f"{Y}, {X}", "variables"),
    "ports": ("v1", "Service", f"spec: {{ports: [{P}, {Q}]}}", f"spec: {{ports: [{Q}, {P}]}}", ""),
}


@pytest.mark.parametrize(("api_version", "kind", "old", "new", "field"), cases(EDITS))
def test_diff_goes_by_meaning(workspace, api_version, kind, old, new, field):
    def project(body):
        objects = f"objects: [{{apiVersion: {api_version}, kind: {kind}, metadata: {{name: x}}, {body}}}]"
        return write(workspace, task(objects, type=None))

    assert project(old).run("build").status == 0
    run = project(new).run("diff", "--exit-code")
    assert run.status == bool(field), run.stdout + run.stderr
    assert field in run.stdout
