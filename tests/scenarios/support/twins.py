"""Two nodes that write one database's changes to files: one is disturbed, the other never."""

from lib import NODE, Model, parse_lsn
from sources import SMALL_SEGMENTS


class Twins:
    """`walcap` writes `path`, in a directory of its own; `undisturbed` writes `expected`."""

    def __init__(self, version, new_cluster, new_walcap, directory):
        # With small segments, the server soon removes what a slot lets go of.
        initdb = SMALL_SEGMENTS if float(version) >= 11 else []
        self.cluster = new_cluster({"max_wal_size": "64MB"}, initdb=initdb)
        self.db = self.cluster.create_database()
        self.walcap = new_walcap(self.db)
        self.undisturbed = new_walcap(self.db, node=NODE + 1)
        self.path = directory / "output/changes"
        self.expected = directory / "expected"
        self.path.parent.mkdir()
        self.path.touch()
        self.walcap.init()
        self.undisturbed.init()

    def saved(self, column):
        return self.db.value(f"SELECT {column} FROM bus_push_capture WHERE nodeid = %s", NODE)

    def check_order_of_durability(self, durable_size):
        """The slot is not ahead of the saved progress, nor that of the output."""
        slot = self.cluster.restart_lsn(self.walcap.slot)
        assert slot <= parse_lsn(self.saved("restart_lsn"))
        assert self.saved("destination_offset") <= durable_size

    def catch_up(self):
        return self.walcap.drain("--output", self.path)

    def check_equal(self):
        """Both files are the same once caught up, and they rebuild the database."""
        self.catch_up()
        self.undisturbed.drain("--output", self.expected)
        expected, actual = self.expected.read_bytes(), self.path.read_bytes()
        for ours, theirs in zip(actual.split(b"\n"), expected.split(b"\n"), strict=False):
            assert ours == theirs
        assert len(actual) == len(expected) > 0
        model = Model()
        model.replay(actual)
        model.require_equal(Model(self.db))
