"""`${{ ... }}`, vars, and a project's own templates."""

import json

import pytest

import kubeply
from support.layering import cases, cluster, error_codes, profile, refused, render, task, write

VARS = (
    "vars: {n: 3, tag: 1.10, pad: 007, rate: 1e-4, no: no, on: true, s: '5', list: [b, a], map: {b: 1, a: 2}, nil: ~}"
)
QUIET = "allow: [unused-var]"


def argument(text):
    return task(VARS, QUIET, "container:", "  args:", "  - |-", f"    {text}")


PRINTS = {
    "${{ vars.tag }} ${{ vars.pad }} ${{ vars.rate }} ${{ vars.no }} ${{ vars.on }}": "1.10 007 1e-4 no true",
    "${{ vars.n / 3 }} ${{ vars.n / 2 }} ${{ vars.n // 2 }} ${{ vars.n % 2 }} ${{ 2 ** vars.n }}": "1 1.5 1 1 8",
    "${{ vars.tag * 10 }} ${{ vars.rate * 10000 }} ${{ -vars.n }} ${{ 0.1 + 0.2 }}": "11 1 -3 0.3",
    "${{ vars.tag == 1.1 }} ${{ vars.tag == '1.10' }} ${{ vars.tag == '1.1' }}": "true true false",
    "${{ '1.10' == vars.tag }} ${{ vars.tag != '1.10' }} ${{ vars.tag in ['1.10'] }}": "true false true",
    "${{ vars.no == 'no' }} ${{ vars.no == false }} ${{ vars.on == true }}": "true false true",
    "${{ 'v' ~ vars.tag ~ vars.on ~ 4 / 2 }}": "v1.10true2",
    "${{ [vars.tag, vars.on, 2 / 1] | join(',') }}": "1.10,true,2",
    "${{ vars.tag | string }} ${{ vars.tag | default(2) }} ${{ vars.tag if vars.on else 0 }}": "1.10 1.10 1.10",
    "${{ vars.tag | replace('.', '-') }} ${{ vars.s | int + 1 }}": "1-10 6",
    "${{ vars.map | join }} ${{ vars.list | join }} ${{ vars.list[-1] }} ${{ vars['map'].a }}": "ab ba a 2",
    "${{ vars.absent | default('d') }} ${{ vars.nil | default('d') }} ${{ vars.absent is defined }}": "d d false",
    "${{ vars.map.absent | default('d') }} ${{ 'a' in vars.map }} ${{ 'absent' in vars }}": "d true false",
    "${{ cluster.name }} ${{ cluster.kubernetes }} ${{ cluster.operators['training-operator'] }}": "test 1.34 1.9.4",
    "${{task.name}}/${{ workload.name }}": "job/job",
    "{{ x }} ${X} $(X) {% if %} {# c #} $ {{ a }} }} $$": "{{ x }} ${X} $(X) {% if %} {# c #} $ {{ a }} }} $$",
    "$${{ vars.n }} ${{ vars.n }} $${{": "${{ vars.n }} 3 ${{",
    "${{ '}}' }} ${{ {'a': {'b': 1}}.a.b }}": "}} 1",
    "${{ '$' ~ '{{ vars.n }}' }}": "${{ vars.n }}",
    "${{ '[a, b]' }}": "[a, b]",
    "${{ 'null' }}": "null",
    "${{ vars.absent | default(1.10) }}": "1.10",
    "${{ {'items': 1, 'keys': 2}.items }}": "1",
    "${{ 2 ** 62 + 1 }} ${{ 10 ** 20 / 10 }}": "4611686018427387905 10000000000000000000",
    "${{ vars.map | tojson | replace(' ', '') }}": '{"a":2,"b":1}',
    "${{ 'a b' | quote }} ${{ 'a' | b64encode }} ${{ ('a' | sha256)[:8] }}": "'a b' YQ== ca978112",
}


@pytest.mark.parametrize(("text", "printed"), PRINTS.items())
def test_what_an_expression_prints(workspace, text, printed):
    assert render(workspace, argument(text))["main.args"] == [printed]


