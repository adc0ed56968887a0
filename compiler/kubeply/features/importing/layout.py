"""Where the files of imported tasks go, and what every such Task says whichever way its body is written."""

from __future__ import annotations

from collections.abc import Sequence

from kubeply.features.importing.bundles import Bundle, is_long
from kubeply.features.importing.destination import Destination, document_name
from kubeply.features.importing.secrets import secrets_in
from kubeply.features.importing.style import documents_text, layer_text
from kubeply.language.importing import Data


def task_files(
    destination: Destination, bundle: Bundle, body: Data, copied: Sequence[Data], members: Sequence[Bundle] = ()
) -> dict[str, str]:
    """The Task's own file, and the manifests that it starts `from`. Many long ones get a file each."""
    files, body = {}, dict(body)
    if copied:
        has_several = len(copied) > 1 and not bundle.workload.is_set and is_long(bundle.manifests)
        path = destination.free_path(f"{destination.tasks}/_manifests", bundle.name, "" if has_several else ".yaml")
        body["from"] = path.removeprefix(f"{destination.tasks}/")
        for manifest in copied if has_several else ():
            name = document_name(f"{manifest['kind']}-{manifest['metadata'].get('name', '')}")
            names = (f"{path}/{name}{f'-{number}' if number > 1 else ''}.yaml" for number in range(1, len(copied) + 1))
            files[next(each for each in names if each not in files)] = documents_text([manifest])
        if not has_several:
            files[path] = documents_text(copied)
    if bundle.is_manual:
        body["manual"] = True
    if any(secrets_in(each) for one in members or [bundle] for each in (*one.manifests, *one.generated.values())):
        body["allow"] = ["secret-in-git"]
    if destination.profile:
        body["uses"] = [destination.profile, *body.get("uses", ())]
    return files | {destination.free_path(destination.tasks, bundle.name): layer_text("Task", bundle.name, body)}


def folder_profile(destination: Destination, overrides: Sequence[Data] = ()) -> dict[str, str]:
    """The Profile that all the new tasks use, if they need one. It is also the place for their folder's `argocd`."""
    if not destination.profile:
        return {}
    body = {key: value for key, value in (("folder", destination.folder), ("overrides", list(overrides))) if value}
    return {destination.profile_path: layer_text("Profile", destination.profile, body)}
