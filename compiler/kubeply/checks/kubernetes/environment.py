"""Environment variables, and the downward API that volumes share with them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from kubeply.checks.registry import check_value
from kubeply.checks.requirements import (
    DATA_KEY,
    DUPLICATE_ITEM,
    FILLED,
    INVALID_NAME,
    LABEL_KEY,
    SUBDOMAIN,
    Form,
    check_fields,
    clash,
    exactly_one,
    filled,
    one_of,
    reference,
    unless_zero,
)
from kubeply.core.codes import INVALID_VALUE
from kubeply.core.diagnostics import Code, Finding, describe, did_you_mean
from kubeply.core.memory import memoize
from kubeply.core.nodes import Node
from kubeply.core.quantity import canonical_quantity
from kubeply.kube.target import Target

ENV_ORDER = Code(
    "env-order",
    trigger="A variable's value uses `$(NAME)`, and NAME comes later in the same `env`.",
    effect="Kubernetes expands only earlier variables, so the program would see the text `$(NAME)`.",
    fix="Put NAME first.",
)
UNEXPANDED_VARIABLE = Code(
    "unexpanded-variable",
    trigger="`$NAME` stands where no shell will read it, or a variable such as `PATH` tries to extend the image's own.",
    effect="The program would see the text `$NAME`, and the image's value would be lost.",
    fix="Write `$(NAME)` for a variable of `env`. For one of the image's, write its value out, or use a shell.",
)

_OLD_NAME = Form(
    INVALID_NAME,
    r"(?!\.\.|\.$)[-._a-zA-Z][-._a-zA-Z0-9]*",
    10**6,
    "before Kubernetes 1.32, use letters, digits, `_`, `-` and `.`, and no digit first",
)
_NAME = Form(INVALID_NAME, r"[ -<>-~]+", 10**6, "use printable ASCII without `=`, and put the value under `value`")
_SOURCES = ("secretKeyRef", "configMapKeyRef", "fieldRef", "resourceFieldRef", "fileKeyRef")
_METADATA_PATHS = ("metadata.name", "metadata.namespace", "metadata.uid")
VOLUME_PATHS = (*_METADATA_PATHS, "metadata.labels", "metadata.annotations")
_ENV_PATHS = (
    *_METADATA_PATHS,
    "spec.nodeName",
    "spec.serviceAccountName",
    "status.hostIP",
    "status.hostIPs",
    "status.podIP",
    "status.podIPs",
)
_RESOURCES = [f"{part}.{name}" for part in ("limits", "requests") for name in ("cpu", "memory", "ephemeral-storage")]
_BYTE_DIVISORS = ("1", "1k", "1M", "1G", "1T", "1P", "1E", "1Ki", "1Mi", "1Gi", "1Ti", "1Pi", "1Ei")


def _name_form(target: Target) -> Form:
    return _NAME if target.kubernetes >= (1, 32) else _OLD_NAME


@check_value("EnvVar")
def variable_is_valid(variable: Node, target: Target) -> Sequence[Finding]:
    name, form = variable["name"], _name_form(target)
    findings = [] if form.accepts(name.text) else [*filled(form)(name, "name")]
    if "valueFrom" in variable.fields and variable["valueFrom"].is_set and variable["value"].text:
        findings.append(clash(variable, "valueFrom", "value"))
    return findings


@check_value("EnvVarSource")
def variable_has_one_source(source: Node, target: Target) -> Iterator[Finding]:
    # A server that lacks `fileKeyRef` drops it, which the schema check reports.
    yield from exactly_one(source, _SOURCES if target.kubernetes >= (1, 35) else _SOURCES[:-1], "source")
    yield from field_path(source["fieldRef"]["fieldPath"], _ENV_PATHS)


@check_value("EnvFromSource")
def variables_have_one_source(source: Node, target: Target) -> Iterator[Finding]:
    yield from exactly_one(source, ("configMapRef", "secretRef"), "source")
    yield from _name_form(target)(source["prefix"], "prefix")


def field_path(path: Node, choices: Sequence[str]) -> Iterator[Finding]:
    # `spec.host` is an old name for `spec.nodeName`.
    if type(path.value) is not str or path.text.replace("spec.host", "spec.nodeName") in choices:
        return
    if match := re.fullmatch(r"metadata\.(labels|annotations)\['(.*)'\]", path.text):
        if not LABEL_KEY.accepts(match[2] if match[1] == "labels" else match[2].lower()):
            yield LABEL_KEY.refuse(path, match[2], "key")
    else:
        help = did_you_mean(path.text, choices, or_list="use `metadata.labels['KEY']` or one of")
        if whole := re.match(r"metadata\.(labels|annotations)", path.text):
            help = f"name one in single quotes, as in `{whole[0]}['KEY']`"
        yield INVALID_VALUE.error(path, f"a pod cannot read {describe(path)} of itself here", help=help).unlisted()


@check_value("ResourceFieldSelector")
def resource_can_be_read(selector: Node, target: Target) -> Iterator[Finding]:
    resource, divisor = selector["resource"], selector["divisor"]
    if not resource.text.startswith(("limits.hugepages-", "requests.hugepages-")):
        yield from one_of(*_RESOURCES)(resource, "resource")
    choices = ("1", "1m") if resource.text.endswith(".cpu") else _BYTE_DIVISORS
    if canonical_quantity(divisor.text) not in (None, "0", *choices):
        help = f"use a single unit, such as `{'1m' if '1m' in choices else '1Mi'}`"
        yield INVALID_VALUE.error(divisor, f"`divisor` cannot be {describe(divisor)}", help=help)


check_fields("ObjectFieldSelector", apiVersion=unless_zero(one_of("v1")))
check_fields("ConfigMapKeySelector", "SecretKeySelector", needs=["name"], name=SUBDOMAIN, key=filled(DATA_KEY))
check_fields(
    "ConfigMapEnvSource",
    "SecretEnvSource",
    needs=["name"],
    name=lambda node, key: (reference if node.text.endswith("-") else SUBDOMAIN)(node, key),
)
check_fields("FileKeySelector", key=FILLED, path=FILLED, volumeName=FILLED)


@memoize
def variables_resolve(env: Node, sources: Node) -> Sequence[Finding]:
    names = set(map(_plain_name, env.items))
    return () if len(names) == len(env.items) and "" not in names else list(_in_order(env, sources))


@memoize
def _plain_name(variable: Node) -> str:
    """Empty for a variable whose value may refer to another."""
    return "" if "$" in variable["value"].text else variable["name"].text


def _in_order(env: Node, sources: Node) -> Iterator[Finding]:
    """Kubernetes reads `env` from the top, and a later entry replaces an earlier one."""
    earlier: dict[str, Node] = {}
    for variable in env.items:
        name, value = variable["name"].text, variable["value"]
        if "$" in value.text:
            yield from _references(env, sources, name, value, earlier)
        # `$(NAME)` in a second entry is how a variable is extended.
        if name in earlier and name and f"$({name})" not in value.text:
            yield DUPLICATE_ITEM.warning(
                variable,
                f"`{name}` is set twice in `env`, and this hides the first",
                help="remove one",
                also=[("the first is", earlier[name])],
            )
        earlier[name] = variable


@memoize
def _by_name(env: Node) -> dict[str, Node]:
    return {variable["name"].text: variable for variable in env}


def _references(env: Node, sources: Node, name: str, value: Node, earlier: dict[str, Node]) -> Iterator[Finding]:
    for used in dict.fromkeys(re.findall(r"\$\$|\$\(([^()]+)\)", value.text)):
        if used and used != name and used not in earlier and (later := _by_name(env).get(used)):
            yield ENV_ORDER.warning(
                value,
                f"`$({used})` stays as text, because `{used}` comes later in `env`",
                help=f"put `{used}` first",
                also=[(f"`{used}` is set", later)],
            )
    if name.endswith("PATH"):
        spellings = [f"${name}", f"${{{name}}}"]
        if name not in earlier and not sources:
            spellings.append(f"$({name})")
        if own := next((part for part in value.text.split(":") if part in spellings), None):
            message = f"`{own}` stays as text, so the image's `{name}` is replaced and not extended"
            yield UNEXPANDED_VARIABLE.warning(value, message, help="write the whole value out, or set it in a shell")
