"""What `import` knows of KServe."""

from __future__ import annotations

from kubeply.core.nodes import Node, without
from kubeply.language.importing import Data, Importer, Typing
from kubeply.operators.kserve.fields import CANARY, MAIN, components_of


def _body(service: Node) -> Data:
    roles = {role.name: _role(holder) for role, holder in components_of(service) if role is not CANARY}
    return {"spec": without(service["spec"], frozenset(roles)).plain(), "roles": roles}


def _role(holder: Node) -> Data:
    """A lone container of KServe's own name is the role's `container`."""
    fields: Data = holder.plain()
    if [each["name"].text for each in holder["containers"]] == [MAIN] and "workerSpec" not in holder:
        fields["container"] = {key: value for key, value in fields.pop("containers")[0].items() if key != "name"}
    return fields


IMPORTER = Importer(kinds={"InferenceService": Typing(flat_body=_body)})
