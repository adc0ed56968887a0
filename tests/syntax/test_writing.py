"""Files are written all or not at all."""

import os

import pytest

from kubeply.core.diagnostics import CompileError
from kubeply.syntax.writing import write_files


def tree(root):
    return {str(path.relative_to(root)): path.is_file() and path.read_bytes() for path in root.rglob("*")}


@pytest.fixture
def root(tmp_path):
    (tmp_path / "project").mkdir()
    for name in ("old", "gone"):
        (tmp_path / "project" / name).write_bytes(b"1")
    return tmp_path / "project"


def test_files_are_made_replaced_and_removed(root):
    (root / "old").chmod(0o750)
    (root / "link").symlink_to("old")
    write_files(root, {"link": b"2", "a/b/new": b"3", "gone": None})
    assert tree(root) == {"old": b"2", "link": b"2", "a": False, "a/b": False, "a/b/new": b"3"}
    assert (root / "old").stat().st_mode & 0o777 == 0o750


@pytest.mark.parametrize("error", [OSError(28, "No space left on device"), KeyboardInterrupt()])
def test_a_failure_half_way_is_taken_back(root, monkeypatch, error):
    before, replace = tree(root), os.replace

    def fail_on_last(aside, path):
        if path.endswith("last"):
            raise error
        replace(aside, path)

    monkeypatch.setattr(os, "replace", fail_on_last)
    with pytest.raises((CompileError, KeyboardInterrupt)):
        write_files(root, {"gone": None, "old": b"2", "a/new": b"3", "last": b"4"})
    assert tree(root) == before


@pytest.mark.parametrize(("name", "cause"), [("old", "exists already"), ("out/new", "leads out of the project")])
def test_nothing_is_overwritten_or_written_outside(root, name, cause):
    (root / "out").symlink_to(root.parent)
    with pytest.raises(CompileError, match=cause):
        write_files(root, {"a/new": b"2", name: b"2"}, only_new=True)
    assert sorted(os.listdir(root)) == ["gone", "old", "out"]
    assert os.listdir(root.parent) == ["project"]
