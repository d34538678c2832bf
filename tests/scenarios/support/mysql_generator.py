"""Random DDL and DML for MySQL and MariaDB. It asks the server what exists, and lets it refuse."""

import itertools
import random
from contextlib import suppress

import pymysql

ZONES = ["+05:30", "-08:00", "+13:00", "-03:30"]
CHARSETS = ["utf8mb4", "latin1", "utf8mb3", "cp1251", "utf16"]
WHOLE = [0, 1, 7, 100, 127, 200, -5, 40000, 3000000000]
WORDS = ["''", "'a'", "'B'", "'é'", "'я'", "'12'", "'a b '", "'it''s'", "'😀'", "'0.10'"]
TIMES = ["'2001-02-03 04:05:06'", "'2030-12-31 23:59:58.75'", "'1999-06-07'"]
LABELS = ["'a'", "'A'", "'b'", "'c d'", "'é'", "'1'"]

# For each kind of column: its types, and values to try.
KINDS = {
    "whole": (
        [
            *("tinyint", "tinyint unsigned", "smallint", "mediumint unsigned", "int", "integer(4)"),
            *("int unsigned", "int(6) zerofill", "bigint", "bigint unsigned", "bool"),
        ],
        WHOLE,
    ),
    "real": (
        [
            *("float", "double", "float(7,2)", "real", "decimal(6,2)", "decimal(9,2)"),
            *("decimal(12,4)", "numeric(8)", "decimal(6,2) unsigned", "decimal(7,1) zerofill"),
        ],
        [0, 1.5, 0.1, -2.25, 1234.56, 0.333333],
    ),
    "text": (
        ["char(3)", "char(8)", "varchar(4)", "varchar(9)", "varchar(300)", "tinytext", "text"],
        WORDS,
    ),
    "label": (
        [
            *("enum('a','b')", "enum('a','b','c d')", "enum('A','b')", "enum('b','a','1')"),
            *("enum('a','b','é')", "set('a','b')", "set('a','b','c d')", "set('b','A')"),
        ],
        [*LABELS, "'a,b'"],
    ),
    "time": (["date", "datetime", "datetime(3)", "timestamp", "timestamp(2)"], TIMES),
    "span": (["time", "time(2)", "time(6)"], ["'01:02:03'", "'10:00:00.25'", "'-99:59:59'"]),
    "bytes": (["binary(3)", "varbinary(3)", "varbinary(9)", "blob"], ["x'00ff'", "'ab'", "''"]),
    "bits": (["bit(3)", "bit(9)"], ["b'101'", 0, 6]),
    "year": (["year"], [1999, 2155]),
}
KIND_OF = {
    each.partition("(")[0].partition(" ")[0]: kind
    for kind, (types, _) in KINDS.items()
    for each in types
} | {"mediumtext": "text", "longtext": "text"}

# No other conversion is tried, as it could give a zero date or a NUL in text.
BECOMES = {
    "whole": ["real", "text"],
    "real": ["whole", "text"],
    "text": ["label", "bytes", "whole"],
    "label": ["text", "whole"],
    "time": ["text"],
    "span": ["text"],
    "bytes": ["bytes"],
    "bits": ["whole"],
    "year": ["whole"],
}


