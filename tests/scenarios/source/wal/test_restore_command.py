"""--restore-command, with cp and with pgBackRest."""

import shutil
import subprocess
from pathlib import Path

import pytest

from lib import wait_until
from lib.cluster import SERVER_USER
from recording import ALL_IDS, ROWS_A_SEGMENT, Recording
from remedies import printed
from sources import SMALL_SEGMENTS, finish_segment, ids, insert, last_line, numbered, recycle

pytestmark = [pytest.mark.once, pytest.mark.since(11)]


@pytest.fixture
def recording(new_cluster, new_walcap, tmp_path):
    return Recording(new_cluster, new_walcap, tmp_path)


def decode(recording, command, *arguments, **options):
    flags = ["--catalog", recording.catalog, "--restore-command", command]
    return recording.walcap.call("decode", *flags, *arguments, **options)


def restored(walcap):
    return list(walcap.work_dir.rglob("restored-*"))


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().split()[2] == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


def test_what_the_command_is_given(recording, tmp_path):
    walcap = recording.walcap
    command = (
        "echo noise 100%% %x | tee percent; ls /proc/self/fd >descriptors;"
        " grep SigBlk /proc/self/status >blocked; echo %f >>asked;"
        ' ls "$(dirname %p)" | wc -l >>held; cp archive/%f "%p" # hunter2'
    )
    process = decode(recording, command, "-vv")
    assert process.stdout == recording.decode().stdout
    assert "hunter2" not in process.log
    assert (tmp_path / "percent").read_text() == "noise 100% %x\n"
    assert (tmp_path / "descriptors").read_text().split() == ["0", "1", "2", "3"]  # 3 is ls's own
    assert int((tmp_path / "blocked").read_text().split()[1], 16) == 0
    assert max(map(int, (tmp_path / "held").read_text().split())) == 1
    asked = (tmp_path / "asked").read_text().split()
    assert len(asked) == len(set(asked))

    # Neither what the server has nor what a directory has is asked for.
    assert ids(walcap.drain("--peek", "--restore-command", "exit 127 %f %p")) == ALL_IDS
    recording.leave_only_the_archive()
    assert ids(recording.drain("--peek", "--restore-command", "exit 127 %f %p")) == ALL_IDS

    refused = walcap.drain("--restore-command", "echo no luck >&2; false %f %p", expect=1)
    assert 'it printed "no luck"' in last_line(refused)

    hanging = walcap.start("--restore-command", "sleep 60 & echo $! >pid; wait # %f %p")
    pid = hanging.wait_until(lambda: (tmp_path / "pid").exists() and (tmp_path / "pid").read_text())
    hanging.stop()
    wait_until(lambda: has_ended(int(pid)), "the command's end", 5)

    assert ids(walcap.drain("--restore-command", "cp archive/%f %p")) == ALL_IDS
    assert not restored(walcap)


def test_faults_are_named(recording, tmp_path):
    first = min(recording.archive.iterdir())
    foreign = bytearray(first.read_bytes())
    foreign[24] ^= 1
    (tmp_path / "foreign").write_bytes(foreign)
    there = "test -f archive/%f &&"
    for command, words in {
        "no-such-program %f %p": "exited 127",
        "kill -9 $$ # %f %p": "ended by signal 9",
        "true %f %p": "made no file",
        "cp elsewhere/%f %p": "No such file or directory",
        f"{there} head -c 9000 archive/%f >%p": "truncated",
        f"{there} cp foreign %p": "system identifier",
        f"{there} cp {recording.paths[-1]} %p": "address",
    }.items():
        assert words in last_line(decode(recording, command, expect=1))
    for command in ("cp hunter2 %p", "cp hunter2/%f .", "cp %%f %p"):
        refused = decode(recording, command, expect=2)
        assert "needs %f" in refused.log
        assert "hunter2" not in refused.log
    copy = "cp archive/%f %p"
    assert "--work-dir" in last_line(decode(recording, copy, "--work-dir", "a b", expect=1))
    checked = recording.walcap.command("preflight", "--restore-command", copy)
    assert "restore_command" in checked.text
    neither = recording.walcap.call("decode", "--catalog", recording.catalog, expect=2)
    assert "--wal-dir DIR or --restore-command" in neither.log

    recording.paths[1].unlink()
    gap = decode(recording, copy, expect=1)
    assert recording.paths[1].name in last_line(gap)
    assert ids(gap) == ALL_IDS[:ROWS_A_SEGMENT]
    assert not restored(recording.walcap)


