"""The commands in a file and those that it includes, as words."""

import contextlib
import math
import re
from collections.abc import Container, Iterator
from pathlib import Path
from typing import NamedTuple

from isobit._errors import in_words
from isobit._warnings import warn_caller

MAX_BYTES = 1 << 26
MAX_INCLUDES, MAX_DEPTH = 1000, 100

_COMMAND = re.compile(r"([\s\ufeff\u200b\u2060]*)#(\s*)(\w[\w-]*)\s*(:?)(.*)")
_TWO_NUMBERS = re.compile(r"(?<!\S)[-+.]?\d[\d.eE+-]*\s+[-+.]?\d[\d.eE+-]*(?!\S)")
_READERS = "include_file", "python"  # commands in any file
_PYTHON_ADVICE = (
    "isobit never runs a file's Python. Have gprMax expand it, with `python -m gprMax FILE.in "
    "--geometry-only --write-processed`, and run the FILE_processed.in that it writes"
)


class InputError(ValueError):
    """An input file is wrong, or asks for what isobit lacks. The message names the line."""


class InputWarning(UserWarning):
    """A line of an input file has no effect."""


class Command(NamedTuple):
    """A job's commands share `inputs`, the files that it has read."""

    path: Path
    line: int
    name: str
    text: str
    inputs: set[Path]

    def __str__(self) -> str:
        return f"{self.path}:{self.line}: #{self.name}"

    def words(self, *counts: int) -> list[str]:
        """There must be one of these counts of them, if any is given."""
        words = self.text.split()
        if counts and len(words) not in counts:
            raise ValueError(
                f"it has {len(words)} values, but takes {' or '.join(map(str, counts))}, with "
                "spaces between them"
            )
        return words

    @contextlib.contextmanager
    def blamed(self) -> Iterator[None]:
        """The block's errors about values and files become this line's."""
        try:
            yield
        except InputError:
            raise
        except (ValueError, OSError, MemoryError) as error:
            raise InputError(f"{self}: {in_words(error)}") from error

    def file(self, name: str) -> Path:
        """A name is looked for beside this command's file, and then in the current folder."""
        beside = self.path.parent / name
        found = beside if beside.exists() or not Path(name).exists() else Path(name)
        self.inputs.add(found.absolute())
        return found


def real(word: str) -> float:
    with contextlib.suppress(ValueError):
        if not math.isnan(value := float(word)):
            return value
    hint = ": write decimals with a point, and spaces between values" if "," in word else ""
    raise ValueError(f"{word[:40]!r} is not a number{hint}")


def reals(words: list[str]) -> list[float]:
    return [real(word) for word in words]


def whole(word: str) -> int:
    if not real(word).is_integer():
        raise ValueError(f"{word!r} is not a whole number")
    return int(real(word))


def is_count(word: str) -> bool:
    """Where either may stand, gprMax takes digits alone for iterations and all else for seconds."""
    return word.lstrip("+-").isdecimal()


def yes(word: str) -> bool:
    if word.lower() not in ("y", "n"):
        raise ValueError(f"{word!r} must be y or n")
    return word.lower() == "y"


def read_text(path: Path, most: int = MAX_BYTES) -> str:
    if path.exists() and not path.is_file():
        raise ValueError(f"{path} is not a plain file")
    if path.stat().st_size > most:
        raise ValueError(f"{path} takes the input past the limit of {MAX_BYTES >> 20} MiB")
    text = path.read_text("utf-8-sig", "backslashreplace")
    if "\0" in text:
        raise InputError(f"{path} is not UTF-8 text: if it is UTF-16, save it again as UTF-8")
    return text


def _is_command(command: Command, indent: str, gap: str, colon: str, known: Container[str]) -> bool:
    """From what stands before and after its `#`, and after its name. What may be a mistyped command
    is refused, or warned of."""
    name = command.name
    if not (gap or colon):
        name = "_".join([name, *command.text.partition(":")[0].lower().split()])
    names = [it for it in (command.name, name.replace("-", "_")) if it in known or it in _READERS]
    if not gap and colon and not indent:
        return True
    if gap and not (colon and (names or "_" in name)) and not _TWO_NUMBERS.search(command.text):
        return False
    if hidden := indent.strip():
        raise ValueError(f"remove the invisible character U+{ord(hidden[0]):04X} before it")
    if indent:
        if colon or names or _TWO_NUMBERS.search(command.text):
            warn_caller(f"{command} is indented, so it is a comment, as in gprMax", InputWarning)
    elif names and (colon or not gap):
        raise ValueError(f"write '#{names[-1]}:' for the command, or start a comment with ##")
    else:
        warn_caller(
            f"{command} is skipped: write a command as '#name: values', or start a comment with ##",
            InputWarning,
        )
    return False


def read_commands(path: Path, known: Container[str], inputs: set[Path]) -> list[Command]:
    """As in gprMax, a line is a comment unless it starts with one `#`. So is one like "# a note",
    unless it looks like a command. The files that commands name are added to `inputs`."""
    commands: list[Command] = []
    room, includes = MAX_BYTES, MAX_INCLUDES

    def read(path: Path, chain: tuple[Path, ...]) -> None:
        nonlocal room, includes
        text = read_text(path, room)
        room -= len(text)
        for number, line in enumerate(text.split("\n"), 1):
            if not (match := _COMMAND.match(line)):
                continue
            indent, gap, name, colon, rest = match.groups()
            command = Command(path, number, name.lower(), rest.strip(), inputs)
            with command.blamed():
                if not _is_command(command, indent, gap, colon, known):
                    continue
                if command.name == "python":
                    raise ValueError(_PYTHON_ADVICE)
                if command.name != "include_file":
                    commands.append(command)
                    continue
                included, includes = command.file(command.text), includes - 1
                if included.resolve() in chain:
                    raise ValueError(f"{included} includes itself")
                if includes < 0 or len(chain) > MAX_DEPTH:
                    raise ValueError(
                        f"the limits are {MAX_INCLUDES:,} included files, {MAX_DEPTH} deep"
                    )
                read(included, (*chain, included.resolve()))

    read(path, (path.resolve(),))
    return commands
