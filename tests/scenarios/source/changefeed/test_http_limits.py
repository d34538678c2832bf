"""What clients can cost the HTTP server of the metrics and the webhook.

Every connection here goes to the walcap that the test has started, on loopback.
"""

import http.client
import re
import socket
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest
from test_webhook import ITEM, OK, hook_for, item, items, make_key

from changefeeds import body, resolved
from lib.cluster import free_port

pytestmark = pytest.mark.once
MB = 2**20
HEALTH = b"GET /healthz HTTP/1.1\r\nHost: walcap\r\n\r\n"


@pytest.fixture
def connect():
    """connect(port, first_bytes) is a socket that is closed after the test."""
    with ExitStack() as stack:

        def open_one(port, first=b"", source="127.0.0.1"):
            client = stack.enter_context(socket.socket())
            client.settimeout(30)
            client.bind((source, 0))
            client.connect(("127.0.0.1", port))
            client.sendall(first)
            return client

        yield open_one


@pytest.fixture
def start_hook(walcap, db, tmp_path):
    """Starts a webhook in plain HTTP that wants a token, which the client that it returns has."""

    def start(*flags):
        db.sql(ITEM, "CREATE TABLE bus_push_jwt_public_keys (name text, public_key text)")
        public = make_key(tmp_path / "key", "P-256")
        db.rows("INSERT INTO bus_push_jwt_public_keys VALUES ('key', %s)", public)
        # AddressSanitizer would keep what walcap has read and freed, and so add to its peak.
        unheld = {"ASAN_OPTIONS": "quarantine_size_mb=0"}
        hook = hook_for(walcap, db, "--disable-tls", *flags).start(env=unheld)
        hook.token = walcap.call("make-jwt", "-k", "key", "-a", "*.*").text.strip()
        hook.port = hook.connection.port
        assert hook.send(b"") == OK
        return hook

    return start


def post(hook, *headers, token=True):
    lines = [f"POST {hook.path} HTTP/1.1", *[f"Authorization: Bearer {hook.token}"] * token]
    return "\r\n".join([*lines, *headers, "", ""]).encode()


def reply_to(client):
    reply = http.client.HTTPResponse(client)
    reply.begin()
    return reply.status, reply.read().decode().strip()


def is_closed(client):
    """Without waiting."""
    client.settimeout(0)
    try:
        return client.recv(1) == b""
    except BlockingIOError:
        return False
    except ConnectionError:
        return True
    finally:
        client.settimeout(30)


def offer(clients, piece, most):
    """Sends each the piece again and again, up to `most` bytes or until a second brings nothing."""
    sent = dict.fromkeys(clients, 0)
    progress = time.monotonic()
    while min(sent.values()) < most and time.monotonic() < progress + 1:
        for client in (each for each in clients if sent[each] < most):
            client.settimeout(0.01)
            with suppress(TimeoutError, ConnectionError):
                sent[client] += client.send(piece[sent[client] % len(piece) :])
                progress = time.monotonic()
    return sum(sent.values())


def peak_memory(process):
    return (
        int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) << 10
    )


@pytest.mark.parametrize("server", ["metrics", "webhook"])
def test_a_client_that_reads_no_reply_is_read_no_further(start_hook, connect, server):
    port = free_port()
    hook = start_hook(*["--metrics-addr", f"127.0.0.1:{port}"] * (server == "metrics"))
    port = port if server == "metrics" else hook.port
    assert offer([connect(port)], HEALTH * 2000, 128 * MB) < 64 * MB
    assert reply_to(connect(port, HEALTH)) == OK
    hook.process.stop()


def test_the_token_is_checked_before_the_body_is_read(start_hook, connect):
    hook = start_hook()
    before = peak_memory(hook.process)
    headers = post(hook, f"Content-Length: {16 * MB}", token=False)
    strangers = [connect(hook.port, headers) for _ in range(12)]
    offer(strangers, b" " * MB, 8 * MB)
    assert peak_memory(hook.process) - before < 48 * MB
    for stranger in strangers:
        stranger.settimeout(30)
        assert reply_to(stranger)[0] == 401
    hook.process.stop()


