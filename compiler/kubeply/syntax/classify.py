"""Tells manifests from the other YAML that lies beside them in a folder."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from types import MappingProxyType

from kubeply.core import codes
from kubeply.core.diagnostics import Code, CompileError, Finding
from kubeply.core.nodes import Node, Origin, Source
from kubeply.syntax.inputs import Input
from kubeply.syntax.manifests import documents_in, objects_in

NOT_A_MANIFEST = Code(
    "not-a-manifest",
    trigger="`lint`, or a folder in `from`, meets kubeply's own layers, a Helm template, "
    "or other YAML that is not a Kubernetes object. In a folder this is one warning for all such files.",
    effect="Those files are skipped.",
    fix="Check layers with `kubeply check`, pipe a chart through `helm template`, or name only the manifests.",
)

# Each sort of file that is passed over: what it holds, and what to do about it.
_LAYERS = "kubeply's own layers", "`kubeply check` compiles and checks layers; `lint` takes finished manifests"
_TEMPLATES = "templates that are yet to be rendered", "lint what they render: `helm template CHART | kubeply lint -`"
_OTHER = "no Kubernetes objects", "name only the manifests, or allow `not-a-manifest`"
_Sort = tuple[str, str]


def sift(
    inputs: Sequence[Input],
    findings: list[Finding],
    *,
    in_project: bool = False,
    parsed: Mapping[Source, list[Node]] = MappingProxyType({}),
) -> dict[str, list[Node]]:
    """The objects of each file that has any. What else a folder holds is passed over, with one warning of each sort.

    Unless the inputs are read `in_project`, all of any project's `profiles/` is passed over too. `parsed` has the
    documents of those that are known to have no fault of syntax.
    """
    sifter, profiles = _Sifter(findings), () if in_project else _profile_folders(inputs)
    found = {}
    for each in inputs:
        if not each.is_named and each.source.name.startswith(profiles):
            sifter.passed_over[_LAYERS].append(Origin(each.source))
        elif objects := sifter.objects(each.source, each.is_named, parsed.get(each.source)):
            found[each.source.name] = objects
    findings += (_passed_over(sort, places) for sort, places in sifter.passed_over.items())
    return found


class _Sifter:
    def __init__(self, findings: list[Finding]) -> None:
        self.findings = findings
        self.passed_over: defaultdict[_Sort, list[Origin]] = defaultdict(list)

    def objects(self, source: Source, is_named: bool, parsed: list[Node] | None) -> list[Node]:
        faults: list[Finding] = []
        try:
            documents = parsed or documents_in(source, faults)
        except CompileError as refusal:
            if mark := _template_mark(source):
                self._refuse(_TEMPLATES, mark, is_named, list(refusal.findings))
            elif is_named or "kind" in source.text or "apiVersion" in source.text:
                self.findings += refusal.findings
            else:
                self.passed_over[_OTHER].append(Origin(source))
            return []
        if layers := list(filter(_is_layer, documents)):
            self._refuse(_LAYERS, layers[0].origin, is_named, [])
            return []
        is_garbled = bool(faults) and "apiVersion" in source.text
        if documents and not (is_named or is_garbled or any(map(is_meant_as_manifest, documents))):
            self.passed_over[_OTHER].append(Origin(source))
            return []
        self.findings += faults
        if any(fault.code == codes.YAML_SYNTAX.name and fault.severity == "error" for fault in faults):
            return []  # it was misread, so any other fault may be a mere symptom
        return list(objects_in(documents, self.findings))

    def _refuse(self, sort: _Sort, place: Origin, is_named: bool, faults: list[Finding]) -> None:
        what, help = sort
        if not is_named:
            self.passed_over[sort].append(place)
        elif faults:
            self.findings += (fault._replace(note=f"this file may hold {what}; if so, {help}") for fault in faults)
        else:
            self.findings.append(NOT_A_MANIFEST.error(place, f"this file holds {what}", help=help))


def _is_layer(document: Node) -> bool:
    return document["apiVersion"].text.startswith("kubeply/")


def is_meant_as_manifest(document: Node) -> bool:
    """Whether it is an object, even a faulty one, and not a chart's values or some tool's settings."""
    keys = {key.lower() for key in document.fields} & {"apiversion", "kind", "metadata", "spec"}
    return len(keys) >= 2 and not document["apiVersion"].text.startswith("kustomize.config.k8s.io/")


def _template_mark(source: Source) -> Origin | None:
    """Where a Go or Jinja template's action stands as a line, a value or an item."""
    if match := re.search(r"(?m)(?:^[ \t]*+(?:- )?|: )(\{[{%])", source.text):
        before = source.text[: match.start(1)]
        return Origin(source, before.count("\n") + 1, len(before.rpartition("\n")[2]) + 1)
    return None


def _profile_folders(inputs: Iterable[Input]) -> tuple[str, ...]:
    """The `profiles/` folders of kubeply projects. Their PodTemplates and `from` files are not finished manifests."""
    folders = set()
    for source, is_named in inputs:
        above, profiles, _ = f"/{source.name}".rpartition("/profiles/")
        if profiles and not is_named and "kubeply/v1" in source.text:
            folders.add((above + profiles)[1:])
    return tuple(folders)


def _passed_over(sort: _Sort, places: list[Origin]) -> Finding:
    """One warning for all the files of one sort that folders held."""
    what, help = sort
    others = [place.source.name for place in places[1:]]
    subject = f"this file and {len(others):,} more hold" if others else "this file holds"
    note = "the others are " + ", ".join(others[:5]) + (", ..." if others[5:] else "") if others else ""
    message = f"{subject} {what}, and {'were' if others else 'was'} skipped"
    return NOT_A_MANIFEST.warning(places[0], message, help=help, note=note)
