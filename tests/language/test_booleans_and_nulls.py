"""Python's spelling of a boolean, and a null in plain manifests."""

import json

import pytest

from support.layering import cluster, render, task, write


@pytest.mark.parametrize(("spelling", "meaning"), [("True", True), ("False", False), ("FALSE", False)])
def test_it_is_a_boolean_that_keeps_its_spelling_in_text(workspace, spelling, meaning):
    found = render(
        workspace,
        task(
            f"vars: {{on: {spelling}, quoted: '{spelling}'}}",
            "container:",
            """  command: "${{ {'amp': vars.on} | flags }}" """,
            "  args:",
            "    - ${{ vars.on }}",
            "    - amp=${{ vars.on }}",
            "    - ${{ [vars.on, not vars.on, vars.on or false, vars.on == true, vars.on is boolean] | tojson }}",
            f"    - ${{{{ [vars.quoted, vars.quoted is boolean, vars.on == '{spelling}'] | tojson }}}}",
            "configMaps: {c: {data: {a.json: {amp: '${{ vars.on }}'}}}}",
            "overrides: [{when: {if: '${{ vars.on }}'}, pod: {schedulerName: chosen}}]",
        ),
    )
    whole, inside, logic, quoted = found["main.args"]
    assert (found["main.command"], whole, inside) == ([f"--amp={spelling}"], spelling, f"amp={spelling}")
    assert json.loads(logic) == [meaning, not meaning, meaning, meaning, True]
    assert json.loads(quoted) == [spelling, False, True]
    assert json.loads(found["ConfigMap.data"]["a.json"]) == {"amp": meaning}
    assert (found["pod.schedulerName"] == "chosen") == meaning


RELEASE = """
apiVersion: example.com/v1
kind: Release
metadata: {name: r, annotations: null, labels: null}
spec:
  values: {limits: {cpu: null}, debug: null, kept: null, items: [{a: null}]}
  template:
    metadata: {creationTimestamp: null}
    spec: {containers: [{name: c, image: 'c:1', env: null}], tolerations: null}
"""


def test_a_null_is_data_where_no_schema_types_it_and_removes_nothing(workspace):
    below = cluster(
        "patches: [{kind: Release, metadata: {labels: {team: a}}, spec: {values: {kept: 1}}}]",
        "pod: {tolerations: [{key: a, operator: Exists}]}",
        "container: {env: [{name: A, value: a}]}",
    )
    above = task("from: _r.yaml", "spec: {values: {debug: null}}", type="")
    (found,) = write(workspace, below, above, {"profiles/_r.yaml": RELEASE}).run("render").manifests
    assert found["metadata"] == {"name": "r", "labels": {"team": "a"}}
    assert found["spec"]["values"] == {"limits": {"cpu": None}, "kept": 1, "items": [{"a": None}]}
    assert found["spec"]["template"] == {
        "spec": {
            "containers": [{"name": "c", "image": "c:1", "env": [{"name": "A", "value": "a"}]}],
            "tolerations": [{"key": "a", "operator": "Exists"}],
        }
    }
