"""Regenerates the tables of the operators' own fields: python scripts/generate_schema_operators.py FOLDER...

Each FOLDER holds folders named OPERATOR-VERSION, such as `kuberay-1.4.2`, with that release's CRDs as YAML or JSON.
Give every release each time. Run generate_schema.py first, since embedded Kubernetes types are only referred to.
"""

import json
import re
import sys
from collections import defaultdict
from pathlib import Path

from generate_schema_tables import changes, collection, read, span, write
from ruamel.yaml import YAML

from kubeply.core.nodes import node_of
from kubeply.core.versions import OPERATORS
from kubeply.kube.schema import NEWEST_KUBERNETES
from kubeply.kube.schema.crds import item_keys, recognise, type_of_schema
from kubeply.kube.schema.model import ANY
from kubeply.kube.schema.shapes import EMBEDDED_METADATA
from kubeply.kube.schema.tables import named_type, version_of

POD_APIS = [(1, minor) for minor in range(23, NEWEST_KUBERNETES[1] + 1)]
SKIPPED_KINDS = {"ApplicationSet"}
# A type is named after its key, in the singular, unless it is here.
NAMES = {
    "rayClusterConfig": "RayClusterSpec",
    "jobTemplate": "RayJobSpec",
    "tls": "IngressTls",
    **{f"{prefix}ReplicaSpecs": "ReplicaSpec" for prefix in ("jax", "mpi", "mx", "paddle", "pytorch", "tf", "xgb")},
}
# Kubernetes types that their fields alone do not give away.
BY_KEY = {
    "imagePullSecrets": "core/v1.LocalObjectReference",
    "schedulingGates": "core/v1.PodSchedulingGate",
    "metadata": "meta/v1.ObjectMeta",
    "valueFrom": "core/v1.EnvVarSource",
}
LIST_KEYS = {"workerGroupSpecs": ["groupName"], "imagePullSecrets": ["name"], "schedulingGates": ["name"]}


def read_releases(folders):
    """CRDs by operator, then by release, oldest first."""
    found = defaultdict(lambda: defaultdict(dict))
    for path in sorted(path for folder in folders for path in Path(folder).glob("*/*")):
        operator, _, release = path.parent.name.rpartition("-")
        crd = json.loads(path.read_text()) if path.suffix == ".json" else YAML(typ="safe").load(path)
        if operator in OPERATORS and crd["spec"]["names"]["kind"] not in SKIPPED_KINDS:
            found[operator][release][crd["spec"]["names"]["kind"]] = crd["spec"]
    return {name: dict(sorted(each.items(), key=lambda item: version_of(item[0]))) for name, each in found.items()}


def is_required(written, key):
    field = written.field_at(key, ())
    return bool(field and field.is_required)


