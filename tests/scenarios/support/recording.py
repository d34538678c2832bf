"""A node that is three finished segments behind, and a copy of those as an archive."""

import os

from sources import (
    SMALL_SEGMENTS,
    copy_segments,
    finish_segment,
    insert_many,
    numbered,
    recycle,
)

ROWS_A_SEGMENT = 100
ALL_IDS = list(range(3 * ROWS_A_SEGMENT))


class Recording:
    """`paths` are the archive's files, in order. Each holds ten transactions."""

    def __init__(self, new_cluster, new_walcap, directory):
        self.cluster = new_cluster({"autovacuum": "off"}, initdb=SMALL_SEGMENTS)
        self.db = numbered(self.cluster)
        self.walcap = new_walcap(self.db, self.cluster.admin)
        self.catalog = directory / "catalog"
        self.walcap.init("--catalog", self.catalog)
        first = self.cluster.segment_name(self.cluster.restart_lsn(self.walcap.slot))
        finish_segment(self.cluster)

        names = []
        for start in ALL_IDS[::ROWS_A_SEGMENT]:
            for number in range(start, start + ROWS_A_SEGMENT, 10):
                insert_many(self.db, number, 10)
            names.append(finish_segment(self.cluster))
        kept = [path.name for path in self.cluster.wal_dir.glob("0000*")]
        needed = [name for name in kept if first <= name <= names[-1]]
        self.archive = copy_segments(self.cluster, needed, directory / "archive")
        self.paths = [self.archive / name for name in names]

    def leave_only_the_archive(self):
        self.cluster.drop_slots()
        self.cluster.admin.sql("CHECKPOINT")
        query = "SELECT pg_create_physical_replication_slot(%s, true)"
        self.cluster.admin.rows(query, self.walcap.slot)
        recycle(self.cluster)
        assert not (self.cluster.wal_dir / self.paths[-1].name).exists()

    def decode(self, *arguments, **options):
        flags = ["--catalog", self.catalog, *arguments, "--wal-dir", self.archive]
        return self.walcap.call("decode", *flags, **options)

    def drain(self, *arguments, **options):
        return self.walcap.drain(*arguments, "--wal-dir", self.archive, **options)


def overwrite(path, content):
    """Replace a file's content as if long ago, so that no one waits for a copy to end."""
    path.write_bytes(content)
    os.utime(path, (0, 0))


def used_length(content):
    """Where the zeros after a segment's last record start."""
    return (len(content.rstrip(b"\0")) + 7) // 8 * 8
