"""An application's name, settings, sizes and schedule."""

from __future__ import annotations

from collections.abc import Iterator

from kubeply.checks.cluster import World, cluster_check
from kubeply.checks.cluster.rights import Right, rights_faults
from kubeply.checks.cluster.webhooks import skipped_namespace
from kubeply.checks.common import is_true, name_faults, not_one_of, whole_number
from kubeply.checks.kubernetes.schedules import schedule_can_be_read
from kubeply.checks.registry import check
from kubeply.checks.requirements import SUBDOMAIN
from kubeply.core import codes
from kubeply.core.diagnostics import Code, Finding, describe, suggest
from kubeply.core.nodes import ABSENT, Node, node_of, with_field
from kubeply.core.quantity import parse_quantity
from kubeply.core.versions import Version, parse_version
from kubeply.kube.manifest import Manifest
from kubeply.operators.spark import sizes
from kubeply.operators.spark.fields import ROLES, application_of
from kubeply.operators.spark.pods import account_of

SPARK_REFUSED = Code(
    "spark-refused",
    trigger="A Spark application has settings that the operator's webhook or `spark-submit` refuses.",
    effect="The application is refused, or ends in `SUBMISSION_FAILED`.",
    fix="Make the change that the message gives.",
    versions="spark-operator, all; keys of `sparkConf` from 2.5.2",
)
SPARK_IGNORED = Code(
    "spark-ignored",
    trigger="A Spark application has a volume, mount, `gpu` or other setting that the operator ignores.",
    effect="The application runs without it, and nothing says so.",
    fix="Complete the setting as the message says, or remove it.",
    versions="spark-operator, all",
)
SPARK_MEMORY = Code(
    "spark-memory",
    trigger="A size is written as a Kubernetes quantity (`4Gi`) or a fraction (`1.5g`), or (a warning) is too small.",
    effect="`spark-submit` cannot read it, or the JVM stops as it starts.",
    fix="Write a whole number with `m` or `g`, as in `1536m`. Both are binary.",
    versions="spark-operator, all",
)

KINDS = list(ROLES)
_ROLE_NAMES = ("driver", "executor")
_AUTHENTICATE = "spark.kubernetes.authenticate"
_MANAGED = "remove it: the operator sets this"
_DENIED = {
    **{f"{_AUTHENTICATE}.{role}.serviceAccountName": f"set the {role}'s `serviceAccount`" for role in _ROLE_NAMES},
    **{
        f"{_AUTHENTICATE}.{role}oauthToken{suffix}": _MANAGED
        for role in ("", "driver.", "executor.")
        for suffix in ("", "File")
    },
    **{f"spark.kubernetes.{role}container.image": "set `image`" for role in ("", "driver.", "executor.")},
    "spark.master": _MANAGED,
    "spark.kubernetes.driver.master": _MANAGED,
}
# With the release of Spark that reserved each.
_SPARKS_LABELS: dict[str, Version] = {
    "spark-role": (),
    "spark-app-selector": (),
    "spark-version": (3, 4),
    "spark-app-name": (3, 4),
}
_EXECUTORS_LABELS = _SPARKS_LABELS | {"spark-exec-id": (), "spark-exec-resourceprofile-id": (3, 1)}
_LEAST_HEAP = 450 * sizes.MIB
_DRIVER_NEEDS = [Right("", "pods", ("get", "list", "watch", "create", "delete"))]
_EXECUTORS_SETTINGS = Right("", "configmaps", ("create",))


@check(KINDS)
def name_fits(manifest: Manifest) -> Iterator[Finding]:
    if faults := list(name_faults(manifest, 63, "the name becomes a label of each pod")):
        yield from faults
    elif application_of(manifest.node) is not manifest.spec:
        # The operator can be set to write as few as 8 digits.
        why = "each run's name adds a timestamp to it, of 19 digits by default, and the limit is 63 characters"
        for fault in name_faults(manifest, 43, why):
            yield fault if len(manifest.name.text) > 54 else fault._replace(severity="warning")


