"""Roles that take any name, a leader that starts as the worker, and the types of operators that are not listed."""

import json
import random

import pytest

from support.layering import cases, cluster, error_codes, manifest, profile, refused, render, task, write

VERSIONS = 'kubernetes: "1.34"\noperators: {jobset: 0.12.0, lws: 0.10.0, volcano: 1.15.1}'
JOB_SET, LWS, VOLCANO = "jobset.x-k8s.io/v1alpha2", "leaderworkerset.x-k8s.io/v1", "batch.volcano.sh/v1alpha1"
JOBS = "JobSet.spec.replicatedJobs.*"
PODS = f"{JOBS}.template.spec.template.spec"
GROUP = "LeaderWorkerSet.spec.leaderWorkerTemplate"


def site(*lines):
    return cluster(*lines, versions=VERSIONS)


def job_set(*lines):
    return task(*lines, type="JobSet")


def plain(*lines):
    return task("from: _m.yaml", *lines, type="")


def held(metadata="{}", containers="{name: a, image: a:1}, {name: b, image: b:1}"):
    template = f"{{metadata: {metadata}, spec: {{containers: [{containers}]}}}}"
    jobs = f"{{name: z, replicas: 0, template: {{spec: {{backoffLimit: 1, template: {template}}}}}}}"
    return {"profiles/_m.yaml": manifest(JOB_SET, "JobSet", "m", f"spec: {{replicatedJobs: [{jobs}]}}")}


@pytest.mark.parametrize(
    ("roles", "names"),
    cases(
        {
            "by name": ("{b: {replicas: 1}, a: {job: {parallelism: 2}}}", ["a", "b"]),
            "a count of 0": ("{a: {replicas: 0}, b: {replicas: 1, job: {parallelism: 0}}, c: {replicas: 1}}", ["c"]),
            "after what it waits for": (
                "{a: {replicas: 1, dependsOn: [{name: c, status: Ready}]}, b: {replicas: 1}, c: {replicas: 1},"
                " d: {replicas: 1}}",
                ["b", "c", "a", "d"],
            ),
        }
    ),
)
def test_counts_make_roles_in_order(workspace, roles, names):
    assert render(workspace, site(), job_set(f"roles: {roles}"))[f"{JOBS}.name"] == names


def test_any_graph_is_listed_so_that_the_webhook_takes_it(workspace):
    chance = random.Random(3)
    for _ in range(10):
        names = chance.sample("abcdefg", 6)
        waits = {name: chance.sample(names[:at], chance.randint(0, min(at, 2))) for at, name in enumerate(names)}
        roles = {
            name: {"replicas": 1} | ({"dependsOn": [{"name": n, "status": "Ready"} for n in on]} if on else {})
            for name, on in waits.items()
        }
        order = render(workspace, site(), job_set(f"roles: {json.dumps(roles)}"))[f"{JOBS}.name"]
        for at, name in enumerate(order):
            assert name == min(each for each in order[at:] if set(waits[each]) <= set(order[:at]))


def test_held_roles_come_first_and_stay_at_0(workspace):
    found = render(
        workspace,
        site(),
        held(),
        plain("roles: {a: {job: {parallelism: 3}}, z: {job: {parallelism: 2, completions: 2}}}"),
    )
    found.has({f"{JOBS}.name": ["z", "a"], f"{JOBS}.template.spec.completions": [2, 3], f"{JOBS}.replicas": [0, None]})
    found.has({f"{JOBS}.template.spec.backoffLimit": [1, None], f"{PODS}.containers.*.name": [["a", "b"], ["main"]]})


def test_null_removes_a_held_role(workspace):
    assert render(workspace, site(), held(), plain("roles: {z: null, a: {replicas: 1}}"))[f"{JOBS}.name"] == ["a"]


