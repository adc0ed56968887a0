"""Laws that hold for any input, tried on seeded random ones."""

import json
import os
import random
import subprocess

import pytest
from ruamel.yaml import YAML

import kubeply
from support.layering import cluster, profile, task, write
from support.needs import program

LOOK_ALIKES = """
    y N yes No ON off true False null Null ~ = << --- ... .inf -.Inf .nan 0 -0 007 08 0o7 0x1F 0b1 1_000
    1.10 1. .5 +1 1e3 1E-4 1e+3 4721e19 1:30 190:20:30.15 2024-01-01 2024-1-1 2024-01-01T00:00:00Z 0_ 1__0
    0X1f 0O7 0B1 +0x1 -0b1 1_0.5 ._ +. 1_e3 0x_ _1 0x1p-2 Infinity
"""
WORDS = [
    *LOOK_ALIKES.split(),
    *("", " ", "  ", "\n", "\n\n", "\r\n", "\t", ": ", " #", "- ", "? ", "\n---\n", "\n# ", "\n ", " \n", "a b"),
    *"!&*|>%@`'\"\\,[]{}#:-?_aé日😀",
    *"\0\a\x1b\x7f\x80\x85\xa0\u2028\u2029\ufeff\ufffd\ufffe\uffff",
]


NO_VALUE = (".inf", "-.Inf", ".nan", "null", "Null", "~")


def texts(seed, count):
    chance = random.Random(seed)
    mixed = ("".join(chance.choices(WORDS, k=chance.randint(2, 6))) for _ in range(count))
    return sorted({*WORDS, *mixed, "long " * 300, "a" * 2000})


def quoted(text):
    return (
        '"' + "".join(f"\\U{ord(character):08x}" if not character.isalnum() else character for character in text) + '"'
    )


def emitted(workspace, spec):
    """The output for an object of an unknown kind, whose fields can hold anything."""
    workspace.write("profiles/_m.yaml", f"apiVersion: example.com/v1\nkind: W\nmetadata: {{name: w}}\nspec: {spec}\n")
    return kubeply.Project(write(workspace, task("from: _m.yaml", type=None)).root).compile().yaml


def every_position(workspace, seed):
    """The output for text as keys, values and items, and what that stands for."""
    strings = texts(seed, 400)
    items = ", ".join(f"[{quoted(text)}, {{? {quoted(text)} : {quoted(text)}}}]" for text in strings)
    return emitted(workspace, f"[{items}]"), [[text, {text: text}] for text in strings]


def differences(found, expected):
    return [pair for pair in zip(found, expected, strict=True) if pair[0] != pair[1]]


