"""The file readers under libFuzzer, ASan and UBSan. Its findings belong in the readers' tests."""

import re
from pathlib import Path

import gguf_writer as w
import numpy as np
import pytest
from support import BUILD, ROOT, run

SOURCES = [
    "src/io/*.c",
    "src/numerics/*.c",
    *(f"src/quant/{name}*.c" for name in ("codebooks", "convert", "decode", "kinds")),
    *(f"src/runtime/{name}.c" for name in ("check", "error", "resident", "system*", "text")),
]


@pytest.mark.linux
@pytest.mark.parametrize("runs", [100_000, pytest.param(3_000_000, marks=pytest.mark.long)])
def test_fuzzing_finds_nothing(tmp_path, need, need_program, runs):
    clang = need_program("clang")
    need([*Path(run(clang, "-print-resource-dir").stdout.strip()).rglob("*fuzzer*")], "libFuzzer")
    flags = "-O1 -g -D_GNU_SOURCE -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all"
    sources = [path for pattern in [*SOURCES, "tests/fuzz/*.c"] for path in ROOT.glob(pattern)]
    sources += [BUILD / "lib" / "libisobit.a", "-lm"]  # for whatever else those call
    flags += " -DISOBIT_REAL_BITS=32 -DISOBIT_SUFFIX=f32"
    run(clang, *flags.split(), "-Iinclude", "-Isrc", *sources, "-o", tmp_path / "fuzz", cwd=ROOT)

    corpus = tmp_path / "corpus"
    corpus.mkdir()
    entries = [w.entry("a", w.ARRAY, (w.ARRAY, [(w.STRING, ["x"]), (6, [1.5])]))]
    for kind in range(43):
        tensor = "t", kind, (1, 256), bytes(300)
        (corpus / f"{kind}.gguf").write_bytes(w.build(entries, [tensor], alignment=8))
    for dtype in ("f4", ">f8", "i2"):
        np.save(corpus / dtype.strip(">"), np.ones((2, 3), dtype).T)
    (corpus / "points").write_text('Title\r\nx;y;z\n1,5;"2";3e1;\n# note\n4;5;6\n')
    (corpus / "matrix").write_text("0, 1.5\n1.5\t0\n")
    (corpus / "labels").write_text('"","a","b"\n"a b",0\n"c",1,0\n')
    np.array([8067171840, 7, 2, 0, 1, 1, 0], "<i8").tofile(corpus / "dipha")  # of 6 k + 2 bytes
    options = f"-runs={runs} -seed=1 -max_len=1024 -malloc_limit_mb=64 -timeout=60"
    options += " -rss_limit_mb=0"  # its peak would start from that of this process
    log = run(tmp_path / "fuzz", corpus, *options.split(), cwd=tmp_path, timeout=7200).stderr
    assert re.search(rf"Done {runs} runs", log)
