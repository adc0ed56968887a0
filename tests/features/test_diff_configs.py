"""What a review says of ConfigMaps and Secrets, and what it never shows."""

import pytest

from support.reviews import built, edit, reviewed, risks

READERS = """
    @Task settings
    objects:
      - {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {level: info}}
      - {apiVersion: v1, kind: Secret, metadata: {name: token}, stringData: {key: first-key}}
    ---
    @Task web
    type: Deployment
    container: {image: "web:1", envFrom: [{configMapRef: {name: settings}}, {secretRef: {name: token}}]}
    ---
    @Task db
    type: StatefulSet
    container: {image: "db:1", volumeMounts: [{name: c, mountPath: /c}]}
    pod: {volumes: [{name: c, configMap: {name: settings}}]}
    ---
    @Task nightly
    type: CronJob
    spec: {schedule: "0 2 * * *"}
    container: {image: "job:1", envFrom: [{configMapRef: {name: settings}}]}
"""


@pytest.mark.parametrize("chosen", [[], ["settings"]])
def test_an_edit_to_an_unhashed_config_map_restarts_none_of_its_readers(workspace, chosen):
    built(workspace, READERS)
    edit(workspace, "level: info", "level: debug")
    assert risks(reviewed(workspace, *chosen)) == {
        "no-restart": ["StatefulSet/db", "ConfigMap/settings", "Deployment/web"]
    }
    assert "an edit to a ConfigMap restarts none of the pods that read it" in workspace.run("diff").stdout


def test_nor_does_an_edit_to_a_secret(workspace):
    built(workspace, READERS)
    edit(workspace, "first-key", "second-key")
    assert risks(reviewed(workspace)) == {"no-restart": ["Secret/token", "Deployment/web"]}


def test_a_reader_that_restarts_anyway_is_not_named(workspace):
    annotations = '{annotations: {reloader.stakater.com/auto: "true"}}'
    reloaded = f"type: StatefulSet\n    patches: [{{kind: StatefulSet, metadata: {annotations}}}]"
    built(workspace, READERS.replace("type: StatefulSet", reloaded))
    edit(workspace, "level: info", "level: debug")
    edit(workspace, "web:1", "web:2")
    assert risks(reviewed(workspace)) == {"restart": ["Deployment/web"]}


SHARED = """
    @Cluster prod
    vars: {password: Old-pass-1, pin: 7391}
    ---
    @Cluster staging
    vars: {password: Other-pass-2, pin: 8642}
    ---
    @Task keys
    objects:
      - apiVersion: v1
        kind: Secret
        metadata: {name: s}
        stringData: {url: "db://app:${{ vars.password }}@db", pin: "${{ vars.pin }}", literal: Typed-twice-3}
      - apiVersion: acme.example.com/v1
        kind: Bundle
        metadata: {name: b}
        spec: {held: [{apiVersion: v1, kind: Secret, stringData: {key: Nested-key-4}}]}
    ---
    @Task web
    type: Deployment
    container:
      image: "web:1"
      args: [--token=Typed-twice-3, --level=1]
      env:
        - {name: PASSWORD, value: "${{ vars.password }}"}
        - {name: PIN, value: "${{ vars.pin }}"}
"""
VALUES = ("-pass-", "7391", "8642", "5150", "Typed-", "Nested-")


@pytest.mark.parametrize(
    "edits",
    [
        [("Old-pass-1", "New-pass-5"), ("7391", "5150"), ("Nested-key-4", "Nested-key-6")],
        [("Typed-twice-3", "Typed-again-7")],
        [("level=1", "level=2")],
        [("Old-pass-1", "New-pass-5"), ('    - {name: PASSWORD, value: "${{ vars.password }}"}\n', "")],
        [("held: [", "held: [{kind: Secret, stringData: {key: Nested-more}}, ")],
    ],
)
def test_no_value_that_reaches_a_secret_is_shown(workspace, edits):
    built(workspace, SHARED)
    for old, new in edits:
        edit(workspace, old, new)
    assert reviewed(workspace)["changes"]
    for command in (["diff"], ["diff", "web"], ["compare", "staging", "prod"], ["compare", "staging", "prod", "web"]):
        for format in ("text", "markdown", "json"):
            run = workspace.run(*command, "--format", format)
            assert run.status == 0, run.stderr
            assert [value for value in VALUES if value in run.stdout + run.stderr] == [], (command, run.stdout)


def test_what_stands_beside_a_hidden_value_is_still_shown(workspace):
    built(workspace, SHARED)
    edit(workspace, "level=1", "level=2")
    assert "--level=1] → [" in workspace.run("diff").stdout
