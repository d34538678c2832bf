"""Running the walcap program, apart from the user's own settings and files."""

from __future__ import annotations

import itertools
import json
import os
import re
import signal
import subprocess
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any

from .database import Database
from .installs import ROOT, clean_environment
from .waiting import wait_until

NODE = 13607
SANITIZER_REPORT = re.compile(r"(ERROR|WARNING|FATAL|SUMMARY): \w+Sanitizer|: runtime error: ")
PROCESS_NUMBERS = itertools.count(1)
ROW_OPS = ("insert", "update", "delete", "truncate")

Event = dict[str, Any]


def program() -> Path:
    return Path(os.environ.get("WALCAP", ROOT / "build/walcap")).resolve()


def parse_events(output: bytes) -> list[Event]:
    """The whole lines of json output. Fractions become Decimal, so that no digit is lost."""
    return [json.loads(line, parse_float=Decimal) for line in output.split(b"\n")[:-1]]


def rows_of(events: list[Event]) -> list[tuple[str, str, Event | None]]:
    """Row changes in short: op, table, and the new row or else the key."""
    changes = (event for event in events if event["op"] in ROW_OPS)
    return [(e["op"], e["table"], e.get("new", e.get("key"))) for e in changes]


class Output:
    """What a command has printed so far."""

    def __init__(self, stdout_path: Path, log_path: Path) -> None:
        self.stdout_path = stdout_path
        self.log_path = log_path

    @property
    def stdout(self) -> bytes:
        return self.stdout_path.read_bytes()

    @property
    def text(self) -> str:
        return self.stdout.decode()

    @property
    def log(self) -> str:
        """Its stderr."""
        return self.log_path.read_text(errors="replace")

    @property
    def events(self) -> list[Event]:
        return parse_events(self.stdout)

    @property
    def rows(self) -> list[tuple[str, str, Event | None]]:
        return rows_of(self.events)


class Process(Output):
    """A walcap command, running or ended. Its stdout and stderr go to files."""

    def __init__(
        self, command: list[str], environment: Mapping[str, str], stem: Path, **popen: Any
    ) -> None:
        super().__init__(stem.with_suffix(".out"), stem.with_suffix(".log"))
        with self.stdout_path.open("wb") as stdout, self.log_path.open("wb") as log:
            popen = {"stdin": subprocess.DEVNULL, "stdout": stdout, "cwd": stem.parent, **popen}
            self.popen = subprocess.Popen(command, env=environment, stderr=log, **popen)
        self.pid = self.popen.pid

    @property
    def status(self) -> int | None:
        """The exit status, minus the signal that ended it, or None while it runs."""
        return self.popen.poll()

    def send(self, number: int) -> None:
        self.popen.send_signal(number)

    def wait(self, expect: int | None = 0, timeout: float = 60) -> Process:
        """Wait for the end, and check the exit status unless expect is None."""
        try:
            self.popen.wait(timeout)
        except subprocess.TimeoutExpired:
            self.kill()
            raise TimeoutError(f"walcap still ran after {timeout} s:\n{self.log}") from None
        if SANITIZER_REPORT.search(self.log):
            raise AssertionError(f"a sanitizer reported:\n{self.log}")
        if expect is not None and self.status != expect:
            raise AssertionError(f"walcap exited {self.status}, not {expect}:\n{self.log}")
        return self

    def stop(self, number: int = signal.SIGTERM, expect: int | None = 0) -> Process:
        """Send a signal, SIGTERM by default, and wait for the end."""
        self.send(number)
        return self.wait(expect)

    def kill(self) -> Process:
        return self.stop(signal.SIGKILL, expect=None)

    def wait_until(self, probe: Callable[[], Any], what: str = "it", timeout: float = 30) -> Any:
        """As wait_until(), but fails at once if walcap ends first, and shows the log."""

        def guarded() -> Any:
            status = self.status
            result = probe()
            if not result and status is not None:
                raise AssertionError(f"walcap exited {status} before {what}:\n{self.log}")
            return result

        try:
            return wait_until(guarded, what, timeout)
        except TimeoutError as error:
            raise TimeoutError(f"{error}:\n{self.log}") from None

    def wait_for_log(self, pattern: str, timeout: float = 30) -> None:
        self.wait_until(lambda: re.search(pattern, self.log), f"{pattern!r} in the log", timeout)

    def wait_for_rows(self, count: int, timeout: float = 30) -> None:
        self.wait_until(lambda: len(self.rows) >= count, f"{count} rows", timeout)


