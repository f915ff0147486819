"""The files that a program writes: kept safe, put back before each run, and copied after it."""

from __future__ import annotations

import contextlib
import os
import shutil
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path

Listing = dict[Path, os.stat_result]
KINDS = stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK


def kind(facts: os.stat_result) -> int:
    return stat.S_IFMT(facts.st_mode)


def version(facts: os.stat_result | None) -> object:
    """Changes with any write."""
    return facts and (facts.st_ino, facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns)


def own_streams() -> list[os.stat_result]:
    """The files that the audit itself prints to, which may well lie among the outputs."""
    streams = []
    for number in (1, 2):
        with contextlib.suppress(OSError):
            streams.append(os.fstat(number))
    return streams


def walk(path: Path) -> Iterator[tuple[Path, os.stat_result]]:
    """Files, folders and links. It follows no link."""
    if not os.path.lexists(path) or kind(facts := path.lstat()) not in KINDS:
        return
    yield path, facts
    if kind(facts) == stat.S_IFDIR:
        for inner in path.iterdir():
            yield from walk(inner)


def is_within(path: Path, roots: Iterable[Path]) -> bool:
    return any(path.is_relative_to(it) for it in roots)


def reach(root: Path) -> Iterator[tuple[Path, Path]]:
    """Where a write under `root` can land: itself, and what its links lead to, be that there yet
    or not. Each comes with the name that led to it, and before it is searched."""
    places = [root]
    yield root, root
    for place in places:
        for path, facts in walk(place):
            if kind(facts) == stat.S_IFLNK:
                target = Path(os.path.realpath(path))
                if not is_within(target, places):
                    yield path, target
                    places.append(target)


def place_in(folder: Path, path: Path) -> Path:
    return folder / path.relative_to(path.anchor)


def copy_into(folder: Path, path: Path) -> Path:
    copy = place_in(folder, path)
    copy.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy2(path, copy, follow_symlinks=False)
    return copy


class Outputs:
    """For files and folders with real, absolute paths. Making it copies them all to `backup`."""

    def __init__(self, roots: list[Path], backup: Path) -> None:
        self.backup = backup
        self.places = {root: {place for _, place in reach(root)} for root in roots}
        places = {it for reached in self.places.values() for it in reached}
        self.roots = [it for it in places if places.isdisjoint(it.parents)]
        self.before = self.listing()
        for path, facts in self.before.items():
            if kind(facts) != stat.S_IFDIR:
                copy_into(backup, path)

    def listing(self) -> Listing:
        streams = own_streams()
        return {
            path: facts
            for root in self.roots
            for path, facts in walk(root)
            if not any(os.path.samestat(facts, it) for it in streams)
        }

    def written(self) -> list[Path]:
        """Since they were last put back."""
        return [
            path
            for path, facts in self.listing().items()
            if kind(facts) != stat.S_IFDIR and version(facts) != version(self.before.get(path))
        ]

    def unfollowed(self) -> list[Path]:
        """The links that now lead to a file or folder of which there is no copy."""
        links = (it for it, facts in self.listing().items() if kind(facts) == stat.S_IFLNK)
        return [
            it
            for it in links
            if (os.path.isfile(it) or os.path.isdir(it))
            and not is_within(Path(os.path.realpath(it)), self.roots)
        ]

    def collect(self, folder: Path) -> dict[Path, Path]:
        """For each file and link that is there now, a copy that will not change."""
        paths = [it for it, facts in self.listing().items() if kind(facts) != stat.S_IFDIR]
        copies = {it: copy_into(folder, it) for it in self.written()}
        return {it: copies.get(it) or place_in(self.backup, it) for it in paths}

    def restore(self) -> None:
        now = self.listing()
        for path in sorted(now, reverse=True):
            if path in self.before and kind(self.before[path]) == kind(now[path]):
                continue
            if kind(now.pop(path)) == stat.S_IFDIR:
                with contextlib.suppress(OSError):  # it holds something that is not listed
                    path.rmdir()
            else:
                path.unlink()
        for path, facts in sorted(self.before.items()):
            if kind(facts) == stat.S_IFDIR:
                path.mkdir(stat.S_IMODE(facts.st_mode), parents=True, exist_ok=True)
            elif version(facts) != version(now.get(path)):
                self.put_back(path, now.get(path))

    def put_back(self, path: Path, now: os.stat_result | None) -> None:
        """The file that was there is rewritten in place, so that its other names and owner stay."""
        is_same_file = now and os.path.samestat(now, self.before[path]) and not path.is_symlink()
        if now and not (is_same_file and os.access(path, os.W_OK)):
            path.unlink()
        path.parent.mkdir(parents=True, exist_ok=True)
        source = place_in(self.backup, path)
        shutil.copyfile(source, path, follow_symlinks=False)
        with contextlib.suppress(PermissionError):  # it is another user's
            shutil.copystat(source, path, follow_symlinks=False)
        self.before[path] = path.lstat()
