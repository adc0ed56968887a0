"""Builds one fleet with kubeply and with each installed peer, and prints the costs and the bars as Markdown.

A missed bar is reported, and is no failure: the exit status is 1 only if a tool fails or its output is wrong.
"""

import argparse
import os
import platform
import sys
import tempfile
from pathlib import Path

import fleet
import launching
import live_calls
import parts
import warm
from peers import PEERS
from report import print_tables

import charts

PARTS = (
    *parts.FLEET_PARTS,
    "warm",
    "warm-large",
    "single",
    "inventory",
    "growth",
    "scaling",
    "memory",
    "launch",
    "live",
    "charts",
)
# Work of a few milliseconds is noisy and cheap, so it is repeated more often.
SHORT_RUNS_FACTOR = 3


def positive(text):
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    names = [peer.name.lower() for peer in PEERS]
    parser.add_argument("--tasks", type=positive, default=1000, help="the fleet's size (default: %(default)s)")
    parser.add_argument("--runs", type=positive, default=5, help="times are medians of these (default: %(default)s)")
    parser.add_argument("--only", choices=PARTS, action="append", help="run this part alone; may be repeated")
    parser.add_argument("--peer", choices=names, action="append", help="race this peer alone; may be repeated")
    parser.add_argument("--charts", type=Path, metavar="FOLDER", help="unpacked charts, for the part of that name")
    return parser.parse_args()


def measure(scratch, chosen, count, runs, peers, chart_folder):
    if chosen & set(parts.FLEET_PARTS):
        yield parts.fleet_parts(scratch / "fleet", chosen, count, runs, peers)
    if "warm" in chosen:
        yield warm.warm_part(scratch / "warm", count, runs, peers)
    if "warm-large" in chosen:
        yield warm.warm_part(scratch / "warm-large", count * parts.FACTOR, runs, peers, most_for_an_edit=0.1)
    if "single" in chosen:
        yield parts.single_part(scratch / "single", runs * SHORT_RUNS_FACTOR, peers)
    if "inventory" in chosen:
        yield parts.inventory_part(scratch / "inventory", count, runs)
    if "growth" in chosen:
        yield parts.growth_part(scratch / "growth", runs * SHORT_RUNS_FACTOR)
    if "scaling" in chosen:
        yield parts.scaling_part(scratch / "scaling", runs)
    if "memory" in chosen:
        yield parts.memory_part(scratch / "memory", count)
    if "launch" in chosen:
        yield launching.launch_part(scratch / "launch", count, runs)
    if "live" in chosen:
        yield live_calls.live_part(scratch / "live")
    if "charts" in chosen and chart_folder:
        yield charts.measure(scratch / "charts", chart_folder, runs)


def main():
    options = parse_arguments()
    chosen = set(options.only or PARTS)
    wanted = [peer for peer in PEERS if not options.peer or peer.name.lower() in options.peer]
    print(f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}.")
    print(f"{len(fleet.CLUSTERS)} clusters. A ratio is the median of the rounds' ratios.")
    for peer in wanted:
        if not peer.is_installed and chosen & {"peers", "one-core", "single"}:
            print(f"{peer.name} is skipped. To install it: `{peer.installation}`")
    if "one-core" in chosen and not hasattr(os, "sched_setaffinity"):
        print("`one-core` is skipped: this system cannot pin a process to a core.")
        chosen.remove("one-core")
    if "charts" in chosen and not options.charts:
        print("`charts` is skipped: give `--charts FOLDER`.")
    sys.stdout.flush()
    os.environ["KUBEPLY_NO_CACHE"] = "1"  # `contest` gives the commands that it times a cache of their own

    peers = [peer for peer in wanted if peer.is_installed]
    with tempfile.TemporaryDirectory(prefix="kubeply-bench-") as folder:
        for costs, bars in measure(Path(folder), chosen, options.tasks, options.runs, peers, options.charts):
            print_tables(costs, bars)


if __name__ == "__main__":
    try:
        main()
    except fleet.WrongOutput as error:
        sys.exit(f"error: {error}")
