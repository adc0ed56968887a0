"""Holds a rule's field to the schemas, so that a misspelt rule does not pass for a working one."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from kubeply.core import codes
from kubeply.core.diagnostics import Finding, did_you_mean, listing, suggest
from kubeply.core.fields import Match, Path, show_field
from kubeply.core.nodes import Map
from kubeply.kube.kinds import Kind, Role, group_of
from kubeply.kube.schema import ANY, Type, known_kinds, manifest_type, named_type
from kubeply.kube.schema.catalog import every_api
from kubeply.kube.target import Target
from kubeply.language.argocd import CLUSTER_KEYS, FOLDER_KEYS
from kubeply.language.audit.idle import just_missed
from kubeply.language.audit.resources import resource_faults
from kubeply.language.documents.layers import Section, unknown_chart_keys
from kubeply.language.documents.models import BODY_KEYS
from kubeply.language.documents.rule_syntax import TOTAL, Rule
from kubeply.language.evaluate.templates import Templates
from kubeply.language.merge.drafts import role_aware
from kubeply.language.merge.idle import is_slip
from kubeply.language.merge.sites import holder_path, site_of, template_paths
from kubeply.language.merge.table import Place, Strategy, place_of
from kubeply.language.project_index import ProjectIndex
from kubeply.language.rules.subjects import first_unknown

_AMOUNTS = (("resources", "limits"), ("resources", "requests"))


def rule_faults(rule: Rule, section: Section, project_index: ProjectIndex, templates: Templates) -> Iterator[Finding]:
    where, root = rule.node["field"], rule.path[0]
    if (root == TOTAL and "/" in str(rule.path[1])) or rule.path[-3:-1] in _AMOUNTS:
        yield from resource_faults(name, where) if isinstance(name := rule.path[-1], str) else ()
    if root == TOTAL:
        return
    if root == "objects":
        yield from _object_faults(rule, project_index)
        return
    if root == "chart" and rule.path[1:] and isinstance(key := rule.path[1], str):
        yield from unknown_chart_keys(Map({key: where}, where.origin))
    if root == "argocd" and rule.path[1:] and (key := str(rule.path[1])) not in FOLDER_KEYS:
        help = (
            "only a Cluster sets it, so it needs no rule"
            if key in CLUSTER_KEYS
            else did_you_mean(str(key), FOLDER_KEYS)
        )
        yield codes.UNKNOWN_FIELD.error(where, f"no rule can apply to `{rule.field}`", help=help)
        return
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
    types = _shipped_types(section, project_index, templates)
    if types and root == "roles" and name not in ("*", None) and not _has_role(types, str(name), project_index):
        message = f"the types of this override have no role `{name}`, so this never applies"
        yield codes.UNKNOWN_REFERENCE.error(where, message, help="correct the role, or `when.type`")
        return
    if _is_custom(rule.path, section, project_index, templates):
        return
    misses: list[tuple[Place, Path]] = []
    known: list[Place] = []
    for place, path in _places(rule.path, project_index, types):
        if miss := first_unknown(place, path):
            misses.append((miss[0], path[miss[1] :]))
        else:
            known.append(place.follow(path))
            if not any(_merge_faults(rule, known)):
                return  # and so no further schema is loaded
    yield from _merge_faults(rule, known) if known else [_unknown_rule_field(rule, misses, types)]


def _shipped_types(section: Section, project_index: ProjectIndex, templates: Templates) -> frozenset[str]:
    """Those to which a section is confined, if kubeply knows what each is."""
    patterns = section.when.type if section.when else None
    if not patterns or not patterns.names or any(map(templates.is_own, patterns.entries)):
        return frozenset()
    known = {kind.type_name for kind in project_index.catalogue.kinds() if not kind.document.is_set}
    return patterns.names if patterns.names <= known & templates.paths.keys() else frozenset()


def _has_role(types: frozenset[str], name: str, project_index: ProjectIndex) -> bool:
    return any(kind.type_name in types and kind.role(name) for kind in project_index.catalogue.kinds())


def _object_faults(rule: Rule, project_index: ProjectIndex) -> Iterator[Finding]:
    """Another API group may have a kind of any name, with any fields, so only a slip of a letter counts."""
    selector = (*rule.path, None)[1]
    if isinstance(selector, str | int):
        help = "choose them as in `objects[kind=Service]`, `objects[name=api]` or `objects[*]`"
        yield codes.UNKNOWN_FIELD.error(rule.node["field"], f"`{rule.field}` names no object", help=help)
    if type(selector) is not Match or selector.key != "kind":
        return
    targets = [cluster.target for cluster in project_index.clusters.values()]
    crds = (crd for target in targets if selector.text not in known_kinds() for crd in target.crds)
    own = frozenset(crd["spec"]["names"]["kind"].text for crd in crds)
    if selector.text not in own and (guess := just_missed(selector.text, own)):
        yield codes.UNKNOWN_REFERENCE.error(
            rule.node["field"], f"there is no kind `{selector.text}`", help=suggest(guess)
        )
    types = {
        manifest_type(api.api_version, api.kind, target)
        for target in targets
        for api in every_api()
        if api.kind == selector.text and api.type_id
    }
    misses = [first_unknown(place_of(type), rule.path[2:]) for type in types]
    for place, index in filter(None, misses) if all(misses) else ():
        if guess := next((key for key in place.type.fields if is_slip(str(rule.path[2 + index]), key)), None):
            message = f"no schema has the field `{rule.field}`"
            yield codes.UNKNOWN_FIELD.error(rule.node["field"], message, help=suggest(guess))


def _merge_faults(rule: Rule, known: list[Place]) -> Iterator[Finding]:
    if rule.is_merge_rule and rule.merge != "replace" and not any(map(_may_be_list, known)):
        help = "use `merge: replace`, or name a list"
        yield codes.INVALID_VALUE.error(rule.node["field"], f"`{rule.field}` is not a list", help=help)
    elif rule.merge_key and all(first_unknown(place, (None, rule.merge_key)) for place in known):
        help = did_you_mean(rule.merge_key, known[0].below(None).type.fields)
        yield codes.UNKNOWN_FIELD.error(rule.node["mergeKey"], f"the items have no `{rule.merge_key}`", help=help)


def _places(field: Path, project_index: ProjectIndex, types: frozenset[str]) -> Iterator[tuple[Place, Path]]:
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
                if types and kind.type_name not in types:
                    continue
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


def _unknown_rule_field(rule: Rule, misses: list[tuple[Place, Path]], types: frozenset[str]) -> Finding:
    if not misses:
        return codes.UNKNOWN_FIELD.error(
            rule.node["field"],
            f"no type has the field `{rule.field}`",
            help="correct the field; `kubeply explain TASK` shows those of a task",
        )
    rest = min((rest for _, rest in misses), key=len)
    places = [place for place, other in misses if other == rest]
    if not isinstance(rest[0], str):
        help = f"`{show_field(rest[:1])}` does not fit there"
    elif places[0].type.form == "list":
        help = f"name the items first, as in `[*].{rest[0]}`"
    else:
        help = did_you_mean(rest[0], {key for place in places for key in place.type.fields})
    schemas = f"no schema of {listing(sorted(types))}" if types and rule.path[0] in ("spec", "roles") else "no schema"
    return codes.UNKNOWN_FIELD.error(rule.node["field"], f"{schemas} has the field `{rule.field}`", help=help)
