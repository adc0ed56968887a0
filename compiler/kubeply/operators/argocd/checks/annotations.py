"""Hooks, waves and sync options, which Argo CD passes over where it does not know them."""

from __future__ import annotations

import re
from collections.abc import Iterator

from kubeply.core.diagnostics import Code, Finding, did_you_mean, nearest, suggest
from kubeply.core.nodes import Node
from kubeply.operators.argocd.syncing import PREFIX, listed

ARGOCD_ANNOTATION = Code(
    "argocd-annotation",
    trigger="A hook, delete policy, wave or sync option is one that Argo CD does not know, or has no effect there.",
    effect="Argo CD silently ignores it, so the object is synced at another time, or not at all.",
    fix="Correct the spelling. Letter case matters.",
    versions="Argo CD, all",
)

_CHOICES = {
    "hook": "PreSync Sync PostSync SyncFail Skip PreDelete PostDelete",
    "hook-delete-policy": "BeforeHookCreation HookSucceeded HookFailed",
}
_OPTIONS = (
    "Prune=false Prune=confirm Delete=false Delete=confirm Validate=false SkipDryRunOnMissingResource=true "
    "PruneLast=true Replace=true Replace=false Force=true ServerSideApply=true ServerSideApply=false "
    "ApplyOutOfSyncOnly=true CreateNamespace=true FailOnSharedResource=true RespectIgnoreDifferences=true "
    "ClientSideApplyMigration=false PrunePropagationPolicy=background PrunePropagationPolicy=foreground "
    "PrunePropagationPolicy=orphan"
)


def annotation_faults(own: dict[str, Node], is_hook: bool) -> Iterator[Finding]:
    for key, node in own.items():
        if key in _CHOICES:
            choices = _CHOICES[key].split()
            for word in listed(node):
                if word not in choices:
                    help = did_you_mean(word, choices, or_list="use one of")
                    yield ARGOCD_ANNOTATION.error(node, f"Argo CD knows no `{key}` called `{word}`", help=help)
        if key == "hook-delete-policy" and not is_hook:
            message = f"Argo CD reads `{key}` only on a hook"
            yield ARGOCD_ANNOTATION.warning(node, message, help=f"add `{PREFIX}hook`, or remove this")
        elif key == "sync-wave" and node.text and not re.fullmatch("[-+]?[0-9]+", node.text):
            message = "Argo CD treats a `sync-wave` that is not a whole number as 0"
            yield ARGOCD_ANNOTATION.error(node, message, help='write one such as `"1"`')
        elif key == "sync-options":
            yield from misspelt_options(node, key)


def misspelt_options(node: Node, key: str) -> Iterator[Finding]:
    """Each release brings options, so only another spelling of a known one is sure to be wrong."""
    known = _OPTIONS.split()
    names = {option.partition("=")[0] for option in known}
    for word in listed(node):
        name, _, value = word.partition("=")
        if word in known or (name in names and value in ("true", "false")) or not (guess := nearest(word, known)):
            continue
        is_certain = _letters(guess) in (_letters(word), _letters(word) + "true")
        if is_certain or (name not in names and abs(len(word) - len(guess)) <= 2 and guess.endswith(f"={value}")):
            report = ARGOCD_ANNOTATION.error if is_certain else ARGOCD_ANNOTATION.warning
            yield report(node, f"Argo CD does not read `{word}` in `{key}`", help=suggest(guess))


def _letters(text: str) -> str:
    return re.sub("[^a-z]", "", text.lower())
