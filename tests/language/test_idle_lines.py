"""A line that changes nothing says so, wherever it stands; one that does something somewhere does not."""

import pytest

from support.layering import cases, cluster, profile, task, write

SERVICE = "{apiVersion: v1, kind: Service, metadata: {name: front}, spec: {type: ClusterIP, ports: [{port: 80}]}}"
FLOW = {
    "profiles/_f.yaml": "apiVersion: example.com/v1\nkind: Flow\nmetadata: {name: f}\n"
    "spec: {steps: [{name: a, tries: 1, limit: 5}, {name: b}], hosts: [{id: x, up: 1}, {id: y}], tags: [a, b]}"
}
READS = "container: {args: ['${{ vars.shards }}']}"


def overlay(*lines, when="job"):
    return [
        cluster("overlays: [top]"),
        profile("top", "overrides:", f"  - when: {{task: {when}}}", *(f"    {each}" for each in lines)),
    ]


def flow(line, *others):
    return [FLOW, task("from: _f.yaml", line, *others, type="")]


def steps(items):
    return f"patches: [{{kind: Flow, spec: {items}}}]"


IDLE = {
    "a var for one task": ("unused-var", [*overlay("vars: {shrads: 2} # here"), task("vars: {shards: 1}", READS)]),
    "a var that only another task reads": (
        "unused-var",
        [*overlay("vars: {shards: 2} # here"), task(), task("vars: {shards: 1}", READS, name="other")],
    ),
    "a var for several tasks": (
        "unused-var",
        [*overlay("vars: {n: 2} # here", when="[a, b]"), task(name="a"), task(name="b")],
    ),
    "an overlay's own var": ("unused-var", [cluster("overlays: [top]"), profile("top", "vars: {n: 2} # here"), task()]),
    "a Profile's slip": (
        "unused-var",
        [profile("p", "vars: {shard: 2} # here"), task("uses: [p]", "vars: {shards: 1}", READS)],
    ),
    "a var of replaced arguments": (
        "unused-var",
        [profile("p", READS), task("uses: [p]", "vars: {shards: 2} # here", "container: {args: [own]}")],
    ),
    "a patch for one task": (
        "no-match",
        [*overlay("patches: [{kind: Service, spec: {type: NodePort}}] # here"), task()],
    ),
    "a patch for a glob": ("no-match", [*overlay("patches: [{kind: Service, spec: {}}] # here", when="'j*'"), task()]),
    "a role that the type lacks": ("unknown-reference", [*overlay("roles: {worker: {replicas: 2}} # here"), task()]),
    "a role with no count": (
        "unused-role",
        [*overlay("roles: {worker: {pod: {schedulerName: a}}} # here"), task(type="PyTorchJob")],
    ),
    "a deletion for one task": (
        "no-effect",
        [*overlay("container: {env: [{name: X, $patch: delete}]} # here"), task()],
    ),
    "a task that runs elsewhere": (
        "no-match",
        [
            cluster("overlays: [top]"),
            cluster(name="dev"),
            profile("top", "overrides: [{when: {task: job}, folder: a}] # here"),
            task("clusters: [dev]"),
        ],
    ),
    "an overlay that is not listed": (
        "no-match",
        [profile("top", "overrides: [{when: {task: job}, folder: a}] # here"), task()],
    ),
    "a cluster that the task is not on": (
        "no-match",
        [
            cluster(),
            cluster(name="dev"),
            task("clusters: [dev]", "overrides: [{when: {cluster: test}, folder: a}] # here"),
        ],
    ),
    "one line of an override below the Task": (
        "never-wins",
        [
            cluster("overrides:", "  - when: {task: job}", "    folder: a", "    spec: {backoffLimit: 1} # here"),
            task("spec: {backoffLimit: 2}"),
        ],
    ),
    "a patch under its layer's objects": (
        "never-wins",
        [task("patches: [{kind: Service, spec: {type: NodePort}}] # here", f"objects: [{SERVICE}]")],
    ),
    "a deletion of its layer's objects": (
        "no-match",
        [task("patches: [{kind: Service, $patch: delete}] # here", f"objects: [{SERVICE}]")],
    ),
    "spec under a patch": (
        "never-wins",
        [task("spec: {backoffLimit: 1} # here", "patches: [{kind: Job, spec: {backoffLimit: 2}}]")],
    ),
    "container under spec": (
        "never-wins",
        [task("container: {args: [a]} # here", "spec: {template: {spec: {containers: [{name: main, args: [b]}]}}}")],
    ),
    "container under every role": (
        "never-wins",
        [task("container: {image: 'a:1'} # here", "roles: {master: {container: {image: 'b:1'}}}", type="PyTorchJob")],
    ),
    "a tag below the Task": (
        "never-wins",
        [cluster("images: {web: {tag: '7'}} # here"), task("container: {image: 'web:1'}")],
    ),
    "a Task's entry for another's image": (
        "no-match",
        [task("images: {web: {tag: '7'}} # here"), task("container: {image: 'web:1'}", name="other")],
    ),
    "a Task's glob": ("no-match", [task("images: {'quay.io/*': {name: 'm.example.com/*'}} # here")]),
    "a glob that an exact entry leaves nothing": (
        "no-match",
        [task("images:", "  app: {name: m.example.com/app}", "  docker.io/*: {name: n.example.com/*} # here")],
    ),
    "a pin for another cluster's image": (
        "no-match",
        [
            cluster("overlays: [top]"),
            cluster(name="dev"),
            profile("top", "images: {web: {tag: '7'}} # here"),
            task(),
            task("clusters: [dev]", "container: {image: 'web:1'}", name="other"),
        ],
    ),
    "a misspelt removal of an entry": (
        "no-effect",
        [
            cluster("images: {acme/server: {name: b}}"),
            task("container: {image: 'acme/server:1'}", "images: {acme/sever: null} # here"),
        ],
    ),
    "a mirror with no star": (
        "same-image",
        [cluster("images: {'docker.io/*': {name: m.example.com/hub}} # here"), task()],
    ),
    "no dollar": ("not-an-expression", [task("container: {args: ['{{ task.name | upper }}']} # here")]),
    "one brace": ("not-an-expression", [task("container: {args: ['${ cluster.name }']} # here")]),
    "parentheses": ("not-an-expression", [cluster("container: {args: ['$(vars.n)']} # here"), task()]),
    "a lost item": ("list-replaced", flow(steps("{steps: [{name: a, tries: 3, limit: 5}]}") + " # here")),
    "a lost field": ("list-replaced", flow(steps("{steps: [{name: a, tries: 3}, {name: b}]}") + " # here")),
    "another key": ("list-replaced", flow(steps("{hosts: [{id: x, up: 0}]}") + " # here")),
}


