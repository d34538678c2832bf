"""What lies in a pipe or a socket is delivered only once its reader has taken it."""

import os
import select
import socket
import subprocess

import pytest

from sources import ids, insert, last_line, numbered

pytestmark = [pytest.mark.once, pytest.mark.threads]
KINDS = ["pipe", "fifo", "socket"]


@pytest.fixture
def db(cluster):
    return numbered(cluster)


def start(walcap, kind, *arguments):
    """A command whose output has arrived, and the descriptor from which nothing was read yet."""
    if kind == "fifo":
        path = walcap.directory / "fifo"
        os.mkfifo(path)
        ours = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        process = walcap.spawn(*arguments, "--output", path)
    else:
        ours, theirs = os.pipe() if kind == "pipe" else (s.detach() for s in socket.socketpair())
        process = walcap.spawn(*arguments, stdout=theirs)
        os.close(theirs)
    process.wait_until(lambda: select.select([ours], [], [], 0)[0], "some output")
    os.set_blocking(ours, True)
    return process, ours


def give_time_to_save(process):
    """A run that did not wait for its reader would save and end within this time."""
    with pytest.raises(subprocess.TimeoutExpired):
        process.popen.wait(1.5)


@pytest.mark.parametrize("kind", KINDS)
def test_bytes_that_no_reader_took_come_again(db, walcap, kind):
    walcap.init()
    insert(db, 1, 2)
    run, ours = start(walcap, kind, "run", *walcap.node_flags, "--until", "now")
    give_time_to_save(run)
    os.read(ours, 10)
    os.close(ours)
    assert "its reader has gone" in last_line(run.wait(expect=1))
    assert ids(walcap.drain()) == [1, 2]


@pytest.mark.parametrize("kind", KINDS)
def test_bytes_that_a_late_reader_took_do_not(db, walcap, kind):
    walcap.init()
    insert(db, 1, 2)
    run, ours = start(walcap, kind, "run", *walcap.node_flags, "--until", "now")
    with os.fdopen(ours, "rb") as output:
        assert ids(output.read()) == [1, 2]
    run.wait()
    assert ids(walcap.drain()) == []


def test_running_node_that_is_killed_with_its_reader(db, walcap):
    walcap.init()
    insert(db, 1)
    run, ours = start(walcap, "pipe", "run", *walcap.node_flags, "--heartbeat", "50ms")
    give_time_to_save(run)
    run.kill()
    os.close(ours)
    assert ids(walcap.drain()) == [1]


@pytest.mark.since(10)
def test_logical_slot_is_not_confirmed_past_the_reader(db, walcap):
    db.sql("CREATE PUBLICATION p FOR TABLE t")
    db.sql("SELECT pg_create_logical_replication_slot('s', 'pgoutput')")
    insert(db, 1)
    command = ["pglogical", "--slot", "s", "--publication-name", "p", "--until", "now"]
    run, ours = start(walcap, "pipe", *command)
    give_time_to_save(run)
    os.close(ours)
    run.wait(expect=1)
    assert ids(walcap.call(*command)) == [1]