def test_an_archive_that_is_down_is_not_taken_for_an_empty_one(recording):
    copy = "cp archive/%f %p"
    no_history = f"case %f in *.history) echo unreachable; exit 103;; esac; {copy}"
    stopped = last_line(decode(recording, no_history, expect=1))
    assert 'exited 103 for 00000002.history; it printed "unreachable"' in stopped
    assert ids(decode(recording, f"({no_history}) {printed(r'[|]+ exit 1', stopped)}")) == ALL_IDS
    assert ids(decode(recording, f"{copy} || exit 74")) == ALL_IDS

    recording.leave_only_the_archive()
    undo = ["undo", "--list", "--restore-command"]
    for status, chosen in [(37, []), (1, []), (1, ["--xid", 3])]:
        command = f"echo no stanza; exit {status} # %f %p"
        log = recording.walcap.call(*undo, command, *chosen, expect=1).log
        assert 'it printed "no stanza"' in log
        assert "for earlier WAL give" not in log
    assert "inserted" in recording.walcap.call(*undo, copy).text


@pytest.mark.before(16)  # the newest that Debian 12's pgBackRest knows is 15
def test_pgbackrest_across_a_promotion(new_cluster, new_walcap, tmp_path):
    primary = new_cluster(initdb=SMALL_SEGMENTS)
    home = primary.make_directory("pgbackrest")
    (home / "conf").write_text(
        f"[global]\nrepo1-path={home}\nlock-path={home}\nlog-level-file=off\ncompress-type=lz4\n"
    )
    pgbackrest = f"{shutil.which('pgbackrest')} --config={home}/conf --stanza=main"
    server = f"--pg1-path={primary.data} --pg1-port={primary.port}"
    create = f"{pgbackrest} {server} --pg1-socket-path={primary.directory} --pg1-user=postgres"
    subprocess.run([*create.split(), "stanza-create"], user=SERVER_USER, cwd=home, check=True)
    push = f"{pgbackrest} --pg1-path=$PWD archive-push %p"
    primary.restart(archive_mode="on", archive_command=push)

    db = numbered(primary)
    # Without a key, and changed before the node starts: its page's image lies in earlier WAL.
    db.sql("CREATE TABLE keyless(n int); INSERT INTO keyless VALUES (1)")
    finish_segment(primary)
    walcap = new_walcap(db)
    walcap.init("--catalog", tmp_path / "catalog")
    insert(db, 1)
    db.sql("DELETE FROM keyless")
    with primary.standby() as standby:
        insert(db, 2)
        standby.wait_for_replay(primary)
        standby.promote()
        walcap.source = standby.database(db.name)
        insert(walcap.source, 3)
        recycle(standby)

        # archive-get wants a data directory, but reads only this file of it.
        (home / "global").mkdir()
        shutil.copy(primary.data / "global/pg_control", home / "global")
        command = f'{pgbackrest} --pg1-path={home} archive-get %f "%p"'
        get = ["--whole-rows", "--restore-command", command]
        for process in (
            walcap.call("decode", "--catalog", tmp_path / "catalog", *get),
            walcap.drain(*get),
        ):
            assert ids(process) == [1, 2, 3]
            assert [e["old"] for e in process.events if e["op"] == "delete"] == [{"n": 1}]
            assert "through --restore-command" in process.log
        listed = walcap.call("undo", "--list", "--restore-command", command)
        assert "public.keyless: 1 deleted" in listed.text
    assert not restored(walcap)
