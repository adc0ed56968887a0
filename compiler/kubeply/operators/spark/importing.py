"""What `import` knows of the Spark operator."""

from __future__ import annotations

from kubeply.core.nodes import Node
from kubeply.language.importing import Data, Importer, Typing, pruned
from kubeply.operators.spark.fields import ROLES, roles_of


def _body(manifest: Node) -> Data:
    roles = {}
    for role in roles_of(manifest):
        if holder := manifest.at(*role.holder):
            roles[role.name] = holder.plain()
        manifest = pruned(manifest, role.holder)
    return {"spec": manifest["spec"].plain(), "roles": roles}


IMPORTER = Importer(kinds=dict.fromkeys(ROLES, Typing(flat_body=_body)))
