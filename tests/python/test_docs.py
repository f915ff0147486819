import html
import importlib.util
import platform
import re
import sys

import pytest
from interfaces import MODULES, python_names
from support import COMMAND, ROOT, python, run
from torch_support import PYTORCHS_WARNINGS

import isobit
from isobit._adapters import ADAPTERS

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
README = PAGES[0].read_text()
EXAMPLES = [
    pytest.param(code, id=page.name)
    for page in PAGES
    for code in re.findall(r"```python\n(.*?)```", page.read_text(), flags=re.S)
]


@pytest.mark.parametrize("code", EXAMPLES)
def test_examples_run(code, tmp_path, need, request):
    optional = {module for adapter in ADAPTERS.values() for module in adapter.modules}
    for module in sorted(optional & set(re.findall(r"^(?:import|from) (\w+)", code, flags=re.M))):
        need(importlib.util.find_spec(module), module)
    on_gpu = "isobit.cuda" in code
    python(code, cwd=tmp_path, env=request.getfixturevalue("gpu_variables") if on_gpu else None)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / (target or page.name)
        assert linked.exists()
        headings = re.findall(r"^#+ (.*)", linked.read_text(), flags=re.M) if anchor else []
        slugs = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
        assert not anchor or anchor in slugs


def test_the_backend_table_is_what_the_manifests_say():
    run(sys.executable, ROOT / "tools" / "backend_table.py", "--check")
    for backend in isobit.backends().values():
        program, *arguments = backend.verification.split()
        assert program == "isobit" or list(ROOT.glob(arguments[0]))


def test_the_chart_shows_the_readmes_figures():
    rows = re.findall(r"^\| \[(.*?)\].* \| (.*) \| (\d[\d. to]*) \|$", README, re.M)
    chart = html.unescape((ROOT / "docs" / "speed.svg").read_text())
    assert len(rows) == chart.count("\N{MULTIPLICATION SIGN}") > 0
    for work, peer, figures in rows:
        label = f"{figures} \N{MULTIPLICATION SIGN} {peer}"
        assert work in chart and label in chart, "run tools/speed_chart.py"


@pytest.mark.linux
@pytest.mark.skipif(platform.machine() != "x86_64", reason="the README's answer is from x86-64")
def test_the_readme_shows_what_its_script_prints_under_exec():
    script, answer = re.findall(r"^\$ isobit exec -- python (.*)\n(.*\n)", README, re.M)[0]
    assert run(COMMAND, "exec", "--", sys.executable, ROOT / script).stdout == answer


def test_the_readme_lists_every_page():
    listed = re.findall(r"^\| \[.*?\]\(docs/(.*?)\)", README.split("\n## Docs\n")[1], re.M)
    assert sorted(listed) == [page.name for page in PAGES[1:]]


def test_the_api_page_lists_every_module():
    listed = re.findall(r"^\| `(isobit.*?)`", (ROOT / "docs" / "api.md").read_text(), re.M)
    assert listed == MODULES


@pytest.fixture(scope="module")
def site(need, tmp_path_factory):
    need(importlib.util.find_spec("mkdocstrings"), "the docs extra")
    folder = tmp_path_factory.mktemp("site")
    run(sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", folder, cwd=ROOT)
    return folder


def public_names(module):
    """Those that a release promises to keep, but modules, and the methods of frameworks."""
    names = {re.match(r"[\w.]+", line)[0] for line in python_names(module)} - set(MODULES)
    frameworks = "__", ".forward", ".extra_repr", ".set_fit_request"
    names = {it for it in names if not it.endswith(frameworks)}
    return sorted(names | ({"isobit.min"} if module == "isobit" else set()))


@PYTORCHS_WARNINGS
@pytest.mark.parametrize("module", MODULES)
def test_the_api_reference_describes_every_public_name(module, site, need_module):
    if module in ("isobit.torch", "isobit.tensorflow"):
        need_module(module.removeprefix("isobit."))
    page = (site / "api" / f"{module}.html").read_text()
    parts = re.split(r'<h\d id="([\w.]+)"', page)
    entries = dict(zip(parts[1::2], parts[2::2], strict=True))

    def is_described(name):
        owner, member = name.rsplit(".", 1)
        attributes = re.findall("<p>Attributes: .*", entries.get(owner, ""))
        return "<p>" in entries.get(name, "") or f"<code>{member}</code>" in "".join(attributes)

    assert [name for name in public_names(module) if not is_described(name)] == []
    assert not re.search("<(em|strong)>", page), "put formulas with * or _ in backquotes"


def test_the_site_loads_nothing_from_another_host(site):
    for page in site.rglob("*.html"):
        assert not re.findall(r'<(?:script|link|img)[^>]*="(?:https?:)?//.*?"', page.read_text())
