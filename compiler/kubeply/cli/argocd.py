"""`argocd apps`, `health`, `plugin` and `generate`."""

import os
import sys
from typing import Annotated

import typer

from kubeply.cli.options import Cluster, Diagnostics, DiagnosticsFormat, Directory, Jobs, Strict, with_no_cache
from kubeply.cli.reporting import Reporter

argocd_command = typer.Typer(
    help="Print what Argo CD needs: Applications, health checks, a plugin.", no_args_is_help=True, rich_markup_mode=None
)


@argocd_command.command()
@with_no_cache
def apps(
    repository: Annotated[
        str | None, typer.Option("--repo", metavar="URL", help="The repository. By default, the Cluster's argocd.repo.")
    ] = None,
    root: Annotated[bool, typer.Option("--root", help="Print the Application that syncs golden/_apps/.")] = False,
    project: Annotated[str | None, typer.Option(metavar="NAME", help="The root Application's Argo CD project.")] = None,
    directory: Directory = None,
    cluster: Cluster = None,
    strict: Strict = False,
    diagnostics: Diagnostics = DiagnosticsFormat.text,
    jobs: Jobs = None,
) -> None:
    """Print an Application for each folder of golden/."""
    with Reporter(diagnostics) as reporter:
        found = reporter.project(directory, strict=strict, jobs=jobs).applications(
            repository, cluster=cluster, root=root, project=project
        )
        reporter.add(found.diagnostics)
    sys.stdout.write(found.yaml)


@argocd_command.command()
def health(directory: Directory = None) -> None:
    """Print health checks for the kinds that Argo CD has none for, as a patch for argocd-cm."""
    from kubeply.features.argocd import health_checks

    print("# A patch. Applying it would drop the other settings, so use:")
    print("#   kubectl patch configmap argocd-cm --namespace argocd --patch-file FILE")
    _print({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "argocd-cm"}, "data": health_checks()})


@argocd_command.command()
def plugin(directory: Directory = None) -> None:
    """Print the plugin.yaml of the config management plugin."""
    from kubeply.features.argocd.plugin import plugin_config

    _print(plugin_config())


@argocd_command.command()
def generate(directory: Directory = None, diagnostics: Diagnostics = DiagnosticsFormat.text) -> None:
    """Print the manifests that ARGOCD_APP_PARAMETERS selects. The plugin runs this."""
    from kubeply.features.argocd import plugin

    with Reporter(diagnostics) as reporter:
        compilation = plugin.generate(str(directory) if directory else None, os.environ.get(plugin.VARIABLE, ""))
        reporter.add(compilation.diagnostics)
    sys.stdout.write(compilation.yaml)


def _print(manifest: object) -> None:
    from kubeply.core.nodes import node_of
    from kubeply.syntax.emit import emit

    sys.stdout.write(emit(node_of(manifest)))
