"""The parts of the benchmark. Each returns its costs, by label and round, and its bars."""

from statistics import median

import contest
import editor
import fleet
import growth
import inventory
import mixed_output
import reloading
import scaling
from contest import ratios
from profiles import write_project
from report import Bar

# These are judged against the full build, and so take turns with it.
FLEET_PARTS = ("peers", "one-core", "large", "lookup", "mixed", "mixed-large", "editor")
FACTOR = 10
# Reading 30,000 files would take longer than all the builds. These steps meet every type, with and without a GPU.
SAMPLE_STEP = 11
LARGE_MIXED_SAMPLE_STEP = 101


def label(tool, count):
    return f"{tool}, {count:,} task{'s' * (count != 1)}"


def builds(scratch, count, peers=(), every=1):
    tasks, folder = fleet.make_tasks(count), scratch / f"kubeply-{count}"
    write_project(folder, tasks)
    others = (contest.peer_build(label(p.name, count), scratch / f"{p.name}-{count}", tasks, p) for p in peers)
    return [contest.build(label("kubeply", count), folder, tasks, every), *others]


def _against_best(what, costs, own, rivals, measure, most):
    """The best peer is the one with the lowest median, and each round's ratio is to that peer's run in the round."""
    if not rivals:
        return Bar(what, [], most)
    best = min(rivals, key=lambda rival: median(getattr(cost, measure) for cost in costs[rival.label]))
    return Bar(f"{what} ({best.label.partition(',')[0]})", ratios(costs[own.label], costs[best.label], measure), most)


def _peak(what, rounds, most):
    return Bar(f"{what}, largest process", [max(cost.mebibytes for cost in rounds)], most, "MiB")


def _mixed_build(scratch, count, every=1):
    return mixed_output.build(label("kubeply, mixed", count), scratch / f"mixed-{count}", count, every)


def _mixed_bars(costs, count, plain, usual):
    """The fleets are compared by the byte that they write, since a ConfigMap and a RayJob are each one object."""
    plain_size, size = (sum(path.stat().st_size for path in contest.written(each.folder)) for each in (plain, usual))
    for measure, noun in (("seconds", "time"), ("cpu_seconds", "CPU time")):
        what = f"mixed against plain, {noun} for each byte written ({size / 1e6:.1f} and {plain_size / 1e6:.1f} MB)"
        yield Bar(what, ratios(costs[usual.label], costs[plain.label], measure, plain_size / size), 1.5)
    yield _peak(f"{count:,} mixed tasks", costs[usual.label], 150)


def _editor_bars(folder, count, build_costs):
    typing = editor.type_into(folder, fleet.make_tasks(1)[0])
    seconds, before, after = median(typing.seconds), typing.mebibytes_before, typing.mebibytes_after
    what = f"an edit's diagnostics among {count:,} tasks ({seconds * 1000:.0f} ms), against the full build"
    yield Bar(what, [seconds / cost.seconds for cost in build_costs], 0.05)
    what = f"the language server's memory after {editor.EDITS} edits, against before ({after:.0f} and {before:.0f} MiB)"
    yield Bar(what, [after / before], 1.5)