def test_removing_the_job_s_fields_keeps_its_pod(workspace):
    found = render(workspace, site(), held(), plain("roles: {z: {job: null}}"))
    found.has({f"{JOBS}.template.spec.backoffLimit": [None], f"{PODS}.containers.*.name": [["a", "b"]]})


def test_replacing_the_job_s_template_keeps_the_role_s_count(workspace):
    pod = "{spec: {containers: [{name: a, image: c:1}]}}"
    found = render(
        workspace, site(), held(), plain(f"roles: {{z: {{template: {{$patch: replace, spec: {{template: {pod}}}}}}}}}")
    )
    found.has({f"{JOBS}.replicas": [0], f"{JOBS}.template.spec.backoffLimit": [None]})
    assert found[f"{PODS}.containers.*.image"] == [["c:1"]]


DEFAULT = "{annotations: {kubectl.kubernetes.io/default-container: b}}"


@pytest.mark.parametrize(
    ("files", "line", "images"),
    cases(
        {
            "the first": (held(), "", ["new:1", "b:1"]),
            "the default": (held(DEFAULT), "", ["a:1", "new:1"]),
            "a layer's default": (held(), f"pod: {{metadata: {DEFAULT}}}", ["a:1", "new:1"]),
            "its name": (held(DEFAULT, "{name: b, image: b:1}, {name: main, image: m:1}"), "", ["b:1", "new:1"]),
        }
    ),
)
def test_the_main_container(workspace, files, line, images):
    found = render(workspace, site(), files, plain("container: {image: new:1}", line))
    assert found[f"{PODS}.containers.*.image"] == [images]


def test_a_role_that_spec_holds_keeps_its_own_container(workspace):
    jobs = "[{name: a, template: {spec: {template: {spec: {containers: [{name: train}]}}}}}]"
    found = render(workspace, site(), job_set(f"spec: {{replicatedJobs: {jobs}}}"))
    assert found[f"{PODS}.containers"] == [[{"name": "train", "image": "app:1"}]]


def test_completions_follow_unless_stated_or_declined(workspace):
    roles = "roles: {a: {job: {parallelism: 2}}, b: {job: {parallelism: 2, completions: 6}}}"
    assert render(workspace, site(), job_set(roles))[f"{JOBS}.template.spec.completions"] == [2, 6]
    refused(workspace, site(), job_set(f"{roles} # !jobset-completions", "conveniences: false"))


@pytest.mark.parametrize(
    "documents",
    cases(
        {
            "no count": [job_set("roles:", "  a: {replicas: 1}", "  b: {pod: {hostIPC: true}} # !unused-role")],
            "renamed": [job_set("roles: {a: {replicas: 1, name: b}} # !invalid-value")],
            "no mapping": [job_set("roles: {a: {replicas: 1, job: 3}} # !wrong-type")],
            "no list": [job_set("spec: {replicatedJobs: 3} # !wrong-type")],
            "on the way to a pod": [job_set("roles: {a: {replicas: 1, template: {spec: 3}}} # !wrong-type")],
            "on the way to a role": [task("spec: {leaderWorkerTemplate: 3} # !wrong-type", type="LeaderWorkerSet")],
            "none left": [job_set("roles: {a: {replicas: 0}} # !replicas-zero")],
            "InOrder": [
                job_set(
                    "spec: {startupPolicy: {startupPolicyOrder: InOrder}} # !invalid-value",
                    "roles: {a: {replicas: 1}, b: {replicas: 1}}",
                )
            ],
            "a shared layer's slip": [
                profile("p", "roles: {rnaks: {pod: {hostIPC: true}}} # !unknown-reference"),
                job_set("uses: [p]", "roles: {ranks: {replicas: 1}}"),
            ],
            "when.role": [
                job_set(
                    "roles: {ranks: {replicas: 1}}",
                    "overrides: [{when: {role: head}, pod: {hostIPC: true}}] # !unknown-reference",
                )
            ],
            "a rule's slip": [
                job_set(
                    "roles: {a: {replicas: 1}}", "rules: [{field: roles.a.job.paralelism, max: 1}] # !unknown-field"
                )
            ],
        }
    ),
)
def test_faults(workspace, documents):
    refused(workspace, site(), *documents)


