"""Builds one fleet with kubeply and with each installed peer, and prints the costs and the bars as Markdown.

A missed bar is reported, and is no failure: the exit status is 1 only if a tool fails or its output is wrong.
"""

import argparse
import os
import platform
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import contest
import fleet
import growth
import inventory
import reloading
import scaling
from peers import PEERS
from profiles import write_project

PARTS = ("peers", "large", "single", "lookup", "growth", "inventory", "scaling", "memory")
FACTOR = 10
# Reading 30,000 files would take longer than all the builds. This step meets every kind, with and without a GPU.
LARGE_SAMPLE_STEP = 11
# Work of a few milliseconds is noisy and cheap, so it is repeated more often.
SHORT_RUNS_FACTOR = 3


class Bar(NamedTuple):
    what: str
    measured: float | None
    most: float
    unit: str = "x"

    def row(self):
        most = f"{self.most:,g} {self.unit}"
        if self.measured is None:
            return self.what, "not measured", most, "unknown"
        measured = f"{self.measured:,.{2 if self.unit == 'x' else 0}f} {self.unit}"
        return self.what, measured, most, "yes" if self.measured <= self.most else "**no**"


def label(tool, count):
    return f"{tool}, {count:,} task{'s' * (count != 1)}"


def builds(scratch, count, peers=(), every=1):
    tasks, folder = fleet.make_tasks(count), scratch / f"kubeply-{count}"
    write_project(folder, tasks)
    others = (contest.peer_build(label(p.name, count), scratch / f"{p.name}-{count}", tasks, p) for p in peers)
    return [contest.build(label("kubeply", count), folder, tasks, every), *others]


def fleet_parts(scratch, parts, count, runs, peers):
    """The parts that are judged against the full build, and so take turns with it."""
    full, *rivals = builds(scratch, count, peers if "peers" in parts else ())
    large = builds(scratch, count * FACTOR, every=LARGE_SAMPLE_STEP) if "large" in parts else []
    lookups = [
        command(f"kubeply `{command.__name__}`, 1 task of {count:,}", full.folder, fleet.make_tasks(1)[0])
        for command in ((contest.render, contest.explain) if "lookup" in parts else ())
    ]
    costs = contest.race([full, *rivals, *large, *lookups], runs)
    own, bars = costs[full.label], []
    if "peers" in parts:
        seconds, fastest = min(((costs[each.label].seconds, each.label) for each in rivals), default=(None, "none"))
        what = f"{count:,} tasks against the fastest peer ({fastest.partition(',')[0]})"
        bars.append(Bar(what, seconds and own.seconds / seconds, 1))
        bars.append(Bar(f"{count:,} tasks, largest process", own.mebibytes, 250, "MiB"))
    for cost in (costs[each.label] for each in large):
        bars.append(Bar(f"{count * FACTOR:,} tasks against {count:,}", cost.seconds / own.seconds, 12))
        bars.append(Bar(f"{count * FACTOR:,} tasks, largest process", cost.mebibytes, 1024, "MiB"))
    for each in lookups:
        what = f"{each.label.removeprefix('kubeply ')}, against the full build"
        bars.append(Bar(what, costs[each.label].seconds / own.seconds, 0.5))
    return costs, bars


def single_part(scratch, runs, peers):
    costs = contest.race(builds(scratch, 1, [peer for peer in peers if peer.name == "Helm"]), runs)
    helm = costs.get(label("Helm", 1))
    return costs, [Bar("1 task against Helm", helm and costs[label("kubeply", 1)].seconds / helm.seconds, 2)]


def growth_part(scratch, runs):
    for shape in growth.SHAPES:
        small, large = growth.measure(scratch / shape.noun, shape, (shape.size, shape.size * FACTOR), runs)
        what = f"{shape.size * FACTOR:,} {shape.noun} against {shape.size:,}"
        times = f"{large.cpu_seconds * 1000:.0f} and {small.cpu_seconds * 1000:.0f} ms"
        yield Bar(f"{what}, CPU time ({times})", large.cpu_seconds / small.cpu_seconds, 12)
        yield Bar(f"{what}, function calls", large.calls / small.calls, 12)


def scaling_part(scratch, runs):
    for number, case in enumerate(scaling.CASES):
        yield Bar(f"{case.what}, CPU time", scaling.ratio(scratch / str(number), case, runs), case.most)


def memory_part(scratch, count):
    write_project(scratch, fleet.make_tasks(count))
    one, many = (reloading.peak_mebibytes(scratch, n, count * len(fleet.CLUSTERS)) for n in (1, reloading.LOADS))
    what = f"{reloading.LOADS} loads of {count:,} tasks in one process against 1, memory ({many:.0f} and {one:.0f} MiB)"
    return [Bar(what, many / one, 1.2)]


def print_table(heading, rows):
    rows = [heading, *rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])])
    print()
    for first, *rest in rows:
        print("|", " | ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]), "|")


def positive(text):
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    names = [peer.name.lower() for peer in PEERS]
    parser.add_argument("--tasks", type=positive, default=1000, help="the fleet's size (default: %(default)s)")
    parser.add_argument("--runs", type=positive, default=3, help="times are medians of these (default: %(default)s)")
    parser.add_argument("--only", choices=PARTS, action="append", help="run this part alone; may be repeated")
    parser.add_argument("--peer", choices=names, action="append", help="race this peer alone; may be repeated")
    return parser.parse_args()


def main():
    options = parse_arguments()
    parts, short_runs = set(options.only or PARTS), options.runs * SHORT_RUNS_FACTOR
    wanted = [peer for peer in PEERS if not options.peer or peer.name.lower() in options.peer]
    peers = [peer for peer in wanted if peer.is_installed]
    print(f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}.")
    print(f"{len(fleet.CLUSTERS)} clusters, from cold. Medians of {options.runs}; for one task, of {short_runs}.")
    for peer in wanted:
        if not peer.is_installed and parts & {"peers", "single"}:
            print(f"{peer.name} is skipped. To install it: `{peer.installation}`")
    sys.stdout.flush()

    results = []
    with tempfile.TemporaryDirectory(prefix="kubeply-bench-") as folder:
        scratch = Path(folder)
        if parts & {"peers", "large", "lookup"}:
            results.append(fleet_parts(scratch / "fleet", parts, options.tasks, options.runs, peers))
        if "single" in parts:
            results.append(single_part(scratch / "single", short_runs, peers))
        if "inventory" in parts:
            costs, ratios = inventory.measure(scratch / "inventory", options.tasks, FACTOR, options.runs)
            results.append((costs, [Bar(*ratio) for ratio in ratios]))
        if "growth" in parts:
            results.append(({}, list(growth_part(scratch / "growth", short_runs))))
        if "scaling" in parts:
            results.append(({}, list(scaling_part(scratch / "scaling", options.runs))))
        if "memory" in parts:
            results.append(({}, memory_part(scratch / "memory", options.tasks)))

    if costs := {name: cost for each, _ in results for name, cost in each.items()}:
        rows = [(name, f"{wall:.3f}", f"{cpu:.3f}", f"{peak:,.0f}") for name, (wall, cpu, peak) in costs.items()]
        print_table(("Work", "Seconds", "CPU seconds", "Peak MiB"), rows)
    print_table(("Bar", "Measured", "At most", "Holds"), [bar.row() for _, bars in results for bar in bars])


if __name__ == "__main__":
    try:
        main()
    except fleet.WrongOutput as error:
        sys.exit(f"error: {error}")
