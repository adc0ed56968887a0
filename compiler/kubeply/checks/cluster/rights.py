"""What an account may do, by the roles and bindings that are in sight."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from kubeply.checks.cluster.index import Question, mentioned, named
from kubeply.checks.cluster.names import ALWAYS_THERE, MISSING_OBJECT
from kubeply.checks.cluster.registry import Reference, cluster_check, references
from kubeply.checks.cluster.world import World, namespace_of
from kubeply.core.diagnostics import Code, Finding
from kubeply.core.nodes import Node
from kubeply.kube.manifest import Manifest

MISSING_RIGHTS = Code(
    "missing-rights",
    trigger="A pod that must call the API server, such as Spark's driver, runs as an account whose "
    "bindings do not let it.",
    effect="The pod starts, and then fails with `Forbidden`.",
    fix="Bind the account to a Role that grants what the message lists, or name an account that has it.",
)

_RBAC = "rbac.authorization.k8s.io"
_BINDINGS = (f"{_RBAC}/RoleBinding", f"{_RBAC}/ClusterRoleBinding")
_CLUSTER_ROLE = f"{_RBAC}/ClusterRole"
# Bindings are found by this, apart from all the pods that run as the account, whose tasks would be compiled again.
_BOUND_ACCOUNT = "bound ServiceAccount"
_READING = ("get", "list", "watch")
_MOST_BINDINGS = 50


class Right(NamedTuple):
    group: str  # empty for the core group
    resource: str  # such as `pods`
    verbs: tuple[str, ...]

    def __str__(self) -> str:
        return f"{', '.join(self.verbs)} `{self.resource}{self.group and '.'}{self.group}`"


@references(_BINDINGS)
def bound_names(manifest: Manifest) -> Iterator[Reference]:
    namespace, role = manifest.namespace, manifest.node["roleRef"]
    effect = "the binding grants nothing"
    if (kind := role["kind"].text) in ("Role", "ClusterRole"):
        is_kubernetes_own = role["name"].text.startswith(("system:", "extension-apiserver-"))
        where = namespace if kind == "Role" else None
        yield Reference(f"{_RBAC}/{kind}", role["name"], where, effect, is_fatal=False, is_optional=is_kubernetes_own)
    for subject in manifest.node["subjects"]:
        if subject["kind"].text == "ServiceAccount":
            where = subject["namespace"].text or namespace
            yield Reference("ServiceAccount", subject["name"], where, effect, is_fatal=False, holder=subject)
            yield Reference(_BOUND_ACCOUNT, subject["name"], where, is_optional=True)
        else:
            yield Reference(subject["kind"].text, subject["name"], None, is_optional=True)


@cluster_check(_BINDINGS)
def role_is_of_that_kind(manifest: Manifest, world: World) -> Iterator[Finding]:
    role, namespace = manifest.node["roleRef"], manifest.namespace
    places = {"Role": namespace, "ClusterRole": None}
    kind, name = role["kind"].text, role["name"].text
    if kind not in places or world.get(f"{_RBAC}/{kind}", name, places[kind]) or name in ALWAYS_THERE[_CLUSTER_ROLE]:
        return
    (other,) = places.keys() - {kind}
    found = world.get(f"{_RBAC}/{other}", name, places[other])
    if found and not any(world.referrers(f"{_RBAC}/{other}", name, places[other])) and world.is_whole():
        is_possible = manifest.kind.name == "RoleBinding"
        yield MISSING_OBJECT.warning(
            role["kind"],
            f"no {kind} `{name}` was found, but there is a {other} of that name, which nothing binds",
            help=f"write `kind: {other}`" if is_possible else "make that a ClusterRole, or this a RoleBinding",
            also=[(f"the {other} is", found["metadata"]["name"])],
        )


def rights_faults(
    world: World, at: Node, account: str, namespace: str, needs: Sequence[Right], who: str, role: str = ""
) -> Iterator[Finding]:
    """A warning at `at`, if what is in sight shows that the account lacks what `who` ("the driver") needs."""
    account = account or "default"
    bindings = _bindings_of(world, account, namespace)
    lacking = _lacking(world, bindings, needs)
    if not lacking or world.is_in_doubt(Question(mentioned("ServiceAccount", namespace), (account,))):
        return
    own = [each for each in bindings if any(subject["name"].text == account for subject in each["subjects"])]
    found = world.get("ServiceAccount", account, namespace)
    better = _able_account(world, namespace, needs)
    is_listed = world.is_complete(_BINDINGS[0], namespace) and bool(found or account == "default")
    is_shown = own or is_listed or (found and world.is_deployed(found)) or (better and account == "default")
    if is_shown and world.is_whole():
        help = (
            f"did you mean the account `{better}`, which has these permissions?"
            if better
            else "grant it with a Role and its binding"
        )
        yield MISSING_RIGHTS.warning(
            at,
            f"{who} runs as the account `{account}`, which no known binding lets " + "; ".join(map(str, lacking)),
            help=help,
            also=[("it is bound", binding["roleRef"]) for binding in own[:3]],
            role=role,
        )


def _bindings_of(world: World, account: str, namespace: str) -> list[Node]:
    found = [*world.referrers(_BOUND_ACCOUNT, account, namespace)]
    found += world.referrers("User", f"system:serviceaccount:{namespace}:{account}")
    for group in ("system:authenticated", "system:serviceaccounts", f"system:serviceaccounts:{namespace}"):
        found += world.referrers("Group", group)
    return [each for each in found if "roleRef" in each and _reaches(each, namespace)]


def _reaches(binding: Node, namespace: str) -> bool:
    return binding["kind"].text == "ClusterRoleBinding" or namespace_of(binding) == namespace


def _lacking(world: World, bindings: Sequence[Node], needs: Sequence[Right]) -> list[Right]:
    lacking = []
    for need in needs:
        verbs = tuple(verb for verb in need.verbs if not any(_may_grant(world, each, need, verb) for each in bindings))
        lacking += [need._replace(verbs=verbs)] if verbs else []
    return lacking


def _may_grant(world: World, binding: Node, need: Right, verb: str) -> bool:
    """A role that is out of sight, or that gathers its rules from others, may grant anything."""
    kind, name = binding["roleRef"]["kind"].text, binding["roleRef"]["name"].text
    if (kind, name) == ("ClusterRole", "view"):
        return verb in _READING
    role = world.get(f"{_RBAC}/{kind}", name, namespace_of(binding) if kind == "Role" else None)
    if not role or "aggregationRule" in role:
        return True
    wanted = {"apiGroups": need.group, "resources": need.resource, "verbs": verb}
    return any(
        all(any(item.text in ("*", value) for item in rule[key]) for key, value in wanted.items())
        for rule in role["rules"]
    )


def _able_account(world: World, namespace: str, needs: Sequence[Right]) -> str:
    """An account of this namespace to which one binding gives all that is needed."""
    for binding in islice(world.ask(Question(named(_BINDINGS[0], namespace))), _MOST_BINDINGS):
        role = binding["roleRef"]
        is_seen = role["name"].text in ("edit", "admin") or world.get(f"{_RBAC}/{role['kind'].text}", role["name"].text)
        if is_seen and not _lacking(world, [binding], needs):
            for subject in binding["subjects"]:
                if subject["kind"].text == "ServiceAccount" and subject["namespace"].text in ("", namespace):
                    return subject["name"].text
    return ""