class Walcap:
    """Runs walcap in a directory of its own, which is also its home and holds its work-dir.

    libpq's variables lead to `source`. call() and spawn() pass their arguments as they are;
    the other methods add --node, and --state if there is a `state`. Leaving `with` kills
    whatever still runs, and raises if a sanitizer reported anything.
    """

    def __init__(
        self,
        directory: Path,
        source: Database | None = None,
        state: Database | None = None,
        node: int = NODE,
    ) -> None:
        directory.mkdir(parents=True, exist_ok=True)
        self.directory = directory
        self.work_dir = directory / "state/walcap"
        self.source = source
        self.state = state
        self.node = node
        self.slot = f"walcap_{node}"
        self.processes: list[Process] = []

    def __enter__(self) -> Walcap:
        return self

    def __exit__(self, *_: object) -> None:
        for process in self.processes:
            process.send(signal.SIGKILL)
        for process in self.processes:
            process.wait(expect=None)

    def environment(self) -> dict[str, str]:
        # Without a source, libpq is led to a socket that does not exist.
        libpq = self.source.environment if self.source else {"PGHOST": str(self.directory)}
        home = {"HOME": str(self.directory), "XDG_STATE_HOME": str(self.work_dir.parent)}
        # Reading the system's authorities would be most of the cost of each TLS connection.
        return clean_environment() | libpq | home | {"SSL_CERT_FILE": os.devnull}

    def spawn(
        self,
        *arguments: object,
        env: Mapping[str, str] | None = None,
        prefix: Sequence[str] = (),
        **popen: Any,
    ) -> Process:
        """Start a command in the background, under `prefix` (say strace) and with Popen options."""
        command = [*prefix, str(program()), *map(str, arguments)]
        stem = self.directory / f"walcap-{next(PROCESS_NUMBERS)}"
        process = Process(command, self.environment() | dict(env or {}), stem, **popen)
        self.processes.append(process)
        return process

    def call(
        self, *arguments: object, expect: int | None = 0, timeout: float = 60, **options: Any
    ) -> Process:
        """Run a command to its end and check its exit status."""
        return self.spawn(*arguments, **options).wait(expect, timeout)

    @property
    def node_flags(self) -> list[str]:
        return ["--node", str(self.node), *(["--state", self.state.dsn] if self.state else [])]

    def command(self, name: str, *arguments: object, **options: Any) -> Process:
        """call() for this node: walcap.command("slot health", "--json", expect=2)."""
        return self.call(*name.split(), *self.node_flags, *arguments, **options)

    def init(self, *arguments: object, **options: Any) -> Process:
        return self.command("init", *arguments, **options)

    def drain(self, *arguments: object, **options: Any) -> Process:
        """`run --until now`, to its end."""
        return self.command("run", "--until", "now", *arguments, **options)

    def start(self, *arguments: object, **options: Any) -> Process:
        """`run` in the background. Call init() first if no change may be missed."""
        return self.spawn("run", *self.node_flags, *arguments, **options)

    def wait_until_streaming(self, process: Process) -> None:
        """Wait until the process holds this node's slot."""
        source = self.source
        assert source
        query = "SELECT active FROM pg_replication_slots WHERE slot_name = %s"
        process.wait_until(lambda: source.cluster.admin.value(query, self.slot), "an active slot")
