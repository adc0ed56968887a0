"""The example platform in profiles/, against golden/."""

from pathlib import Path

from kubeply import Project
from kubeply.testing import golden_test

ROOT = Path(__file__).parent.parent

test_golden = golden_test(__file__, strict=True)


def test_the_platform_uses_every_shipped_type():
    shipped = {path.name.removesuffix(".yaml.j2") for path in (ROOT / "templates").glob("*.yaml.j2")}
    assert len(shipped) >= 14
    assert shipped <= {entry.type for entry in Project(ROOT).entries()}
