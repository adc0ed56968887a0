"""What `import` knows of Volcano."""

from __future__ import annotations

from kubeply.core.nodes import Node, Seq, with_field
from kubeply.language.importing import Importer, Typing, pruned

_POLICY = ("template", "spec", "restartPolicy")


def _without_restart_policy(job: Node) -> Node:
    tasks = job["spec"]["tasks"]
    rest = [pruned(task, _POLICY) if task.at(*_POLICY).text == "Never" else task for task in tasks]
    return with_field(job, ("spec", "tasks"), Seq(rest, tasks.origin)) if rest else job


IMPORTER = Importer(kinds={"Job": Typing(_without_restart_policy)}, personal=frozenset(["tasks", "minAvailable"]))
