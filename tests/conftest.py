import os
import shutil
from pathlib import Path

import pytest

from support.apiserver import PROGRAMS, running_apiserver
from support.needs import unavailable
from support.workspace import Workspace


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


@pytest.fixture(scope="session", autouse=True)
def cache(tmp_path_factory):
    """All tests share one, so that a result which is wrongly taken for another project's shows."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KUBEPLY_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        patch.delenv("KUBEPLY_NO_CACHE", raising=False)
        yield


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path.resolve())
