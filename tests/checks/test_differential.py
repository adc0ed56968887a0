"""Holds `lint` to a real API server. With `-s`, prints the figures of docs/accuracy.md."""

import json
import os
import re
from collections import Counter
from functools import cache

import pytest
from ruamel.yaml import YAML

import kubeply
from support import api_faults
from support.kubernetes_faults import CLEAN, FAULTS
from support.mutations import mutants, valid_workloads

SEED = int(os.environ.get("KUBEPLY_SEED", "1"))
COUNT = int(os.environ.get("KUBEPLY_MUTANTS", "1000"))
CREATED, UNREADABLE, INVALID = 201, 400, 422

# Errors for what the server stores but a node cannot run, or what it drops. docs/accuracy.md lists the same.
BEYOND_THE_SERVER = {
    "invalid-image": "",
    "unknown-port": "",
    "runs-as-root": "",
    "command-words": "",
    "pruned-field": "",
    "invalid-value": "`medium`",
    "restart-policy": "before Kubernetes 1.35",
}


@pytest.fixture(scope="module")
def version(apiserver):
    return apiserver.request("GET", "/version")[1]["gitVersion"]


@cache
def served(apiserver, api):
    resources = apiserver.request("GET", f"/{api}")[1]["resources"]
    return {each["kind"]: each for each in resources if "/" not in each["name"]}


def dry_run(apiserver, data):
    """The status and the message. There is no status where the server's own validation crashes."""
    metadata = data.get("metadata")
    namespace = metadata.get("namespace") if isinstance(metadata, dict) else None
    if not isinstance(namespace, str) or not re.fullmatch("[-a-z0-9]+", namespace):
        namespace = "default"
    api = "api/v1" if data["apiVersion"] == "v1" else f"apis/{data['apiVersion']}"
    resource = served(apiserver, api)[data["kind"]]
    scope = f"/namespaces/{namespace}" if resource["namespaced"] else ""
    path = f"/{api}{scope}/{resource['name']}?dryRun=All&fieldValidation=Strict"
    try:
        status, answer = apiserver.request("POST", path, data)
    except ConnectionError:
        return None, ""
    return status, answer.get("message", "")


def is_documented(error):
    return error.code in BEYOND_THE_SERVER and BEYOND_THE_SERVER[error.code] in error.message


def test_kubeply_and_the_server_agree_on_random_mutations(apiserver, version):
    originals = valid_workloads()
    assert [dry_run(apiserver, original) for original in originals] == [(CREATED, "")] * len(originals)
    asked, caught, documented = Counter(), Counter(), Counter()
    false_alarms, misses = [], []
    for change, data in mutants(originals, SEED, COUNT):
        status, message = dry_run(apiserver, data)
        errors = [each for each in kubeply.lint(json.dumps(data), kubernetes=version) if each.severity == "error"]
        asked[status] += 1
        caught[status] += bool(errors)
        if status == CREATED:
            false_alarms += [f"{change}: {error.message}" for error in errors if not is_documented(error)]
            documented.update(error.code for error in errors[:1] if is_documented(error))
        elif status and not errors:
            misses.append(f"{change}: {message}")
    print(f"\n{version}, seed {SEED}: by status, asked {dict(asked)} and errors {dict(caught)}")
    print(f"documented: {dict(documented)}", *(f"missed: {miss}" for miss in misses), sep="\n")

    assert set(asked) <= {CREATED, UNREADABLE, INVALID, None}
    assert asked[None] < COUNT / 100 < min(asked[CREATED], asked[UNREADABLE], asked[INVALID])
    assert false_alarms == []
    # Wrong types and unknown fields are easy, so they may not make up for misses in the rest.
    for status in (UNREADABLE, INVALID):
        assert caught[status] >= 0.95 * asked[status], misses


def test_the_server_refuses_just_the_listed_faults_that_are_said_to_be_refused(apiserver, version):
    if not version.startswith("v1.34."):
        pytest.skip(f"the listed faults are those of Kubernetes 1.34, and the server is {version}")
    load = YAML(typ="safe", pure=True).load
    expected = {fault.manifest: fault.is_refused for fault in FAULTS} | dict.fromkeys(CLEAN, False)
    answers = {text: dry_run(apiserver, load(text)) for text in expected}
    assert [(text[:300], *answers[text]) for text in expected if (answers[text][0] != CREATED) != expected[text]] == []


def test_the_server_refuses_the_faults_of_other_kinds_and_takes_their_twins(apiserver, version):
    if not version.startswith("v1.34."):
        pytest.skip(f"the listed faults are those of Kubernetes 1.34, and the server is {version}")
    valid = [*api_faults.VALID.values(), *(change.data for change in api_faults.HARMLESS)]
    assert [answer for data in valid if (answer := dry_run(apiserver, data))[0] != CREATED] == []
    assert [fault for fault in api_faults.FAULTS if dry_run(apiserver, fault.data)[0] != INVALID] == []