@pytest.mark.parametrize(
    "text",
    [
        *("vars.absent", "absent", "task.absent", "vars.list[2]", "vars.map.c", "vars.n.a", "[vars.absent]"),
        *("vars.s + 1", "vars.s * 2", "vars.s + vars.s", "'%s' % 1", "vars.on + 1", "-vars.s", "vars.s > 1"),
        *("1 / 0", "1 % 0", "(-1) ** 0.5", "vars.no | int"),
        *("vars.nil", "none", "vars.list", "vars.map", "'a' ~ vars.list", "'a' ~ none", "1 if false"),
        *("vars.s.upper()", "vars.s.upper", "vars.map.keys()", "vars.list.append(1)", "vars.n.real", "self"),
        *("vars.list | random", "vars.s | attr('upper')", "vars.s is callable", "lipsum()", "now()", "cycler"),
        *("vars.s | replace", "vars.s | upper(1)", "[] | first", "[] | max", "", "1 +", "'a", "a b"),
        "'a' if vars.no else 'b'",
    ],
)
def test_a_faulty_expression_is_refused(workspace, text):
    refused(workspace, task(VARS, QUIET, "container:", f'  workingDir: "/${{{{ {text} }}}}" # !expression'))


def test_an_unclosed_expression_is_refused(workspace):
    refused(workspace, task("container:", "  workingDir: /${{ task.name } # !expression"))


def test_an_expression_in_a_flow_list_is_told_to_add_quotes(workspace):
    assert "quote" in refused(workspace, task("container:", "  args: [${{ task.name }}] # !yaml-syntax"))


def test_a_whole_expression_keeps_its_type_and_merges_as_if_written(workspace):
    low = cluster("pod: {hostname: h, nodeSelector: {a: p, b: p}}", "container: {env: [{name: A}, {name: B}]}")
    own = task(
        "vars: {select: {c: 1.10}, env: [{name: A, $patch: delete}, {name: C}], nil: null, role: {replicas: 2}}",
        "pod: {nodeSelector: '${{ vars.select }}', hostname: '${{ vars.nil }}', hostPID: '${{ 1 < 2 }}'}",
        "container: {env: '${{ vars.env }}'}",
        "roles: {worker: '${{ vars.role }}'}",
        type="JAXJob",
    )
    render(workspace, low, own).has(
        {
            "pod.nodeSelector": {"a": "p", "b": "p", "c": "1.10"},
            "pod.hostname": None,
            "pod.hostPID": True,
            "main.env.*.name": ["B", "C"],
            "JAXJob.spec.jaxReplicaSpecs.Worker.replicas": 2,
        }
    )


@pytest.mark.parametrize(
    ("key", "value", "path", "result"),
    [
        ("pod", "{containers: [{name: primary, tty: true}]}", "main.tty", True),
        ("container", "{tty: true}", "main.tty", True),
        ("spec", "{backoffLimit: 1}", "Job.spec.backoffLimit", 1),
        ("wrapper", "[env]", "main.command", ["env", "run"]),
        ("objects", "[{apiVersion: v1, kind: Secret, metadata: {name: s}}]", "Secret.metadata.name", "s"),
        ("configMaps", "{c: {data: {a: b}}}", "ConfigMap.data", {"a": "b"}),
    ],
)
def test_a_whole_part_of_a_layer_may_be_an_expression(workspace, key, value, path, result):
    own = task(f"vars: {{a: {value}}}", f"{key}: ${{{{ vars.a }}}}")
    assert render(workspace, cluster("container: {command: [run]}"), own)[path] == result


def test_an_items_key_may_be_an_expression(workspace):
    own = task("container: {env: [{name: '${{ task.name }}', value: high}]}")
    out = render(workspace, cluster("container: {env: [{name: job, value: low}]}"), own)
    assert out["main.env"] == [{"name": "job", "value": "high"}]


def test_vars_merge_deeply_and_unevaluated(workspace):
    low = profile(
        "low",
        "vars: {m: {a: 1, b: '${{ vars.m.a + 1 }}'}, broken: '${{ vars.absent }}', list: [a]}",
        "container: {args: ['${{ vars.m.b }}', '${{ vars.broken }}', '${{ vars.list | join }}']}",
    )
    own = task("uses: [low]", "vars: {m: {a: 5}, broken: mended, list: [b]}")
    assert render(workspace, low, own)["main.args"] == ["6", "mended", "b"]


