"""A folder to write a project into, and the command line run in it."""

import re
import subprocess
import sys
import textwrap
from contextlib import chdir
from typing import NamedTuple

from ruamel.yaml import YAML
from typer.testing import CliRunner

from kubeply.cli.app import make_app

VERSIONS = 'kubernetes: "1.34"\noperators: {kuberay: 1.4.2, training-operator: 1.9.4}'


def expand(text):
    """`@Task NAME`, `@Profile NAME` and `@Cluster NAME` stand for a document's head, `@versions` for a cluster's."""
    head = r"apiVersion: kubeply/v1\nkind: \1\nmetadata: {name: \2}"
    text = textwrap.dedent(text).removeprefix("\n")
    return re.sub(r"(?m)^@(Task|Profile|Cluster) (.+)$", head, text).replace("@versions", VERSIONS)


def load_yaml(text):
    return [document for document in YAML(typ="safe", pure=True).load_all(text) if document is not None]


class Run(NamedTuple):
    status: int
    stdout: str
    stderr: str

    @property
    def manifests(self):
        assert self.status == 0, self.stderr
        return load_yaml(self.stdout)

    @property
    def faults(self):
        """Each diagnostic as (code, FILE:LINE)."""
        found = re.findall(r"(?m)^(.+?:\d+):\d+: (?:error|warning)\[([a-z0-9-]+)\]", self.stderr)
        return [(code, place) for place, code in found]


class Workspace:
    def __init__(self, root):
        self.root = root

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(expand(text))
        return path

    def layers(self, text):
        """Writes `profiles/p.yaml`, and a Cluster called `test` unless the text has one."""
        if "kind: Cluster\n" not in self.write("profiles/p.yaml", text).read_text():
            self.write("profiles/cluster.yaml", "@Cluster test\n@versions\n")
        return self

    def place(self, label):
        """FILE:LINE of the one line that ends in `# LABEL`."""
        files = (path for path in self.root.rglob("*") if path.suffix in (".yaml", ".j2") and path.is_file())
        (found,) = (
            f"{path.relative_to(self.root)}:{number}"
            for path in files
            for number, line in enumerate(path.read_text().split("\n"), 1)
            if line.endswith(f"# {label}")
        )
        return found

    def run(self, *arguments, input=None, env=None):
        """In this process, which is quick. An exception that would be a traceback fails the test."""
        arguments = [str(argument) for argument in arguments]
        with chdir(self.root):
            result = CliRunner().invoke(make_app(*arguments[:1]), arguments, input, env, catch_exceptions=False)
        return Run(result.exit_code, result.stdout, result.stderr)

    def spawn(self, *arguments, **options):
        """In a process of its own."""
        command = [sys.executable, "-m", "kubeply", *map(str, arguments)]
        done = subprocess.run(command, cwd=self.root, capture_output=True, text=True, timeout=300, **options)
        return Run(done.returncode, done.stdout, done.stderr)
