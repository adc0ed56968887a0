"""The benchmark's fleet builds, and wrong output earns no time. Nothing here is timed."""

import os
import sys
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import pytest

from support.needs import program

BENCHMARKS = Path(__file__).parent.parent / "benchmarks"
TINY = 6  # every kind, with and without a GPU


@pytest.fixture(scope="module")
def bench():
    names = [path.stem for path in BENCHMARKS.glob("*.py")] + ["peers"]
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(BENCHMARKS)
        yield SimpleNamespace(**{name: import_module(name) for name in names})
    for name in names:
        del sys.modules[name]


@pytest.fixture
def built(bench, workspace):
    (entrant,) = bench.parts.builds(workspace.root, TINY)
    result = workspace.run("build", "--strict", "-C", entrant.folder)
    assert (result.status, result.stdout, result.stderr) == (0, "golden/: 18 written\n", "")
    entrant.verify([])
    return entrant


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("value: bf16", "value: fp32", "is 'fp32', not 'bf16'"),
        ("/models/runs/study-0", "/models/runs/study-1", "is '/models/runs/study-1'"),
        ("replicas: 2", 'replicas: "2"', "replicas is '2', not 2"),
        ("  shutdownAfterJobFinishes: true\n", "", "shutdownAfterJobFinishes is absent"),
        ("\nspec:\n", "\nspec:\n  suspend: true\n", "suspend is True, not absent"),
        ("research-east", "research-west", "east/study-0"),
    ],
)
def test_one_wrong_field_is_rejected(bench, built, old, new, complaint):
    path = built.folder / "golden/east/study-0.yaml"
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(bench.fleet.WrongOutput, match=complaint):
        built.verify([])


def test_a_missing_file_is_rejected(bench, built):
    (built.folder / "golden/lab/study-5.yaml").unlink()
    with pytest.raises(bench.fleet.WrongOutput, match="17 files, not 18"):
        built.verify([])


@pytest.mark.parametrize(("script", "complaint"), [("print([])", "0 manifests, not 18"), ("exit('oops')", "oops")])
def test_a_peer_that_does_no_work_gets_no_time(bench, tmp_path, script, complaint):
    peer = bench.peers.Peer("idle", lambda *_: [[sys.executable, "-c", script]], True, "")
    entrant = bench.contest.peer_build("idle", tmp_path, bench.fleet.make_tasks(TINY), peer)
    with pytest.raises(bench.fleet.WrongOutput, match=f"(?s)^idle: .*{complaint}"):
        bench.contest.race([entrant], runs=1)


def test_helm_builds_the_same_fleet(bench, tmp_path):
    program("helm")
    entrants = bench.parts.builds(tmp_path, TINY, [peer for peer in bench.peers.PEERS if peer.name == "Helm"])
    assert list(bench.contest.race(entrants, runs=1)) == ["kubeply, 6 tasks", "Helm, 6 tasks"]


def test_the_libraries_start_alone(bench, tmp_path):
    bench.contest.run_once(bench.contest.bare_start("bare", tmp_path), verify=True)
    assert (tmp_path / "printed-0.txt").read_text() == "bare\n"


def test_a_scaling_case_that_says_too_little_gets_no_time(bench, tmp_path):
    (command,) = bench.scaling.CASES[-1].prepare(tmp_path, 3)
    assert bench.scaling.cpu_seconds(tmp_path, [command]) > 0
    with pytest.raises(bench.fleet.WrongOutput, match="did not say"):
        bench.scaling.cpu_seconds(tmp_path, [command._replace(times=4)])


def test_every_load_must_give_the_whole_fleet(bench, built):
    assert bench.reloading.peak_mebibytes(built.folder, 2, 18) > 0
    with pytest.raises(bench.fleet.WrongOutput, match="not 19 each"):
        bench.reloading.peak_mebibytes(built.folder, 2, 19)


