"""The options of --format test_decoding work as the plugin's do."""

import pytest


@pytest.mark.parametrize(
    "options",
    [
        ["include-xids=0"],
        ["include-timestamp=1"],
        ["include-xids=off", "include-timestamp=true"],
        ["include-xids=1", "include-timestamp=0"],
    ],
    ids=",".join,
)
def test_option(compare, options):
    flags = [word for option in options for word in ("-o", option)]
    script = """CREATE TABLE t(id int PRIMARY KEY); INSERT INTO t VALUES (1);
        BEGIN; DELETE FROM t; PREPARE TRANSACTION 'p'; COMMIT PREPARED 'p';"""
    compare.check(script, *flags)


def test_timestamp_is_that_of_the_replication_origin(db, compare):
    script = f"""CREATE TABLE t(id int); SELECT pg_replication_origin_create('{db.name}');
        SELECT pg_replication_origin_session_setup('{db.name}');
        BEGIN; SELECT pg_replication_origin_xact_setup('0/1', '2020-01-01');
        INSERT INTO t VALUES (1); COMMIT;"""
    assert "(at 2020-01-01 00:00:00+00)" in compare.check(script, "-o", "include-timestamp=1")
