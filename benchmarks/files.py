"""Reading and writing YAML and JSON, with none of the code that is being measured."""

import hashlib
import json

from ruamel.yaml import YAML

_YAML = YAML(typ="safe")
_YAML.default_flow_style = False
_YAML.sort_base_mapping_type_on_output = False
_YAML.representer.ignore_aliases = lambda _: True


def write_text(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def write_json(path, value):
    write_text(path, json.dumps(value))


def write_yaml(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w") as stream:
        _YAML.dump(value, stream)


def parse_yaml(text):
    return _YAML.load(text)


def digest(paths):
    """Of the files' names and bytes."""
    return hashlib.sha256(b"\0".join(bytes(path) + b"\0" + path.read_bytes() for path in sorted(paths))).digest()


def read_manifests(paths):
    """From files that each hold a JSON array or a YAML stream."""
    manifests = []
    for path in paths:
        text = path.read_text()
        manifests += json.loads(text) if text.startswith("[") else filter(None, _YAML.load_all(text))
    return manifests
