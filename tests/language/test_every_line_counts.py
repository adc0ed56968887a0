"""The law: misspell or change any one key or scalar of a Task, of an override that names one task, or of a `--set`.
Then the manifests change, or a diagnostic is given.

KUBEPLY_SLIPS multiplies how many slips are tried.
"""

import os
import re
import shutil
from pathlib import Path
from random import Random

import pytest

import kubeply
from support.slips import generated, misspelt, slips_in

EFFORT = int(os.environ.get("KUBEPLY_SLIPS", "1"))
EXAMPLE = Path(__file__).parents[2] / "profiles"
# What may change with no effect and no word, by a pattern for the slip's description.
EXCEPTIONS = {
    r"--set objects=.* of .*\$patch.: .delete": "a later setting deletes the object, as a higher layer may",
}


def result_of(root, tasks=None, settings=()):
    try:
        compilation = kubeply.Project(root, jobs=1).compile(tasks, settings=settings)
    except kubeply.KubeplyError as error:
        return None, {(each.code, each.line, each.message) for each in error.diagnostics}
    files = [(each.path, each.text) for each in (compilation.renderings if tasks else compilation.files)]
    return files, {(each.code, each.line, each.message) for each in compilation.diagnostics}


def unexcused(silent):
    return [each for each in silent if not any(re.search(pattern, each) for pattern in EXCEPTIONS)]


def test_in_the_example_platform(tmp_path):
    shutil.copytree(EXAMPLE, tmp_path / "profiles")
    random, before = Random(1), result_of(tmp_path)
    assert before[0] and not before[1]
    files = [path for path in sorted((tmp_path / "profiles").rglob("*.yaml")) if "/_" not in path.as_posix()]
    slips = [(path, slip) for path in files for slip in slips_in(path.read_text(), random)]
    assert len(slips) > 500

    def is_silent(path, changed):
        text, name = path.read_text(), path.relative_to(tmp_path).as_posix()
        own = [each for each in before[0] if f" from {name}." in each[1].partition("\n")[0]]
        tasks = sorted({Path(golden).stem for golden, _ in own})
        path.write_text(changed)
        # Most slips show in the file's own tasks, which are quicker to compile.
        is_same = (not tasks or result_of(tmp_path, tasks) == (own, set())) and result_of(tmp_path) == before
        path.write_text(text)
        return is_same

    chosen = random.sample(slips, min(len(slips), 12 * EFFORT))
    for path in sorted({path for path, _ in chosen})[: 2 * EFFORT]:
        assert is_silent(path, path.read_text() + "# A comment, to show that silence can be found.\n"), path
    assert unexcused(f"{path.name} {slip}" for path, slip in chosen if is_silent(path, slip.text)) == []


@pytest.mark.parametrize("place", ["task", "overlay", "setting"])
def test_in_generated_projects(tmp_path, place):
    path = tmp_path / "profiles/p.yaml"
    path.parent.mkdir()
    silent, tried = [], 0
    for seed in range(8 * EFFORT):
        random = Random(seed)
        text, settings = generated(random, place)
        path.write_text(text)
        if (before := result_of(tmp_path, settings=settings))[1]:
            continue  # its lines are at odds with each other, and it has been told so
        slips = [slip for slip in slips_in(text, random) if (place == "overlay") == (slip.path[0] == "overrides")]
        for slip in random.sample(slips, min(len(slips), 12)) if place != "setting" else ():
            path.write_text(slip.text)
            tried += 1
            silent += [f"{slip} in {text.splitlines()[-3 if place == 'overlay' else -1]}"] * (
                result_of(tmp_path) == before
            )
        for index, setting in enumerate(settings):
            for word in re.finditer(r"[\w$-]+", setting):
                new = setting[: word.start()] + (misspelt(word[0], random) or "x") + setting[word.end() :]
                tried += 1
                if result_of(tmp_path, settings=[*settings[:index], new, *settings[index + 1 :]]) == before:
                    silent.append(f"--set {new} of {settings}")
    assert tried > 40
    assert unexcused(silent) == []
