"""The manual is true: its examples run, its links resolve, and it stays short.

Each page runs from top to bottom in a scratch folder, with one shell.

- A fenced block whose first line is a comment holding only a relative path is written to that file.
- In a `console` block each `$ command` is run, and must print the lines below it. A line `...` stands for any lines,
  and no lines for any output. It must succeed, unless the lines hold `error[` or it ends in `# fails`.
- The `python` blocks of docs/api.md, docs/launching.md and the recipes are run, in one namespace a page.
- `<!-- example: new -->` starts an empty folder, and `<!-- example: platform -->` a copy of profiles/ and golden/.
- `<!-- not run: REASON -->` skips the next block, and `<!-- needs: PROGRAM -->` the rest of the page without it.
"""

import os
import re
import runpy
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import textwrap
import threading
from contextlib import chdir, closing
from pathlib import Path

import pytest

from kubeply.language.evaluate.functions import FILTERS, TESTS
from support import needs

ROOT = Path(__file__).parent.parent
PAGES = ["README.md", *sorted(path.relative_to(ROOT).as_posix() for path in (ROOT / "docs").rglob("*.md"))]
SITE = runpy.run_path(str(ROOT / "scripts/build_site.py"))
RUNS_PYTHON = ("docs/api.md", "docs/launching.md", "docs/recipes/")
FENCE = r"^(?P<indent> *)(?P<fence>`{3,})(?P<language>\w*)\n(?P<body>(?s:.*?))^(?P=indent)(?P=fence)$"
MARKER = r"^ *<!-- (?P<marker>example|not run|needs): (?P<argument>.+?) -->$"
FILE_NAME = r"(?:#|\{#) ((?!/)[\w./-]*[./][\w.-]*\w)(?: #\})?\n"
# A command goes on past a backslash, and through a here-document.
COMMAND = r"(?m)^\$ ((?:.*\\\n)*(?:.*<<-?\s*['\"]?(\w+)['\"]?.*\n(?:.*\n)*?\2$|.*))\n((?:(?!\$ ).*\n)*)"
END = "--- end of command ---"


class Shell:
    def __init__(self, parent):
        self.folder = Path(tempfile.mkdtemp(dir=parent)).resolve()
        env = {name: value for name, value in os.environ.items() if not name.startswith(("PYTEST_", "GIT", "KUBE"))}
        env |= {f"GIT_{who}_{what}": "docs" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}
        env |= {
            "PATH": os.path.dirname(sys.executable) + os.pathsep + env["PATH"],
            "HOME": tempfile.mkdtemp(dir=parent),  # so that no example sees the reader's own git or kubectl settings
            "COLUMNS": "120",
            "LC_ALL": "C",
        }
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
        self.process = subprocess.Popen(["bash"], cwd=self.folder, env=env, start_new_session=True, **pipes)

    def run(self, command):
        """The exit status, and stdout and stderr together."""
        script = f'eval {shlex.quote(command)} </dev/null 2>&1; printf "\\n{END}\\n%s %s\\n" $? "$PWD"'
        print(script, file=self.process.stdin, flush=True)
        watchdog = threading.Timer(300, os.killpg, [self.process.pid, signal.SIGKILL])
        watchdog.start()
        try:
            lines = []
            while (line := self.process.stdout.readline()) not in (END + "\n", ""):
                lines.append(line)
        finally:
            watchdog.cancel()
            watchdog.join()
        assert line, f"`{command}` hung, or ended the shell"
        status, folder = self.process.stdout.readline().rstrip("\n").split(" ", 1)
        self.folder = Path(folder)
        return int(status), "".join(lines)

    def close(self):
        self.process.communicate()


def matches(shown, output):
    def lines(text):
        return [line.rstrip() for line in text.rstrip().split("\n")]

    pattern = "".join(r"(?:.*\n)*?" if line.strip() == "..." else re.escape(line) + "\n" for line in lines(shown))
    return not shown.strip() or bool(re.fullmatch(pattern, "\n".join(lines(output)) + "\n"))


class Page:
    def __init__(self, name, text, scratch):
        self.name, self.text, self.scratch = name, text, scratch
        self.shell = Shell(scratch)
        self.namespace = {}

    def run(self):
        is_skipping = False
        for found in re.finditer(f"{FENCE}|{MARKER}", self.text, re.MULTILINE):
            line = self.text.count("\n", 0, found.start()) + 1
            if found["marker"] == "example":
                self.start(found["argument"], line)
            elif found["marker"] == "needs":
                needs.program(found["argument"])
            elif found["fence"] and not is_skipping:
                self.block(found["language"], textwrap.dedent(found["body"]), line + 1)
            is_skipping = found["marker"] == "not run"

    def start(self, example, line):
        assert example in ("new", "platform"), f"{self.name}:{line}: there is no example `{example}`"
        self.shell.close()
        self.shell = Shell(self.scratch)
        for folder in ("profiles", "golden") if example == "platform" else ():
            shutil.copytree(ROOT / folder, self.shell.folder / folder)

    def block(self, language, body, line):
        if language == "console":
            assert body.startswith("$ "), f"{self.name}:{line}: a console block starts with a command"
            for found in re.finditer(COMMAND, body):
                self.command(found[1], found[3], line + body.count("\n", 0, found.start()))
        elif named := re.match(FILE_NAME, body):
            path = (self.shell.folder / named[1]).resolve()
            assert path.is_relative_to(self.scratch.resolve()), f"{self.name}:{line}: outside the example's folder"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(body)
        elif language == "python" and self.name.startswith(RUNS_PYTHON):
            with chdir(self.shell.folder):  # blank lines make a traceback name the page's own line
                exec(compile("\n" * (line - 1) + body, ROOT / self.name, "exec"), self.namespace)

    def command(self, command, shown, line):
        status, output = self.shell.run(command)
        should_fail = "error[" in shown or command.endswith("# fails")
        if (status != 0) != should_fail or not matches(shown, output):
            pytest.fail(f"{self.name}:{line}: $ {command}\nshown:\n{shown}\nexit {status}, with:\n{output}", False)

    def close(self):
        self.shell.close()


