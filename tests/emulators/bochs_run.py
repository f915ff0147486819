#!/usr/bin/env python3
"""Run static x86-64 Linux programs on an emulated CPU with AVX-512 F/BW/DQ/VL and VNNI.

Boots Linux once under Bochs, runs the commands in turn and prints their output. Exits 0 only
if the guest enabled AVX-512 and every command exited 0. The guest has one CPU, 1 GiB of memory,
no network and no host files but the programs. Commands start in /tmp.

Debian packages: bochs bochs-term bochsbios vgabios isolinux syslinux-common genisoimage
The first run also unpacks linux-image-cloud-amd64 and busybox-static into --cache with
`apt-get download`, which needs current package lists but not root.
"""

import argparse
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

# The term display is the only one that needs neither a window system nor a listening socket.
BOCHSRC = """\
cpu: model=corei7_icelake_u, ips=100000000, reset_on_triple_fault=0
memory: guest=1024, host=1024
romimage: file=/usr/share/bochs/BIOS-bochs-latest, options=fastboot
vgaromimage: file=/usr/share/vgabios/vgabios.bin
display_library: term
vga: update_freq=1, realtime=0
sound: driver=dummy
speaker: enabled=0
clock: sync=none
ata0-master: type=cdrom, path=boot.iso, status=inserted
boot: cdrom
com1: enabled=1, mode=file, dev=console
com2: enabled=1, mode=file, dev=output
panic: action=fatal
info: action=ignore
error: action=ignore
"""

# Bochs 2.7 misreports the layout of the compacted (xsaves, xsavec) and protection key (pku) state,
# at which Linux turns XSAVE off, and AVX-512 with it. With fsrm, the boot hangs.
KERNEL_ARGS = (
    "console=ttyS0,115200 quiet panic=-1 reboot=triple clearcpuid=xsaves,xsavec,pku,fsrm "
    "mitigations=off nokaslr cryptomgr.notests"
)

# Program output goes to ttyS1 and the verdict to the console, so neither can pass for the other.
INIT = """\
#!/bin/busybox sh
bb=/bin/busybox
$bb mount -t proc proc /proc
$bb mount -t sysfs sysfs /sys
$bb mount -t devtmpfs devtmpfs /dev
$bb stty -F /dev/ttyS1 115200 raw -echo
cd /tmp
finish() { echo "guest verdict: $1."; $bb sleep 1000000; }
xcr0=$($bb dmesg | $bb sed -n 's/.*Enabled xstate features \\(0x[0-9a-f]*\\).*/\\1/p')
[ $((${xcr0:-0} & 0xe6)) = $((0xe6)) ] || finish "AVX-512 state is off in XCR0"
for flag in avx512f avx512bw avx512dq avx512vl avx512_vnni; do
    $bb grep -qw $flag /proc/cpuinfo || finish "the CPU lacks $flag"
done
verdict=passed
run() {
    echo "+ $*"
    "$@" || { echo "+ exit status $?: $*"; verdict="a command failed"; }
}
"""


def fetch(cache):
    """Put vmlinuz and busybox in the cache, unless they are there."""
    if (cache / "vmlinuz").exists() and (cache / "busybox").exists():
        return
    cache.mkdir(parents=True, exist_ok=True)
    depends = subprocess.check_output(
        ["apt-cache", "depends", "linux-image-cloud-amd64"], text=True
    )
    kernel = re.search(r"linux-image-\d\S+", depends)
    if not kernel:
        sys.exit("bochs_run: apt knows no cloud kernel; run apt-get update")
    with tempfile.TemporaryDirectory(dir=cache) as tmp:
        subprocess.run(
            ["apt-get", "-qq", "download", kernel[0], "busybox-static"], cwd=tmp, check=True
        )
        for deb in list(Path(tmp).glob("*.deb")):
            subprocess.run(["dpkg-deb", "-x", deb, tmp], check=True)
        next(Path(tmp).glob("boot/vmlinuz-*")).replace(cache / "vmlinuz")
        next(Path(tmp).glob("**/bin/busybox")).replace(cache / "busybox")


