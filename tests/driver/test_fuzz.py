"""No input ends in a traceback or runs on for ever. KUBEPLY_FUZZ=N runs N times as many rounds."""

import json
import os
import re
from random import Random

import pytest

from kubeply.core.fields import BadField, parse_field, show_field
from kubeply.core.quantity import canonical_quantity, parse_quantity
from kubeply.core.versions import parse_version, show_version
from support import fuzzing
from support.workspace import expand, load_yaml

PROJECT = expand("""
    @Cluster test
    @versions
    vars: {size: 2, tags: {app: "1.4"}}
    argocd: {destination: {name: here}}
    pod: {serviceAccountName: runner}
    overrides:
      - when: {resource: nvidia.com/gpu, role: worker}
        pod: {tolerations: [{key: nvidia.com/gpu, operator: Exists}]}
      - {when: {if: "${{ vars.size > 1 }}"}, folder: large}
    rules:
      - {field: pod.serviceAccountName, locked: true, why: Access.}
      - {field: "pod.containers[*].resources.limits.cpu", max: 8}
      - {field: container.args, merge: append}
    ---
    apiVersion: v1
    kind: PodTemplate
    metadata: {name: default}
    template:
      spec:
        containers: [{name: default, env: [{name: A, value: b}]}]
    ---
    @Profile base
    container:
      image: app:${{ vars.tags.app }}
      resources: {limits: {cpu: 1, memory: 1Gi}}
    configMaps: {settings: {data: {a: b}}}
    allow: [ray-ttl]
    ---
    @Task ray
    type: RayJob
    uses: [base]
    wrapper: [op, run, --]
    spec: {entrypoint: python a.py, runtimeEnvYAML: {env_vars: {A: 1}}}
    roles:
      worker:
        groups:
          gpu: {replicas: "${{ vars.size }}", container: {resources: {limits: {nvidia.com/gpu: 1}}}}
    objects: [{apiVersion: v1, kind: Service, metadata: {name: a}, spec: {ports: [{port: 80}]}}]
    ---
    @Task "torch-${{ vars.seed }}"
    type: PyTorchJob
    uses: [base]
    clusters: [test]
    matrix: {seed: [1]}
    container: {args: ["${{ vars.seed }}"]}
    roles: {worker: {replicas: 2}}
""")
FIELDS = [
    "container.env[name=A].value",
    'container.resources.limits["nvidia.com/gpu"]',
    "roles.worker.groups.gpu.replicas",
    "pod.containers[*].args[0]",
    "spec.runtimeEnvYAML.env_vars['A']",
    "vars.size",
]
THING = "@Profile p\nvars: {}\n---\n@Task t\nuses: [p]\n".replace("{}", json.dumps(fuzzing.VARS))


def rounds(count):
    return map(Random, range(count * int(os.environ.get("KUBEPLY_FUZZ", "1"))))


def status_of(workspace, *arguments, given):
    """The command must succeed, or say why not."""
    try:
        run = workspace.run(*arguments)
    except Exception as error:
        error.add_note(f"given {given!r}")
        raise
    assert run.status == 0 or (run.status == 1 and "error[" in run.stderr), given
    return run.status


def test_the_project_that_is_damaged_below_is_sound(workspace):
    assert workspace.layers(PROJECT).run("build").status == 0


def test_a_field_reads_back_as_it_is_shown():
    read = 0
    for random in rounds(2000):
        try:
            path = parse_field(fuzzing.garbled(random, random.choice(FIELDS)))
        except BadField:
            continue
        assert parse_field(show_field(path)) == path
        read += 1
    assert read > 100


def test_a_version_reads_back_as_it_is_shown():
    versions = [parse_version(fuzzing.garbled(random, "v1.8.0-rc.0")) for random in rounds(2000)]
    assert {None, (1, 8, 0)} < set(versions)
    assert all(parse_version(show_version(version)) == version for version in filter(None, versions))


def test_a_quantity_keeps_its_amount_in_canonical_form():
    for random in rounds(2000):
        text = fuzzing.quantity(random)
        text = fuzzing.garbled(random, text) if random.random() < 0.3 else text
        if (canonical := canonical_quantity(text)) is not None:
            assert parse_quantity(canonical) == parse_quantity(text), text
            assert canonical_quantity(canonical) == canonical, text


def test_quantities_are_spelt_as_the_api_server_spells_them(apiserver):
    """The server gives back kubeply's spelling unchanged. It agrees on the rest, or keeps it as it came, like `+1`."""
    texts = sorted({fuzzing.quantity(random) for random in rounds(600)})

    def stored(quantities):
        # No validation looks at this field's amount, or rounds it.
        volumes = [{"name": f"v{number}", "emptyDir": {"sizeLimit": text}} for number, text in enumerate(quantities)]
        spec = {"containers": [{"name": "a", "image": "a"}], "volumes": volumes}
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}, "spec": spec}
        status, answer = apiserver.request("POST", "/api/v1/namespaces/default/pods?dryRun=All", pod)
        assert status == 201, answer
        return [volume["emptyDir"]["sizeLimit"] for volume in answer["spec"]["volumes"]]

    texts = [text for text in texts if 0 <= parse_quantity(text) < 2**63]
    ours = [canonical_quantity(text) for text in texts]
    assert len(texts) > 300
    assert stored(ours) == ours
    differences = [(text, own, its) for text, own, its in zip(texts, ours, stored(texts), strict=True) if own != its]
    assert [each for each in differences if each[0] != each[2]] == []


