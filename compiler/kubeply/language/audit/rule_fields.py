"""Holds a rule's field to the schemas, so that a misspelt rule does not pass for a working one."""

from __future__ import annotations

from collections.abc import Iterator

from kubeply.core import codes
from kubeply.core.diagnostics import Finding, did_you_mean
from kubeply.core.fields import Path, show_field
from kubeply.kube.kinds import group_of
from kubeply.kube.schema import ANY, known_kinds, manifest_type, named_type
from kubeply.kube.schema.catalog import apis_for
from kubeply.kube.target import Target
from kubeply.language.documents.layers import Section
from kubeply.language.documents.models import BODY_KEYS
from kubeply.language.documents.rule_syntax import Rule
from kubeply.language.evaluate.templates import Templates
from kubeply.language.merge.sites import pod_paths, site_of
from kubeply.language.merge.table import Place, Strategy, place_of
from kubeply.language.roster import Roster
from kubeply.language.rules.subjects import first_unknown


def rule_faults(rule: Rule, section: Section, roster: Roster, templates: Templates) -> Iterator[Finding]:
    where, root = rule.node["field"], rule.path[0]
    if root not in (roots := BODY_KEYS | {"allow"}):
        help = did_you_mean(str(root), roots, or_list="a field starts with one of")
        yield codes.UNKNOWN_FIELD.error(where, f"a layer has no field `{root}`", help=help)
        return
    if root == "roles" and (name := (*rule.path, None)[1]) not in ("*", None) and not roster.catalogue.has_role(name):
        help = did_you_mean(str(name), roster.catalogue.role_names(), or_list="the roles are")
        yield codes.UNKNOWN_REFERENCE.error(where, f"no type has a role `{name}`", help=help)
        return
    if _is_custom(rule.path, section, roster, templates):
        return
    candidates = list(_places(rule.path, roster))
    misses = [(first_unknown(place, path), path) for place, path in candidates]
    known = [place.follow(path) for (place, path), (miss, _) in zip(candidates, misses, strict=True) if not miss]
    if not known:
        yield _unknown_rule_field(rule, [(miss[0], path[miss[1] :]) for miss, path in misses if miss])
    elif rule.is_merge_rule and rule.merge != "replace" and not any(map(_may_be_list, known)):
        yield codes.INVALID_VALUE.error(where, f"`{rule.field}` is not a list", help="only `replace` suits it")
    elif rule.merge_key and all(first_unknown(place, (None, rule.merge_key)) for place in known):
        help = did_you_mean(rule.merge_key, known[0].below(None).type.fields)
        yield codes.UNKNOWN_FIELD.error(rule.node["mergeKey"], f"the items have no `{rule.merge_key}`", help=help)


def _places(field: Path, roster: Roster) -> Iterator[tuple[Place, Path]]:
    """Each schema in which a rule's field may lie, with its path there."""
    if field[0] in ("pod", "container"):
        site = site_of(roster.catalogue.kind("", "Pod").roles[0], "", "main")
        yield place_of(named_type("PodTemplateSpec")), pod_paths(field, site, "main")[0]
    elif field[0] == "metadata" and field[1:2] != ("name",):
        yield place_of(named_type("ObjectMeta")), field[1:]
    elif field[0] not in ("spec", "roles") or "wrapper" in field:
        yield place_of(ANY), field
    else:
        for cluster in roster.clusters.values():
            for api_version, name in _workload_apis(cluster.target):
                place = place_of(manifest_type(api_version, name, cluster.target))
                if field[0] == "spec":
                    yield place, field
                for role in roster.catalogue.kind(group_of(api_version), name).roles:
                    group = str(field[3]) if field[2:3] == ("groups",) and len(field) > 3 else role.name
                    site = site_of(role, group if role.group_key else "", role.main)
                    yield from ((place, path) for path in pod_paths(field, site, role.main))


def _is_custom(field: Path, section: Section, roster: Roster, templates: Templates) -> bool:
    """Whether a `spec` rule may be meant for a kind that has no schema."""
    if field[0] != "spec" or len(field) < 2:
        return False
    types = section.when.type.included if section.when and section.when.type else ()
    if any(name not in known_kinds(roster.catalogue.dormant) for name in types):
        return True
    layers = roster.library.tasks.values()
    custom = (layer for layer in layers if layer.node["type"].text not in known_kinds(roster.catalogue.dormant))
    return any(field[1] in layer.node["spec"].fields for layer in custom) or templates.any_mentions(f"{field[1]}:")


def _workload_apis(target: Target) -> Iterator[tuple[str, str]]:
    described = {(kind.group, kind.name) for kind in target.catalogue.kinds()}
    for api in apis_for(target):
        if api.removed is None and api.type_id and (group_of(api.api_version), api.kind) in described:
            yield api.api_version, api.kind
    for spec in (crd["spec"] for crd in target.crds):
        for version in spec["versions"].items:
            yield f"{spec['group'].text}/{version['name'].text}", spec["names"]["kind"].text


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
