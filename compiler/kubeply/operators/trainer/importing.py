"""What `import` knows of Kubeflow Trainer."""

from __future__ import annotations

from kubeply.core.nodes import Node
from kubeply.language.importing import Data, Importer, Typing, pruned

# Each field of `spec.trainer` that is a field of the container.
_IN_TRAINER = {"image": "image", "command": "command", "args": "args", "env": "env", "resourcesPerNode": "resources"}


def _body(job: Node) -> Data:
    trainer = job["spec"]["trainer"]
    container = {key: trainer[field].plain() for field, key in _IN_TRAINER.items() if field in trainer}
    for field in _IN_TRAINER:
        job = pruned(job, ("spec", "trainer", field))
    return {"container": container, "spec": job["spec"].plain()}


IMPORTER = Importer(kinds={"TrainJob": Typing(flat_body=_body)})
