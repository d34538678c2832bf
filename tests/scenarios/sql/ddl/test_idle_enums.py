"""An enum changes while no table has it, so no event tells the target."""

import pytest

from engines import on
from replicas import replica, target

__all__ = ["replica", "target"]
pytestmark = pytest.mark.since(12)


@on("postgresql")
def test_labels_are_renamed_between_two_users_of_an_enum(replica):
    replica.walcap.init()
    replica.source.sql(
        "CREATE TYPE size AS ENUM ('s', 'l'); CREATE TABLE t(id int PRIMARY KEY, size size)",
        "ALTER TABLE t DROP size",
        "ALTER TYPE size RENAME VALUE 's' TO 'xs'; ALTER TYPE size RENAME VALUE 'l' TO 's'",
        "ALTER TABLE t ADD size size; INSERT INTO t VALUES (1, 'xs'), (2, 's')",
    )
    replica.drain()
    replica.require_equal()
