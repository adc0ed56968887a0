"""A value that reaches a Secret is shown by `render` alone, and another's Secret stays out of `golden/`."""

import pytest

from support import needs
from support.layering import cases

VALUE, LOWER = "c0rrect-h0rse", "l0wer-st4ple"
SECRET = "{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {url: '%s'}}"
DB = f"""@Profile db
params: {{password: {{pattern: "[a-z0-9-]+", default: {LOWER}}}, user: {{default: admin}}}}
vars: {{url: "pg://${{{{ vars.password }}}}@host"}}
objects: [{SECRET % "${{ vars.url }}"}]
"""
TASK = """---
@Task t
type: Job
uses: [db]
container: {image: "a:1", args: ["--user=${{ vars.user }}", "--password=${{ vars.password }}"]}
configMaps: {c: {data: {c.yaml: {db: "${{ vars.url }}", size: 3}}}}
"""
OWN = f"vars:\n  password: {VALUE}\n"


def shows_none(run):
    said = (run.stdout + run.stderr).lower()
    assert not any(part in said for part in ("c0rrect", "h0rse", "l0wer")), said
    return run


@pytest.mark.parametrize(
    "field",
    [
        "",
        "vars",
        "vars.password",
        "vars.url",
        "params.password",
        "container",
        "container.args",
        "objects[kind=Secret]",
        "objects[kind=Secret].stringData.url",
        "configMaps",
        'configMaps.c.data["c.yaml"]',
        'configMaps.c.data["c.yaml"].db',
    ],
)
@pytest.mark.parametrize("given", ["by the Task", "--set", "--layer", "--matrix"])
def test_explain_hides_it_wherever_it_went(workspace, field, given):
    workspace.layers(DB + TASK + OWN * (given == "by the Task")).write("l.yaml", OWN)
    launch = {"--set": f"vars.password={VALUE}", "--layer": "l.yaml", "--matrix": f"password=[{VALUE}, {LOWER}]"}
    run = workspace.run("explain", "t", *filter(None, [field]), *([given, launch[given]] if given in launch else []))
    assert (shows_none(run).status, "(hidden)" in run.stdout) == (0, True), run.stderr


def test_what_is_no_secret_is_still_shown(workspace):
    workspace.layers(DB + TASK + OWN + "---\n@Task other\ntype: Job\nvars: {password: plain}\n")
    assert "--user=admin" in workspace.run("explain", "t", "container.args").stdout
    assert "size: 3" in workspace.run("explain", "t", 'configMaps.c.data["c.yaml"]').stdout
    assert "= plain" in workspace.run("explain", "other", "vars.password").stdout
    assert "user = admin" in shows_none(workspace.run("params", "t")).stdout
    assert '"value": "admin"' in shows_none(workspace.run("params", "t", "--format", "json")).stdout
    assert VALUE in workspace.run("render", "t").stdout


def test_a_sweeps_annotation_does_not_hold_it(workspace):
    manifests = workspace.layers(DB + TASK).run("render", "--matrix", f"password=[{VALUE}, {VALUE}]").manifests
    assert manifests[-1]["metadata"]["annotations"] == {"kubeply.dev/matrix": '{"password": "(hidden)"}'}


def test_a_template_puts_it_in_a_secret(workspace):
    workspace.write("templates/Db.yaml.j2", "apiVersion: v1\nkind: Secret\nstringData:\n  a: {{ vars.password }}\n")
    workspace.layers(f"@Task t\ntype: Db\nparams: {{password: {{}}}}\n{OWN}")
    for command in ("params", "explain"):
        assert shows_none(workspace.run(command, "t")).status == 0
    workspace.layers(f"@Task t\ntype: Db\nparams: {{password: {{type: integer}}}}\n{OWN}")
    assert shows_none(workspace.run("build")).status == 1


EARLY = {
    "a pattern": f"vars:\n  password: {VALUE}!\n",
    "a long value": f"vars:\n  password: {VALUE * 9}!\n",
    "a type": f"vars:\n  password: [{VALUE}]\n",
    "a slip": f"vars:\n  pasword: {VALUE}\n",
    "twice": f"vars:\n  password: {LOWER}\n  password: {VALUE}\n",
    "a neighbour": f"vars: {{unread: 1, password: {VALUE}, user: []}}\n",
    "a tag": f"vars:\n  password: !{VALUE}\n",
    "an alias": f"vars:\n  password: *{VALUE}\n",
    "a colon": f"vars:\n  password: {VALUE}: a\n",
    "a block": f"vars:\n  password: |\n      a\n    {VALUE}\n",
    "an expression": f"{OWN}spec: {{backoffLimit: '${{{{ vars.password + 1 }}}}'}}\n",
    "another field": f"{OWN}spec: {{backoffLimit: '${{{{ vars.password }}}}'}}\n",
    "a part of another field": f"{OWN}pod: {{hostname: 'X${{{{ vars.password }}}}X'}}\n",
    "a constraint": f"{OWN}rules: [{{field: vars.password, oneOf: [a]}}]\n",
    "an assertion": f"{OWN}rules: [{{assert: '${{{{ vars.url == 1 }}}}'}}]\n",
    "a var behind it": f"vars:\n  raw: {VALUE}\n  password: ${{{{ vars.raw | upper }}}}\n",
    "an override": f"overrides:\n- when: {{cluster: test}}\n  vars: {{password: {VALUE}!}}\n",
}


