"""Holds a rule's field to the schemas, so that a misspelt rule does not pass for a working one."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from kubeply.core import codes
from kubeply.core.diagnostics import Finding, did_you_mean
from kubeply.core.fields import Path, show_field
from kubeply.kube.kinds import Kind, Role, group_of
from kubeply.kube.schema import ANY, Type, known_kinds, manifest_type, named_type
from kubeply.kube.schema.catalog import every_api
from kubeply.kube.target import Target
from kubeply.language.documents.layers import Section
from kubeply.language.documents.models import BODY_KEYS
from kubeply.language.documents.rule_syntax import TOTAL, Rule
from kubeply.language.evaluate.templates import Templates
from kubeply.language.merge.drafts import role_aware
from kubeply.language.merge.sites import holder_path, site_of, template_paths
from kubeply.language.merge.table import Place, Strategy, place_of
from kubeply.language.project_index import ProjectIndex
from kubeply.language.rules.subjects import first_unknown


def rule_faults(rule: Rule, section: Section, project_index: ProjectIndex, templates: Templates) -> Iterator[Finding]:
    if not rule.path or rule.path[0] == TOTAL:
        return
    where, root = rule.node["field"], rule.path[0]
    if root == "images" and rule.path[2:] not in ((), ("name",), ("tag",), ("digest",)):
        help = 'an entry has `name`, `tag` and `digest`; put a repository in brackets, as in `images["a.io/b"].tag`'
        yield codes.UNKNOWN_FIELD.error(where, f"no layer has the field `{rule.field}`", help=help)
        return
    if root in ("images", "patches") and rule.is_merge_rule:
        yield codes.INVALID_VALUE.error(where, f"`{root}` take no merge rule", help="use `locked`, or a constraint")
        return
    if root not in (roots := BODY_KEYS | {"allow", TOTAL}):
        help = did_you_mean(str(root), roots, or_list="a field starts with one of")
        yield codes.UNKNOWN_FIELD.error(where, f"a layer has no field `{root}`", help=help)
        return
    if (
        root == "roles"
        and (name := (*rule.path, None)[1]) not in ("*", None)
        and not project_index.catalogue.has_role(name)
    ):
        help = did_you_mean(str(name), project_index.catalogue.role_names(), or_list="the roles are")
        yield codes.UNKNOWN_REFERENCE.error(where, f"no type has a role `{name}`", help=help)
        return
    if _is_custom(rule.path, section, project_index, templates):
        return
    misses: list[tuple[Place, Path]] = []
    known: list[Place] = []
    for place, path in _places(rule.path, project_index):
        if miss := first_unknown(place, path):
            misses.append((miss[0], path[miss[1] :]))
        else:
            known.append(place.follow(path))
            if not any(_merge_faults(rule, known)):
                return  # and so no further schema is loaded
    yield from _merge_faults(rule, known) if known else [_unknown_rule_field(rule, misses)]


def _merge_faults(rule: Rule, known: list[Place]) -> Iterator[Finding]:
    if rule.is_merge_rule and rule.merge != "replace" and not any(map(_may_be_list, known)):
        help = "only `replace` suits it"
        yield codes.INVALID_VALUE.error(rule.node["field"], f"`{rule.field}` is not a list", help=help)
    elif rule.merge_key and all(first_unknown(place, (None, rule.merge_key)) for place in known):
        help = did_you_mean(rule.merge_key, known[0].below(None).type.fields)
        yield codes.UNKNOWN_FIELD.error(rule.node["mergeKey"], f"the items have no `{rule.merge_key}`", help=help)


def _places(field: Path, project_index: ProjectIndex) -> Iterator[tuple[Place, Path]]:
    """Each schema in which a rule's field may lie, with its path there."""
    inner = field if field[0] != "roles" else field[4:] if field[2:3] == ("groups",) else field[2:]
    if inner[:1] in (("pod",), ("container",)):
        site = site_of(project_index.catalogue.kind("", "Pod").roles[0], "", "main")
        yield place_of(named_type("PodTemplateSpec")), template_paths(inner, site, "main")[0]
    elif field[0] == "metadata" and field[1:2] != ("name",):
        yield place_of(named_type("ObjectMeta")), field[1:]
    elif field[0] not in ("spec", "roles") or "wrapper" in field:
        yield place_of(ANY), field
    else:
        for cluster in project_index.clusters.values():
            for kind, type in _workload_types(cluster.target):
                place = place_of(role_aware(type or ANY, kind))
                # Of a kind that has no schema, only its counts and the way to its pods are known.
                known = {*place.child("spec").type.fields, *(count for role in kind.roles for count in role.counts)}
                if field[0] == "spec" and (type or not known.isdisjoint(field[1:2])):
                    yield place, field
                for role in _roles_for(kind, field):
                    group = str(field[3]) if field[2:3] == ("groups",) and len(field) > 3 else role.name
                    site = site_of(role, group if role.group_key else "", role.main)
                    if (native := holder_path(field, site)) is not None:
                        yield place, (*site.holder, *native)


