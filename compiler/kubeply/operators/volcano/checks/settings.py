"""A VolcanoJob's policies, plugins and volumes."""

from __future__ import annotations

from collections.abc import Iterator

from kubeply.checks.cluster import Reference, World, cluster_check, namespace_of, references
from kubeply.checks.cluster.selectors import selecting
from kubeply.checks.cluster.webhooks import skipped_namespace
from kubeply.checks.common import command_node
from kubeply.checks.registry import check
from kubeply.checks.requirements import SUBDOMAIN, exactly_one, unique
from kubeply.core.diagnostics import Code, Finding, describe, did_you_mean
from kubeply.core.nodes import Map, Node
from kubeply.kube.labels import labels_of
from kubeply.kube.manifest import Manifest
from kubeply.operators.volcano.pods import JOBS, events_of, plugin_option, service_plugin, task_names

VOLCANO_POLICY = Code(
    "volcano-policy",
    trigger="A policy has both or neither of an event and `exitCode`, repeats one, or has an unknown action.",
    effect="The webhook would refuse the job.",
    fix="Give each policy either events or an exit code other than 0, each once, and one of the listed actions.",
    versions="Volcano, all",
)
VOLCANO_PLUGIN = Code(
    "volcano-plugin",
    trigger="A plugin is unknown or lacks its master task; or (a warning) it finds no workers, or `svc` shuts out a "
    "Service's clients.",
    effect="The webhook refuses an unknown plugin, and `mpi` with no master. `pytorch` with none sets no variables.",
    fix="Correct the name, name the task (`--master=NAME`), or give `svc` `--disable-network-policy=true`.",
    versions="Volcano, all",
)

_PLUGINS = ("env", "hcclrank", "mpi", "pytorch", "ray", "ssh", "svc", "tensorflow")
_TASKS_OF = {
    "mpi": (("master", "worker"), "the master then gets no `MPI_HOST`"),
    "pytorch": (("master", "worker"), "these pods then get no `RANK`"),
    "tensorflow": (("ps", "worker", "chief", "evaluator"), "these pods are then left out of `TF_CONFIG`"),
}
_INTERNAL_EVENTS = ("OutOfSync", "CommandIssued", "PodRunning")
_ACTIONS = (
    *("AbortJob", "CompleteJob", "RestartJob", "ResumeJob", "TerminateJob"),
    *("RestartTask", "RestartPod", "RestartPartition"),
)


@check(kinds=JOBS)
def policies_hold(job: Manifest) -> Iterator[Finding]:
    for holder in (job.spec, *job.spec["tasks"]):
        seen: dict[str, Node] = {}
        for policy in holder["policies"]:
            yield from _policy(policy) if type(policy) is Map else ()
            causes = {cause.text: cause for cause in (*events_of(policy), policy["exitCode"]) if cause.text}
            for text, cause in causes.items():
                if (first := seen.setdefault(text, cause)) is not cause:
                    message = f"two policies handle {describe(cause)}"
                    yield VOLCANO_POLICY.error(cause, message, help="keep one", also=[("the first is", first)])
        if "*" in seen and any(text != "*" and cause.integer is None for text, cause in seen.items()):
            yield VOLCANO_POLICY.error(seen["*"], "`*` cannot be used with other events", help="name the events")


def _policy(policy: Node) -> Iterator[Finding]:
    events, code, action = events_of(policy), policy["exitCode"], policy["action"]
    if bool(events) == code.is_set:
        message = "a policy handles either events or an `exitCode`"
        yield VOLCANO_POLICY.error(code if events else policy, message, help="give it exactly one of the two")
    elif code.integer == 0:
        yield VOLCANO_POLICY.error(code, "the exit code 0 is not a failure", help="use `event: TaskCompleted`")
    for event in events:
        if event.text in _INTERNAL_EVENTS:
            yield VOLCANO_POLICY.error(event, f"no policy may handle {describe(event)}", help="use another event")
    if events and action.text not in _ACTIONS:
        message = f"Volcano has no action {describe(action)}" if action.text else "this policy has no `action`"
        help = did_you_mean(action.text, _ACTIONS, or_list="use one of")
        finding = VOLCANO_POLICY.error(action or policy, message, help=help)
        yield finding.unlisted() if action.text else finding


@check(kinds=JOBS)
def plugins_can_work(job: Manifest) -> Iterator[Finding]:
    plugins, names = job.spec["plugins"], task_names(job)
    for name, arguments in plugins.fields.items():
        if name not in _PLUGINS:
            help = did_you_mean(name, _PLUGINS, or_list="use one of")
            yield VOLCANO_PLUGIN.error(arguments, f"Volcano has no plugin `{name}`", help=help).unlisted()
        elif name in ("mpi", "pytorch"):
            word, master = plugin_option(arguments, "master")
            if names and (master := master or "master") not in names:
                report = VOLCANO_PLUGIN.error if name == "mpi" else VOLCANO_PLUGIN.warning
                message = f"the `{name}` plugin needs the task `{master}`, and this job has none of that name"
                note = "" if name == "mpi" else "it then sets no `MASTER_ADDR`, `RANK` or `WORLD_SIZE`"
                yield report(word or arguments, message, note=note, help=f"name one, as in `--master={names[0]}`")


