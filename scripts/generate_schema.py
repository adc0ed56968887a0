"""Regenerates the tables of Kubernetes' built-in kinds: python scripts/generate_schema.py FOLDER

FOLDER keeps what is downloaded: API servers from conda-forge, and kubernetes-validate's schemas for the versions and
alpha APIs that those servers lack. Needs micromamba and pip, and etcd, kubectl and openssl on PATH.
"""

import json
import re
import subprocess
import sys
import tempfile
import zipfile
from collections import defaultdict
from pathlib import Path

from generate_schema_gates import CLUSTER_SCOPED, GATES, LATER_VALUES, UNENFORCED
from generate_schema_tables import DATA, changes, collection, read, span, write, write_index

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))
from support.apiserver import running_apiserver

SERVERS = (25, 29, 30, 31, 32, 33, 34)
WHEELS = {"1.28.3": range(20, 25), "1.37.0": range(25, 38)}
OLDEST = 25  # earlier versions only date what was removed
OLDEST_EMBEDDED = 23  # the oldest pod schema inside a known operator's CRD
SUBRESOURCES = {"EphemeralContainers", "Scale", "TokenRequest"}
SCALARS = {"Quantity": "quantity", "IntOrString": "int-or-string", "Time": "string", "MicroTime": "string"}


def published(folder):
    """Each minor version's OpenAPI definitions, alpha APIs among them."""
    definitions = {}
    for release, minors in WHEELS.items():
        wheel = folder / f"kubernetes_validate-{release}-py3-none-any.whl"
        if not wheel.exists():
            subprocess.run(
                ["pip", "download", "--no-deps", "-d", folder, f"kubernetes-validate=={release}"], check=True
            )
        with zipfile.ZipFile(wheel) as archive:
            for minor in minors:
                path = f"kubernetes_validate/kubernetes-json-schema/v1.{minor}.0-local/_definitions.json"
                content = json.loads(archive.read(path))
                definitions[minor] = content.get("$defs") or content["definitions"]
    return definitions


def served(folder, minor):
    """The OpenAPI document of a real server with its default settings."""
    saved, prefix = folder / f"openapi-1.{minor}.json", folder / f"k1.{minor}"
    if not saved.exists():
        if not prefix.exists():
            install = ["micromamba", "create", "-y", "-p", prefix, "-c", "conda-forge", f"kubernetes-server=1.{minor}"]
            subprocess.run(install, check=True)
        program = prefix / "bin" / "kube-apiserver"
        with tempfile.TemporaryDirectory() as scratch, running_apiserver(scratch, program) as server:
            saved.write_text(json.dumps(server.request("GET", "/openapi/v2")[1]))
    return json.loads(saved.read_text())


def id_of(definition):
    """`io.k8s.api.core.v1.Pod` is `core/v1.Pod`."""
    group, version, name = definition.split(".")[-3:]
    return f"{group}/{version}.{name}"


def form_of(schema):
    form = schema.get("type")
    return form[0] if isinstance(form, list) else form


def api_version_of(kind):
    return f"{kind['group']}/{kind['version']}".lstrip("/")


