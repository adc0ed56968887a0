"""What a lock compares with: the same task, merged again without the layers above the lock's."""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy
from itertools import count

from kubeply.core.diagnostics import CompileError
from kubeply.core.fields import Match, follow
from kubeply.core.memory import memoize
from kubeply.core.nodes import ABSENT, Map, Node, Null, Scalar, with_field
from kubeply.kube.kinds import DEFAULT_CONTAINER
from kubeply.language.applied import default_namespace
from kubeply.language.documents.layers import Layer
from kubeply.language.documents.rule_syntax import Rule
from kubeply.language.evaluate.patches import Patches
from kubeply.language.evaluate.variables import merge_vars
from kubeply.language.finish import Finished, finish
from kubeply.language.finish.config_maps import generate_config_maps
from kubeply.language.merge.drafts import Draft
from kubeply.language.merge.pods import DraftPod
from kubeply.language.rules.fallback_fields import ACCOUNT, ACCOUNT_ALIAS
from kubeply.language.rules.subjects import Outcome
from kubeply.language.task_objects import Stack, merge_again, merge_generated

# Stands among the keys that a section mentions when it may change any field at all.
_EVERYTHING = "*"
_ANY_KEY = (frozenset([_EVERYTHING]),)
# Fields that can change with no mention of their own key, since finishing derives them from others.
_DERIVED = frozenset(["containers", "initContainers", "metadata", "name", "ports"])
# Other keys by which a field can be set.
_RELATED = {
    "command": ("wrapper",),
    "args": ("wrapper",),
    "image": ("images",),
    "env": ("configMaps", "wrapper"),
    "envFrom": ("configMaps",),
    "volumes": ("configMaps", "images"),
    ACCOUNT: (ACCOUNT_ALIAS,),
    ACCOUNT_ALIAS: (ACCOUNT,),
}


class Baselines:
    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome
        self.plan = outcome.plan
        self.ranks = dict(zip(self.plan.layers, count()))
        self._keys_above: dict[Layer, Sequence[frozenset[str]]] = {}
        self._stacks: dict[Layer, Stack] = {}
        self._finished: dict[tuple[Layer, Draft, bool], Finished] = {}

    def is_untouched(self, layer: Layer, rule: Rule) -> bool:
        """The usual case, told cheaply: no higher layer sets a var that matters or so much as names the field's key."""
        if (above := self._keys_above.get(layer)) is None:
            above = self._keys_above[layer] = self._named_above(layer)
        keys = _telltale_keys(rule)
        return bool(keys) and all(map(keys.isdisjoint, above))

    def _named_above(self, layer: Layer) -> Sequence[frozenset[str]]:
        """The keys that higher layers hold. `_EVERYTHING` is among them wherever that is not enough to go by."""
        plan, rank, has_other_pods = self.plan, self.ranks[layer], False
        for draft, _ in self.outcome.ruled:
            # Other keys set the fields of a pod with no template. In an unknown kind, a list round one is replaced.
            if draft.kind.layout.is_mapped or (draft.pods and not draft.kind.is_described):
                return _ANY_KEY
            if draft.pods and not draft.is_workload:
                has_other_pods = True
        # Companions are styled by other sections than the workload, since `when.type` sees their own kind.
        if (
            not plan.task.has_conveniences
            or plan.base.workloads
            or (has_other_pods and self.ranks[plan.platform[-1]] > rank)
            or self.shadowed(layer)
        ):
            return _ANY_KEY
        found = []
        for applied in reversed(plan.applied):
            if self.ranks[applied.layer] <= rank:
                break
            if applied.merge_rules or applied.patches.chart is not ABSENT:
                return _ANY_KEY
            found.append(keys := _keys_in(applied.patches))
            if has_other_pods and "containers" in keys:  # which may give a companion another main container
                return _ANY_KEY
        return found

    def shadowed(self, layer: Layer) -> dict[str, Node]:
        """The vars of this layer and those below to which a higher layer gives another value."""
        final = self.plan.variables
        if final is ABSENT:
            return {}
        own = self.plan.merged_vars(self.plan.layers[: self.ranks[layer] + 1])[0]
        return {name: node for name, node in own.fields.items() if final[name] is not node}

    def stack(self, layer: Layer) -> Stack:
        """This layer and those below, evaluated with their own vars wherever they define them."""
        if layer not in self._stacks:
            plan = self.plan
            layers = plan.layers[: self.ranks[layer] + 1]
            self._stacks[layer] = Stack(layers, plan.scope, [step for step in plan.applied if step.layer in layers])
            if (shadowed := self.shadowed(layer)) or plan.chart:
                final, own = plan.variables, Map(shadowed, plan.variables.origin)
                # The second try keeps what higher layers added inside a mapping, for expressions that need it.
                for variables in (Map({**final.fields, **shadowed}, final.origin), merge_vars(final, own)):
                    scope = plan.scope_for(variables)
                    try:
                        self._stacks[layer] = Stack(layers, scope, plan.apply(layers, scope, plan.type)[0])
                    except CompileError:
                        continue
                    if not scope.findings:
                        break
        return self._stacks[layer]

    def of(self, layer: Layer, final: Finished, same_pods: bool = True) -> Finished:
        """By default it is given the pods and containers that the object has at the end, so that each has a match."""
        key = layer, final.draft, same_pods
        if key not in self._finished:
            stack = self.stack(layer)
            draft = self._generated(stack, final) or merge_again(self.plan, stack, final.draft, same_pods)
            for pod in draft.pods if same_pods else ():
                _restore_containers(pod, draft)
            # A ConfigMap that only a higher layer makes must not capture a reference that the lock holds.
            made = {name for step in stack.applied for name in step.patches.config_maps.fields}
            renames = {name: hashed for name, hashed in self.outcome.renames.items() if name in made}
            self._finished[key] = finish(draft, self.plan, default_namespace(stack.applied), renames, [])
        return self._finished[key]

    def _generated(self, stack: Stack, final: Finished) -> Draft | None:
        """For a ConfigMap of `configMaps` that these layers make too."""
        hashed = final.manifest["metadata"]["name"]
        for name in (name for name, its in self.outcome.renames.items() if its == hashed.text):
            plan = copy(self.plan)
            plan.applied = list(stack.applied)
            if manifest := generate_config_maps(plan, plan.documents.files, []).get(name):
                return merge_generated(plan, with_field(manifest, ("metadata", "name"), hashed), name, [])
        return None