@check(KINDS)
def webhook_accepts_it(manifest: Manifest) -> Iterator[Finding]:
    application = application_of(manifest.node)
    version = parse_version(application["sparkVersion"].text)
    for role in _ROLE_NAMES:
        holder = application[role]
        if "nodeSelector" in application and "nodeSelector" in holder:
            yield SPARK_REFUSED.error(
                holder["nodeSelector"],
                "a role cannot have a `nodeSelector` when the application has one",
                help="move the application's to each role",
                also=[("the application's is", application["nodeSelector"])],
            )
        if "template" in holder and version and version < (3, 0):
            message = "a pod `template` needs Spark 3.0 or later"
            yield SPARK_REFUSED.error(
                holder["template"],
                message,
                help="raise `sparkVersion`, or remove the template",
                also=[("`sparkVersion` is", application["sparkVersion"])],
            )
        yield from _reserved_labels(manifest, role, version or ())
    yield from SUBDOMAIN(application["driver"]["podName"], "podName")
    yield from _ingresses(application["driverIngressOptions"])
    if manifest.target.version("spark-operator") >= (2, 5, 2):
        yield from _denied_settings(application["sparkConf"], manifest.metadata["namespace"].text)


def _reserved_labels(manifest: Manifest, role: str, version: Version) -> Iterator[Finding]:
    """The operator hands Spark the application's own labels too. A `template`'s are only overwritten."""
    application = application_of(manifest.node)
    for key, since in (_EXECUTORS_LABELS if role == "executor" else _SPARKS_LABELS).items():
        conf = application["sparkConf"][f"spark.kubernetes.{role}.label.{key}"]
        for label in (application[role]["labels"][key], manifest.metadata["labels"][key], conf):
            if label.is_set and version >= since:
                message = f"Spark sets the label `{key}` itself, and refuses to start with another"
                yield SPARK_REFUSED.error(label, message, help="remove it, or use another key")


def _ingresses(options: Node) -> Iterator[Finding]:
    for index, option in enumerate(options):
        if option.fields and not option["ingressURLFormat"]:
            message = "this ingress has no `ingressURLFormat`"
            yield SPARK_REFUSED.error(option, message, help="add it", lacks=["ingressURLFormat"])
        for key in ("servicePort", "ingressURLFormat"):
            first = options.named(option[key].text, key)
            if option[key].text and options.items.index(first) < index:
                message = f"two ingresses have the `{key}` {describe(option[key])}"
                yield SPARK_REFUSED.error(option[key], message, help="change one", also=[("the first is", first[key])])


def _denied_settings(conf: Node, namespace: str) -> Iterator[Finding]:
    for key, node in conf.fields.items():
        if key in _DENIED:
            yield SPARK_REFUSED.error(node, f"the operator does not allow `{key}` in `sparkConf`", help=_DENIED[key])
        elif key == "spark.kubernetes.namespace" and namespace not in ("", node.text):
            yield SPARK_REFUSED.error(node, f"`{key}` must be the application's own, `{namespace}`", help="remove it")


@check(KINDS)
def sizes_can_be_read(manifest: Manifest) -> Iterator[Finding]:
    application = application_of(manifest.node)
    conf = application["sparkConf"]
    written = [conf["spark.executor.pyspark.memory"], conf["spark.memory.offHeap.size"]]
    for role in _ROLE_NAMES:
        heap = sizes.setting(application, role, "memory", "spark.{}.memory")
        written += heap, sizes.setting(application, role, "memoryOverhead", "spark.{}.memoryOverhead")
        size = sizes.jvm_bytes(heap.text)
        if size is not None and size < _LEAST_HEAP and "spark.testing.reservedMemory" not in conf:
            message = f"Spark does not start with a heap of less than `450m`, and this is {describe(heap)}"
            help = suggest(f"{heap.text}g") if heap.text.isdecimal() else "raise it"
            yield SPARK_MEMORY.warning(heap, message, help=help)
        if sizes.has_capital_unit(limit := application[role]["memoryLimit"]):
            message = f"the operator's webhook cannot read {describe(limit)}, and refuses the pod"
            yield SPARK_MEMORY.error(limit, message, help=f"write `{limit.text.lower()}`").unlisted()
        factor = sizes.overhead_factor_of(application, role)
        if factor.text and sizes.as_factor(factor.text) is None:
            yield SPARK_MEMORY.error(factor, f"{describe(factor)} is not a factor", help='write it as in `"0.2"`')
    for node in written:
        if node.text and sizes.jvm_bytes(node.text) is None:
            yield SPARK_MEMORY.error(
                node, f"Spark cannot read {describe(node)} as a size", help=_as_jvm_size(node.text)
            )


