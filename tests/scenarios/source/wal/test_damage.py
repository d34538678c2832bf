"""Damaged WAL is reported, and never taken for the end."""

import gzip
import random
import re

import pytest

from lib import parse_lsn
from recording import ALL_IDS, ROWS_A_SEGMENT, Recording, overwrite
from sources import ids, last_line, saved_position

pytestmark = [pytest.mark.once, pytest.mark.since(11)]

PAGE = 8192


@pytest.fixture
def recording(new_cluster, new_walcap, tmp_path):
    return Recording(new_cluster, new_walcap, tmp_path)


def flipped(content, offset, bit=0):
    return content[:offset] + bytes([content[offset] ^ 1 << bit]) + content[offset + 1 :]


def replaced(content, offset, piece):
    return content[:offset] + piece + content[offset + len(piece) :]


def check_report(process, path, cause):
    """Returns the offset that the error gives."""
    line = last_line(process)
    assert cause in line
    assert "put a sound copy" in line
    assert ids(process) == ALL_IDS[: len(ids(process))]
    return int(re.search(rf"{path.name}, offset (\d+)", line)[1])


def test_damage_is_reported_and_progress_stays(recording):
    path = recording.paths[1]
    sound = path.read_bytes()
    damages = [
        (flipped(sound, sound.index(b"x" * 100, 4 * PAGE) + 50), "CRC mismatch"),
        (sound[: 4 * PAGE + 100], "truncated"),
        (sound[: 4 * PAGE], "truncated"),
        (replaced(sound, 4 * PAGE, bytes(PAGE)), "page has the address 0/0"),
        (flipped(sound, 4 * PAGE + 9), "page has the address"),
        (flipped(sound, 4 * PAGE + 1, 2), "unknown page magic"),
    ]
    delivered = []
    for content, cause in damages:
        overwrite(path, content)
        assert abs(check_report(recording.decode(expect=1), path, cause) - 4 * PAGE) < 2000
        refused = recording.drain(expect=1)
        assert cause in last_line(refused)
        delivered += ids(refused)
        segment, offset = saved_position(recording.walcap).split(", ")
        assert (segment, int(offset)) < (path.name, 4 * PAGE + 2000)

    overwrite(path, sound)
    assert delivered + ids(recording.drain()) == ALL_IDS


def test_huge_length_is_refused(recording):
    path = recording.paths[1]
    sound = path.read_bytes()
    commits = [event for event in recording.decode().events if event["op"] == "commit"]
    start = parse_lsn(commits[12]["lsn"]) % len(sound)
    start += 0 if start % PAGE else 24
    # The first is allowed, but the next page does not go on with it.
    for length in (2**30, 2**30 + 1, 2**32 - 1):
        overwrite(path, replaced(sound, start, length.to_bytes(4, "little")))
        refused = recording.decode(expect=1, timeout=10)
        cause = str(length) if length > 2**30 else ""
        assert abs(check_report(refused, path, cause) - start) <= PAGE


def test_damaged_compression(recording):
    path = recording.paths[-1].with_suffix(".gz")
    sound = gzip.compress(recording.paths[-1].read_bytes())
    recording.paths[-1].unlink()
    for content, cause in [(sound[:1000], "truncated"), (sound[1:], "does not decompress")]:
        overwrite(path, content)
        check_report(recording.decode(expect=1), path, cause)


def test_unwritten_page_is_no_end_before_a_later_segment(recording):
    path = recording.paths[1]
    content = path.read_bytes()
    overwrite(path, content[: 4 * PAGE].ljust(len(content), b"\0"))
    cause = f"segment {recording.paths[2].name} follows"
    assert check_report(recording.decode(expect=1), path, cause) == 4 * PAGE
    # So looks a copy that was taken too early, and the server has the rest.
    assert ids(recording.drain()) == ALL_IDS


def test_segment_of_another_cluster(recording):
    path = recording.paths[1]
    overwrite(path, flipped(path.read_bytes(), 24))
    refused = recording.decode(expect=1)
    assert check_report(refused, path, "another cluster's WAL") == 0
    assert ids(refused) == ALL_IDS[:ROWS_A_SEGMENT]


def test_no_flipped_bit_on_the_last_page_passes_for_the_end(recording):
    path = recording.paths[-1]
    sound = path.read_bytes()
    commit_end = parse_lsn(recording.decode().events[-1]["lsn"]) % len(sound)
    page = (commit_end - 1) // PAGE * PAGE
    # The WAL ends with that commit, as in a copy of a live pg_wal.
    sound = sound[:commit_end].ljust(len(sound), b"\0")
    overwrite(path, sound)
    assert ids(recording.decode()) == ALL_IDS

    starts = [page + 24 + (int.from_bytes(sound[page + 16 : page + 20], "little") + 7) // 8 * 8]
    while length := int.from_bytes(sound[starts[-1] : starts[-1] + 4], "little"):
        starts.append(starts[-1] + (length + 7) // 8 * 8)
    lengths = [start + byte for start in starts[-2:-1] for byte in range(4)]
    places = [(at, bit) for at in [*lengths, page + 10, page + 11] for bit in range(8)]
    chance = random.Random(1)
    places += [(chance.randrange(page, commit_end), chance.randrange(8)) for _ in range(16)]
    for at, bit in places:
        overwrite(path, flipped(sound, at, bit))
        run = recording.decode(expect=None)
        # Padding, and the timeline in a page's header, are under no checksum and change nothing.
        assert (run.status, ids(run)) == (0, ALL_IDS) or path.name in last_line(run), (at, bit)
