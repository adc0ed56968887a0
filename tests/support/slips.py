"""Every way to misspell or change one key or scalar of what speaks for one task, and small projects to try that on."""

import json
import re
from typing import NamedTuple

from ruamel.yaml import YAML
from ruamel.yaml.nodes import MappingNode, ScalarNode, SequenceNode


class Slip(NamedTuple):
    path: tuple  # of keys, from the top of the document
    is_key: bool
    old: str
    new: str
    text: str  # the whole file, with the slip in it

    def __str__(self):
        return f"{'.'.join(self.path)}: {'key' if self.is_key else 'value'} {self.old} -> {self.new}"


def misspelt(text, random):
    """Another number or boolean, or the text with one letter doubled."""
    if text in ("true", "false"):
        return "true" if text == "false" else "false"
    if number := re.fullmatch(r"(\W?)(\d+)([\w.]{0,2}\W?)", text):
        return f"{number[1]}{int(number[2]) + 1}{number[3]}"
    letters = [match.end() for match in re.finditer(r"(?<!\\)[A-Za-z0-9]", re.sub(r" #.*", _blank, text))]
    at = random.choice(letters) if letters else None
    return text[:at] + text[at - 1 :] if at else None


def _blank(match):
    return " " * len(match[0])


def _get(node, key):
    return next((child for name, child in node.value if name.value == key), None) if type(node) is MappingNode else None


def _scalars(node, path):
    if type(node) is ScalarNode:
        yield path, False, node
    for item in node.value if type(node) is SequenceNode else ():
        yield from _scalars(item, path)
    for key, child in node.value if type(node) is MappingNode else ():
        yield (*path, key.value), True, key
        yield from _scalars(child, (*path, key.value))


def _parts_for_one_task(document):
    kind, overrides = _get(document, "kind"), _get(document, "overrides")
    if kind and kind.value == "Task":
        yield document, ()
        return
    for override in overrides.value if overrides else ():
        named = _get(_get(override, "when"), "task")
        if type(named) is ScalarNode and not set(named.value) & set("*?[!"):
            yield override, ("overrides",)


def slips_in(text, random):
    for document in YAML(typ="safe", pure=True).compose_all(text):
        for part, start in _parts_for_one_task(document):
            for path, is_key, node in _scalars(part, start):
                begin, end = node.start_mark.index, node.end_mark.index
                if new := misspelt(text[begin:end], random):
                    yield Slip(path, is_key, text[begin:end], new, text[:begin] + new + text[end:])


ENV = {"env": [{"name": "LEVEL", "value": "debug"}]}
SERVICE = {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "front"}}
PLATFORM = {
    "vars": {"size": 2, "mode": "fast"},
    "container": {
        "image": "acme/base:1",
        "command": ["run", "--size=${{ vars.size }}", "--mode=${{ vars.mode }}"],
        "env": [{"name": "REGION", "value": "west"}],
        "resources": {"limits": {"cpu": 2, "memory": "8Gi"}},
    },
    "pod": {"nodeSelector": {"pool": "main"}, "tolerations": [{"key": "batch", "operator": "Exists"}]},
    "configMaps": {"settings": {"data": {"train.yaml": {"epochs": 3}}}},
    "objects": [{**SERVICE, "spec": {"type": "ExternalName", "externalName": "front.example.com"}}],
    "allow": ["shared-memory"],
}
TYPES = {
    "Job": [{"spec": {"backoffLimit": 4}}, {"spec": {"template": {"spec": {"schedulerName": "first"}}}}],
    "Deployment": [{"spec": {"replicas": 3}}, {"patches": [{"kind": "Deployment", "spec": {"replicas": 4}}]}],
    "PyTorchJob": [
        {"roles": {"worker": {"replicas": 2, "container": ENV}}},
        {"roles": {"master": {"container": {"image": "acme/lead:3"}}}},
    ],
    "RayCluster": [
        {"roles": {"worker": {"groups": {"large": {"replicas": 2, "container": ENV}}}}},
        {"roles": {"head": {"rayStartParams": {"num-cpus": "0"}}}},
    ],
}
LINES = [
    {"vars": {"size": 4}},
    {"vars": {"mode": "slow"}},
    {"container": ENV},
    {"container": {"command": ["own"]}},
    {"container": {"image": "acme/other:2"}},
    {"container": {"env": [{"name": "REGION", "$patch": "delete"}]}},
    {"container": {"resources": {"limits": {"cpu": 4}}}},
    {"pod": {"nodeSelector": {"pool": None}}},
    {"pod": {"schedulerName": "second", "metadata": {"labels": {"team": "search"}}}},
    {"pod": {"tolerations": [{"key": "batch", "$patch": "delete"}]}},
    {"pod": {"containers": [{"name": "logs", "image": "acme/logs:5"}]}},
    {"metadata": {"labels": {"tier": "front"}, "annotations": {"note": "kept"}}},
    {"workloadName": "renamed"},
    {"folder": "team"},
    {"images": {"acme/base": {"name": "mirror.example.com/base"}}},
    {"images": {"acme/*": {"name": "mirror.example.com/*"}}},
    {"patches": [{"kind": "Service", "metadata": {"name": "front"}, "spec": {"externalName": "back.example.com"}}]},
    {"patches": [{"kind": "Service", "$patch": "delete"}]},
    {"objects": [{**SERVICE, "spec": {"externalName": "side.example.com"}}]},
    {"configMaps": {"settings": {"data": {"train.yaml": {"epochs": 5}}}}},
    {"configMaps": {"settings": None}},
]


def _joined(lower, higher):
    if isinstance(lower, dict) and isinstance(higher, dict):
        return {**lower, **{key: _joined(lower.get(key), value) for key, value in higher.items()}}
    return higher


def settings_of(body, path=""):
    for key, value in body.items():
        field = f"{path}.{key}".removeprefix(".") if re.fullmatch(r"[\w-]+", key) else f'{path}["{key}"]'
        yield from settings_of(value, field) if isinstance(value, dict) else [f"{field}={json.dumps(value)}"]


def generated(random, place):
    """A project's text and its settings. A few lines speak for one task, in the Task, an `overlay` or a `setting`."""
    type = random.choice(sorted(TYPES))
    body = {}
    for line in random.sample([*LINES, *TYPES[type] * 2], 3):
        body = _joined(body, line)
    platform = {**PLATFORM, "container": {**PLATFORM["container"]}}
    if type == "RayCluster":
        platform["container"]["env"] = [*PLATFORM["container"]["env"], *_as_variables(PLATFORM["container"]["command"])]
        del platform["container"]["command"]

    def document(kind, name, **keys):
        return json.dumps({"apiVersion": "kubeply/v1", "kind": kind, "metadata": {"name": name}} | keys)

    own = dict(body) if place == "task" else {}
    own["metadata"] = {"name": "work", **own.get("metadata", {})}
    documents = [
        document("Cluster", "prod", operators={"kuberay": "1.4.2", "training-operator": "1.9.4"}, overlays=["top"]),
        document("Profile", "platform", **platform),
        document("Profile", "top", overrides=[{"when": {"task": "work"}, **body}] if place == "overlay" else []),
        document("Task", "work", type=type, uses=["platform"], **own),
    ]
    return "\n---\n".join(documents), list(settings_of(body)) if place == "setting" else []


def _as_variables(words):
    return [{"name": f"WORD_{number}", "value": word} for number, word in enumerate(words)]
