"""The protocol: documents, positions, and which module answers which request."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Sequence

from lsprotocol import types
from pygls import uris
from pygls.lsp.server import LanguageServer

from kubeply.core.diagnostics import CompileError, Diagnostic
from kubeply.features.lsp import completion, names
from kubeply.features.lsp.context import plans_on
from kubeply.features.lsp.faults import quick_fix, span_of
from kubeply.features.lsp.hover import hover
from kubeply.features.lsp.projects import OpenProject, root_of
from kubeply.features.lsp.text import Document, lines_of

_MOST_TASKS = 20
_PLAIN_TEXT = types.MarkupKind.PlainText


class Server(LanguageServer):
    def __init__(self) -> None:
        super().__init__("kubeply", "", text_document_sync_kind=types.TextDocumentSyncKind.Full)
        self.projects: dict[str, OpenProject] = {}
        self.open_uris: dict[str, str] = {}  # by real path, as the editor spells them
        self.shown: dict[OpenProject, dict[str, list[types.Diagnostic]]] = {}
        self.awaited: set[str] = set()  # the files that were edited since their diagnostics were last sent

    def project_of(self, uri: str) -> tuple[OpenProject | None, str]:
        """With the file's real path."""
        path = os.path.realpath(uris.to_fs_path(uri) or "") if uri.startswith("file:") else ""
        root = root_of(path) if path else None
        if root and root not in self.projects:
            self.projects[root] = OpenProject(root, self.publish, self.complain)
        return self.projects[root] if root else None, path

    def take_text(self, uri: str, is_open: bool) -> None:
        project, path = self.project_of(uri)
        if project:
            self.open_uris[path] = uri
            self.awaited.add(path)
            project.edit(path, self.workspace.get_text_document(uri).source if is_open else None)

    def complain(self, error: BaseException) -> None:
        message = f"kubeply: internal error ({type(error).__name__}: {error})"
        self.window_log_message(types.LogMessageParams(types.MessageType.Error, message))

    def lines(self, project: OpenProject, name: str) -> list[str]:
        """As the editor has them."""
        if (text := project.unsaved.get(self.path_of(project, name))) is not None:
            return lines_of(text.decode())
        try:
            return (
                lines_of(project.engine().compiler.project_index.documents.files.text(name).text)
                if not os.path.isabs(name)
                else [""]
            )
        except CompileError:
            return [""]

    def path_of(self, project: OpenProject, name: str) -> str:
        return os.path.realpath(os.path.join(project.root, name))

    def uri_of(self, path: str) -> str:
        return self.open_uris.get(path) or uris.from_fs_path(path) or ""

    def range_of(self, lines: Sequence[str], number: int, start: int, end: int) -> types.Range:
        line, units = _line(lines, number), self.workspace.position_codec.client_num_units
        return types.Range(*(types.Position(number, units(line[:column])) for column in (start, end)))

    def column_of(self, line: str, position: types.Position) -> int:
        used, units = 0, self.workspace.position_codec.client_num_units
        for column, character in enumerate(line):
            if used >= position.character:
                return column
            used += units(character)
        return len(line)

    def publish(self, project: OpenProject, diagnostics: Sequence[Diagnostic]) -> None:
        by_name: dict[str, list[Diagnostic]] = {}
        for diagnostic in diagnostics:
            by_name.setdefault(diagnostic.file, []).append(diagnostic)
        now: dict[str, list[types.Diagnostic]] = {}
        for name, found in by_name.items():
            path, lines = self.path_of(project, name), self.lines(project, name)
            if path in project.unsaved or os.path.isfile(path):
                now.setdefault(path, []).extend(self.translated(each, lines) for each in found)
            else:  # a fault of the project as a whole
                for other in project.unsaved:
                    now.setdefault(other, []).extend(self.translated(each, [""]) for each in found)
        before, self.shown[project] = self.shown.get(project, {}), now
        awaited = {path for path in self.awaited if root_of(path) == project.root}
        self.awaited -= awaited
        for path in sorted({*before, *now, *awaited}):
            if path in awaited or before.get(path) != now.get(path):
                self.text_document_publish_diagnostics(
                    types.PublishDiagnosticsParams(self.uri_of(path), now.get(path, []))
                )

    def translated(self, diagnostic: Diagnostic, lines: Sequence[str]) -> types.Diagnostic:
        number = min(diagnostic.line, len(lines)) - 1
        first, *others = diagnostic.affects or [""]
        affects = first and f"affects: {first}" + (f" and {len(others):,} more" if others else "")
        parts = [
            diagnostic.message,
            *(f"note: {note}" for note in diagnostic.notes),
            diagnostic.help and f"help: {diagnostic.help}",
            affects,
        ]
        return types.Diagnostic(
            self.range_of(lines, number, *span_of(diagnostic, lines[number])),
            "\n".join(filter(None, parts)),
            types.DiagnosticSeverity.Error if diagnostic.severity == "error" else types.DiagnosticSeverity.Warning,
            diagnostic.code,
            source="kubeply",
        )


