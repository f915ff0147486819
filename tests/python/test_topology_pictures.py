"""The plots, the dashboard in a real browser, and the worked example."""

import html
import json
import re
import sys

import numpy as np
import pytest
from support import ROOT, python, run

from isobit import topology

SQUARE = [[0, 0], [0, 1], [1, 0], [1, 1]]


@pytest.fixture
def axes(need_module):
    return need_module("matplotlib.figure").Figure().subplots()


def test_the_diagram_shows_every_bar(axes):
    topology.plot_diagram(topology.rips(SQUARE), axes)
    h0, h1 = (dots.get_offsets().tolist() for dots in axes.collections)
    assert h0[:3] == [[0, 1]] * 3 and np.sqrt(2) < h0[3][1] < axes.get_ylim()[1]
    assert h1 == [[1, np.sqrt(2)]]


def test_the_barcode_keeps_the_longest_bars(axes):
    topology.plot_barcode([[[0, 1], [0, 3], [1, 3]], []], axes, max_bars=2)
    assert [line[:, 0].tolist() for line in axes.collections[0].get_segments()] == [[0, 3], [1, 3]]
    assert axes.get_legend().get_texts()[0].get_text() == "H0: 2 longest of 3"


@pytest.mark.parametrize("plot", [topology.plot_diagram, topology.plot_barcode])
def test_negative_scales_are_drawn_as_when_shifted(axes, plot):
    bars, places = np.array([[-9, np.inf], [-8, -5]]), []
    for shift in (0, 9):
        axes.clear()
        drawn = plot([bars + shift], axes).collections[0]
        points = (
            drawn.get_offsets()
            if plot is topology.plot_diagram
            else np.vstack(drawn.get_segments())
        )
        places.append(axes.transLimits.transform(points))
    np.testing.assert_allclose(*places)
    assert ((places[0] > 0) & (places[0] < 1)).all()

    page, shifted = (topology.dashboard([bars + shift]) for shift in (0, 9))
    shapes = r' (?:c[xy]|[xy][12]?)="[^"]*"'
    assert re.findall(shapes, page) == re.findall(shapes, shifted) != []
    assert 'min="-9.0" max="-5.0"' in page


def test_pictures_stop_at_the_threshold(axes):
    barcode = topology.rips(SQUARE, threshold=1.25)
    assert topology.plot_barcode(barcode, axes).collections[1].get_segments()[0][:, 0].tolist() == [
        1,
        1.25,
    ]
    assert [text.get_text() for text in topology.plot_diagram(barcode, axes).texts] == ["> 1.25"]
    page = topology.dashboard(barcode, points=SQUARE)
    assert 'max="1.25"' in page and "Components at 1.25" in page and "∞" not in page


def test_the_dashboard_diagnoses_a_threshold_that_cut_no_bar():
    barcode = topology.rips(SQUARE, threshold=7)
    assert barcode.complete and "Components at 7" in topology.dashboard(barcode, points=SQUARE)


def test_a_matching_joins_bars_to_each_other_and_to_the_diagonal(axes):
    a, b = [[0, 4], [1, 2]], [[0.25, 4]]
    _, _, lines, longest = topology.plot_matching(a, b, ax=axes).collections
    segments = [[[0, 4], [0.25, 4]], [[1, 2], [1.5, 1.5]]]
    assert np.array(lines.get_segments()).tolist() == segments
    assert np.array(longest.get_segments()).tolist() == segments[1:]
    with pytest.raises(ValueError, match="not one between these"):
        topology.plot_matching(b, a, topology.bottleneck(a, b, matching=True), axes)
    assert topology.plot_matching([], [], ax=axes).get_title() == "distance 0"


def test_the_mapper_graph_of_a_circle_is_drawn_round(axes):
    x = np.c_[np.cos(np.arange(200) * np.pi / 100), np.sin(np.arange(200) * np.pi / 100)]
    graph = topology.mapper_graph(x, x[:, 0])
    lines, nodes = topology.plot_mapper(graph, x[:, 0], axes).collections
    places = nodes.get_offsets()
    radii = np.hypot(*(places - places.mean(axis=0)).T)
    assert len(lines.get_segments()) == len(places) == 18 and radii.min() > 0.9 * radii.max()
    assert nodes.get_array().tolist() == [x[points, 0].mean() for points in graph.members]
    assert topology.plot_mapper(topology.mapper_graph([], []), ax=axes) is axes


