"""Each remedy for a refused connection or an unfit target is carried out as printed, and works."""

import re
import sqlite3
from contextlib import closing

import pytest

from engines import on
from lib import Session
from lib.mysql import MyServer
from lib.targets import quoted

pytestmark = pytest.mark.once

TABLE = "CREATE TABLE t(id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a')"


def statement(process):
    return re.findall(r"run: ([^;\n]*)", process.log)[-1]


def test_a_role_with_an_odd_name_is_let_in_step_by_step(new_cluster, new_walcap):
    cluster, name = new_cluster(), 'the "app"'
    db, state, role = cluster.create_database(), cluster.create_database(), quoted(name)
    db.sql(f"CREATE ROLE {role} PASSWORD 'pw'", f"REVOKE CONNECT ON DATABASE {db.name} FROM PUBLIC")
    hba = cluster.data / "pg_hba.conf"
    hba.write_text("local all postgres trust\nhost all,replication postgres 127.0.0.1/32 trust\n")
    cluster.restart()
    walcap, env = new_walcap(db, state), {"PGUSER": name}

    def refusal():
        return walcap.drain("--state", state.dsn + " user=postgres", env=env, expect=1)

    def add_rule():
        rule = re.search('add "(.*)" to pg_hba.conf', refusal().log)[1]
        rule = rule.replace("ADDRESS METHOD", "127.0.0.1/32 md5")
        hba.write_text(f"{hba.read_text()}{rule}\n")
        cluster.restart()

    add_rule()
    assert "give the role's password in PGPASSWORD" in refusal().log
    env["PGPASSWORD"] = "pw"
    assert "name a role that may log in, with PGUSER" in refusal().log
    walcap.call("slot", "list", env=env | {"PGUSER": "postgres"})
    db.sql(f"ALTER ROLE {role} LOGIN")
    db.sql(statement(refusal()))
    db.sql(statement(refusal()))
    assert db.value("SELECT rolreplication FROM pg_roles WHERE rolname = %s", name)
    db.sql(f"ALTER ROLE {role} SUPERUSER")
    add_rule()
    walcap.drain(env=env)
    assert cluster.restart_lsn(walcap.slot)


def test_a_server_at_its_limits_takes_a_node_once_there_is_room(new_cluster, new_walcap):
    cluster = new_cluster({"max_replication_slots": 1, "max_wal_senders": 1})
    db = cluster.create_database()
    db.sql(TABLE)
    first, second = new_walcap(db), new_walcap(db, node=2)
    assert "PGDATABASE" in first.init(env={"PGDATABASE": "absent"}, expect=1).log
    first.init(env={"PGDATABASE": db.name})
    assert "raise max_replication_slots and restart" in second.init(expect=1).log
    cluster.restart(max_replication_slots=4)
    second.init()
    running = first.start()
    first.wait_until_streaming(running)
    db.sql("INSERT INTO t VALUES (2, 'b')")
    waiting = second.start("--until", "now")
    waiting.wait_for_log("end a connection, or raise max_wal_senders")
    running.stop()
    waiting.wait(expect=None)
    rows = waiting.rows + second.drain().rows
    assert rows == [("insert", "t", {"id": 2, "v": "b"})]


def test_a_full_or_stopped_server_is_reached_after_the_remedy(new_cluster, new_walcap):
    cluster = new_cluster({"max_connections": 8, "max_wal_senders": 0})
    db = cluster.create_database()
    walcap = new_walcap(db)
    count = "SELECT count(*) FROM pg_stat_activity WHERE client_port IS NOT NULL"
    others = [Session(db.dsn) for _ in range(8 - db.value(count))]
    assert "raise max_connections" in walcap.call("slot", "list", expect=1).log
    for session in others:
        session.close()
    cluster.stop()
    assert "check that the server runs" in walcap.call("slot", "list", expect=1).log
    cluster.start(max_connections=20)
    walcap.call("slot", "list")


