"""Real git repositories, and reviews of edits to them."""

import json
import os
import subprocess

# The developer's own configuration, such as signed commits, must not reach these repositories.
GIT_ENVIRONMENT = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}


def git(folder, *arguments):
    command = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com", *map(str, arguments)]
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    done = subprocess.run(command, cwd=folder, env=environment | GIT_ENVIRONMENT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def commit(folder):
    if not (folder / ".git").exists():
        git(folder, "init", "--initial-branch=main")
    git(folder, "add", "--all")
    git(folder, "commit", "--allow-empty", "--message=edit")


def built(workspace, text=None, *, in_git=False):
    run = (workspace.layers(text) if text else workspace).run("build")
    assert run.status == 0, run.stderr
    if in_git:
        commit(workspace.root)


def edit(workspace, old, new, name="profiles/p.yaml"):
    path = workspace.root / name
    text = path.read_text()
    assert old in text, text
    path.write_text(text.replace(old, new))


def reviewed(workspace, *arguments):
    run = workspace.run("diff", "--format", "json", *arguments)
    assert run.status == 0, run.stderr
    return json.loads(run.stdout)


def edits(review):
    """Each change as (action, field, old, new), once for each of its values."""
    return [
        (change["action"], change["field"], values["old"], values["new"])
        for change in review["changes"]
        for values in change["values"] or [{"old": None, "new": None}]
    ]


def places(causes):
    return [f"{cause['file']}:{cause['line']}" for cause in causes]


def risks(review):
    """The objects under each code."""
    found = {}
    for risk in review["risks"]:
        found.setdefault(risk["code"], []).extend(f"{each['kind']}/{each['name']}" for each in risk["objects"])
    return found
