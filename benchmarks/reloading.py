"""The memory of a process that loads one project again and again, as an editor or a test suite does."""

import sys
from pathlib import Path

import contest
from fleet import WrongOutput

LOADS = 9


def peak_mebibytes(folder, loads, manifests):
    def verify(outputs):
        if (printed := outputs[0].read_text().split()) != [str(manifests)] * loads:
            raise WrongOutput(f"the loads gave {printed} manifests, not {manifests} each")

    command = [sys.executable, str(Path(__file__).resolve()), str(loads)]
    return contest.run_once(contest.Entrant(f"{loads} loads", folder, [command], verify), verify=True).mebibytes


if __name__ == "__main__":
    from kubeply import Project

    for _ in range(int(sys.argv[1])):
        print(len(Project(".", strict=True, jobs=1).compile().renderings))
