"""The envelope of each document. Scalars arrive as their spelling, so `1.30` is still a version."""

from __future__ import annotations

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

API_VERSION = "kubeply/v1"

# The keys of a layer's body, which may hold expressions and so are judged once evaluated.
BODY_KEYS = frozenset(
    (
        *("vars", "metadata", "workloadName", "pod", "container", "wrapper", "roles", "spec", "patches", "objects"),
        *("images", "configMaps", "folder", "argocd", "chart"),
    )
)


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


Names = Annotated[list[str], BeforeValidator(_as_list, json_schema_input_type=str | list[str])]
Patterns = Annotated[Names, Field(min_length=1)]


def _empty(kind: type[list[Any] | dict[str, Any]], description: str) -> Any:
    """For the keys that most documents leave out. pydantic would make a deep copy of a plain default for each."""
    return Field(default_factory=kind, description=description, json_schema_extra={"default": kind()})


class Model(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


class WhenModel(Model):
    cluster: Patterns | None = Field(None, description="Cluster names or globs. A leading ! excludes.")
    tag: Patterns | None = Field(None, description="The cluster's tags, or globs. A leading ! excludes.")
    task: Patterns | None = Field(None, description="Task names or globs. A leading ! excludes.")
    type: Patterns | None = Field(None, description="The Task's type, or else its workload's kind.")
    if_: str | None = Field(None, alias="if", description="An expression that is true or false.")
    namespace: Patterns | None = Field(None, description="The workload's namespace.")
    role: Patterns | None = Field(None, description="The pods of these roles.")
    resource: Patterns | None = Field(None, description="Pods that ask for a non-zero amount of this resource.")


class DestinationModel(Model):
    name: str | None = Field(None, description="The cluster's name in Argo CD.")
    server: str | None = Field(None, description="The URL of the cluster's API server.")
    namespace: str | None = Field(None, description="The namespace of objects that state none.")


class ArgoCDModel(Model):
    destination: DestinationModel | None = None
    repo: str | None = Field(
        None, description="The repository that Argo CD clones. With it, `build` writes the Applications."
    )
    path: str = Field(".", description="The project's folder in that repository.")
    wave: str | None = Field(None, description="The Application's sync wave under the root Application.")
    project: str = Field("default", description="The Argo CD project of the Applications.")
    namespace: str = Field("argocd", description="The namespace in which Argo CD looks for Applications.")
    target_revision: str = Field("HEAD", alias="targetRevision", description="The git revision to sync.")
    sync_policy: dict[str, Any] | None = Field(None, alias="syncPolicy", description="Merged over the default one.")
    name_prefix: str = Field("", alias="namePrefix", description="Goes before the name of each Application.")
    labels: dict[str, str | None] = Field({}, description="Labels of the Applications.")
    annotations: dict[str, str | None] = Field({}, description="Annotations of the Applications.")
    ignore_differences: list[dict[str, Any]] = Field(
        [], alias="ignoreDifferences", description="Added to the entries that kubeply generates."
    )


class ParamModel(Model):
    type: Literal["string", "integer", "number", "boolean", "quantity", "list", "mapping"] | None = Field(
        None, description="How its value is read. By default, `string`."
    )
    doc: str | None = Field(None, description="What it is for, in a line.")
    default: Any = Field(None, description="Its value unless a higher layer sets one. With none, it is required.")
    example: Any = Field(None, description="The value that `build` uses where a manual task leaves it to --set.")
    min: str | None = Field(None, description="The least number or quantity.")
    max: str | None = Field(None, description="The greatest number or quantity.")
    one_of: Patterns | None = Field(None, alias="oneOf", description="The values that it may have.")
    pattern: str | None = Field(None, description="A regular expression that the whole value must match.")


class TaggedModel(Model):
    """A Task's `clusters`, in its mapping form."""

    tag: Patterns = Field(description="The clusters' tags, or globs. A leading ! excludes.")


class LibraryModel(Model):
    git: str = Field(min_length=1, description="The repository's URL, as git takes it.")
    ref: str = Field("HEAD", min_length=1, description="A tag, a branch or a commit.")
    path: str = Field("", description="The folder that holds its profiles/. By default, the top.")


class ChartModel(Model):
    """Its values may be expressions, so it is judged once they are evaluated, and this only names its keys."""

    repo: str | None = Field(None, description="The repository of a published chart: https://... or oci://...")
    name: str | None = Field(None, description="The name of a published chart.")
    version: str | None = Field(None, description="Its exact version.")
    path: str | None = Field(None, description="In place of those, a chart's folder or archive in the project.")
    release_name: str | None = Field(None, alias="releaseName", description="By default, the task's name.")
    value_files: Names = Field([], alias="valueFiles", description="Files of values, below this layer's `values`.")
    values: dict[str, Any] = Field({}, description="Merged across layers by key. Lists are replaced.")
    api_versions: Names = Field([], alias="apiVersions", description="More names for .Capabilities.APIVersions.")


class LayerModel(Model):
    """What an override and a `--set` have in common with a document."""

    rules: list[Any] = _empty(list, "Merge rules, locks and constraints.")
    params: dict[str, Any] = _empty(dict, "Vars with a type, a description and limits.")
    allow: Names = _empty(list, "Codes of checks to accept.")


class OverrideModel(LayerModel):
    when: Any


class ProfileModel(LayerModel):
    uses: Names = _empty(list, "Profiles and PodTemplates that lie below this layer, lowest first.")
    overrides: list[Any] = _empty(list, "Parts of this layer that apply only under a condition.")


class ClusterModel(ProfileModel):
    extends: str | None = Field(None, description="Another Cluster, which lies just below this one.")
    kubernetes: str | None = Field(None, description="The Kubernetes version. By default, the newest known.")
    operators: dict[str, str | None] = Field({}, description="The version of each operator that is installed.")
    crds: Names = Field([], description="Files, folders or globs of the cluster's own CustomResourceDefinitions.")
    inventory: Names = Field([], description="Files, folders or globs of its objects that the project does not deploy.")
    tags: Names = Field([], description="Names by which `when.tag` and a Task's `clusters` choose it.")
    overlays: Names = Field([], description="Profiles that lie above every task here, lowest first.")


class TaskModel(ProfileModel):
    extends: str | None = Field(None, description="Another Task, which lies just below this one.")
    type: str | None = Field(
        None,
        description="The workload's kind, or a template's name. With `from`, "
        "the kind of the workload among the manifests.",
    )
    from_: Patterns | None = Field(
        None, alias="from", description="Files, folders or globs of manifests to start from."
    )
    clusters: Patterns | None = Field(None, description="Cluster names or globs. By default, all.")
    matrix: dict[str, Annotated[list[Any], Field(min_length=1)]] | None = Field(
        None, min_length=1, description="One task for each combination of these vars."
    )
    manual: bool = Field(False, description="Launched by hand with `render`, and never synced.")
    conveniences: bool = Field(True, description="With false, the kind adds no default fields, ports or pods.")


class PodTemplateModel(Model):
    template: dict[str, Any] = {}
