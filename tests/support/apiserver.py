"""A throwaway kube-apiserver and etcd on loopback. No controllers run, so objects are stored but never scheduled."""

import json
import os
import secrets
import socket
import ssl
import subprocess
import time
import urllib.error
import urllib.request
from contextlib import ExitStack, contextmanager
from pathlib import Path

PROGRAMS = ("kube-apiserver", "etcd", "kubectl", "openssl")
# Admission plugins that look up objects which only a whole cluster has.
NEED_A_WHOLE_CLUSTER = "ServiceAccount,NamespaceLifecycle,Priority,RuntimeClass,PodSecurity"


class ApiServer:
    def __init__(self, folder, url, token):
        self.url = url
        self.token = token
        self.certificate = folder / "certs" / "apiserver.crt"
        self.kubeconfig = folder / "kubeconfig"
        self.env = {"KUBECONFIG": str(self.kubeconfig), "KUBECACHEDIR": str(folder / "cache")}
        self.crds = ()
        cluster = {"server": url, "certificate-authority": str(self.certificate)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "local",
            "clusters": [{"name": "local", "cluster": cluster}],
            "users": [{"name": "admin", "user": {"token": token}}],
            "contexts": [{"name": "local", "context": {"cluster": "local", "user": "admin"}}],
        }
        self.kubeconfig.write_text(json.dumps(config))

    def kubectl(self, *arguments, input=None):
        command = ["kubectl", *map(str, arguments)]
        return subprocess.run(
            command, input=input, env=os.environ | self.env, capture_output=True, text=True, timeout=300
        )

    def request(self, method, path, body=None):
        """The status and the JSON answer. Much quicker than starting kubectl."""
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        if method == "PATCH":
            headers["Content-Type"] = "application/merge-patch+json"
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(self.url + path, data, headers, method=method)
        https = urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=self.certificate))
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({}), https).open(request, timeout=60) as reply:
                return reply.status, json.load(reply)
        except urllib.error.HTTPError as refusal:
            with refusal:
                return refusal.code, json.load(refusal)

    def use_crds(self, *paths):
        """Leaves the server with exactly the CRDs in these files and folders."""
        if paths == self.crds:
            return
        self.crds = None
        self.kubectl("delete", "crd", "--all").check_returncode()
        if paths:
            created = self.kubectl("create", *(f"--filename={path}" for path in paths))
            assert created.returncode == 0, created.stderr
            # `kubectl wait` fails at once on a CRD so new that it has no conditions yet.
            deadline = time.monotonic() + 120
            while (waited := self.kubectl("wait", "--for=condition=Established", "crd", "--all")).returncode:
                assert time.monotonic() < deadline, waited.stderr
        self.kubectl("api-resources")  # refreshes kubectl's discovery cache
        self.crds = paths


def _free_ports(count):
    with ExitStack() as held:
        return [held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


@contextmanager
def running(log, program, **flags):
    command = [program, *(f"--{name.replace('_', '-')}={value}" for name, value in flags.items())]
    with open(log, "w") as output, subprocess.Popen(command, stdout=output, stderr=output) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def running_apiserver(folder, program="kube-apiserver", without=NEED_A_WHOLE_CLUSTER):
    folder = Path(folder)
    client, peer, port = _free_ports(3)
    etcd, peers = f"http://127.0.0.1:{client}", f"http://127.0.0.1:{peer}"
    server = ApiServer(folder, f"https://127.0.0.1:{port}", secrets.token_hex(16))
    key, tokens, log = folder / "signing.key", folder / "tokens.csv", folder / "apiserver.log"
    tokens.write_text(f"{server.token},admin,1,system:masters\n")
    subprocess.run(["openssl", "genrsa", "-out", key, "2048"], check=True, capture_output=True)
    with (
        running(
            folder / "etcd.log",
            "etcd",
            data_dir=folder / "etcd",
            listen_client_urls=etcd,
            advertise_client_urls=etcd,
            listen_peer_urls=peers,
            initial_advertise_peer_urls=peers,
            initial_cluster=f"default={peers}",
        ),
        running(
            log,
            program,
            etcd_servers=etcd,
            cert_dir=folder / "certs",
            bind_address="127.0.0.1",
            advertise_address="127.0.0.1",
            secure_port=port,
            endpoint_reconciler_type="none",
            service_cluster_ip_range="10.96.0.0/16",
            token_auth_file=tokens,
            authorization_mode="RBAC",
            allow_privileged="true",
            service_account_issuer="https://localhost",
            service_account_key_file=key,
            service_account_signing_key_file=key,
            disable_admission_plugins=without,
        ) as process,
    ):
        deadline = time.monotonic() + 180
        while server.kubectl("get", "--raw", "/readyz").returncode:
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"the API server did not start:\n{log.read_text()[-3000:]}")
            time.sleep(0.5)
        yield server