@pytest.fixture(scope="module")
def mixed(bench, tmp_path_factory):
    entrant = bench.mixed_output.build("mixed", tmp_path_factory.mktemp("mixed"), len(bench.workloads.WORKLOADS))
    bench.contest.run_once(entrant, verify=True)
    return entrant


def test_the_mixed_fleet_has_every_shipped_type(bench):
    shipped = {path.name.removesuffix(".yaml.j2") for path in (BENCHMARKS.parent / "templates").glob("*.yaml.j2")}
    assert {workload.type for workload in bench.workloads.WORKLOADS} == shipped


@pytest.mark.parametrize(
    ("file", "old", "new", "complaint"),
    [
        ("lab/work-12", "replicas: 2", "replicas: 6", "replicas is 6, not 2"),
        ("west/work-17", "/mirror/", "/", "the image is"),
        ("east/work-8", "value: staging", "value: unknown", "STAGE is {'unknown'}"),
        ("east/work-19", "warmup: 219", "warmup: 100", "the config file is"),
        ("east/work-13", "kind: Service", "kind: Secret", "the list of kinds is"),
    ],
)
def test_a_layer_that_did_not_reach_the_mixed_fleet_is_noticed(bench, mixed, file, old, new, complaint):
    path = mixed.folder / f"golden/{file}.yaml"
    right = path.read_text()
    path.write_text(right.replace(old, new))
    try:
        with pytest.raises(bench.fleet.WrongOutput, match=f"{file}: {complaint}"):
            mixed.verify([])
    finally:
        path.write_text(right)


def test_one_worker_and_two_write_the_same_mixed_fleet(bench, mixed):
    bench.contest.verify_workers_agree(mixed)
    mixed.verify([])


def test_workers_that_disagree_are_noticed(bench, tmp_path, monkeypatch):
    script = "import os, sys; os.makedirs('golden/lab'); open('golden/lab/a.yaml', 'w').write(sys.argv[1])"
    monkeypatch.setattr(bench.contest, "BUILD", [sys.executable, "-c", script])
    with pytest.raises(bench.fleet.WrongOutput, match="different bytes"):
        bench.contest.verify_workers_agree(bench.contest.Entrant("fickle", tmp_path, [], None))


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="this system cannot pin a process")
def test_a_pinned_entrant_has_one_core(bench, tmp_path):
    command = [sys.executable, "-c", "import os; print(len(os.sched_getaffinity(0)))"]
    bench.contest.run_once(bench.contest.Entrant("pinned", tmp_path, [command], None, is_pinned=True), verify=False)
    assert (tmp_path / "printed-0.txt").read_text() == "1\n"


def test_only_a_peer_far_behind_in_both_times_is_retired(bench):
    times = {"fast": (1, 2), "near": (2, 4), "thrifty": (3, 3), "slow": (3, 6)}
    assert bench.contest.outpaced({name: bench.contest.Cost(*each, 0) for name, each in times.items()}) == {"slow"}


def test_a_bar_judges_the_median_of_the_rounds_ratios(bench):
    own, peer = ([bench.contest.Cost(each, 0, 0) for each in side] for side in ((1, 7, 4), (2, 10, 5)))
    bar = bench.report.Bar("build", bench.contest.ratios(own, peer), 0.65)
    assert bar.row() == ("build", "0.70 x", "0.50 to 0.80", "0.65 x", "**no**")


def test_each_edit_is_answered(bench, built):
    typing = bench.editor.type_into(built.folder, bench.fleet.make_tasks(1)[0], edits=4)
    assert len(typing.seconds) == 4
    assert typing.mebibytes_after > 0


def test_an_edit_that_draws_no_diagnostic_gets_no_time(bench, built, monkeypatch):
    for path in built.folder.glob("profiles/clusters/*.yaml"):
        path.write_text(path.read_text().partition("rules:")[0])
    monkeypatch.setattr(bench.editor, "PATIENCE", 2)
    with pytest.raises(bench.fleet.WrongOutput, match="no answer in time"):
        bench.editor.type_into(built.folder, bench.fleet.make_tasks(1)[0], edits=2)
