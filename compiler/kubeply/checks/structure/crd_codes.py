"""The codes for a CRD's CEL rules. They stand alone so that listing every code loads nothing more."""

from kubeply.core.diagnostics import Code

CRD_RULE = Code(
    "crd-rule",
    trigger="A custom resource breaks a CEL rule (`x-kubernetes-validations`) of the CRD that was given for it.",
    effect="The API server would refuse the object.",
    fix="Follow the message, which comes from the CRD.",
)
CRD_RULE_SKIPPED = Code(
    "crd-rule-skipped",
    trigger="A CRD's CEL rule cannot be evaluated: it calls a function that kubeply lacks, or takes too long.",
    effect="The API server may still refuse the object.",
    fix="Try the object with `kubectl apply --dry-run=server`, and `allow` this code.",
)