class Cursor:
    """A place in a file of a project."""

    def __init__(self, server: Server, project: OpenProject, path: str, position: types.Position) -> None:
        self.project, self.file = project, project.name_of(path)
        self.compiler = project.engine().compiler
        self.sound = project.sound(self.file)
        self.lines = server.lines(project, self.file)
        self.line = min(position.line, len(self.lines) - 1)
        self.column = server.column_of(self.lines[self.line], position)
        self.document = Document(self.lines, self.line)


def _line(lines: Sequence[str], number: int) -> str:
    return lines[number] if number < len(lines) else ""


def _cursor(server: Server, uri: str, position: types.Position) -> Cursor | None:
    project, path = server.project_of(uri)
    return Cursor(server, project, path, position) if project else None


SERVER = Server()


@SERVER.feature(types.INITIALIZED)
def _initialized(server: Server, params: types.InitializedParams) -> None:
    for uri in filter(None, (server.workspace.root_uri, *server.workspace.folders)):
        server.project_of(uri)


@SERVER.feature(types.SHUTDOWN)
def _shutdown(server: Server, params: None) -> None:
    for project in server.projects.values():
        project.stopped.set()


@SERVER.feature(types.TEXT_DOCUMENT_DID_OPEN)
def _opened(server: Server, params: types.DidOpenTextDocumentParams) -> None:
    server.take_text(params.text_document.uri, is_open=True)


@SERVER.feature(types.TEXT_DOCUMENT_DID_CHANGE)
def _edited(server: Server, params: types.DidChangeTextDocumentParams) -> None:
    server.take_text(params.text_document.uri, is_open=True)


@SERVER.feature(types.TEXT_DOCUMENT_DID_CLOSE)
def _closed(server: Server, params: types.DidCloseTextDocumentParams) -> None:
    server.take_text(params.text_document.uri, is_open=False)


@SERVER.feature(types.WORKSPACE_DID_CHANGE_WATCHED_FILES)
def _changed_outside(server: Server, params: types.DidChangeWatchedFilesParams) -> None:
    for project in server.projects.values():
        project.changed(is_on_disk=True)


@SERVER.feature(types.TEXT_DOCUMENT_HOVER)
def _hover(server: Server, params: types.HoverParams) -> types.Hover | None:
    at = _cursor(server, params.text_document.uri, params.position)
    # In the editor's order of preference. One that names none is sure only of plain text.
    able = server.client_capabilities.text_document
    formats = (able and able.hover and able.hover.content_format) or [_PLAIN_TEXT]
    text = at and hover(at.sound, at.file, at.document, at.line, at.column, formats[0] != _PLAIN_TEXT)
    return types.Hover(types.MarkupContent(formats[0], text)) if text else None


def _mentions(at: Cursor) -> list[names.Mention]:
    wanted = names.mentions_at(at.sound, at.file, at.line, at.column)
    if not wanted and not at.document.is_layer:
        wanted = [names.Mention("file", at.file, at.file, 0, 0, 0)]
    return names.every_mention(at.sound, wanted) if wanted else []


