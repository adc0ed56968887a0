"""What `import` warns of."""

from kubeply.core.diagnostics import Code

NOT_IMPORTED = Code(
    "not-imported",
    trigger="An input of `import` holds something that no layer can express, or that a server or an operator made.",
    effect="The layers are written without it.",
    fix="If it matters, set it by hand as the message says.",
    allowable=False,
)
IMPORT_DIFFERS = Code(
    "import-differs",
    trigger="`import` carried something over that does not mean quite the same in kubeply.",
    effect="The manifests may differ from what ran before.",
    fix="Read the message, and compare `kubeply render` with what you expect.",
    allowable=False,
)
SECRET_DATA = Code(
    "secret-data",
    trigger="An input of `import` holds a Secret with data.",
    effect="The Secret is left out or, with `--with-secrets`, its data lands in `profiles/` and `golden/`.",
    fix="Create the Secret on the cluster by other means.",
    allowable=False,
)
