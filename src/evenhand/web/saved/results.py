"""Jobs that open a saved result, and compare two."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from evenhand.audits import load_result
from evenhand.trials.folder import STORE_FILE
from evenhand.web.results import Shown, shown
from evenhand.web.saved.files import is_within, locate, opening
from evenhand.web.work import progress


def opened(start: Path, name: str, stamp: str) -> tuple[Shown, list[str]]:
    """Return the result as it was saved, and the runs that it was computed from."""
    from evenhand.trials.stored import fingerprint

    with opening(start, name):
        result = load_result(file := locate(start, name))
        stores = []
        for recorded in (one for one in result.manifest.inputs if one.file_name == STORE_FILE):
            places = recorded.places(file.parent, partial(is_within, start))
            # One beside the result comes first, as its folder may be a copy of the recorded one.
            places.sort(key=lambda place: not place.is_relative_to(file.parent))
            same = [place for place in places if fingerprint(place).sha256 == recorded.sha256]
            stores += [place.resolve().relative_to(start).as_posix() for place in same[:1]]
        whole = shown(result)
    # The saved folder is the evidence. One written afresh would lack the run.
    downloads = [one for one in whole.downloads if not one.file.endswith(".zip")]
    return replace(whole, downloads=downloads), list(dict.fromkeys(stores))


def compared(start: Path, names: tuple[str, str], stamp: str) -> Shown:
    from evenhand.audits.compare.run import compare_within

    progress("Reading both results")
    with opening(start, " or ".join(names)):
        files = [(name, locate(start, name)) for name in names]
        return shown(compare_within(files, partial(_is_at_rest, start)))


def _is_at_rest(start: Path, path: Path) -> bool:
    """Reading a run that is under way, or was killed, would write beside it."""
    if not is_within(start, path) or not path.is_file():
        return False
    with path.open("rb") as stream:
        header = stream.read(20)
    logging = header.startswith(b"SQLite") and header[18:] != b"\x01\x01"
    return not logging and not any(
        Path(f"{one}-wal").is_symlink() or Path(f"{one}-wal").exists()
        for one in (path, path.resolve())
    )
