"""The field's type decides what a scalar is, and the output is canonical."""

import pytest

from support.layering import cluster, manifest, refused, render, task, write

# Each kind of field: a line that holds it, and where it comes out.
FIELDS = {
    "string": ("container:\n  workingDir: {}", "main.workingDir"),
    "integer": ("pod:\n  terminationGracePeriodSeconds: {}", "pod.terminationGracePeriodSeconds"),
    "mode": (
        "pod:\n volumes:\n - name: v\n   secret:\n    secretName: s\n    defaultMode: {}",
        "pod.volumes.0.secret.defaultMode",
    ),
    "port": (
        "allow: [unknown-port]\ncontainer:\n startupProbe:\n  tcpSocket:\n   port: {}",
        "main.startupProbe.tcpSocket.port",
    ),
    "boolean": ("container:\n  tty: {}", "main.tty"),
    "quantity": ("container:\n resources:\n  limits:\n   cpu: {}", "main.resources.limits.cpu"),
    "size": ("pod:\n volumes:\n - name: v\n   emptyDir:\n    sizeLimit: {}", "pod.volumes.0.emptyDir.sizeLimit"),
}
AS_SPELT = ["1.10", "no", "007", "1e-4", "true", "True", "0x1F", "1_000", "+1", ".5", "1.", "-0", ".inf", "2024-01-01"]
TYPED = [
    *(("string", text, text) for text in AS_SPELT),
    *[("integer", "'3'", 3), ("integer", "0", 0), ("integer", "9007199254740993", 9007199254740993)],
    *[("mode", "0644", 420), ("mode", "'0644'", 420), ("mode", "0o644", 420), ("mode", "420", 420), ("mode", "0", 0)],
    *[("port", "'8080'", 8080), ("port", "8080", 8080), ("port", "http", "http"), ("port", "no", "no")],
    *[("boolean", "yes", True), ("boolean", "Off", False), ("boolean", "'true'", True), ("boolean", "FALSE", False)],
    *[("quantity", "0.5", "500m"), ("quantity", "1000m", "1"), ("quantity", "1", "1"), ("quantity", ".1", "100m")],
    *[("quantity", "1500", "1500"), ("quantity", "2000", "2k"), ("quantity", "1e3", "1e3"), ("quantity", "0.0", "0")],
    *[("size", "1.5Gi", "1536Mi"), ("size", "1024Mi", "1Gi"), ("size", "1000M", "1G"), ("size", "0.5G", "500M")],
]


@pytest.mark.parametrize("route", ["written", "var", "from the command line"])
@pytest.mark.parametrize(("field", "text", "result"), TYPED)
def test_a_scalar_takes_its_fields_type(workspace, route, field, text, result):
    line, path = FIELDS[field]
    lines = [line.format(text)] if route == "written" else [line.format("${{ vars.b }}")]
    lines += [f"vars: {{a: {text}, b: '${{{{ vars.a }}}}'}}"] * (route == "var")
    found = render(workspace, task(*lines), settings=[f"vars.b={text}"] * (route == "from the command line"))[path]
    assert (found, type(found)) == (result, type(result))


@pytest.mark.parametrize(
    ("field", "text"),
    [
        *[("integer", text) for text in ("010", "'010'", "1.5", "true", "3s", "''", "[1]", "9" * 20)],
        *[("boolean", text) for text in ("1", "maybe", "''", "{a: b}")],
        *[("quantity", text) for text in ("1GB", "1 Gi", "1gi", "true", "''", ".inf", "1e999999999")],
        *[("string", "[a]"), ("string", "{a: b}"), ("mode", "0899"), ("port", "[80]"), ("port", "080")],
    ],
)
def test_a_scalar_that_is_not_of_the_type_is_refused(workspace, field, text):
    refused(workspace, task(FIELDS[field][0].format(text) + " # !"))


def test_keys_keep_their_spelling(workspace):
    keys = ["1.10", "1.1", "no", "007", "7", "true", "null"]
    out = render(workspace, task(f"pod: {{nodeSelector: {{{', '.join(f'{key}: v' for key in keys)}}}}}"))
    assert list(out["pod.nodeSelector"]) == sorted(keys)


def test_types_hold_in_custom_resources_and_plain_manifests(workspace):
    pod = "{spec: {containers: [{name: c, env: [{name: A, value: 1.10}], resources: {limits: {cpu: 0.5}}}]}}"
    spec = f"spec: {{rayVersion: 2.10, suspend: no, headGroupSpec: {{rayStartParams: {{a: true}}, template: {pod}}}}}"
    out = render(
        workspace,
        {"profiles/_m.yaml": manifest("ray.io/v1", "RayCluster", "r", spec)},
        task("from: _m.yaml", type=None),
    )
    out.has(
        {
            "r.spec.rayVersion": "2.10",
            "r.spec.suspend": False,
            "r.spec.headGroupSpec.rayStartParams": {"a": "true"},
            "main.env.0.value": "1.10",
            "main.resources.limits.cpu": "500m",
        }
    )


def test_a_percentage_stays_text(workspace):
    own = task("spec: {strategy: {rollingUpdate: {maxSurge: 25%, maxUnavailable: '1'}}}", type="Deployment")
    assert render(workspace, own)["job.spec.strategy.rollingUpdate"] == {"maxSurge": "25%", "maxUnavailable": 1}


def test_the_output_is_canonical(workspace):
    own = task(
        "x-size: &size {memory: 1Gi, cpu: 1}",
        "container:",
        "  resources: {requests: *size, limits: *size}",
        '  args: ["two\\nlines\\n", "on", plain]',
        "  env: [{value: b, name: B}, {name: A}]",
        "objects: [{data: {b: c, a: d}, metadata: {labels: {a: b}, name: c}, kind: ConfigMap, apiVersion: v1}]",
    )
    assert write(workspace, own).run("build").status == 0
    header, _, body = (workspace.root / "golden/test/job.yaml").read_text().partition("\n")
    assert header.startswith("# ")
    assert all(part in header for part in ("kubeply", "golden/test/job.yaml", "profiles/p.yaml"))
    assert body == workspace.run("render").stdout
    assert " ".join(body.split()) == (
        "apiVersion: v1 kind: ConfigMap metadata: name: c labels: a: b data: a: d b: c --- "
        "apiVersion: batch/v1 kind: Job metadata: name: job spec: template: spec: containers: - name: main "
        'args: - | two lines - "on" - plain env: - name: B value: b - name: A image: app:1 '
        'resources: limits: cpu: "1" memory: 1Gi requests: cpu: "1" memory: 1Gi restartPolicy: Never'
    )


def test_the_bytes_do_not_depend_on_which_layer_made_a_group_or_an_object(workspace):
    def part(name):
        return (
            f"roles: {{worker: {{groups: {{{name}: {{replicas: 1}}}}}}}}",
            f"configMaps: {{{name}: {{data: {{k: v}}}}}}",
        )

    outputs = [
        write(workspace, cluster(*part(low)), task(*part(high), type="RayCluster")).run("render")
        for low, high in ("ab", "ba")
    ]
    assert outputs[0].manifests[-1]["kind"] == "RayCluster"
    assert outputs[0].stdout == outputs[1].stdout


def test_the_bytes_do_not_depend_on_the_order_of_keys_in_a_unions_item(workspace):
    def output(item):
        low = cluster("container: {envFrom: [{prefix: A, secretRef: {name: s, optional: true}}]}")
        return render(workspace, low, task(f"container: {{envFrom: [{item}]}}"))["main.envFrom"]

    assert output("{secretRef: {optional: yes, name: s}, prefix: A}") == output("")
