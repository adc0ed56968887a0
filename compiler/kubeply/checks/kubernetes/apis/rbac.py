"""Roles and their bindings."""

from __future__ import annotations

from collections.abc import Iterator

from kubeply.checks.kubernetes.apis.rules import mapping, needed
from kubeply.checks.registry import check
from kubeply.checks.requirements import (
    FILLED,
    PATH_SEGMENT,
    SUBDOMAIN,
    clash,
    filled,
    one_of,
    required,
    unless_zero,
)
from kubeply.core.codes import INVALID_VALUE
from kubeply.core.diagnostics import Finding
from kubeply.core.nodes import Map
from kubeply.kube.manifest import Manifest

_GROUP = "rbac.authorization.k8s.io"
_OWN_GROUP = unless_zero(one_of(_GROUP))
_ROLE = mapping(apiGroup=_OWN_GROUP, kind=one_of("Role", "ClusterRole"), name=filled(PATH_SEGMENT))
_SUBJECT = mapping(kind=one_of("ServiceAccount", "User", "Group"), name=FILLED)


@check(kinds=[f"{_GROUP}/Role", f"{_GROUP}/ClusterRole"])
def rules_grant_something(role: Manifest) -> Iterator[Finding]:
    for rule in role.node["rules"]:
        yield from FILLED(rule["verbs"], "verbs")
        if urls := rule["nonResourceURLs"]:
            if role.kind.name == "Role":
                yield INVALID_VALUE.error(urls, "a Role cannot grant `nonResourceURLs`", help="use a ClusterRole")
            elif other := next((key for key in ("apiGroups", "resources", "resourceNames") if rule[key]), ""):
                yield clash(rule, "nonResourceURLs", other)._replace(help="make two rules of it")
        elif type(rule) is Map:
            help = 'name the groups of its resources; that of pods and Services is `""`'
            yield from (finding._replace(help=help) for finding in needed(rule, "apiGroups"))
            yield from needed(rule, "resources")
    aggregation = role.node["aggregationRule"]
    yield from needed(aggregation, "clusterRoleSelectors")


@check(kinds=[f"{_GROUP}/RoleBinding", f"{_GROUP}/ClusterRoleBinding"])
def binding_names_a_role_and_subjects(binding: Manifest) -> Iterator[Finding]:
    role, is_cluster_wide = binding.node["roleRef"], binding.kind.name == "ClusterRoleBinding"
    yield from _ROLE(role, "roleRef")
    if is_cluster_wide and role["kind"].text == "Role":
        help = "name a ClusterRole, or make this a RoleBinding"
        yield INVALID_VALUE.error(role["kind"], "a ClusterRoleBinding cannot bind a Role", help=help)
    for subject in binding.node["subjects"]:
        yield from _SUBJECT(subject, "subjects")
        if subject["kind"].text in ("User", "Group"):
            yield from _OWN_GROUP(subject["apiGroup"], "apiGroup")
        elif subject["kind"].text == "ServiceAccount":
            yield from SUBDOMAIN(subject["name"], "name")
            if group := subject["apiGroup"]:
                yield INVALID_VALUE.error(group, "a ServiceAccount has no `apiGroup`", help="remove it")
            if is_cluster_wide:
                yield from required(subject, "namespace", "for a ServiceAccount in a ClusterRoleBinding")