def test_a_var_merges_onto_one_that_is_a_whole_expression(workspace):
    low = profile("low", "vars: {sizes: {s: {cpu: 1, memory: 1Gi}}, size: '${{ vars.sizes.s }}'}")
    own = task("uses: [low]", "vars: {size: {cpu: 2}}", "container: {resources: {limits: '${{ vars.size }}'}}")
    assert render(workspace, low, own)["main.resources.limits.cpu"] == "2"


def test_a_shared_expression_is_evaluated_for_each_task_and_cluster(workspace):
    shared = "vars: {id: '${{ cluster.name }}-${{ workload.name }}-${{ vars.v }}'}", "pod: {hostname: '${{ vars.id }}'}"
    tasks = [task("uses: [p]", f"vars: {{v: {v}}}", name=name) for name, v in (("a", 1), ("b", "01"))]
    write(workspace, cluster(name="c"), cluster(name="d"), profile("p", *shared), *tasks)
    manifests = kubeply.Project(workspace.root).compile().manifests
    assert [each["spec"]["template"]["spec"]["hostname"] for each in manifests] == [
        *("c-a-1", "c-b-01", "d-a-1", "d-b-01")
    ]


def test_keys_hold_no_expressions(workspace):
    own = task("objects: [{apiVersion: example.com/v1, kind: W, metadata: {name: w}, spec: {'${{ 1 }}': a}}]")
    run = write(workspace, own).run("render")
    assert "${{ 1 }}" in run.stdout or [code for code, _ in run.faults] == ["misplaced"]


@pytest.mark.parametrize(
    "lines",
    [
        ["vars: {a: '${{ vars.a }}'} # !cycle"],
        ["vars: {a: '${{ vars.b.c }}', b: {c: '${{ vars.a }}'}} # !cycle"],
        ["workloadName: ${{ workload.name }} # !cycle", "vars: {a: a}"],
    ],
)
def test_a_cycle_is_refused(workspace, lines):
    refused(workspace, task(*lines, "pod: {hostname: '${{ vars.a }}'}"))


def test_a_var_that_nothing_mentions_warns_in_a_task_only(workspace):
    own = task("vars:", "  used: a", "  spare: b # ?unused-var", "pod: {hostname: '${{ vars.used }}'}")
    assert render(workspace, cluster("vars: {shared: c}"), own)["pod.hostname"] == "a"
    assert error_codes(workspace, "vars.shared=d") == error_codes(workspace, "vars.absent=d") == ["unused-var"]


MENTIONS = {
    "an if": "overrides: [{when: {if: '${{ vars.a == 1 }}'}, pod: {hostname: h}}]",
    "a subscript": "pod: {hostname: \"h${{ vars['a'] }}\"}",
    "all the vars": "pod: {metadata: {annotations: '${{ vars }}'}}",
    "the workload's name": "workloadName: w${{ vars.a }}",
    "another var": "vars: {b: 'h${{ vars.a }}'}\npod: {hostname: '${{ vars.b }}'}",
}


@pytest.mark.parametrize("line", cases(MENTIONS))
def test_any_mention_lets_a_var_be_set(workspace, line):
    assert render(workspace, cluster(line), task("vars: {a: 1}"), settings=["vars.a=2"]).kinds == ["Job"]


@pytest.mark.parametrize(
    "line",
    [
        "overrides: [{when: {type: Pod}, pod: {hostname: 'h${{ vars.a }}'}}]",
        "pod: {hostname: \"${{ 'h' if true else vars.a }}\"}",
    ],
)
def test_a_mention_that_is_not_reached_lets_it_be_set_with_a_warning(workspace, line):
    run = write(workspace, cluster(line), task("vars: {a: 1}")).run("render", "--set", "vars.a=2")
    assert (run.status, run.faults) == (0, [("unused-var", "--set:1")])


