"""Rules of mylogical, and of the fetch before it."""

import pytest

from binlogs import only
from engines import on
from hiding import SECRET, WITH_KEY, everything_in, hashed, require_hidden

pytestmark = [pytest.mark.slow, only("mariadb", "mysql"), pytest.mark.memory]

SCHEMA = (
    "CREATE TABLE person (id int AUTO_INCREMENT PRIMARY KEY, name varchar(20),"
    f" email varchar(40) DEFAULT '{SECRET}' COMMENT '{SECRET}', ssn varchar(40) DEFAULT '{SECRET}',"
    " loud varchar(40) AS (upper(ssn)) STORED, KEY by_ssn (ssn), KEY by_name (name))",
    "CREATE TABLE visit (id int PRIMARY KEY, person int, amount int,"
    " FOREIGN KEY (person) REFERENCES person (id) ON DELETE CASCADE ON UPDATE CASCADE)",
    f"INSERT INTO person (name, email) VALUES ('a', '{SECRET}1'), ('b', '{SECRET}2'), ('c', NULL)",
    "INSERT INTO visit VALUES (1, 1, 1), (2, 2, 2), (3, 3, 3)",
)
HASHES = ("--mask", "person.email=hash", "--mask", "person.id=hash", "--mask", "visit.person=hash")
RULES = ("--exclude-column", "person.ssn", *HASHES)
STATE = ("--state", "sqlite:state")


def require_masked(source, target, email="email"):
    people = source.db.rows(f"SELECT id, name, {email} FROM person")
    assert {row[:3] for row in target.dump("person", source.db.name)} == {
        (hashed(number), name, hashed(email)) for number, name, email in people
    }
    assert set(target.dump("visit", source.db.name)) == {
        (number, hashed(person), amount)
        for number, person, amount in source.db.rows("SELECT * FROM visit")
    }


@on("postgresql", "sqlite")
def test_mylogical_hides_what_fetch_hid_through_ddl_and_new_rules(source, target):
    source.sql(*SCHEMA)
    to = ("--target", target.uri, *WITH_KEY)
    source.fetch(target, *RULES, *WITH_KEY)
    source.sql(
        "DELETE FROM person WHERE id = 1",
        "UPDATE person SET id = 20 WHERE id = 2",
        "INSERT INTO person (name) VALUES ('loud')",
        "ALTER TABLE person DROP loud",
        "ALTER TABLE person RENAME COLUMN ssn TO Tax, RENAME COLUMN email TO contact",
        f"INSERT INTO person (name, contact) VALUES ('d', '{SECRET}4')",
    )
    logs = [source.drain(*to).log]
    assert "resync" not in logs[0]
    require_masked(source, target, "contact")

    source.sql(
        f"ALTER TABLE person CHANGE contact mail varchar(30) DEFAULT '{SECRET}'",
        "ALTER TABLE person ADD shout varchar(40) AS (concat(mail, '!'))",
        "ALTER TABLE person ADD plain int DEFAULT 5",
        "INSERT INTO person (name) VALUES ('e')",
    )
    logs.append(source.drain(*to).log)
    require_masked(source, target, "mail")
    assert {row[3:] for row in target.dump("person", source.db.name)} == {(5,)}
    require_hidden(everything_in(target).lower(), *logs)
    source.verify(target, *WITH_KEY)

    source.sql("UPDATE visit SET amount = 8")
    source.drain(*to, *HASHES, "--mask", "visit.amount=hash")
    assert {row[2] for row in target.dump("visit", source.db.name)} == {hashed(8)}
    source.drain(*to, *HASHES)
    require_masked(source, target, "mail")
    source.verify(target, *WITH_KEY)


def test_a_file_gets_nothing_hidden_from_an_online_schema_change(source):
    source.sql(*SCHEMA)
    to = ("--output", "out", *WITH_KEY, *STATE)
    out = source.walcap.directory / "out"
    source.walcap.call("fetch", "--source", source.db.uri, *to, *RULES)
    source.sql(
        "DELETE FROM person WHERE id = 1",
        "DROP TABLE visit",
        "CREATE TABLE _person_new LIKE person",
        "ALTER TABLE _person_new RENAME COLUMN email TO contact",
        "INSERT INTO _person_new (id, name, contact) SELECT id, name, email FROM person",
    )
    logs = [source.drain(*to).log]
    assert "_person_new" in out.read_text()
    if source.kind == "mariadb":  # the MySQL of the tests logs the rows of a cascade
        assert f'"from":[["{hashed(1)}"]]' in out.read_text()
    source.sql(
        "RENAME TABLE person TO _person_old, _person_new TO person",
        "RENAME TABLE person TO people",
        f"INSERT INTO people (name, contact) VALUES ('d', '{SECRET}4')",
    )
    logs.append(source.drain(*to).log)
    source.sql(
        "SET sql_log_bin = 0",
        "ALTER TABLE people RENAME COLUMN contact TO unseen",
        "SET sql_log_bin = 1",
        f"INSERT INTO people (name, unseen) VALUES ('e', '{SECRET}5')",
    )
    logs.append(source.drain(*to).log)
    assert "which may be contact under a new name" in logs[-1]
    require_hidden(out.read_text().lower(), *logs)
    assert hashed(f"{SECRET}4") in out.read_text() and hashed(f"{SECRET}5") in out.read_text()


