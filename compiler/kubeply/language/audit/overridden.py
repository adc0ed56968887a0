"""A var that expressions mention, but only in values that do not reach this task's manifests."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from kubeply.core import codes
from kubeply.core.diagnostics import Finding
from kubeply.core.nodes import ABSENT, Node, vars_behind, walk
from kubeply.language.audit.variables import mentions_in, unmentioned
from kubeply.language.documents.layers import Section
from kubeply.language.evaluate.basics import Mention
from kubeply.language.evaluate.patches import Patches, directive
from kubeply.language.evaluate.variables import leaves
from kubeply.language.merge.images import as_written
from kubeply.language.plan import Plan
from kubeply.language.role_vars import keys_read_by
from kubeply.language.rules.subjects import Outcome

_REPLACED = ("args", "command", "image")


def vars_of_replaced_values(plan: Plan) -> set[Mention]:
    """The usual way to lose a var, told cheaply: a higher layer has its own `args`."""
    containers = [container for step in plan.applied if (container := step.patches.general.container).fields]
    replaced = (node for key in _REPLACED for node in [each[key] for each in containers if key in each.fields][:-1])
    return _read_by(inner for node in replaced for inner in walk(node))


def overridden_vars(section: Section, outcome: Outcome, suspects: set[Mention] | None = None) -> Iterator[Finding]:
    """Only a container's values are followed to the manifest. Whatever else reads a var is taken to need it."""
    plan = outcome.plan
    idle = [var for var in leaves(section.vars) if suspects is None or not unmentioned([var], suspects)]
    # A required param has to be set, and a pod that has no template keeps no trace of some values.
    idle = [var for var in idle if var[0][0] not in plan.params or plan.params[var[0][0]].default is not ABSENT]
    if not idle or any(pod.site.role.fields for finished in outcome.objects for pod in finished.draft.pods):
        return
    final = [
        each for finished in outcome.objects for node in walk(finished.manifest) for each in (node, as_written(node))
    ]
    origins = {node.origin for node in final}
    styling = {node for step in plan.applied for container in _containers(step.patches) for node in _plain(container)}
    lost = [node for node in styling if node.origin.via and origins.isdisjoint(inner.origin for inner in walk(node))]
    others = {node for step in plan.applied for node in walk(step.patches.body)}.difference(lost)
    needed = _read_by([*final, *others]) | {(key,) for key in _keys_read_elsewhere(plan)}
    mentions = mentions_in(plan)
    for path, node in unmentioned(idle, needed):
        if not unmentioned([(path, node)], mentions):
            readers = sorted(
                (each.origin for each in lost if not unmentioned([(path, node)], _read_by([each]))), key=str
            )
            yield codes.UNUSED_VAR.warning(
                node,
                f"this changes nothing: no value that uses `vars.{'.'.join(path)}` reaches the manifests",
                also=[("it is used in an overridden value", origin) for origin in readers[:1]],
                help="use it in the value that wins, or remove it",
            )


def _read_by(nodes: Iterable[Node]) -> set[Mention]:
    """By their first keys alone. A key may hold dots, so each way to read a name counts."""
    names = {name for node in nodes if node.origin.via for name, _ in vars_behind(node.origin)}
    paths = [keys for root, *keys in (name.split(".") for name in names) if root == "vars"]
    return {(".".join(keys[:size]),) if keys else () for keys in paths for size in range(1, len(keys) + 2)}


def _containers(patches: Patches) -> Iterator[Node]:
    roles = patches.roles.values()
    stylings = (patches.general, *roles, *(group for role in roles for group in role.groups.values()))
    return (styling.container for styling in stylings)


def _plain(container: Node) -> Sequence[Node]:
    """Its values that act only by being in the manifest, unlike a name or a removal."""
    parts = [container[key] for key in _REPLACED] + [item["value"] for item in container["env"] if not directive(item)]
    parts += container["resources"]["limits"].fields.values()
    parts += container["resources"]["requests"].fields.values()
    return [node for part in parts if all(map(_is_value, walk(part))) for node in walk(part)]


def _is_value(node: Node) -> bool:
    return bool(node or node.text) and not directive(node)


def _keys_read_elsewhere(plan: Plan) -> set[str]:
    nodes = [plan.stated_name, plan.task.layer.node["metadata"]["name"]]
    for section in plan.sections_of(plan.layers):
        nodes += (rule.assertion for rule in section.rules)
        nodes += [section.when.test] if section.when else ()
    keys = keys_read_by(nodes, plan)
    for mention in plan.template.mentions if plan.template else ():
        named = set(mention[:1] or plan.variables.fields)
        keys |= named | keys_read_by([plan.variables[key] for key in named], plan)
    return keys
