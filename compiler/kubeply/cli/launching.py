"""The options of a launch, which every command that takes them gets from here."""

import functools
import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from kubeply.language.launch import Launch


def _of_the_form(form: str) -> Callable[[list[str] | None], list[str] | None]:
    def checked(texts: list[str] | None) -> list[str] | None:
        for text in texts or ():
            if "=" not in text:
                raise typer.BadParameter(f"{text!r} is not of the form {form}")
        return texts

    return checked


def _repeated(flag: str, form: str, help: str) -> Any:
    callback = _of_the_form(form) if "=" in form else None
    return Annotated[list[str] | None, typer.Option(flag, metavar=form, callback=callback, help=help)]


# By their keywords in Python.
_OPTIONS = {
    "settings": _repeated("--set", "FIELD=VALUE", "The highest layer. The value is YAML."),
    "layers": _repeated("--layer", "FILE", "A file with a layer's keys, applied above the overlays."),
    "matrix": _repeated("--matrix", "VAR=[A, B]", "One launch for each combination."),
    "run": Annotated[
        str | None, typer.Option("--run", metavar="ID", help="Add -ID to the workload's name, and label the run.")
    ],
    "manifests": _repeated("--from", "PATH", "In place of TASK: these manifests, or - for standard input."),
}


def with_launch(command: Callable[..., None]) -> Callable[..., None]:
    """Puts the options in the place of the command's parameter `launch`, which gets them as keywords for `Project`."""

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        given = {name: arguments.pop(name) for name in _OPTIONS}
        launch: Launch = {name: value for name, value in given.items() if value not in (None, [])}  # type: ignore[assignment]
        command(**arguments, launch=launch)

    parameters: list[inspect.Parameter] = []
    for each in inspect.signature(command).parameters.values():
        if each.name == "launch":
            parameters += (each.replace(name=name, annotation=kind, default=None) for name, kind in _OPTIONS.items())
        else:
            parameters.append(each)
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run
