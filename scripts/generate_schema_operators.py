"""Regenerates the tables of the operators' own fields: python scripts/generate_schema_operators.py FOLDER...

Each FOLDER holds folders named OPERATOR-VERSION, such as `kuberay-1.4.2`, with that release's CRDs as YAML or JSON.
Give every release of an operator each time.
Run generate_schema.py first, since embedded Kubernetes types are only referred to.
"""

import json
import re
import sys
from collections import defaultdict
from functools import cache
from pathlib import Path

from generate_schema_tables import changes, collection, read, span, write, write_index
from ruamel.yaml import YAML

from kubeply.core.nodes import node_of
from kubeply.kube.schema import NEWEST_KUBERNETES
from kubeply.kube.schema.crds import item_keys, recognise, type_of_schema
from kubeply.kube.schema.model import ANY
from kubeply.kube.schema.shapes import EMBEDDED_METADATA
from kubeply.kube.schema.tables import named_type, version_of

POD_APIS = [(1, minor) for minor in range(23, NEWEST_KUBERNETES[1] + 1)]
# Each operator, as messages name it.
TITLES = {
    "argo-cd": "Argo CD",
    "argo-workflows": "Argo Workflows",
    "jobset": "JobSet",
    "kserve": "KServe",
    "kuberay": "KubeRay",
    "lws": "LeaderWorkerSet",
    "mpi-operator": "mpi-operator",
    "spark-operator": "spark-operator",
    "trainer": "Trainer",
    "training-operator": "training-operator",
    "volcano": "Volcano",
}
# Their types take no name that Kubernetes or another operator has, since checks and merge rules go by the name.
PREFIXED = ["argo-workflows", "jobset", "kserve", "lws", "spark-operator", "volcano"]
SKIPPED_KINDS = {"ApplicationSet"}
# A type is named after its key, in the singular, unless it is here.
NAMES = {
    "rayClusterConfig": "RayClusterSpec",
    "jobTemplate": "RayJobSpec",
    "tls": "IngressTls",
    **{f"{prefix}ReplicaSpecs": "ReplicaSpec" for prefix in ("jax", "mpi", "mx", "paddle", "pytorch", "tf", "xgb")},
}
# Argo Workflows' kinds share one spec, and its templates one type.
ARGO_NAMES = {"templates": "ArgoTemplate", "templateDefaults": "ArgoTemplate", "spec": "WorkflowSpec"}
# Kubernetes types that their fields alone do not give away.
BY_KEY = {
    "imagePullSecrets": "core/v1.LocalObjectReference",
    "schedulingGates": "core/v1.PodSchedulingGate",
    "metadata": "meta/v1.ObjectMeta",
    "valueFrom": "core/v1.EnvVarSource",
}
# The same, in a type that spreads a pod or a container over its own fields.
INLINED = {
    "dnsConfig": "core/v1.PodDNSConfig",
    "hostAliases": "core/v1.HostAlias",
    "lifecycle": "core/v1.Lifecycle",
    "ports": "core/v1.ContainerPort",
    "resourceClaims": "core/v1.PodResourceClaim",
    "topologySpreadConstraints": "core/v1.TopologySpreadConstraint",
    "volumeDevices": "core/v1.VolumeDevice",
}
LIST_KEYS = {
    "workerGroupSpecs": ["groupName"],
    "imagePullSecrets": ["name"],
    "schedulingGates": ["name"],
    "tasks": ["name"],
    "templates": ["name"],
    "parameters": ["name"],
    "artifacts": ["name"],
    "hostAliases": ["ip"],
    "ports": ["containerPort", "protocol"],
}
# The CRD or Kubernetes requires these, but they are filled in first: by the operator's webhook, or by Knative.
FILLED_IN = {
    "argo-workflows": ["Container.name"],
    "jobset": ["JobSetSpecFailurePolicyRule.name"],
    "kserve": ["HTTPGetAction.port", "PodSpec.containers", "TCPSocketAction.port"],
    "lws": ["NetworkConfig.subdomainPolicy"],
}
# Their mutating webhooks write each quantity back as text, before the CRD's schema sees a number such as `0.1`.
RESPELLING = ["kserve"]


def read_releases(folders):
    """CRDs by operator, then by release, oldest first."""
    found = defaultdict(lambda: defaultdict(dict))
    for path in sorted(path for folder in folders for path in Path(folder).glob("*/*")):
        operator, _, release = path.parent.name.rpartition("-")
        crd = json.loads(path.read_text()) if path.suffix == ".json" else YAML(typ="safe").load(path)
        if operator in TITLES and crd["spec"]["names"]["kind"] not in SKIPPED_KINDS:
            found[operator][release][crd["spec"]["names"]["kind"]] = crd["spec"]
    return {name: dict(sorted(each.items(), key=lambda item: version_of(item[0]))) for name, each in found.items()}


def is_required(written, key):
    field = written.field_at(key, ())
    return bool(field and field.is_required)


def is_within(written, name):
    return written.fields.keys() <= named_type(name).fields.keys()