def test_large_bodies_wait_for_room_and_small_ones_pass(start_hook, connect, db):
    hook = start_hook("--max-message-size", "12MB", "--timeout", "5m")
    headers = post(hook, f"Content-Length: {12 * MB}")
    senders = [connect(hook.port, headers) for _ in range(4)]
    for sender in senders:
        sender.sendall(b" " * 11 * MB)
    fifth = connect(hook.port, headers)
    sent = offer([fifth], b" " * MB, 12 * MB)
    assert sent < 11 * MB
    assert hook.send(body(item(1, 1, "small"))) == OK

    senders[0].close()
    fifth.settimeout(30)
    fifth.sendall(body(item(1, 2, "large")).rjust(12 * MB - sent))
    assert reply_to(fifth) == hook.send(resolved(1)) == OK
    hook.wait_until(lambda: items(db) == [(1, "small"), (2, "large")])
    hook.process.stop()


def test_a_crowd_of_strangers_displaces_only_itself(start_hook, connect):
    hook = start_hook("--timeout", "5m")
    known = connect(hook.port, post(hook))
    assert reply_to(known) == OK
    slow = connect(hook.port, HEALTH[:9])
    crowd = [connect(hook.port, b"POST /" * (n % 2), source="127.0.0.2") for n in range(300)]
    hook.wait_until(lambda: sum(not is_closed(each) for each in crowd) == 127, "the crowd to thin")

    slow.sendall(HEALTH[9:])
    known.sendall(post(hook))
    assert reply_to(slow) == reply_to(known) == OK
    assert reply_to(connect(hook.port, HEALTH, source="127.0.0.2")) == OK
    assert reply_to(connect(hook.port, post(hook), source="127.0.0.2")) == OK

    admitted = []
    for _ in range(270):
        admitted.append(connect(hook.port, post(hook)))
        assert reply_to(admitted[-1]) == OK
    hook.wait_until(
        lambda: sum(not is_closed(each) for each in admitted) == 256, "the oldest to go"
    )
    hook.process.stop()


def test_a_trickle_keeps_no_connection_open(start_hook, connect):
    hook = start_hook("--timeout", "2s")
    idle = connect(hook.port)
    in_headers = connect(hook.port, b"GET /healthz HTTP/1.1\r\nPadding: ")
    in_body = connect(hook.port, post(hook, "Content-Length: 1000000"))

    def all_closed():
        for client in (in_headers, in_body):
            with suppress(ConnectionError):
                client.send(b" ")
        return all(map(is_closed, (idle, in_headers, in_body)))

    hook.process.wait_until(all_closed, "the connections to be closed", 20)
    hook.process.stop()


def test_chunks_expectations_pipelining_and_what_is_too_long(start_hook, connect, db):
    hook = start_hook("--max-message-size", "1MB")
    padded = body(item(1, 1, "chunked")).ljust(MB)
    assert hook.send(iter([padded[:9], padded[9:]])) == OK
    assert hook.send(iter([padded, b" "]))[0] == 413
    assert hook.send(b"", headers={"Padding": "x" * 17000})[0] == 431
    assert hook.send(b"", headers={"Empty": "", "Content-Encoding": "identity \t"}) == OK
    ambiguous = post(hook, "Content-Length: 5", "Transfer-Encoding: chunked")
    assert reply_to(connect(hook.port, ambiguous))[0] == 400

    rows = body(item(1, 2, "expected"))
    client = connect(hook.port, post(hook, f"Content-Length: {len(rows)}", "Expect: 100-continue"))
    assert client.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
    last = post(hook, f"Content-Length: {len(resolved(1))}", "Connection: close") + resolved(1)
    client.sendall(rows + HEALTH.replace(b"GET", b"HEAD") + post(hook, token=False) + last)
    with client.makefile("rb") as stream:
        replies = stream.read()
    assert re.findall(rb"HTTP/1.1 (\d+)", replies) == [b"200", b"200", b"401", b"200"]
    assert replies.count(b"\r\n\r\nOK\n") == 2
    hook.wait_until(lambda: items(db) == [(1, "chunked"), (2, "expected")])
    hook.process.stop()
