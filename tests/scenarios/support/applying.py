"""A node that applies to a target, for the tests of the apply engine."""

import json
import re
import urllib.request

import pytest

from lib.cluster import free_port

QUEUE = ("--dlq-table-name", "refused")
TABLES = """
    SELECT relname FROM pg_class WHERE relnamespace = 'public'::regnamespace AND relkind = 'r'
        AND relname !~ '^bus_push_'"""


class Node:
    def __init__(self, walcap, target):
        self.walcap = walcap
        self.db = walcap.source
        self.target = target
        self.uri = target.uri
        self.port = None
        walcap.init()

    def drain(self, *flags, **options):
        return self.walcap.drain("--target", self.uri, *flags, **options)

    def stop_of(self, *flags):
        """The message of a run that must fail."""
        return self.drain(*flags, expect=1).log.splitlines()[-1]

    def start(self, *flags):
        """Runs in the background, with metrics."""
        self.port = free_port()
        address = f"127.0.0.1:{self.port}"
        run = self.walcap.start("--target", self.uri, "--metrics-addr", address, *flags)
        run.wait_for_log("serving /metrics")
        return run

    def metrics(self):
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"http://127.0.0.1:{self.port}/metrics", timeout=30) as response:
            return response.read().decode()

    def figure(self, name):
        found = re.search(rf"^{name} (\S+)$", self.metrics(), re.M)
        return found and float(found[1])

    def await_applied(self, run, count):
        name = "replicator_mutations_applied_total"
        run.wait_until(lambda: self.figure(name) == count, f"{count} applied changes", 120)

    def require_same(self, *tables):
        for table in tables or [name for (name,) in self.db.rows(TABLES)]:
            self.target.assert_matches(self.db, table)

    def dlq(self, command, *flags, **options):
        return self.walcap.call("dlq", command, "--target", self.uri, *QUEUE, *flags, **options)

    def queued(self):
        return [json.loads(line) for line in self.dlq("list", "--json").text.splitlines()]

    def as_plain_role(self):
        """Applies as the owner of the tables from now on, who may not act as a replica."""
        role = f"owner_of_{self.target.db.name}"
        self.target.sql(
            f"CREATE ROLE {role} LOGIN", f"GRANT ALL ON SCHEMA public TO {role}", f"SET ROLE {role}"
        )
        self.uri = self.uri.replace("postgres@", f"{role}@")

    def on_both(self, *statements):
        self.target.sql(*statements)
        self.db.sql(*statements)


@pytest.fixture
def node(walcap, target):
    return Node(walcap, target)