@check(kinds=JOBS)
def plugins_find_their_tasks(job: Manifest) -> Iterator[Finding]:
    """Each goes by the tasks' names, and passes over those that it was not told of."""
    plugins, names = job.spec["plugins"], task_names(job)
    for plugin, (roles, effect) in _TASKS_OF.items():
        if plugin not in plugins.fields or len(names) < 2:
            continue
        known = {role: plugin_option(plugins[plugin], role)[1] or role for role in roles}
        others = [task["name"] for task in job.spec["tasks"] if task["name"].text not in ("", *known.values())]
        has_master = "master" not in known or known["master"] in names  # or else that has been reported
        if others and has_master and known["worker"] not in names:
            yield VOLCANO_PLUGIN.warning(
                others[-1],
                f"the `{plugin}` plugin looks for workers in the task `{known['worker']}`, and this job has none",
                note=effect,
                help=f"give the plugin `--worker={others[-1].text}`, or rename the task",
                also=[("the plugin is", plugins[plugin])],
            )


@check(kinds=JOBS)
def ray_finds_its_containers(job: Manifest) -> Iterator[Finding]:
    if "ray" not in job.spec["plugins"].fields:
        return
    arguments, names = job.spec["plugins"]["ray"], task_names(job)
    word, head = plugin_option(arguments, "head")
    if names and (head or "head") not in names:
        message = f"the `ray` plugin needs the task `{head or 'head'}`, and makes no pod without it"
        yield VOLCANO_PLUGIN.error(word or arguments, message, help=f"name one, as in `--head={names[0]}`")
        return
    for role in ("head", "worker"):
        task, wanted = (plugin_option(arguments, key)[1] or role for key in (role, f"{role}Container"))
        for pod in (pod for pod in job.pods if pod.role == task):
            container = pod.spec["containers"].named(wanted)
            if command := container["command"]:
                message = "the `ray` plugin overwrites this `command` with `ray start`"
                yield VOLCANO_PLUGIN.warning(command, message, help="remove it", role=pod.role)
            elif not container and (name := pod.main["name"]).text and not command_node(pod.main):
                message = f"the `ray` plugin starts Ray only in a container named `{wanted}`"
                help = f"give the plugin `--{role}Container={name.text}`"
                yield VOLCANO_PLUGIN.warning(name, message, help=help, role=pod.role)


@cluster_check(JOBS)
def webhook_sees_the_job(job: Manifest, world: World) -> Iterator[Finding]:
    return skipped_namespace(job, world, ("volcano",), "jobs", "the job gets no default queue, scheduler or gang")


@cluster_check(JOBS)
def services_can_reach_it(job: Manifest, world: World) -> Iterator[Finding]:
    plugins = job.spec["plugins"]
    name = service_plugin(job)
    word, value = plugin_option(plugins["svc"], "disable-network-policy")
    if not name or (word.is_set and value.lower() not in ("false", "f", "0")):
        return
    own = {"volcano.sh/job-name": job.name.text, "volcano.sh/job-namespace": job.metadata["namespace"].text}
    for pod in job.pods:
        labels = {**labels_of(pod.template["metadata"]["labels"]), **own, "volcano.sh/task-spec": pod.role}
        for service in selecting(world, "Service", labels, job.namespace):
            if service["spec"]["clusterIP"].text != "None":
                yield VOLCANO_PLUGIN.warning(
                    plugins[name],
                    f"`{name}` brings a NetworkPolicy that admits only this job's pods, but a Service leads to them",
                    help='add `svc: ["--disable-network-policy=true"]` to `plugins`',
                    also=[("the Service is", service["metadata"]["name"].origin)],
                )
                return


@check(kinds=JOBS)
def volumes_are_whole(job: Manifest) -> Iterator[Finding]:
    volumes = job.spec["volumes"]
    yield from unique(volumes, "mountPath", "volumes")
    for volume in volumes:
        yield from exactly_one(volume, ("volumeClaim", "volumeClaimName"), "claim") if type(volume) is Map else ()
        yield from SUBDOMAIN(volume["volumeClaimName"], "volumeClaimName")


@references(JOBS)
def named_objects(job: Manifest) -> Iterator[Reference]:
    yield Reference("scheduling.k8s.io/PriorityClass", job.spec["priorityClassName"], None, "its pods are refused")
    for volume in job.spec["volumes"]:
        name = volume["volumeClaimName"]
        yield Reference("PersistentVolumeClaim", name, namespace_of(job.node), "the job stays Pending")
