"""The annotations and options that tell Argo CD how to sync an object."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from kubeply.core.diagnostics import Code, Finding
from kubeply.core.nodes import Node
from kubeply.kube.objects import ObjectId
from kubeply.kube.target import Target

ARGOCD_TOO_LARGE = Code(
    "argocd-too-large",
    trigger="A synced object is near or past 256 KiB as JSON and is applied client-side, or one folder passes 10 MB.",
    effect="The whole object is copied into an annotation, which the API server refuses; or Argo CD loads no file.",
    fix="Add the annotation `argocd.argoproj.io/sync-options: ServerSideApply=true`, or split the `folder`.",
    versions="Argo CD, all",
)
ARGOCD_FOLDER = Code(
    "argocd-folder",
    trigger="Two synced tasks of one `folder` differ in `argocd`.",
    effect="A folder is one Application, so one of the two settings would be lost.",
    fix="Set it in a Profile that all the folder's tasks use, or give one task another `folder`.",
    versions="Argo CD, all",
    allowable=False,
)
ARGOCD_PATH = Code(
    "argocd-path",
    trigger="A Cluster's `argocd.path`, by default `.`, is not where this git checkout has the project.",
    effect="The Applications name folders that the repository lacks, so nothing is synced.",
    fix="Set `path` to the project's folder. If `golden/` is copied to another repository, `allow` this code.",
    versions="Argo CD, all",
)
SYNC_ORDER = Code(
    "sync-order",
    trigger="Another folder deploys an object's CRD in the same or a later wave, or its Namespace in a later one.",
    effect="The first sync fails until the other is done. The root Application never reaches a later wave while it "
    "fails.",
    fix="Give the other folder a lower `argocd.wave`.",
    versions="Argo CD, all",
)

PREFIX = "argocd.argoproj.io/"
GENERATE_PATHS = f"{PREFIX}manifest-generate-paths"
KEPT = {f"{PREFIX}sync-options": "Prune=false", f"{PREFIX}compare-options": "IgnoreExtraneous"}
NEVER_PRUNED = f"{PREFIX}sync-options: Prune=false"
TRACKING_ID = f"{PREFIX}tracking-id"
# What Argo CD adds to the objects that it applies.
BOOKKEEPING = (TRACKING_ID, f"{PREFIX}installation-id", f"{PREFIX}instance")
_MOST_FOLDER_BYTES = 10**7
# Argo CD reads `Force=true` only from an object.
_FOR_EVERY_OBJECT = frozenset(["Replace=true", "ServerSideApply=true"])
_HELM_HOOKS = {
    "pre-install": "PreSync",
    "pre-upgrade": "PreSync",
    "post-install": "PostSync",
    "post-upgrade": "PostSync",
    "pre-delete": "PreDelete",
    "post-delete": "PostDelete",
}


def listed(annotation: Node) -> list[str]:
    return [word for part in annotation.text.split(",") if (word := part.strip())]


def hook_of(manifest: Node) -> str:
    """Argo CD takes Helm's hooks for its own, and never makes an object that has only the others."""
    annotations = manifest.at("metadata", "annotations")
    own, helms = annotations[f"{PREFIX}hook"], annotations["helm.sh/hook"]
    if own.is_set or helms.text in ("", "crd-install"):
        return own.text
    return ",".join(dict.fromkeys(_HELM_HOOKS[each] for each in listed(helms) if each in _HELM_HOOKS)) or "Skip"


def options_of(manifest: Node, of_cluster: Sequence[Node]) -> frozenset[str]:
    """An object can opt out of the Cluster's server-side apply, but not out of its replacing."""
    options = set(listed(manifest.at("metadata", "annotations", f"{PREFIX}sync-options")))
    options.update(option.text for option in of_cluster if option.text in _FOR_EVERY_OBJECT)
    if "ServerSideApply=false" in options:
        options.discard("ServerSideApply=true")
    return frozenset(options)


def application_of(live: Node) -> str:
    """The one that would prune it. A controller copies the annotation to what it makes, which is then not its own."""
    annotations, identity = live["metadata"]["annotations"], ObjectId.of(live)
    application, _, rest = annotations[TRACKING_ID].text.partition(":")
    is_own = rest.startswith(f"{identity.group}/{identity.kind}:") and rest.endswith(f"/{identity.name}")
    is_passed_over = "IgnoreExtraneous" in annotations[f"{PREFIX}compare-options"].text
    is_hooked = f"{PREFIX}hook" in annotations or "helm.sh/hook" in annotations
    return application if is_own and not is_passed_over and not is_hooked else ""


def dropped_switches(policy: Node, target: Target) -> list[str]:
    """Up to 3.3 Argo CD writes an Application back without these keys of `automated`, where they are false."""
    keys = ("prune", "selfHeal", "allowEmpty") if target.version("argo-cd") < (3, 4) else ()
    return [key for key in keys if policy["automated"][key].value is False]


def stops_on_generate_paths(target: Target) -> bool:
    """Whether the stated version may be one that, with that annotation, syncs no commit after the first."""
    return (3, 4) <= target.operators.get("argo-cd", ()) < (3, 4, 4)


def folder_faults(settings: Node, folder: str, size: int) -> Iterator[Finding]:
    if size > _MOST_FOLDER_BYTES:
        yield ARGOCD_TOO_LARGE.warning(
            settings,
            f"`{folder}` holds more than the 10 MB that Argo CD loads for one Application by default",
            help="spread the tasks over several with `folder`; if the limit was raised, `allow` this in the Cluster",
        )
