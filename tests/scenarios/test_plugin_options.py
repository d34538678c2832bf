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
