"""The C layers go one way: by what each file includes, and by the symbols that its object needs."""

import graphlib
import json
import re
import shlex
import shutil
from collections import defaultdict
from pathlib import Path

import pytest
from support import BUILD, ROOT, run

# A folder may use those of earlier layers, and those of its own as long as they form no cycle.
LAYERS = [
    {"include"},
    {"numerics"},
    {"runtime"},
    {
        "dense",
        "linalg",
        "maps",
        "rounded",
        "window",
        "quant",
        "attention",
        "tensor",
        "topology",
        "wave",
    },
    {"io"},
    {"graph", "model"},
    {"backends"},
    {"verify"},
    {"cli", "dropin", "torch", "exec"},
]
DEPTHS = {folder: depth for depth, layer in enumerate(LAYERS) for folder in layer}

# The one way to a backend: the runtime reads the lists that this file defines.
REGISTRY = "src/backends/registry.c"

INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([^">]+)[">]', re.M)


def folder_of(file):
    top, below, *_ = file.split("/")
    return below if top == "src" else top


def component_of(file):
    """Each backend counts by itself. The files directly in src/backends serve them all."""
    parts = file.split("/")
    return "/".join(parts[1:3]) if folder_of(file) == "backends" else folder_of(file)


def includes(root):
    """Triples of a file, the file that it includes, and the name that it uses for that."""
    files = [it for top in ("include", "src") for it in (root / top).rglob("*") if it.is_file()]
    for file in files:
        for name in INCLUDE.findall(file.read_text(errors="replace")):
            places = (place / name for place in (file.parent, root / "src", root / "include"))
            if found := next((it.resolve() for it in places if it.is_file()), None):
                yield str(file.relative_to(root)), str(found.relative_to(root)), name


def symbols(root, build, commands):
    """Triples of a file, the file that defines a symbol for its object, and that symbol."""
    sources = {}
    for entry in commands:
        words = shlex.split(entry["command"])
        output = Path(entry["directory"], words[words.index("-o") + 1]).resolve()
        file = Path(entry["file"]).resolve()
        if file.is_relative_to(root / "src") and output.is_relative_to(build / "src"):
            sources[str(output)] = str(file.relative_to(root))
    defined, needed = defaultdict(set), set()
    for line in run("nm", "-A", "-P", "-g", *sources).stdout.splitlines():
        output, _, symbol = line.rpartition(": ")
        name, kind = symbol.split()[:2]
        if kind in "Uwv":
            needed.add((sources[output], name))
        else:
            defined[name].add(sources[output])
    return [(user, owner, name) for user, name in needed for owner in defined[name]]


def faults(uses):
    found, used_by = set(), defaultdict(set)
    for user, owner, name in uses:
        above, below = folder_of(owner), folder_of(user)
        if unknown := {above, below} - set(DEPTHS):
            found |= {f"{it} is in no layer" for it in unknown}
        elif (below, owner) == ("runtime", REGISTRY):
            continue
        elif DEPTHS[above] > DEPTHS[below] or above == "backends" != below:
            found.add(f"{user} uses {name} of {owner}")
        elif component_of(user) != component_of(owner):
            used_by[component_of(user)].add(component_of(owner))
    try:
        graphlib.TopologicalSorter(used_by).prepare()
    except graphlib.CycleError as error:
        found.add(f"a cycle: {', '.join(sorted(set(error.args[1])))}")
    return sorted(found)


@pytest.fixture
def _binutils(need):
    need(shutil.which("nm") and shutil.which("cc"), "nm and a C compiler")


@pytest.mark.usefixtures("_binutils")
def test_the_layers_go_one_way():
    root = ROOT.resolve()
    commands = json.loads((BUILD / "compile_commands.json").read_text())
    by_name, by_symbol = list(includes(root)), symbols(root, BUILD.resolve(), commands)
    for uses in (by_name, by_symbol):  # neither reader has gone blind
        pairs = {(folder_of(user), folder_of(owner)) for user, owner, _ in uses}
        assert {("dense", "runtime"), ("backends", "wave"), ("cli", "verify")} <= pairs
    assert not faults(by_name + by_symbol), "\n".join(faults(by_name + by_symbol))


@pytest.mark.usefixtures("_binutils")
def test_linear_algebra_takes_no_rounding_from_the_system():
    """libm's functions, and the compiler's complex product and quotient, differ between systems."""
    objects = [it for it in (BUILD / "src").rglob("*.o") if "linalg" in it.parts]
    needed = set(run("nm", "-u", "-j", *objects).stdout.split())
    inexact = r"_*((mul|div)[sd]c3|c?(abs|hypot|exp|log|pow|a?(sin|cos|tan)h?)[\dmp]*f?|csqrtf?)"
    assert len(objects) > 100 and any("memcpy" in name for name in needed)
    assert not [name for name in needed if re.fullmatch(inexact, name)]


CALLS = "void g(void); void f(void) { g(); }"
DEFINES = "void g(void) {}"


@pytest.mark.usefixtures("_binutils")
@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"cli/a.c": CALLS, "dense/b.c": DEFINES}, None),
        ({"runtime/a.c": CALLS, "backends/registry.c": DEFINES}, None),
        ({"dense/a.h": '#include "cli/b.h"', "cli/b.h": ""}, "uses cli/b.h"),
        ({"dense/a.h": '#  include "../io/b.h"', "io/b.h": ""}, "of src/io/b.h"),
        ({"maps/a.h": "#include <backends/simd/b.h>", "backends/simd/b.h": ""}, "src/maps/a.h"),
        ({"runtime/a.c": CALLS, "dense/b.c": DEFINES}, "g of src/dense/b.c"),
        ({"runtime/a.c": CALLS, "backends/simd/b.c": DEFINES}, "g of src/backends/simd/b.c"),
        ({"cli/a.c": CALLS, "backends/cuda/b.c": DEFINES}, "g of src/backends/cuda/b.c"),
        ({"cli/a.c": CALLS, "backends/registry.c": DEFINES}, "g of src/backends/registry.c"),
        ({"fft/a.c": CALLS, "dense/b.c": DEFINES}, "fft is in no layer"),
        (
            {"dense/a.c": CALLS, "maps/b.c": '#include "dense/c.h"\n' + DEFINES, "dense/c.h": ""},
            "a cycle: dense, maps",
        ),
    ],
)
def test_a_use_against_the_layers_is_found(tmp_path, files, expected):
    root, commands = tmp_path.resolve(), []
    for name, text in files.items():
        (root / "src" / name).parent.mkdir(parents=True, exist_ok=True)
        (root / "src" / name).write_text(text + "\n")
    for file in root.rglob("*.c"):
        words = ["cc", f"-I{root / 'src'}", "-c", str(file), "-o", str(file.with_suffix(".obj"))]
        run(*words)
        commands.append({"file": file, "directory": root, "command": shlex.join(words)})
    found = faults([*includes(root), *(symbols(root, root, commands) if commands else ())])
    assert len(found) == (expected is not None) and all(expected in it for it in found)
