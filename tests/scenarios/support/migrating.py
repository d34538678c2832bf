"""A migration between two databases of one server, as a superuser or as a plain role."""

import pytest

from lib.targets import new_target
from replicas import postgresql_tables
from schemas import require_same_schema, sequence_values


class Migration:
    """With `plain`, role app owns what the source has, and the target's role is its member."""

    def __init__(self, walcap, target, plain):
        self.walcap = walcap
        self.source = walcap.source
        self.target = target.db
        self.uri = target.uri
        self.prefix = "SET ROLE app;" * plain
        if plain:
            self.source.sql("CREATE ROLE app", "CREATE ROLE mover LOGIN IN ROLE app")
            for db in (self.source, self.target):
                db.sql(f"ALTER DATABASE {db.name} OWNER TO app", "ALTER SCHEMA public OWNER TO app")
            self.uri = self.uri.replace("postgres@", "mover@")

    def change(self, script):
        self.source.script(self.prefix + script)

    def flags(self):
        return "--target", self.uri

    def drain(self, *flags, **options):
        return self.walcap.drain("--snapshot", *self.flags(), *flags, **options)

    def start(self, *flags):
        run = self.walcap.start("--snapshot", *self.flags(), *flags)
        run.wait_for_log("captures database")
        self.wait()
        return run

    def wait(self, **options):
        return self.walcap.command("position", "--wait", **options)

    def fetch(self, *flags, **options):
        return self.walcap.call("fetch", *self.flags(), *flags, **options)

    def verify(self, *flags, expect=0):
        verified = self.walcap.call("verify", *self.flags(), *flags, expect=None)
        assert verified.status == expect, verified.text + verified.log
        return verified

    def require_equal(self):
        require_same_schema(self.source, self.target)
        assert postgresql_tables(self.target) == postgresql_tables(self.source)
        assert sequence_values(self.target) == sequence_values(self.source)
        objects = "SELECT oid, md5(lo_get(oid)), lomowner FROM pg_largeobject_metadata ORDER BY 1"
        assert self.target.rows(objects) == self.source.rows(objects)
        self.verify()


@pytest.fixture
def migration(walcap, cluster):
    with new_target("postgresql", cluster=cluster) as target:
        yield Migration(walcap, target, plain=False)


@pytest.fixture(params=["superuser", "plain_role"])
def any_migration(request, walcap, cluster):
    with new_target("postgresql", cluster=cluster) as target:
        yield Migration(walcap, target, plain=request.param == "plain_role")
