"""Records of an extension's own resource manager are never passed over on a captured table."""

import subprocess
from pathlib import Path

import pytest

from lib import Cluster
from remedies import printed_flag
from sources import ids, insert, last_line, numbered

pytestmark = [pytest.mark.once, pytest.mark.since("15")]


@pytest.fixture(scope="module")
def extended():
    """The distribution's server, whose headers are installed, with the extension loaded."""
    with Cluster() as cluster:
        library = cluster.directory / "own_records.so"
        headers = cluster.program("pg_config", "--includedir-server").strip()
        source = Path(__file__).with_name("own_records.c")
        subprocess.run(["cc", "-shared", "-fPIC", "-I", headers, "-o", library, source], check=True)
        cluster.restart(shared_preload_libraries=library)
        yield cluster


@pytest.fixture
def db(version, extended):
    db = numbered(extended)
    library = extended.settings["shared_preload_libraries"]
    db.sql(
        f"CREATE FUNCTION log_own_record(regclass) RETURNS void LANGUAGE c AS '{library}'",
        f"CREATE FUNCTION log_record_without_a_file() RETURNS void LANGUAGE c AS '{library}'",
        "CREATE TABLE odd(id int PRIMARY KEY); INSERT INTO odd VALUES (0)",
    )
    yield db
    extended.drop_slots()


@pytest.mark.parametrize("remedy", ["--skip-lsn", "--exclude-table"])
@pytest.mark.parametrize("xid", ["txid_current()", "0"], ids=["in-a-transaction", "without-an-xid"])
def test_stops_until_a_remedy_is_taken(db, walcap, xid, remedy):
    walcap.init()
    insert(db, 1)
    db.sql(f"SELECT {xid}; SELECT log_own_record('odd')")
    insert(db, 2)
    stopped = walcap.drain(expect=1)
    assert ids(stopped) == [1]
    assert "table public.odd" in last_line(stopped)
    assert "resource manager 128" in last_line(stopped)
    assert ids(walcap.drain(*printed_flag(remedy, stopped))) == [2]


def test_goes_past_those_of_an_index_or_a_rollback(db, walcap):
    db.sql("CREATE EXTENSION bloom", "CREATE INDEX ON t USING bloom(id)")  # logs generic records
    walcap.init()
    db.sql("INSERT INTO t VALUES (1); SELECT log_own_record('odd_pkey')")
    db.sql("BEGIN; INSERT INTO t VALUES (9); SELECT log_own_record('odd'); ROLLBACK")
    insert(db, 2)
    assert ids(walcap.drain()) == [1, 2]


@pytest.mark.parametrize("xid", ["txid_current()", "0"], ids=["in-a-transaction", "without-an-xid"])
def test_one_that_names_no_file_stops_only_for_a_table_of_another_access_method(db, walcap, xid):
    change = f"SELECT {xid}; SELECT log_record_without_a_file()"
    walcap.init()
    db.sql(change, "CREATE ACCESS METHOD other TYPE TABLE HANDLER heap_tableam_handler")
    db.sql("ALTER TABLE odd SET ACCESS METHOD other", "INSERT INTO odd VALUES (1)")
    assert ids(walcap.drain())[-1] == 1
    db.sql(change)
    insert(db, 2)
    stopped = walcap.drain(expect=1)
    assert "table public.odd: an extension may have changed it" in last_line(stopped)
    assert ids(walcap.drain(*printed_flag("--exclude-table", stopped))) == [2]
