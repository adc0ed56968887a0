"""Lines of an inventory that no check would ever read, so that the cluster is judged as if they were not there."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from kubeply.checks.cluster.index import Index, kind_name, namespace_of
from kubeply.checks.cluster.misses import is_slip
from kubeply.checks.cluster.registry import cluster_check
from kubeply.checks.cluster.world import World
from kubeply.checks.structure.apis import unknown_kind
from kubeply.core.diagnostics import Code, Finding, did_you_mean, nearest, suggest
from kubeply.core.memory import memoize
from kubeply.core.nodes import Node
from kubeply.kube.catalogue import Catalogue
from kubeply.kube.inventory import ApiOutline
from kubeply.kube.kinds import group_of
from kubeply.kube.manifest import Manifest
from kubeply.kube.objects import label
from kubeply.kube.schema.catalog import find_api
from kubeply.kube.schema.tables import table

IDLE_INVENTORY = Code(
    "idle-inventory",
    trigger="A line of an inventory has no effect: its object has a misspelt kind or key, "
    "lacks the namespace that the workloads have, or is listed twice with different contents.",
    effect="The cluster is checked as if the line were not there, so a pod that cannot run may pass.",
    fix="Correct the line as the message says, or remove it.",
)

_NODE_ANNOTATIONS = [f"kubeply.dev/{name}" for name in ("max-nodes", "per-node-labels", "extended-resource-toleration")]
_KARPENTER_KEYS = "spec template requirements limits taints startupTaints labels operator values effect"
# Placement reads Karpenter's kinds itself, since no Cluster lists it as an operator.
_OWN_OUTLINES = {"karpenter.sh": ApiOutline(_KARPENTER_KEYS.split())}
_FREE_KEYS = ("labels", "annotations", "nodeLabels", "matchLabels", "limits")


@cluster_check()
def inventory_takes_effect(manifest: Manifest, world: World) -> Sequence[Finding]:
    return _faults(world.inventory, manifest.namespace) if isinstance(world.inventory, Index) else ()


@memoize
def _faults(inventory: Index, namespace: str) -> list[Finding]:
    faults, without_namespace = _survey(inventory)
    if not namespace:
        return faults
    note = "it applies only to objects that have no namespace either"
    return faults + [
        IDLE_INVENTORY.warning(
            node["metadata"]["name"],
            f"the inventory's `{label(node)}` has no namespace",
            help=f"add `namespace: {namespace}`, or whichever it is in",
            note=note,
        )
        for node in without_namespace
    ]


@memoize
def _survey(inventory: Index) -> tuple[list[Finding], list[Node]]:
    """The faults, and the objects that lack a namespace though their kind has one."""
    faults: list[Finding] = []
    without_namespace = []
    first: dict[tuple[str, str, str], Node] = {}
    for node in inventory.nodes:
        api_version, kind = node["apiVersion"].text, node["kind"].text
        if not (api_version and kind and node["metadata"]["name"].text):
            continue  # which is an error of its own
        group, api = group_of(api_version), find_api(api_version, kind)
        earlier = first.setdefault((kind_name(node), namespace_of(node), node["metadata"]["name"].text), node)
        if earlier is not node and earlier.plain() != node.plain():
            message = f"the inventory has `{label(node)}` twice, with different contents"
            also = [("the first is", earlier["metadata"]["name"])]
            faults.append(IDLE_INVENTORY.warning(node["metadata"]["name"], message, help="keep one", also=also))
        outline = None if api else _outline(group, inventory.target.catalogue)
        if not namespace_of(node) and (api.is_namespaced if api else outline and kind in outline.namespaced):
            without_namespace.append(node)
        if kind == "Node":
            faults += _node_annotations(node["metadata"])
        elif kind == "ResourceQuota":
            faults += _uncounted(node["spec"]["hard"])
        if not api:
            faults += _misspelt_kind(node, inventory)
            faults += _misspelt_keys(node, outline.keys) if outline else ()
    return faults, without_namespace


def _outline(group: str, catalogue: Catalogue) -> ApiOutline | None:
    stated = (operator.trait(ApiOutline) for operator in catalogue.operators_of(group))
    return _OWN_OUTLINES.get(group) or next(filter(None, stated), None)


def _misspelt_kind(node: Node, inventory: Index) -> Iterator[Finding]:
    api_version, kind = node["apiVersion"].text, node["kind"].text
    group = group_of(api_version)
    if group == "kubeply":
        message = f"a {kind} in an inventory is not read as a document"
        yield IDLE_INVENTORY.warning(node["kind"], message, help="move it to a file of `profiles/` with no leading `_`")
        return
    faults = [(each.field, each.message, each.help) for each in unknown_kind(api_version, kind, inventory.target)]
    catalogue = inventory.target.catalogue
    for known in (*(each for entry in catalogue.entries for each in entry.groups), *_OWN_OUTLINES):
        if not (known == group or nearest(group, [known])) or not (outline := _outline(known, catalogue)):
            continue
        kinds = [*table("scopes")["cluster"][known], *outline.namespaced]
        message = f"there is no `{kind}` at `{api_version}`"
        if group == known and kind not in kinds:
            faults += (("kind", message, suggest(each)) for each in kinds if _is_slip(kind, each))
        elif group != known and kind in kinds:
            faults.append(("apiVersion", message, suggest(known)))
    for key, message, help in faults[:1]:
        if key:
            yield IDLE_INVENTORY.warning(node[key], f"{message}, so this object is ignored", help=help)


def _is_slip(word: str, known: str) -> bool:
    return word != known and (word.lower() == known.lower() or is_slip(word, known))


def _misspelt_keys(node: Node, known: Sequence[str]) -> Iterator[Finding]:
    for key, child in node.fields.items():
        meant = (each for each in known if key not in known and each not in node and _is_slip(key, each))
        # `resource`, `value` and the like are fields too.
        if (guess := next(meant, None)) and (guess != f"{key}s" or child.items):
            yield IDLE_INVENTORY.warning(child, f"nothing reads `{key}` here", help=suggest(guess))
        elif key not in (*_FREE_KEYS, "status"):
            yield from _misspelt_keys(child, known)
    for item in node.items:
        yield from _misspelt_keys(item, known)


def _node_annotations(metadata: Node) -> Iterator[Finding]:
    for key, value in metadata["annotations"].fields.items():
        if key.startswith("kubepl") and key not in _NODE_ANNOTATIONS:
            help = did_you_mean(key, _NODE_ANNOTATIONS, or_list="use one of")
            yield IDLE_INVENTORY.warning(value, f"kubeply reads no annotation `{key}` of a Node", help=help)
    for key in _NODE_ANNOTATIONS:
        if key in metadata["labels"]:
            message = f"`{key}` has no effect as a label"
            yield IDLE_INVENTORY.warning(metadata["labels"][key], message, help="move it to `annotations`")


def _uncounted(hard: Node) -> Iterator[Finding]:
    """Kubernetes takes any name with a domain in a quota, and counts a device only by its requests."""
    for name, amount in hard.fields.items():
        device = name.removeprefix("limits.")
        is_other = name.startswith(("requests.", "count/")) or device.partition("/")[0].endswith(
            (".k8s.io", "shift.io")
        )
        if "/" in name and not is_other and f"requests.{device}" not in hard:
            message = f"a quota does not count `{name}`"
            yield IDLE_INVENTORY.warning(amount, message, help=suggest(f"requests.{device}"))