def is_like(written, type_id):
    return any(not any(departures(named_type(type_id.rpartition(".")[2]), written, api)) for api in POD_APIS)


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
        if self.operator in PREFIXED and name in names_in(None):
            name = (
                TITLES[self.operator].replace(" ", "") + name
            )  # Volcano's `JobSpec` must not draw the checks of Kubernetes'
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
        if (self.operator, key) == ("argo-workflows", "inline"):  # a CRD cannot spell out a type that holds itself
            return {release: {"type": ARGO_NAMES["templates"]} for release in by_release}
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
                name = self.add_type(version, name_for(self.operator, parent, key, is_item), alike)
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

    def built_in(self, key, written):
        if name := recognise(written):
            # With more fields than Kubernetes gives it, it is only inlined in a type of the operator's.
            return f"core/v1.{name}" if is_within(written, name) else ""
        if self.operator in PREFIXED and {"backoffLimit", "completions", "template"} <= written.fields.keys():
            return "batch/v1.JobSpec"
        if self.operator in PREFIXED and key in INLINED and len(written.fields) > 1 and is_like(written, INLINED[key]):
            return INLINED[key]
        if written.fields.keys() == {"matchExpressions", "matchLabels"}:
            return "meta/v1.LabelSelector"
        is_known = key in BY_KEY and written.fields and (self.operator not in PREFIXED or is_like(written, BY_KEY[key]))
        return BY_KEY[key] if is_known else ""

    def table(self):
        types = {}
        for type_id, seen in sorted(self.types.items()):
            ordered = [release for release in self.releases if release in seen]
            keys = sorted({key for fields in seen.values() for key in fields})
            types[type_id] = {key: changes({release: seen[release].get(key) for release in ordered}) for key in keys}
        embeds = {release: self.pod_api(release) for release in self.releases if self.embedded[release]}
        filled = {"filled in": FILLED_IN[self.operator]} if self.operator in FILLED_IN else {}
        respells = {"respells quantities": True} if self.operator in RESPELLING else {}
        return {"operator": self.operator, "embeds": embeds, **filled, **respells, "types": types}

    def pod_api(self, release):
        """The Kubernetes version whose types the release's CRDs spell out."""
        faults = {}
        for api in POD_APIS:
            faults[api] = {name for pair in self.embedded[release] for name in departures(*pair, api)}
            faults[api] -= set(FILLED_IN.get(self.operator, ()))
            if not faults[api]:
                return f"1.{api[1]}"
        closest = min(faults.values(), key=len)
        raise ValueError(f"{self.operator} {release} embeds no known Kubernetes version: see {sorted(closest)}")


def departures(built_in, written, api):
    """The fields in which a CRD differs from a Kubernetes type, as that version has it."""
    if built_in is ANY or written is ANY or (built_in.name == "ObjectMeta" and not written.fields):
        return
    if built_in.values and written.values:
        yield from departures(built_in.values, written.values, api)
    for key in {*built_in.fields, *written.fields} - {"generateName"}:  # only some CRDs keep it in a template
        field = None if built_in.name == "ObjectMeta" and key not in EMBEDDED_METADATA else built_in.field_at(key, api)
        if bool(field) != (key in written.fields) or (field and field.is_required != is_required(written, key)):
            yield f"{built_in.name}.{key}"
        elif field:
            yield from departures(field.type, written.fields[key], api)


def name_for(operator, parent, key, is_item):
    if (
        operator == "argo-workflows"
        and key in ARGO_NAMES
        and (key != "spec" or parent.endswith(("Template", "Workflow")))
    ):
        return "CronWorkflowSpec" if parent == "CronWorkflow" else ARGO_NAMES[key]
    if key in NAMES and operator not in PREFIXED:
        return NAMES[key]
    if is_item:
        key = re.sub("(?<=ch)es$|s$", "", re.sub("ies$", "y", key))
    name = key[0].upper() + key[1:]
    # A name that Kubernetes uses too would bring its checks with it.
    is_taken = name in names_in(None if operator in PREFIXED else ("core", "meta"))
    return parent + name if is_taken or key in ("spec", "template", "metadata") else name


@cache
def names_in(tables):
    """The names of the types in these tables, or else in all that are not prefixed."""
    tables = tables or [table for table in read("index")["tables"] if table not in PREFIXED]
    return {type_id.partition(".")[2] for table in tables for type_id in read(table)["types"]}


def collection_of(key, written, items, newest_keys):
    if written.form == "mapping":
        if written.fields or items["type"] == "any":
            return {"type": "{}any"}
        return collection("{}", items, name="RayStartParams" if key == "rayStartParams" else "")
    if (key, items["type"]) == ("imagePullSecrets", "string"):
        return collection("[]", items, set=True)
    keys = LIST_KEYS.get(key) or item_keys(items["type"].rpartition(".")[2]) or newest_keys
    return collection("[]", items, keys=list(keys)) | written.limits


def main(folders):
    index = read("index")
    for operator, releases in sorted(read_releases(folders).items()):
        generator = Generator(operator, releases)
        for api_version, kinds in generator.kinds().items():
            index["kinds"][api_version] = index["kinds"].get(api_version, {}) | kinds  # operators may share a group
        index["operators"][operator] = list(releases)
        write(operator, generator.table())
    write_index(index | {"titles": TITLES, "prefixed": PREFIXED}, index["tables"])


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(sys.argv[1:])
