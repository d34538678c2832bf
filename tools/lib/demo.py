"""The guided tour that tools/demo gives."""

import tempfile
from pathlib import Path

from . import NODE, Cluster, Database, Process, Walcap

WHILE_RUNNING = [
    "CREATE TABLE item(id int PRIMARY KEY, name text, price numeric(8,2))",
    "INSERT INTO item VALUES (1, 'kettle', 24.90), (2, 'teapot', 12)",
    "UPDATE item SET price = 9.50 WHERE id = 2",
]
WHILE_STOPPED = [
    "BEGIN; DELETE FROM item; ROLLBACK",
    "ALTER TABLE item ADD tags text[]",
    "INSERT INTO item VALUES (3, 'mug', 4.20, '{blue,large}')",
    "DELETE FROM item WHERE id = 1",
]
MIGRATED = ["ALTER TABLE item RENAME name TO title", "UPDATE item SET price = price * 2"]


def show_commit(db: Database, run: Process, statement: str) -> None:
    shown = len(run.text)
    print(f"\n=> {statement};")
    db.sql(statement)
    run.wait_until(lambda: '"op":"commit"' in run.text[shown:], "the transaction")
    print(run.text[shown:], end="")


def tour(db: Database, walcap: Walcap) -> None:
    print(f"$ walcap run --node {NODE} &")
    walcap.init()
    run = walcap.start()
    for statement in WHILE_RUNNING:
        show_commit(db, run, statement)
    run.stop()

    print("\nwalcap is stopped now, and the database goes on changing.\n")
    for statement in WHILE_STOPPED:
        print(f"=> {statement};")
        db.sql(statement)
    print(f"\n$ walcap run --node {NODE} --until now\n{walcap.drain().text}", end="")
    print(f"\n$ walcap position --node {NODE}\n{walcap.command('position').text}", end="")


def migrate(db: Database, walcap: Walcap, target: Database) -> None:
    print("\nA second node copies the database to a target, and keeps that in step.\n")
    print(f"$ walcap run --node {walcap.node} --snapshot --target dbname={target.name} &")
    walcap.init()
    run = walcap.start("--snapshot", "--target", target.dsn)
    run.wait_for_log("copied public.item")
    for statement in MIGRATED:
        print(f"=> {statement};")
        db.sql(statement)
    print(f"\n$ walcap position --node {walcap.node} --wait")
    print(walcap.command("position", "--wait").text, end="")
    print("\ntarget=> SELECT id, title, price FROM item ORDER BY id;")
    for row in target.rows("SELECT id, title, price FROM item ORDER BY id"):
        print(*row, sep=" | ")
    print(f"\n$ walcap verify --target dbname={target.name}")
    print(walcap.call("verify", "--target", target.dsn).text, end="")
    run.stop()


def main() -> None:
    with Cluster() as cluster, tempfile.TemporaryDirectory() as directory:
        print(f"\nStarted a throw-away PostgreSQL {cluster.version} on port {cluster.port}.\n")
        db = cluster.create_database("shop")
        with Walcap(Path(directory), db) as walcap:
            tour(db, walcap)
        with Walcap(Path(directory), db, node=NODE + 1) as walcap:
            migrate(db, walcap, cluster.create_database("replica"))
    print("\nThe server and its files are removed.")


if __name__ == "__main__":
    main()
