"""kubeply and the API server take and refuse the same custom resources."""

import json
import random

import pytest

import kubeply
from support.crd_cases import CASES, crd, mapping, pool


def verdicts(case):
    return [(value, True) for value in case.taken] + [(value, False) for value in case.refused]


def write_crd(folder, names):
    path = folder / "crd.json"
    path.write_text(json.dumps(crd(mapping(spec=mapping(**{name: CASES[name].schema for name in names})))))
    return path


@pytest.mark.parametrize("name", CASES)
def test_lint_gives_the_servers_verdict(name, tmp_path):
    crds = [write_crd(tmp_path, [name])]
    for value, is_taken in verdicts(CASES[name]):
        found = kubeply.lint(json.dumps(pool({name: value})), name="pool.json", crds=crds)
        assert [each.severity for each in found] == ([] if is_taken else ["error"]), (value, found)


def test_the_verdicts_are_the_servers(apiserver, tmp_path):
    apiserver.use_crds(write_crd(tmp_path, CASES))
    path = "/apis/acme.example.com/v1/namespaces/default/pools?dryRun=All&fieldValidation=Strict"
    wrong = []
    for name, case in CASES.items():
        for value, is_taken in verdicts(case):
            status, answer = apiserver.request("POST", path, pool({name: value}))
            if status not in ((201,) if is_taken else (400, 422)):
                wrong.append((name, value, answer.get("message")))
    assert wrong == []


def test_a_mangled_crd_or_object_gives_no_traceback(tmp_path):
    chance = random.Random(1)
    junk = [None, True, 0, -1, 1e308, 2**70, "", "x", "self", [], [None], [{}], {}, {"rule": 1}, {"type": "array"}]

    def mangled(value, rate):
        if chance.random() < rate:
            return chance.choice(junk)
        if isinstance(value, dict):
            return {key: mangled(child, rate) for key, child in value.items()}
        return [mangled(item, rate) for item in value] if isinstance(value, list) else value

    path, codes = tmp_path / "crd.json", set()
    for case in list(CASES.values()) * 3:
        path.write_text(json.dumps(crd(mapping(spec=mangled(case.schema, 0.1)))))
        value = mangled(chance.choice(case.taken + case.refused), 0.2)
        codes |= {each.code for each in kubeply.lint(json.dumps(pool(value)), crds=[path])}
    assert codes >= {"crd-rule", "crd-rule-skipped", "wrong-type"}
