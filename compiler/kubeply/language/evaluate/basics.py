"""What expressions have in common, whether or not they need Jinja2, which takes long to load."""

from collections.abc import Iterable

from kubeply.core import codes
from kubeply.core.diagnostics import did_you_mean
from kubeply.language.evaluate.operands import Fault

NAMES = ("vars", "cluster", "task", "workload")
# The names whose keys are fixed, so that any other key is a fault even under `default`.
FACTS = {"cluster": ("name", "kubernetes", "operators"), "task": ("name",), "workload": ("name",)}
# What a var path that is mentioned looks like: `vars.model.size` is ("model", "size").
Mention = tuple[str, ...]


def not_defined(name: str, known: Iterable[str]) -> Fault:
    help = did_you_mean(name, known) or f"a var is written `vars.{name}`, and text in quotes"
    return Fault(f"`{name}` is not defined", help)


def as_fault(error: Exception) -> Fault:
    """Whatever parsing or running raised, in the user's terms."""
    if isinstance(error, Fault):
        return error
    if isinstance(error, RecursionError | MemoryError | OverflowError | SyntaxError):
        return Fault("this is nested too deeply, or is too large", code=codes.LIMIT)
    if "not supported between" in str(error):
        return Fault(
            "only two numbers, or two strings, can be compared with `<` or `>`", "read a number from text with `| int`"
        )
    return Fault("an operator or filter here was given values that it cannot work with")


# What Python raises for a wrong operand or argument, beside what kubeply raises on purpose.
FAULTS = (
    Fault,
    TypeError,
    ValueError,
    LookupError,
    ArithmeticError,
    RecursionError,
    MemoryError,
    SyntaxError,
)