def _restore_containers(pod: DraftPod, draft: Draft) -> None:
    """A baseline gets the final pod's containers, but must keep its own order, with the ones that it lacked last."""
    main = pod.main
    if ("containers", name := main["name"].text) not in pod.tracks:
        # The main container has taken the name of the one that replaced it, which so needs no other match.
        pod.containers = [each for each in pod.containers if each is main or each["name"].text != name]
    written = draft.first_pods.get(pod.site.slot) or pod.site.role.pod_in(follow(draft.node, pod.site.holder))
    first = pod.first if draft.is_workload else [each["name"].text for each in written["spec"]["containers"]]
    for key, containers in (("containers", pod.containers), ("initContainers", pod.init_containers)):
        own = dict.fromkeys([*(first if key == "containers" else ()), *(its for at, its in pod.tracks if at == key)])
        ranks = {each: rank for rank, each in enumerate(own)}
        containers.sort(key=lambda each: ranks.get(pod.site.main if each is main else each["name"].text, len(ranks)))
    pod.main_index = pod.containers.index(main)


@memoize
def _telltale_keys(rule: Rule) -> frozenset[str]:
    """Keys, one of which a section must hold to change the field. Empty where there is no such shortcut."""
    match rule.path:
        case ("container", "env" as key, Match("name", name), *_) | ("pod", "volumes" as key, Match("name", name), *_):
            return frozenset([_EVERYTHING, name, *_RELATED[key]])
        case ("pod", "containers", None, str(key), *_) | ("pod" | "container", str(key), *_) if key not in _DERIVED:
            return frozenset([_EVERYTHING, key, *_RELATED.get(key, ())])
    return frozenset()


@memoize
def _keys_in(patches: Patches) -> frozenset[str]:
    """Every key in a section, at any depth, and every item's name. Its `images` and `patches` are in its body."""
    keys: set[str] = set()
    pending = [patches.body, patches.workload, *patches.objects]
    for node in pending:
        if type(node) is Scalar:
            continue
        if type(node) is Map:
            keys.update(node.fields)
            pending += node.fields.values()
        elif type(node) is Null:
            keys.add(_EVERYTHING)
        else:
            pending += node.items
            for item in node.items:
                keys.add(item["name"].text)
    if "$patch" in keys or DEFAULT_CONTAINER in keys:
        keys.add(_EVERYTHING)
    return frozenset(keys)
