"""Draws docs/speed.svg from the table of ratios in the README."""

import re
from pathlib import Path

import matplotlib.pyplot as plt

ROOT = Path(__file__).parents[1]
ROW = re.compile(r"^\| \[(.*?)\]\(.*?\) \| (.*?) \| (([\d.]+)(?: to ([\d.]+))?) \|$", re.M)
TICKS = [0.1, 0.2, 0.5, 1, 2, 5, 10, 20]
GAIN, LOSS = ("#9ec5e8", "#2b6ca3"), ("#f0b39a", "#c0461b")  # the range, and its end nearer to 1


def main() -> None:
    rows = ROW.findall((ROOT / "README.md").read_text())
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "isobit", "font.size": 10})
    figure, axes = plt.subplots(figsize=(10, 0.32 * len(rows) + 0.8), layout="constrained")
    for line, (_, peer, figures, low, high) in enumerate(rows):
        least, most = float(low), float(high or low)
        gain, loss = (max(most, 1), max(least, 1)), (min(least, 1), min(most, 1))
        for end, color in zip(gain + loss, GAIN + LOSS, strict=True):
            if end != 1:
                axes.barh(line, end - 1, left=1, height=0.62, color=color)
        label = f"{figures} \N{MULTIPLICATION SIGN} {peer}"
        axes.text(max(most, 1) * 1.04, line, label, va="center")
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xscale("log")
    axes.set_xlim(0.06, 700)
    axes.set_xticks(TICKS, map(str, TICKS))
    axes.set_yticks(range(len(rows)), [work for work, *_ in rows])
    axes.minorticks_off()
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_xlabel("Times as fast as the peer, on one and two cores")
    figure.savefig(ROOT / "docs" / "speed.svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