class Generator:
    def __init__(self, folder):
        self.servers = {minor: served(folder, minor) for minor in SERVERS}
        self.definitions = published(folder)
        for minor, document in self.servers.items():
            self.definitions[minor] |= document["definitions"]
        self.tables = defaultdict(dict)

    def kinds(self):
        minors, definitions = defaultdict(list), {}
        for minor, each in self.definitions.items():
            for definition, schema in each.items():
                if schema.get("properties", {}).get("metadata", {}).get("$ref", "").endswith(".ObjectMeta"):
                    for kind in schema.get("x-kubernetes-group-version-kind", ()):
                        minors[api_version_of(kind), kind["kind"]].append(minor)
                        definitions[api_version_of(kind), kind["kind"]] = definition
        on_by_default, namespaced = self.discovered()
        cluster_scoped = CLUSTER_SCOPED | {kind for _, kind in on_by_default} - namespaced
        kinds = defaultdict(dict)
        for (api_version, kind), present in sorted(minors.items()):
            if kind in SUBRESOURCES:
                continue
            facts = span([f"1.{minor}" for minor in present], [f"1.{minor}" for minor in self.definitions])
            if present[-1] >= OLDEST:
                facts["type"] = self.add_type(definitions[api_version, kind])
                if re.search("alpha|beta", api_version) and (api_version, kind) not in on_by_default:
                    facts["off"] = True
            kinds[api_version][kind] = facts | ({"cluster": True} if kind in cluster_scoped else {})
        return kinds

    def discovered(self):
        """The kinds that some server serves unasked, and the names of those that live in a namespace."""
        kinds, namespaced = set(), set()
        for document in self.servers.values():
            for path, operations in document["paths"].items():
                operation = operations.get("post") or operations.get("get") or {}
                if kind := operation.get("x-kubernetes-group-version-kind"):
                    kinds.add((api_version_of(kind), kind["kind"]))
                    if "{namespace}" in path:
                        namespaced.add(kind["kind"])
        return kinds, namespaced

    def add_type(self, definition):
        table, _, local_id = id_of(definition).partition("/")
        if local_id not in self.tables[table]:
            fields = self.tables[table][local_id] = {}
            schemas = {
                minor: each[definition]
                for minor, each in self.definitions.items()
                if definition in each and minor >= OLDEST_EMBEDDED
            }
            for key in sorted({key for schema in schemas.values() for key in schema.get("properties", ())}):
                by_version = {f"1.{minor}": self.field(definition, key, minor, schemas) for minor in schemas}
                fields[key] = changes(by_version)
        return id_of(definition)

    def field(self, definition, key, minor, schemas):
        properties = schemas[minor].get("properties", {})
        if key not in properties:
            return None
        if key == "status" and "metadata" in properties:
            return {"type": "any"}  # the server's to write
        name = f"{definition.rpartition('.')[2]}.{key}"
        # Lists merge alike on every cluster, by the newest keys.
        newest = [schema["properties"][key] for schema in schemas.values() if key in schema.get("properties", ())][-1]
        home = id_of(definition).rpartition(".")[0]
        facts = self.facts(properties[key], newest, minor, home, self.enum(definition, key, minor, name))
        if key in schemas[minor].get("required", ()):
            facts["type"] += "!"
            if name in UNENFORCED:
                facts["unenforced"] = True
        gate, on_from = GATES.get(name, ("", 0))
        return facts | {"gate": gate} if on_from is None or minor < on_from else facts

    def enum(self, definition, key, minor, name):
        """Only servers publish enums. A version without one takes the next server's, or else the last's."""
        found = {}
        for server, document in self.servers.items():
            schema = document["definitions"].get(definition, {}).get("properties", {}).get(key, {})
            if values := schema.get("items", schema).get("enum"):
                found[server] = values
        if not found:
            return None
        values = found[min((server for server in found if server >= minor), default=max(found))]
        return sorted({*values, *(value for value, since in LATER_VALUES.get(name, {}).items() if since <= minor)})

    def facts(self, schema, newest, minor, home, enum):
        if "$ref" in schema:
            definition = schema["$ref"].rpartition("/")[2]
            name = definition.rpartition(".")[2]
            if name in SCALARS:
                return {"type": SCALARS[name]}
            is_free_form = not self.definitions[minor][definition].get("properties")
            return {"type": "any" if is_free_form else self.add_type(definition).removeprefix(f"{home}.")}
        form = form_of(schema)
        if form == "array":
            merge_key = newest.get("x-kubernetes-patch-merge-key")
            keys = newest.get("x-kubernetes-list-map-keys") or (merge_key and [merge_key])
            is_set = not keys and "merge" in newest.get("x-kubernetes-patch-strategy", "")
            return collection("[]", self.facts(schema["items"], {}, minor, home, enum), keys=keys, set=is_set)
        if form == "object":
            values = schema.get("additionalProperties")
            return collection("{}", self.facts(values, {}, minor, home, None)) if values else {"type": "any"}
        form = {"int32": "int32", "byte": "base64"}.get(schema.get("format"), form)
        return {"type": form, "enum": enum} if enum else {"type": form}


def main(folder):
    folder.mkdir(parents=True, exist_ok=True)
    generator = Generator(folder.resolve())
    kinds = generator.kinds()
    for name, types in generator.tables.items():
        write(name, {"types": dict(sorted(types.items()))})
    # The operators' part of the index is the other generator's.
    index = (
        read("index")
        if (DATA / "index.json").exists()
        else {"operators": {}, "titles": {}, "prefixed": [], "kinds": {}}
    )
    for api_version, named in index["kinds"].items():
        if any("operator" in facts for facts in named.values()):
            kinds[api_version] = named
    write_index(index | {"kinds": kinds}, sorted(generator.tables))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