def run_page(name, text, scratch):
    with closing(Page(name, text, scratch)) as page:
        page.run()


@pytest.mark.parametrize("name", PAGES)
def test_examples_run(name, tmp_path):
    run_page(name, (ROOT / name).read_text(), tmp_path)


@pytest.mark.parametrize(
    "example",
    ["$ echo b\na", "$ false", "$ true # fails", "$ echo a; echo b\na", "$ echo a\n...\nb", "$ echo 'error['\nerror["],
)
def test_a_wrong_example_fails_at_its_line(example, tmp_path):
    start = "```yaml\n# a/b.yaml\n```\n\n```console\n$ cd a\n$ cat b.yaml\n# a/b.yaml\n"
    with pytest.raises(pytest.fail.Exception, match=r"^page\.md:9: "):
        run_page("page.md", f"{start}{example}\n```\n", tmp_path)


def prose(path):
    return re.sub(FENCE, lambda found: "\n" * found[0].count("\n"), path.read_text(), flags=re.MULTILINE)


def anchors(path):
    headings = re.findall(r"(?m)^#+ (.+)$", prose(path))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("name", PAGES)
def test_relative_links_resolve(name):
    broken = []
    for number, line in enumerate(prose(ROOT / name).split("\n"), 1):
        for link in re.findall(r'(?:\]\(|(?:src|href)=")(?!\w+:)([^\s)"]+)', re.sub("`[^`]*`", "", line)):
            file, _, anchor = link.partition("#")
            target = (ROOT / name).parent / file if file else ROOT / name
            if not target.exists() or (anchor and target.suffix == ".md" and anchor not in anchors(target)):
                broken.append(f"{name}:{number}: {link}")
    assert not broken


def words(pages):
    """As `wc -w` counts them, in the pages that no script writes."""
    texts = ((ROOT / page).read_text() for page in pages)
    return sum(len(text.split()) for text in texts if not text.startswith("<!-- Generated by "))


def test_the_manual_stays_short():
    assert words(PAGES) <= 35_000


def test_what_a_newcomer_reads_first_stays_short():
    assert words(["README.md", "docs/tutorial.md", "docs/core.md"]) <= 4_000


def test_the_navigation_has_every_page_once_in_four_parts():
    parts = SITE["navigation"]((ROOT / "docs/index.md").read_text())
    assert [title for part in parts for title in part] == ["Start", "Guides", "Reference", "Internals"]
    listed = [f"docs/{file}" for part in parts for pages in part.values() for page in pages for file in page.values()]
    assert sorted(listed) == PAGES[1:]


def test_the_site_holds_the_files_outside_docs_that_a_page_links(tmp_path):
    files = {"docs/a.md": "[p](../profiles) [r](../README.md#top) `[c](../README.md)`"}
    files |= {"README.md": "[a](docs/a.md) `a \\| b`\n| `a \\| b` |", "profiles/b.yaml": "key: '[c](b.yaml)'"}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    site = tmp_path / "site"
    SITE["stage"](tmp_path / "docs/a.md", tmp_path, site)
    assert (site / "a.md").read_text() == (
        "[p](repository/profiles.md) [r](repository/readme-md.md#top) `[c](../README.md)`"
    )
    assert (site / "repository/readme-md.md").read_text() == "[a](../a.md) `a \\| b`\n| `a | b` |"
    assert "(profiles/b-yaml.md)" in (site / "repository/profiles.md").read_text()
    assert files["profiles/b.yaml"] in (site / "repository/profiles/b-yaml.md").read_text()


def test_a_link_to_a_missing_file_stops_the_site(tmp_path):
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs/a.md").write_text("[x](../absent.yaml)")
    with pytest.raises(SystemExit, match=r"docs/a\.md: the link to \.\./absent\.yaml"):
        SITE["build"](tmp_path)


def section(page, heading):
    """The text under a heading, up to the next one."""
    found = re.search(rf"(?ms)^#+ {re.escape(heading)}$(.*?)(?=^##|\Z)", (ROOT / page).read_text())
    assert found, f"{page} has no heading `{heading}`"
    return found[1]


@pytest.mark.parametrize(("heading", "functions"), [("Filters", FILTERS), ("Tests", TESTS)])
def test_the_language_page_lists_exactly_the_functions_that_exist(heading, functions):
    first_cells = re.findall(r"(?m)^\| (`.+?) \|", section("docs/language.md", heading))
    assert set(re.findall(r"`(\w+)[`(]", " ".join(first_cells))) == set(functions)
