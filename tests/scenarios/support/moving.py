"""A migration with the application's tables, through either reader of PostgreSQL."""

import re
import shlex

import pytest

from lib.application import SCHEMA, Application
from migrating import Migration

SLOT = ("--pglogical-replication-slot-name", "s")
PUBLICATION = ("--publication-name", "molt_fetch", "--slot", "s")
FENCES = "SELECT count(*) FROM pg_db_role_setting WHERE setdatabase <> 0"


class Move:
    def __init__(self, migration: Migration, reader="run"):
        self.migration = migration
        self.walcap = migration.walcap
        self.source, self.target = migration.source, migration.target
        self.reader = reader
        self.user = " user=postgres"
        migration.change(SCHEMA.format(accounts=300))
        for db in (self.source, self.target):
            db.sql("SET application_name = walcap")  # so that a fence spares the test's own
        if migration.prefix:
            self.source.sql("ALTER ROLE app LOGIN", "ALTER ROLE mover REPLICATION")
            self.user = " user=app"
        if reader == "pglogical":
            migration.fetch(*SLOT, *self.walcap.node_flags)

    def application(self, **options):
        dsns = [self.source.dsn + self.user, self.target.dsn + self.user]
        return Application(dsns, **options)

    def start(self, *flags):
        if self.reader == "run":
            return self.migration.start(*flags)
        words = ["pglogical", *self.walcap.node_flags, *PUBLICATION, *self.migration.flags()]
        process = self.walcap.spawn(*words, *flags)
        process.wait_until(lambda: self.source.value("SELECT active FROM pg_replication_slots"))
        return process

    def words(self, *flags):
        return ["cutover", *self.walcap.node_flags, *self.migration.flags(), *flags]

    def cut_over(self, *flags, **options):
        return self.walcap.call(*self.words(*flags), **options)

    def has_fence(self):
        return self.source.cluster.admin.value(FENCES) > 0


def printed_command(name, process):
    """The arguments of a command that a cutover has printed."""
    return shlex.split(re.search(rf"^  walcap ({name} .*)", process.text, re.M)[1])


@pytest.fixture
def move(migration):
    return Move(migration)
