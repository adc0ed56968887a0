"""The operators' own examples. Every diagnostic counted here was read, and is a true fault of its file."""

from collections import Counter

import pytest

import kubeply

# How many files draw each diagnostic.
EXPECTED = {
    "kuberay-1.4.2": {
        "error invalid-image": 1,  # `$VLLM_IMAGE`, left for envsubst
        "error invalid-name": 1,  # `$KSA_NAME`, in the same file
        "warning null-list": 1,  # `metadata:` with nothing under it
        "warning ray-capacity": 11,  # no memory limit
        "warning ray-no-shutdown": 11,
        "warning ray-serve-config": 1,  # Serve is moved to 9000, and the head does not declare that port
    },
    "training-operator-1.9.4": {
        "error unknown-field": 1,  # `apiVersion` and `kind` inside a pod template
        "warning kubeflow-cleanup": 1,
        "warning kubeflow-retries": 4,
        "warning shared-memory": 5,
    },
}


@pytest.mark.parametrize(("folder", "size"), [("kuberay-1.4.2", 57), ("training-operator-1.9.4", 25)])
def test_real_samples_draw_only_their_true_faults(shared, folder, size):
    operator, _, version = folder.rpartition("-")
    by_file = [
        {f"{found.severity} {found.code}" for found in kubeply.lint(path.read_text(), operators={operator: version})}
        for path in (shared / "data" / "samples" / folder).glob("*.yaml")
    ]
    counts = Counter(said for of_file in by_file for said in of_file)
    assert len(by_file) == size
    assert counts == EXPECTED[folder]
    assert sum(any(said.startswith("error") for said in of_file) for of_file in by_file) <= size / 10
    assert max(counts.values()) <= size / 4
