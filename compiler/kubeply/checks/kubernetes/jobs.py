"""Jobs, and what keeps any run-to-completion pod from finishing."""

from __future__ import annotations

import re
from collections.abc import Iterator

from kubeply.checks.injection import injection_of
from kubeply.checks.kubernetes.pods import RESTART_POLICY
from kubeply.checks.kubernetes.workloads import DERIVED_NAME, name_fits, selector_matches
from kubeply.checks.registry import check, check_value
from kubeply.checks.requirements import (
    CONFLICTING_FIELDS,
    FILLED,
    LABEL_KEY,
    NOT_NEGATIVE,
    SUBDOMAIN_PATTERN,
    Form,
    check_fields,
    each,
    filled,
    one_of,
    only_with,
    required,
    unless_zero,
)
from kubeply.core.codes import INVALID_VALUE, MISSING_FIELD
from kubeply.core.diagnostics import Code, Finding, describe, did_you_mean
from kubeply.core.nodes import Map, Node
from kubeply.kube.kinds import Pod, containers_of
from kubeply.kube.manifest import Manifest
from kubeply.kube.target import Target

ENDLESS_SIDECAR = Code(
    "endless-sidecar",
    trigger="A pod whose end decides a job's success has a second container, or asks for an injected proxy or agent.",
    effect="A pod ends only when all its containers do, so the job would never finish and never free its GPUs.",
    fix="Move the sidecar to `initContainers`, with `restartPolicy: Always`. If it exits by itself, `allow` this code.",
    versions="Kubernetes, all; native sidecars need 1.29",
)

_MAX_INDEXED_PARALLELISM = 100_000
_MANAGER = Form(
    INVALID_VALUE, SUBDOMAIN_PATTERN + r"/[-A-Za-z0-9/._~%!$&'()*+,;=:]+", 63, "write one like `example.com/controller`"
)
# The label or annotation that asks for a sidecar, the values that do, and annotations that let the pod finish anyway.
_INJECTORS = (
    ("sidecar.istio.io/inject", ("true",), ("sidecar.istio.io/nativeSidecar",)),
    (
        "linkerd.io/inject",
        ("enabled",),
        ("config.beta.linkerd.io/proxy-enable-native-sidecar", "config.alpha.linkerd.io/proxy-enable-native-sidecar"),
    ),
    ("vault.hashicorp.com/agent-inject", ("true",), ("vault.hashicorp.com/agent-pre-populate-only",)),
)
# Words by which a main container is seen to stop its sidecar.
_STOPS_SIDECAR = ("quitquitquit", "linkerd-await", "/shutdown", "/quit", "scuttle")

check_fields(
    "JobSpec",
    parallelism=NOT_NEGATIVE,
    completions=NOT_NEGATIVE,
    activeDeadlineSeconds=NOT_NEGATIVE,
    backoffLimit=NOT_NEGATIVE,
    backoffLimitPerIndex=NOT_NEGATIVE,
    maxFailedIndexes=NOT_NEGATIVE,
    ttlSecondsAfterFinished=NOT_NEGATIVE,
    managedBy=filled(_MANAGER),
)
check_fields("PodFailurePolicy", rules=each(lambda rule, key: (), most=20))
check_fields("PodFailurePolicyRule", action=FILLED)
check_fields("PodFailurePolicyOnExitCodesRequirement", operator=FILLED, values=FILLED)
check_fields(
    "PodFailurePolicyOnPodConditionsPattern",
    type=filled(LABEL_KEY),
    status=unless_zero(one_of("True", "False", "Unknown")),
)