def _as_jvm_size(text: str) -> str:
    quantity = text if text.endswith("i") else text.upper().replace(" ", "").rstrip("IB") + "i"
    size = int((parse_quantity(quantity) or 0) // sizes.MIB)
    if size <= 0:
        return "write a whole number with `m` or `g`, as in `4g`"
    return f"write `{size}m`" if size % 1024 else f"write `{size // 1024}g`"


@check(KINDS)
def settings_take_effect(manifest: Manifest) -> Iterator[Finding]:
    application = application_of(manifest.node)
    own, policy = application["dynamicAllocation"], application["restartPolicy"]
    if is_true(sizes.allocation(application, "enabled")):
        least, most = (sizes.allocation(application, key) for key in ("minExecutors", "maxExecutors"))
        if (cap := whole_number(most.text)) is not None and cap < max(whole_number(least.text) or 0, 1):
            message = f"`maxExecutors` is {cap}, and must be at least 1 and no less than `minExecutors`"
            yield SPARK_REFUSED.error(most, message, help="raise it", also=[("`minExecutors` is", least)])
    elif own and "enabled" not in own:
        message = "`dynamicAllocation` does nothing unless it is `enabled`"
        yield SPARK_IGNORED.warning(own, message, help="add `enabled: true`", lacks=["enabled"])
    if (
        policy["type"].text == "OnFailure"
        and not policy["onFailureRetries"]
        and not policy["onSubmissionFailureRetries"]
    ):
        message = "`OnFailure` retries nothing without a number of retries"
        yield SPARK_IGNORED.warning(policy["type"], message, help="set `onFailureRetries`")


@check(["ScheduledSparkApplication"])
def schedule_is_sound(manifest: Manifest) -> Iterator[Finding]:
    """The operator accepts a faulty schedule, and says so only in its status."""
    schedule, zone = manifest.spec["schedule"], manifest.spec["timeZone"]
    if schedule.text.startswith(("TZ=", "CRON_TZ=")):
        prefix, _, rest = schedule.text.partition(" ")
        schedule, zone = node_of(rest.strip(), schedule.origin), node_of(prefix.partition("=")[2], schedule.origin)
    spec = with_field(node_of({"schedule": schedule}), ["timeZone"], ABSENT if zone.text in ("", "Local") else zone)
    yield from schedule_can_be_read(spec, manifest.target)
    yield from not_one_of(manifest.spec, "concurrencyPolicy", ("Allow", "Forbid", "Replace"))
    for key in ("successfulRunHistoryLimit", "failedRunHistoryLimit"):
        if (manifest.spec[key].integer or 0) < 0:
            yield codes.INVALID_VALUE.error(manifest.spec[key], f"`{key}` cannot be negative")


@cluster_check(KINDS)
def driver_may_start_executors(manifest: Manifest, world: World) -> Iterator[Finding]:
    for pod in manifest.pods:
        if pod.role == "driver":
            account = account_of(application_of(manifest.node), "driver") or pod.spec["serviceAccountName"]
            at = account or pod.holder
            needs = _DRIVER_NEEDS + [_EXECUTORS_SETTINGS] * _shares_settings(application_of(manifest.node))
            yield from rights_faults(world, at, account.text, manifest.namespace, needs, "the driver")


@cluster_check(KINDS)
def webhook_sees_the_pods(manifest: Manifest, world: World) -> Iterator[Finding]:
    effect = "its pods get no `env`, volumes, tolerations or GPUs, if the operator watches that namespace at all"
    return skipped_namespace(manifest, world, ("spark",), "pods", effect)


def _shares_settings(application: Node) -> bool:
    """From Spark 3.1 the driver hands its executors their settings in a ConfigMap."""
    is_off = is_true(application["sparkConf"]["spark.kubernetes.executor.disableConfigMap"])
    return (parse_version(application["sparkVersion"].text) or ()) >= (3, 1) and not is_off
