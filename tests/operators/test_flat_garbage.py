"""Whatever stands in a field of a Spark application or an InferenceService, the answer is no traceback."""

import json
import random

import test_kserve_checks as kserve
import test_spark_checks as spark
from test_operator_garbage import GARBAGE, paths

from support.flat import SCHEDULED, SERVICE, SPARK, project
from support.workloads import changed, diagnostics

ROWS = [
    *((SPARK, row[0]) for row in spark.ROWS),
    *((SCHEDULED, row[0]) for row in spark.SCHEDULED_ROWS),
    *((SERVICE, row[0]) for row in kserve.ROWS),
]
BELOW = """\
pod: {tolerations: [{key: a, operator: Exists}]}
container: {env: [{name: A, value: b}]}
rules: [{field: container.resources, locked: true}, {field: 'pod.containers[*].image', pattern: '.*'}]"""
DISCARDS = [{"$patch": "replace"}, {"$patch": "delete"}, [{"$patch": "replace"}]]


def test_garbage_in_any_field(workspace, rounds=1, seed=3):
    chance, codes = random.Random(seed), set()
    for base, changes in ROWS * rounds:
        whole = changed(base, changes)
        path = chance.choice([path for path in paths(whole) if path.startswith(" spec ")])
        damaged = changed(whole, {path: chance.choice(GARBAGE + DISCARDS)})
        codes.update(found.code for found in diagnostics(damaged, {}))
        # The damage is in the plain manifest, or in a Task above the sound one.
        task, source = chance.choice([("", damaged), (f"spec: {json.dumps(damaged['spec'])}", whole)])
        run = project(workspace, task, BELOW, source).run(chance.choice(["render", "fit"]))
        assert run.status in (0, 1)
    assert len(codes) > 12