@check(kinds=["Job", "CronJob"])
def job_can_run(job: Manifest) -> Iterator[Finding]:
    is_cron = job.kind.name == "CronJob"
    spec = job.spec["jobTemplate"]["spec"] if is_cron else job.spec
    pod = spec["template"]["spec"]
    policy = pod["restartPolicy"]
    if type(pod) is Map and (policy.text == "Always" or not policy.is_set or policy.value == ""):
        message = "a Job's pods need `restartPolicy: Never` or `OnFailure`"
        note = "" if policy else "the default is `Always`"
        yield RESTART_POLICY.error(policy or pod, message, note=note, help="set the pod's `restartPolicy: Never`")
    if is_cron:
        yield from name_fits(job, 52, "each Job's name adds 11 characters to it, and the limit is 63")
    elif len(job.name.text) > 63 and not spec["manualSelector"]:
        yield from name_fits(job, 63, "the name becomes a label of each pod")
    if len(spec.fields) > 1:
        yield from _selector(spec, is_cron)
        yield from _indexes(job, spec)
        yield from _failure_policy(spec, pod)


def _selector(spec: Node, is_cron: bool) -> Iterator[Finding]:
    selector, is_manual = spec["selector"], spec["manualSelector"]
    if is_cron and (selector.is_set or is_manual):
        at = selector if selector.is_set else is_manual
        yield CONFLICTING_FIELDS.error(at, "Kubernetes generates the selectors of a CronJob's Jobs", help="remove this")
    elif is_manual:
        yield from required(spec, "selector", "with `manualSelector`")
        yield from selector_matches(selector, spec["template"])
    elif selector["matchLabels"] or any(
        test["operator"].text in ("In", "Exists") for test in selector["matchExpressions"]
    ):
        yield only_with(spec, "selector", "manualSelector: true", is_manual)


def _indexes(job: Manifest, spec: Node) -> Iterator[Finding]:
    mode, completions, most_failed = spec["completionMode"], spec["completions"], spec["maxFailedIndexes"]
    if most_failed.is_set and "backoffLimitPerIndex" not in spec:
        yield only_with(spec, "maxFailedIndexes", "backoffLimitPerIndex", spec["backoffLimitPerIndex"])
    if mode.text != "Indexed":
        for key in ("backoffLimitPerIndex", "successPolicy"):
            if key in spec:
                yield only_with(spec, key, "completionMode: Indexed", mode)
        return
    if "parallelism" in spec:  # with neither, both are 1
        yield from required(spec, "completions", "with `completionMode: Indexed`")
    if (spec["parallelism"].integer or 0) > _MAX_INDEXED_PARALLELISM:
        message = f"an indexed Job runs at most {_MAX_INDEXED_PARALLELISM:,} pods at once"
        yield INVALID_VALUE.error(spec["parallelism"], message)
    count = 1 if completions.integer is None else completions.integer
    if (most_failed.integer or 0) > count:
        yield CONFLICTING_FIELDS.error(most_failed, f"`maxFailedIndexes` is above `completions`, {count}")
    if job.kind.name == "Job" and count > 0:
        why = "each pod's host name is the Job's name and its index"
        yield from name_fits(job, 62 - len(str(count - 1)), why)
        if "." in job.name.text:
            yield DERIVED_NAME.error(job.name, "an indexed Job's name cannot have dots", note=why, help="use `-`")
    yield from filled(each(lambda rule, key: _success_rule(rule, count), most=20))(
        spec["successPolicy"]["rules"], "rules"
    )


def _success_rule(rule: Node, completions: int) -> Iterator[Finding]:
    count, indexes = rule["succeededCount"], rule["succeededIndexes"]
    available = completions
    if type(rule) is Map and not count.is_set and not indexes.is_set:
        yield MISSING_FIELD.error(rule, "this rule is empty", help="set `succeededIndexes` or `succeededCount`")
    if indexes.text:
        if (listed := _count_indexes(indexes.text, completions)) is None:
            message = f"{describe(indexes)} is not a rising list of indexes below {completions}"
            yield INVALID_VALUE.error(indexes, message, help="write one like `0,2-3`")
        available = listed or completions
    if count.integer is not None and not 0 <= count.integer <= available:
        yield INVALID_VALUE.error(count, f"`succeededCount` must be from 0 to {available}, not {count.integer}")


