"""One project that is open in the editor: its unsaved text, and the build that follows each edit."""

from __future__ import annotations

import asyncio
import os
import threading
import time
from collections.abc import Callable, Sequence

from kubeply.core.diagnostics import Diagnostic, KubeplyError
from kubeply.driver.compiler import Compiler
from kubeply.driver.incremental import Engine
from kubeply.features.watching import saves
from kubeply.language.documents.files import VENDOR

# Seconds of building between two looks at what the editor has sent.
_SLICE = 0.01


def root_of(path: str) -> str | None:
    """The nearest folder above a file that has a `profiles/`, and is no vendored library."""
    folder = os.path.realpath(path)
    while True:
        parent = os.path.dirname(folder)
        is_library = os.path.basename(parent) == VENDOR and os.path.isdir(os.path.join(parent, os.pardir, "profiles"))
        if os.path.isdir(os.path.join(folder, "profiles")) and not is_library:
            return folder
        if parent == folder:
            return None
        folder = parent


class OpenProject:
    """It lives on the server's event loop. `publish` is given each finished build's diagnostics."""

    def __init__(
        self,
        root: str,
        publish: Callable[[OpenProject, Sequence[Diagnostic]], None],
        complain: Callable[[BaseException], None],
    ) -> None:
        self.root = root
        self.unsaved: dict[str, bytes] = {}
        self.diagnostics: Sequence[Diagnostic] = ()
        self._publish, self._complain = publish, complain
        self._engine: Engine | None = None
        self._sound: dict[str, Compiler] = {}
        self._is_edited = self._is_saved = False
        self._work: asyncio.Task[None] | None = None
        self.stopped = threading.Event()
        threading.Thread(target=self._watch, args=[asyncio.get_running_loop()], daemon=True).start()

    def _watch(self, loop: asyncio.AbstractEventLoop) -> None:
        try:
            for _ in saves(self.root, self.stopped):
                loop.call_soon_threadsafe(self.changed, True)
        except OSError as error:  # such as the system's limit on watches; the editor's own notices still come
            loop.call_soon_threadsafe(self._complain, error)

    def edit(self, path: str, text: str | None) -> None:
        """With no text, the file is what the disk has."""
        if text is None:
            self.unsaved.pop(path, None)
            self._sound.pop(self.name_of(path), None)
        else:
            self.unsaved[path] = text.encode(errors="replace")
        self.changed(text is None)

    def changed(self, is_on_disk: bool) -> None:
        """Drops the build that is under way. What it has compiled is kept, unless this change reaches it."""
        self._is_edited, self._is_saved = True, self._is_saved or is_on_disk
        if self._work:
            self._work.cancel()
        self._work = asyncio.ensure_future(self._build())

    def name_of(self, path: str) -> str:
        return os.path.relpath(path, self.root).replace(os.sep, "/")

    def engine(self) -> Engine:
        """Up to date with every edit, though it may have compiled nothing since."""
        engine, self._engine = self._engine, None  # one that fails halfway is not used again
        if engine is None:
            engine = Engine(self.root, unsaved=self.unsaved)
        elif self._is_edited:
            engine.refresh(disk=self._is_saved)
        self._engine, self._is_edited, self._is_saved = engine, False, False
        layers = engine.compiler.project_index.documents.layers()
        readable = {layer.origin.source.name for layer in layers} - {
            layer.origin.source.name for layer in layers if layer.is_broken
        }
        self._sound |= {name: engine.compiler for name in map(self.name_of, self.unsaved) if name in readable}
        return engine

    def sound(self, name: str) -> Compiler:
        """The project as it was when this file could last be read."""
        return self._sound.get(name) or self.engine().compiler

    async def _build(self) -> None:
        try:
            steps, due = self.engine().build(with_yaml=False), time.monotonic() + _SLICE
            while True:
                next(steps)
                if time.monotonic() > due:
                    await asyncio.sleep(0.001)  # long enough for the thread that reads the editor's messages
                    due = time.monotonic() + _SLICE
        except StopIteration as done:
            self.diagnostics = done.value.diagnostics
        except KubeplyError as error:
            self.diagnostics = error.diagnostics
        except Exception as error:
            self._complain(error)
            return
        self._publish(self, self.diagnostics)
