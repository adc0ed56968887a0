"""Argo CD's own program: its engines for Lua and jq, which need no cluster, and its controller and servers."""

import json
import os
import re
import secrets
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path

import kubeply
from support import needs
from support.workspace import load_yaml

NAMESPACE = "argocd"
APPLICATIONS = f"/apis/argoproj.io/v1alpha1/namespaces/{NAMESPACE}/applications"
_PART_OF = {"app.kubernetes.io/part-of": "argocd"}


def _object(api_version, kind, name, **fields):
    metadata = {"name": name, "namespace": NAMESPACE, "labels": _PART_OF}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def _override(command, manifest, settings):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "object.yaml").write_text(json.dumps(manifest))
        Path(folder, "cm.yaml").write_text(json.dumps(_object("v1", "ConfigMap", "argocd-cm", data=settings)))
        # It shows what it ignores as a difference between two files, and this prints the second.
        env = {"PATH": os.environ["PATH"], "HOME": folder, "KUBECTL_EXTERNAL_DIFF": "sh -c 'echo ---; cat \"$1\"'"}
        words = f"admin settings resource-overrides {command} object.yaml --argocd-cm-path cm.yaml".split()
        done = subprocess.run([needs.program("argocd"), *words], cwd=folder, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def health(kind, manifest):
    """The status and the message that kubeply's script gives. The kind is `KIND` or `GROUP_KIND`."""
    return _health(kind, json.dumps(manifest, sort_keys=True))


@cache
def _health(kind, text):
    scripts = kubeply.health_checks()
    (key,) = (key for key in scripts if key.endswith((f"_{kind}", f"health.{kind}")))
    group, _, name = key.removeprefix("resource.customizations.health.").partition("_")
    head = {"apiVersion": f"{group}/v1", "kind": name, "metadata": {"name": "a"}}
    said = _override("health", head | json.loads(text), scripts)
    return re.search(r"STATUS: (.*)\nMESSAGE: (.*)", said).groups()


def compared(entry, fields):
    """What is left of an object's fields under one entry of an Application's `ignoreDifferences`."""
    head = {"apiVersion": f"{entry['group']}/v1", "kind": entry["kind"]}
    paths = {key: entry[key] for key in ("jsonPointers", "jqPathExpressions") if key in entry}
    key = f"resource.customizations.ignoreDifferences.{entry['group']}_{entry['kind']}"
    named = {"metadata": {"name": "a", **fields.get("metadata", {})}}
    said = _override("ignore-differences", head | fields | named, {key: json.dumps(paths)})
    if "No fields are ignored" in said:
        return fields
    (left,) = load_yaml(said.partition("---\n")[2])
    return {key: value for key, value in left.items() if key in fields}


def needs_isolation():
    """The controller's metrics port cannot be kept to loopback, so it runs only where there is no other network."""
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        needs.unavailable("a real Argo CD runs only in a network namespace that has nothing but loopback")


class ArgoCD:
    def __init__(self, server, folder):
        self.server = server
        self.folder = folder

    def apply(self, text):
        done = self.server.kubectl("apply", "--filename=-", input=text)
        assert done.returncode == 0, done.stderr

    def applications(self):
        """The status of each, by name."""
        _, listed = self.server.request("GET", APPLICATIONS)
        return {each["metadata"]["name"]: each.get("status", {}) for each in listed["items"]}

    def refresh(self, *names):
        """As a webhook from the git host would."""
        done = self.server.kubectl(
            "annotate", "--overwrite", "-n", NAMESPACE, "application", *names, "argocd.argoproj.io/refresh=normal"
        )
        assert done.returncode == 0, done.stderr

    def wait(self, holds, seconds=300):
        deadline = time.monotonic() + seconds
        while not holds(found := self.applications()):
            log = self.folder / "argocd-application-controller.log"
            assert time.monotonic() < deadline, f"{json.dumps(found, indent=1)}\n{log.read_text()[-3000:]}"
            time.sleep(0.5)
        return found


@contextmanager
def _running(folder, name, command, env):
    with (
        open(folder / f"{name}.log", "w") as log,
        subprocess.Popen(command, cwd=folder, env=env, stdout=log, stderr=log) as process,
    ):
        try:
            yield
        finally:
            process.kill()


@contextmanager
def running_argocd(server, folder, application_crd, settings, plugin, parameters=()):
    """It takes the data of `argocd-cm`, the text of `plugin.yaml`, and flags for the controller."""
    needs_isolation()
    program, argocd = needs.program("argocd"), ArgoCD(server, folder)
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    projects = {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "appprojects.argoproj.io"},
        "spec": {
            "group": "argoproj.io",
            "scope": "Namespaced",
            "names": {"kind": "AppProject", "plural": "appprojects"},
            "versions": [{"name": "v1alpha1", "served": True, "storage": True, "schema": schema}],
        },
    }
    (folder / "projects.json").write_text(json.dumps(projects))
    server.use_crds(application_crd, folder / "projects.json")
    anything = {
        "sourceRepos": ["*"],
        "destinations": [{"server": "*", "namespace": "*"}],
        "clusterResourceWhitelist": [{"group": "*", "kind": "*"}],
    }
    objects = [
        {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": NAMESPACE}},
        _object("v1", "ConfigMap", "argocd-cm", data=settings),
        _object("v1", "Secret", "argocd-secret", stringData={"server.secretkey": secrets.token_hex(16)}),
        _object("argoproj.io/v1alpha1", "AppProject", "default", spec=anything),
    ]
    argocd.apply("\n---\n".join(map(json.dumps, objects)))
    (folder / "plugin.yaml").write_text(plugin)
    with ExitStack() as stack:
        # A socket's path must be short.
        scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="argocd"))
        env = {"PATH": os.environ["PATH"], "ARGOCD_FAKE_IN_CLUSTER": "true", "ARGOCD_GPG_ENABLED": "false"} | server.env
        for name in "PLUGINSOCKFILEPATH", "TLS_DATA_PATH", "SSH_DATA_PATH", "GNUPGHOME":
            env[f"ARGOCD_{name}"] = tempfile.mkdtemp(dir=scratch)
        env |= {"HOME": scratch, "TMPDIR": scratch}
        redis = ["--redis", "127.0.0.1:6379"]
        components = {
            "argocd-cmp-server": ["--config-dir-path", folder],
            "argocd-repo-server": [*redis, "--address", "127.0.0.1", "--metrics-address", "127.0.0.1", "--disable-tls"],
            "argocd-application-controller": [
                *(*redis, "--repo-server", "127.0.0.1:8081", "--repo-server-plaintext"),
                *("--namespace", NAMESPACE, *parameters),
            ],
        }
        command = [needs.program("redis-server"), "--bind", "127.0.0.1", "--save", ""]
        stack.enter_context(_running(folder, "redis", command, env))
        for name, arguments in components.items():
            if name == "argocd-application-controller":
                _wait_for_port(8081)
            stack.enter_context(_running(folder, name, [program, *arguments], env | {"ARGOCD_BINARY_NAME": name}))
        yield argocd


def _wait_for_port(port):
    deadline = time.monotonic() + 120
    while True:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        assert time.monotonic() < deadline, "Argo CD's repository server did not start"
        time.sleep(0.2)
