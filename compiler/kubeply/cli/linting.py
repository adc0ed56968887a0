"""`lint`."""

from typing import Annotated

import typer

from kubeply.cli.options import Diagnostics, DiagnosticsFormat, Directory, Strict, complete_cluster
from kubeply.cli.reporting import Reporter
from kubeply.cli.terminal import count, visible
from kubeply.core.diagnostics import KubeplyError


def lint_command(
    paths: Annotated[list[str], typer.Argument(metavar="PATH...", help="Files, folders, or - for standard input.")],
    directory: Directory = None,
    cluster: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Check against this Cluster.", autocompletion=complete_cluster),
    ] = None,
    kubernetes: Annotated[str | None, typer.Option(metavar="VERSION", help="By default, the newest known.")] = None,
    operators: Annotated[
        list[str] | None, typer.Option("--operator", metavar="NAME=VERSION", help="By default, the newest known.")
    ] = None,
    crds: Annotated[list[str] | None, typer.Option(metavar="PATH", help="A file or folder of CRDs.")] = None,
    inventory: Annotated[
        list[str] | None,
        typer.Option(metavar="PATH", help="A file, folder or glob of what the cluster holds: Nodes, quotas, accounts."),
    ] = None,
    allow: Annotated[list[str] | None, typer.Option(metavar="CODE", help="Do not report this code.")] = None,
    strict: Strict = False,
    diagnostics: Diagnostics = DiagnosticsFormat.text,
) -> None:
    """Run the checks on any manifests, with no project needed."""
    from kubeply.driver.report import has_errors
    from kubeply.features.linting import BadOption, lint_paths

    with Reporter(diagnostics) as reporter:
        try:
            linted = lint_paths(
                paths,
                cluster=cluster,
                root=directory,
                kubernetes=kubernetes,
                operators=dict(map(_operator, operators or ())),
                crds=crds or (),
                inventory=inventory or (),
                allow=[code.strip() for codes in allow or () for code in codes.split(",")],
            )
        except BadOption as error:
            raise typer.BadParameter(visible(str(error))) from None
        if has_errors(linted.diagnostics, strict):
            raise KubeplyError(linted.diagnostics)
        reporter.add(linted.diagnostics)
    print(f"checked {count(linted.objects, 'object')} in {count(linted.files, 'file')}")


def _operator(text: str) -> tuple[str, str]:
    name, equals, version = text.partition("=")
    if not equals:
        message = f"`{visible(text)}` is not of the form NAME=VERSION, such as kuberay=1.4.2"
        raise typer.BadParameter(message, param_hint="--operator")
    return name, version
