"""Profiles that different roles or groups use may set one var, and each pod gets its own value."""

import pytest

from support.layering import cluster, profile, render, task, write

SIZED = "container: {resources: {limits: {cpu: '${{ vars.cpus }}', memory: 8Gi}}}"
BIG, SMALL = profile("big", "vars: {cpus: 8}", SIZED), profile("small", "vars: {cpus: 1}", SIZED)
GROUPS = "roles: {worker: {groups: {a: {replicas: 1, uses: [big]}, b: {replicas: 1, uses: [small]}}}}"
CPUS = ("a.main.resources.limits.cpu", "b.main.resources.limits.cpu")


def ray(*lines):
    return task(*lines, type="RayCluster")


def test_each_group_has_its_own_profiles_value(workspace):
    args = "container: {env: [{name: THREADS, value: '${{ vars.threads }}'}]}"
    found = render(workspace, BIG, SMALL, ray(GROUPS, args, "vars: {threads: '${{ vars.cpus * 2 }}'}"))
    assert found[CPUS] == ["8", "1"]
    assert found["a.main.env.0.value", "b.main.env.0.value"] == ["16", "2"]


def test_through_a_profile_that_both_use_and_its_conditions(workspace):
    sized = profile("sized", SIZED, "overrides: [{when: {if: '${{ vars.cpus > 4 }}'}, pod: {schedulerName: gang}}]")
    sizes = [profile(name, "uses: [sized]", f"vars: {{cpus: {cpus}}}") for name, cpus in (("big", 8), ("small", 1))]
    found = render(workspace, sized, *sizes, ray(GROUPS))
    assert found[(*CPUS, "a.schedulerName", "b.schedulerName")] == ["8", "1", "gang", None]


def test_a_roles_hardware_does_not_resize_the_others(workspace):
    lines = "uses: [small]", "roles: {worker: {replicas: 1, uses: [big]}}"
    found = render(workspace, BIG, SMALL, task(*lines, type="PyTorchJob"))
    assert found["master.main.resources.limits.cpu", "worker.main.resources.limits.cpu"] == ["1", "8"]


def test_a_var_that_a_roles_profile_only_sets_is_the_whole_tasks(workspace):
    base = profile("base", "vars: {world: 1}", "container: {args: ['${{ vars.world }}']}")
    lines = "uses: [base]", "roles: {worker: {replicas: 3, uses: [four]}}"
    found = render(workspace, base, profile("four", "vars: {world: 4}"), task(*lines, type="PyTorchJob"))
    assert found["master.main.args", "worker.main.args"] == [["4"], ["4"]]


def test_a_higher_layer_sets_it_for_all(workspace):
    assert render(workspace, BIG, SMALL, ray(GROUPS), settings=["vars.cpus=3"])[CPUS] == ["3", "3"]


def test_outside_the_pods_it_has_no_single_value(workspace):
    line = "configMaps: {c: {data: {cpus: '${{ vars.cpus }}'}}} # here"
    assert ("ambiguous-var", write(workspace, BIG, SMALL, ray(GROUPS, line)).place("here")) in workspace.run(
        "build"
    ).faults


@pytest.mark.parametrize(
    ("code", "lines"),
    [
        ("constraint", ["rules: [{field: vars.cpus, max: 4}]"]),
        ("constraint", ["rules: [{assert: '${{ vars.cpus <= 4 }}'}]"]),
        ("locked", ["vars: {cpus: 1}", "rules: [{field: vars.cpus, locked: true}]"]),
        ("param", ["params: {cpus: {type: integer, max: 4}}"]),
    ],
)
def test_each_value_meets_the_limits_on_the_var(workspace, code, lines):
    big = profile("big", "vars: {cpus: 8} # here", SIZED)
    run = write(workspace, cluster(*lines), big, SMALL, ray(GROUPS)).run("build")
    assert (code, workspace.place("here")) in run.faults
