"""Jinja2, held to kubeply's values: no methods, no silent conversions, and no unmetered work."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NoReturn

from jinja2 import StrictUndefined, Template, TemplateSyntaxError, nodes
from jinja2.parser import Parser
from jinja2.runtime import Context, LoopContext
from jinja2.sandbox import SandboxedEnvironment
from jinja2.visitor import NodeTransformer

from kubeply.core.diagnostics import did_you_mean
from kubeply.core.fields import Path
from kubeply.core.nodes import NOWHERE, Scalar
from kubeply.language.evaluate import functions
from kubeply.language.evaluate.basics import FACTS, NAMES, Mention, not_defined
from kubeply.language.evaluate.operands import (
    ITEM_WORK,
    RUNNING,
    Fault,
    Fields,
    NotDefined,
    collected,
    go_through,
    text_of,
    value_of,
    what,
)

_LOOP_FIELDS = ("index", "index0", "first", "last", "length")
_STATEMENTS = (nodes.Template, nodes.Output, nodes.If, nodes.For, nodes.Assign)
_VERBS = {"Macro": "macro", "AssignBlock": "set` with `endset", "FilterBlock": "filter", "FromImport": "from"}


class _Missing(StrictUndefined, NotDefined):
    """An undefined name. Only `default` and `is defined` can look at it without a fault."""

    __slots__ = ()

    def _fail(self, *_: Any) -> NoReturn:
        owner, name = self._undefined_obj, str(self._undefined_name)
        if not isinstance(owner, Fields):
            raise not_defined(name, NAMES)
        help = did_you_mean(name, owner.node.fields, or_list="use one of") or "define it, or add `| default(...)`"
        raise Fault(f"`{owner.name}.{name}` is not defined".replace("`.", "`"), help)

    __str__ = __bool__ = __iter__ = __len__ = __eq__ = __ne__ = __hash__ = __contains__ = _fail
    __lt__ = __le__ = __gt__ = __ge__ = _fail


def look_up(owner: Any, key: Any) -> Any:
    """`owner.key` and `owner[key]`, which find data and never a method."""
    if isinstance(owner, Fields):
        name = text_of(key)
        if name in owner.node.fields:
            return owner[name]
        missing = _Missing(obj=owner, name=name)
        return missing if name in FACTS.get(owner.name, [name]) else missing._fail()
    if isinstance(owner, _Missing):
        return owner
    if isinstance(owner, LoopContext) and key in _LOOP_FIELDS:
        return getattr(owner, key)
    if isinstance(owner, Sequence) and isinstance(key, int):
        if not -len(owner) <= key < len(owner):
            raise Fault(f"{what(owner)} of length {len(owner)} has no item {key}")
        return owner[key]
    raise Fault(f"{what(owner)} has no `{text_of(key)}`", "values have no methods: use a filter, such as `| lower`")


def _sliced(owner: Any, *bounds: Any) -> Any:
    if not isinstance(owner, Sequence):
        raise Fault(f"{what(owner)} cannot be sliced")
    part = owner[slice(*(None if bound is None else functions.whole(bound) for bound in bounds))]
    RUNNING.get().spend(len(part))
    return part


def _compared(value: Any) -> Any:
    what(value)
    go_through(value)
    return value


def _looped(value: Any, steps: int) -> Sequence[Any]:
    """A loop pays beforehand for the size of its body."""
    items = functions.sequence(value)
    RUNNING.get().labour(len(items) * steps * ITEM_WORK)
    return items


def _taken(value: Any, steps: int) -> bool:
    """A branch pays for its body only when it is taken."""
    if is_taken := functions.boolean(value):
        RUNNING.get().labour(steps * ITEM_WORK)
    return is_taken


def _steps(node: nodes.Node) -> int:
    """Loops and branches pay for their own bodies."""
    children = node.iter_child_nodes(exclude=("body",))
    return (not isinstance(node, nodes.Const | nodes.Name)) + sum(map(_steps, children))


class _Sandbox(SandboxedEnvironment):
    intercepted_binops = frozenset(["+", "-", "*", "/", "//", "%", "**"])
    intercepted_unops = frozenset(["+", "-"])

    def getattr(self, obj: Any, attribute: str) -> Any:
        return look_up(obj, attribute)

    def getitem(self, obj: Any, argument: Any) -> Any:
        return look_up(obj, argument)

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        return functions.calculate(operator, left, right)

    def call_unop(self, context: Context, operator: str, arg: Any) -> Any:
        return functions.calculate(operator, 0, arg)


ENVIRONMENT = _Sandbox(undefined=_Missing, optimized=False, keep_trailing_newline=True)
ENVIRONMENT.globals = {}
ENVIRONMENT.tests = dict(functions.TESTS)
# The guards' names are not identifiers, so no expression can call them.
ENVIRONMENT.filters = {
    **functions.FILTERS,
    "(boolean)": functions.boolean,
    "(collected)": collected,
    "(compared)": _compared,
    "(concatenate)": functions.concatenate,
    "(looped)": _looped,
    "(range)": functions.number_range,
    "(sliced)": _sliced,
    "(spelt)": lambda text: value_of(Scalar(text, float(text), NOWHERE)),
    "(taken)": _taken,
}


def guard(name: str, value: nodes.Expr, *arguments: nodes.Expr) -> nodes.Filter:
    return nodes.Filter(value, f"({name})", list(arguments), [], None, None, lineno=value.lineno)


def _refuse(node: nodes.Node, message: str) -> NoReturn:
    raise TemplateSyntaxError(message, node.lineno)


class Guards(NodeTransformer):
    """Routes through a guard whatever Jinja2 would hand straight to Python."""

    def visit(self, node: nodes.Node, *args: Any, **kwargs: Any) -> Any:
        name = type(node).__name__
        if isinstance(node, nodes.Stmt) and not isinstance(node, _STATEMENTS):
            _refuse(node, f"templates have `if`, `for` and `set`, but not `{_VERBS.get(name, name.lower())}`")
        self.generic_visit(node)
        return self.guarded(node)

    def guarded(self, node: nodes.Node) -> nodes.Node:
        match node:
            case nodes.Filter() | nodes.Test():
                known = functions.FILTERS if isinstance(node, nodes.Filter) else functions.TESTS
                if node.name not in known and node.name != "(spelt)":
                    help = did_you_mean(node.name, known) or "the docs of the language list them"
                    _refuse(node, f"there is no {type(node).__name__.lower()} `{node.name}`; {help}")
            case nodes.Call(node=nodes.Name(name="range"), args=[first, *rest], kwargs=[], dyn_args=None):
                return guard("range", first, *rest)
            case nodes.Call():
                _refuse(node, "only `range` can be called; values have no methods, so use a filter")
            case nodes.Name(name="self" | "_printed_values") | nodes.NSRef():
                _refuse(node, "this name is not defined")
            case nodes.CondExpr(expr2=None):
                _refuse(node, "this `if` has no `else`")
            case nodes.For(recursive=True):
                _refuse(node, "loops cannot be recursive")
            case nodes.For():
                steps = sum(map(_steps, node.body))
                if node.test:
                    node.test = guard("taken", node.test, nodes.Const(steps))  # type: ignore[arg-type]
                    steps = _steps(node.test)
                node.iter = guard("looped", node.iter, nodes.Const(steps))  # type: ignore[arg-type]
            case nodes.Const(value=int() | float() as number) if not abs(number) <= functions.LARGEST:
                _refuse(node, "this number has more than 100 digits")
            case nodes.Const(value=str(text)) if any("\ud800" <= character <= "\udfff" for character in text):
                _refuse(node, "this escape is half of a surrogate pair; write the character itself")
            case nodes.If():
                node.test = guard("taken", node.test, nodes.Const(sum(map(_steps, node.body))))  # type: ignore[arg-type]
            case nodes.CondExpr():
                node.test = guard("boolean", node.test)
            case nodes.And():
                node.left, node.right = guard("boolean", node.left), guard("boolean", node.right)
            case nodes.Not():
                node.node = guard("boolean", node.node)
            case nodes.Compare() | nodes.Operand():
                node.expr = guard("compared", node.expr)
            case nodes.Concat():
                return guard("concatenate", *node.nodes)
            case nodes.List() | nodes.Dict() | nodes.Tuple(ctx="load"):
                return guard("collected", node)
            case nodes.Getitem(arg=nodes.Slice(start=start, stop=stop, step=step)):
                return guard("sliced", node.node, *(bound or nodes.Const(None) for bound in (start, stop, step)))
        return node


def compile_tree(tree: nodes.Template, guards: Guards) -> Template:
    guarded = guards.visit(tree)
    guarded.set_environment(ENVIRONMENT)
    return ENVIRONMENT.from_string(guarded)


class SpellingParser(Parser):
    """Keeps the spelling of a literal such as `1.10`, which Jinja2's lexer turns into a float."""

    def __init__(self, source: str, state: str | None = None) -> None:
        super().__init__(ENVIRONMENT, source, state=state)
        tokens = ENVIRONMENT.lexer.tokeniter(source, None, None, state)
        self._floats = (text for _, kind, text in tokens if kind == "float")

    def parse_primary(self, *args: Any, **kwargs: Any) -> nodes.Expr:
        token = self.stream.current
        node = super().parse_primary(*args, **kwargs)
        if token.type != "float":
            return node
        text = next(self._floats)
        return guard("spelt", nodes.Const(text, lineno=node.lineno)) if float(text) <= functions.LARGEST else node


