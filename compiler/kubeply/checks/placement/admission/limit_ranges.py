"""LimitRanges: the defaults that they give, and the bounds that they hold pods to."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from kubeply.checks.cluster import Objects
from kubeply.checks.placement.admission.requests import AdmissionRequest
from kubeply.checks.placement.admission.sizes import NO_DEFAULTS, SIDES, Defaults, Side, in_order
from kubeply.checks.placement.codes import LIMIT_RANGE
from kubeply.checks.placement.judging.wording import show_amount, the_pod
from kubeply.core.diagnostics import Finding
from kubeply.core.memory import memoize
from kubeply.core.nodes import ABSENT, Node
from kubeply.core.quantity import parse_quantity
from kubeply.kube.resources import thousandths

_WORDS = {"requests": "request", "limits": "limit"}


@memoize
def possible_defaults(ranges: Objects) -> Sequence[Defaults]:
    """The first LimitRange to give a default wins, and the server takes them in no set order."""
    each = [_defaults_of(one) for one in ranges]
    orders = ([*each[:first], *each[first + 1 :], each[first]] for first in range(len(each)))
    return [
        Defaults(
            {name: node for one in order for name, node in one.requests.items()},
            {name: node for one in order for name, node in one.limits.items()},
        )
        for order in orders
    ] or [NO_DEFAULTS]


def _defaults_of(limit_range: Node) -> Defaults:
    requests: dict[str, Node] = {}
    limits: dict[str, Node] = {}
    for item in limit_range["spec"]["limits"]:
        if item["type"].text == "Container":
            its_limits = _quantities(item["max"]) | _quantities(item["default"])
            limits |= its_limits
            requests |= _quantities(item["min"]) | its_limits | _quantities(item["defaultRequest"])
    return Defaults(requests, limits)


def _quantities(amounts: Node) -> dict[str, Node]:
    return {name: node for name, node in amounts.fields.items() if parse_quantity(node.text) is not None}


def limit_range_faults(incoming: AdmissionRequest, ranges: Objects) -> Iterator[Finding]:
    sizes, containers = incoming.sizes, in_order(incoming.spec)
    if not (is_partial := incoming.pods.is_partial):
        yield from _invalid_with_defaults(incoming, containers)
    for title, item in items_of(ranges, "Container"):
        for index, container in enumerate(containers):
            stated = {side: sizes.stated[side][index] for side in SIDES}
            amounts = {side: {name: thousandths(node.text) for name, node in stated[side].items()} for side in SIDES}
            subject = f"the container `{container['name'].text}`"
            for side, name, bound, message, help in broken_bounds(item, amounts, subject, title, is_partial):
                node = stated[side].get(name, ABSENT)
                is_own = sizes.is_own(index, node)
                also = [("the bound is set", bound), *[("that is the default set", node)] * (bool(node) > is_own)]
                at = node if is_own else container["resources"] or container
                finding = LIMIT_RANGE.error(at, message, help=help, also=also)
                if is_partial and node.origin is container.origin:  # it is assumed, and was written nowhere
                    note = "that is what the operator's stock runtimes give a container that states none"
                    finding = finding._replace(severity="warning", note=note)
                yield incoming.about_container(finding, container)
    for title, item in items_of(ranges, "Pod"):
        subject = the_pod(incoming.pod)
        for side, name, bound, message, help in broken_bounds(item, sizes.without_overhead, subject, title, is_partial):
            if not is_partial or bound is item["max"][name]:
                at, also = incoming.place_of(side, name), [("the bound is set", bound)]
                note = sizes.makeup(side, name) if name in sizes.without_overhead[side] else ""
                yield LIMIT_RANGE.error(at, message, help=help, note=note, also=also, role=incoming.pod.role)


def items_of(ranges: Objects, sort: str) -> Iterator[tuple[str, Node]]:
    """The items of one `type`, each with words for its LimitRange."""
    for limit_range in ranges:
        for item in limit_range["spec"]["limits"]:
            if item["type"].text == sort and (item["min"] or item["max"] or item["maxLimitRequestRatio"]):
                yield f"the LimitRange `{limit_range['metadata']['name'].text}`", item


def broken_bounds(
    item: Node, amounts: Mapping[Side, Mapping[str, int]], subject: str, title: str, is_partial: bool = False
) -> Iterator[tuple[Side, str, Node, str, str]]:
    """For each: the side and resource at fault, the bound, a message and help. What a partial pod lacks is no fault."""
    order: tuple[tuple[str, tuple[Side, Side]], ...] = ("min", SIDES), ("max", ("limits", "requests"))
    for key, sides in order:
        for name, bound in _quantities(item[key]).items():
            edge, extreme = thousandths(bound.text), "least" if key == "min" else "most"
            allows = f"{title} {'wants' if key == 'min' else 'allows'} at {extreme} {bound.text}"
            for side in sides:
                amount, word = amounts[side].get(name), _WORDS[side]
                if amount is None and side == sides[0] and not is_partial:
                    yield side, name, bound, f"{subject} has no `{name}` {word}, and {allows}", f"set `{side}.{name}`"
                    break
                if amount is not None and (amount < edge if key == "min" else amount > edge):
                    message = f"{subject} has a `{name}` {word} of {show_amount(name, amount)}, and {allows}"
                    yield side, name, bound, message, f"set `{side}.{name}` to at {extreme} {bound.text}"
                    break
    for name, bound in _quantities(item["maxLimitRequestRatio"]).items():
        request, limit = amounts["requests"].get(name), amounts["limits"].get(name)
        allows = f"{title} allows a limit of at most {bound.text} times the request"
        if is_partial and None in (request, limit):
            continue
        if not request or not limit:
            side = "limits" if request else "requests"
            yield side, name, bound, f"{subject} has no `{name}` {_WORDS[side]}, and {allows}", f"set `{side}.{name}`"
        elif limit * 1000 > request * thousandths(bound.text):
            has = f"a `{name}` limit of {show_amount(name, limit)} and a request of {show_amount(name, request)}"
            yield "limits", name, bound, f"{subject} has {has}, and {allows}", "bring the two closer together"


def _invalid_with_defaults(incoming: AdmissionRequest, containers: Sequence[Node]) -> Iterator[Finding]:
    """What is valid as written may not be once defaults are filled in."""
    sizes = incoming.sizes
    for index, container in enumerate(containers):
        for name, limit in sizes.stated["limits"][index].items():
            if sizes.is_own(index, limit):
                continue
            also, request = [("the default is set", limit)], sizes.stated["requests"][index].get(name, ABSENT)
            if sizes.is_own(index, request) and thousandths(request.text) > thousandths(limit.text):
                message = f"this `{name}` request, {request.text}, is above the namespace's default limit, {limit.text}"
                finding = LIMIT_RANGE.error(request, message, help=f"set `limits.{name}` as well", also=also)
                yield incoming.about_container(finding, container)
            own = sizes.own["limits"][name]
            is_init = index < len(incoming.spec["initContainers"].items)
            if own.is_set and not is_init and thousandths(limit.text) > thousandths(own.text):
                message = f"the pod's `{name}` limit is below the default that its containers get, {limit.text}"
                help = f"set `limits.{name}` on each container"
                yield LIMIT_RANGE.error(own, message, help=help, also=also, role=incoming.pod.role)
    for name, amount in sizes.own_requests.items():
        nodes = [(index, each[name]) for index, each in enumerate(sizes.stated["requests"]) if name in each]
        given = [node for index, node in nodes if not sizes.is_own(index, node)]
        if given and sizes.of_containers["requests"][name] > amount:
            message = f"the pod requests less `{name}` than its containers do, once they have the namespace's defaults"
            at, help = sizes.own["requests"][name] or sizes.own["limits"][name], f"set `requests.{name}` on each one"
            yield LIMIT_RANGE.error(at, message, help=help, also=[("the default is set", given[0])])