def test_garbled_settings_and_fields(workspace):
    workspace.layers(PROJECT)
    statuses = set()
    for random in rounds(40):
        field, value = random.choice(FIELDS), random.choice(["1", "{a: [b]}", "${{ vars.size }}", "null"])
        setting, field = fuzzing.garbled(random, f"{field}={value}"), fuzzing.garbled(random, field)
        if "=" in setting:
            statuses.add(status_of(workspace, "render", "ray", f"--set={setting}", given=setting))
        else:
            assert workspace.run("render", "ray", f"--set={setting}").status == 2
        statuses.add(status_of(workspace, "explain", "--", "ray", field, given=field))
    assert statuses == {0, 1}


def test_random_expressions(workspace):
    workspace.write("templates/Thing.yaml.j2", "apiVersion: example.com/v1\nkind: Thing\n")
    for random in rounds(10):
        sources = [f"${{{{ {fuzzing.expression(random)} }}}}" for _ in range(60)]
        sources += [fuzzing.garbled(random, source) for source in sources[:10]]
        workspace.layers(f"{THING}type: Thing\nspec:\n" + "".join(f"  - {json.dumps(each)}\n" for each in sources))
        assert status_of(workspace, "render", given=sources) == 1
        refused = {int(place.rpartition(":")[2]) for _, place in workspace.run("render").faults}
        first = expand(THING).count("\n") + 3
        sound = [source for line, source in enumerate(sources, first) if line not in refused]
        assert sound
        workspace.layers(f"{THING}type: Thing\nspec: {json.dumps({'values': sound})}\n")
        status_of(workspace, "build", given=sound)


def test_random_templates(workspace):
    workspace.layers(f"{THING}type: Thing\n")
    statuses = set()
    for random in rounds(100):
        text = fuzzing.template(random)
        text = fuzzing.garbled(random, text) if random.random() < 0.3 else text
        workspace.write("templates/Thing.yaml.j2", text)
        statuses.add(status_of(workspace, "build", given=text))
    assert statuses == {0, 1}


@pytest.mark.parametrize("damage", ["text", "values"])
def test_damaged_projects(workspace, damage):
    documents = load_yaml(PROJECT)
    commands = [["build"], ["build"], ["check"], ["list"], ["rules"], ["explain", "ray"], ["lint", "profiles"]]
    statuses = set()
    for random in rounds(60):
        text = fuzzing.garbled(random, PROJECT) if damage == "text" else fuzzing.mutated(random, documents)
        workspace.write("profiles/p.yaml", text)
        statuses.add(status_of(workspace, *random.choice(commands), given=text))
    assert statuses == {0, 1}


def loop(body):
    return f"{{% for i in range(500000) %}}{body}{{% endfor %}}"


@pytest.mark.parametrize(
    "statements",
    [
        pytest.param('{% set a = "ab" %}' + "{% set a = a ~ a %}" * 60, id="doubled text"),
        pytest.param("{% set a = [1] %}" + "{% set a = [a, a] %}" * 60, id="doubled list"),
        pytest.param("{{ 9 ** 9 ** 9 ** 9 }}", id="tower of powers"),
        pytest.param("{{ " + "(" * 5000 + "1" + ")" * 5000 + " }}", id="deep brackets"),
        pytest.param("{{ range(600000) + range(600000) }}", id="joined ranges"),
        pytest.param(loop(loop("")), id="nested loops"),
        pytest.param(loop("{% set a = i + 1 %}" * 100), id="long loop body"),
        pytest.param(loop("{% set a = 0 in range(1000000) %}"), id="search of a range"),
        pytest.param("{% set a = range(20000) | list %}" + loop("{% set b = [a] %}"), id="list wrapped often"),
        pytest.param(
            "{% set a = range(1000) | join(range(999) | join) %}" + loop("{% set b = a is startingwith a %}"),
            id="long text compared often",
        ),
    ],
)
def test_unbounded_work_is_refused(workspace, statements):
    workspace.layers("@Task t\ntype: Thing\n")
    workspace.write("templates/Thing.yaml.j2", f"{statements}\napiVersion: example.com/v1\nkind: Thing\n")
    assert workspace.run("render").faults == [("limit", "templates/Thing.yaml.j2:1")]


def test_a_long_loop_within_the_limit_runs(workspace):
    workspace.layers("@Task t\ntype: Thing\nvars: {last: 19999}\n")
    body = "{% for i in range(20000) if i == vars.last %}" + "{% set a = i + 1 %}" * 500 + "last: {{ i }}{% endfor %}"
    workspace.write("templates/Thing.yaml.j2", f"apiVersion: example.com/v1\nkind: Thing\n{body}\n")
    assert re.search("(?m)^last: 19999$", workspace.run("render").stdout)