def parse_expression(source: str) -> nodes.Template:
    """A template that sets `result` to the expression's value."""
    parser = SpellingParser(source, state="variable")
    expression = parser.parse_expression()
    if not parser.stream.eos:
        raise TemplateSyntaxError(f"unexpected `{parser.stream.current.value}`", 1)
    return nodes.Template([nodes.Assign(nodes.Name("result", "store"), expression, lineno=1)], lineno=1)


def run_expression(template: Template, names: Mapping[str, Any]) -> Any:
    context = template.new_context(dict(names), shared=True)
    for _ in template.root_render_func(context):
        pass
    return context.vars["result"]


def mentions_in(node: nodes.Node, below: Mention = ()) -> Iterator[Mention]:
    """The paths into `vars` that a parsed expression or template names."""
    match node:
        case nodes.Name(name="vars"):
            yield below
        case nodes.Getattr():
            yield from mentions_in(node.node, (node.attr, *below))
        case nodes.Getitem(arg=nodes.Const(value=str(key))):
            yield from mentions_in(node.node, (key, *below))
        case _:
            for child in node.iter_child_nodes():
                yield from mentions_in(child)


def free_names(tree: nodes.Node) -> dict[str, int]:
    """Those that it reads and never sets, each with its line."""
    names = list(tree.find_all(nodes.Name))
    own = {"range", "loop", *(name.name for name in names if name.ctx != "load")}
    return {name.name: name.lineno for name in reversed(names) if name.name not in own}