class Generator:
    def __init__(self, operator, releases):
        self.operator = operator
        self.releases = releases
        self.types = {}  # by id, then release, then key
        self.embedded = defaultdict(list)  # by release: each Kubernetes type, with how the CRD spells it out

    def kinds(self):
        schemas, scopes = defaultdict(dict), {}
        for release, crds in self.releases.items():
            for kind, spec in crds.items():
                scopes[kind] = {"cluster": True} if spec["scope"] == "Cluster" else {}
                for version in spec["versions"]:
                    if version["served"]:
                        written = type_of_schema(node_of(version["schema"]["openAPIV3Schema"]))
                        schemas[spec["group"], version["name"], kind][release] = written
        kinds = defaultdict(dict)
        for (group, version, kind), by_release in sorted(schemas.items()):
            name = self.add_type(version, kind, by_release, is_object=True)
            facts = {"operator": self.operator, "type": f"{self.operator}/{version}.{name}"}
            kinds[f"{group}/{version}"][kind] = facts | span(list(by_release), list(self.releases)) | scopes[kind]
        return kinds

    def add_type(self, version, name, by_release, is_object=False):
        """Gives the type's name in the table. Two of one name are one type unless some release tells them apart."""
        fixed = {"apiVersion": "string", "kind": "string", "metadata": "meta/v1.ObjectMeta", "status": "any"}
        seen = {release: {key: {"type": text} for key, text in fixed.items() if is_object} for release in by_release}
        for key in sorted({key for written in by_release.values() for key in written.fields}):
            if is_object and key in fixed:
                continue
            children = {release: each.fields[key] for release, each in by_release.items() if key in each.fields}
            for release, facts in self.facts(version, name, key, children).items():
                seen[release][key] = facts | {"type": facts["type"] + "!" * is_required(by_release[release], key)}
        for candidate in (name, *(f"{name}#{count}" for count in range(2, 99))):
            known = self.types.setdefault(f"{version}.{candidate}", {})
            if all(known.get(release, fields) == fields for release, fields in seen.items()):
                known |= seen
                return candidate
        raise ValueError(f"too many types are named {name}")

    def facts(self, version, parent, key, by_release, is_item=False):
        """One field's facts in each release that has it."""
        sorts = defaultdict(dict)
        for release, written in by_release.items():
            sorts[written.form, written.values is None, self.built_in(key, written)][release] = written
        found = {}
        for (form, is_closed, built_in), alike in sorts.items():
            if built_in:
                for release, written in alike.items():
                    self.embedded[release].append((named_type(built_in.rpartition(".")[2]), written))
                found |= {release: {"type": built_in} for release in alike}
            elif form == "mapping" and is_closed:
                name = self.add_type(version, name_for(parent, key, is_item), alike)
                found |= {release: {"type": name} for release in alike}
            elif form in ("mapping", "list"):
                items = self.facts(version, parent, key, {r: each.values for r, each in alike.items()}, True)
                newest = list(alike.values())[-1]
                for release, written in alike.items():
                    found[release] = collection_of(key, written, items[release], newest.keys)
            else:
                for release, written in alike.items():
                    found[release] = {"type": {"int32": "int32", "byte": "base64"}.get(written.format, form)}
                    found[release] |= written.limits
        return found

    @staticmethod
    def built_in(key, written):
        if name := recognise(written):
            return f"core/v1.{name}"
        if written.fields.keys() == {"matchExpressions", "matchLabels"}:
            return "meta/v1.LabelSelector"
        return BY_KEY.get(key, "") if written.fields else ""

    def table(self):
        types = {}
        for type_id, seen in sorted(self.types.items()):
            ordered = [release for release in self.releases if release in seen]
            keys = sorted({key for fields in seen.values() for key in fields})
            types[type_id] = {key: changes({release: seen[release].get(key) for release in ordered}) for key in keys}
        embeds = {release: self.pod_api(release) for release in self.releases if self.embedded[release]}
        return {"operator": self.operator, "embeds": embeds, "types": types}

    def pod_api(self, release):
        """The Kubernetes version whose types the release's CRDs spell out."""
        faults = {}
        for api in POD_APIS:
            faults[api] = {name for pair in self.embedded[release] for name in departures(*pair, api)}
            if not faults[api]:
                return f"1.{api[1]}"
        closest = min(faults.values(), key=len)
        raise ValueError(f"{self.operator} {release} embeds no known Kubernetes version: see {sorted(closest)}")


def departures(built_in, written, api):
    """The fields in which a CRD differs from a Kubernetes type, as that version has it."""
    if built_in is ANY or written is ANY:
        return
    if built_in.values and written.values:
        yield from departures(built_in.values, written.values, api)
    for key in {*built_in.fields, *written.fields}:
        field = None if built_in.name == "ObjectMeta" and key not in EMBEDDED_METADATA else built_in.field_at(key, api)
        if bool(field) != (key in written.fields) or (field and field.is_required != is_required(written, key)):
            yield f"{built_in.name}.{key}"
        elif field:
            yield from departures(field.type, written.fields[key], api)


def name_for(parent, key, is_item):
    if key in NAMES:
        return NAMES[key]
    if is_item:
        key = re.sub("(?<=ch)es$|s$", "", re.sub("ies$", "y", key))
    name = key[0].upper() + key[1:]
    # A name that Kubernetes uses too would bring its checks with it.
    is_taken = any(f"v1.{name}" in read(table)["types"] for table in ("core", "meta"))
    return parent + name if is_taken or key in ("spec", "template", "metadata") else name


def collection_of(key, written, items, newest_keys):
    if written.form == "mapping":
        if written.fields or items["type"] == "any":
            return {"type": "{}any"}
        return collection("{}", items, name="RayStartParams" if key == "rayStartParams" else "")
    keys = LIST_KEYS.get(key) or item_keys(items["type"].rpartition(".")[2]) or newest_keys
    return collection("[]", items, keys=list(keys)) | written.limits


def main(folders):
    index = read("index")
    for operator, releases in sorted(read_releases(folders).items()):
        generator = Generator(operator, releases)
        index["kinds"] |= generator.kinds()
        index["operators"][operator] = list(releases)
        write(operator, generator.table())
    index["tables"] = list(dict.fromkeys([*index["tables"][:4], *index["operators"], *index["tables"]]))
    write("index", index | {"kinds": dict(sorted(index["kinds"].items()))})


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(sys.argv[1:])
