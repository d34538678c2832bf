"""Archives as people keep them."""

import subprocess
import time

import pytest

from recording import ALL_IDS, ROWS_A_SEGMENT, Recording, overwrite, used_length
from sources import (
    finish_segment,
    ids,
    insert,
    last_line,
    numbered,
    start_archiving,
    wait_for_id,
)

pytestmark = [pytest.mark.once, pytest.mark.since(11)]

COMPRESSORS = {".gz": "gzip", ".lz4": "lz4", ".zst": "zstd"}


@pytest.fixture
def recording(new_cluster, new_walcap, tmp_path):
    return Recording(new_cluster, new_walcap, tmp_path)


def compressed(content, suffix):
    """In two frames, as when a compressor is run on each piece."""
    command = [COMPRESSORS[suffix], "-c"]
    pieces = (content[:50000], content[50000:])
    return b"".join(subprocess.check_output(command, input=piece) for piece in pieces)


def test_each_compression_among_other_files(recording):
    expected = recording.decode().stdout
    for path, suffix in zip(recording.paths, COMPRESSORS, strict=True):
        path.with_suffix(suffix).write_bytes(compressed(path.read_bytes(), suffix))
        path.with_suffix(".00000028.backup").write_text("START WAL LOCATION: 0/2000028\n")
        path.unlink()
    (recording.archive / "00000002.history").write_text("1\t0/100\ta branch before our time\n")
    (recording.archive / "archive_status").mkdir()

    assert ids(expected) == ALL_IDS
    assert recording.decode().stdout == expected
    recording.leave_only_the_archive()
    assert recording.drain().stdout == expected


def test_directories_are_tried_in_order(recording, tmp_path):
    first = tmp_path / "first"
    first.mkdir()
    recording.paths[0].rename(first / recording.paths[0].name)
    # One is recycled and one cut short, but the second directory has both.
    overwrite(first / recording.paths[1].name, recording.paths[2].read_bytes())
    overwrite(first / recording.paths[2].name, recording.paths[2].read_bytes()[:30000])
    assert ids(recording.decode("--wal-dir", first)) == ALL_IDS


def test_partial_segment(recording):
    last = recording.paths[-1]
    content = last.read_bytes()
    last.unlink()
    cut = content[: used_length(content) // 2 // 8192 * 8192]
    forms = {
        ".partial": cut,
        ".gz.partial": compressed(cut, ".gz")[:-8],
        ".partial.zst": compressed(cut.ljust(len(content), b"\0"), ".zst"),
    }
    for suffix, stored in forms.items():
        partial = last.with_suffix(suffix)
        overwrite(partial, stored)
        found = ids(recording.decode())
        assert 2 * ROWS_A_SEGMENT < len(found) < len(ALL_IDS)
        assert found == ALL_IDS[: len(found)]
        # The server has the rest.
        assert ids(recording.drain("--peek")) == ALL_IDS
        partial.unlink()


def test_segment_that_is_being_copied_in(recording):
    recording.leave_only_the_archive()
    path = recording.paths[1]
    content = path.read_bytes()
    with path.open("wb", buffering=0) as copy:
        process = recording.walcap.start("--wal-dir", recording.archive)
        wait_for_id(process, ROWS_A_SEGMENT - 1)
        for start in range(0, len(content), 30011):
            copy.write(content[start : start + 30011])
            time.sleep(0.02)
    wait_for_id(process, ALL_IDS[-1])
    assert ids(process.stop()) == ALL_IDS


def test_gap_is_streamed_or_named(recording):
    missing = recording.paths[1]
    missing.unlink()
    refused = recording.decode(expect=1)
    assert missing.name in last_line(refused)
    assert ids(refused) == ALL_IDS[:ROWS_A_SEGMENT]

    run = recording.drain("--peek")
    assert ids(run) == ALL_IDS
    assert run.log.count("streamed from the source") == 1

    recording.leave_only_the_archive()
    refused = recording.drain(expect=1)
    assert missing.name in last_line(refused)
    assert ids(refused) == ALL_IDS[:ROWS_A_SEGMENT]


def test_decode_follows_a_history_file(new_cluster, new_walcap, tmp_path):
    primary = new_cluster()
    archive = start_archiving(primary)
    db = numbered(primary)
    walcap = new_walcap(db)
    walcap.init("--catalog", tmp_path / "catalog")
    with primary.standby() as standby:
        insert(db, 1)
        standby.wait_for_replay(primary)
        standby.promote()
        insert(standby.database(db.name), 2)
        finish_segment(standby)

    def decode(expect):
        flags = ["--catalog", tmp_path / "catalog", "--wal-dir", archive]
        return walcap.call("decode", *flags, expect=expect)

    assert ids(decode(0)) == [1, 2]
    (archive / "00000002.history").write_text("1\tnonsense\n")
    assert "00000002.history: line 1" in last_line(decode(1))


def test_wrong_directories_are_refused(cluster, walcap, tmp_path):
    absent = walcap.drain("--wal-dir", tmp_path / "absent", expect=1)
    assert "absent: No such file or directory" in last_line(absent)
    assert "give its pg_wal" in last_line(walcap.drain("--wal-dir", cluster.data, expect=1))
    assert not cluster.admin.rows("SELECT FROM pg_replication_slots")
