"""Finds a project's folder."""

from __future__ import annotations

import os

from kubeply.core import codes
from kubeply.core.nodes import COMMAND_LINE
from kubeply.driver.report import failure


def find_root(start: str | os.PathLike[str] | None = None) -> str:
    """`start` itself or, with none, the nearest folder from here upward that has a `profiles/`."""
    folder = os.path.abspath(start if start is not None else os.curdir)
    while not os.path.isdir(os.path.join(folder, "profiles")):
        if start is not None or folder == os.path.dirname(folder):
            where = (
                f"`{os.fspath(start)}` has no" if start is not None else "neither this folder nor any above it has a"
            )
            help = "name a project with `-C DIR`, or start one with `kubeply init`"
            raise failure(codes.FILE_ACCESS.error(COMMAND_LINE, f"{where} `profiles/` folder", help=help))
        folder = os.path.dirname(folder)
    return folder


def path_in_checkout(root: str) -> str | None:
    """From the top of the git checkout to the project, or None outside a checkout."""
    top = root = os.path.realpath(root)
    while not os.path.exists(os.path.join(top, ".git")):
        if top == os.path.dirname(top):
            return None
        top = os.path.dirname(top)
    return os.path.relpath(root, top).replace(os.sep, "/")
