"""What `import` knows of JobSet."""

from __future__ import annotations

from kubeply.kube.kinds import Pod
from kubeply.language.importing import Data, Importer, Typing


def _role_fields(fields: Data, pod: Pod, has_conveniences: bool) -> Data:
    job = fields.get("job", {})
    if has_conveniences and "parallelism" in job and job.get("completions") == job["parallelism"]:
        del job["completions"]
    return fields


_TYPING = Typing(
    role_fields=_role_fields,
    lists_its_roles=lambda jobset: jobset.at("spec", "startupPolicy", "startupPolicyOrder").text == "InOrder",
)

IMPORTER = Importer(kinds={"JobSet": _TYPING}, personal=frozenset(["job", "replicatedJobs"]))
