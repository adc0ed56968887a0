import pytest

from support.needs import program


@pytest.fixture
def helm():
    return program("helm")
