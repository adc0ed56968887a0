import pytest

from support.objects import obj, said


@pytest.mark.parametrize(("resource", "is_wrong"), [("workflowtaskresults", False), ("workflows", True)])
def test_a_workflow_s_steps_must_be_able_to_report(resource, is_wrong):
    spec = {"serviceAccountName": "steps", "templates": [{"name": "a", "container": {"image": "a:1"}}]}
    workflow = obj("Workflow", "w", "ml", spec=spec) | {"apiVersion": "argoproj.io/v1alpha1"}
    role = obj("Role", "r", "ml", rules=[{"apiGroups": ["argoproj.io"], "resources": [resource], "verbs": ["*"]}])
    subjects = [{"kind": "ServiceAccount", "name": "steps", "namespace": "ml"}]
    binding = obj("RoleBinding", "r", "ml", roleRef={"kind": "Role", "name": "r"}, subjects=subjects)
    assert said(workflow, role, binding) == ['warning missing-rights: "serviceAccountName": "steps"'] * is_wrong
