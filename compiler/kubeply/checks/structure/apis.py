"""Whether a document is an object at all, and whether the cluster serves its kind."""

from __future__ import annotations

from collections.abc import Iterator

from kubeply.checks.structure.keys import show_release, show_stated
from kubeply.core import codes
from kubeply.core.diagnostics import Code, Finding, describe, listing, nearest, suggest
from kubeply.core.memory import memoize
from kubeply.core.nodes import NOWHERE, Map, Node, Origin, Source
from kubeply.core.versions import show_version
from kubeply.kube.kinds import group_of
from kubeply.kube.manifest import Manifest
from kubeply.kube.schema.catalog import Api, api_for, every_api, is_shared_group
from kubeply.kube.schema.crds import crds_of
from kubeply.kube.schema.shapes import Release, release_of
from kubeply.kube.schema.tables import KUBERNETES
from kubeply.kube.target import Target

API_VERSION = Code(
    "api-version",
    trigger="The cluster does not serve a kind at this `apiVersion`: it is misspelt, removed, too new, or an alpha or "
    "beta API that is off by default.",
    effect="The API server would refuse the object.",
    fix="Use the `apiVersion` and `kind` that the message names. Allow the code where the API was turned on.",
)
OPERATOR_MISSING = Code(
    "operator-missing",
    trigger="A kind's operator is not among the cluster's `operators`, or is at a version that lacks the kind; "
    "or the inventory lists CRDs, and neither it nor a task has this kind's.",
    effect="The API server would not know the kind, or nothing would act on the object.",
    fix="Install or upgrade the operator and state its version in the Cluster, or keep the task off that cluster.",
)
UNKNOWN_VERSION = Code(
    "unknown-version",
    trigger="A cluster runs a Kubernetes or an operator that is newer or older than any that kubeply knows.",
    effect="Fields and values that kubeply has not heard of pass unchecked, and so do those that an old version lacks.",
    fix="Upgrade whichever is behind or, for an operator, give the cluster its own `crds`.",
)
ENCRYPTED = Code(
    "encrypted",
    trigger="An object is still encrypted by SOPS: it has a `sops` key, or is a Secret with a value `ENC[...]`.",
    effect="The API server would refuse it, or store the ciphertext as the value. Once kubeply has rewritten the "
    "object, its checksum no longer holds, so SOPS cannot decrypt it from `golden/`.",
    fix="Keep the file out of the task and have the tool that decrypts it apply it, or use an ExternalSecret.",
)

_CIPHERTEXT = "ENC[AES256_GCM,"
# Where a version was stated on a command line or in a call.
_STATED = Origin(Source("<versions>"))


def check_identity(node: Node) -> list[Finding]:
    if type(node) is not Map:
        message = f"a manifest must be a mapping, but this is {describe(node)}"
        return [codes.WRONG_TYPE.error(node, message, help="give each object an `apiVersion`, `kind` and `metadata`")]
    metadata = node["metadata"]
    findings = [_lacks(node, key) for key in ("apiVersion", "kind") if not node[key].text]
    if findings or metadata["name"].text or metadata["generateName"].text:
        return findings
    # Tools' configuration files and access reviews are never stored.
    is_nameless = "config" in group_of(node["apiVersion"].text).split(".") or node["kind"].text.endswith("Review")
    is_mistyped = (metadata.is_set and type(metadata) is not Map) or bool(metadata["name"])
    if not is_nameless and not is_mistyped:
        at = metadata if metadata.is_set else node
        findings.append(codes.MISSING_FIELD.error(at, "this object has no name", help="set `metadata.name`"))
    return findings


def _lacks(node: Node, key: str) -> Finding:
    if node[key]:
        return codes.WRONG_TYPE.error(node[key], f"this must be text, but is {describe(node[key])}")
    slip = nearest(key, node.fields.keys() - {key})
    help = f"write `{key}` for `{slip}`" if slip else f"add `{key}`"
    return codes.MISSING_FIELD.error(node[slip] if slip else node, f"this manifest has no `{key}`", help=help)


def still_encrypted(manifest: Manifest) -> Finding | None:
    node = manifest.node
    values = (value for key in ("data", "stringData") for value in node[key].fields.values())
    at = (
        node["sops"]
        if "mac" in node["sops"]
        else next((each for each in values if _CIPHERTEXT in each.text[:20]), None)
    )
    # A SopsSecret is applied as it is, and decrypted by its operator.
    if at is None or manifest.kind.name == "SopsSecret":
        return None
    return ENCRYPTED.error(
        at,
        "this object is encrypted with SOPS, and neither kubeply nor the API server decrypts it",
        help="leave it out of the task and apply it with `sops -d FILE | kubectl apply -f -`, KSOPS or Flux; "
        "or deploy an ExternalSecret or a SealedSecret in its place",
        note="SOPS refuses a file that was rewritten, so it cannot be decrypted later either",
    )


def check_served(manifest: Manifest) -> Iterator[Finding]:
    for each in _check_served(manifest.api_version, manifest.kind.name, manifest.target):
        yield each._replace(at=manifest.node[each.field], field="") if each.field else each


@memoize
def _check_served(api_version: str, kind: str, target: Target) -> tuple[Finding, ...]:
    """A finding's `field` is the key of the manifest at which it belongs."""
    group, _, version = api_version.rpartition("/")
    findings = list(_not_known(release_of(KUBERNETES, target), target))
    if crd := crds_of(target).get((group, kind)):
        if version in crd.schemas:
            return tuple(findings)
        served = listing(f"{group}/{name}" for name in crd.schemas) or "no version"
        return (*findings, _refusal(f"the cluster's CRD for `{kind}` serves {served}, and not `{api_version}`"))
    if api := api_for(api_version, kind, target):
        release = release_of(api.owner, target)
        if api.owner == KUBERNETES:
            return (*findings, *_check_built_in(api, release, target))
        return (*findings, *_not_known(release, target), *_check_operator(api, release, target))
    return (*findings, *unknown_kind(api_version, kind, target))


