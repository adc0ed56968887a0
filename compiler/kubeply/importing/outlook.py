"""What the imported tasks will be in their project, whose own layers the trial left out."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from kubeply.compiler import Compiler
from kubeply.diagnostics import listing
from kubeply.importing.bundles import Bundle
from kubeply.importing.destination import operators_needed
from kubeply.importing.trial import differences
from kubeply.nodes import walk

_MOST_FIELDS = 4


def remarks(root: str, bundles: Sequence[Bundle], written: Sequence[str]) -> Iterator[str]:
    for each in bundles:
        if each.body is None:
            yield f"`{each.name}` starts `from` a copy of its manifests, since {each.obstacle}"
    if plain := [each.name for each in bundles if each.body and each.body.get("conveniences") is False]:
        yield f"`conveniences: false` keeps the type from adding what the input lacks, in {listing(plain)}"
    if not bundles:
        return
    compiler = Compiler(root)
    if not compiler.roster.clusters:
        operators = operators_needed(manifest for each in bundles for manifest in each.manifests)
        versions = f", with its version of {listing(operators)} under `operators`" if operators else ""
        yield f"to build, the project needs a Cluster{versions}"
    for cluster in compiler.roster.clusters.values():
        if cluster.is_broken:
            yield f"the Cluster `{cluster.name}` has faults, so what it will add is not known"
            continue
        fields: dict[str, dict[str, None]] = {}
        for each in (each for each in bundles if each.name in compiler.roster.tasks):
            compiled = compiler.pipeline.compile(compiler.roster.tasks[each.name], cluster)
            if error := next((found for found in compiled.diagnostics if found.severity == "error"), None):
                place = f"{error.file}:{error.line}"
                yield f"on `{cluster.name}`, `{each.name}` does not build yet: {error.message} ({place})"
            for field, _, found in differences(each.manifests, compiled) if compiled.outcome else ():
                sources = {node.origin.source for node in walk(found) if not node.origin.source.is_shipped}
                own = {source.name for source in sources if source.name not in written or "/tasks/" not in source.name}
                fields.setdefault(", ".join(sorted(own)) or "the project", {})[field] = None
        for layers, changed in fields.items():
            yield f"on `{cluster.name}`, {layers} will add to or change {listing(changed, _MOST_FIELDS)}"
