"""Types into one task of the fleet through `kubeply lsp`, and times each edit until its diagnostics arrive."""

import json
import subprocess
import threading
import time
from contextlib import contextmanager
from typing import NamedTuple

from contest import KUBEPLY
from fleet import WrongOutput

EDITS = 200
WARMING_EDITS = 10  # the first ones wait for the project to load, and are left out of the times
PATIENCE = 120  # seconds for one answer


class Typing(NamedTuple):
    seconds: list  # for each edit
    mebibytes_before: float
    mebibytes_after: float


class Connection:
    def __init__(self, server):
        self.server = server

    def send(self, method, params, **more):
        self._write({"method": method, "params": params, **more})

    def _write(self, message):
        content = json.dumps({"jsonrpc": "2.0"} | message).encode()
        self.server.stdin.write(f"Content-Length: {len(content)}\r\n\r\n".encode() + content)
        self.server.stdin.flush()

    def _read(self):
        headers = dict(line.lower().split(b":", 1) for line in iter(lambda: self.server.stdout.readline().strip(), b""))
        if not headers:
            raise WrongOutput("the language server ended, or gave no answer in time")
        return json.loads(self.server.stdout.read(int(headers[b"content-length"])))

    def receive(self, is_wanted):
        watchdog = threading.Timer(PATIENCE, self.server.kill)
        watchdog.start()
        try:
            while not is_wanted(message := self._read()):
                if {"id", "method"} <= message.keys():
                    self._write({"id": message["id"], "result": None})
            return message
        finally:
            watchdog.cancel()

    def mebibytes(self):
        return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(self.server.pid)])) / 1024


@contextmanager
def _connected(folder):
    with subprocess.Popen([*KUBEPLY, "lsp"], cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        try:
            connection = Connection(server)
            connection.send("initialize", {"processId": None, "rootUri": folder.as_uri(), "capabilities": {}}, id=1)
            connection.receive(lambda message: message.get("id") == 1 and "result" in message)
            connection.send("initialized", {})
            yield connection
        finally:
            server.kill()


def type_into(folder, task, edits=EDITS):
    """Edits break the image and mend it by turns. Only compiling the task shows that it breaks the Cluster's rule."""
    path = (folder / f"profiles/tasks/{task.name}.yaml").resolve()
    uri, text = path.as_uri(), path.read_text()
    line = text[: text.index(task.image)].count("\n")

    def is_answer(message):
        return message.get("method") == "textDocument/publishDiagnostics" and message["params"]["uri"] == uri

    def edit(version):
        is_faulty = version % 2 == 1
        image = f"elsewhere.example.org/model:{version}" if is_faulty else f"{task.image}.{version}"
        change = {"text": text.replace(task.image, image)}
        started = time.perf_counter()
        connection.send(
            "textDocument/didChange", {"textDocument": {"uri": uri, "version": version}, "contentChanges": [change]}
        )
        connection.receive(lambda message: is_answer(message) and is_right(message, image if is_faulty else None, line))
        return time.perf_counter() - started

    with _connected(folder.resolve()) as connection:
        opened = {"uri": uri, "languageId": "yaml", "version": 0, "text": text}
        connection.send("textDocument/didOpen", {"textDocument": opened})
        for version in range(1, WARMING_EDITS + 1):
            edit(version)
        before = connection.mebibytes()
        seconds = [edit(WARMING_EDITS + 1 + number) for number in range(edits)]
        return Typing(seconds, before, connection.mebibytes())


def is_right(message, faulty_image, line):
    """A fault must be named, at its line. Without one there must be no diagnostic."""
    found = message["params"]["diagnostics"]
    if faulty_image is None:
        return not found
    return any(each["range"]["start"]["line"] == line and faulty_image in each["message"] for each in found)
