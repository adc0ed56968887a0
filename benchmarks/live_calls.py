"""Counts the calls that `status` makes for 100 and for 1,000 pods, against a throwaway API server on loopback.

kubectl's runs are counted by a wrapper, and the requests that they make by the server's own metrics.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from files import write_text
from report import Bar, print_tables

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.apiserver import PROGRAMS, running_apiserver

SIZES = (100, 1000)
PODS_PER_JOB = 10
_PROJECT = """\
apiVersion: kubeply/v1
kind: Cluster
metadata: {{name: prod, namespace: pods-{size}}}
---
apiVersion: kubeply/v1
kind: Task
metadata: {{name: "job-${{{{ vars.number }}}}"}}
type: Job
matrix: {{number: {numbers}}}
spec: {{parallelism: {parallelism}}}
container: {{image: "app:1", resources: {{limits: {{cpu: 1, memory: 1Gi}}}}}}
"""


def _created(server, path, manifest):
    code, made = server.request("POST", path, manifest)
    if code != 201:
        raise RuntimeError(made)
    return made


def _deploy(server, root, size):
    """Jobs and their pods. Nothing schedules those, so each is Pending, and a fault to be explained."""
    from kubeply import Project

    numbers = list(range(size // PODS_PER_JOB))
    write_text(root / "profiles/p.yaml", _PROJECT.format(size=size, numbers=numbers, parallelism=PODS_PER_JOB))
    for manifest in Project(root).render().manifests:
        job = _created(server, f"/apis/batch/v1/namespaces/pods-{size}/jobs", manifest)
        name, template = job["metadata"]["name"], job["spec"]["template"]
        owner = {"apiVersion": "batch/v1", "kind": "Job", "name": name, "uid": job["metadata"]["uid"]}
        metadata = template["metadata"] | {"generateName": f"{name}-", "ownerReferences": [owner]}
        for _ in range(PODS_PER_JOB):
            _created(server, f"/api/v1/namespaces/pods-{size}/pods", template | {"metadata": metadata})


def _requests(server):
    """For the kinds that `status` reads, which the server's own controllers leave alone."""
    metrics = server.kubectl("get", "--raw", "/metrics").stdout
    counts = re.findall(
        r'(?m)^apiserver_request_total\{.*resource="(?:pods|jobs|events)".*verb="(?:GET|LIST)".*\} (\d+)', metrics
    )
    return sum(map(int, counts))


def _measure(server, root, size):
    log, wrapper = root / "calls", root / "bin" / "kubectl"
    write_text(wrapper, f'#!/bin/sh\necho >> "{log}"\nexec "{shutil.which("kubectl")}" "$@"\n')
    wrapper.chmod(0o755)
    env = os.environ | server.env | {"PATH": f"{wrapper.parent}{os.pathsep}{os.environ['PATH']}"}
    command = [sys.executable, "-m", "kubeply", "status", "--context", "local", "--format", "json"]
    before, started = _requests(server), time.perf_counter()
    done = subprocess.run(command, cwd=root, env=env, capture_output=True, text=True)
    seconds, data = time.perf_counter() - started, json.loads(done.stdout or "{}")
    if sum(sum(each["pods"].values()) for each in data.get("workloads", ())) != size:
        raise RuntimeError(f"`status` did not find {size} pods:\n{done.stderr}")
    return len(log.read_text()), _requests(server) - before, seconds


def live_part(scratch):
    labels = [f"`status` of 1,000 pods over 100: {what}" for what in ("runs of kubectl", "requests for objects")]
    if missing := [program for program in PROGRAMS if not shutil.which(program)]:
        print(f"`live` is skipped: {', '.join(missing)} not on PATH.")
        return {}, [Bar(label, [], 1) for label in labels]
    scratch.mkdir(parents=True, exist_ok=True)
    results = []
    with running_apiserver(scratch) as server:
        for size in SIZES:
            _deploy(server, scratch / str(size), size)
            runs, requests, seconds = _measure(server, scratch / str(size), size)
            print(f"`status` of {size:,} pods: {runs} runs of kubectl, {requests} requests, {seconds:.1f} s.")
            results.append((runs, requests))
    few, many = results
    return {}, [Bar(label, [many[index] / few[index]], 1) for index, label in enumerate(labels)]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="kubeply-bench-") as folder:
        print_tables(*live_part(Path(folder)))
