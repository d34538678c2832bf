"""Fixtures for tests that read a MySQL or MariaDB source."""

import json
import re
from contextlib import ExitStack

import pytest

from engines import engines
from lib import Walcap
from lib.mysql import KINDS, MyServer
from lib.targets import server_for

ROWS_OF = "SELECT * FROM `{}`"


class Source:
    """A database, and mylogical on it. `start` is where a node that has no position begins."""

    def __init__(self, db, walcap):
        self.db = db
        self.server = db.server
        self.kind = db.server.kind
        self.walcap = walcap
        self.sql = db.sql
        self.start = self.server.gtid_set() or "none"

    def mark(self):
        """Start a new node from here."""
        self.start = self.server.gtid_set()

    def log_metadata(self, how="DEFAULT"):
        """The servers of the tests start with FULL, which `source` restores."""
        self.server.admin.sql(f"SET GLOBAL binlog_row_metadata = {how}")

    def logged(self):
        """The events of the newest file."""
        return self.db.rows(f"SHOW BINLOG EVENTS IN '{self.server.binlogs()[-1].name}'")

    def words(self, *arguments):
        return ["mylogical", "--source", self.db.uri, "--default-gtid-set", self.start, *arguments]

    def drain(self, *arguments, **options):
        return self.walcap.call(*self.words("--until", "now", *arguments), **options)

    def follow(self, *arguments):
        return self.walcap.spawn(*self.words(*arguments))

    def refusal(self, *arguments):
        return self.drain(*arguments, expect=1).log

    def fetch(self, target, *arguments):
        """Its summary."""
        words = ["fetch", "--source", self.db.uri, "--target", target.uri, *arguments]
        return json.loads(self.walcap.call(*words).text.splitlines()[-1])

    def verify(self, target, *arguments, expect=0):
        words = ["verify", "--source", self.db.uri, "--target", target.uri, *arguments]
        return self.walcap.call(*words, expect=expect)

    def assert_equals(self, target, *tables):
        """For columns that each driver gives alike, such as integers and text."""
        for table in tables:
            wanted = sorted(self.db.rows(ROWS_OF.format(table)), key=repr)
            assert sorted(target.dump(table, self.db.name), key=repr) == wanted, table


def skip_flag(log):
    return ["--skip-lsn", re.search(r"--skip-lsn (\w+/\w+)", log)[1]]


def only(*kinds):
    """Narrows `source` or `own_source` to those kinds of server."""
    return pytest.mark.parametrize("kind", engines(*kinds), indirect=True)


@pytest.fixture(params=engines(*KINDS))
def kind(request):
    return request.param


@pytest.fixture
def source(kind, tmp_path):
    """A fresh database on the worker's server, whose other global settings must stay."""
    db = server_for(kind, lambda: MyServer(kind), None).create_database()
    db.sql("FLUSH BINARY LOGS")  # the server looks for a GTID from the start of its file
    with Walcap(tmp_path) as walcap:
        made = Source(db, walcap)
        yield made
    made.log_metadata("FULL")
    db.drop()


@pytest.fixture
def own_source(kind, tmp_path):
    """own_source(settings) starts a private server."""
    with ExitStack() as stack:

        def make(**settings):
            server = stack.enter_context(MyServer(kind, settings))
            walcap = stack.enter_context(Walcap(tmp_path / str(server.port)))
            return Source(server.create_database(), walcap)

        yield make
