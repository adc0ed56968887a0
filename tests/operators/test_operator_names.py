"""What kubeply knows of an operator stays in that operator's package."""

import ast
import re
from pathlib import Path

import kubeply
from kubeply.kube.kinds import BUILT_IN_KINDS
from kubeply.operators import OPERATORS

PACKAGE = Path(kubeply.__file__).parent


def strings_in_code(source):
    """Docstrings and the descriptions of codes are prose."""
    tree = ast.parse(source)
    prose = [
        node
        for node in ast.walk(tree)
        if (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))
        or (isinstance(node, ast.Call) and getattr(node.func, "id", "") == "Code")
    ]
    skipped = {inner for node in prose for inner in ast.walk(node)}
    constants = (node for node in ast.walk(tree) if isinstance(node, ast.Constant) and node not in skipped)
    return [node.value for node in constants if isinstance(node.value, str)]


def names_in(source):
    groups = {group for offer in OPERATORS for group in (*offer.groups, *offer.marks)}
    groups.remove("scheduling.k8s.io")  # Volcano reads an annotation of it, but the group is Kubernetes' own
    kinds = {kind.name for offer in OPERATORS for kind in offer.load().kinds} - {kind.name for kind in BUILT_IN_KINDS}
    kinds |= {"ClusterQueue", "LocalQueue", "ResourceFlavor"}
    pattern = re.compile(rf"\b(?:{'|'.join(map(re.escape, groups | kinds))})\b|^Application$")
    return {name for text in strings_in_code(source) for name in pattern.findall(text.replace("\\.", "."))}


def test_names_are_found_in_code_and_not_in_prose():
    source = '"""A TFJob."""\nx = "RayJob", "Application", r"argoproj\\.io/hook", "Job"  # JobSet\n'
    assert names_in(source) == {"RayJob", "Application", "argoproj.io"}


def test_at_most_three_files_outside_operators_name_one():
    outside = (path for path in PACKAGE.rglob("*.py") if not path.is_relative_to(PACKAGE / "operators"))
    naming = {str(path.relative_to(PACKAGE)): names for path in outside if (names := names_in(path.read_text()))}
    assert len(naming) <= 3, naming
