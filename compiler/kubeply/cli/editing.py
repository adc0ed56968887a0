"""`lsp`, and `build --watch`."""

import gc
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from kubeply import __version__
from kubeply.cli.options import USES_CACHE, DiagnosticsFormat
from kubeply.cli.reporting import Reporter
from kubeply.cli.terminal import count

if TYPE_CHECKING:
    from kubeply.driver.results import Build


def lsp_command(
    stdio: Annotated[
        bool, typer.Option("--stdio", help="Talk over stdin and stdout, as it always does. Some editors pass this.")
    ] = True,
) -> None:
    """Run the language server, for an editor."""
    if find_spec("pygls") is None:
        print("kubeply: error: the language server needs the extra `lsp`", file=sys.stderr)
        print("  help: in a clone of kubeply, run `pip install '.[lsp]'`, which installs kubeply[lsp]", file=sys.stderr)
        raise typer.Exit(1)
    from kubeply.features.lsp import serve

    gc.enable()  # it lives long
    serve(__version__)


def build_on_each_save(
    tasks: Sequence[str],
    directory: Path | None,
    cluster: str | None,
    tracked: bool,
    strict: bool,
    diagnostics: DiagnosticsFormat,
    show: "Callable[[Build], None]",
) -> None:
    from kubeply.core.diagnostics import KubeplyError
    from kubeply.core.workers import in_step
    from kubeply.driver.golden_sync import update_golden
    from kubeply.driver.incremental import Engine
    from kubeply.driver.root import find_root
    from kubeply.features.watching import saves

    with Reporter(diagnostics):
        root = find_root(directory)
    gc.enable()
    engine: Engine | None = None

    def reads() -> set[str]:
        return engine.compiler.project_index.documents.files.data_names if engine else set()

    with suppress(KeyboardInterrupt):
        for _ in saves(root, reads=reads):
            if engine and not engine.refresh(disk=True):
                continue
            engine = engine or Engine(root, tasks, cluster, strict=strict, cache=USES_CACHE.get())
            build = None
            with Reporter(diagnostics) as reporter:
                reporter.root = root
                try:
                    (compilation,) = in_step([engine.build(with_yaml=False)])
                    build = update_golden(engine.compiler, compilation, tasks, cluster, tracked)
                    reporter.add(build.diagnostics)
                except KubeplyError as error:
                    reporter.add(error.diagnostics)
            if build:
                show(build)
            else:
                print("golden/ is left as it was")
            print(f"{count(len(engine.compiled), 'task')} compiled; watching, until Ctrl-C", flush=True)