def test_a_shared_layer_may_name_a_role_that_is_held_or_counted_elsewhere(workspace):
    shared = site(
        "roles: {z: {pod: {hostIPC: true}}, a: {pod: {hostPID: true}}}",
        "overrides: [{when: {role: z}, pod: {hostname: h}}]",
    )
    found = render(workspace, shared, held(), plain("roles: {a: {replicas: 1}}"))
    found.has({f"{PODS}.hostIPC": [True, None], f"{PODS}.hostPID": [None, True], f"{PODS}.hostname": ["h", None]})


def test_expressions_are_evaluated_only_in_the_roles_that_it_has(workspace):
    shared = site('roles: {head: {container: {image: "${{ vars.ray }}"}}, a: {pod: {hostname: "${{ task.name }}"}}}')
    assert render(workspace, shared, job_set("roles: {a: {replicas: 1}}"))[f"{PODS}.hostname"] == ["job"]


@pytest.mark.parametrize(
    ("setting", "codes"),
    [
        ("roles.ranks.job.parallelism=8", []),
        ("roles.ranks.job.parallelism=9", ["constraint"]),
        ("roles.other.job.parallelism=9", ["constraint"]),
        ("roles.ranks.job.backoffLimit=1", ["locked"]),
        ("spec.replicatedJobs[name=ranks].template.spec.backoffLimit=1", ["locked"]),
        ("spec.replicatedJobs[name=ranks].template.spec.template.spec.serviceAccountName=b", ["locked"]),
    ],
)
def test_rules_and_locks(workspace, setting, codes):
    rules = (
        "rules: [{field: 'roles[*].job.parallelism', max: 8}, {field: roles.ranks.job.backoffLimit, locked: true},"
        " {field: pod.serviceAccountName, locked: true}]"
    )
    shared = site("pod: {serviceAccountName: a}", "roles: {ranks: {job: {backoffLimit: 0}}}", rules)
    write(workspace, shared, job_set("roles: {ranks: {replicas: 1}}"))
    assert error_codes(workspace, setting) == codes


def test_explain_follows_job(workspace):
    write(workspace, site("roles: {a: {job: {parallelism: 2}}}"), job_set("roles: {a: {job: {parallelism: 4}}}"))
    told = workspace.run("explain", "job", "roles.a.job.parallelism").stdout
    assert [line.split()[:2] for line in told.split("\n")[2:4]] == [["overridden", "Cluster"], ["wins", "Task"]]


def lws(*lines):
    return task(
        "spec: {leaderWorkerTemplate: {size: 2, workerTemplate: {spec: {hostPID: true}}}}",
        *lines,
        type="LeaderWorkerSet",
    )


def test_only_the_task_gives_the_leader_a_template(workspace):
    found = render(workspace, site("roles: {leader: {pod: {hostname: a}}}"), lws())
    assert found[f"{GROUP}.leaderTemplate"] is None


def test_the_leader_starts_as_the_worker_without_what_names_the_worker(workspace):
    roles = "roles: {leader: {container: {args: [l]}}, worker: {pod: {hostIPC: true}}}"
    found = render(workspace, site("roles: {leader: {pod: {hostname: a}}}"), lws(roles))
    main = {"name": "main", "image": "app:1"}
    assert found[f"{GROUP}.leaderTemplate.spec"] == {
        "hostname": "a",
        "hostPID": True,
        "containers": [main | {"args": ["l"]}],
    }
    assert found[f"{GROUP}.workerTemplate.spec"] == {"hostIPC": True, "hostPID": True, "containers": [main]}


