"""Snapshot tests of a project, with `golden/` itself as syrupy's store. It needs the `testing` extra."""

from __future__ import annotations

import io
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stderr, suppress
from pathlib import Path
from typing import Any, ClassVar, NoReturn

import pytest
from syrupy.assertion import SnapshotAssertion
from syrupy.data import SnapshotCollection, SnapshotCollections
from syrupy.extensions.base import AbstractSyrupyExtension

from kubeply.cli.reporting import Reporter
from kubeply.core.diagnostics import Diagnostic, KubeplyError
from kubeply.driver.cache.store import open_store
from kubeply.driver.golden import GOLDEN, Extent, FileChange, Golden, drift, slot_of
from kubeply.driver.golden_sync import for_files
from kubeply.driver.opening import open_project
from kubeply.driver.report import diagnosed, refusals
from kubeply.driver.results import Rendering
from kubeply.driver.root import find_root
from kubeply.language.documents.files import Files
from kubeply.syntax.writing import lock_directory

__all__ = ["golden_test"]

_LEFT_OVERS = "left-overs"


def golden_test(path: str | os.PathLike[str], *, strict: bool = False) -> Callable[..., None]:
    """A pytest test for each cluster and task of the nearest project upward from `path`, and one for left-over files.

    `pytest --snapshot-update` writes what `kubeply build` would. With `strict`, warnings fail the tests too.
    """
    suite = _Suite(Path(os.path.abspath(path)), strict)

    @pytest.mark.parametrize("rendering", [*suite.names(), _LEFT_OVERS])
    def test_golden(rendering: str, snapshot: SnapshotAssertion, pytestconfig: pytest.Config) -> None:
        if suite.errors:
            suite.fail_for_errors(rendering)
        elif rendering == _LEFT_OVERS:
            suite.check_left_overs(pytestconfig)
        else:
            suite.compare(suite.renderings[rendering], snapshot)

    return test_golden


class _Suite:
    """A project, compiled once as the tests are collected. Its errors wait for the tests, so that collection ends."""

    def __init__(self, start: Path, strict: bool) -> None:
        start = start if start.is_dir() else start.parent
        self.root = str(next((each for each in (start, *start.parents) if (each / "profiles").is_dir()), start))
        self.renderings: dict[str, Rendering] = {}
        self.changes: dict[str, FileChange] = {}
        self.strays: Sequence[Diagnostic] = ()
        self.errors: Sequence[Diagnostic] = ()
        try:
            (files := Files(root := find_root(self.root))).read_layers()
            compiler = self.compiler = open_project(root, files, open_store(), strict)
            compilation = compiler.compile(*compiler.select(None, None))
            renderings = compilation.files
            self.renderings = {f"{each.cluster}/{each.task}": each for each in renderings}
            with refusals():
                golden = Golden(self.root)
                compiler.judge(for_files(compiler, compilation, Extent(), golden)[0].diagnostics)
                self.changes = {each.path: each for each in golden.changes(renderings, Extent())}
                self.strays = diagnosed(golden.strays(renderings, Extent())) if strict else []
        except KubeplyError as error:
            self.errors = error.diagnostics

    def names(self) -> list[str]:
        """CLUSTER/TASK of each test. Where nothing compiles, `golden/` tells them, so that `-k` still finds them."""
        names = set(self.renderings)
        if self.errors and not names:
            with suppress(KubeplyError), refusals():
                for path, _ in Golden(self.root).own_files():
                    names.add("/".join(slot_of(path)[:2]))
        return sorted(names)

    def fail_for_errors(self, name: str) -> NoReturn:
        if own := [each for each in self.errors if name == _LEFT_OVERS or name in each.affects]:
            _fail(own)
        first = next((each for each in self.errors if each.severity == "error"), self.errors[0])
        pytest.fail(f"not compared, since the project does not build: {first}", pytrace=False)

    def compare(self, rendering: Rendering, snapshot: SnapshotAssertion) -> None:
        new = rendering.text.encode(errors="replace")
        change = self.changes.get(rendering.path, FileChange(rendering.path, new, new))
        store = type("GoldenFile", (_GoldenFile,), {"root": self.root, "rendering": rendering, "stored": change.old})
        if new != snapshot.use_extension(store):
            _fail(self.compiler.without_secrets(diagnosed([drift(change)])))

    def check_left_overs(self, config: pytest.Config) -> None:
        if self.strays:
            _fail(self.strays)
        if not (gone := [change for change in self.changes.values() if change.new is None]):
            return
        is_updating = config.getoption("update_snapshots")
        constraints = ["no_cleanup" if is_updating else "warn_unused_snapshots", "disable_unused_snapshots"]
        if any(config.getoption(wish, False) for wish in constraints):
            pytest.skip(f"left over, and kept as asked: {', '.join(change.path for change in gone)}")
        if not is_updating:
            _fail(diagnosed(map(drift, gone)))
        with _writing(self.root) as golden:
            golden.apply([FileChange(path, old, None) for path, old in golden.own_files(each.path for each in gone)])


class _GoldenFile(AbstractSyrupyExtension):
    """One rendering's file. Only kubeply's own writer touches `golden/`, since only it knows whose a file is."""

    root: ClassVar[str]
    rendering: ClassVar[Rendering]
    stored: ClassVar[bytes | None]
    write_immediately = True

    def serialize(self, data: Any, **_: Any) -> bytes:
        return bytes(data)

    @classmethod
    def get_location(cls, **_: Any) -> str:
        # No file has this name. Given the real one, syrupy would remove any FILE.tmp and FILE.lock beside it.
        return os.path.join(cls.root, GOLDEN, ".kubeply-snapshots")

    @classmethod
    def matches_test_location(cls, **_: Any) -> bool:
        return True

    def read_snapshot_data_from_location(self, **_: Any) -> bytes | None:
        return self.stored

    @classmethod
    def write_snapshot_collection(cls, **_: Any) -> None:
        with _writing(cls.root) as golden:
            golden.apply(golden.changes([cls.rendering]))

    # syrupy deletes whatever it discovers and no test used, so it is shown nothing: left-overs have their own test.
    def discover_snapshots(self, **_: Any) -> SnapshotCollections:
        return SnapshotCollections()

    def read_snapshot_collection(self, *, snapshot_location: str) -> SnapshotCollection:
        return SnapshotCollection(location=snapshot_location)

    def delete_snapshots(self, **_: Any) -> None:
        pass


@contextmanager
def _writing(root: str) -> Iterator[Golden]:
    try:
        with lock_directory(root), refusals():
            yield Golden(root)
    except KubeplyError as error:
        _fail(error.diagnostics)


def _fail(diagnostics: Iterable[Diagnostic]) -> NoReturn:
    """Fails the test in the words of the command line."""
    with redirect_stderr(io.StringIO()) as text, Reporter() as reporter:
        reporter.add(diagnostics)
    raise pytest.fail.Exception(text.getvalue(), pytrace=False) from None
