"""Ray's runtime environments, and the YAML inside strings that carries them."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from kubeply.core.diagnostics import Code, CompileError, Finding, describe, nearest, suggest
from kubeply.core.nodes import ABSENT, Map, Node, Scalar
from kubeply.syntax.yaml import parse_embedded

RAY_RUNTIME_ENV = Code(
    "ray-runtime-env",
    trigger="A runtime environment is not YAML, or has a key or a value that Ray does not take.",
    effect="The cluster starts, and Ray then refuses the job or ignores the setting.",
    fix="Correct the line that the message names. Values of `env_vars` are strings.",
    versions="KubeRay, all",
)

_KEYS = (
    "conda config container env_vars excludes image_uri java_jars pip preload_modules py_executable py_modules uv "
    "worker_process_setup_hook working_dir _nsight _rocprof_sys nsight"
)
_ARCHIVES = (".zip", ".whl", ".tar.gz", ".tgz", ".tar.xz", ".tar.bz2", ".tar")


def embedded(text: Node, key: str, code: Code) -> tuple[Node, list[Finding]]:
    """The mapping inside a string, or why there is none."""
    try:
        document = parse_embedded(text)
    except CompileError as refusal:
        return ABSENT, [
            code.error(fault.at, f"in `{key}`, {fault.message}", help=fault.help) for fault in refusal.findings
        ]
    if document.is_set and type(document) is not Map:
        return ABSENT, [code.error(text, f"`{key}` must hold a YAML mapping", help="write it as a block, after `|`")]
    return document, []


def misspelt_keys(mapping: Node, known: Collection[str], code: Code, where: str) -> Iterator[Finding]:
    """Ray takes keys that it does not know, for plugins and newer releases, so only near misses count."""
    for key, value in mapping.fields.items():
        if key not in known and (guess := nearest(key, known)):
            is_certain = key.lower().replace("_", "").replace("-", "") == guess.replace("_", "")
            if is_certain or abs(len(key) - len(guess)) <= 2:
                report = code.error if is_certain else code.warning
                yield report(value, f"Ray does not read `{key}` in {where}", help=suggest(guess))


def runtime_env_faults(env: Node, *, can_upload: bool) -> Iterator[Finding]:
    """Only `ray job submit` can upload a local folder."""
    yield from misspelt_keys(env, _KEYS.split(), RAY_RUNTIME_ENV, "a runtime environment")
    variables = env["env_vars"]
    if variables.is_set and type(variables) is not Map:
        message = f"`env_vars` must be a mapping, not {describe(variables)}"
        yield RAY_RUNTIME_ENV.error(variables, message, help='write `NAME: "value"` for each')
    for name, value in variables.fields.items():
        if not isinstance(value.value, str):
            message = f"`{name}` in `env_vars` is not a string, and Ray takes nothing else there"
            help = f'write `"{value.text}"`' if type(value) is Scalar else "write a string in quotes"
            yield RAY_RUNTIME_ENV.error(value, message, help=help)
    installers = [key for key in ("conda", "pip", "uv") if env[key]]
    if len(installers) > 1:
        first, second = installers[:2]
        message = f"Ray refuses `{second}` together with `{first}`"
        yield RAY_RUNTIME_ENV.error(env[second], message, help="keep one", also=[(f"`{first}` is", env[first])])
    folder = env["working_dir"]
    scheme, is_remote, rest = folder.text.partition("://")
    if is_remote and scheme in ("http", "https", "s3", "gs") and not rest.partition("?")[0].endswith(_ARCHIVES):
        message = "a remote `working_dir` must be an archive"
        yield RAY_RUNTIME_ENV.error(folder, message, help="give the address of a `.zip` file")
    elif folder.text and not is_remote and not can_upload:
        message = "nothing uploads a local `working_dir` here, so Ray refuses it"
        yield RAY_RUNTIME_ENV.error(folder, message, help="give the address of a `.zip` file, or use the image's own")