@pytest.mark.parametrize(("code", "documents"), cases(IDLE))
def test_a_line_that_does_nothing(workspace, code, documents):
    assert write(workspace, *documents).run("build").faults == [(code, workspace.place("here"))]


USEFUL = {
    "a var that one of the tasks reads": [
        *overlay("vars: {shards: 2}", when="[job, other]"),
        task(),
        task(READS, name="other"),
    ],
    "a var that something else still reads": [
        profile("p", READS, "spec: {parallelism: '${{ vars.shards }}'}"),
        task("uses: [p]", "vars: {shards: 2}", "container: {args: [own]}"),
    ],
    "a Cluster's var for tasks to come": [cluster("vars: {region: west}"), task()],
    "a patch that one of the tasks needs": [
        *overlay("patches: [{kind: Service, spec: {type: NodePort}}]", when="'*'"),
        task(),
        task(f"objects: [{SERVICE}]", name="other"),
    ],
    "a patch that holds for another object": [
        task(
            "patches: [{kind: '*', metadata: {labels: {tier: a}}}]",
            "objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: c, labels: {tier: b}}}]",
        )
    ],
    "a value for a role of another cluster": [
        cluster(),
        cluster(name="big"),
        task(
            "container: {image: 'a:1'}",
            "roles: {master: {container: {image: 'b:1'}}}",
            "overrides: [{when: {cluster: big}, roles: {worker: {replicas: 1}}}]",
            type="PyTorchJob",
        ),
    ],
    "a default that an overlay replaces": [*overlay("spec: {backoffLimit: 2}"), task("spec: {backoffLimit: 1}")],
    "a tag that one task leaves open": [
        cluster("images: {web: {tag: '7'}}"),
        task("container: {image: 'web:1'}"),
        task("container: {image: web}", name="other"),
    ],
    "a stand-in for every image": [cluster("images: {'*': {name: stub}}", "allow: [same-image]"), task()],
    "other tools' braces": [
        task("container: {args: ['{{ inputs.vars.a }} {{ task.task_id }} ${HOME} $${{ vars.a }}']}")
    ],
    "braces that are allowed": [task("container: {args: ['{{ vars.a }}']}", "allow: [not-an-expression]")],
    "a list replaced on purpose": flow(steps("{steps: [{$patch: replace}, {name: a}]}")),
    "a list of scalars": flow(steps("{tags: [c]}")),
    "a list with all its items": flow(steps("{steps: [{name: a, tries: 3, limit: 5}, {name: b}, {name: c}]}")),
}


