"""Talks to `kubeply lsp` as an editor does."""

import json
import queue
import subprocess
import sys
import threading

from support.workspace import expand


class Editor:
    def __init__(self, root, formats=("markdown", "plaintext")):
        capabilities = {"textDocument": {"hover": {"contentFormat": formats}}}
        self.root, self.texts, self.inbox, self.count = root, {}, queue.Queue(), 0
        command = [sys.executable, "-m", "kubeply", "lsp"]
        self.process = subprocess.Popen(command, cwd=root, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.reader = threading.Thread(target=self.listen)
        self.reader.start()
        self.ask("initialize", processId=None, rootUri=root.as_uri(), capabilities=capabilities)
        self.send(method="initialized", params={})

    def listen(self):
        while line := self.process.stdout.readline():
            if line.lower().startswith(b"content-length:"):
                size = int(line.split(b":")[1])
            elif not line.strip():
                self.inbox.put(json.loads(self.process.stdout.read(size)))

    def close(self):
        try:
            self.ask("shutdown")
            self.send(method="exit")
            self.process.stdin.close()
            assert self.process.wait(60) == 0
        finally:
            self.process.kill()
            self.reader.join()
            self.process.stdout.close()

    def send(self, **message):
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        self.process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self.process.stdin.flush()

    def until(self, wanted):
        while not wanted(message := self.inbox.get(timeout=60)):
            assert message.get("method") != "window/logMessage", message
        return message

    def ask(self, method, **params):
        self.count += 1
        self.send(id=self.count, method=method, **({"params": params} if params else {}))
        answer = self.until(lambda message: message.get("id") == self.count)
        assert "error" not in answer, answer
        return answer["result"]

    def uri(self, name):
        return (self.root / name).as_uri()

    def type(self, name, text=None):
        """Opens a file or changes it, without saving. A `‸` in the text is where the cursor then is."""
        text = (self.root / name).read_text() if text is None else expand(text)
        self.count += 1
        document = {"uri": self.uri(name), "version": self.count}
        if name in self.texts:
            changes = [{"text": text.replace("‸", "")}]
            self.send(method="textDocument/didChange", params={"textDocument": document, "contentChanges": changes})
        else:
            document |= {"languageId": "yaml", "text": text.replace("‸", "")}
            self.send(method="textDocument/didOpen", params={"textDocument": document})
        self.texts[name] = text
        return self

    def diagnostics(self, name, wanted=bool):
        def is_wanted(message):
            is_news = message.get("method") == "textDocument/publishDiagnostics"
            return is_news and message["params"]["uri"] == self.uri(name) and wanted(message["params"]["diagnostics"])

        return self.until(is_wanted)["params"]["diagnostics"]

    def at(self, method, name, word="‸", **params):
        """Asks with the cursor just inside the first `word`."""
        before = self.texts[name][: self.texts[name].index(word) + (word != "‸")]
        position = {"line": before.count("\n"), "character": len(before.rpartition("\n")[2].encode("utf-16-le")) // 2}
        return self.ask(f"textDocument/{method}", textDocument={"uri": self.uri(name)}, position=position, **params)

    def text_at(self, uri, span):
        name = uri.removeprefix(self.root.as_uri() + "/")
        line = (self.texts.get(name) or (self.root / name).read_text()).split("\n")[span["start"]["line"]]
        units = line.encode("utf-16-le")[2 * span["start"]["character"] : 2 * span["end"]["character"]]
        return name, units.decode("utf-16-le")
