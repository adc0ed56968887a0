import os
import shutil

import pytest


def unavailable(reason):
    """Skips a test that needs more than `make test` sets up. In CI, where all of it is installed, fails it."""
    if os.environ.get("KUBEPLY_REQUIRE"):
        pytest.fail(reason)
    pytest.skip(reason)


def program(name):
    return shutil.which(name) or unavailable(f"{name} is not on PATH")
