"""A MySQL database in which most changes cascade, and a seeded workload for it."""

import random
from contextlib import suppress

import pymysql

BOTH = "ON DELETE CASCADE ON UPDATE CASCADE"
CODE = "varchar(9) CHARACTER SET utf8mb4 COLLATE utf8mb4_general_ci"
TABLES = {
    "org": f"id int PRIMARY KEY, code {CODE} UNIQUE, kind int, KEY (kind)",
    "team": f"org int, n int, PRIMARY KEY (org, n), FOREIGN KEY (org) REFERENCES org (id) {BOTH}",
    "task": "id int PRIMARY KEY, org int, n int,"
    f" FOREIGN KEY (org, n) REFERENCES team (org, n) {BOTH}",
    "member": "id int PRIMARY KEY, org int, n int,"
    " FOREIGN KEY (org, n) REFERENCES team (org, n) ON DELETE SET NULL ON UPDATE CASCADE",
    "node": "id int PRIMARY KEY, up int, peer int, task int,"
    " FOREIGN KEY (up) REFERENCES node (id) ON DELETE CASCADE,"
    " FOREIGN KEY (peer) REFERENCES node (id) ON DELETE SET NULL,"
    f" FOREIGN KEY (task) REFERENCES task (id) {BOTH}",
    "keyless": "org int, v int,"
    " FOREIGN KEY (org) REFERENCES org (id) ON DELETE SET NULL ON UPDATE SET NULL",
    # PostgreSQL can have no such keys.
    "tag": f"id int PRIMARY KEY, code {CODE}, FOREIGN KEY (code) REFERENCES org (code) {BOTH}",
    "badge": f"id int PRIMARY KEY, kind int, FOREIGN KEY (kind) REFERENCES org (kind) {BOTH}",
}
SPELLINGS = [
    ("ab", "AB", "ab ", "äb"),
    ("é", "E", "É ", "e"),
    ("it's", "IT'S", "It's", "it's  "),
    *((f"k{n}", f"K{n}", f"k{n} ", f"k{n}") for n in range(9)),
]


def create(db):
    lenient = "/*!80400 SET restrict_fk_on_non_standard_key = OFF */"
    with db.connect() as session:
        if db.server.kind == "mysql":
            session.sql(lenient)
        session.sql(*(f"CREATE TABLE {name} ({body})" for name, body in TABLES.items()))


class Workload:
    """With `checks` off now and then, it also leaves orphans."""

    def __init__(self, db, seed, *, unchecked=True):
        self.db, self.random, self.unchecked = db, random.Random(seed), unchecked
        self.last = 0

    def org(self):
        return self.random.randrange(12)

    def code(self):
        return "'" + self.random.choice(self.random.choice(SPELLINGS)).replace("'", "''") + "'"

    def some(self, session, table, columns="id"):
        rows = session.rows(f"SELECT {columns} FROM {table} ORDER BY {columns}")
        nothing = ["NULL"] * len(columns.split(","))
        return ", ".join(map(str, self.random.choice(rows) if rows else nothing))

    def growth(self, session):
        self.last += 1
        new, small = self.last, self.random.randrange(4)
        team, node = self.some(session, "team", "org, n"), self.some(session, "node")
        other, task = self.some(session, "node"), self.some(session, "task")
        return [
            f"INSERT INTO org VALUES ({self.org()}, {self.code()}, {small})",
            f"INSERT INTO team VALUES ({self.org()}, {small})",
            f"INSERT INTO task VALUES ({new}, {team})",
            f"INSERT INTO member VALUES ({new}, {team})",
            f"INSERT INTO node VALUES ({new}, {node}, {other}, NULL)",
            f"INSERT INTO node VALUES (-{new}, NULL, {other}, {task})",
            f"INSERT INTO keyless VALUES ({self.org()}, {small})",
            f"INSERT INTO tag VALUES ({new}, {self.code()})",
            f"INSERT INTO badge VALUES ({new}, {small})",
        ]

    def changes(self, session):
        org, other, small = self.org(), self.org(), self.random.randrange(4)
        node, peer = self.some(session, "node"), self.some(session, "node")
        return [
            f"DELETE FROM org WHERE id = {org}",
            f"DELETE FROM team WHERE n = {small} AND org < {org}",
            f"DELETE FROM node WHERE id IN ({node}, {peer}) ORDER BY id DESC",
            f"UPDATE node SET up = {peer} WHERE id = {node}",
            f"UPDATE node SET up = id, peer = id WHERE id = {node}",
            f"UPDATE org SET id = {other} WHERE id = {org}",
            f"UPDATE org SET id = id - 1 WHERE id > {org} ORDER BY id",
            f"UPDATE org SET code = {self.code()} WHERE id = {org}",
            f"UPDATE org SET code = NULL WHERE id = {org}",
            "UPDATE org SET code = UPPER(code)",
            "UPDATE org SET kind = (kind + 1) % 4",
            "UPDATE team SET n = n + 1 ORDER BY n DESC",
            "UPDATE task SET id = id + 10000 WHERE id % 3 = 0",
            f"UPDATE task SET org = {org}, n = {small} WHERE id % 4 = {small}",
            f"REPLACE INTO org VALUES ({org}, {self.code()}, {small})",
            f"INSERT INTO org VALUES ({org}, NULL, 0), ({org + 1}, NULL, 0)"
            " ON DUPLICATE KEY UPDATE id = id + 1",
        ]

    def run(self, rounds):
        with self.db.connect() as session:
            for _ in range(rounds):
                session.sql("BEGIN")
                statements = self.growth(session) + self.random.sample(self.changes(session), 3)
                if self.unchecked and self.random.random() < 0.1:
                    unchecked = f"DELETE FROM org WHERE id = {self.org()}"
                    statements += ["SET foreign_key_checks = 0", unchecked]
                for statement in [*statements, "SET foreign_key_checks = 1", "COMMIT"]:
                    with suppress(pymysql.IntegrityError, pymysql.OperationalError):
                        session.sql(statement)
