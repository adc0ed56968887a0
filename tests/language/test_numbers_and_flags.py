"""Whole numbers keep every digit, and `flags` turns a mapping into arguments."""

import pytest

from support.layering import error_codes, render, task, write

SEED = 123456789012345678901


@pytest.mark.parametrize(
    ("written", "expression", "result"),
    [
        (SEED, "vars.a + 1", SEED + 1),
        (-SEED, "vars.a * 3", -SEED * 3),
        ("1_000_000_000_000_000_000_001", "vars.a % 10", 1),
        (f"{SEED}.0", "vars.a - 1", SEED - 1),
        (SEED, f"vars.a == {SEED + 1} or vars.a != {SEED}", "false"),
        (SEED, "[vars.a] | tojson", f"[{SEED}]"),
        (SEED, "(vars.a / 2) | int", SEED // 2),
        (SEED, "vars.a / 2", f"{SEED // 2}.5"),
        (2**53 + 1, "vars.a / 2 * 2", 2**53 + 1),
        (2**53 + 1, "(vars.a / 2) | round", 2**52 + 1),
        (f"[{SEED + 1}, {SEED}]", "vars.a | min", SEED),
    ],
)
def test_arithmetic_is_exact(workspace, written, expression, result):
    own = task(f"vars: {{a: {written}}}", f"container: {{args: ['${{{{ {expression} }}}}']}}")
    assert render(workspace, own)["main.args"] == [str(result)]


def test_a_field_of_no_known_type_keeps_every_digit(workspace):
    own = task(f"objects: [{{apiVersion: example.com/v1, kind: W, metadata: {{name: w}}, spec: {{seed: {SEED}}}}}]")
    assert f"seed: {SEED}\n" in write(workspace, own).run("render").stdout


def flags(mapping):
    return task(f"vars: {{a: {mapping}, b: 7}}", "container: {args: '${{ vars.a | flags }}'}")


def test_flags(workspace):
    mapping = "{z: 1.10, e: '', t: true, f: false, u: null, l: [b, 2], m: [], q: 'true', w: no, v: '${{ vars.b }}'}"
    wanted = ["--e=", "--l=b", "--l=2", "--q=true", "--t", "--v=7", "--w=no", "--z=1.10"]
    assert render(workspace, flags(mapping))["main.args"] == wanted


@pytest.mark.parametrize("mapping", ["{a: {b: 1}}", "{a: [{b: 1}]}", "{a: [[1]]}", "[a]", "a", "{--a: 1}"])
def test_flags_refuses_what_has_no_spelling(workspace, mapping):
    assert error_codes(write(workspace, flags(mapping))) == ["expression"]
