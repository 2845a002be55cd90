"""Which files a list of paths, folders and patterns stands for."""

import glob
import os
import re
from collections.abc import Sequence
from os import PathLike
from pathlib import Path, PurePath

from evenhand.errors import InputError

# Hidden files, Excel's lock files, and what macOS, Windows and Spark leave beside data.
_LITTER = re.compile(
    r"\..*|~\$.*|__MACOSX|Thumbs\.db|desktop\.ini|_SUCCESS|_(common_)?metadata|_(started|committed)_\d+"
)


def find_files(given: Sequence[str | PathLike[str]]) -> list[tuple[str, str | None]]:
    """The path and name of each file that is given, matches a pattern, or lies below a folder.

    A name is the path below the folder that all the files share, and so holds any partitions.
    """
    paths: list[str] = []
    roots: list[tuple[str, ...]] = []
    for one in map(str, given):
        root, found = _expand(one)
        if not found:
            raise InputError(f"There is no file in or matching {one}.")
        paths += found
        roots.append(_parts(root))
    shared = len(os.path.commonprefix(roots))  # noqa: RUF071 (these are parts, not letters)
    names = ("/".join(_parts(_home(path))[shared:]) for path in paths)
    files = [(p, None if p == "-" else name) for p, name in zip(paths, names, strict=True)]
    return sorted(files, key=lambda file: file[1] or "")


def files_at(path: str | PathLike[str]) -> list[str]:
    """The files that one path, folder or pattern stands for, if any."""
    return _expand(str(path))[1]


def is_litter(path: PurePath) -> bool:
    """Whether a path within a folder or an archive is one that no user put there as data."""
    return any(_LITTER.fullmatch(part) for part in path.parts)


def _expand(given: str) -> tuple[Path, list[str]]:
    """The folder from which names are counted, and the files."""
    path = _home(given)
    if given and given != "-" and os.path.isdir(path):  # noqa: PTH112 (pathlib raises on long names)
        root, found = path, [path]
    elif re.search(r"[*?[]", given) and not os.path.lexists(path):
        fixed = next(at for at, part in enumerate(path.parts) if re.search(r"[*?[]", part))
        root = Path(*path.parts[:fixed])
        found = list(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
    else:
        return path.parent, [given]
    files = {file for one in found for file in (one.rglob("*") if one.is_dir() else [one])}
    kept = (file for file in files if not file.is_dir() and not is_litter(file.relative_to(root)))
    return root, sorted(map(str, kept))


def _parts(path: Path) -> tuple[str, ...]:
    """From the drive down, as files on two Windows drives share no folder."""
    drive, *within = Path(os.path.abspath(path)).parts  # noqa: PTH100 (a link keeps its own name)
    return re.sub(r"\W+", "", drive), *within


def _home(path: str) -> Path:
    return Path(os.path.expanduser(path))  # noqa: PTH111 (pathlib raises on "~$a.xlsx")
