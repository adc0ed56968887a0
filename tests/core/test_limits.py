"""Input past the limits is refused with `limit`, and input within them is not."""

from itertools import pairwise

import pytest

from support.layering import cases, error_codes, profile, render, task, write

USE = "pod: {metadata: {annotations: {a: '${{ vars.a | length }}'}}}"
HEAD = "apiVersion: example.com/v1\nkind: W\n"


def nested(depth):
    return "[" * depth + "]" * depth


def widget(spec):
    return task(f"objects: [{{apiVersion: example.com/v1, kind: W, metadata: {{name: w}}, spec: {spec}}}]", type=None)


def chain(first, step, count):
    """Vars that each hold `step`, in which `_` stands for the one before. The last is `a`."""
    names = [*(f"v{number}" for number in range(count)), "a"]
    lines = [f"  {name}: {step.replace('_', 'vars.' + before)}" for before, name in pairwise(names)]
    return "\n".join(["vars:", f"  v0: {first}", *lines])


def aliases(item, count):
    return "\n".join([f"x-0: &a0 {item}", *(f"x-{n + 1}: &a{n + 1} [*a{n}, *a{n}]" for n in range(count))])


def template(text):
    return [{"templates/W.yaml.j2": HEAD + text}, task(type="W")]


def expression(text):
    return [task("pod:", f'  hostname: "${{{{ {text} }}}}"')]


PAST = {
    "nesting": [widget(nested(101))],
    "nesting in a plain manifest": [
        task("from: _m.yaml", type=None),
        {"profiles/_m.yaml": f"{HEAD}metadata: {{name: w}}\nspec: {nested(101)}"},
    ],
    "nesting through aliases": [task(f"x-a: &a {nested(60)}", "vars: {a: " + "[" * 60 + "*a" + "]" * 60 + "}", USE)],
    "nesting through vars": [task(chain("a", "['${{ _ }}']", 150), USE)],
    "nesting in an expression": expression("(" * 500 + "1" + ")" * 500),
    "nesting in an embedded document": [
        profile("p", f"spec: {{runtimeEnvYAML: 'a: {nested(200)}'}}"),
        task("uses: [p]", "spec: {entrypoint: a, runtimeEnvYAML: {pip: [a]}}", type="RayJob"),
    ],
    "nesting in a template": template(f"spec: {nested(101)}"),
    "a matrix": [
        task(f"matrix: {{a: {list(range(101))}, b: {list(range(100))}}}", name="'j${{ vars.a }}-${{ vars.b }}'")
    ],
    "a vast matrix": [task("matrix:", *(f"  v{n}: [a, b]" for n in range(60)), name="'j${{ vars.v0 }}'")],
    "loop turns": template("{% for a in range(1001) %}{% for b in range(1000) %}{% endfor %}{% endfor %}"),
    "one long loop": template("{% for a in range(10 ** 12) %}{% endfor %}"),
    "a template's text": template("{% for a in range(20000) %}\n# " + "a" * 1000 + "\n{% endfor %}"),
    "nodes through aliases": [task(aliases("a", 30), "vars: {a: *a30}", USE)],
    "bytes through aliases": [task(aliases("a" * 100_000, 8), "container: {args: [a]}", "vars: {a: *a8}", USE)],
    "nodes through vars": [task(chain("a", "['${{ _ }}', '${{ _ }}']", 40), USE)],
    "bytes through vars": [task(chain("a", "'${{ _ ~ _ }}'", 40), USE)],
    "bytes through a filter": [task(chain("aa", "\"${{ _ | replace('a', _) }}\"", 8), USE)],
    "digits through vars": [task(chain("99", "'${{ _ * _ }}'", 40), "pod: {hostname: 'h${{ vars.a }}'}")],
    "bytes in a task": [
        task(chain("a", "'${{ _ ~ _ }}'", 20), "container:", "  args:", *["  - ${{ vars.a }}"] * 17),
    ],
    "bytes in a task's pods": [
        task(
            chain("a", "'${{ _ ~ _ }}'", 20),
            "container: {workingDir: '${{ vars.a }}'}",
            "roles:",
            " worker:",
            "  groups:",
            *(f"   g{n}: {{replicas: 1}}" for n in range(17)),
            type="RayCluster",
        ),
    ],
}


@pytest.mark.parametrize("documents", cases(PAST))
def test_input_past_a_limit_is_refused(workspace, documents):
    assert error_codes(write(workspace, *documents)) == ["limit"]


@pytest.mark.parametrize("name", ["big.yaml", "_big"])
def test_a_file_past_the_limit_is_refused(workspace, name):
    write(workspace, task("configMaps: {c: {files: [_big]}}"), {"profiles/_big": "a"})
    (workspace.root / "profiles" / name).write_bytes(b"#" * (16 * 2**20 + 1))
    assert error_codes(workspace) == ["limit"]


def test_nesting_within_the_limit_merges(workspace):
    deep = "{a: " * 90 + "b" + "}" * 90
    low = widget(deep).replace("Task", "Profile")
    assert str(render(workspace, low, widget(deep) + "uses: [job]\n")["W.spec"]).count("{") == 90


def test_a_long_chain_of_profiles_compiles_or_meets_the_limit(workspace):
    profiles = [profile(f"p{n}", f"uses: [p{n + 1}]") for n in range(1500)]
    assert error_codes(write(workspace, *profiles, profile("p1500"), task("uses: [p0]"))) in ([], ["limit"])


def test_a_long_chain_of_vars_compiles_or_meets_the_limit(workspace):
    assert error_codes(write(workspace, task(chain("a", "'${{ _ }}'", 1500), USE))) in ([], ["limit"])


def test_profiles_that_share_their_bases_are_walked_once(workspace):
    profiles = [profile(f"{side}{n}", f"uses: [a{n + 1}, b{n + 1}]") for n in range(40) for side in "ab"]
    own = task("uses: [a0]")
    assert (
        render(workspace, *profiles, profile("a40"), profile("b40", "pod: {hostname: h}"), own)["pod.hostname"] == "h"
    )


def test_crossed_affinity_terms_meet_the_limit(workspace):
    def terms(layer):
        listed = [{"matchExpressions": [{"key": f"k{layer}-{n}", "operator": "Exists"}]} for n in range(30)]
        required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": listed}}
        return f"pod: {{affinity: {{nodeAffinity: {required}}}}}"

    profiles = [profile(f"p{layer}", terms(layer)) for layer in range(6)]
    assert error_codes(write(workspace, *profiles, task("uses: [p0, p1, p2, p3, p4, p5]"))) == ["limit"]
