"""The generated pages are what the source says, and with the hand-written ones they leave nothing public out."""

import re
import runpy
from pathlib import Path

import pytest

import kubeply

ROOT = Path(__file__).parent.parent
SCRIPT = runpy.run_path(str(ROOT / "scripts/generate_reference.py"))


def read(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


@pytest.mark.parametrize("name", SCRIPT["PAGES"])
def test_a_generated_page_is_up_to_date(name):
    assert read(name) == SCRIPT["page"](name), "run scripts/generate_reference.py"


def test_each_promised_flag_is_under_its_command():
    sections = dict(re.findall(r"(?ms)^## `?(.+?)`?$(.*?)(?=^## |\Z)", read("commands.md")))
    flags = re.findall(r"(?m)^kubeply ([a-z ]*?) ?(--[\w-]+|-C)$", (ROOT / "tests/promises.txt").read_text())
    assert ("argocd apps", "--repo") in flags
    for command, flag in flags:
        assert re.search(rf"[`\[ ]{flag}(?![\w-])", sections[command or "Without a command"]), (command, flag)


def test_every_public_python_name_is_described():
    text = read("api.md") + read("functions.md")
    names = [*kubeply.__all__, *(name for name in vars(kubeply.Project) if not name.startswith("_"))]
    assert [name for name in names if not re.search(rf"`(Project\.)?{name}[`(]", text)] == []