def test_a_misspelt_part_of_a_var_cannot_be_set(workspace):
    write(workspace, task("vars: {m: {rate: a}}", "pod: {hostname: '${{ vars.m.rate }}'}"))
    assert (error_codes(workspace, "vars.m.rate=b"), error_codes(workspace, "vars.m.rte=b")) == ([], ["unused-var"])


def widget(*lines):
    return {"templates/Widget.yaml.j2": "\n".join(["apiVersion: example.com/v1", "kind: Widget", "spec:", *lines, ""])}


AWKWARD = "a: 'b' \"c\" \\n #d\n- [e, {f}] ${{ 1 }} {{ 2 }}"


@pytest.mark.parametrize(
    ("line", "result"),
    [
        ("k: {{ vars.a }}", {"k": AWKWARD}),
        ('k: "<{{ vars.a }}>"', {"k": f"<{AWKWARD}>"}),
        ("k: '{{ vars.a }}'", {"k": AWKWARD}),
        ("k: [{{ vars.a }}, {{ vars.a }}]", {"k": [AWKWARD] * 2}),
        ("k: |\n    <{{ vars.a }}>", {"k": f"<{AWKWARD}>\n"}),
        ("{{ vars.a }}: v", {AWKWARD: "v"}),
        ("k: v # {{ vars.a }}", {"k": "v"}),
        ("{% set b = vars.a %}\n  k: {{ b }}", {"k": AWKWARD}),
        ("k: {{ {'a': [1, true]} }}", {"k": {"a": [1, True]}}),
        ("k: {{ '1' }}\n  j: '{{ 1 }}'", {"k": "1", "j": "1"}),
        (
            "k:\n{% for key in {'b': 1, 'a': 2} %}\n  - {{ key }}{{ loop.index }}\n{% endfor %}",
            {"k": ["a1", "b2"]},
        ),
    ],
)
def test_a_value_that_a_template_prints_stays_one_value(workspace, line, result):
    own = task(f"vars: {{a: {json.dumps(AWKWARD.replace('${{', '$${{'))}}}", QUIET, type="Widget")
    assert render(workspace, widget(f"  {line}"), own)["Widget.spec"] == result


def test_a_projects_template_replaces_a_shipped_one_and_keeps_its_kinds_conveniences(workspace):
    text = "spec: {backoffLimit: {{ vars.n }}, template: {spec: {containers: [{name: c}]}}}"
    out = render(workspace, {"templates/Job.yaml.j2": "apiVersion: batch/v1\nkind: Job\n" + text}, task("vars: {n: 2}"))
    out.has({"Job.spec.backoffLimit": 2, "pod.restartPolicy": "Never", "main": {"name": "c", "image": "app:1"}})


def test_roles_belong_to_the_kind_and_when_type_to_the_task(workspace):
    files = {"templates/Train.yaml.j2": "apiVersion: kubeflow.org/v1\nkind: PyTorchJob\n"}
    site = cluster(
        "overrides:", "- {when: {type: Train}, pod: {hostname: h}}", "- {when: {type: PyTorchJob}, pod: {hostname: k}}"
    )
    out = render(workspace, files, site, task("roles: {worker: {replicas: 2}}", type="Train"))
    assert (out.roles, out["worker.hostname"], out["worker.main.name"]) == (["master", "worker"], "h", "pytorch")


@pytest.mark.parametrize(
    "lines",
    [
        ["  k: {{ vars.absent }} # !expression"],
        ["  k: {{ 1 + }} # !expression"],
        ["  {% include 'Job.yaml.j2' %} # !expression"],
        ["  k: {{ ''.__class__ }} # !expression"],
        ["  {% if 'no' %} # !expression", "  k: v", "  {% endif %}"],
        ["{% for n in [1, 2] %}", "  k{{ n }}: v", "{% endfor %}", "  j: a: b # !yaml-syntax"],
        [
            "{% if false %}",
            "  k: v",
            "{% endif %}",
            "  template: {spec: {containers: [{name: a, tty: 3}]}} # !wrong-type",
        ],
    ],
)
def test_a_fault_in_a_template_is_reported_at_its_own_line(workspace, lines):
    refused(workspace, widget(*lines), task(type="Widget"))