@pytest.mark.parametrize("documents", cases(USEFUL))
def test_a_line_that_does_something(workspace, documents):
    run = write(workspace, *documents).run("build", "--strict")
    assert (run.status, run.faults) == (0, [])


def test_the_rule_that_a_replaced_list_asks_for_merges_it(workspace):
    patch = steps("{steps: [{name: a, tries: 3}]}")
    rule = write(workspace, *flow(patch)).run("render").stderr.split("the rule `")[1].split("`")[0]
    run = write(workspace, cluster(f"rules: [{rule}]"), *flow(patch)).run("render", "--strict")
    assert run.manifests[0]["spec"]["steps"] == [{"name": "a", "tries": 3, "limit": 5}, {"name": "b"}]


@pytest.mark.parametrize(
    "line",
    [
        "container: {env: [{name: SHARDS, value: '${{ vars.shards }}'}]}",
        "overrides: [{when: {type: Deployment}, spec: {replicas: '${{ vars.shards }}'}}]",
    ],
)
def test_a_launchs_var_must_reach_the_manifests(workspace, line):
    own = task("uses: [p]", "container: {env: [{name: SHARDS, value: '1'}]}")
    run = write(workspace, profile("p", "vars: {shards: 1}", line), own).run("render", "--set", "vars.shards=2")
    assert run.faults == [("unused-var", "--set:1")]


def test_a_launchs_entry_must_match_an_image(workspace):
    run = write(workspace, task()).run("render", "--set", "images.ap.tag=2")
    assert (run.status, run.faults) == (1, [("no-match", "--set:1")])


MATRIX = ["matrix: {m: [{name: small, cpus: 1}, {name: large, cpus: 4}]}", "container: {args: ['${{ vars.m.cpus }}']}"]


@pytest.mark.parametrize(("value", "is_refused"), [("{cpus: 8}", False), ("{name: huge}", True), ("huge", True)])
def test_what_may_be_set_of_a_matrix(workspace, value, is_refused):
    models = task(*MATRIX, name="'${{ vars.m.name }}'")
    by_overlay = write(workspace, *overlay(f"vars: {{m: {value}}}", when="large"), models).run("render", "large")
    by_launch = write(workspace, models).run("render", "large", f"--set=vars.m={value}")
    for run in (by_overlay, by_launch):
        assert ("misplaced" in dict(run.faults)) == is_refused
        assert is_refused or run.manifests[0]["spec"]["template"]["spec"]["containers"][0]["args"] == ["8"]
