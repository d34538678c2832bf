"""The commands of docs/guide/managed-postgresql.md, from fetch to the cut-over, under load."""

import json
import re
import shlex
import subprocess

import pytest

from lib import ROOT, wait_until
from lib.cluster import free_port
from lib.s3 import S3Server
from publishing import Load, create_bank

pytestmark = pytest.mark.since(10)

BUCKET = '--bucket-path "s3://mybucket/migration"'


def guide_commands(replacements):
    steps = (
        (ROOT / "docs/guide/managed-postgresql.md").read_text().split("## fetch and its slot")[0]
    )
    for old, new in replacements.items():
        assert old in steps
        steps = steps.replace(old, new)
    return [block.replace("\\\n", "") for block in re.findall(r"```\w+\n(.*?)```", steps, re.S)]


def arguments(command):
    program, *rest = shlex.split(command)
    assert program == "walcap"
    return rest


def migrate(walcap, db, target, transport, environment):
    create_bank(db, accounts=2000)
    port = free_port()
    source = f"postgres:secret@127.0.0.1:{db.cluster.port}/{db.name}"
    fetch, staging, preflight, replicate, curl, health, cutover, drop = guide_commands(
        {
            "user:password@source:5432/db": source,
            "postgresql://root@crdb:26257/db": target.uri,
            "postgresql://root@crdb:26257/_replicator": re.sub(
                r"(?<=\d/)\w+", "_replicator", target.uri
            ),
            "0.0.0.0:8080": f"127.0.0.1:{port}",
            "localhost:8080": f"127.0.0.1:{port}",
            "/var/log/replicator.log": "replicator.log",
            BUCKET: transport,
        }
    )

    def metrics():
        text = subprocess.run(["bash", "-c", curl], capture_output=True, text=True, check=False)
        found = re.findall(r"^(replicator_\w+)\S* (\S+)$", text.stdout, re.M)
        return {name: float(value) for name, value in found}

    with Load(db) as load:
        wait_until(lambda: load.commits > 10, "the load")
        summary = json.loads(walcap.call(*arguments(fetch), env=environment).text.splitlines()[-1])
        slots = db.rows("SELECT slot_name, confirmed_flush_lsn FROM pg_replication_slots")
        assert slots == [("replicator", summary["cdc_cursor"])]
        target.sql(staging)
        walcap.call(*arguments(preflight))
        process = walcap.spawn(*arguments(replicate))
        applied = "replicator_mutations_applied_total"
        process.wait_until(lambda: metrics().get(applied, 0) > 100, "applied changes", timeout=60)
        assert {"replicator_lag_seconds", "replicator_mutations_unapplied"} <= set(metrics())
        assert walcap.call(*arguments(health), "--sample", "0").text.startswith("OK")
        db.session.close()
        walcap.call(*arguments(cutover))
    process.wait()
    for table in ("account", "journal"):
        target.assert_matches(db, table)
    walcap.call(*arguments(drop))

    log = (walcap.directory / "replicator.log").read_text()
    assert "DEBUG" in {json.loads(line)["severity"] for line in log.splitlines()}
    assert "secret" not in log + "".join(each.log for each in walcap.processes)
    assert not db.rows("SELECT FROM pg_replication_slots")
    assert not db.rows("SELECT FROM pg_tables WHERE tablename ~ '^bus_push'")


@pytest.mark.short
@pytest.mark.parametrize(
    ("engine", "transport"), [("postgresql", ""), ("cockroachdb", "--local-path files")]
)
def test_guide(walcap, db, make_target, engine, transport):
    migrate(walcap, db, make_target(engine, private=True), transport, {})


@pytest.mark.conda
@pytest.mark.once
def test_guide_through_a_bucket(walcap, db, make_target):
    with S3Server() as server:
        bucket = server.create_bucket()
        transport = BUCKET.replace("mybucket", bucket)
        migrate(walcap, db, make_target("postgresql", private=True), transport, server.environment)
        assert "migration/export.json" in server.names(bucket)

        copy = make_target("sqlite")
        url = server.url(bucket, "migration")
        walcap.call("fetch", "--mode", "import-only", "--bucket-path", url, "--target", copy.uri)
        assert copy.rows("SELECT count(*), sum(balance) FROM account") == [(2000, 0)]
