"""The check stage on its own, for manifests from anywhere."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from kubeply.checks import check_manifest, load_every_check
from kubeply.checks.cluster import World, check_in_world
from kubeply.core import codes
from kubeply.core.diagnostics import CODES, CompileError, Diagnostic, Finding, did_you_mean
from kubeply.core.memory import forgetting, trimming
from kubeply.core.nodes import Node, Origin, Source
from kubeply.core.versions import Version, parse_version
from kubeply.driver.report import collate, diagnose, failure, not_allowed, without_echoes
from kubeply.features.linting.surroundings import surroundings, worlds_of
from kubeply.kube.definitions import Definitions
from kubeply.kube.manifest import Manifest
from kubeply.kube.objects import ObjectId, label
from kubeply.kube.syncing import syncer_of
from kubeply.kube.target import Target
from kubeply.language.documents.ahead import Parsed, reading_ahead
from kubeply.operators import shipped_catalogue
from kubeply.syntax.classify import sift
from kubeply.syntax.files import tidied
from kubeply.syntax.inputs import Input, read_inputs
from kubeply.syntax.manifests import documents_in, may_be_json, objects_in

Paths = Sequence[str | os.PathLike[str]]
_COMMAND_LINE = Origin(Source("kubeply"))


class BadOption(ValueError):
    """A version, an operator or a code that does not exist."""


class Linted(NamedTuple):
    diagnostics: tuple[Diagnostic, ...]
    objects: int
    files: int


@forgetting()
def lint(
    text: str,
    *,
    name: str = "<text>",
    kubernetes: str | None = None,
    operators: Mapping[str, str] | None = None,
    crds: Paths = (),
    allow: Collection[str] = (),
    inventory: Paths = (),
) -> tuple[Diagnostic, ...]:
    """Checks YAML or JSON manifests, and returns errors and warnings alike.

    Versions that are not given are the newest known. `crds` and `inventory` are files or folders. A version, an
    operator or a code that does not exist is a `ValueError`.
    """
    source = Source(name, tidied(text), is_data=True)
    target = _target(None, kubernetes, operators or {}, crds)
    return _Linter(target, _allowed(allow), surroundings(target, inventory)).run([Input(source)]).diagnostics


@forgetting()
def lint_paths(
    paths: Paths,
    *,
    cluster: str | None = None,
    root: str | os.PathLike[str] | None = None,
    kubernetes: str | None = None,
    operators: Mapping[str, str] | None = None,
    crds: Paths = (),
    allow: Collection[str] = (),
    inventory: Paths = (),
) -> Linted:
    """As `lint`, for files, folders and `-`. What is given beats what `cluster`, of the project at `root`, states."""
    allowed, base, deployed = _allowed(allow), None, None
    if cluster is not None:
        base, its_allowed, deployed = _cluster(root, cluster)
        allowed |= its_allowed
    target = _target(base, kubernetes, operators or {}, crds)
    linter = _Linter(target, allowed, surroundings(target, inventory, deployed))
    return linter.run(read_inputs(paths, linter.findings))


def _allowed(names: Collection[str]) -> set[str]:
    if names:
        load_every_check(shipped_catalogue())
    for name in names:
        if name not in CODES:
            raise BadOption(f"there is no code `{name}`; {did_you_mean(name, CODES) or 'each is in docs/codes.md'}")
        if not CODES[name].allowable:
            raise BadOption(f"`{name}` cannot be allowed")
    return set(names)


def _cluster(root: str | os.PathLike[str] | None, name: str) -> tuple[Target, frozenset[str], World]:
    """A cluster's versions, the codes that it allows under no condition, and its objects."""
    from kubeply.driver.compiler import Compiler
    from kubeply.driver.report import diagnosed
    from kubeply.driver.root import find_root

    compiler = Compiler(find_root(root))
    selection, findings = compiler.select([], name)
    compiler.judge(diagnosed(findings))
    (cluster,) = selection.clusters
    return cluster.target, cluster.allowed, compiler.world(cluster)


def _target(base: Target | None, kubernetes: str | None, operators: Mapping[str, str], crds: Paths) -> Target:
    base = base or Target(assumes_operators=True, catalogue=shipped_catalogue())
    for name in operators:
        if name not in (known := base.catalogue.operator_names):
            raise BadOption(f"unknown operator `{name}`; {did_you_mean(name, known, or_list='kubeply knows')}")
    origins = {name: Origin(Source("--operator", f"{name}={version}")) for name, version in operators.items()}
    if kubernetes is not None:
        origins["kubernetes"] = Origin(Source("--kubernetes", kubernetes))
    return Target(
        base.name,
        kubernetes=base.kubernetes if kubernetes is None else _version(kubernetes),
        operators={**base.operators, **{name: _version(version) for name, version in operators.items()}},
        crds=base.crds + Definitions.of([crd for path in crds for crd in _crds_at(path)]),
        sync_options=base.sync_options,
        has_argocd=base.has_argocd or "argo-cd" in operators,
        assumes_operators=base.assumes_operators,
        catalogue=base.catalogue,
        origin=base.origin,
        version_origins={**base.version_origins, **origins},
    )


