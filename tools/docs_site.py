"""MkDocs hooks. The pages are written to be read in a checkout, and these make a site of them.

The README becomes the home page, each public module gets a page of its docstrings, and each source
file or folder that a page links to gets a page too, so that the site needs no other host.
"""

# mypy: disable-error-code="import-not-found"
import posixpath
import re
from pathlib import Path
from typing import Any

from mkdocs.exceptions import PluginError
from mkdocs.structure.files import File, InclusionLevel

ROOT = Path(__file__).parents[1]
LINK = re.compile(r"(?<=\]\()(?!https?:)[^)#\s]+")
LANGUAGES = {".c": "c", ".h": "c", ".py": "python"}
UNSEARCHED = "---\nsearch:\n  exclude: true\n---\n\n"


def public_modules() -> list[str]:
    package = ROOT / "python" / "isobit"
    names = [it.stem for it in package.glob("[!_]*.py")]
    names += [it.parent.name for it in package.glob("[!_]*/__init__.py")]
    return ["isobit", *(f"isobit.{name}" for name in sorted(names))]


def page_of(path: str) -> str:
    """Where the site has a file or folder of the repository."""
    if path == "README.md":
        return "index.md"
    return path.removeprefix("docs/") if path.startswith("docs/") else f"source/{path}.md"


def targets(path: Path) -> list[str]:
    """What a page links to, from the repository's root."""
    folder = path.parent.relative_to(ROOT).as_posix()
    return [posixpath.normpath(f"{folder}/{it}") for it in LINK.findall(path.read_text())]


def source_page(path: str) -> str:
    source = ROOT / path
    if source.is_dir():
        names = sorted(it.name + "/" * it.is_dir() for it in source.glob("[!_.]*"))
        body = "This folder of the source has:\n\n" + "".join(f"- `{it}`\n" for it in names)
    elif source.is_file():
        body = f"````{LANGUAGES.get(source.suffix, 'text')}\n{source.read_text()}````\n"
    else:
        raise PluginError(f"a page links to {path}, which does not exist")
    return f"{UNSEARCHED}# `{path}`\n\n{body}"


def on_files(files: Any, config: Any) -> Any:
    readme = ROOT / "README.md"
    files.append(File.generated(config, "index.md", content=readme.read_text()))
    for module in public_modules():
        files.append(File.generated(config, f"api/{module}.md", content=f"::: {module}\n"))
    linked = {it for page in (readme, *ROOT.glob("docs/*.md")) for it in targets(page)}
    for path in sorted(linked):
        if (page := page_of(path)).startswith("source/"):
            content, unlisted = source_page(path), InclusionLevel.NOT_IN_NAV
            files.append(File.generated(config, page, content=content, inclusion=unlisted))
    return files


def on_page_markdown(markdown: str, page: Any, **_: Any) -> str:
    name = page.file.src_uri
    if "/" in name:
        return markdown
    folder = "." if name == "index.md" else "docs"
    markdown = LINK.sub(lambda it: page_of(posixpath.normpath(f"{folder}/{it[0]}")), markdown)
    if name == "api.md":
        markdown = re.sub(r"^\| `(isobit[.\w]*)`", r"| [`\1`](api/\1.md)", markdown, flags=re.M)
    return markdown.replace("<details>", '<details markdown="1">')


def on_page_content(html: str, **_: Any) -> str:
    """In a table's code, `\\|` stands for a bar, as it does on GitHub."""
    return re.sub(r"<td>.*</td>", lambda cell: cell[0].replace("\\|", "|"), html)
