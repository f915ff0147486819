"""Describes what programs can rely on, a fact to a line. `record_release.py` stores a release's
lines, and `test_released.py` holds every later tree to them."""

import ast
import dataclasses
import importlib
import inspect
import json
import pkgutil
import re
import subprocess
import tempfile
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import isobit

MODULES = [
    "isobit",
    *(f"isobit.{it.name}" for it in pkgutil.iter_modules(isobit.__path__) if it.name.isalpha()),
]
# Each is append-only. A release's record has a copy, under the key.
PINS = {
    "digests.txt": "src/verify/digests.txt",
    "census.txt": "tests/census/digests.txt",
    "torch.txt": "tests/python/torch_digests.txt",
}
# Public, but out of `__all__` since they import scikit-learn.
TRANSFORMERS = (
    "BettiCurve CubicalDiagrams DiagramDistances DiagramSummary PersistenceImage "
    "PersistenceLandscape RipsDiagrams"
)
# What Python and dataclasses give every class.
IMPLICIT = re.compile(
    r"_(?!_).*|__(\w*(doc|module|dict|weakref|slots|annotat|dataclass|match_args|param|orig_bases"
    r"|abstract|static|firstline|init|new|repr|reduce|state|[gs]etattr|delattr|sklearn)\w*)__"
)


def output_of(*words: str | Path) -> str:
    return subprocess.run(words, check=True, capture_output=True, text=True).stdout


def symbols(build: Path) -> Iterator[str]:
    for library in ("libisobit.so.0", "libisobit_blas.so.0", "libisobit_libm.so.0"):
        for line in output_of("nm", "-D", "--defined-only", build / "lib" / library).splitlines():
            yield f"{library} {line.split()[-1]}"