def cpio(entries):
    """Pack names and contents (None for a folder) into an initramfs."""
    out = bytearray()
    for inode, (name, data) in enumerate([*entries.items(), ("TRAILER!!!", b"")], 1):
        mode = 0o40755 if data is None else 0o100755
        path, body = os.fsencode(name) + b"\0", data or b""
        fields = (inode, mode, 0, 0, 1, 0, len(body), 0, 0, 0, 0, len(path), 0)
        for part in (b"070701" + b"%08x" * 13 % fields + path, body):
            out += part + bytes(-len(part) % 4)
    return out


def make_iso(work, cache, commands):
    files = dict.fromkeys(["bin", "dev", "proc", "sys", "tmp"])
    files["bin/busybox"] = (cache / "busybox").read_bytes()
    init, folders = INIT, {}
    for program, *args in commands:
        folder = folders.setdefault(program, f"bin/{len(folders)}")
        path = f"{folder}/{Path(program).name}"
        files |= {folder: None, path: Path(program).read_bytes()}
        init += f"run {shlex.join(['/' + path, *args])} </dev/null >/dev/ttyS1 2>&1\n"
    # stty waits until the port has sent everything.
    files["init"] = os.fsencode(init + '$bb stty -F /dev/ttyS1 raw\nfinish "$verdict"\n')
    disc = work / "disc"
    disc.mkdir()
    (disc / "initrd").write_bytes(cpio(files))
    (disc / "isolinux.cfg").write_text(f"default /vmlinuz initrd=/initrd {KERNEL_ARGS}\n")
    shutil.copy(cache / "vmlinuz", disc)
    shutil.copy("/usr/lib/ISOLINUX/isolinux.bin", disc)
    shutil.copy("/usr/lib/syslinux/modules/bios/ldlinux.c32", disc)
    boot = ["-b", "isolinux.bin", "-no-emul-boot", "-boot-load-size", "4", "-boot-info-table"]
    subprocess.run(["genisoimage", "-quiet", "-o", work / "boot.iso", *boot, disc], check=True)


def emulate(work, timeout):
    """Boot the disc, relay the programs' output and return the verdict."""
    (work / "bochsrc").write_text(BOCHSRC)
    (work / "debugger").write_text("continue\nquit\n")  # Debian's Bochs starts in its debugger.
    console = work / "console"
    console.touch()
    deadline = time.monotonic() + timeout
    with open(work / "log", "wb") as log, open(work / "output", "w+b") as output:
        bochs = subprocess.Popen(
            ["bochs", "-f", "bochsrc", "-rc", "debugger"],
            cwd=work,
            env=os.environ | {"TERM": "vt100"},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
        )
        try:
            while True:
                time.sleep(0.1)
                stopped = bochs.poll() is not None
                verdict = re.search(rb"guest verdict: (.*)\.\r?\n", console.read_bytes())
                sys.stdout.buffer.write(output.read())
                sys.stdout.flush()
                if verdict:
                    return verdict[1].decode()
                if stopped:
                    sys.stderr.write((work / "log").read_text(errors="replace")[-2000:])
                    return "the emulator stopped early"
                if time.monotonic() > deadline:
                    return f"timed out after {timeout:g} s"
        finally:
            bochs.kill()
            bochs.wait()


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--timeout", type=float, default=1800, help="seconds, boot included")
    parser.add_argument("--cache", type=Path, default=Path("build/bochs"))
    parser.add_argument("commands", nargs="+", type=shlex.split, metavar="'PROGRAM ARG ...'")
    args = parser.parse_args()
    if not all(command and Path(command[0]).is_file() for command in args.commands):
        parser.error("each command must start with the path of a program")
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # Still clean up.
    fetch(args.cache)
    with tempfile.TemporaryDirectory(prefix="bochs_run.") as tmp:
        work = Path(tmp)
        make_iso(work, args.cache, args.commands)
        verdict = emulate(work, args.timeout)
        if verdict != "passed":
            sys.stderr.write((work / "console").read_text(errors="replace")[-4000:])
            sys.exit(f"bochs_run: {verdict}")


if __name__ == "__main__":
    try:
        main()
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"bochs_run: {error} (--help lists the packages needed)")
