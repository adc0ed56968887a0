"""The arguments that a workflow or a step passes, and the inputs that they must fill."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from kubeply.core.diagnostics import Finding, describe, did_you_mean, nearest, suggest
from kubeply.core.nodes import ABSENT, Map, Node
from kubeply.operators.workflows.checks.codes import ARGUMENT
from kubeply.operators.workflows.checks.names import value_name_faults

_LOCATIONS = ("s3", "git", "http", "artifactory", "hdfs", "raw", "oss", "gcs", "azure", "plugin")
_FOR_ARGUMENTS = ("configMapKeyRef", "event", "supplied")
_FOR_OUTPUTS = ("path", "jsonPath", "parameter", "expression")


def has_location(artifact: Node) -> bool:
    return any(artifact[key] for key in _LOCATIONS)


def has_value(parameter: Node) -> bool:
    return "value" in parameter or "valueFrom" in parameter


def argument_faults(arguments: Node, *, needs_values: bool) -> Iterator[Finding]:
    yield from value_name_faults(arguments)
    for parameter in (each for each in arguments["parameters"] if type(each) is Map):
        value, source, choices = parameter["value"], parameter["valueFrom"], parameter["enum"]
        if needs_values and not has_value(parameter):
            message = f"the argument {describe(parameter['name'])} has no value"
            yield ARGUMENT.error(parameter, message, help="add `value`", lacks=["value"])
        if source.is_set and (any(source[key] for key in _FOR_OUTPUTS) or not any(k in source for k in _FOR_ARGUMENTS)):
            message = "an argument's `valueFrom` takes only `configMapKeyRef`, `supplied` or `event`"
            yield ARGUMENT.error(source, message, help='to pass an output on, write `value: "{{...}}"`')
        texts = [each.text for each in choices]
        if texts and value.is_set and value.text not in texts and "{{" not in value.text:
            help = did_you_mean(value.text, texts, or_list="choose from")
            yield ARGUMENT.error(value, f"{describe(value)} is not in this parameter's `enum`", help=help)
    for artifact in (each for each in arguments["artifacts"] if type(each) is Map):
        if artifact["from"] and artifact["fromExpression"]:
            yield ARGUMENT.error(artifact["fromExpression"], "this artifact also has `from`", help="remove one")
        elif not (artifact["from"] or has_location(artifact)):
            message = f"the artifact {describe(artifact['name'])} comes from nowhere"
            yield ARGUMENT.error(artifact, message, help="add `from`, or a location such as `s3`", lacks=["from"])


def unsupplied(template: Node, caller: Node, arguments: Sequence[Node]) -> Iterator[Finding]:
    """The inputs that `caller` leaves empty. Of `arguments`, the first that names an input decides."""
    for key, what in (("parameters", "parameter"), ("artifacts", "artifact")):
        passed = {each["name"].text: each for holder in reversed(arguments) for each in holder[key]}
        inputs = {each["name"].text: each for each in template["inputs"][key] if each["name"].text}
        spare = {name: each for name, each in passed.items() if name not in inputs}
        for name, wanted in inputs.items():
            argument = passed.get(name, ABSENT)
            if _is_filled(wanted, argument) if what == "parameter" else _is_found(wanted, argument):
                continue
            message = f"the input {what} `{name}` gets no value here"
            also = [("it is declared", wanted)]
            if slip := nearest(name, spare):
                yield ARGUMENT.error(spare[slip]["name"], message, help=suggest(name), also=also)
            else:
                way = "give it a `default`" if what == "parameter" else "make it `optional`"
                yield ARGUMENT.error(
                    argument or caller, message, help=f"pass it in `arguments.{key}`, or {way}", also=also
                )


def _is_filled(parameter: Node, argument: Node) -> bool:
    """An argument hides the input's default, even if it has no value itself."""
    given = argument if argument.is_set else parameter
    is_default = given is parameter and "default" in parameter
    return is_default or "value" in given or "configMapKeyRef" in given["valueFrom"]


def _is_found(artifact: Node, argument: Node) -> bool:
    return argument.is_set or bool(artifact["optional"]) or has_location(artifact)