def _roles_for(kind: Kind, field: Path) -> Sequence[Role]:
    if field[0] != "roles" or field[1:2] in ((), ("*",), (None,)):
        return kind.roles if field[0] == "roles" else ()
    return [role] if (role := kind.role(str(field[1]))) else []


def _is_custom(field: Path, section: Section, project_index: ProjectIndex, templates: Templates) -> bool:
    """Whether a `spec` rule may be meant for a kind that has no schema."""
    if field[0] != "spec" or len(field) < 2:
        return False
    types = section.when.type.included if section.when and section.when.type else ()
    if any(name not in known_kinds() for name in types):
        return True
    layers = project_index.documents.tasks.values()
    custom = (layer for layer in layers if layer.node["type"].text not in known_kinds())
    return any(field[1] in layer.node["spec"].fields for layer in custom) or templates.any_mentions(f"{field[1]}:")


def _workload_types(target: Target) -> Iterator[tuple[Kind, Type | None]]:
    """Lazily, since each may load an operator and its schema. A kind may have no schema."""
    apis = [
        (f"{crd['spec']['group'].text}/{version['name'].text}", crd["spec"]["names"]["kind"].text)
        for crd in target.crds
        for version in crd["spec"]["versions"].items
    ]
    for api_version, name in apis:
        yield target.catalogue.kind(group_of(api_version), name), manifest_type(api_version, name, target)
    with_crds = {(group_of(api_version), name) for api_version, name in apis}
    shipped = [api for api in every_api() if api.removed is None and api.type_id]
    for kind in target.catalogue.kinds():
        own = [api for api in shipped if api.kind == kind.name and group_of(api.api_version) == kind.group]
        yield from ((kind, manifest_type(api.api_version, kind.name, target)) for api in own)
        if not own and (kind.group, kind.name) not in with_crds:
            yield kind, None


def _may_be_list(place: Place) -> bool:
    return place.type.form in ("list", "any") or place.strategy is Strategy.DOCUMENT


def _unknown_rule_field(rule: Rule, misses: list[tuple[Place, Path]]) -> Finding:
    if not misses:
        return codes.UNKNOWN_FIELD.error(rule.node["field"], f"no type has the field `{rule.field}`")
    rest = min((rest for _, rest in misses), key=len)
    places = [place for place, other in misses if other == rest]
    if not isinstance(rest[0], str):
        help = f"`{show_field(rest[:1])}` does not fit there"
    elif places[0].type.form == "list":
        help = f"name the items first, as in `[*].{rest[0]}`"
    else:
        help = did_you_mean(rest[0], {key for place in places for key in place.type.fields})
    return codes.UNKNOWN_FIELD.error(rule.node["field"], f"no schema has the field `{rule.field}`", help=help)
