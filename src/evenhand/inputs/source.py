"""The bytes of a file or of standard input, unpacked within limits, and their text encoding."""

import codecs
import copy
import gzip
import hashlib
import io
import os
import shutil
import sys
import tempfile
import weakref
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from os import PathLike
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, cast

from evenhand.encoding import detect_encoding
from evenhand.errors import InputError, reason
from evenhand.inputs.holding import once

if TYPE_CHECKING:
    from zipfile import ZipFile

STANDARD_INPUT = "-"

ZIP = (b"PK\x03\x04", b"PK\x05\x06")
OLD_OFFICE = b"\xd0\xcf\x11\xe0"
SAS = bytes(12) + b"\xc2\xea\x81"
STATISTICAL = {
    b"<stata_dta>": "dta",
    **{bytes([version, order, 1, 0]): "dta" for version in range(104, 116) for order in (1, 2)},
    b"$FL2": "sav",
    b"$FL3": "sav",
    SAS + b"\x60": "sas7bdat",
    SAS + b"\x63": "sas7bcat",
    b"HEADER RECORD*******LIB": "xport",
}
"""How the files of Stata, SPSS and SAS begin, and what ReadStat calls each format."""

MOST_UNPACKED = 128 << 20
MOST_EXPANSION = 200
"""Beyond `MOST_UNPACKED` bytes, a file may unpack to this many times its size. Logs reach 30."""
LONGEST_LINE = 16 << 20
LARGEST_MARKUP = 1 << 30
"""Of JSON and HTML, which are often one line, and are held whole."""

_BINARY = (*ZIP, OLD_OFFICE, b"PAR1", b"ARROW1", b"%PDF", *STATISTICAL)
_CHUNK = 1 << 18
_IN_MEMORY = 64 << 20


