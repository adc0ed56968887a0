"""The codes of Argo's own validation. An error is what Argo refuses; a warning is what fails only once it is run."""

from __future__ import annotations

from kubeply.core.diagnostics import Code

_REFUSED = "The API server takes the object, and Argo then fails the workflow with `invalid spec`."

NAME = Code(
    "workflow-name",
    trigger="A template, step, task, parameter or artifact has no name, one that Argo does not allow, or another's.",
    effect=_REFUSED,
    fix="Give each its own name, of letters, digits and `-`. A parameter's or an artifact's may also hold `_`.",
)
REFERENCE = Code(
    "workflow-reference",
    trigger="`entrypoint`, `onExit`, a step or a hook names a template that its workflow does not have.",
    effect=f"{_REFUSED} A hook (a warning) fails only when its turn comes.",
    fix="Correct the name, or add the template.",
)
DEPENDENCY = Code(
    "workflow-dependency",
    trigger="A DAG's task waits for one that is not there, or for itself, or reads one that it does not wait for.",
    effect=_REFUSED,
    fix="Correct `depends`. It must name, directly or through others, each task whose outputs are read.",
)
VARIABLE = Code(
    "workflow-variable",
    trigger="A `{{...}}` names an input, an output or a value of the workflow that does not exist there.",
    effect=f"{_REFUSED} One whose first word is misspelt (a warning) reaches the step as plain text.",
    fix="Correct the name, or declare the input or output.",
)
ARGUMENT = Code(
    "workflow-argument",
    trigger="A template's input gets no value from its caller, or an argument has none.",
    effect=_REFUSED,
    fix="Pass it under `arguments`, or give the input a `default`.",
)
FIELD = Code(
    "workflow-field",
    trigger="A workflow or a template lacks a field that Argo needs, or has one that does not go with its others.",
    effect=_REFUSED,
    fix="Do as the message says. `argo lint` refuses the same.",
)