@on("sqlite")
def test_conditions_and_cascades_that_cannot_hold_are_refused(source, target):
    source.sql(
        *SCHEMA,
        "CREATE TABLE t (id int PRIMARY KEY, tenant varchar(9), day date)",
        "SET sql_mode = ''",
        "INSERT INTO t VALUES (1, 'a', '2020-01-01'), (2, 'A', '2020-01-01')",
        "INSERT INTO t VALUES (3, 'a', '0000-00-00')",
    )
    to = ("--target", target.uri, *WITH_KEY)
    if source.kind == "mariadb":
        assert "only =hash on both sides" in source.refusal(*to, "--mask", "person.id=hash")
    where = ("--where", "t: tenant = 'a' AND day > '2000-01-01'")
    assert "give it a binary collation" in source.refusal(*to, *where)
    source.sql("ALTER TABLE t MODIFY tenant varchar(9) COLLATE utf8mb4_bin")
    source.fetch(target, *where)
    source.sql(
        "UPDATE t SET tenant = IF(tenant = 'a', 'b', 'a') WHERE id < 3",
        "INSERT INTO t VALUES (4, 'a', '0000-00-00'), (5, 'a', '2021-01-01')",
        "INSERT INTO t VALUES (6, 'a', '2000-01-00'), (7, 'a', '2000-02-00')",
        "INSERT INTO t VALUES (8, 'a', '2001-00-00')",
    )
    source.drain(*to)
    wanted = source.db.rows("SELECT id FROM t WHERE tenant = 'a' AND day > '2000-01-01'")
    assert sorted(row[:1] for row in target.dump("t", source.db.name)) == list(wanted)


@on("postgresql")
def test_a_rename_into_a_rule_resyncs_and_carries_nothing_hidden(source, target):
    source.sql(
        *SCHEMA,
        "CREATE TABLE a (id int PRIMARY KEY, n int)",
        "INSERT INTO a VALUES (1, 7)",
        "CREATE TABLE b (id int PRIMARY KEY, code int, note text)",
        "INSERT INTO b VALUES (1, 7, 'x')",
        "CREATE TABLE kept_1 LIKE b",
    )
    rules = ("--mask", "*.email=hash", "--mask", "kept*.code=hash", "--mask", "person.ssn=null")
    source.fetch(
        target, *rules, "--exclude-column", "kept*.note", *WITH_KEY, "--local-path", "files"
    )
    names = "".join(sum(target.rows("SELECT indexname FROM pg_indexes"), ()))
    assert "by_name" in names and "by_ssn" not in names
    source.sql("ALTER TABLE a RENAME COLUMN n TO email", "RENAME TABLE b TO kept_2")
    log = source.drain("--target", target.uri, *WITH_KEY).log
    assert target.dump("a", source.db.name) == [(1, hashed(7))]
    assert target.dump("kept_2", source.db.name) == [(1, hashed(7))]
    require_hidden(everything_in(target).lower(), log)

    source.sql(
        "CREATE TABLE c (id int PRIMARY KEY, code int, note text)", "INSERT c VALUES (2, 8, '')"
    )
    source.sql("RENAME TABLE c TO kept_3")
    source.drain("--target", target.uri, *WITH_KEY)
    assert target.dump("kept_3", source.db.name) == [(2, hashed(8))]

    source.sql("ALTER TABLE person DROP loud", "ALTER TABLE person RENAME COLUMN ssn TO tax")
    again = ("fetch", "--source", source.db.uri, "--target", target.uri, *WITH_KEY)
    log = source.walcap.call(*again, "--table-handling", "truncate-if-exists", expect=1).log
    assert "'person.ssn=null', which the node remembers, matches nothing now" in log
