"""An Argo CD Application whose source is a chart."""

from __future__ import annotations

import os
import posixpath

from kubeply.core.diagnostics import Finding
from kubeply.core.nodes import Node
from kubeply.driver.root import path_in_checkout
from kubeply.features.importing.releases.model import Release, Unconvertible, published, values_in, with_setting
from kubeply.language.importing import Data
from kubeply.language.importing.losses import IMPORT_DIFFERS, NOT_IMPORTED
from kubeply.operators.argocd.application import WAVE

_LOST = {
    "skipCrds": "the chart's CRDs are deployed; remove them with `patches`",
    "kubeVersion": "the Cluster's `kubernetes` is passed to Helm",
    "namespace": "the chart is rendered for the destination's namespace",
}


def application_release(application: Node, root: str, findings: list[Finding]) -> Release | None:
    spec = application["spec"]
    sources = spec["sources"].items or [spec["source"]]
    # A source with only `ref` gives value files, and no objects.
    giving = [each for each in sources if "ref" not in each or "path" in each or "chart" in each]
    if not any("chart" in each or "helm" in each for each in giving):
        return None
    if len(giving) > 1:
        raise Unconvertible(spec["sources"], "several of its sources have manifests", "split it, and import each part")
    source, helm = giving[0], giving[0]["helm"]
    if helm["fileParameters"]:
        raise Unconvertible(
            helm["fileParameters"], "`chart` has nothing like `fileParameters`", "move them to `values`"
        )
    chart = _chart(source, root)
    if files := _value_files(helm, chart, root, findings):
        chart["valueFiles"] = files
    if values := _values(helm, findings):
        chart["values"] = values
    if helm["apiVersions"]:
        chart["apiVersions"] = helm["apiVersions"].plain()
    findings += (
        NOT_IMPORTED.warning(helm[key], f"`{key}` is not imported", help=help)
        for key, help in _LOST.items()
        if helm[key]
    )
    destination = spec["destination"]
    name = helm["releaseName"].text or application["metadata"]["name"].text
    where = destination["name"].text or destination["server"].text
    return Release(application, name, destination["namespace"].text, chart, _settings(application), where)


def _chart(source: Node, root: str) -> Data:
    url, version = source["repoURL"], source["targetRevision"]
    if "chart" in source:
        return published(url, url.text, source["chart"].text, version)
    if url.text.startswith("oci://"):
        repository, _, name = url.text.rstrip("/").rpartition("/")
        return published(url, repository, name, version)
    if path := _in_project(f"{source['path'].text}/Chart.yaml", root):
        return {"path": posixpath.dirname(path) or "."}
    help = f"copy the chart to `{source['path'].text}` in the project, and import it again"
    raise Unconvertible(source["path"], "its chart is in a git repository", help)


def _in_project(path: str, root: str) -> str:
    """A file that is named from the top of a repository, if the project has it."""
    whole = posixpath.normpath(path.lstrip("/"))
    paths = (posixpath.relpath(whole, path_in_checkout(root) or "."), whole)
    return next((each for each in paths if not each.startswith("..") and os.path.isfile(f"{root}/{each}")), "")


def _value_files(helm: Node, chart: Data, root: str, findings: list[Finding]) -> list[str]:
    """One that the project lacks is named all the same, so that no build goes without its values."""
    files = []
    for index, file in enumerate(helm["valueFiles"]):
        is_charts_own = not file.text.startswith(("$", "/"))
        path = file.text.partition("/")[2] if not is_charts_own else f"{chart.get('path', '')}/{file.text}"
        if is_charts_own and not index and posixpath.normpath(file.text) == "values.yaml":
            continue
        if (not is_charts_own or "path" in chart) and (found := _in_project(path, root)):
            files.append(found)
        elif helm["ignoreMissingValueFiles"]:
            message = "the project lacks this file, so the task goes without it"
            findings.append(NOT_IMPORTED.warning(file, message, help="if it exists, add it to `chart.valueFiles`"))
        else:
            plain = "/".join(each for each in path.rpartition("://")[2].split("/") if each.strip("."))
            files.append(wanted := f"values/{plain}" if is_charts_own else plain)
            message = "the project lacks this file, so the task cannot be built yet"
            findings.append(IMPORT_DIFFERS.warning(file, message, help=f"copy it to `{wanted}`"))
    return files


def _values(helm: Node, findings: list[Finding]) -> Data:
    values: Data = helm["valuesObject"].plain() if helm["valuesObject"].fields else values_in(helm["values"])
    if helm["valuesObject"].fields and helm["values"]:
        findings.append(
            NOT_IMPORTED.warning(
                helm["values"],
                "Argo CD ignores `values` where there is a `valuesObject`",
                help="if they are meant to apply, add them to `chart.values`",
            )
        )
    for parameter in helm["parameters"]:
        name, value = parameter["name"], parameter["value"]
        values = with_setting(values, name, value.text, bool(parameter["forceString"]))
        if "$ARGOCD_" in value.text or "${ARGOCD_" in value.text:
            message = "Argo CD would have filled in this variable, and here it stays as it is"
            findings.append(IMPORT_DIFFERS.warning(value, message, help="write its value in `chart.values`"))
        if "[" in name.text and helm["valueFiles"]:
            message = "here this list replaces any that `valueFiles` give, and not only one item of it"
            findings.append(IMPORT_DIFFERS.warning(name, message, help="write the whole list in `chart.values`"))
    return values


def _settings(application: Node) -> Data:
    """Its `argocd`. With no `automated` it was synced by hand, and still is."""
    spec, wave = application["spec"], application["metadata"]["annotations"][WAVE].text
    settings = {
        "project": spec["project"].text if spec["project"].text != "default" else "",
        "wave": int(wave) if wave.removeprefix("-").isdecimal() else 0,
        "syncPolicy": {"automated": None} | (spec["syncPolicy"].plain() if spec["syncPolicy"].fields else {}),
        "ignoreDifferences": spec["ignoreDifferences"].plain(),
    }
    return {key: value for key, value in settings.items() if value}