def lws_file(leader=""):
    worker = "workerTemplate: {spec: {hostPID: true, containers: [{name: w, image: w:1}, {name: s, image: s:1}]}}"
    spec = f"spec: {{leaderWorkerTemplate: {{size: 2, {worker}, {leader}}}}}"
    return {"profiles/_m.yaml": manifest(LWS, "LeaderWorkerSet", "m", spec)}


def test_a_plain_worker_lends_its_containers(workspace):
    found = render(workspace, site(), lws_file(), plain("roles: {leader: {container: {image: l:1}}}"))
    assert found[f"{GROUP}.leaderTemplate.spec.containers.*.image"] == ["l:1", "s:1"]


def test_a_leader_that_is_held_borrows_nothing_and_can_be_removed(workspace):
    files = lws_file("leaderTemplate: {spec: {containers: [{name: l, image: l:1}]}}")
    found = render(workspace, site(), files, plain())
    assert found[f"{GROUP}.leaderTemplate.spec"] == {"containers": [{"name": "l", "image": "l:1"}]}
    assert render(workspace, site(), files, plain("roles: {leader: null}"))[f"{GROUP}.leaderTemplate"] is None


def test_rules_on_the_leader_judge_the_template_that_it_runs(workspace):
    write(workspace, site("rules: [{field: roles.leader.pod.hostIPC, forbidden: true}]"), lws())
    assert error_codes(workspace, "roles.worker.pod.hostIPC=true") == ["constraint"]
    assert error_codes(workspace, "roles.worker.pod.hostIPC=true", "roles.leader.pod.hostname=a") == []


NAMELESS = manifest(
    VOLCANO,
    "Job",
    "m",
    "spec:",
    "  tasks:",
    *["  - {replicas: 1, template: {spec: {restartPolicy: Never, containers: [{name: a, image: a:1}]}}}"] * 2,
)


def test_layers_and_rules_reach_volcano_s_nameless_tasks(workspace):
    documents = site("pod: {hostPID: true}"), {"profiles/_m.yaml": NAMELESS}
    found = render(workspace, *documents, plain("roles: {default1: {replicas: 3}}"))
    found.has({"Job.spec.tasks.*.name": [None, None], "Job.spec.tasks.*.replicas": [1, 3]})
    assert found["Job.spec.tasks.*.template.spec.hostPID"] == [True, True]
    write(workspace, *documents, plain("rules: [{field: pod.hostPID, forbidden: true}]"))
    assert error_codes(workspace) == ["constraint"]


@pytest.mark.parametrize(
    "body",
    [
        plain(),
        plain("type: VolcanoJob"),
        task(
            "objects:",
            "- "
            + NAMELESS.replace("\n", "\n  ")
            .replace("- {replicas", "- {name: a, replicas", 1)
            .replace("- {replicas", "- {name: b, replicas"),
            type="",
        ),
    ],
)
def test_a_volcano_job_is_no_job_to_when(workspace, body):
    shared = site(
        "overrides: [{when: {type: Job}, pod: {hostIPC: true}}, {when: {type: VolcanoJob}, pod: {hostPID: true}}]"
    )
    render(workspace, shared, {"profiles/_m.yaml": NAMELESS}, body).has({"pod.hostIPC": None, "pod.hostPID": True})


@pytest.mark.parametrize(
    ("type", "operator"), [("JobSet", "jobset"), ("LeaderWorkerSet", "lws"), ("VolcanoJob", "volcano")]
)
def test_a_type_whose_operator_no_cluster_lists_names_it(workspace, type, operator):
    write(workspace, task("roles: {worker: {replicas: 1}}" * (operator != "lws"), type=type))
    run = workspace.run("build")
    assert [code for code, _ in run.faults] == ["operator-missing"]
    assert f"`{operator}: VERSION`" in run.stderr


def test_a_kind_needs_its_operator_on_each_cluster(workspace):
    write(workspace, site(), cluster(name="other"), job_set("roles: {a: {replicas: 1}}"))
    assert [code for code, _ in workspace.run("build").faults] == ["operator-missing"]
