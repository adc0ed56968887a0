"""Selectors, ports and host names."""

import pytest

from support.objects import obj, said, service, workload

HTTP = {"ports": [{"name": "http", "containerPort": 8080}]}
LABELS = {"app": "web", "tier": "front"}


@pytest.mark.parametrize(
    ("selector", "line"),
    [
        ({"app": "web"}, None),
        ({"app": "web-v2"}, '"app": "web-v2"'),
        ({"tier": "fornt"}, '"tier": "fornt"'),
        ({"teir": "front"}, '"teir": "front"'),
        ({"app": "web", "stage": "dev"}, '"stage": "dev"'),
        ({"app": "database"}, None),
        ({"app": "database", "tier": "back"}, None),
        ({"app": "web", "pod-template-hash": "abc"}, None),
    ],
)
@pytest.mark.parametrize(
    "selecting",
    [
        lambda selector: service(selector=selector),
        lambda selector: obj(
            "PodDisruptionBudget", "b", spec={"selector": {"matchLabels": selector}, "maxUnavailable": 1}
        ),
        lambda selector: obj("NetworkPolicy", "n", spec={"podSelector": {"matchLabels": selector}}),
        lambda selector: obj("PodMonitor", "m", spec={"selector": {"matchLabels": selector}}),
    ],
)
def test_selectors_that_just_miss(selecting, selector, line):
    assert said(workload(labels=LABELS), selecting(selector)) == ([f"warning selects-nothing: {line}"] if line else [])


def test_pods_that_have_a_service_are_another_component():
    objects = workload(labels=LABELS), service("db", {"app": "database", "tier": "front"})
    assert said(*objects) == ['warning selects-nothing: "app": "database"']
    assert said(*objects, service()) == []


def test_a_jobs_pods_have_its_name_as_a_label():
    job = workload("train", kind="Job")
    assert said(job, service(selector={"job-name": "train"})) == []
    assert said(job, service(selector={"job-name": "trian"})) == ['warning selects-nothing: "job-name": "trian"']


@pytest.mark.parametrize(
    ("container", "port", "spec", "line"),
    [
        (HTTP, {"port": 80, "targetPort": "http"}, {}, None),
        (HTTP, {"port": 80, "targetPort": "web"}, {}, '"targetPort": "web"'),
        (HTTP, {"port": 80}, {}, '"port": 80'),
        (HTTP, {"port": 80}, {"clusterIP": "None"}, None),
        ({**HTTP, "args": ["--metrics=:9090"]}, {"port": 9090}, {}, None),
        ({"args": ["--port=5000"]}, {"port": 80}, {}, '"port": 80'),
        ({}, {"port": 80}, {}, None),
    ],
)
def test_a_services_ports(container, port, spec, line):
    found = said(workload(container=container), service(ports=[port], **spec))
    assert found == ([f"warning service-port: {line}"] if line else [])


def test_a_service_that_also_selects_pods_that_do_not_serve():
    objects = workload(labels=LABELS, container=HTTP), workload("migrate", kind="Job", labels={"app": "web"})
    assert said(*objects, service(ports=[{"port": 8080}])) == ['warning service-port: "selector": {']
    assert said(*objects, service(ports=[{"port": 80, "targetPort": "http"}])) == []
    assert said(*objects, service(selector=LABELS, ports=[{"port": 8080}])) == []


def ingress(name, /, **port):
    return obj("Ingress", "i", spec={"defaultBackend": {"service": {"name": name, "port": port}}})


def route(**keys):
    return obj("HTTPRoute", "r", spec=keys)


def monitor(labels, port):
    return obj("ServiceMonitor", "m", spec={"selector": {"matchLabels": labels}, "endpoints": [{"port": port}]})


@pytest.mark.parametrize(
    ("user", "wanted"),
    [
        (ingress("shop", number=80), None),
        (ingress("shop", name="http"), None),
        (ingress("shop", number=443), 'error service-port: "number": 443'),
        (ingress("shop", number=8080), 'warning service-port: "number": 8080'),
        (ingress("shop", name="https"), 'error service-port: "name": "https"'),
        (ingress("shop-svc", number=80), 'warning missing-object: "name": "shop-svc"'),
        (route(rules=[{"backendRefs": [{"name": "shop", "port": 81}]}]), 'error service-port: "port": 81'),
        (route(rules=[{"backendRefs": [{"name": "shop", "group": "a.io", "kind": "Pool", "port": 81}]}]), None),
        (route(parentRefs=[{"name": "edge", "sectionName": "tls"}]), 'error service-port: "sectionName": "tls"'),
        (route(parentRefs=[{"name": "edge", "sectionName": "plain"}]), None),
        (monitor({"app": "shop"}, "http"), None),
        (monitor({"app": "shop"}, "metrics"), 'warning service-port: "port": "metrics"'),
        (monitor({"app": "shops"}, "http"), 'warning selects-nothing: "app": "shops"'),
    ],
)
def test_what_names_a_service(user, wanted):
    shop = service("shop", ports=[{"name": "http", "port": 80, "targetPort": 8080}], labels={"app": "shop"})
    gateway = obj("Gateway", "edge", spec={"listeners": [{"name": "plain", "port": 80}]})
    assert said(shop, gateway, user) == ([wanted] if wanted else [])


@pytest.mark.parametrize(
    ("host", "is_wrong"),
    [
        ("db-0.peers:5432", False),
        ("tcp://db-1.peers.ml.svc.cluster.local", False),
        ("db-0.db:5432", True),
        ("db-2.peers", True),
        ("db-0.db.elsewhere.svc", False),
        ("/data/db-0.log", False),
        ("cache-0.cache", False),
    ],
)
def test_the_host_names_of_a_stateful_set(host, is_wrong):
    database = workload("db", kind="StatefulSet", namespace="ml", serviceName="peers", replicas=2)
    client = workload(namespace="ml", container={"env": [{"name": "DB", "value": host}]})
    assert said(database, client) == [f'warning pod-host: "value": "{host}"'] * is_wrong


def test_a_stateful_sets_service_must_select_its_pods():
    database = workload("db", kind="StatefulSet", serviceName="peers")
    assert said(database, service("peers", {"app": "db"}, clusterIP="None")) == []
    assert said(database, service("peers", {"app": "cache"})) == ['warning pod-host: "serviceName": "peers"']


def test_a_service_monitor_that_goes_by_the_pods_labels():
    ports, watching = [{"name": "http", "port": 80}], monitor({"app": "web"}, "http")
    assert said(workload(), service(ports=ports), watching) == ['warning selects-nothing: "matchLabels": {']
    assert said(workload(), service(ports=ports, labels={"app": "web"}), watching) == []