def kubectl_patch(workspace, text, type, patch):
    """Offline, and with no cluster configured."""
    environment = os.environ | {"KUBECONFIG": str(workspace.write("kubeconfig", ""))}
    command = [program("kubectl"), "patch", "--local", "-f", "-", "--type", type, "-p", json.dumps(patch), "-o", "json"]
    done = subprocess.run(command, input=text.encode(), env=environment, capture_output=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("version", ["1.1", "1.2"])
@pytest.mark.parametrize("seed", range(2))
def test_any_string_reads_back_the_same_in_ruamel(workspace, seed, version):
    text, expected = every_position(workspace, seed)
    assert differences(YAML(typ="safe", pure=True).load(f"%YAML {version}\n---\n{text}")["spec"], expected) == []


@pytest.mark.parametrize("seed", range(4))
def test_any_string_reads_back_the_same_in_kubectl(workspace, seed):
    text, expected = every_position(workspace, seed)
    assert differences(kubectl_patch(workspace, text, "merge", {})["spec"], expected) == []


@pytest.mark.parametrize("text", ["a\n", "a\n\n", "a\nb", "\n", "a\n ", "a\n---\n"])
def test_text_that_ends_a_file_is_not_changed_by_the_next_manifest(workspace, text):
    stream = "---\n".join([emitted(workspace, quoted(text))] * 2)
    assert [each["spec"] for each in YAML(typ="safe", pure=True).load_all(stream)] == [text, text]


def test_a_bare_scalar_in_a_field_of_unknown_type_is_what_kubectl_reads(workspace):
    text = emitted(workspace, "".join(f"\n- {word}" for word in LOOK_ALIKES.split() if word not in NO_VALUE))
    direct = kubectl_patch(workspace, (workspace.root / "profiles/_m.yaml").read_text(), "merge", {})
    assert differences(kubectl_patch(workspace, text, "merge", {})["spec"], direct["spec"]) == []


def some(chance, **fields):
    return {key: value for key, value in fields.items() if chance.random() < 0.6}


def items(chance, key, names, rest):
    return [{key: name, **rest()} for name in chance.sample(names, chance.randint(1, len(names)))]


def keyed_pod(chance):
    """A pod's keyed lists, with none of what kubeply merges otherwise: a choice of sources, or a second protocol."""

    def word():
        return chance.choice("pqr")

    def container():
        return {"image": word()} | some(
            chance,
            args=[word(), word()],
            env=items(chance, "name", ["A", "B", "C", "D"], lambda: some(chance, value=word())),
            ports=items(chance, "containerPort", [80, 81, 82], lambda: some(chance, protocol="TCP")),
            volumeMounts=items(chance, "mountPath", ["/a", "/b"], lambda: {"name": "v"} | some(chance, subPath=word())),
            resources={"limits": {chance.choice(["cpu", "memory"]): chance.choice("12")}},
        )

    def volume():
        return {"secret": {"secretName": word()} | some(chance, optional=chance.random() < 0.5)}

    return {
        "containers": [{"name": "main", **container()}, *items(chance, "name", ["s", "t"], container)],
        "volumes": [{"name": "v", **volume()}, *items(chance, "name", ["w", "x"], volume)],
    } | some(
        chance,
        initContainers=items(chance, "name", ["i", "j"], container),
        imagePullSecrets=items(chance, "name", ["a", "b", "c"], dict),
        schedulingGates=items(chance, "name", ["a", "b"], dict),
        hostAliases=items(chance, "ip", ["10.0.0.1", "10.0.0.2"], lambda: {"hostnames": [word()]}),
        nodeSelector={word(): word()},
    )


def with_removals(chance, pod, lower):
    """The pod as a patch that also deletes some of the lower one's items and fields."""
    for holder, below, field, key in [
        (pod, lower, "imagePullSecrets", "name"),
        (pod, lower, "hostAliases", "ip"),
        (pod["containers"][0], lower["containers"][0], "env", "name"),
        (pod["containers"][0], lower["containers"][0], "volumeMounts", "mountPath"),
    ]:
        if field in holder and len(below.get(field, ())) > 1 and chance.random() < 0.5:
            gone = below[field][0][key]
            holder[field] = [{key: gone, "$patch": "delete"}, *(each for each in holder[field] if each[key] != gone)]
    return pod | some(chance, nodeSelector=None)


def in_any_order(value, field=""):
    if isinstance(value, dict):
        return {key: in_any_order(value[key], key) for key in sorted(value)}
    if isinstance(value, list) and field not in ("args", "hostnames"):
        return sorted(map(in_any_order, value), key=json.dumps)
    return value


def pods(workspace, *documents):
    return [each["spec"] for each in kubeply.Project(write(workspace, *documents).root).compile().manifests]


@pytest.mark.parametrize("seed", range(20))
def test_keyed_lists_merge_as_kubectls_strategic_patch_does_but_for_order(workspace, seed):
    chance = random.Random(seed)
    lower = keyed_pod(chance)
    higher = with_removals(chance, keyed_pod(chance), lower)
    original = {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "p"},
        "spec": lower | {"restartPolicy": "Never"},
    }
    theirs = kubectl_patch(workspace, json.dumps(original), "strategic", {"spec": higher})["spec"]
    (ours,) = pods(workspace, cluster(f"pod: {json.dumps(lower)}"), task(f"pod: {json.dumps(higher)}", type="Pod"))
    assert in_any_order(ours) == in_any_order(theirs)


def any_pod(chance):
    """A keyed pod, and fields of every other merge rule."""

    def expression(key):
        return {"key": key, "operator": chance.choice(["In", "NotIn"]), "values": [chance.choice("pq")]}

    def term():
        return {"matchExpressions": [expression(key) for key in chance.sample("abc", chance.randint(1, 2))]}

    required = {"nodeSelectorTerms": [term() for _ in range(chance.randint(1, 2))]}
    affinity = some(
        chance,
        requiredDuringSchedulingIgnoredDuringExecution=required,
        preferredDuringSchedulingIgnoredDuringExecution=[{"weight": 1, "preference": term()}],
    )
    pod = keyed_pod(chance)
    pod["containers"][0] |= some(
        chance,
        envFrom=[{"secretRef": {"name": name}} for name in chance.sample("abc", 2)],
        livenessProbe=chance.choice([{"exec": {"command": ["a"]}}, {"tcpSocket": {"port": 80}}]),
        env=[{"name": "Z", "value": chance.choice("pq")}, {"name": chance.choice("AB"), "value": "$(Z)"}],
    )
    pod["containers"] += [{"name": "default", "workingDir": "/" + chance.choice("pq")}] * chance.randint(0, 1)
    pod["volumes"] += [{"name": "y", **chance.choice([{"emptyDir": {}}, {"configMap": {"name": "c"}}])}]
    return pod | some(chance, affinity={"nodeAffinity": affinity}, tolerations=items(chance, "key", list("abc"), dict))


@pytest.mark.parametrize("seed", range(5))
def test_merging_a_layer_twice_equals_merging_it_once(workspace, seed):
    chance = random.Random(seed)
    documents = []
    for number in range(20):
        lower = any_pod(chance)
        higher = f"pod: {json.dumps(with_removals(chance, any_pod(chance), lower))}"
        documents += [profile(f"low{number}", f"pod: {json.dumps(lower)}"), profile(f"high{number}", higher)]
        documents += [
            task(f"uses: [low{number}, high{number}]", again, name=f"t{number:02}-{times}", type="Pod")
            for times, again in (("once", ""), ("twice", higher))
        ]
    merged = pods(workspace, *documents)
    assert len(merged) == 40
    assert differences(merged[::2], merged[1::2]) == []