def paths_in(node: nodes.Node, below: Path = (), compared: Sequence[str] = ()) -> Iterator[tuple[Path, Sequence[str]]]:
    """Each value that an expression names, as far as it is spelt out, with the texts that it is compared with."""
    match node:
        case nodes.Name(ctx="load") if node.name != "range":
            yield (node.name, *below), compared
        case nodes.Getattr():
            yield from paths_in(node.node, (node.attr, *below), compared)
        case nodes.Getitem(arg=nodes.Const(value=str() | int() as key)):
            yield from paths_in(node.node, (key, *below), compared)
        case nodes.Compare(ops=[nodes.Operand(op="eq" | "ne" | "in" | "notin") as right]):
            for one, other in ((node.expr, right.expr), (right.expr, node.expr)):
                is_whole = right.op in ("eq", "ne") or isinstance(other, nodes.List | nodes.Tuple)
                values = getattr(other, "items", [other]) if is_whole else ()
                yield from paths_in(one, (), [str(each.value) for each in values if isinstance(each, nodes.Const)])
        case _:
            for child in node.iter_child_nodes():
                yield from paths_in(child)


class SyntaxFault(Fault):
    def __init__(self, error: TemplateSyntaxError) -> None:
        super().__init__(str(error.message).replace("end of template", "the end").removesuffix("."))
        self.line = error.lineno


@contextmanager
def parsing() -> Iterator[None]:
    try:
        yield
    except TemplateSyntaxError as error:
        raise SyntaxFault(error) from None
