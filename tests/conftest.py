import itertools
import os
import shutil
from pathlib import Path

import pytest

from support.apiserver import PROGRAMS, running_apiserver
from support.needs import unavailable
from support.workspace import Workspace

_CACHES = itertools.count()
os.environ["KUBEPLY_NO_CACHE"] = "1"  # outside a test, as while tests are collected


@pytest.fixture(scope="session")
def shared():
    """The folder of operators' real CRDs and samples, which is no part of this repository."""
    folder = os.environ.get("KUBEPLY_SHARED")
    if not folder:
        unavailable("set KUBEPLY_SHARED to a folder with the operators' CRDs and samples")
    return Path(folder)


@pytest.fixture(scope="session")
def apiserver(tmp_path_factory):
    """A real kube-apiserver on loopback."""
    if missing := [program for program in PROGRAMS if not shutil.which(program)]:
        unavailable(f"no real API server: {', '.join(missing)} not on PATH")
    with running_apiserver(tmp_path_factory.mktemp("apiserver")) as server:
        yield server


@pytest.fixture(autouse=True)
def cache(tmp_path_factory, monkeypatch):
    """The folder of a cache for this test alone."""
    folder = tmp_path_factory.getbasetemp() / f"cache-{next(_CACHES)}"
    monkeypatch.setenv("KUBEPLY_CACHE_DIR", str(folder))
    monkeypatch.delenv("KUBEPLY_NO_CACHE")
    yield folder
    shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path.resolve())
