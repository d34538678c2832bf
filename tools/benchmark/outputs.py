"""Checking outputs, which are too large to read into Python."""

import mmap
import re
import subprocess
from collections.abc import Iterable
from pathlib import Path

from .plan import BenchError


def count_lines(path: Path, pattern: str) -> int:
    result = subprocess.run(
        ["env", "LC_ALL=C", "grep", "-acE", pattern, path], capture_output=True, check=False
    )
    if result.returncode > 1:
        raise BenchError(result.stderr.decode())
    return int(result.stdout)


def count_matches(path: Path, pattern: bytes) -> int:
    if not path.stat().st_size:
        return 0
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return sum(1 for _ in re.finditer(pattern, content))


def count_json(path: Path) -> int:
    return count_lines(path, r'^\{"op":"(insert|update|delete)"')


def count_test_decoding(path: Path, table: str | None = None) -> int:
    return count_lines(path, rf"^table public\.{table}: " if table else "^table ")


def count_wal2json(path: Path) -> int:
    return count_matches(path, rb'\{"kind":"(?:insert|update|delete)"')


def count_pgoutput(path: Path, oids: Iterable[int]) -> int:
    """pg_recvlogical ends each message with a newline; a change starts with its kind and table."""
    tables = b"|".join(re.escape(oid.to_bytes(4, "big")) for oid in oids)
    return count_matches(path, rb"\n[IUD](?:%b)[NKO]" % tables)


def require_count(who: str, found: int, written: int) -> None:
    if found != written:
        raise BenchError(f"{who} gave {found:,} changes, not {written:,}")


def require_equal(who: str, path: Path, whose: str, expected: Path) -> None:
    result = subprocess.run(["cmp", expected, path], capture_output=True, text=True, check=False)
    if result.returncode:
        detail = (result.stdout + result.stderr).strip()
        raise BenchError(f"the output of {who} is not that of {whose}: {detail}")


class SameJson:
    """The first output must have all the changes, and every later one must equal it."""

    def __init__(self, reference: Path, changes: int) -> None:
        self.reference = reference
        self.changes = changes
        self.first = ""

    def check(self, who: str, output: Path) -> None:
        """Takes the file away."""
        if self.first:
            require_equal(who, output, self.first, self.reference)
            output.unlink()
        else:
            require_count(who, count_json(output), self.changes)
            output.rename(self.reference)
            self.first = who
