"""Editing a user's file in place."""

import pytest

from kubeply.syntax.editing import with_values

TAG, DIGEST = ("images", "a.io/web", "tag"), ("images", "a.io/web", "digest")
EDITS = {
    "a new key": ("a: 1 # é😀\n# end\n", {TAG: "2.1"}, 'a: 1 # é😀\nimages:\n  a.io/web: {tag: "2.1"}\n# end\n'),
    "no final line end": ("a: 1", {("b",): 2}, "a: 1\nb: 2"),
    "a blank key": ("images: # pins\nb: 1\n", {TAG: "2"}, 'images: # pins\n  a.io/web: {tag: "2"}\nb: 1\n'),
    "a blank leaf": ("a:  # c\nb:\t1\n", {("a",): "x"}, 'a: "x"  # c\nb:\t1\n'),
    "below a blank key": ("a:\n# c\n", {("b",): 1}, "a:\nb: 1\n# c\n"),
    "below a block scalar": ("a: |\n  x\n", {("b",): 1}, "a: |\n  x\nb: 1\n"),
    "an empty mapping": ("images: {}\n", {TAG: "2"}, 'images: {a.io/web: {tag: "2"}}\n'),
    "a plain value": ("é: 😀\nimages:\n    a.io/web:\n        tag: v1  # now\n", {TAG: "v2"}, None),
    "only the pure parser": ("é: {😀: a:1}\nimages: {a.io/web: {tag: v1}}\n", {TAG: "v2"}, None),
    "a number": ("images: {a.io/web: {tag: v1}}\n", {TAG: "1.10"}, 'images: {a.io/web: {tag: "1.10"}}\n'),
    "a swap in a line": (
        "images: {a.io/web: {digest: d}}\n", {DIGEST: None, TAG: "2"}, 'images: {a.io/web: {tag: "2"}}\n',
    ),
    "a swap in a block": (
        "images:\n  a.io/web:\n    digest: d\nb: 1\n",
        {DIGEST: None, TAG: "2"},
        'images:\n  a.io/web:\n    tag: "2"\nb: 1\n',
    ),
    "a removal beside a comment": ("a: 1\nb: 2 # why\n", {("b",): None}, "a: 1\n# why\n"),
    "nothing to do": ("a: '1'\n", {("a",): "1", DIGEST: None}, "a: '1'\n"),
    "one more item": ("a:\n- x # c\nb: 1\n", {("a",): ["x", "y"]}, 'a:\n- x # c\n- "y"\nb: 1\n'),
}  # fmt: skip


@pytest.mark.parametrize("name", EDITS)
@pytest.mark.parametrize(
    ("mark", "encoding", "line_end"),
    [("", "utf-8", "\n"), ("\ufeff", "utf-8", "\r\n"), ("\ufeff", "utf-16-be", "\r"), ("", "utf-32-le", "\n")],
)
def test_an_edit_changes_only_its_own_text(name, mark, encoding, line_end):
    before, values, after = EDITS[name]

    def saved(text):
        return f"{mark}a: 0\n---\n{mark}{text}".replace("\n", line_end).encode(encoding)

    assert with_values(saved(before), 3, values) == saved(after or before.replace("v1", "v2"))


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("images: &i {a.io/web: {tag: v1}}\nb: *i\n", {TAG: "v2"}),
        ("b: &i {c: 1}\nimages: *i\n", {TAG: "v2"}),
        ("a:\n- x # why\n- z\n", {("a",): ["y"]}),
        ("a: [\n", {("a",): 1}),
    ],
)
def test_an_edit_that_would_change_more_is_refused(text, values):
    assert with_values(text.encode(), 1, values) is None