class Generator:
    def __init__(self, db, seed, *, is_lax):
        """A lax one also stores what no MySQL target takes, such as an ENUM's empty string."""
        self.makes_foreign_keys = False
        self.is_lax = is_lax
        self.ignore = "IGNORE" * is_lax
        self.db = db
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.numbers = itertools.count(1)
        self.is_mariadb = db.server.kind == "mariadb"
        self.done = []
        if not self.is_mariadb:
            # MySQL 9.6 dies of SIGSEGV if a parallel reader of ADD UNIQUE finds a duplicate in a
            # table that has a TIME column.
            db.sql("SET innodb_parallel_read_threads = 1")

    def chance(self, share):
        return self.random.random() < share

    def run(self, *statements):
        """Whether the server took them all."""
        with suppress(pymysql.DatabaseError):
            for statement in statements:
                self.db.sql(statement)
                self.done.append(statement)
            return True
        assert self.db.session.connection.open
        return False

    def name(self, letter):
        """Some have capitals, and some are too long for PostgreSQL."""
        return f"{letter}{next(self.numbers)}{self.pick(['', '', '_Up', '_Up' + 'ж' * 31])}"

    def tables(self):
        return sorted(row[0] for row in self.db.rows("SHOW TABLES") if row[0][0] == "t")

    def columns(self, table):
        """Names, with their kinds and types. Generated ones are left out."""
        return {
            name: (KIND_OF[kind.partition("(")[0].partition(" ")[0]], kind)
            for name, kind, *_, extra in self.db.rows(f"SHOW COLUMNS FROM {table}")
            if "STORED" not in extra and "VIRTUAL" not in extra
        }

    def has_utf16_labels(self, table):
        return any(
            kind.startswith(("enum", "set")) and collation.startswith("utf16")
            for _, kind, collation, *_ in self.db.rows(f"SHOW FULL COLUMNS FROM {table}")
        )

    def value(self, kind):
        return self.pick(KINDS[kind][1])

    def definition(self, kind, spelled=None, *, is_new=True):
        words = [spelled or self.pick(KINDS[kind][0])]
        if kind in ("text", "label") and self.chance(0.25):
            charset = self.pick(CHARSETS)
            words.append(self.pick([f"CHARACTER SET {charset}", f"COLLATE {charset}_bin"]))
        required = self.chance(0.3) and (is_new or kind != "time")
        words.append("NOT NULL" if required else self.pick(["NULL", "NULL" * (kind == "time")]))
        if kind == "time" and words[0] in ("datetime", "timestamp") and self.chance(0.3):
            words.append("DEFAULT CURRENT_TIMESTAMP")
        elif self.chance(0.4) or (required and kind == "time"):
            words.append(f"DEFAULT {self.value(kind)}")
        return " ".join(words)

    def any_definition(self):
        return self.definition(self.pick([*KINDS, "whole", "text", "time", "label"]))

    def place(self, columns):
        return self.pick(["", "", "FIRST", f"AFTER {self.pick(list(columns))}"])

    # Rows

    def insert(self, table, count=3):
        columns = self.columns(table)
        for _ in range(count):
            values = {
                name: next(self.numbers) if name == "id" else self.value(kind)
                for name, (kind, _) in columns.items()
                if name == "id" or self.chance(0.8)
            }
            listed = ", ".join(map(str, values.values()))
            self.run(f"INSERT {self.ignore} INTO {table} ({', '.join(values)}) VALUES ({listed})")

    def update(self, table):
        columns = self.columns(table)
        name = self.pick(list(columns))
        value = "id + 1000" if name == "id" else self.value(columns[name][0])
        self.run(
            f"UPDATE {self.ignore} {table} SET {name} = {value} WHERE id % 2 = {self.pick([0, 1])}"
        )

    def delete(self, table):
        self.run(f"DELETE FROM {table} WHERE id % 5 = {self.random.randrange(5)}")

    def write_otherwise(self, table):
        setting, odd, usual = self.pick(
            [("binlog_format", "STATEMENT", "ROW"), ("binlog_row_image", "MINIMAL", "FULL")]
        )
        self.run(f"SET {setting} = {odd}")
        self.pick([self.insert, self.update, self.delete])(table)
        self.run(f"SET {setting} = {usual}")

    # Columns

    def add(self, columns):
        if self.chance(0.1):
            how = self.pick(["AS (id + 1) STORED", "AS (id * 2) VIRTUAL", "DEFAULT (id + 3)"])
            return f"ADD {self.name('c')} bigint {how}"
        conditional = self.is_mariadb and self.chance(0.2)
        name = self.pick([self.name("c"), *columns]) if conditional else self.name("c")
        words = f"{'IF NOT EXISTS ' * conditional}{name} {self.any_definition()}"
        return f"ADD COLUMN {words} {self.place(columns)}"

    def other(self, columns):
        return self.pick([name for name in columns if name != "id"] or ["none"])

    def drop(self, columns):
        return f"DROP {'IF EXISTS ' * (self.is_mariadb and self.chance(0.3))}{self.other(columns)}"

    def rename(self, columns):
        name = self.other(columns)
        return f"RENAME COLUMN {name.swapcase()} TO {self.name('c')}"

    def modify(self, columns):
        name = self.other(columns)
        kind, spelled = columns.get(name, ("whole", "int"))
        if self.chance(0.2):
            kind = self.pick(BECOMES[kind])
        elif self.chance(0.3):
            same = self.definition(kind, spelled, is_new=False)
            return f"MODIFY {name} {same} {self.place(columns)}"
        verb = self.pick([f"MODIFY {name}", f"CHANGE {name} {self.name('c')}"])
        return f"{verb} {self.definition(kind, is_new=False)} {self.place(columns)}"

    def exchange_names(self, columns):
        a, b = self.other(columns), self.other(columns)
        return f"RENAME COLUMN {a} TO {b}, RENAME COLUMN {b} TO {a}"

    def counter(self):
        return self.pick(["", "AUTO_INCREMENT"])

    def option(self, columns):
        return self.pick(
            [
                f"DEFAULT CHARSET {self.pick(CHARSETS)}",
                f"COMMENT 'x' COLLATE = {self.pick(CHARSETS)}_bin",
                # To utf16, MariaDB would garble the labels of an ENUM.
                f"CONVERT TO CHARACTER SET {self.pick(CHARSETS[:-1])}",
                f"ADD {self.pick(['INDEX', 'UNIQUE'])} {self.pick('ijk')} ({self.other(columns)})",
                f"ADD INDEX {self.pick('ijk')} ({self.other(columns)}(2), id)",
                f"DROP INDEX {self.pick('ijk')}",
                f"MODIFY id bigint {self.pick(['', 'unsigned'])} NOT NULL {self.counter()}",
                "FORCE",
            ]
        )

    def alter(self, table):
        columns = self.columns(table)
        makers = [self.add, self.modify] * 4 + [self.drop, self.rename, self.option] * 2
        clauses = [self.pick([*makers, self.exchange_names])(columns)]
        while self.chance(0.25):
            clauses.append(self.pick(makers)(columns))
        statement = f"ALTER TABLE {table} {', '.join(clauses)}"
        # Both servers would keep the bytes of such labels, and so turn 'a' into '\0a'.
        if "CONVERT TO" in statement and self.has_utf16_labels(table):
            return False
        return self.run(statement)

    # Tables

    def change_key(self, table):
        self.run(
            self.pick(
                [
                    f"ALTER TABLE {table} DROP PRIMARY KEY",
                    f"DROP INDEX `PRIMARY` ON {table}",
                    f"ALTER TABLE {table} ADD PRIMARY KEY (id)",
                    f"ALTER TABLE {table} ADD UNIQUE KEY u (id)",
                    f"ALTER TABLE {table} DROP INDEX u",
                ]
            )
        )

    def link(self, table):
        """Gives the table a foreign key that cascades, and changes the parent."""
        parent, column = self.pick(self.tables()), self.name("c")
        actions = [self.pick(["CASCADE", "SET NULL"]) for _ in range(2)]
        if self.makes_foreign_keys and self.run(
            f"ALTER TABLE {table} ADD {column} {self.columns(parent)['id'][1]},"
            f" ADD CONSTRAINT f{next(self.numbers)} FOREIGN KEY ({column}) REFERENCES {parent} (id)"
            f" ON DELETE {actions[0]} ON UPDATE {actions[1]}",
            f"UPDATE {table} a JOIN {parent} b ON a.id % 3 = b.id % 3 SET a.{column} = b.id",
        ):
            self.run(f"UPDATE {parent} SET id = id + 1000 WHERE id % 2 = 0")
            self.delete(parent)

    def partition(self, table):
        parts = "(PARTITION a VALUES LESS THAN (15), PARTITION b VALUES LESS THAN MAXVALUE)"
        self.run(
            f"ALTER TABLE {table} PARTITION BY RANGE (id) {parts}",
            f"ALTER TABLE {table} {self.pick(['DROP', 'TRUNCATE'])} PARTITION a",
        )

    def create(self, model=None):
        table = self.name("t")
        columns = [f"{self.name('c')} {self.any_definition()}" for _ in range(4)]
        key = self.pick(
            ["PRIMARY KEY", "PRIMARY KEY AUTO_INCREMENT", "NOT NULL UNIQUE", "NOT NULL"]
        )
        columns += self.pick([[], [f"KEY i ({columns[0].split()[0]})"]])
        options = self.pick(["", "", f"CHARSET = {self.pick(CHARSETS)}"])
        ways = [f"(id int {key}, {', '.join(columns)}) {options}"]
        ways += [f"LIKE {model}", f"AS SELECT * FROM {model}"] if model else []
        if self.run(f"CREATE TABLE {self.pick(['', 'IF NOT EXISTS'])} {table} {self.pick(ways)}"):
            self.insert(table, 5)

    def move(self, table):
        other, spare = self.pick(self.tables()), self.name("t")
        self.run(
            self.pick(
                [
                    f"RENAME TABLE {table} TO {spare}",
                    f"ALTER TABLE {table} RENAME {spare}, ADD {self.name('c')} int DEFAULT 4",
                    f"RENAME TABLE {table} TO {spare}, {other} TO {table}, {spare} TO {other}",
                    f"TRUNCATE {table}",
                    f"DROP TABLE {table}",
                    f"ALTER DATABASE CHARACTER SET {self.pick(CHARSETS)}",
                ]
            )
        )

    def rebuild(self, table):
        """As an online schema change does."""
        new, old = self.pick([("_{}_new", "_{}_old"), ("_{}_gho", "_{}_del")])
        new, old = new.format(table), old.format(table)
        self.run(
            f"CREATE /* gh-ost */ TABLE {new} LIKE {table}", f"INSERT {new} SELECT * FROM {table}"
        )
        self.alter(new)
        self.run(f"RENAME TABLE {table} TO {old}, {new} TO {table}", f"DROP TABLE {old}")

    def begin(self):
        while len(self.tables()) < 3:
            self.create()

    def step(self):
        mode = "''" if self.is_lax and self.chance(0.4) else "'STRICT_ALL_TABLES'"
        self.run(f"SET time_zone = '{self.pick(ZONES)}', sql_mode = {mode}")
        self.begin()
        table = self.pick(self.tables())
        rare = [self.create, self.move, self.move, self.change_key, self.partition, self.rebuild]
        self.pick([self.alter] * 12 + [self.link] * 2 + [*rare, self.write_otherwise])(table)
        if table in self.tables():
            self.pick([self.insert, self.insert, self.update, self.delete])(table)
