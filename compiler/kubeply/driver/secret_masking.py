"""Takes out of a diagnostic the values that reach a Secret from elsewhere, such as its vars."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from kubeply.core.diagnostics import Diagnostic
from kubeply.driver.secret_values import Secrets
from kubeply.driver.secrets import HIDDEN, TELLING, masked, up_to_key


def without_values(diagnostic: Diagnostic, secrets: Secrets, unreadable: Sequence[str] = ()) -> Diagnostic:
    """`unreadable` are the texts of files with no structure to go by."""
    if not secrets:
        return diagnostic
    every = [secrets, secrets.below] if secrets.below else [secrets]
    line, column = diagnostic.source_line, secrets.column(f"{diagnostic.file}:{diagnostic.line}")
    others = [diagnostic.file, *(note.rpartition(" at ")[2] for note in diagnostic.notes)]
    is_involved = column is not None or any(secrets.column(place) is not None for place in others)
    names = {key for each in every for path in each.vars for key in path[-1:]}
    texts = []
    if (slip := diagnostic.replacement.rpartition(".")[2]) and slip in names:
        names.add("[\\w-]+")  # a var that only just misses one of them
        column = column or diagnostic.column
    else:
        names = set(map(re.escape, names))
    is_unparsed = diagnostic.code in ("yaml-syntax", "duplicate-key") or diagnostic.file.startswith("--")
    if names and (is_unparsed or column is not None):
        key = rf"""(?<![\w-])(?:{"|".join(sorted(names))})["'\]]*\s*[:=]"""
        if match := re.search(key, line, re.IGNORECASE):
            column = min(match.start() + 1, column or len(line))
            value = line[match.end() :].strip()
            texts = [value, *re.split(r"[\s,{}\[\]\"']+", value.lstrip("*&"))]
        elif any(line.lower() in _continued(text, key) for text in unreadable):
            column, texts = 0, line.split()
    is_drift = diagnostic.code == "stale-golden"
    if column is None and not is_involved and not is_drift:
        return diagnostic
    texts += (text for each in every for text in each.texts if not is_drift or _stands_in(text, diagnostic))
    if column is not None:
        line = _up_to_value(line, column) if column and diagnostic.column <= column else ""

    def mask(words: str) -> str:
        if is_involved:  # a value that was cut short, or worked out from one, is not found by its text
            words = re.sub(r"`[^`]{40,}\.\.\.`", HIDDEN, words)
            words = re.sub(r"(?<=, not )`[^`]*`$", HIDDEN, words) if column is not None else words
        return masked(words, [text for text in texts if text])

    notes = (_var_note(note, secrets) or mask(note) for note in diagnostic.notes)
    notes = (_with_old_values_hidden(_without_short(note, every)) if is_drift else note for note in notes)
    help = diagnostic.help if slip and texts and diagnostic.code != "param" else mask(diagnostic.help)
    return replace(
        diagnostic,
        source_line=line,
        message=mask(diagnostic.message),
        help=help,
        notes=tuple(notes),
        replacement=diagnostic.replacement if help == diagnostic.help else "",
    )


def _var_note(note: str, secrets: Secrets) -> str:
    found = re.fullmatch(r"(?s)(`vars[^`]*` is )`.*`(, set at (.*))", note)
    return f"{found[1]}{HIDDEN}{found[2]}" if found and secrets.column(found[3]) is not None else ""


def _without_short(difference: str, every: Sequence[Secrets]) -> str:
    """A short text stands inside others by chance, so it counts only as a whole word, in a line that changes."""

    def hidden(word: re.Match[str]) -> str:
        return HIDDEN if any(word[0] in each.texts for each in every) else word[0]

    return re.sub(r"(?m)^[-+].*", lambda line: re.sub(r"\w{3,}", hidden, line[0]), difference)


def _stands_in(text: str, diagnostic: Diagnostic) -> bool:
    return len(text) >= TELLING and any(text in note for note in diagnostic.notes)


def _with_old_values_hidden(difference: str) -> str:
    """The sources no longer hold the value that a secret replaces, so it is found by the start of its line."""
    starts = {line[1:].partition(HIDDEN)[0] for line in difference.split("\n") if line[:1] == "+" and HIDDEN in line}
    for start in sorted(filter(str.strip, starts), key=len):
        difference = re.sub(rf"(?m)^(-{re.escape(start)}).*", rf"\1{HIDDEN}", difference)
    return difference


def _up_to_value(line: str, column: int) -> str:
    setting = re.match(r"[^\s=:]+=", line)
    return setting[0] + HIDDEN if setting else up_to_key(line, column)


def _continued(text: str, key: str) -> Iterator[str]:
    """The lines that stand below such a key, and further in."""
    depth = None
    for line in text.split("\n"):
        indent = len(line) - len(line.lstrip())
        if depth is not None and (indent > depth or not line.strip()):
            yield line
        else:
            depth = indent if re.search(key, line, re.IGNORECASE) else None