@pytest.mark.parametrize("lines", cases(EARLY))
@pytest.mark.parametrize("command", [["build"], ["build", "--diagnostics", "json"], ["explain", "t"], ["fit"]])
def test_an_early_error_does_not_show_it(workspace, lines, command):
    assert shows_none(workspace.layers(DB + TASK + lines).run(*command)).status == 1


@pytest.mark.parametrize(
    "launch",
    [
        f"--set=vars.password={VALUE}!",
        f"--set=vars.pasword={VALUE}",
        f"--set=vars.password=[{VALUE}",
        f"--set=vars={{password: {VALUE}!}}",
        f"--matrix=password=[{LOWER}, {VALUE}!]",
        f"--matrix=password={VALUE}",
    ],
)
def test_a_launchs_error_does_not_show_it(workspace, launch):
    assert shows_none(workspace.layers(DB + TASK).run("render", launch)).status == 1


@pytest.mark.parametrize("command", ["check", "diff"])
def test_a_change_to_it_is_hidden_outside_the_secret_too(workspace, command):
    workspace.layers(DB.replace(LOWER, "other") + TASK + OWN).run("build")
    run = shows_none(workspace.layers(DB + TASK).run(command))
    assert "--password=(hidden)" in run.stderr if command == "check" else "container.args" in run.stdout


def test_check_hides_a_short_value_too(workspace):
    workspace.layers(DB + TASK + "vars: {password: '4711'}\n").run("build")
    said = workspace.layers(DB + TASK + "vars: {password: '4712'}\n").run("check").stderr
    assert ("--password=(hidden)" in said, "=471" in said, ":471" in said, "/471" in said) == (
        True,
        False,
        False,
        False,
    )


def test_a_charts_value_that_reaches_a_secret_is_hidden(workspace):
    needs.program("helm")
    workspace.write("c/Chart.yaml", "{apiVersion: v2, name: c, version: 1.0.0}")
    workspace.write("c/values.yaml", "{password: '', size: 1}")
    template = "apiVersion: v1\nkind: Secret\nmetadata: {name: s{{ .Values.size }}}\ndata:\n  a: {{ %s }}\n"
    workspace.write("c/templates/s.yaml", template % 'print "pg://" .Values.password | b64enc')
    workspace.write("profiles/_v.yaml", f"password: {LOWER}\n")
    values = f"{{password: {VALUE}, size: 22, sise: 1}}"
    workspace.layers(f"@Task t\nchart: {{path: ../c, valueFiles: [_v.yaml], values: {values}}}\n")
    for field in ([], ["chart"], ["chart.values"], ["chart.values.password"]):
        assert "(hidden)" in shows_none(workspace.run("explain", "t", *field)).stdout
    assert "= 22" in workspace.run("explain", "t", "chart.values.size").stdout
    assert {code for code, _ in shows_none(workspace.run("build")).faults} == {"secret-in-git", "unused-value"}


@pytest.fixture
def theirs(workspace):
    workspace.write("profiles/_s.yaml", f"{SECRET % VALUE} # SECRET\n")
    return workspace


@pytest.mark.parametrize("more", ["", "manual: true\n", "patches: [{kind: Secret, stringData: {url: other}}]\n"])
def test_a_secret_of_from_stays_out_of_golden(theirs, more):
    theirs.layers(f"@Task t\nfrom: _s.yaml\n{more}")
    for command in ("build", "check"):
        assert ("secret-in-git", theirs.place("SECRET")) in shows_none(theirs.run(command)).faults
    assert not (theirs.root / "golden").exists()
    assert theirs.run("render", "--strict").status == shows_none(theirs.run("explain", "t")).status == 0


@pytest.mark.parametrize(
    "way_out",
    [
        "allow: [secret-in-git]",
        "patches: [{kind: Secret, metadata: {name: s}, $patch: delete}]",
        "patches: [{kind: Secret, stringData: null}]",
    ],
)
def test_each_way_out_works(theirs, way_out):
    assert theirs.layers(f"@Task t\nfrom: _s.yaml\n{way_out}\n").run("build", "--strict").status == 0


def test_a_secret_that_a_layer_states_is_meant(workspace):
    assert workspace.layers(DB + TASK).run("build", "--strict").status == 0
