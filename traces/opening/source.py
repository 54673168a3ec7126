"""A file's bytes: unpacked, within the size limit, and as whole lines of UTF-8."""

import codecs
import gzip
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import pyarrow as pa

from powerctl.traces.remarks import NoTrace, Remarks, quote
from powerctl.traces.trace import TraceError

MAX_BYTES = 2_000_000_000  # of a file, or of a folder's files together, unpacked
MAX_WHOLE_BYTES = 200_000_000  # of JSON and workbooks, which are parsed in one piece
MAX_READINGS = 100_000_000
MAX_LINE_BYTES = 10_000_000
BLOCK_BYTES = 1 << 23
_BEST_PACKING = 1032  # deflate's
_GZIP_FAULTS = (EOFError, zlib.error, gzip.BadGzipFile)
_UNREAD = {
    b"\xd0\xcf\x11\xe0": "an old or encrypted Excel workbook. Save it as CSV",
    b"BZh": "packed with bzip2. Unpack it, or use gzip",
    b"\xfd7zXZ": "packed with xz. Unpack it, or use gzip",
    b"\x28\xb5\x2f\xfd": "packed with zstd. Unpack it, or use gzip",
    b"\x1f\x8b": "gzipped twice. Unpack it once",
}
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def refuse_over(size: int, limit: int, unit: str = "bytes unpacked") -> None:
    if size > limit:
        fix = "Cut it to the time or the devices that you need."
        raise TraceError(f"too large: the limit is {limit:,} {unit}. {fix}")


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Put the path before any error."""
    try:
        yield
    except TraceError as error:
        raise type(error)(f"{path}: {error}") from None
    except (OSError, pa.ArrowException, UnicodeError) as error:
        cause = getattr(error, "strerror", None) or quote(error)
        raise TraceError(
            f"{path}: cannot be read ({cause}). Check the file, or export it again."
        ) from None


class Source:
    def __init__(self, path: Path, remarks: Remarks) -> None:
        self.path, self.remarks = path, remarks
        if not path.is_file():
            cause = "is not a plain file" if path.exists() else "does not exist"
            raise TraceError(f"{cause}. Name a trace file, or a folder of them.")
        self.size = path.stat().st_size
        refuse_over(self.size, MAX_BYTES)
        with path.open("rb") as file:
            self.packed = file.read(2) == b"\x1f\x8b"
        if self.packed and self.size * _BEST_PACKING > MAX_BYTES:
            self._measure()
        self.start = next(self._chunks(4096), b"")
        if not self.start:
            raise NoTrace("the file is empty. Export it again.")
        for mark, problem in _UNREAD.items():
            if self.start.startswith(mark):
                raise TraceError(f"it is {problem}.")
        self.zipped = self.start.startswith(b"PK\x03\x04")  # as a workbook is

    def _measure(self) -> None:
        """Unpack and discard: gzip's own record of the size wraps, and is lost in a cut file."""
        packed, self.size = self.size, 0
        with self.path.open("rb") as raw, gzip.open(raw) as file, suppress(*_GZIP_FAULTS):
            while chunk := file.read(1 << 20):
                self.size += len(chunk)
                refuse_over(self.size, MAX_BYTES)
                if self.size > MAX_BYTES / 20:  # enough to tell that the whole is well over
                    refuse_over(int(0.8 * self.size * packed / raw.tell()), MAX_BYTES)

    def _chunks(self, size: int = 0) -> Iterator[bytes]:
        size = size or BLOCK_BYTES
        if not self.packed:
            with self.path.open("rb") as plain:
                yield from iter(partial(plain.read, size), b"")
            return
        held = bytearray()
        with gzip.open(self.path) as file:
            try:
                while piece := file.read1(size):
                    held += piece
                    if len(held) >= size:
                        yield bytes(held)
                        held.clear()
            except EOFError:
                self.remarks.warn("The gzip file is cut short, and was read as far as it goes.")
            except (zlib.error, gzip.BadGzipFile) as error:
                raise TraceError(f"the gzip file is damaged ({error}). Copy it again.") from None
        yield bytes(held)

    def whole(self, as_text: bool = False, most_bytes: int = MAX_WHOLE_BYTES) -> bytes:
        refuse_over(self.size, most_bytes)
        held = bytearray()
        for chunk in self._recoded() if as_text else self._chunks():
            held += chunk
            refuse_over(len(held), most_bytes)
        return _tidy(bytes(held)) if as_text else bytes(held)

    def opening(self) -> bytes:
        return _tidy(next(self._recoded(1 << 16), b""))

    def blocks(self) -> Iterator[bytes]:
        """Whole lines that end in \\n. A last line with no end comes as a block of its own."""
        rest = b""
        for chunk in self._recoded():
            end = max(chunk.rfind(b"\n"), chunk.rfind(b"\r")) + 1
            if end:
                yield _tidy(rest + chunk[:end])
                rest = b""
            rest += chunk[end:]
            refuse_over(len(rest), MAX_LINE_BYTES, "bytes a line")
        if rest := _tidy(rest):
            yield rest

    def _recoded(self, size: int = 0) -> Iterator[bytes]:
        encoding = _wide_encoding(self.start)
        if encoding is None:
            return self._chunks(size)
        return map(str.encode, codecs.iterdecode(self._chunks(size), encoding, "replace"))


def _wide_encoding(start: bytes) -> str | None:
    for mark, encoding in _MARKS:
        if start.startswith(mark):
            return encoding
    even, odd = (start[side:200:2].count(0) / max(len(start[side:200:2]), 1) for side in (0, 1))
    if abs(even - odd) > 0.6:
        return "utf-16-be" if even > odd else "utf-16-le"
    return None


def _tidy(block: bytes) -> bytes:
    if not block.isascii():
        try:
            block.decode()
        except UnicodeDecodeError:
            block = block.decode("cp1252", "replace").encode()
        block = block.replace(codecs.BOM_UTF8, b"")  # joined files have one each
        for space in ("\u00a0", "\u202f"):
            block = block.replace(space.encode(), b" ")
    if b"\r" in block:
        block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if b"\x1b" in block:  # a terminal's colours
        block = re.sub(rb"\x1b\[[\d;]*[mK]", b"", block)
    for filler in (b"\0", b"\x1a"):  # what a crash leaves, and DOS's end of file
        if filler in block:
            block = block.replace(filler, b"")
    return block
