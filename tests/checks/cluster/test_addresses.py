"""Addresses and file names that a container holds as text."""

import pytest

from support.objects import obj, said, service, workload


def codes(*objects):
    return [each.split(":")[0] for each in said(*objects)]


def calling(address, **options):
    return workload(container={"env": [{"name": "PEER", "value": address}]}, **options)


@pytest.mark.parametrize(
    ("address", "is_wrong"),
    [
        ("http://chat:8000/v1", True),
        ("https://chat", True),
        ("grpc://chat.ml:9", True),
        ("chat.ml.svc.cluster.local:8000", True),
        ("http://chat", False),
        ("http://chat.ml.svc:80/v1", False),
        ("http://chat:$(PORT)", False),
        ("http://chat.other:8000", False),
        ("http://chat.example.com:8000", False),
        ("s3://chat/runs", False),
        ("postgres://chat:1234@db/app", False),
        ("chat:8000", False),
    ],
)
def test_an_address_needs_a_port_of_its_service(address, is_wrong):
    chat = obj("Service", "chat", "ml", spec={"ports": [{"port": 80, "targetPort": 8000}]})
    assert codes(calling(address, namespace="ml"), chat) == ["warning service-port"] * is_wrong
    chat["spec"]["clusterIP"] = "None"
    assert codes(calling(address, namespace="ml"), chat) == []


@pytest.mark.parametrize(
    ("mode", "subdomain", "is_wrong"),
    [("Indexed", "peers", False), ("Indexed", "", True), ("Indexed", "web", True), ("NonIndexed", "peers", True)],
)
def test_a_job_s_pods_have_host_names_only_if_indexed_under_a_subdomain(mode, subdomain, is_wrong):
    job = calling("web-0.peers", kind="Job", pod={"subdomain": subdomain}, completionMode=mode, completions=2)
    assert codes(job, service("peers", {"app": "web"}, clusterIP="None")) == ["warning pod-host"] * is_wrong


@pytest.mark.parametrize(
    ("sub_path", "items", "is_wrong"),
    [
        ("a.py", [], False),
        ("./a.py", [], False),
        ("b.py", [], True),
        ("b.py", [{"key": "a.py", "path": "b.py"}], False),
    ],
)
def test_a_sub_path_needs_its_key(sub_path, items, is_wrong):
    mounts = [{"name": "code", "mountPath": "/app/main.py", "subPath": sub_path}]
    volumes = [{"name": "code", "configMap": {"name": "code", "items": items}}]
    web = workload(container={"volumeMounts": mounts}, pod={"volumes": volumes})
    assert codes(web, obj("ConfigMap", "code", data={"a.py": "pass"})) == ["warning missing-key"] * is_wrong
