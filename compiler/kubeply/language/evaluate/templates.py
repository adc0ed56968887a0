"""Types: finding each one's template, and reading it."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from kubeply.core import codes
from kubeply.core.diagnostics import CompileError, Finding, did_you_mean
from kubeply.core.nodes import Node, Origin, Source, node_of
from kubeply.core.reads import Read, remember
from kubeply.language.documents.files import VENDOR, Files, qualified
from kubeply.language.evaluate.basics import Mention
from kubeply.language.evaluate.expressions import Scope
from kubeply.language.evaluate.markers import END, LINE, VALUE
from kubeply.syntax import parse_documents, read_source

SUFFIX = ".yaml.j2"
_PACKAGE = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
# A wheel has the templates inside the package; a checkout has them at its top.
SHIPPED = next(
    (folder for folder in (f"{_PACKAGE}/templates", f"{_PACKAGE}/../../templates") if os.path.isdir(folder)), ""
)
_COMMENT_LINE = re.compile(r"(?m)^\{#[^-+\n#][^\n#]*(?<![-+])#\}$")


class Template:
    """One that has only YAML and whole lines of comment needs no Jinja2."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.mentions: frozenset[Mention] = frozenset()
        self._plain: Sequence[Node] | None = None
        self._text = _COMMENT_LINE.sub("", source.text)
        self._jinja = None
        if any(mark in self._text for mark in ("{{", "{%", "{#", VALUE, LINE, END)):
            from kubeply.language.evaluate.rendering import Renderer

            self._jinja = Renderer(source)
            self.mentions = self._jinja.mentions

    def render(self, scope: Scope) -> Sequence[Node]:
        if self._jinja:
            return self._jinja.render(scope)
        if self._plain is None:
            faults: list[Finding] = []
            documents = parse_documents(Source(self.source.name, self._text), faults, partial(Origin, self.source))
            if faults:
                raise CompileError(*faults)
            self._plain = documents
        return self._plain


class Templates:
    """The shipped types; a project's own, which replace them by name; and its libraries', as `LIBRARY/TYPE`."""

    def __init__(self, files: Files, libraries: Sequence[str] = ()) -> None:
        self.files = files
        self._shipped = self._in(SHIPPED)
        self.own = self._in("templates")
        for library in libraries:
            self.own |= {f"{library}/{name}": path for name, path in self._in(f"{VENDOR}/{library}/templates").items()}
        self.paths = self._shipped | self.own
        self._loaded: dict[str, tuple[Template, set[Read]]] = {}

    def _in(self, folder: str) -> dict[str, str]:
        names = (each.name for each in self.files.listing(os.path.join(self.files.root, folder)))
        return {name.removesuffix(SUFFIX): f"{folder}/{name}" for name in names if name.endswith(SUFFIX)}

    def full_name(self, name: Node) -> str:
        """Inside a library, a bare name is the library's own, or else a shipped type."""
        return qualified(name) if qualified(name) in self.own else name.text

    def is_own(self, name: Node) -> bool:
        """Whether the project or a library has the template, and does not take the shipped one."""
        return qualified(name) in self.own

    def find(self, name: Node) -> Template:
        path = self.own.get(qualified(name)) or self._shipped.get(name.text)
        if path is None:
            help = did_you_mean(name.text, self.paths, or_list=f"add `templates/{name.text}{SUFFIX}`, or use one of")
            raise CompileError(codes.UNKNOWN_REFERENCE.error(name, f"there is no type `{name.text}`", help=help))
        return remember(self._loaded, path, lambda: Template(self._source(path, name)))

    def any_mentions(self, text: str) -> bool:
        """Whether a template that is not a shipped one holds this text."""
        for name, path in self.own.items():
            with suppress(CompileError):
                if text in self._source(path, node_of(name)).text:
                    return True
        return False

    def _source(self, path: str, name: Node) -> Source:
        whole = os.path.realpath(os.path.join(self.files.root, os.path.dirname(path)))
        if whole == os.path.realpath(SHIPPED):  # also where the project is kubeply's own checkout
            text = read_source(os.path.join(self.files.root, path), path).text
            return Source(f"type {name.text}", text, is_shipped=True)
        if self.files.inside(self.files.path(path)) is None:
            raise CompileError(codes.FILE_ACCESS.error(name, f"`{path}` leads out of the project", help="copy it in"))
        return self.files.text(path)
