"""The codes of faults in the language itself, and those that several stages share. Checks declare their own."""

from kubeply.core.diagnostics import Code

_NOTHING_BUILT = "kubeply cannot tell what was meant."

YAML_SYNTAX = Code(
    "yaml-syntax",
    trigger="A file is not YAML, or holds characters that only look like YAML's, such as tabs or curly quotes.",
    effect="It cannot be read, or would be read as something else.",
    fix="Correct the line as the message says.",
    allowable=False,
)
EMPTY_FILE = Code(
    "empty-file",
    trigger="A file under `profiles/`, or in a folder or glob of `from`, holds no document, not even one that is "
    "commented out.",
    effect="If it was emptied by accident, its tasks or objects leave their clusters.",
    fix="Put its text back, or delete the file.",
)
DUPLICATE_KEY = Code(
    "duplicate-key",
    trigger="A mapping has one key twice, or a list that merges by a key, such as `env` by `name`, "
    "has that key twice in one layer.",
    effect="One of the two would be silently dropped.",
    fix="Join the two, or remove one.",
    allowable=False,
)
DUPLICATE_NAME = Code(
    "duplicate-name",
    trigger="Two documents of a kind share a name, or two tasks that are not `manual` deploy the same object to one "
    "cluster.",
    effect="Only one of them would take effect.",
    fix="Rename one, or move the shared object to a task of its own.",
    allowable=False,
)
UNKNOWN_FIELD = Code(
    "unknown-field",
    trigger="A key that neither the language nor any version of the object's schema has.",
    effect="The API server would refuse the object or drop the field.",
    fix="Correct the spelling or the indentation.",
)
UNKNOWN_REFERENCE = Code(
    "unknown-reference",
    trigger="A name of a profile, task, cluster, role, type, file or code that does not exist.",
    effect="What was meant to apply would not.",
    fix="Correct the name, or add what it names.",
    allowable=False,
)
WRONG_TYPE = Code(
    "wrong-type",
    trigger="A value is not of its field's type, such as text for a count or a mapping for a list.",
    effect="The API server would refuse the object.",
    fix="Write a value of the type that the message names.",
)
MISSING_FIELD = Code(
    "missing-field",
    trigger="A required field is set by no layer.",
    effect="The API server or the operator would refuse the object.",
    fix="Set the field.",
)
INVALID_VALUE = Code(
    "invalid-value",
    trigger="A value has the right type, but is not one that its field takes.",
    effect="The API server or the operator would refuse the object.",
    fix="Use one of the values, or the form, that the message gives.",
)
MISPLACED = Code(
    "misplaced",
    trigger="A key or an expression stands where it can have no effect, such as `vars` under a `when.role`.",
    effect="It would be silently ignored.",
    fix="Move it to where the message says.",
    allowable=False,
)
CYCLE = Code(
    "cycle",
    trigger="Documents use or extend each other in a cycle, or vars refer to each other in one.",
    effect=_NOTHING_BUILT,
    fix="Break the cycle that the message shows.",
    allowable=False,
)
LAYER_ORDER = Code(
    "layer-order",
    trigger="A `uses` list has profile B after A, but B is already below A, as when A itself uses B.",
    effect="The profile listed last would lose.",
    fix="Reorder the list, or drop the profile that is already used.",
    allowable=False,
)
EXPRESSION = Code(
    "expression",
    trigger="An expression or template does not parse, names something undefined, or mixes types.",
    effect=_NOTHING_BUILT,
    fix="Correct the expression, or define the var.",
    allowable=False,
)
UNUSED_VAR = Code(
    "unused-var",
    trigger="No expression mentions a var: an error for `--set`, a warning in a Task or an overlay.",
    effect="The value would change nothing, and a misspelt var would leave the default in force.",
    fix="Correct the name, or remove the var.",
)
UNUSED_ROLE = Code(
    "unused-role",
    trigger="A Task has settings for a role or group that no layer gives `replicas`, "
    "or (a warning) for one that its `spec` leaves out.",
    effect="The job would run without those pods.",
    fix="Give the role `replicas`, or remove its settings.",
)
NULL_LIST = Code(
    "null-list",
    trigger="`null` removes a whole list that layers add to, such as `env`, "
    "or is the value of such a list in a manifest.",
    effect="Tools write `null` for an empty key, so every lower layer's items may vanish by accident.",
    fix="Remove the key to keep the lower items, or write `[{$patch: replace}]` to discard them on purpose.",
)
LIMIT = Code(
    "limit",
    trigger="Input is past one of the limits on nesting, size, loop iterations or matrix size.",
    effect="The build would hang or run out of memory.",
    fix="Make the value smaller, or split it.",
    allowable=False,
)
LOCKED = Code(
    "locked",
    trigger="A higher layer changes a field that a rule locks.",
    effect="The workload would depart from what the platform's owners require.",
    fix="Remove the change, or ask the owner of the rule.",
    allowable=False,
)
CONSTRAINT = Code(
    "constraint",
    trigger="A final value or a total breaks a rule's constraint, or an assertion is false.",
    effect="The workload would depart from what the platform's owners require.",
    fix="Change the value, or ask the owner of the rule.",
    allowable=False,
)
WRAPPER = Code(
    "wrapper",
    trigger="A `wrapper` applies to a container with no `command`, or a Ray container on KubeRay 1.0.",
    effect="The wrapper would run with nothing to wrap.",
    fix="Set `command`, or remove the wrapper there with `wrapper: null`.",
    allowable=False,
)
REPLICAS_ZERO = Code(
    "replicas-zero",
    trigger="A Kubeflow job has no role left, or a plain manifest has a role with `replicas: 0`.",
    effect="The operator counts a role with no pods as finished, and may report success with no training.",
    fix="Raise the count, or remove the role. A Task with a `type` omits such roles automatically.",
    versions="training-operator and mpi-operator, all",
)
RAY_START_COMMAND = Code(
    "ray-start-command",
    trigger="A Ray head or worker has a `command` or `args` that breaks or never reaches KubeRay's `ray start`.",
    effect="Ray starts outside the wrapper and without its secrets, or never starts.",
    fix="Remove the command. To run Ray under a prefix, use `wrapper`.",
    versions="KubeRay, all; `wrapper` needs 1.1",
)
FILE_ACCESS = Code(
    "file-access",
    trigger="A file cannot be read or written, lies outside the project, "
    "or would be overwritten although kubeply did not generate it.",
    effect="Something would be lost, or the result would depend on more than the project.",
    fix="Move, rename or correct the file that the message names.",
    allowable=False,
)
STALE_GOLDEN = Code(
    "stale-golden",
    trigger="`check` finds a file in `golden/` that is out of date, missing or left over.",
    effect="What is reviewed and synced would not be what the sources say.",
    fix="Run `kubeply build`, and commit the result.",
    allowable=False,
)
INTERRUPTED = Code(
    "interrupted",
    trigger="A worker process died, or the command was stopped with Ctrl-C.",
    effect="Nothing is left half-written.",
    fix="Run the command again, with `--jobs 1` if memory is short.",
    allowable=False,
)