def _facts(node: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """For a declaration in clang's tree: lines of c_interface.h, each with what fills its %zu."""
    name, kind, inner = node["name"], node["kind"], node.get("inner", [])
    if kind == "FunctionDecl":
        yield f"FUNCTION({name}, {node['type']['qualType']})", "0"
    elif kind == "TypedefDecl":
        yield f"TYPE({name}, {node['type']['qualType']})", "0"
    elif kind == "EnumDecl":
        yield from ((f"CONSTANT({member['name']}, %zu)", member["name"]) for member in inner)
    elif kind == "RecordDecl" and inner:
        rule = "GROWING_STRUCT" if inner[0]["name"] == "struct_size" else "FIXED_STRUCT"
        yield f"{rule}({name}, %zu)", f"sizeof({name})"
        for field in inner:
            line = f"FIELD({name}, {field['name']}, %zu, {field['type']['qualType']})"
            yield line, f"offsetof({name}, {field['name']})"


def c_declarations(root: Path) -> Iterator[str]:
    """The headers' functions, types, struct layouts, enum members and numeric macros."""
    compiler: list[str | Path] = ["clang", "-I", root / "include"]
    header = root / "include" / "isobit" / "isobit.h"
    tree = json.loads(output_of(*compiler, "-Xclang", "-ast-dump=json", "-fsyntax-only", header))
    ours = [node for node in tree["inner"] if node.get("name", "").startswith("isobit_")]
    facts = [fact for node in ours for fact in _facts(node)]
    macros = re.findall(r"define (ISOBIT_\w+) [\d(]", output_of(*compiler, "-E", "-dM", header))
    facts += [(f"CONSTANT({name}, %zu)", name) for name in macros]
    body = "".join(f'printf("{line}\\n", (size_t)({value}));' for line, value in facts)
    with tempfile.TemporaryDirectory() as folder:
        source, program = Path(folder, "facts.c"), Path(folder, "facts")
        source.write_text(f'#include <stdio.h>\n#include "{header}"\nint main(void) {{{body}}}')
        output_of(*compiler, "-w", source, "-o", program)
        yield from (f"#include <isobit/{path.name}>" for path in sorted(header.parent.iterdir()))
        yield from output_of(program).splitlines()


def commands(build: Path) -> Iterator[str]:
    """The subcommands, and the options in their usage."""
    command = build / "bin" / "isobit"
    for name in re.findall(r"^  isobit (\S+)", output_of(command, "--help"), flags=re.M):
        yield name
        usage = "" if name.startswith("-") else output_of(command, name, "--help")
        for option in dict.fromkeys(re.findall(r"(?<=[\s\[])--?[a-z][a-z-]*", usage)):
            yield f"{name} {option}"


def variables(root: Path) -> Iterator[str]:
    """The environment variables that the sources name, and the build's options."""
    files = [*root.glob("src/**/*.c"), *root.glob("python/**/*.py")]
    quoted = r'"((?:ISOBIT|OMP|OPENBLAS|MKL|XDG)_[A-Z_]+)"'
    yield from sorted({name for path in files for name in re.findall(quoted, path.read_text())})
    for option in re.findall(r"option\((\w+)", (root / "CMakeLists.txt").read_text()):
        yield f"cmake -D{option}"


def _signature(function: Any) -> str:
    """Without annotations, and with `...` for a default that is no literal."""

    def plain(parameter: inspect.Parameter) -> inspect.Parameter:
        default = parameter.default
        if default is not parameter.empty:
            try:
                ast.literal_eval(repr(default))
            except (SyntaxError, ValueError):
                default = ...
        return parameter.replace(annotation=parameter.empty, default=default)

    parameters = map(plain, inspect.signature(function).parameters.values())
    return str(inspect.Signature(list(parameters))).replace("=Ellipsis", "=...")


def _is_ours(thing: Any) -> bool:
    return str(getattr(thing, "__module__", "")).startswith("isobit")


def _class_lines(name: str, cls: type) -> Iterator[str]:
    for base in cls.__mro__[1:]:
        if base is not object and not base.__name__.startswith("_"):
            yield f"{name} is a {base.__name__}"
    if issubclass(cls, tuple):  # callers unpack it, so it cannot grow
        yield f"{name} holds {', '.join(cls._fields)}"  # type: ignore[attr-defined]
    if dataclasses.is_dataclass(cls) or issubclass(cls, tuple) or _is_ours(cls.__init__):
        yield name + _signature(cls)
    members: set[str] = set()
    for base in filter(_is_ours, cls.__mro__):
        members |= {*vars(base), *inspect.get_annotations(base)}
        for node in ast.walk(ast.parse(textwrap.dedent(inspect.getsource(base)))):
            stores = isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)
            if stores and (found := re.fullmatch(r"self\.(\w+)", ast.unparse(node))):
                members.add(found[1])
    for member in sorted(member for member in members if not IMPLICIT.fullmatch(member)):
        value = getattr(cls, member, None)
        by_name = inspect.isroutine(value) and callable(value) and not member.startswith("__")
        yield f"{name}.{member}{_signature(value) if by_name else ''}"


def _public(module_name: str) -> Iterator[tuple[str, Any]]:
    module = importlib.import_module(module_name)
    unlisted = TRANSFORMERS.split() if module_name == "isobit.topology" else []
    for member in sorted({*module.__all__, *unlisted}):
        yield f"{module_name}.{member}", getattr(module, member)


def pickled_names(module_name: str) -> Iterator[str]:
    """The module and name by which a pickle finds each public class and function."""
    for _, value in _public(module_name):
        if _is_ours(value) and hasattr(value, "__qualname__"):
            yield f"{value.__module__} {value.__qualname__}"


def python_names(module_name: str) -> Iterator[str]:
    """A module's public names with their signatures, and its classes' members."""
    for name, value in _public(module_name):
        if inspect.isclass(value):
            yield name
            yield from _class_lines(name, value) if _is_ours(value) else ()
        else:
            yield name + (_signature(value) if callable(value) else "")
