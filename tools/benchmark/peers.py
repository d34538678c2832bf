"""What walcap is measured against. Each reads the backlog, and must find all its changes."""

import subprocess
from collections.abc import Iterable
from pathlib import Path

from lib import Database

from . import outputs
from .backlog import PEER_SLOT, PUBLICATION, Backlog
from .processes import Cost, client_environment, measure

PLUGINS = ("test_decoding", "pgoutput", "wal2json")


def recvlogical(db: Database, slot: str, options: Iterable[str], *arguments: object) -> list[str]:
    """The command line. It never syncs its output, where walcap does."""
    command = [db.cluster.bindir / "pg_recvlogical", "-d", db.name, "-S", slot, "--start"]
    words = [*command, "--no-loop", "--fsync-interval=0", *(f"-o{x}" for x in options), *arguments]
    return list(map(str, words))


def plugin_options(backlog: Backlog, plugin: str) -> list[str]:
    """The cheapest options that give values as text. test_decoding cannot choose tables."""
    table = backlog.workload.captured
    return {
        "test_decoding": ["skip-empty-xacts=1"],
        "pgoutput": ["proto_version=1", f"publication_names={PUBLICATION}"],
        "wal2json": ["include-types=0", *([f"add-tables=public.{table}"] if table else [])],
    }[plugin]


def run_decoder(backlog: Backlog, plugin: str, command: Iterable[object]) -> Cost:
    backlog.rewind_peer(plugin)
    backlog.warm_up(backlog.extent)
    cost = measure(command, client_environment(backlog.db), backlog.cluster)
    if plugin == "pgoutput":
        oids = backlog.db.rows("SELECT relid FROM pg_stat_user_tables")
        found = outputs.count_pgoutput(backlog.output, (oid for (oid,) in oids))
    elif plugin == "wal2json":
        found = outputs.count_wal2json(backlog.output)
    else:
        found = outputs.count_test_decoding(backlog.output, backlog.workload.captured)
    outputs.require_count(plugin, found, backlog.extent.changes)
    return cost


def run_recvlogical(backlog: Backlog, plugin: str) -> Cost:
    flags = ["--endpos", backlog.extent.until, "--file", backlog.output]
    command = recvlogical(backlog.db, PEER_SLOT, plugin_options(backlog, plugin), *flags)
    return run_decoder(backlog, plugin, command)


def run_sql_function(backlog: Backlog) -> Cost:
    plugin = "wal2json" if backlog.workload.captured else "test_decoding"
    words = [word for option in plugin_options(backlog, plugin) for word in option.split("=")]
    options = ", ".join(f"'{word}'" for word in words)
    changes = (
        f"pg_logical_slot_peek_changes('{PEER_SLOT}', '{backlog.extent.until}', NULL, {options})"
    )
    copy = f"COPY (SELECT data FROM {changes}) TO STDOUT"
    command = [backlog.cluster.bindir / "psql", "-Xq", "-o", backlog.output, "-c", copy]
    return run_decoder(backlog, plugin, command)


def run_waldump(backlog: Backlog) -> Cost:
    cluster, extent = backlog.cluster, backlog.extent
    backlog.warm_up(extent)
    where = ["-p", cluster.wal_dir, "-s", extent.start, "-e", extent.until]
    command = [cluster.bindir / "pg_waldump", "--stats", *where]
    return measure(command, client_environment(backlog.db), cluster)


def run_copy(backlog: Backlog, source: Path) -> Cost:
    """What it costs merely to write and sync an output."""
    backlog.warm_up(backlog.extent)
    command = ["dd", f"if={source}", f"of={backlog.output}", "bs=1M", "conv=fsync"]
    return measure(command, client_environment(backlog.db), backlog.cluster)


def plugin_output(backlog: Backlog) -> Path:
    """What test_decoding prints for the captured tables. It is kept with the backlog."""
    path = backlog.directory / "test_decoding.txt"
    if not path.exists():
        run_recvlogical(backlog, "test_decoding")
        wanted = rf"^(BEGIN|COMMIT|table public\.{backlog.workload.captured or '[a-z_]+'}:) "
        partial = path.with_suffix(".partial")
        with partial.open("wb") as file:
            subprocess.run(["grep", "-aE", wanted, backlog.output], stdout=file, check=True)
        subprocess.run(["sync", partial], check=True)
        partial.rename(path)
    return path
