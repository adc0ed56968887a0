"""Small manifests to import, and the layers that came of them."""

import json
import re

from support.workspace import load_yaml


def job(name="once", container=None, pod=None, **metadata):
    main = {"name": "main", "image": "app:1", **(container or {})}
    template = {"spec": {"containers": [main], "restartPolicy": "Never", **(pod or {})}}
    return manifest("batch/v1", "Job", name, metadata, spec={"template": template})


def deployment(name, container=None, pod=None, **metadata):
    spec = {"containers": [{"name": name, "image": f"{name}:1", **(container or {})}], **(pod or {})}
    template = {"metadata": {"labels": {"app": name}}, "spec": spec}
    spec = {"selector": {"matchLabels": {"app": name}}, "template": template}
    return manifest("apps/v1", "Deployment", name, metadata, spec=spec)


def manifest(api_version, kind, name, metadata=None, **fields):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, **(metadata or {})}, **fields}


def template(name, **container):
    return {"spec": {"containers": [{"name": name, "image": "app:1", **container}]}}


def ray_cluster(head, **groups):
    workers = [
        {"groupName": name, "replicas": 1, "rayStartParams": {}, "template": template("ray-worker", **container)}
        for name, container in groups.items()
    ]
    spec = {"headGroupSpec": {"rayStartParams": {}, "template": template("ray-head", **head)}}
    return manifest("ray.io/v1", "RayCluster", "ray", spec=spec | {"workerGroupSpecs": workers})


def in_order(manifests):
    return sorted(manifests, key=lambda each: json.dumps([each["kind"], each["metadata"]], sort_keys=True))


def unhashed(manifests):
    """In order, with only the last word of each name that ends in a hash."""
    return in_order(json.loads(re.sub(r'"(?:[\w-]+-)?(\w+)-(?=\w*\d)\w{10}"', r'"\1"', json.dumps(manifests))))


def save(workspace, *manifests, name="in.yaml"):
    (workspace.root / name).write_text("\n---\n".join(json.dumps(each, indent=1) for each in manifests))
    return name


def layers(workspace):
    """The documents that were written, by name, each without its head."""
    paths = [*workspace.root.glob("profiles/tasks/*.yaml"), *workspace.root.glob("profiles/*.yaml")]
    documents = [each for path in paths for each in load_yaml(path.read_text()) if each["kind"] != "Cluster"]
    named = {each["metadata"].pop("name"): each for each in documents}
    return {
        name: {key: value for key, value in each.items() if key not in ("apiVersion", "kind") and value != {}}
        for name, each in named.items()
    }
