"""Keeps the data of a chart's Secrets, and those of `from`, out of `golden/` and out of diagnostics."""

from __future__ import annotations

from collections.abc import Iterator

from kubeply.core.diagnostics import Code, Diagnostic, Finding
from kubeply.core.generated import Generated
from kubeply.core.nodes import Node
from kubeply.kube.objects import label
from kubeply.language.rules.subjects import Outcome

SECRET_IN_GIT = Code(
    "secret-in-git",
    trigger="`build`, `check` or a snapshot test would put in `golden/` the data of a Secret from `from` or a chart.",
    effect="Anyone who can read the repository, or its history, could read the Secret.",
    fix="Have an operator such as External Secrets fetch it, remove it with `$patch: delete`, or `allow` this code.",
)


def committed_secrets(outcome: Outcome) -> Iterator[Finding]:
    """A Secret that the project's own layers or templates state is meant to be there."""
    if any(code.text == SECRET_IN_GIT.name for code in outcome.plan.allowed):
        return
    for finished in outcome.objects:
        layers = (step.applied.layer for step in finished.draft.steps if step.native is not None)
        if finished.manifest["kind"].text == "Secret" and any(
            not each.sections and each.kind != "type" for each in layers
        ):
            yield from _with_data(finished.manifest)


def without_chart_secrets(outcome: Outcome | None, diagnostics: list[Diagnostic]) -> list[Diagnostic]:
    """Which of a chart's values reach a Secret is known only from its output."""
    if not (diagnostics and outcome and outcome.plan.chart):
        return diagnostics
    from kubeply.driver.secret_masking import without_values
    from kubeply.driver.secret_values import secrets_in

    return [without_values(each, secrets_in(outcome)) for each in diagnostics]


def _with_data(secret: Node) -> Iterator[Finding]:
    values = (value for key in ("data", "stringData") for value in secret[key].fields.values())
    if secret["apiVersion"].text == "v1" and any(each.text for each in values):
        name = secret["metadata"]["name"]
        origin = (name or secret).origin
        deletion = f"patches: [{{kind: Secret, metadata: {{name: {name.text}}}, $patch: delete}}]"
        yield SECRET_IN_GIT.error(
            origin.source.stated if isinstance(origin.source, Generated) else origin,
            f"this would put the data of `{label(secret)}` in `golden/`, and so in git",
            help=f"have an operator such as External Secrets fetch it, and remove this one with `{deletion}`; "
            "or, if it is no secret, add `allow: [secret-in-git]` to the Task",
        )
