"""What people wait for once a project has been built. The peers keep no cache, so they render everything again."""

import itertools
import re
import shutil

import contest
import fleet
from contest import BUILD, KUBEPLY, Entrant
from fleet import WrongOutput
from parts import builds
from report import Bar


def _printing(wanted):
    def verify(outputs):
        if wanted not in outputs[0].read_text():
            raise WrongOutput(f"it did not print `{wanted}`")

    return verify


def _entrants(folder, clone, task, count):
    file, tags = folder / f"profiles/tasks/{task.name}.yaml", itertools.count()

    def edit():
        file.write_text(
            re.sub(rf"({re.escape(task.image.rpartition(':')[0])}):[\w.-]+", rf"\1:e{next(tags)}", file.read_text())
        )

    def copy():
        shutil.rmtree(clone, ignore_errors=True)
        shutil.copytree(folder, clone, copy_function=shutil.copy)

    def warm(what, arguments, wanted, before=lambda: None, at=folder):
        return Entrant(f"kubeply, {what}, {count:,} tasks", at, [arguments], _printing(wanted), before=before)

    explain = [*KUBEPLY, "explain", task.name, "container.image", "--cluster", fleet.CLUSTERS[0]]
    return [
        (warm("`build` with nothing changed", BUILD, f"golden/: {count * len(fleet.CLUSTERS):,} unchanged"), 0.2),
        (warm("`diff` after an edit", [*KUBEPLY, "diff"], task.name, edit), 0.35),
        (warm("`build` after an edit", BUILD, f"{len(fleet.CLUSTERS)} written", edit), 0.35),
        (warm("`explain` of one task", explain, file.name), 0.2),
        (warm("`check` in a new folder", [*KUBEPLY, "check"], "up to date", copy, clone), 0.3),
    ]


def warm_part(scratch, count, runs, peers, most_for_an_edit=None):
    """With `most_for_an_edit`, only the edits are timed, and held to that."""
    own, *helm = builds(scratch, count, [peer for peer in peers if peer.name == "Helm"], every=max(1, count // 100))
    contest.run_once(own, verify=True)
    entrants = _entrants(own.folder, scratch / "clone", fleet.make_tasks(count)[count // 2], count)
    if most_for_an_edit:
        entrants = [(each, most_for_an_edit) for each, _ in entrants if "edit" in each.label]
        helm = [each._replace(verify=lambda outputs: None) for each in helm]  # the smaller fleet has shown it right
    costs = contest.race([*helm, *(each for each, _ in entrants)], runs)
    agreed = Entrant("a check with no cache", own.folder, [[*KUBEPLY, "check", "--no-cache"]], _printing("up to date"))
    contest.run_once(agreed._replace(before=lambda: None), verify=True)
    base = costs[helm[0].label] if helm else []
    return costs, [
        Bar(f"{each.label.removeprefix('kubeply, ')}, against Helm", contest.ratios(costs[each.label], base), most)
        for each, most in entrants
    ]
