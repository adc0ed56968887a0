"""`build --watch` sees every file that a build reads."""

import queue
import subprocess
import sys
import threading


def test_a_file_is_watched_in_any_folder(workspace):
    names = ["node_modules/p/a.txt", ".venv/b.txt", ".git/c.txt"]
    for name in names:
        workspace.write(name, "old")
    workspace.layers(f"@Task t\nconfigMaps: {{c: {{files: {[f'../{name}' for name in names]}}}}}\n")
    command, lines = [sys.executable, "-m", "kubeply", "build", "--watch"], queue.Queue()

    def built():
        while "watching" not in lines.get(timeout=60):
            pass
        return (workspace.root / "golden/test/t.yaml").read_text()

    with subprocess.Popen(command, cwd=workspace.root, stdout=subprocess.PIPE, text=True) as process:
        reader = threading.Thread(target=lambda: [lines.put(line) for line in process.stdout])
        reader.start()
        try:
            built()
            for number, name in enumerate(names):
                workspace.write(name, f"new-{number}")
                while f"new-{number}" not in built():
                    pass
        finally:
            process.kill()
            reader.join()
