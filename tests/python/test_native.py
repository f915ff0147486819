"""The loader, and the table of signatures against the headers."""

import ctypes
import re
from enum import IntEnum
from pathlib import Path

import pytest
from support import ROOT, python, run

from isobit import _abi, native

HEADERS = re.sub(
    r"/\*.*?\*/",
    "",
    "".join(path.read_text() for path in sorted((ROOT / "include" / "isobit").glob("*.h"))),
    flags=re.S,
)
LIMITS = dict(re.findall(r"#define (ISOBIT_\w+) (\d+)", HEADERS))
HEADERS = re.sub(r"\[(ISOBIT_\w+)\]", lambda size: f"[{LIMITS[size[1]]}]", HEADERS)
ENUMS = re.findall(r"typedef enum (\w+)", HEADERS)
STRUCTS = dict(re.findall(r"typedef struct (\w+) \{(.*?)\}", HEADERS, flags=re.S))
FUNCTIONS = re.findall(r"^ISOBIT_API ([\w *]+?)(isobit_\w+)\((.*?)\);", HEADERS, flags=re.S | re.M)
HANDLES = re.findall(r"typedef struct (\w+) \1;", HEADERS)
MIRRORS = {name: value for part in _abi.SUBJECTS for name, value in vars(part).items()}
SCALARS = {
    "void": None,
    "char": ctypes.c_char,
    "size_t": ctypes.c_size_t,
    "float": ctypes.c_float,
    "double": ctypes.c_double,
    "isobit_progress_fn": ctypes.c_void_p,
    "isobit_team_fn": ctypes.c_void_p,
    **{f"{t}_t": getattr(ctypes, f"c_{t}") for t in ("int32", "int64", "uint32", "uint64")},
    **dict.fromkeys(ENUMS, ctypes.c_int32),
}


def mirror(struct):
    return MIRRORS[struct.removeprefix("isobit_").title().replace("_", "")]


def ctype(declaration):
    base, stars = declaration.replace("const ", "").split()[0], declaration.count("*")
    value = mirror(base) if base in STRUCTS else SCALARS.get(base)
    if stars and base == "char":
        return ctypes.c_char_p
    is_array = base in ("float", "double") or declaration.endswith("int64_t *info")
    if stars and (is_array or base in ("void", *HANDLES)):
        value, stars = ctypes.c_void_p, stars - 1
    length = re.search(r"\[(\d+)\]", declaration)
    return ctypes.POINTER(value) if stars else value * int(length[1]) if length else value


def test_the_table_has_every_function_with_its_types():
    assert len(FUNCTIONS) == HEADERS.count("\nISOBIT_API ")
    declared = {
        name: (
            _abi.core.Status if result.strip() == "isobit_status" else ctype(result),
            *(ctype(p) for p in parameters.split(",") if p != "void"),
        )
        for result, name, parameters in FUNCTIONS
    }
    assert declared == native.SIGNATURES
    for name in declared:
        native.get_function(name)


@pytest.mark.parametrize("struct", STRUCTS)
def test_structs_have_the_headers_fields_and_no_tail_padding(struct):
    fields = []
    for line in STRUCTS[struct].split(";")[:-1]:
        first, *others = line.split(",")
        names = [re.findall(r"[a-z]\w*", first)[-1], *(it.strip().lstrip("*") for it in others)]
        fields += [(name, ctype(first)) for name in names]
    assert fields == list(mirror(struct)._fields_)
    # A field added in the padding would not change struct_size.
    last = getattr(mirror(struct), fields[-1][0])
    assert last.offset + last.size == ctypes.sizeof(mirror(struct))


def test_enums_have_the_headers_values():
    values = {name: int(value) for name, value in re.findall(r"ISOBIT_(\w+) = (\d+)", HEADERS)}
    for enum in IntEnum.__subclasses__():
        if enum.__module__.startswith(_abi.__name__):
            special = {"GgufType": "GGUF_", "Eigenproblem": "EIGEN_"}
            special |= dict.fromkeys(["Status", "Reading", "Side"], "")
            words = re.sub("(?<=.)(?=[A-Z])", "_", enum.__name__).upper()
            prefix = special.get(enum.__name__, f"{words}_")
            assert [values.get(prefix + member.name) for member in enum] == list(enum), enum
    for names in _abi.core.Names:
        prefix = "" if names is _abi.core.Names.PRECISION else f"{names.name}_"
        for value, name in native.members(names).items():
            assert values[prefix + re.sub("[ -]", "_", name.upper())] == value


@pytest.mark.linux
def test_the_library_exports_the_api_and_needs_only_libc(need_program):
    path = native.get_library_path()
    exported = run(need_program("nm"), "-D", "--defined-only", "-j", path).stdout.split()
    assert set(exported) == set(native.SIGNATURES)
    dynamic = run(need_program("readelf"), "-d", path).stdout
    assert "soname: [libisobit.so.0]" in dynamic
    for needed in re.findall(r"NEEDED.*\[(.*)\]", dynamic):
        assert re.match(r"(libc|libm|libdl|libpthread|ld-linux)\b", needed)


def test_import_loads_nothing_native(need):
    need(Path("/proc/self/maps").exists(), "/proc")
    python("""
import sys, isobit
assert "libisobit" not in open("/proc/self/maps").read()
assert not {"isobit._calls", "torch", "tensorflow", "triton"} & set(sys.modules)
isobit.hardware()
assert "libisobit" in open("/proc/self/maps").read()
""")


@pytest.mark.parametrize("content", [None, b"not a library"])
def test_a_missing_or_broken_library_is_reported_with_the_place(tmp_path, content):
    path = tmp_path / "libisobit.so"
    if content:
        path.write_bytes(content)
    code = (
        "import isobit; assert not isobit.native.is_backend_available(); isobit.matmul([1.], [1.])"
    )
    last = python(code, status=1, env={"ISOBIT_LIBRARY": str(path)}).stderr.splitlines()[-1]
    assert "LibraryError" in last and f"Tried: {path}" in last


def test_is_backend_available_never_raises():
    assert native.is_backend_available()
    assert not any(map(native.is_backend_available, ["nonsense", "auto", None, 3]))