def _version(text: str) -> Version:
    if (version := parse_version(text)) is None:
        raise BadOption(f"`{text}` is not a version, such as 1.34 or 1.4.2")
    return version


def _is_crd(node: Node) -> bool:
    return node["kind"].text == "CustomResourceDefinition"


def _crds_at(path: str | os.PathLike[str]) -> list[Node]:
    faults: list[Finding] = []
    crds: list[Node] = []
    for source, is_named in read_inputs([path], faults):
        try:
            if is_named or "CustomResourceDefinition" in source.text:
                crds += filter(_is_crd, objects_in(documents_in(source, faults), faults))
        except CompileError as refusal:
            faults += refusal.findings
    if not crds and not faults:
        message = "this was given for its CRDs, but holds no CustomResourceDefinition"
        faults.append(
            codes.INVALID_VALUE.error(
                Origin(Source(os.fspath(path))),
                message,
                help="name a file or folder of CRDs, such as `kubectl get crds -o yaml` prints",
            )
        )
    if faults:
        raise failure(*faults)
    return crds


class _Linter:
    def __init__(self, target: Target, allow: Collection[str], below: World) -> None:
        self.target = target
        self.below = below
        self.allow = allow
        self.findings: list[Finding] = []  # those that belong to no object

    def run(self, inputs: Sequence[Input]) -> Linted:
        diagnostics: list[Diagnostic] = []
        files = [self._manifests(objects) for objects in _objects_by_file(inputs, self.findings).values()]
        has_gaps = any(finding.severity == "error" for finding in self.findings)
        for manifests, world in trimming(zip(files, worlds_of(files, self.target, self.below, has_gaps), strict=True)):
            diagnostics += self._check(manifests, world)
        findings = not_allowed(self.findings, self.allow)
        if not files and not any(finding.severity == "error" for finding in findings):
            where = Origin(inputs[0].source) if len(inputs) == 1 else _COMMAND_LINE
            help = "name manifests or their folder; if they are piped in, the command before may have failed"
            findings.append(
                codes.MISSING_FIELD.error(where, "there is nothing to lint: no object was found", help=help)
            )
        return Linted(collate([*diagnostics, *map(diagnose, findings)]), sum(map(len, files)), len(files))

    def _manifests(self, objects: Sequence[Node]) -> list[Manifest]:
        crds = list(filter(_is_crd, objects))
        target = self.target.with_crds(crds) if crds else self.target
        return [Manifest(node, target) for node in objects]

    def _check(self, manifests: Sequence[Manifest], world: World) -> Iterator[Diagnostic]:
        first: dict[tuple[ObjectId, str], Node] = {}
        for manifest in trimming(manifests):
            node = manifest.node
            try:
                findings = [*check_manifest(manifest), *_repeated(manifest, first)]
                findings += without_echoes(check_in_world(manifest, world), findings)
            except CompileError as refusal:  # a file of CRDs is read only when it is first needed
                findings = list(refusal.findings)
            except RecursionError:
                findings = [
                    codes.LIMIT.error(node, "this object is nested too deeply", help="flatten its deepest value")
                ]
            for finding in not_allowed(findings, self.allow):
                diagnostic = diagnose(finding, [node], node.origin, catalogue=self.target.catalogue)
                yield _with_template(diagnostic, node.origin)


def _objects_by_file(inputs: Sequence[Input], findings: list[Finding]) -> dict[str, list[Node]]:
    """The other cores help to parse many files."""
    ahead: dict[str, Parsed] = {}
    with reading_ahead([each.source for each in inputs if not may_be_json(each.source)], None) as wait:
        wait(lambda parsed: ahead.update({parsed.source.name: parsed}))
    inputs = [each._replace(source=ahead.get(each.source.name, each).source) for each in inputs]
    return sift(inputs, findings, parsed=dict(ahead.values()))


def _repeated(manifest: Manifest, first: dict[tuple[ObjectId, str], Node]) -> Iterable[Finding]:
    node = manifest.node
    identity, annotations = ObjectId.of(node), node["metadata"]["annotations"]
    # Hooks of different phases are applied at different times, and may share a name.
    phase = annotations["helm.sh/hook"].text
    if annotations and not phase:
        phase = syncer_of(manifest.target.catalogue).hook_of(node)
    if not identity.name or not identity.kind or (other := first.setdefault((identity, phase), node)) is node:
        return
    name, also = node["metadata"]["name"], [("the first is", other["metadata"]["name"])]
    if other.plain() == node.plain():
        yield codes.DUPLICATE_NAME.warning(name, f"`{label(node)}` is here twice", help="remove one", also=also)
    else:
        message = f"`{label(node)}` is here twice, and this one would overwrite the first"
        yield codes.DUPLICATE_NAME.error(name, message, help="rename one, or join the two", also=also)


def _with_template(diagnostic: Diagnostic, start: Origin) -> Diagnostic:
    """Helm names the template of each document on the line above it."""
    above = start.source.line(start.line - 1)
    if diagnostic.file != start.source.name or not above.startswith("# Source: "):
        return diagnostic
    return replace(diagnostic, notes=(*diagnostic.notes, f"Helm made this from {above.removeprefix('# Source: ')}"))
