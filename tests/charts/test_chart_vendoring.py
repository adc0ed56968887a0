"""`kubeply vendor` for charts, against a repository and a registry on loopback."""

import functools
import http.server
import json
import shutil
import socket
import subprocess
import threading
import time

import pytest

from support.charts import write_chart
from support.needs import program
from support.workspace import Workspace


class Quiet(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


class Repository(Workspace):
    def helm(self, *arguments):
        subprocess.run(["helm", *arguments], cwd=self.root, capture_output=True, check=True)

    def publish(self, version, **templates):
        write_chart(self, version=version, **templates)
        self.helm("package", "chart")
        self.helm("repo", "index", ".")


@pytest.fixture
def repository(helm, tmp_path_factory, monkeypatch):
    for name in ("CACHE", "CONFIG", "DATA"):
        monkeypatch.setenv(f"HELM_{name}_HOME", str(tmp_path_factory.mktemp("helm")))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    made = Repository(tmp_path_factory.mktemp("repository"))
    made.publish("1.0.0")
    with http.server.HTTPServer(("127.0.0.1", 0), functools.partial(Quiet, directory=made.root)) as server:
        thread = threading.Thread(target=server.serve_forever, args=[0.01])
        thread.start()
        made.url = f"http://127.0.0.1:{server.server_port}"
        yield made
        server.shutdown()
        thread.join()


def task(url, version="1.0.0", name="shop"):
    return f"@Task {name}\nchart: {{repo: '{url}', name: api, version: {version}}}\n"


def archives(workspace):
    return sorted(workspace.root.glob("vendor/_charts/*.tgz"))


def files_in(workspace):
    return {path: path.is_file() and path.read_bytes() for path in workspace.root.rglob("*")}


def refused(workspace, *arguments):
    before, run = files_in(workspace), workspace.run("vendor", *arguments)
    assert run.status == 1, run.stdout
    assert files_in(workspace) == before
    return run.stderr


def test_each_clusters_version_is_pulled_and_what_nothing_uses_goes(workspace, repository):
    repository.publish("1.1.0")
    clusters = "@Cluster a\n---\n@Cluster b\n---\n"
    workspace.layers(clusters + task(repository.url) + "overrides: [{when: {cluster: b}, chart: {version: 1.1.0}}]\n")
    assert workspace.run("vendor").status == 0
    assert [path.name[:9] for path in archives(workspace)] == ["api-1.0.0", "api-1.1.0"]
    shutil.rmtree(repository.root)
    assert workspace.run("build", "--strict").status == 0
    mine = workspace.write("vendor/_charts/mine.tgz", "the only copy")
    printed = workspace.layers(clusters + task(repository.url, "1.1.0")).run("vendor").stdout
    assert "1.0.0 is no longer used" in printed and "unchanged" in printed
    assert [path.name[:9] for path in archives(workspace)] == ["api-1.1.0", mine.name]


@pytest.mark.parametrize("fault", ["uses: [none]\n", "chart: [\n"])
def test_a_fault_that_may_hide_a_task_removes_nothing(workspace, repository, fault):
    workspace.layers(task(repository.url)).run("vendor")
    workspace.layers(task(repository.url) + fault).run("vendor")
    assert len(archives(workspace)) == 1


def test_one_missing_version_changes_nothing(workspace, repository):
    workspace.layers(task(repository.url) + "---\n" + task(repository.url, "9.0.0", "other"))
    assert "cannot pull `api` 9.0.0" in refused(workspace)


def test_an_altered_archive_is_refused_put_back_and_kept(workspace, repository):
    workspace.layers(task(repository.url)).run("vendor")
    (archive,) = archives(workspace)
    archive.write_bytes(b"my work")
    assert "kubeply vendor" in workspace.run("build").stderr
    kept = workspace.run("vendor").stdout.partition("is kept in ")[2].split()[0]
    assert (workspace.root / kept).read_bytes() == b"my work"
    assert workspace.run("build").status == 0


def test_a_version_that_was_published_again_is_taken_only_on_request(workspace, repository):
    workspace.layers(task(repository.url)).run("vendor")
    repository.publish("1.0.0", extra="{apiVersion: v1, kind: ConfigMap, metadata: {name: extra}}")
    archives(workspace)[0].unlink()
    assert "no longer the one that was vendored" in refused(workspace)
    assert workspace.run("vendor", "--update", "api").status == 0
    assert len(workspace.run("render").manifests) == 2


def test_credentials_are_neither_recorded_nor_repeated(workspace, repository):
    url = repository.url.replace("//", "//me:sesame@")
    workspace.layers(f"@Task shop\nchart:\n  repo: {url}\n  name: api\n  version: 1.0.0\n")
    assert "sesame" not in workspace.run("vendor").stdout
    (record,) = json.loads((workspace.root / "vendor/_charts/kubeply-vendor.json").read_text())["charts"].values()
    assert record["repo"] == repository.url
    assert workspace.layers(task(repository.url)).run("build").status == 0
    workspace.layers(f"@Task shop\nchart:\n  repo: {url}/none\n  name: api\n  version: 1.0.0\n")
    assert "sesame" not in refused(workspace)


def test_a_server_that_never_answers(workspace, repository):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        workspace.layers(task(f"http://127.0.0.1:{silent.getsockname()[1]}"))
        assert "within 0.5 seconds" in refused(workspace, "--timeout", "0.5")


def test_a_library_brings_its_charts_in_the_same_step(workspace, repository, tmp_path_factory):
    library = write_chart(Workspace(tmp_path_factory.mktemp("library")), "charts/own")
    library.write("profiles/p.yaml", task(repository.url) + "---\n@Task own\nchart: {path: ../charts/own}\n")
    git = [program("git"), "-c", "user.name=a", "-c", "user.email=a@example.com"]
    for command in (["init"], ["add", "."], ["commit", "-m", "One"]):
        subprocess.run([*git, *command], cwd=library.root, capture_output=True, check=True)
    declared = f"apiVersion: kubeply/v1\nkind: Library\nmetadata: {{name: lib}}\ngit: {library.root}\n"
    workspace.layers(f"{declared}---\n@Task a\nextends: lib/shop\n---\n@Task b\nextends: lib/own\n")
    (repository.root / "index.yaml").rename(repository.root / "away")
    refused(workspace)
    (repository.root / "away").rename(repository.root / "index.yaml")
    assert workspace.run("vendor").status == 0
    assert [each["metadata"]["name"] for each in workspace.run("render").manifests] == ["a-api", "b-api"]


def test_an_oci_registry(workspace, repository):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    settings = {"version": "0.1", "storage": {"inmemory": {}}, "http": {"addr": address}}
    command = [program("docker-registry"), "serve", repository.write("registry.yaml", json.dumps(settings))]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as registry:
        try:
            for _ in range(100):
                with socket.socket() as client:
                    if client.connect_ex(("127.0.0.1", int(address.rpartition(":")[2]))) == 0:
                        break
                time.sleep(0.1)
            repository.helm("push", "api-1.0.0.tgz", f"oci://{address}/charts", "--plain-http")
            assert "cannot pull" in refused(workspace.layers(task(f"oci://{address}/charts", "2.0.0")))
            assert workspace.layers(task(f"oci://{address}/charts")).run("vendor").status == 0
        finally:
            registry.kill()
    assert workspace.run("render").manifests[0]["kind"] == "Deployment"
