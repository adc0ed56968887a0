"""Imports the samples of five operators and renders them again: python scripts/check_round_trips.py SHARED

SHARED holds `tools/round-trip` and `data/kinds/samples`. It fails if a sample changes, or if those that kubeply refuses
are not exactly the faulty ones below.
"""

import re
import subprocess
import sys
from pathlib import Path

# Each release's faulty samples, with the code of its first error.
FAULTY = {
    "jobset-0.12.0": {
        "in-place-restart-jobset-main-container-mode.yaml": "invalid-image",
        "in-place-restart-jobset-sidecar-container-mode.yaml": "invalid-image",
    },
    "kserve-0.20.0": {
        "bloom-bloom-560m.yaml": "unknown-field",
        "cifar10-cifar10.yaml": "unknown-field",
        "income-income.yaml": "unknown-field",
        "moviesentiment-moviesentiment2.yaml": "unknown-field",
        "rollout-strategy-rollout-strategy-example.yaml": "kserve-refused",  # it has an unknown field too
        # Its CRD takes it, but the webhook's `validatePredictor` refuses the `name` of its `sklearn`.
        "sklearn-inferenceservice.yaml": "kserve-refused",
    },
    "lws-0.10.0": {"tensorrt-llm-lws.yaml": "invalid-image"},
    "spark-operator-2.5.2": {},
    "volcano-1.15.1": {
        "invalid_jobs-duplicatedPolicyEvent-webhook-deny.yaml": "volcano-policy",
        "invalid_jobs-duplicatedTaskName-webhook-deny.yaml": "duplicate-item",
        "invalid_jobs-minAvailable-webhook-deny.yaml": "volcano-count",
        "task-priority-elastic-job.yaml": "unknown-field",
    },
}


def surprises(shared, release):
    folder = shared / "data" / "kinds" / "samples" / release
    command = [shared / "tools" / "round-trip", "--import", "=".join(release.rsplit("-", 1)), folder]
    # Its exit status counts true refusals too, so its list is what counts.
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    totals = re.search(r"(?m)^(\d+) same, (\d+) refused, (\d+) changed$", done.stdout)
    if not totals or not int(totals[1]):
        yield f"the round trip did not run: {done.stdout}{done.stderr}"
        return
    print(f"{release}: {totals[0]}", flush=True)
    yield from re.findall(r"(?m)^changed: .*", done.stdout)
    refused = dict(re.findall(r"(?m)^refused: (\S+) ?(.*)", done.stdout))
    for name in sorted(refused.keys() | FAULTY[release].keys()):
        if name not in refused:
            yield f"accepted, though it is faulty: {name}"
        elif name not in FAULTY[release] or f"error[{FAULTY[release][name]}]" not in refused[name]:
            yield f"refused: {name} {refused[name]}"


def main(shared):
    found = [f"{release}: {surprise}" for release in FAULTY for surprise in surprises(shared, release)]
    sys.exit("\n".join(found) or None)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
