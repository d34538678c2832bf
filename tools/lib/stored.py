"""What tools/record-stored and the test of its recordings must agree on."""

from pathlib import Path

from .installs import ROOT

RECORDINGS = ROOT / "fixtures/stored"
SERVER_VERSION = "15"

# Nodes store the paths of their files, so a recording has the same ones wherever it is made.
RECORDING_DIRECTORY = Path("/tmp/walcap-recording")

FILE_NODE, APPLY_NODE, SQLITE_NODE, COPYING_NODE, KAFKA_NODE, IDLE_NODE = range(1, 7)
LOGICAL_NAMES = ("--publicationName", "shop", "--slotName", "shop")
TOPIC_PREFIX = "recorded"
QUEUE = ("--dlq-table-name", "refused")

# A MariaDB server is too large to keep, but a new one gives these statements the same GTIDs.
MARIADB_HISTORY = (
    "CREATE TABLE tag (id int PRIMARY KEY, name varchar(20))",
    "INSERT INTO tag VALUES (1, 'one'), (2, 'two')",
)
