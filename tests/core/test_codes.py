import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def script():
    return runpy.run_path(str(ROOT / "scripts/generate_codes.py"))


def test_the_page_is_what_the_declarations_say(script):
    assert script["PAGE"].read_text(encoding="utf-8") == script["page"](), "run scripts/generate_codes.py"


def test_no_declaration_is_missed(script):
    sources = (path.read_text(encoding="utf-8") for path in (ROOT / "compiler").rglob("*.py"))
    declared = [name for source in sources for name in re.findall(r'\bCode\(\s*"([^"]+)"', source)]
    assert sorted(declared) == [code.name for code in script["every_code"]()]


def test_each_code_is_named_and_explained_alike(script):
    for code in script["every_code"]():
        assert re.fullmatch("[a-z][a-z0-9]*(-[a-z0-9]+)*", code.name)
        assert code.versions, code.name
        for text in (code.trigger, code.effect, code.fix):
            assert text.endswith("."), code.name
            assert text.count("`") % 2 == 0, code.name
