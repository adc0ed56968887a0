"""The host names by which a JobSet's pods find each other: `NAME-ROLE-JOB-POD.SUBDOMAIN`."""

from __future__ import annotations

import re
from collections.abc import Iterator

from kubeply.checks.cluster import World, cluster_check, namespace_of
from kubeply.checks.registry import check
from kubeply.core.diagnostics import Code, Finding, did_you_mean
from kubeply.core.nodes import Node
from kubeply.kube.counting import count_of
from kubeply.kube.kinds import Pod, containers_of
from kubeply.kube.manifest import Manifest
from kubeply.operators.jobset.checks.jobs import subdomain_of
from kubeply.operators.jobset.pods import has_host_names, is_indexed, job_spec, size_of

JOBSET_HOST = Code(
    "jobset-host",
    trigger="A JobSet's variable or argument holds what looks like the host name of one of its pods, and is not one.",
    effect="The name never resolves, so the ranks wait for each other until they time out.",
    fix="Write `NAME-ROLE-JOB-POD.SUBDOMAIN`. The subdomain is `spec.network.subdomain`, or else the JobSet's name.",
    versions="JobSet, all",
)

_HOST = re.compile(
    r"(?:(?<=://)|(?<![-\w./)}$]))(?P<job>[a-z][-a-z0-9]{0,60})-(?P<index>[0-9]{1,9})-(?P<pod>[0-9]{1,9})"
    r"(?:\.(?P<subdomain>[a-z][-a-z0-9]*)(?![-\w$])|(?P<port>:[0-9$])|$)"
)
_ADDRESS = re.compile("ADDR|HOST|ENDPOINT")


def _mentions(job_set: Manifest) -> Iterator[tuple[Node, re.Match[str]]]:
    """Each text that is surely a host: a variable is named as one, or a port or the JobSet's own name follows."""
    words: dict[Node, bool] = {}
    for container in (container for pod in job_set.pods for container in containers_of(pod.spec)):
        words |= {each["value"]: bool(_ADDRESS.search(each["name"].text)) for each in container["env"]}
        words |= dict.fromkeys([*container["command"], *container["args"]], False)
    for word, is_address in words.items():
        for host in _HOST.finditer(word.text):
            subdomain = host["subdomain"] or " "
            has_port = host["port"] or word.text[host.end() : host.end() + 1] == ":"
            if is_address or has_port or subdomain == subdomain_of(job_set) or host["job"].startswith(subdomain[:4]):
                yield word, host


@check(kinds=["JobSet"])
def own_hosts_resolve(job_set: Manifest) -> Iterator[Finding]:
    name, subdomain = job_set.name.text, subdomain_of(job_set)
    jobs = {f"{name}-{pod.role}": pod for pod in job_set.pods}
    for word, host in _mentions(job_set) if name else ():
        short = f"{host['job']}-{host['index']}-{host['pod']}"
        if pod := jobs.get(host["job"]):
            if fault := _fault(job_set, pod, host):
                yield JOBSET_HOST.warning(word, f"`{short}` will not resolve: {fault[0]}", help=fault[1])
        elif host["subdomain"] == name == subdomain:
            help = did_you_mean(host["job"], jobs, or_list="its hosts start with")
            yield JOBSET_HOST.warning(word, f"this JobSet has no pod `{short}`", help=help)


def _fault(job_set: Manifest, pod: Pod, host: re.Match[str]) -> tuple[str, str] | None:
    spec, short = job_spec(pod), f"{host['job']}-{host['index']}-{host['pod']}"
    subdomain = subdomain_of(job_set) if has_host_names(job_set) else pod.spec["subdomain"].text
    jobs, pods = count_of(pod.holder["replicas"], 1), count_of(spec["completions"], count_of(spec["parallelism"], 1))
    if not is_indexed(spec):
        return "only an indexed Job's pods have host names", "remove `completionMode`"
    if int(host["index"]) >= jobs or int(host["pod"]) >= pods:
        return f"`{pod.role}` ends at `{host['job']}-{jobs - 1}-{pods - 1}`", "count both indexes from 0"
    if not host["subdomain"] and (pod.spec["dnsConfig"]["searches"] or sum(map(size_of, job_set.pods)) == 1):
        return None
    if not subdomain:
        return "`enableDNSHostnames` is off", "remove `spec.network.enableDNSHostnames`"
    if host["subdomain"] != subdomain:
        return f"other pods know it only under the subdomain `{subdomain}`", f"write `{short}.{subdomain}`"
    return None


@cluster_check(["JobSet"])
def other_hosts_exist(job_set: Manifest, world: World) -> Iterator[Finding]:
    """A host that keeps the JobSet's old name, as after a copy or a change of `workloadName`."""
    for word, host in _mentions(job_set):
        other = host["subdomain"]
        role = host["job"].removeprefix(f"{other}-")
        is_stale = role != host["job"] and other != job_set.name.text and any(pod.role == role for pod in job_set.pods)
        if is_stale and not world.get("jobset.x-k8s.io/JobSet", other, namespace_of(job_set.node)).is_set:
            message = f"this host is of a JobSet called `{other}`, and this one is `{job_set.name.text or 'unnamed'}`"
            help = f"in a Task, write `${{{{ workload.name }}}}` for `{other}`"
            yield JOBSET_HOST.warning(word, message, help=help)