@on("mariadb")
def test_a_mysql_login_and_database(walcap, db, target):
    db.sql(TABLE)
    name = f"{target.db.name}_new"
    target.sql(f"CREATE USER {name} IDENTIFIED BY 'pw'", f"GRANT ALL ON {name}.* TO {name}")
    fetch = ["fetch", "--target", f"mysql://{name}@127.0.0.1:{target.server.port}/{name}"]
    assert "or in MYSQL_PWD" in walcap.call(*fetch, expect=1).log
    env = {"MYSQL_PWD": "pw"}
    assert "run CREATE DATABASE there" in walcap.call(*fetch, env=env, expect=1).log
    schema = ["fetch", "--target", target.uri, "--target-schema", name]
    assert "must name a database that exists" in walcap.call(*schema, expect=None).log
    target.sql(f"CREATE DATABASE {name}")
    walcap.call(*fetch, env=env)
    walcap.call("verify", *schema[1:])
    assert target.rows(f"SELECT * FROM {name}.t") == [(1, "a")]
    target.sql(f"DROP DATABASE {name}", f"DROP USER {name}")


def test_a_mysql_table_that_cannot_roll_back_and_a_packet_too_small(walcap, db):
    db.sql(TABLE, "UPDATE t SET v = repeat('x', 3000000)")
    with MyServer("mariadb", {"max_allowed_packet": "2M"}) as server:
        target = server.create_database()
        target.sql("CREATE TABLE t(id int PRIMARY KEY, v longtext) ENGINE = MyISAM")
        fetch = ["fetch", "--target", target.uri]
        target.sql(statement(walcap.call(*fetch, expect=1)))
        assert "raise its max_allowed_packet" in walcap.call(*fetch, expect=1).log
        target.sql("SET GLOBAL max_allowed_packet = 16777216")
        walcap.call(*fetch)
        assert target.rows("SELECT id, length(v) FROM t") == [(1, 3000000)]


@on("postgresql", "mariadb", "sqlite")
def test_a_column_that_the_target_lacks(walcap, db, target):
    db.sql(TABLE)
    walcap.drain("--snapshot", "--target", target.uri)
    target.sql("ALTER TABLE t DROP COLUMN v")
    db.sql("UPDATE t SET v = 'b'")
    stop = walcap.drain("--target", target.uri, expect=1)
    target.sql(re.search("ALTER TABLE [^;\n]*", stop.log)[0])
    walcap.drain("--target", target.uri)
    assert target.dump("t") == [(1, "b")]


@pytest.mark.since("10")
def test_an_identity_that_the_target_will_not_change(walcap, db):
    target = db.cluster.create_database()
    db.sql(TABLE, "CREATE ROLE writer LOGIN", f"ALTER DATABASE {target.name} OWNER TO writer")
    target.sql(
        "SET ROLE writer",
        "CREATE TABLE t(id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, v text)",
        "CREATE TABLE child(id int REFERENCES t)",
    )
    flags = ["--target", target.dsn + " user=writer"]
    walcap.drain("--snapshot", *flags)
    db.sql("UPDATE t SET id = 2")
    stop = walcap.drain(*flags, expect=1)
    target.sql(re.search("ALTER TABLE .*? BY DEFAULT", stop.log)[0])
    walcap.drain(*flags)
    assert target.rows("SELECT * FROM t") == [(2, "a")]


def test_a_sqlite_file_that_is_unfit_or_busy(walcap, db, tmp_path):
    db.sql(TABLE)
    with closing(sqlite3.connect(tmp_path / "wide.db")) as wide:
        wide.executescript("PRAGMA encoding = 'UTF-16'; CREATE TABLE other(a)")
    for flags, remedy in (
        (["sqlite:wide.db"], "use a new file"),
        (["sqlite:no/new.db"], "check the path in --target"),
        (["sqlite:new.db", "--target-schema", "app"], "leave out --target-schema"),
    ):
        refused = walcap.call("fetch", "--target", *flags, expect=None)
        assert refused.status != 0
        assert remedy in refused.log
    walcap.drain("--snapshot", "--target", "sqlite:new.db")
    db.sql("UPDATE t SET v = 'b'")
    with closing(sqlite3.connect(tmp_path / "new.db", isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        run = walcap.start("--target", "sqlite:new.db", "--until", "now", "--timeout", "2s")
        run.wait_for_log("end the other program's transaction")
        other.execute("COMMIT")
        run.wait()
        assert other.execute("SELECT * FROM t").fetchall() == [(1, "b")]
