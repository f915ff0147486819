import html
import importlib.util
import re
import sys

import pytest
from support import ROOT, python, run

import isobit
from isobit._adapters import ADAPTERS

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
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
    rows = re.findall(r"^\| \[(.*?)\].* \| (.*) \| (\d[\d. to]*) \|$", PAGES[0].read_text(), re.M)
    chart = html.unescape((ROOT / "docs" / "speed.svg").read_text())
    assert len(rows) == chart.count("\N{MULTIPLICATION SIGN}") > 0
    for work, peer, figures in rows:
        label = f"{figures} \N{MULTIPLICATION SIGN} {peer}"
        assert work in chart and label in chart, "run tools/speed_chart.py"
