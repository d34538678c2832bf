"""What the command line asked for."""

import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path


class BenchError(Exception):
    """Outputs differ, or a program failed. A missed target is not an error."""


@dataclass(frozen=True)
class Plan:
    scale: float
    runs: int
    scratch: Path
    keep: Path | None
    workloads: list[str]
    only: list[str]
    under: list[str]

    def scaled(self, amount: int, least: int = 1) -> int:
        return max(round(amount * self.scale), least)

    def wants_workload(self, name: str) -> bool:
        return not self.workloads or name in self.workloads

    def chosen(self, names: Iterable[str]) -> list[str]:
        """The contenders that --only leaves."""
        return [x for x in names if not self.only or any(text in x for text in self.only)]


def say(text: str) -> None:
    """Progress goes to stderr, and results to stdout."""
    print(text, file=sys.stderr, flush=True)