def _locations(server: Server, at: Cursor, mentions: Sequence[names.Mention]) -> list[types.Location]:
    lines = {file: server.lines(at.project, file) for file in {each.file for each in mentions}}
    return [
        types.Location(
            server.uri_of(server.path_of(at.project, each.file)),
            server.range_of(lines[each.file], each.line, each.start, each.end),
        )
        for each in mentions
    ]


@SERVER.feature(types.TEXT_DOCUMENT_DEFINITION)
def _definition(server: Server, params: types.DefinitionParams) -> list[types.Location]:
    if (at := _cursor(server, params.text_document.uri, params.position)) is None:
        return []
    found = [each for each in _mentions(at) if each.defines]
    if found and found[0].kind == "var":
        # Other tasks have vars of the same name that are no concern of this document's.
        tasks = plans_on(at.sound, at.file, at.document, _MOST_TASKS)
        layers: list[object] = [layer.whole for plans in tasks for plan in plans for layer in plan.layers]
        found = (
            sorted((each for each in found if each.layer in layers), key=lambda each: layers.index(each.layer)) or found
        )
    return _locations(server, at, found)


@SERVER.feature(types.TEXT_DOCUMENT_REFERENCES)
def _references(server: Server, params: types.ReferenceParams) -> list[types.Location]:
    if (at := _cursor(server, params.text_document.uri, params.position)) is None:
        return []
    # To set a var is to refer to it too.
    found = [
        each for each in _mentions(at) if params.context.include_declaration or not each.defines or each.kind == "var"
    ]
    return _locations(server, at, found)


@SERVER.feature(types.TEXT_DOCUMENT_COMPLETION, types.CompletionOptions(trigger_characters=[".", "["]))
def _completion(server: Server, params: types.CompletionParams) -> list[types.CompletionItem]:
    at = _cursor(server, params.text_document.uri, params.position)
    if at is None or (token := at.document.being_typed(at.line, at.column)) is None:
        return []
    line = at.lines[at.line]
    typed = re.search(r"\w*$" if "${{" in token.text else r"[\w./-]*$", token.text)
    replaced = server.range_of(at.lines, at.line, at.column - len(typed[0] if typed else ""), at.column)
    colon = "" if re.match(r"[\w./-]*:", line[at.column :]) else ": "
    return [
        types.CompletionItem(
            choice.text,
            kind=types.CompletionItemKind.Field if choice.is_key else types.CompletionItemKind.Value,
            detail=choice.detail or None,
            text_edit=types.TextEdit(replaced, choice.text + colon * choice.is_key),
        )
        for choice in completion.choices(at.compiler, at.sound, at.file, at.document, token)
    ]


@SERVER.feature(types.TEXT_DOCUMENT_CODE_ACTION, types.CodeActionOptions([types.CodeActionKind.QuickFix]))
def _code_actions(server: Server, params: types.CodeActionParams) -> list[types.CodeAction]:
    uri, actions = params.text_document.uri, []
    only = params.context.only
    if (only and types.CodeActionKind.QuickFix not in only) or (at := _cursor(server, uri, params.range.start)) is None:
        return []
    for diagnostic in at.project.diagnostics:
        number = diagnostic.line - 1
        is_here = diagnostic.file == at.file and params.range.start.line <= number <= params.range.end.line
        if is_here and (fix := quick_fix(diagnostic, _line(at.lines, number))):
            start, end, meant = fix
            edit = types.WorkspaceEdit({uri: [types.TextEdit(server.range_of(at.lines, number, start, end), meant)]})
            title = f"Change `{at.lines[number][start:end]}` to `{meant}`"
            shown = [server.translated(diagnostic, at.lines)]
            actions.append(types.CodeAction(title, types.CodeActionKind.QuickFix, shown, is_preferred=True, edit=edit))
    return list({action.title: action for action in actions}.values())


def serve(version: str) -> None:
    SERVER.version = version
    # pygls closes the stream that it writes to.
    SERVER.start_io(stdout=os.fdopen(os.dup(sys.stdout.fileno()), "wb"))
