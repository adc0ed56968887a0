"""Builds the manual as a site in build/manual/site/, with Zensical, and fails on a broken link. `make docs` runs it.

The pages are written to be read as files, so they link to files outside docs/ too. Each of those becomes a page under
repository/. The navigation is docs/index.md: a section for each of its headings, with the pages that its tables link.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# Code comes first, so that what looks like a link inside it is passed over.
LINK = re.compile(r"(?P<ticks>`+)(?s:.*?)(?P=ticks)|\]\((?!\w+:)(?P<file>[^\s)#]+)")
SETTINGS = {
    "site_name": "kubeply",
    "use_directory_urls": False,
    "theme": {
        "font": False,  # or else each page would fetch one from the web
        "features": ["content.code.copy", "navigation.footer", "navigation.sections", "navigation.tabs"],
    },
    "markdown_extensions": [
        "pymdownx.highlight",
        "pymdownx.superfences",
        # The same anchors as on GitHub.
        {"toc": {"permalink": True, "slugify": {"object": "pymdownx.slugs.slugify", "kwds": {"case": "lower"}}}},
    ],
}


def navigation(index: str) -> list[dict[str, object]]:
    parts: list[dict[str, object]] = []
    for title, text in re.findall(r"(?ms)^## (.+?)$(.*?)(?=^## |\Z)", index):
        pages: list[object] = [] if parts else [{"Contents": "index.md"}]
        for cell in re.findall(r"(?m)^\| (.+?) \|", text):
            pages += [{name: file} for name, file in re.findall(r"\[(.+?)\]\(([\w/-]+\.md)\)", cell)]
        parts.append({title: pages})
    return parts


def place(path: Path, root: Path) -> Path:
    """Where a file or folder of the repository lies among the site's sources."""
    if path.is_relative_to(root / "docs"):
        return path.relative_to(root / "docs")
    # The generator passes over hidden folders, and takes a README for its folder's index.
    parts = [part.lstrip(".").lower() for part in path.relative_to(root).parts]
    return Path("repository", *parts[:-1], parts[-1].replace(".", "-") + ".md")


def as_markdown(path: Path, root: Path) -> str:
    if path.suffix == ".md":
        return path.read_text(encoding="utf-8")
    heading = f"---\nsearch: {{exclude: true}}\n---\n# {path.relative_to(root).as_posix()}\n\n"
    if path.is_dir():
        files = sorted(each for each in path.rglob("*") if each.is_file() and "__pycache__" not in each.parts)
        return heading + "".join(f"- [`{each.relative_to(path)}`]({each.relative_to(path.parent)})\n" for each in files)
    return f"{heading}`````{path.suffix.lstrip('.')}\n{path.read_text(encoding='utf-8').rstrip()}\n`````\n"


def stage(page: Path, root: Path, sources: Path) -> None:
    """Writes a page, and each that it links to."""
    staged = sources / place(page, root)
    if staged.exists():
        return
    staged.parent.mkdir(parents=True, exist_ok=True)
    staged.touch()  # pages link to each other

    def follow(found: re.Match[str]) -> str:
        if found["ticks"]:
            # In a table, GitHub needs a pipe in code escaped, and Python-Markdown would show the backslash.
            in_table = found.string.startswith("|", found.string.rfind("\n", 0, found.start()) + 1)
            return found[0].replace("\\|", "|") if in_table else found[0]
        if not (target := (page.parent / found["file"]).resolve()).exists():
            sys.exit(f"{page.relative_to(root)}: the link to {found['file']} is broken")  # Zensical checks only pages
        stage(target, root, sources)
        return "](" + os.path.relpath(sources / place(target, root), staged.parent)

    if staged.suffix == ".md":
        staged.write_text(LINK.sub(follow, as_markdown(page, root)), encoding="utf-8")
    else:
        shutil.copyfile(page, staged)


def build(root: Path) -> int:
    folder = root / "build/manual"
    shutil.rmtree(folder, ignore_errors=True)
    for page in (root / "docs").rglob("*.md"):
        stage(page, root, folder / "docs")
    settings = SETTINGS | {"nav": navigation((root / "docs/index.md").read_text(encoding="utf-8"))}
    (folder / "mkdocs.yml").write_text(json.dumps(settings), encoding="utf-8")
    return subprocess.run([sys.executable, "-m", "zensical", "build", "--strict"], cwd=folder).returncode


if __name__ == "__main__":
    sys.exit(build(ROOT) or print("To read it: python3 -m http.server --bind 127.0.0.1 --directory build/manual/site"))
