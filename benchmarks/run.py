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
import parts
from peers import PEERS
from report import print_tables

PARTS = (*parts.FLEET_PARTS, "single", "inventory", "growth", "scaling", "memory")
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
    return parser.parse_args()


def measure(scratch, chosen, count, runs, peers):
    if chosen & set(parts.FLEET_PARTS):
        yield parts.fleet_parts(scratch / "fleet", chosen, count, runs, peers)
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


def main():
    options = parse_arguments()
    chosen = set(options.only or PARTS)
    wanted = [peer for peer in PEERS if not options.peer or peer.name.lower() in options.peer]
    print(f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}.")
    print(f"{len(fleet.CLUSTERS)} clusters, from cold. A ratio is the median of the rounds' ratios.")
    for peer in wanted:
        if not peer.is_installed and chosen & {"peers", "one-core", "single"}:
            print(f"{peer.name} is skipped. To install it: `{peer.installation}`")
    if "one-core" in chosen and not hasattr(os, "sched_setaffinity"):
        print("`one-core` is skipped: this system cannot pin a process to a core.")
        chosen.remove("one-core")
    sys.stdout.flush()

    peers = [peer for peer in wanted if peer.is_installed]
    with tempfile.TemporaryDirectory(prefix="kubeply-bench-") as folder:
        for costs, bars in measure(Path(folder), chosen, options.tasks, options.runs, peers):
            print_tables(costs, bars)


if __name__ == "__main__":
    try:
        main()
    except fleet.WrongOutput as error:
        sys.exit(f"error: {error}")
