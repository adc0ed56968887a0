"""What `import` knows of Argo Workflows."""

from __future__ import annotations

from kubeply.core.nodes import Node
from kubeply.language.importing import Data, Importer, Typing, pruned
from kubeply.operators.workflows.roles import ENTRYPOINT
from kubeply.operators.workflows.templates import KINDS, POD_TYPES, spec_of, spec_path, type_of


def _body(workflow: Node) -> Data:
    """Steps become roles where the entrypoint is the DAG that kubeply would write for them."""
    spec = spec_of(workflow)
    main = spec["templates"].named(ENTRYPOINT)
    tasks = main["dag"]["tasks"]
    steps = {each["name"].text: each for each in spec["templates"] if each is not main}
    is_usual = spec["entrypoint"].text == ENTRYPOINT and main.plain() == {
        "name": ENTRYPOINT,
        "dag": {"tasks": tasks.plain()},
    }
    is_one_each = sorted((task["name"].text, task["template"].text) for task in tasks) == sorted(
        zip(steps, steps, strict=True)
    )
    if not (is_usual and is_one_each and all(type_of(each) in POD_TYPES for each in steps.values())):
        return {"spec": workflow["spec"].plain()}
    roles = {}
    for task in tasks:
        fields = task.plain() | steps[task["name"].text].plain()
        roles[fields["name"]] = {key: value for key, value in fields.items() if key not in ("name", "template")}
    for key in ("entrypoint", "templates"):
        workflow = pruned(workflow, (*spec_path(workflow["kind"].text), key))
    return {"spec": workflow["spec"].plain(), "roles": roles}


IMPORTER = Importer(kinds=dict.fromkeys(KINDS, Typing(flat_body=_body)))