def _refusal(message: str, help: str = "", key: str = "apiVersion") -> Finding:
    return API_VERSION.error(NOWHERE, message, help=help, field=key)


def _not_known(release: Release, target: Target) -> Iterator[Finding]:
    if release.is_newer:
        message = f"{show_stated(release)} is newer than kubeply knows, so fields added after "
        message += f"{show_version(release.known)} pass unchecked"
        help = "upgrade kubeply" + ("" if release.owner == KUBERNETES else ", or give the cluster its own `crds`")
        yield UNKNOWN_VERSION.warning(target.version_origins.get(release.owner, _STATED), message, help=help)
    elif release.is_older:
        known = show_version(release.known)
        message = f"{show_stated(release)} is older than kubeply knows, so it is checked as {known}"
        note = "a field that it lacks may pass"
        help = "upgrade it" + ("" if release.owner == KUBERNETES else ", or give the cluster its own `crds`")
        yield UNKNOWN_VERSION.warning(target.version_origins.get(release.owner, _STATED), message, help=help, note=note)


def _is_served(api: Api, target: Target) -> bool:
    is_installed = api.owner == KUBERNETES or api.owner in target.operators or target.assumes_operators
    return is_installed and not api.is_off and api.is_in(release_of(api.owner, target).known)


def _instead(kind: str, target: Target, group: str | None = None) -> str:
    """Help that names the `apiVersion` at which the cluster does serve a kind."""
    for api in every_api():
        if api.kind == kind and group in (None, group_of(api.api_version)) and _is_served(api, target):
            return f"write `apiVersion: {api.api_version}`"
    return ""


def _check_built_in(api: Api, release: Release, target: Target) -> Iterator[Finding]:
    lacks = f"{show_stated(release)} does not serve `{api.kind}` at `{api.api_version}`"
    if api.removed and api.removed <= release.known:
        yield _refusal(f"{lacks}: it was removed in {show_version(api.removed)}", _instead(api.kind, target))
    elif api.since > release.known:
        yield _refusal(f"{lacks}: it came with {show_version(api.since)}", _instead(api.kind, target))
    elif api.is_off:
        help = _instead(api.kind, target) or "if the cluster has this API on, allow this code"
        yield _refusal(f"{lacks} by default", help)


def _check_operator(api: Api, release: Release, target: Target) -> Iterator[Finding]:
    # Applications go to the cluster that runs Argo CD, which need not be one that they deploy to.
    if api.owner not in target.operators and not target.assumes_operators and api.owner != "argo-cd":
        message = f"`{api.kind}` at `{api.api_version}` needs {api.owner}, which the cluster does not list"
        help = _instead(api.kind, target, group_of(api.api_version))
        help = help or f"add `{api.owner}: VERSION` to the Cluster's `operators`"
        also = [("the Cluster is", target.origin)]
        yield OPERATOR_MISSING.error(NOWHERE, message, help=help, also=also, field="kind")
    elif api.since > release.known:
        message = f"{show_stated(release)} has no `{api.kind}`: it came with {show_version(api.since)}"
        help = f"upgrade to {show_release(api.owner, api.since)}"
        yield OPERATOR_MISSING.error(NOWHERE, message, help=help, field="kind")
    elif api.removed and api.removed <= release.known:
        message = f"{show_stated(release)} has no `{api.kind}`: it was removed in {show_version(api.removed)}"
        yield OPERATOR_MISSING.error(NOWHERE, message, help=_instead(api.kind, target), field="kind")


def _is_slip_for(group: str, known: str) -> bool:
    """Many projects have a `scheduling.` group with a `Queue` in it, so such a prefix is no likeness."""
    (prefix, _, domain), (known_prefix, _, known_domain) = group.partition("."), known.partition(".")
    if prefix == known_prefix and "." in domain and "." in known_domain:
        group, known = domain, known_domain
    return nearest(group, [known]) is not None


def unknown_kind(api_version: str, kind: str, target: Target) -> Iterator[Finding]:
    group = group_of(api_version)
    in_group = [api for api in every_api() if group_of(api.api_version) == group]
    if newer := [release for api in in_group if (release := release_of(api.owner, target)).is_newer]:
        if newer[0].owner != KUBERNETES:
            yield from _not_known(newer[0], target)
        return
    namesakes = [api for api in every_api() if api.kind == kind]
    # A custom resource's group has a dot in it.
    is_closed = "." not in group or (bool(in_group) and not is_shared_group(group))
    operator_groups = {group_of(api.api_version) for api in namesakes if api.owner != KUBERNETES}
    if (namesakes and is_closed) or any(_is_slip_for(group, known) for known in operator_groups):
        help = _instead(kind, target, group) or _instead(kind, target)
        yield _refusal(f"there is no `{kind}` at `{api_version}`", help or f"try `{namesakes[0].api_version}`")
        return
    kinds = {api.kind for api in in_group}
    guess = nearest(kind, kinds)
    if is_closed or (guess and abs(len(guess) - len(kind)) <= 1):
        guess = guess or nearest(kind, {api.kind for api in every_api()})
        yield _refusal(f"there is no kind `{kind}` at `{api_version}`", suggest(guess), "kind")