def test_superlevel_bars_are_drawn_with_their_own_values(axes):
    topology.plot_diagram(topology.cubical([3, 1, 2], superlevel=True), axes)
    birth = axes.collections[0].get_offsets()[0, 0]
    assert axes.xaxis.get_major_formatter()(birth) == "3"


def test_a_failed_write_leaves_the_old_page(tmp_path):
    page = tmp_path / "page.html"
    page.write_text("old")
    code = f"""
import resource
from isobit import topology
resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
topology.dashboard([], {str(page)!r})
"""
    assert f"File too large: '{page}'" in python(code, status=1).stderr
    assert page.read_text() == "old" and list(tmp_path.iterdir()) == [page]


def test_a_page_goes_through_links_and_streams(tmp_path):
    page, link = tmp_path / "page.html", tmp_path / "link.html"
    page.touch(0o640)
    link.symlink_to(page)
    text = topology.dashboard([], link)
    assert (
        page.read_text("utf-8") == text
        and link.is_symlink()
        and page.stat().st_mode & 0o777 == 0o640
    )
    with page.open("ab") as log:
        topology.dashboard([], f"/dev/fd/{log.fileno()}")
    assert page.read_text("utf-8") == 2 * text


@pytest.mark.parametrize("count", [0, 1, 3])
def test_a_cloud_with_nothing_to_show(axes, count):
    x = np.zeros((count, 2))
    barcode = topology.rips(x)
    assert topology.plot_barcode(barcode, topology.plot_diagram(barcode, axes)) is axes
    assert not re.search(r"\bnan\b", topology.dashboard(barcode, points=x))


# Added to the page: works its controls as a user would, and leaves what it saw in the document.
PROBE = """<script>
const all = selector => [...document.querySelectorAll(selector)];
const seen = {betti: [], title: document.querySelector("h1").textContent, ran: "ran" in window};
for (const scale of [0.5, 1.2]) {
  slider.value = scale;
  slider.dispatchEvent(new Event("input", {bubbles: true}));
  seen.betti.push(all("[id^=betti]").map(output => Number(output.value)));
}
seen.alive = all("circle[data-bar]:not(.faded)").length;
switches[0].click();
seen.drawn = all("circle[data-bar]").filter(dot => dot.getBoundingClientRect().width).length;
seen.labels = all(".point title").map(title => title.textContent);
seen.outside = all("[src], [href]").length + performance.getEntriesByType("resource").length;
document.body.textContent = "SEEN" + JSON.stringify(seen);
</script>"""


def test_the_dashboard_works_in_a_browser_and_labels_stay_text(need_program, tmp_path):
    title = "</title><script>ran = 1</script> $bars"
    labels = ["</title></svg><img src=x onerror='ran = 1'>", '"&amp;', "ångström", "<!--"]
    page = tmp_path / "page.html"
    text = topology.dashboard(
        topology.rips(SQUARE), page, title=title, points=SQUARE, labels=labels
    )
    assert page.read_text(encoding="utf-8") == text
    page.write_text(text + PROBE, encoding="utf-8")
    flags = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage", "--dump-dom"]
    flags += ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    dom = run(need_program("chromium"), *flags, f"--user-data-dir={tmp_path}", page.as_uri()).stdout
    assert json.loads(html.unescape(re.search(r"SEEN(.*)</body>", dom)[1])) == {
        "betti": [[4, 0], [1, 1]],
        "title": title,
        "ran": False,
        "alive": 2,
        "drawn": 1,
        "labels": labels,
        "outside": 0,
    }


def test_the_worked_example_finds_one_loop(need_module, tmp_path):
    need_module("matplotlib")
    output = run(sys.executable, ROOT / "examples" / "patches.py", cwd=tmp_path).stdout
    longest, second = map(float, re.search(r"loops live for (\S+) and (\S+)", output).groups())
    assert longest > 4 * second
    assert {path.name for path in tmp_path.iterdir()} == {"patches.png", "patches.html"}


def test_the_barcodes_legend_covers_no_bar(axes):
    bars = [[0, np.inf]] + [[0, 1]] * 9 + [[8, 9]] * 30
    topology.plot_barcode([bars], axes)
    axes.figure.draw_without_rendering()
    legend = axes.get_legend().get_window_extent()
    for bar in axes.collections[0].get_paths():
        assert not axes.transData.transform_path(bar).intersects_bbox(legend, filled=False)
