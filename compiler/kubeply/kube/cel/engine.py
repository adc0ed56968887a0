"""The CEL library, set up as Kubernetes sets up its own, and what its errors mean."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from functools import cache, lru_cache
from itertools import product
from typing import Any

from cel_expr_python import cel  # type: ignore[import-untyped]

from kubeply.kube.cel.functions import FUNCTIONS, REFUSED
from kubeply.kube.cel.process import TOO_COSTLY, CelLiteral, Evaluation
from kubeply.kube.cel.source import for_library

_EXTENSIONS = "bindings", "lists", "optional", "sets", "strings", "two-var-comprehensions"
# The library never matches a parameter of type `dyn`, so `any` is an overload for each type.
_TYPES = {"string": [cel.Type.STRING], "int": [cel.Type.INT], "bool": [cel.Type.BOOL], "list": [cel.Type.LIST]}
_TYPES["any"] = [getattr(cel.Type, name) for name in ("STRING", "INT", "UINT", "DOUBLE", "BOOL", "LIST", "MAP")]
_TYPES |= {"duration": [cel.Type.DURATION], "timestamp": [cel.Type.TIMESTAMP]}
# Errors that come of the value. Any other may be a gap in the library.
_FAULTS = {
    f"{REFUSED}(.*)": r"\1",
    r"Index error: index=(\S+) size=(\d+)": r"it asks for item \1 of a list of \2",
    r"(?:divide|modulus) by zero": "it divides by zero",
    r"integer overflow": "a number overflows",
    r"optional.none\(\) dereference": "it needs a value that is not set",
    r"cannot convert string to (int|double)": "it meets text that is not a number",
    r"String to Timestamp conversion failed": "it meets text that is not a date and time",
    r"No matching overloads found : _[-+*/%<>=]+_\((string, int64|int64, string)\)": "it meets text, not a number",
}


def outcome_of(expression: str, subject: object) -> Evaluation:
    try:
        if _needs_spelling(subject):
            expression, subject = f"cel.bind(self, dyn({_spell(subject)}), {expression}\n)", None
        result = _compile(expression).eval(data={"self": subject})
        if result.type() == cel.Type.ERROR:
            return _of_error(str(result.value()))
        value = result.value()
        return Evaluation(value if isinstance(value, bool | str) else None)
    except MemoryError:
        return Evaluation(obstacle=TOO_COSTLY)
    except Exception as error:  # the library has no class of its own for them
        return Evaluation(obstacle=_obstacle(str(error)))


def _of_error(message: str) -> Evaluation:
    if absent := re.search(r'Key not found in map : "(.*)"', message):
        return Evaluation(fault=f"it reads `{absent[1]}`, which is not set", lacks=absent[1])
    for pattern, fault in _FAULTS.items():
        if found := re.search(pattern, message):
            return Evaluation(fault=found.expand(fault))
    return Evaluation(obstacle=_obstacle(message))


def _obstacle(message: str) -> str:
    if unknown := re.search("undeclared reference to '(.*?)'", message):
        return f"kubeply does not know `{unknown[1]}`"
    if "Iteration budget" in message:
        return "it takes more than 10,000 steps over lists"
    return re.sub(r"^(?:[A-Z_]+: )+(?:<input>:\S+ )?| \[[A-Z_]+\]$", "", message.partition("\n")[0])


def _needs_spelling(value: object) -> bool:
    if isinstance(value, dict):
        return any(map(_needs_spelling, [*value, *value.values()]))
    if isinstance(value, list):
        return any(map(_needs_spelling, value))
    # The library would cut text short at a NUL.
    return isinstance(value, CelLiteral) or (isinstance(value, str) and "\0" in value)


def _spell(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{_spell(key)}:{_spell(child)}" for key, child in value.items()) + "}"
    if isinstance(value, list):
        return f"[{','.join(map(_spell, value))}]"
    return value.source if isinstance(value, CelLiteral) else json.dumps(value, ensure_ascii=False)


@lru_cache(maxsize=1024)
def _compile(expression: str) -> cel.Expression:
    return _environment().compile(for_library(expression))


@cache
def _environment() -> cel.Env:
    overloads: defaultdict[str, list[Any]] = defaultdict(list)
    for signature, function in FUNCTIONS.items():
        name, *parameters = signature.split()
        for types in product(*(_TYPES[parameter] for parameter in parameters)):
            known = overloads[name.removeprefix(".")]
            known.append(cel.Overload(f"{name}/{len(known)}", cel.Type.DYN, types, name[0] == ".", function))
    return cel.NewEnv(
        config=cel.NewEnvConfigFromYaml(json.dumps({"extensions": [{"name": name} for name in _EXTENSIONS]})),
        variables={"self": cel.Type.DYN},
        functions=[cel.FunctionDecl(name, each) for name, each in overloads.items()],
    )
