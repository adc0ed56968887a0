"""The real `argo lint`."""

import os
import subprocess

from support import needs


def argo_refusal(text, folder):
    needs.program("argo")
    (folder / "linted.yaml").write_text(text)
    command = ["argo", "lint", "--offline", "-o", "simple", "linted.yaml"]
    env = {"PATH": os.environ["PATH"], "HOME": str(folder)}
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, timeout=300)
    return (done.stdout + done.stderr) * bool(done.returncode)
