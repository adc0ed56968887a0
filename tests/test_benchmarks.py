"""The benchmark's fleet builds, and wrong output earns no time. Nothing here is timed."""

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
    (entrant,) = bench.run.builds(workspace.root, TINY)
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
    entrants = bench.run.builds(tmp_path, TINY, [peer for peer in bench.peers.PEERS if peer.name == "Helm"])
    assert list(bench.contest.race(entrants, runs=1)) == ["kubeply, 6 tasks", "Helm, 6 tasks"]


def test_a_scaling_case_that_says_too_little_gets_no_time(bench, tmp_path):
    (command,) = bench.scaling.CASES[-1].prepare(tmp_path, 3)
    assert bench.scaling.cpu_seconds(tmp_path, [command]) > 0
    with pytest.raises(bench.fleet.WrongOutput, match="did not say"):
        bench.scaling.cpu_seconds(tmp_path, [command._replace(times=4)])


def test_every_load_must_give_the_whole_fleet(bench, built):
    assert bench.reloading.peak_mebibytes(built.folder, 2, 18) > 0
    with pytest.raises(bench.fleet.WrongOutput, match="not 19 each"):
        bench.reloading.peak_mebibytes(built.folder, 2, 19)