def _count_indexes(text: str, completions: int) -> int | None:
    total, last = 0, -1
    for part in text.split(","):
        match = re.fullmatch(r"([0-9]{1,10})(?:-([0-9]{1,10}))?", part)
        if not match:
            return None
        low, high = int(match[1]), int(match[2] or match[1])
        if not last < low <= high < completions or (match[2] and low == high):
            return None
        total, last = total + high - low + 1, high
    return total


def _failure_policy(spec: Node, pod: Node) -> Iterator[Finding]:
    if "podFailurePolicy" not in spec:
        return
    if pod["restartPolicy"].text == "OnFailure":
        yield only_with(spec, "podFailurePolicy", "restartPolicy: Never", pod["restartPolicy"])
    if spec["podReplacementPolicy"].text == "TerminatingOrFailed":
        yield only_with(spec, "podFailurePolicy", "podReplacementPolicy: Failed", spec["podReplacementPolicy"])
    names = [container["name"].text for container in containers_of(pod)]
    for rule in spec["podFailurePolicy"]["rules"]:
        if rule["action"].text == "FailIndex" and "backoffLimitPerIndex" not in spec:
            yield CONFLICTING_FIELDS.error(rule["action"], "`FailIndex` needs `backoffLimitPerIndex`", help="set that")
        name = rule["onExitCodes"]["containerName"]
        if type(name.value) is str and name.text not in names:
            help = did_you_mean(name.text, names, or_list="use one of")
            yield INVALID_VALUE.error(name, f"the pod has no container called {describe(name)}", help=help)


@check_value("PodFailurePolicyRule")
def failure_rule_tests_one_thing(rule: Node, target: Target) -> Iterator[Finding]:
    exits, conditions = rule["onExitCodes"], rule["onPodConditions"]
    if exits.is_set == bool(conditions):
        yield CONFLICTING_FIELDS.error(rule, "a rule needs exactly one of `onExitCodes` and `onPodConditions`")
    codes = [code.integer for code in exits["values"] if code.integer is not None]
    if codes != sorted(set(codes)):
        help = f"write `{sorted(set(codes))}`"
        yield INVALID_VALUE.error(exits["values"], "exit codes must be in rising order, each once", help=help)
    if 0 in codes and exits["operator"].text == "In":
        yield INVALID_VALUE.error(exits["values"], "the exit code 0 is not a failure", help="remove it")


@check(lambda kind: kind.is_batch and bool(kind.roles))
def job_can_finish(job: Manifest) -> Iterator[Finding]:
    for pod in job.pods:
        if len(pod.spec["containers"].items) > 1 or "metadata" in pod.template.fields:
            findings = [*_plain_sidecars(pod, job.target), *_injected_sidecars(pod.template["metadata"])]
            if findings and injection_of(job.kind).decides_success(job, pod) and not _stops_its_sidecars(pod):
                yield from findings


def _stops_its_sidecars(pod: Pod) -> bool:
    line = " ".join(word.text for key in ("command", "args") for word in pod.main[key])
    return any(word in line for word in _STOPS_SIDECAR) or bool(pod.spec["shareProcessNamespace"] and "kill" in line)


def _plain_sidecars(pod: Pod, target: Target) -> Iterator[Finding]:
    help = "if it is a sidecar, move it to `initContainers` and give it `restartPolicy: Always`"
    if target.kubernetes < (1, 29):
        help = "make it exit with the main container: native sidecars need Kubernetes 1.29"
    for container in pod.spec["containers"]:
        if container is not pod.main and container["name"]:
            message = f"the job cannot finish while the container {describe(container['name'])} runs"
            yield ENDLESS_SIDECAR.warning(container, message, help=help)


def _injected_sidecars(metadata: Node) -> Iterator[Finding]:
    annotations = metadata["annotations"]
    for key, values, cures in _INJECTORS:
        request = metadata["labels"][key] or annotations[key]
        if request.text in values and not any(annotations[cure].text == "true" for cure in cures):
            message = f"the job cannot finish while the sidecar that `{key}` adds runs"
            yield ENDLESS_SIDECAR.warning(request, message, help=f'add the annotation `{cures[0]}: "true"`')
