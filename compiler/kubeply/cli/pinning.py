"""`pin`."""

from typing import Annotated

import typer

from kubeply.cli.options import Diagnostics, DiagnosticsFormat, Directory, Jobs, Strict, complete_cluster
from kubeply.cli.reporting import Reporter
from kubeply.cli.terminal import count, visible

Images = Annotated[
    list[str] | None,
    typer.Argument(metavar="[IMAGE:TAG]...", help="Tags or digests. With --from, just the images; by default, all."),
]
Into = Annotated[
    list[str],
    typer.Option(
        "--cluster",
        metavar="NAME",
        help="The cluster whose overlay to write to. Name all that share the overlay.",
        autocompletion=complete_cluster,
    ),
]
From = Annotated[
    str | None,
    typer.Option(
        "--from", metavar="CLUSTER", help="Take the tags that this cluster runs.", autocompletion=complete_cluster
    ),
]


def pin_command(
    cluster: Into,
    images: Images = None,
    from_cluster: From = None,
    directory: Directory = None,
    strict: Strict = False,
    diagnostics: Diagnostics = DiagnosticsFormat.text,
    jobs: Jobs = None,
) -> None:
    """Write image tags into a cluster's overlay, and build."""
    if not images and from_cluster is None:
        raise typer.BadParameter("name an image with its tag, or a cluster with --from", param_hint="IMAGE:TAG")
    with Reporter(diagnostics) as reporter:
        project = reporter.project(directory, strict=strict, jobs=jobs)
        pinned = project.pin(images or (), cluster=cluster, from_cluster=from_cluster)
        reporter.add(pinned.diagnostics)
    for image, version in pinned.images.items():
        change = (
            f"{', '.join(pinned.changed[image])} → {version}" if image in pinned.changed else f"runs {version} already"
        )
        print(visible(f"{', '.join(cluster)}: {image} {change}"))
    if not pinned.images:
        print(f"nothing to promote: the tasks that `{from_cluster}` runs have its tags already")
    if pinned.file in pinned.written:
        print(visible(f"wrote {pinned.file}"))
    print(f"golden/: {count(sum(path != pinned.file for path in pinned.written), 'file')} written")
