"""Draws docs/speed.svg from the table of ratios in the README."""

import re
from pathlib import Path

import matplotlib.pyplot as plt

ROOT = Path(__file__).parents[1]
ROW = re.compile(r"^\| \[(.*?)\]\(.*?\) \| (.*?) \| (([\d.]+)(?: to ([\d.]+))?) \|$", re.M)
TICKS = [1, 2, 5, 10, 20]


def main() -> None:
    rows = ROW.findall((ROOT / "README.md").read_text())
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "isobit", "font.size": 10})
    figure, axes = plt.subplots(figsize=(8.5, 0.32 * len(rows) + 0.8), layout="constrained")
    for line, (_, peer, figures, low, high) in enumerate(rows):
        end = float(high or low)
        axes.barh(line, end - 1, left=1, height=0.62, color="#9ec5e8")
        axes.barh(line, float(low) - 1, left=1, height=0.62, color="#2b6ca3")
        axes.text(end * 1.04, line, f"{figures} \N{MULTIPLICATION SIGN} {peer}", va="center")
    axes.set_xscale("log")
    axes.set_xlim(1, 300)
    axes.set_xticks(TICKS, map(str, TICKS))
    axes.set_yticks(range(len(rows)), [work for work, *_ in rows])
    axes.minorticks_off()
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_xlabel("Times as fast as the peer, on one and two cores of an Intel Ice Lake")
    figure.savefig(ROOT / "docs" / "speed.svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
