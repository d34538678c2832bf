"""What a supervisor and a watching operator see: logs, the grace period and progress."""

import datetime
import json
import os
import pty
import re
import signal
import subprocess
import time

import pytest

pytestmark = pytest.mark.once
TABLE = "CREATE TABLE t(id int PRIMARY KEY, body text)"


def levels_in(log):
    return {json.loads(line)["level"] for line in log.splitlines()}


def test_each_v_adds_a_level(walcap, db):
    walcap.init()
    db.sql(TABLE, "INSERT INTO t VALUES (1)")
    logs = [walcap.drain("--peek", "--log-format=json", *v).log for v in ([], ["-v"], ["-vv"])]
    detail = [levels_in(log) & {"debug", "trace"} for log in logs]
    assert detail == [set(), {"debug"}, {"debug", "trace"}]
    assert "log-format is set by a flag" in logs[2]


def test_each_log_format_keeps_a_message_on_one_line(walcap):
    def failure(log_format):
        flags = ["--log-format", log_format, "--source", "dbname='a\"\nb'"]
        (line,) = walcap.drain(*flags, expect=1).log.splitlines()
        return line

    stamp, message = re.fullmatch(r"(\S+)Z error: (.*)", failure("text")).groups()
    moment = datetime.datetime.fromisoformat(f"{stamp}+00:00").timestamp()
    assert moment == pytest.approx(time.time(), abs=60)
    plain = json.loads(failure("json"))
    assert (plain["level"], plain["node"], plain["message"]) == ("error", 13607, message)
    fluent = json.loads(failure("fluent"))
    assert (fluent["severity"], fluent["message"]) == ("ERROR", message)
    assert fluent["timestamp"]["seconds"] == pytest.approx(moment, abs=60)


def test_log_file_is_appended_to_and_reopened_on_sighup(walcap, db):
    log, rotated = walcap.directory / "log", walcap.directory / "log.1"
    log.write_text("earlier\n")
    run = walcap.start("--logDestination", log)
    run.wait_until(lambda: "captures database" in log.read_text(), "the lasting stream")
    walcap.wait_until_streaming(run)
    log.rename(rotated)
    run.send(signal.SIGHUP)
    db.sql("SELECT pg_terminate_backend(active_pid) FROM pg_replication_slots")
    run.wait_until(lambda: log.exists() and "warning" in log.read_text(), "a new log")
    assert run.stop().log == ""
    assert re.match(r"earlier\n\S+Z info: ", rotated.read_text())
    assert "cannot open the log" in walcap.drain("--log-destination", "absent/log", expect=1).log


def test_grace_period_ends_a_run_that_cannot_finish_and_nothing_is_lost(walcap, db):
    db.sql(TABLE)
    walcap.init()
    db.sql("INSERT INTO t SELECT generate_series(1, 20000)")
    run = walcap.start("--grace-period", "1s", stdout=subprocess.PIPE)
    with run.popen.stdout as output:
        output.read(1)
        run.send(signal.SIGTERM)
        assert "not stopped within the grace period" in run.wait(1, timeout=20).log
    assert len(walcap.drain().rows) == 20000


def test_changes_do_not_go_to_the_journal_unasked(walcap, db):
    with (walcap.directory / "journal").open("w") as journal:
        found = os.fstat(journal.fileno())
        variable = {"JOURNAL_STREAM": f"{found.st_dev}:{found.st_ino}"}
        assert "set output = FILE" in walcap.drain(env=variable, stdout=journal, expect=2).log
        assert db.rows("SELECT slot_name FROM pg_replication_slots") == []
        walcap.drain("--output", "-", env=variable, stdout=journal)
    walcap.drain(env=variable)


def catch_up_slowly(walcap, shown, *flags, prefix=(), env=None):
    """Read a backlog's output a little at a time until shown() holds, and then the rest."""
    db = walcap.source
    db.sql(TABLE, "ALTER TABLE t ALTER body SET STORAGE EXTERNAL")
    walcap.init()
    db.script("INSERT INTO t SELECT coalesce(max(id), 0) + 1, repeat('x', 99999) FROM t;" * 600)
    flags = ["--until", "now", "--memory-limit", "1MB", *flags]
    run = walcap.start(*flags, stdout=subprocess.PIPE, prefix=prefix, env=env)
    with run.popen.stdout as output:
        run.wait_until(lambda: output.read(500_000) and shown(run), "progress")
        output.read()
    return run.wait()


FIGURES = r"\d+%, [\d.]+ MB behind, [\d.]+ \w+/s, (\d+ min )?[\d.]+ s left"


@pytest.mark.threads
def test_catching_up_is_logged_now_and_then(walcap):
    def shown(run):
        return re.search(f"info: catching up: {FIGURES}\n", run.log)

    assert "\033" not in catch_up_slowly(walcap, shown, "--progress-interval", "100ms").log


def test_catching_up_draws_a_bar_on_a_terminal_and_takes_it_away(walcap):
    ours, theirs = pty.openpty()
    os.set_blocking(ours, False)
    with os.fdopen(ours, "rb", buffering=0) as screen, os.fdopen(theirs, "wb"):
        drawn = bytearray()

        def shown(_):
            drawn.extend(screen.read() or b"")
            return re.search(r"\r\033\[K\[[#.]{20}\] " + FIGURES, drawn.decode())

        on_terminal = ["sh", "-c", f'exec "$@" 2>{os.ttyname(theirs)}', "sh"]
        catch_up_slowly(walcap, shown, prefix=on_terminal, env={"TERM": "xterm"})
        shown(None)
    assert b"%," not in drawn.split(b"\r\033[K")[-1]