def fleet_parts(scratch, parts, count, runs, peers):
    full, *rivals = builds(scratch, count, peers if parts & {"peers", "one-core"} else ())
    large = builds(scratch, count * FACTOR, every=SAMPLE_STEP) if "large" in parts else []
    mixed = [_mixed_build(scratch, count)] if parts & {"mixed", "mixed-large"} else []
    if "mixed-large" in parts:
        mixed.append(_mixed_build(scratch, count * FACTOR, LARGE_MIXED_SAMPLE_STEP)._replace(runs_once=True))
    lookups = [
        command(f"kubeply `{command.__name__}`, 1 task of {count:,}", full.folder, fleet.make_tasks(1)[0])
        for command in ((contest.render, contest.explain) if "lookup" in parts else ())
    ]
    costs, bars, tasks = {}, [], f"{count:,} tasks"
    if parts & set(FLEET_PARTS) - {"one-core"}:
        # The look-ups go first, as each run removes golden/ and the build's is wanted afterwards.
        costs = contest.race([*lookups, full, *(rivals if "peers" in parts else ()), *mixed, *large], runs)
    own = costs.get(full.label)
    if "peers" in parts:
        contest.verify_workers_agree(full)
        bars.append(_against_best(f"{tasks} against the fastest peer", costs, full, rivals, "seconds", 0.7))
        what = f"{tasks}, CPU time against the thriftiest peer"
        bars += [_against_best(what, costs, full, rivals, "cpu_seconds", 1), _peak(tasks, own, 150)]
    if "one-core" in parts:
        # A peer that was outpaced in CPU time cannot win on one core.
        slow = contest.outpaced({each.label: costs[each.label][0] for each in rivals if each.label in costs})
        left = [each for each in (full, *rivals) if each.label not in slow]
        pinned = [each._replace(label=f"{each.label}, one core", is_pinned=True) for each in left]
        costs |= contest.race(pinned, runs)
        what = f"{tasks} on one core, against the fastest peer"
        bars.append(_against_best(what, costs, pinned[0], pinned[1:], "seconds", 1))
    for each in large:
        bars.append(Bar(f"{count * FACTOR:,} tasks against {count:,}", ratios(costs[each.label], own), 12))
        bars.append(_peak(f"{count * FACTOR:,} tasks", costs[each.label], 1024))
    for each in lookups:
        what = f"{each.label.removeprefix('kubeply ')}, against the full build"
        bars.append(Bar(what, ratios(costs[each.label], own), 0.5))
    if "mixed" in parts:
        contest.verify_workers_agree(mixed[0])
        bars += _mixed_bars(costs, count, full, mixed[0])
    if "mixed-large" in parts:
        usual, more = (costs[each.label] for each in mixed)
        bars.append(Bar(f"{count * FACTOR:,} mixed tasks against {count:,}", ratios(more, usual), 12))
    if "editor" in parts:
        bars += _editor_bars(full.folder, count, own)
    return costs, bars


def single_part(scratch, runs, peers):
    own, *rivals = builds(scratch, 1, [peer for peer in peers if peer.name == "Helm"])
    bare = contest.bare_start("starting kubeply's libraries alone", scratch)
    costs = contest.race([own, *rivals, bare], runs)
    helm = costs.get(label("Helm", 1), [])
    return costs, [Bar(f"{each.label}, against Helm", ratios(costs[each.label], helm), 1.5) for each in (own, bare)]


def inventory_part(scratch, count, runs):
    costs, bars = inventory.measure(scratch, count, FACTOR, runs)
    return costs, [Bar(*bar) for bar in bars]


def growth_part(scratch, runs):
    bars = []
    for shape in growth.SHAPES:
        small, large = growth.measure(scratch / shape.noun, shape, (shape.size, shape.size * FACTOR), runs)
        what = f"{shape.size * FACTOR:,} {shape.noun} against {shape.size:,}"
        times = f"{large.cpu_seconds * 1000:.0f} and {small.cpu_seconds * 1000:.0f} ms"
        bars.append(Bar(f"{what}, CPU time ({times})", [large.cpu_seconds / small.cpu_seconds], 12))
        bars.append(Bar(f"{what}, function calls", [large.calls / small.calls], 12))
    return {}, bars


def scaling_part(scratch, runs):
    return {}, [
        Bar(f"{case.what}, CPU time", [scaling.ratio(scratch / str(number), case, runs)], case.most)
        for number, case in enumerate(scaling.CASES)
    ]


def memory_part(scratch, count):
    write_project(scratch, fleet.make_tasks(count))
    one, many = (reloading.peak_mebibytes(scratch, n, count * len(fleet.CLUSTERS)) for n in (1, reloading.LOADS))
    what = f"{reloading.LOADS} loads of {count:,} tasks in one process against 1, memory ({many:.0f} and {one:.0f} MiB)"
    return {}, [Bar(what, [many / one], 1.2)]
