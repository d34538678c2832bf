"""What the tests of reading WAL share: a numbered table, archives, and a network that stalls."""

import select
import shutil
import socket
import threading
from contextlib import suppress

from lib import wait_until
from lib.runner import parse_events

MB = 1 << 20
READY_FOR_QUERY = b"Z\0\0\0\5"
SMALL_SEGMENTS = ["--wal-segsize=1"]  # since PostgreSQL 11


def numbered(cluster):
    """A fresh database with the table that insert() fills."""
    db = cluster.create_database()
    db.sql("CREATE TABLE t(id int PRIMARY KEY, pad text)")
    return db


def insert(db, *numbers):
    """One transaction for each number."""
    db.sql(*(f"INSERT INTO t VALUES ({number})" for number in numbers))


def insert_many(db, first, count):
    """One transaction, with about 1 kB of WAL a row."""
    last = first + count - 1
    db.sql(f"INSERT INTO t SELECT i, repeat('x', 900) FROM generate_series({first}, {last}) i")


def ids(output):
    """The numbers inserted, by a process's stdout or by bytes of json."""
    events = parse_events(output) if isinstance(output, bytes) else output.events
    return [event["new"]["id"] for event in events if event["op"] == "insert"]


def wait_for_id(process, number):
    process.wait_until(lambda: number in ids(process), f"row {number}")


def capturing(cluster, new_walcap, *arguments):
    """A fresh database, its node, and a run that has delivered row 1."""
    db = numbered(cluster)
    walcap = new_walcap(db)
    walcap.init()
    process = walcap.start(*arguments)
    insert(db, 1)
    wait_for_id(process, 1)
    return db, walcap, process


def last_line(process):
    return process.log.splitlines()[-1]


def saved_position(walcap):
    return (walcap.state or walcap.source).value("SELECT position FROM bus_push_capture")


def start_archiving(cluster):
    """Restart the server with an archive, and return its directory."""
    archive = cluster.make_directory("archive")
    command = f"cp %p {archive}/.%f && mv {archive}/.%f {archive}/%f"
    cluster.restart(archive_mode="on", archive_command=command)
    return archive


def finish_segment(cluster):
    """Switch to a new segment, and return the old one's name once any archive has it."""
    cluster.flush()
    name = cluster.segment_name(cluster.switch_wal())
    if "archive_command" in cluster.settings:
        wait_until((cluster.wal_dir / "archive_status" / f"{name}.done").exists, "the archiver")
    return name


def recycle(cluster):
    """Have the server remove all the WAL so far that no slot keeps."""
    for _ in range(3):
        finish_segment(cluster)
        cluster.admin.sql("CHECKPOINT")


def copy_segments(cluster, names, directory):
    directory.mkdir()
    for name in names:
        shutil.copy(cluster.wal_dir / name, directory)
    return directory


def keep_wal(version):
    """Settings that keep recent WAL without a slot."""
    return {"wal_keep_size": "256MB"} if float(version) >= 13 else {"wal_keep_segments": 16}


def wait_for_slot(process, walcap, lsn, timeout=30):
    """Wait until the slot has passed lsn."""
    cluster = walcap.source.cluster
    process.wait_until(
        lambda: (cluster.restart_lsn(walcap.slot) or 0) > lsn, "the slot to advance", timeout
    )


class Proxy:
    """Forwards a loopback port to a server's. While `stalled`, it holds all bytes back.

    `answers_to_cut` counts down the server's answers. The one that brings it to 0 is lost, and
    its connection with it.
    """

    def __init__(self, cluster):
        self.stalled = False
        self.answers_to_cut = 0
        self.bytes_from_server = 0
        self._server = ("127.0.0.1", cluster.port)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._peers = {}
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._forward)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._closing.set()
        self._thread.join()
        for end in [self._listener, *self._peers]:
            end.close()

    def _forward(self):
        while not self._closing.is_set():
            watched = [] if self.stalled else [self._listener, *self._peers]
            for end in select.select(watched, [], [], 0.02)[0]:
                if end is self._listener:
                    client, server = end.accept()[0], socket.create_connection(self._server)
                    for each in (client, server):
                        each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    self._peers |= {client: server, server: client}
                elif end in self._peers and not self._pass_on(end):
                    other = self._peers.pop(end)
                    self._peers.pop(other).close()
                    other.close()

    def _pass_on(self, end):
        with suppress(OSError):
            data = end.recv(MB)
            if end.getpeername() == self._server:
                self.bytes_from_server += len(data)
                if data[-6:-1] == READY_FOR_QUERY:
                    self.answers_to_cut -= 1
                    if self.answers_to_cut == 0:
                        return False
            self._peers[end].sendall(data)
            return bool(data)
        return False
