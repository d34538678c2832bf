"""Holding walcap's copy at each table, and killing walcap at a chosen write. See holds.c."""

import re
import secrets
import socket
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pytest

# The copy takes a table's lock with the first, and reads it with the second.
READING = r"SELECT .* FROM ONLY ([^ ]*) WHERE \(true\)( LIMIT 0|\) TO STDOUT)"


@dataclass
class Hold:
    """A thread of the copy that waits, before it locks a table or else before it reads it."""

    connection: socket.socket
    table: str
    has_lock: bool

    def release(self, fuse=0):
        """With a fuse, of at most 255, the process is killed after that many more writes."""
        with self.connection, suppress(ConnectionError):
            self.connection.send(bytes([fuse]))


class Holds:
    """run = walcap.start(..., env=holds.environment()); for hold in holds.of(run): ..."""

    def __init__(self, library):
        self.library = library
        self.listener = None

    def environment(self, fuse=0):
        """For one process. With a fuse, it is killed after that many writes."""
        self.close()
        name = f"walcap-holds-{secrets.token_hex(8)}"
        self.listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self.listener.bind(f"\0{name}")
        self.listener.listen(64)
        self.listener.settimeout(0.05)
        return {
            "LD_PRELOAD": str(self.library),
            "ASAN_OPTIONS": "verify_asan_link_order=0",
            "HOLD_PATTERN": READING,
            "HOLD_SOCKET": name,
            "HOLD_FUSE": str(fuse),
        }

    def _accept(self):
        with suppress(TimeoutError):
            return self.listener.accept()[0]
        return None

    def of(self, run):
        """Each hold, to be released, until the process ends."""
        while run.status is None:
            found = run.wait_until(lambda: self._accept() or run.status is not None, "its end", 120)
            if found is True:
                return
            with found:
                if match := re.search(READING, found.recv(65536).decode()):
                    yield Hold(found, match[1], has_lock="STDOUT" in match[2])

    def close(self):
        if self.listener:
            self.listener.close()


@pytest.fixture
def holds(tmp_path_factory):
    library = tmp_path_factory.getbasetemp() / "holds.so"
    if not library.exists():
        source = Path(__file__).with_name("holds.c")
        command = ["cc", "-D_GNU_SOURCE", "-shared", "-fPIC", "-o", library, source, "-ldl"]
        subprocess.run(command, check=True)
    made = Holds(library)
    yield made
    made.close()