class Source:
    """Bytes that can be read any number of times. `sha256` is that of the bytes as given."""

    def __init__(self, path: str | PathLike[str], name: str | None = None) -> None:
        self.path = Path(os.path.expanduser(path))  # noqa: PTH111 (pathlib raises on "~$a.xlsx")
        self.name = name or ("standard input" if str(path) == STANDARD_INPUT else self.path.name)
        self._member: tuple[Source, str] | None = None
        self._memory: bytes | None = None
        try:
            if str(path) == STANDARD_INPUT:
                if sys.stdin is None or sys.stdin.isatty():
                    raise InputError("Nothing is piped to standard input. Name a file instead.")
                self._spool(sys.stdin.buffer)
            elif self.path.is_dir():
                raise InputError(f"{path} is a folder. Name one file in it.")
            elif not self.path.is_file():
                with self.path.open("rb") as pipe:
                    self._spool(pipe)
            self._survey()
        except OSError as error:
            raise InputError(f"Cannot read {path}: {reason(error)}.") from None

    def member(self, name: str) -> "Source":
        """One file of this zip archive."""
        inner = copy.copy(self)
        inner.name, inner._member = name, (self, name)
        inner._survey()
        return inner

    @contextmanager
    def archive(self, kind: str = "zip") -> Iterator["ZipFile"]:
        """These bytes as a zip archive, which workbooks and Word documents also are."""
        # Inspect packs its logs with Zstandard.
        if sys.version_info >= (3, 14):
            import zipfile

            from compression.zstd import ZstdError
        else:
            from backports.zstd import ZstdError, zipfile

        content = self.path_or_bytes()
        try:
            with zipfile.ZipFile(
                io.BytesIO(content) if isinstance(content, bytes) else content
            ) as archive:
                members = archive.infolist()
                if any(member.flag_bits & 1 for member in members):
                    raise InputError(f"{self.name} needs a password. Unpack it first.")
                self._refuse_expansion(
                    sum(member.file_size for member in members),
                    sum(member.compress_size for member in members),
                )
                yield cast("ZipFile", archive)
        except (zipfile.BadZipFile, zlib.error, ZstdError, NotImplementedError):
            raise InputError(
                f"{self.name} is a damaged or truncated {kind} file. Export or copy it again."
            ) from None

    @contextmanager
    def open(self) -> Iterator[io.BufferedReader]:
        with self._raw() as raw, self._unpacked(raw) as stream:
            yield stream

    @contextmanager
    def open_text(self, encoding: str) -> Iterator[IO[str]]:
        """Text without a byte-order mark, with every kind of line end read as `\\n`."""
        with self.open() as stream:
            try:
                yield io.TextIOWrapper(stream, "utf-8-sig" if encoding == "utf-8" else encoding)
            except UnicodeError:
                raise InputError(
                    f"{self.name} is not valid text in {encoding}. It may be damaged or truncated; "
                    "otherwise name its encoding with --encoding, or save it again as UTF-8."
                ) from None

    @contextmanager
    def open_utf8(self, encoding: str) -> Iterator[io.BufferedReader]:
        """UTF-8 without a byte-order mark, in lines that end in `\\n` or `\\r\\n`."""
        lone_return = b"\r" in self.head.replace(b"\r\n", b"")[:-1]
        if encoding == "utf-8" and b"\n" in self.head and not lone_return:
            with self.open() as stream:
                stream.read(3 if self.head.startswith(codecs.BOM_UTF8) else 0)
                yield stream
        else:
            with self.open_text(encoding) as text:
                yield io.BufferedReader(_Encoded(text), _CHUNK)

    def text(self, warnings: list[str] | None) -> str:
        """All of a file that is not a table, and so has no --encoding.

        A guessed encoding is added to `warnings`. With nowhere to report it, it is refused.
        """
        guesses: list[str] = []
        try:
            encoding = self.encoding(None, guesses)
            with self.open_text(encoding) as stream:
                text = stream.read()
        except InputError:
            raise InputError(
                f"{self.name} is binary or damaged, or mixes text encodings. "
                "Save it again as UTF-8 text."
            ) from None
        if guesses:
            if warnings is None:
                raise InputError(f"{self.name} is not UTF-8 text. Save it again as UTF-8.")
            warnings.append(
                f"{self.name} is not UTF-8 and was read as {encoding}. "
                "If that is wrong, save it again as UTF-8."
            )
        return text

    def path_or_bytes(self) -> Path | bytes:
        """For readers that need to seek. A spooled pipe's path lasts as long as this object."""
        packed = self._zipped or self._member is not None
        return self.path if self._memory is None and not packed else self.read()

    def read(self) -> bytes:
        with self.open() as stream:
            return stream.read()

    def encoding(self, declared: str | None, warnings: list[str]) -> str:
        """Python's name for the encoding. A guess is added to `warnings`; binary is refused."""
        if declared not in {None, "utf-8", "utf-8-sig"}:
            return str(declared)
        line = None if self._ascii else once(("utf-8", self.sha256), self._first_line_not_utf8)
        # UTF-16 without a byte-order mark can be valid UTF-8 too, but holds zero bytes.
        has_zeros = b"\0" in self.head
        if line is None and (declared or not has_zeros):
            return "utf-8"
        accented = once(("accents", self.sha256), self._accented_lines)
        guess = declared or detect_encoding(self.head if has_zeros else b"".join(accented))
        if guess is None:
            raise InputError(
                f"{self.name} is a binary file, not a table. Evenhand reads CSV, TSV, xlsx, "
                "Parquet, JSON and JSONL. If it is text, name its encoding with --encoding."
            )
        if guess.startswith(("utf-16", "utf-32")):
            # chardet swaps the byte order of some Cyrillic text, whose line ends become U+0A00.
            if "\u0a00" in self.head.decode(guess, "ignore"):
                raise InputError(
                    f"{self.name} is UTF-16 with no byte-order mark. Name its encoding with "
                    "--encoding utf-16-le or utf-16-be, or save it again as UTF-8."
                )
            return guess
        if line is None:
            return "utf-8"
        # Text in another encoding is hardly ever valid UTF-8 by chance.
        valid = sum(text.decode(errors="ignore").encode() == text for text in accented)
        if guess.startswith("utf-8") or 4 * valid > len(accented):
            raise InputError(
                f"{self.name}, line {line:,} is not valid UTF-8. The file may be truncated or mix "
                "encodings: save it again as UTF-8, or name its encoding with --encoding."
            )
        warnings.append(
            f"{self.name} is not UTF-8 and was read as {guess}. "
            "If labels look garbled, name the right encoding with --encoding."
        )
        return guess

    @contextmanager
    def _raw(self) -> Iterator[io.BufferedReader]:
        with ExitStack() as opened:
            if self._member is not None:
                outer, name = self._member
                packed: Any = opened.enter_context(outer.archive()).open(name)
                yield opened.enter_context(io.BufferedReader(packed))
            elif self._memory is None:
                yield opened.enter_context(self.path.open("rb"))
            else:
                yield io.BufferedReader(io.BytesIO(self._memory))

    @contextmanager
    def _unpacked(self, raw: io.BufferedReader) -> Iterator[io.BufferedReader]:
        try:
            yield io.BufferedReader(gzip.GzipFile(fileobj=raw)) if self._zipped else raw
        except (EOFError, gzip.BadGzipFile, zlib.error):
            raise InputError(
                f"{self.name} is a damaged or truncated gzip file. Export or copy it again."
            ) from None

    def _spool(self, pipe: IO[bytes]) -> None:
        """Keep what a pipe gives once: in memory, or past 64 MB in a private temporary file."""
        start = pipe.read(_IN_MEMORY)
        more = pipe.read(1)
        if not more:
            self._memory = start
            return
        with tempfile.NamedTemporaryFile(prefix="evenhand-", delete=False) as spool:
            self.path = Path(spool.name)
            weakref.finalize(self, self.path.unlink, missing_ok=True)
            spool.writelines([start, more])
            shutil.copyfileobj(pipe, spool)

    def _survey(self) -> None:
        """Hash the bytes, and stop as soon as they pass a limit, before any is held."""
        with self._raw() as raw:
            self._zipped = raw.read(2) == b"\x1f\x8b"
        with self.open() as stream:
            self.head = stream.read(1 << 16)
        start = self.head.translate(None, b"\xef\xbb\xbf\xfe\xff\0 \t\r\n")
        markup = start.startswith((b"{", b"[{", b"[[", b'["', b"<"))
        binary = self.head.startswith(_BINARY)
        digest, self._ascii, size, line = hashlib.sha256(), True, 0, 0
        with self._raw() as raw, self._unpacked(raw) as stream:
            while chunk := stream.read(_CHUNK):
                size += len(chunk)
                line = 0 if b"\n" in chunk or b"\r" in chunk else line + len(chunk)
                self._ascii = self._ascii and chunk.isascii()
                if self._zipped:
                    self._refuse_expansion(size, raw.tell())
                else:
                    digest.update(chunk)
                if not binary and not markup and line > LONGEST_LINE:
                    raise InputError(
                        f"{self.name} has a line of over {LONGEST_LINE >> 20} MB, which is the "
                        "limit. Check that it is the right file, with one row on each line."
                    )
                if not binary and markup and size > LARGEST_MARKUP:
                    raise InputError(
                        f"{self.name} is JSON or HTML of over {LARGEST_MARKUP >> 30} GB, which is "
                        "the limit. Export it as CSV or Parquet."
                    )
        if self._zipped:
            with self._raw() as raw:
                digest = hashlib.file_digest(raw, "sha256")
        self.sha256 = digest.hexdigest()

    def _refuse_expansion(self, unpacked: int, packed: int) -> None:
        if unpacked > max(MOST_UNPACKED, MOST_EXPANSION * packed):
            raise InputError(
                f"{self.name} unpacks to over {MOST_UNPACKED >> 20} MB and over {MOST_EXPANSION} "
                "times its size, which is the limit. If it is the right file, unpack it first, or "
                "save it as CSV."
            )

    def _first_line_not_utf8(self) -> int | None:
        line = 1
        with self.open() as stream:
            while chunk := stream.read(_CHUNK) + stream.readline():
                try:
                    chunk.decode()
                except UnicodeDecodeError as error:
                    return line + chunk.count(b"\n", 0, error.start)
                line += chunk.count(b"\n")
        return None

    def _accented_lines(self) -> list[bytes]:
        lines: dict[bytes, None] = {}
        with self.open() as stream:
            for line in stream:
                if not line.isascii():
                    lines[line] = None
                    if len(lines) == 500:
                        break
        return list(lines)


class _Encoded(io.RawIOBase):
    """A text stream as UTF-8 bytes."""

    def __init__(self, text: IO[str]) -> None:
        self._text = text
        self._spare = b""

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._spare or self._text.read(len(buffer)).encode()
        size = min(len(data), len(buffer))
        buffer[:size], self._spare = data[:size], data[size:]
        return size
