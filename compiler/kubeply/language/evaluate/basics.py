"""What expressions have in common, whether or not they need Jinja2, which takes long to load."""

from kubeply.core import codes
from kubeply.language.evaluate.operands import Fault

NAMES = ("vars", "cluster", "task", "workload")
# What a var path that is mentioned looks like: `vars.model.size` is ("model", "size").
Mention = tuple[str, ...]


def as_fault(error: Exception) -> Fault:
    """Whatever parsing or running raised, in the user's terms."""
    if isinstance(error, Fault):
        return error
    if isinstance(error, RecursionError | MemoryError | OverflowError | SyntaxError):
        return Fault("this is nested too deeply, or is too large", code=codes.LIMIT)
    if "not supported between" in str(error):
        return Fault("only two numbers, or two texts, can be put in order", "read a number from text with `| int`")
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
