"""Names that refer to nothing, and keys that a ConfigMap or Secret lacks."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice

from kubeply.checks.cluster.data_keys import held_keys, made_keys
from kubeply.checks.cluster.index import Question, mentioned, named
from kubeply.checks.cluster.misses import stems
from kubeply.checks.cluster.registry import Reference, cluster_check, references_of
from kubeply.checks.cluster.world import World, namespace_of
from kubeply.core.diagnostics import Code, Finding, did_you_mean, suggest
from kubeply.core.memory import memoize
from kubeply.core.nodes import ABSENT, Node
from kubeply.kube.manifest import Manifest
from kubeply.kube.objects import label

MISSING_OBJECT = Code(
    "missing-object",
    trigger="An object names another that the cluster lacks, where the inventory lists that kind; "
    "or (a warning) the name is nearly that of an object that nothing else refers to.",
    effect="The cluster accepts it, and then its pods are refused or never start, or it does nothing.",
    fix="Correct the name, or add the object to a task or to the inventory.",
)
MISSING_KEY = Code(
    "missing-key",
    trigger="A pod asks for a key that its ConfigMap or Secret does not hold. It is a warning for a mount's "
    "`subPath`, and for a Secret that an ExternalSecret or the like will make.",
    effect="The container is never created, or lacks its file.",
    fix="Correct the key, add it to the object, or mark the reference `optional: true`.",
)

# What Kubernetes makes by itself.
ALWAYS_THERE = {
    "ServiceAccount": ("default",),
    "ConfigMap": ("kube-root-ca.crt",),
    "Namespace": ("default", "kube-system", "kube-public", "kube-node-lease"),
    "scheduling.k8s.io/PriorityClass": ("system-cluster-critical", "system-node-critical"),
    "rbac.authorization.k8s.io/ClusterRole": ("cluster-admin", "admin", "edit", "view"),
}
_MOST_CANDIDATES = 20
# The kind of the reference by which a custom resource says that its operator may name other objects after it.
MAKER = "maker"
_OFTEN_MADE = ("Secret", "ConfigMap", "Service", "ServiceAccount", "PersistentVolumeClaim", "apps/Deployment")


def made(kind: str, name: Node, namespace: str | None) -> Reference:
    """Says that a controller will make an object of this name, so that it is not absent."""
    return Reference(f"made {kind}", name, namespace, is_optional=True)


@cluster_check()
def names_are_there(manifest: Manifest, world: World) -> list[Finding]:
    needed = tuple([each for each in references_of(manifest) if not each.is_optional])
    if not needed:
        return []
    own = world.store.spaces
    if own.isdisjoint(_spaces_of(needed)):  # the task has no object of these kinds, so many tasks share the verdict
        return world.recall(_all_faults, needed)
    faults, others = [], []
    for each in needed:
        if named(each.kind, None) in own:
            faults += reference_faults(each, world)
        else:
            others.append(each)
    return faults + world.recall(_all_faults, tuple(others))


@memoize
def _spaces_of(references: tuple[Reference, ...]) -> set[str]:
    return {named(each.kind, None) for each in references}


def _all_faults(references: tuple[Reference, ...], world: World) -> list[Finding]:
    return [finding for reference in references for finding in world.recall(reference_faults, reference)]


def reference_faults(reference: Reference, world: World) -> list[Finding]:
    """Whether the object is absent, just missed, or lacks a key."""
    kind, name = reference.kind, reference.at.text
    wants_keys = reference.keys or reference.sub_paths
    if found := world.get(kind, name, reference.namespace):
        faults = list(_missing_keys(reference, found, held_keys(found))) if wants_keys else []
        return [] if faults and any(world.referrers(f"made {kind}", name, reference.namespace)) else faults
    if name in ALWAYS_THERE.get(kind, ()) or world.is_in_doubt(_exactly(reference)):
        return []
    if wants_keys and len(makers := list(islice(world.referrers(f"made {kind}", name, reference.namespace), 2))) == 1:
        return list(_missing_keys(reference, makers[0], made_keys(makers[0], name))) if world.is_whole() else []
    return list(_absence(reference, world))


def _absence(reference: Reference, world: World) -> Iterator[Finding]:
    kind, at, namespace = reference.kind, reference.at, reference.namespace
    is_absent = world.is_complete(kind, namespace)
    twin = _just_missed(reference, world)
    if not (is_absent or twin) or _will_be_made(reference, twin, world):
        return
    noun, where = kind.rpartition("/")[2], f" in `{namespace}`" if namespace else ""
    help = _mend(reference, twin) if twin else ""
    also = [(f"that {noun} is", twin["metadata"]["name"])] if twin else []
    if not is_absent:
        message = f"no {noun} `{at.text}`{where} was found, but there is a similar one"
        note = reference.effect and f"unless something else creates it, {reference.effect}"
        yield MISSING_OBJECT.warning(at, message, help=help, note=note, also=also, role=reference.role)
        return
    names = [each["metadata"]["name"].text for each in islice(world.inventory.answer(_any(reference)), 200)]
    help = help or did_you_mean(at.text, names, or_list="add it to a task or to the inventory, which has")
    report = MISSING_OBJECT.error if reference.is_fatal else MISSING_OBJECT.warning
    message = f"the cluster has no {noun} `{at.text}`{where}"
    yield report(at, message, help=help, note=reference.effect, also=also, role=reference.role)


def _will_be_made(reference: Reference, twin: Node, world: World) -> bool:
    kind, name, namespace = reference.kind, reference.at.text, reference.namespace
    stem, _, last = name.rpartition("-")
    if any(any(world.referrers(f"made {kind}", each, namespace)) for each in (name, stem if last.isdigit() else name)):
        return True
    if kind not in _OFTEN_MADE or _is_hashed(twin["metadata"]["name"].text, name):
        return False
    makers = (node for each in (name, *stems(name)) for node in world.referrers(MAKER, each, namespace))
    # Of the operators that kubeply knows, only the Services are meant for other objects to name.
    return any(kind == "Service" or not world.manifest(node).kind.is_described for node in makers)


def _is_hashed(name: str, plain: str) -> bool:
    return bool(re.fullmatch(r"-(?=.*\d)[a-z0-9]{8,10}", name.removeprefix(plain))) and name.startswith(plain)


def _exactly(reference: Reference) -> Question:
    return Question(named(reference.kind, reference.namespace), (reference.at.text,))


def _any(reference: Reference) -> Question:
    return Question(named(reference.kind, reference.namespace))


def _just_missed(reference: Reference, world: World) -> Node:
    kind, name, namespace = reference.kind, reference.at.text, reference.namespace
    others = [*islice(world.ask(Question(named(kind, namespace), near=name)), _MOST_CANDIDATES)]
    if namespace:  # an object that states none may well be applied to the same one
        others += filter(namespace_of, islice(world.ask(Question(named(kind, None), (name,))), _MOST_CANDIDATES))
    for other in others:
        its_name = other["metadata"]["name"].text
        uses = Question(mentioned(kind, None if namespace is None else namespace_of(other)), (its_name,))
        if not (its_name in ALWAYS_THERE.get(kind, ()) or _is_used(reference, uses, world)):
            return other if world.is_whole() else ABSENT
    return ABSENT


def _is_used(reference: Reference, uses: Question, world: World) -> bool:
    """An account wants both a pod that runs as it and a binding, so neither stands for the other."""
    is_grant = reference.holder["kind"].text == "ServiceAccount"
    users = (each for each in world.ask(uses) if reference.kind != "ServiceAccount" or ("roleRef" in each) == is_grant)
    return any(users) or world.is_in_doubt(uses)


def _mend(reference: Reference, twin: Node) -> str:
    name = twin["metadata"]["name"].text
    if name != reference.at.text:
        if _is_hashed(name, reference.at.text):
            return (
                f"`{name}` has a hash in its name, which changes with its data; "
                "refer to it from a task that has the same `configMaps` entry"
            )
        return suggest(name)
    return f"the one of that name is in `{namespace_of(twin)}`; give both the same namespace"


def _missing_keys(reference: Reference, found: Node, held: set[str]) -> Iterator[Finding]:
    """`found` is the object, or what will make it. With no `held`, its keys are not known."""
    is_made = found["kind"].text != reference.kind
    lacks = f"that `{label(found)}` makes will have" if is_made else f"`{reference.at.text}` has"
    for key in (*reference.keys, *reference.sub_paths) if held else ():
        is_mounted = key in reference.sub_paths
        is_certain = reference.is_fatal and not is_mounted and not is_made  # others may add to a Secret that is made
        if key.text and (key.text.removeprefix("./") if is_mounted else key.text) not in held:
            yield (MISSING_KEY.error if is_certain else MISSING_KEY.warning)(
                key,
                f"the {reference.kind} {lacks} no key `{key.text}`",
                help=did_you_mean(key.text, held, or_list="it has"),
                note="an empty folder is mounted in place of the file" if is_mounted else reference.effect,
                also=[(f"the {found['kind'].text} is", found["metadata"]["name"])],
                role=reference.role,
            )
