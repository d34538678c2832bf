"""Schema changes that every engine follows. Each case has tables of its own, so all fit in one run.

A case is its first version, what is there before the copy, and what happens afterwards. Each
statement is a transaction of its own, unless it says BEGIN.
"""

CASES = {
    "tables": (
        0,
        """CREATE TABLE gone (id int PRIMARY KEY); INSERT INTO gone VALUES (1);
        CREATE TABLE again (id int PRIMARY KEY, a text); INSERT INTO again VALUES (1, 'old');""",
        """CREATE TABLE fresh (id int PRIMARY KEY, a text NOT NULL);
        INSERT INTO fresh VALUES (1, 'a');
        CREATE TABLE selected AS SELECT g AS id FROM generate_series(1, 3) g;
        DROP TABLE gone;
        BEGIN; DROP TABLE again; CREATE TABLE again (b int); INSERT INTO again VALUES (2); COMMIT;
        CREATE TABLE bare (); ALTER TABLE bare ADD a int; INSERT INTO bare VALUES (1);""",
    ),
    "odd names": (
        0,
        "",
        """CREATE TABLE "it's ""a"" `t`; %s$1" ("select" int PRIMARY KEY, "$2 ?" text);
        INSERT INTO "it's ""a"" `t`; %s$1" VALUES (1, 'a');
        ALTER TABLE "it's ""a"" `t`; %s$1" RENAME "$2 ?" TO "é'\\";
        ALTER TABLE "it's ""a"" `t`; %s$1" RENAME TO "Odd";
        ALTER TABLE "Odd" RENAME TO odd;""",
    ),
    "table swap": (
        0,
        """CREATE TABLE live (id int PRIMARY KEY); INSERT INTO live VALUES (1);
        CREATE TABLE spare (id int PRIMARY KEY, a int); INSERT INTO spare VALUES (2, 2);""",
        """BEGIN; INSERT INTO live VALUES (3);
        ALTER TABLE live RENAME TO aside; ALTER TABLE spare RENAME TO live;
        ALTER TABLE aside RENAME TO spare; INSERT INTO live VALUES (4, 4); COMMIT;""",
    ),
    "schemas": (
        0,
        """CREATE SCHEMA here; CREATE TYPE here.side AS ENUM ('l', 'r');
        CREATE TABLE here.mover (id int PRIMARY KEY, s here.side);
        CREATE TABLE here.stayer (id int PRIMARY KEY, s here.side);
        INSERT INTO here.mover VALUES (1, 'l');""",
        """ALTER SCHEMA here RENAME TO there; INSERT INTO there.stayer VALUES (1, 'r');
        BEGIN; ALTER TABLE there.mover SET SCHEMA public; ALTER TYPE there.side RENAME TO hand;
        INSERT INTO mover VALUES (2, 'r'); COMMIT;""",
    ),
    "columns": (
        0,
        """CREATE TABLE cols (id int PRIMARY KEY, a text, b text, c int, d int);
        CREATE INDEX ON cols (d); INSERT INTO cols VALUES (1, 'a', 'b', 3, 4);""",
        """ALTER TABLE cols DROP d; ALTER TABLE cols RENAME id TO key;
        BEGIN; ALTER TABLE cols RENAME a TO t; ALTER TABLE cols RENAME b TO a;
        ALTER TABLE cols RENAME t TO b; COMMIT;
        ALTER TABLE cols DROP c, ADD c text; INSERT INTO cols VALUES (2, 'B', 'A', 'new');
        BEGIN; ALTER TABLE cols RENAME c TO older; ALTER TABLE cols ADD c int; COMMIT;""",
    ),
    "defaults": (
        0,
        "CREATE TABLE filled (id int PRIMARY KEY); INSERT INTO filled VALUES (1), (2);",
        r"""ALTER TABLE filled ADD a int NOT NULL DEFAULT -7, ADD b text DEFAULT E'it''s \\ é\n"';
        ALTER TABLE filled ADD c numeric(6, 2) DEFAULT 1.5, ADD d varchar(9) NOT NULL DEFAULT '';
        ALTER TABLE filled ADD e int[] DEFAULT '{1,NULL}', ADD f date DEFAULT current_date;
        INSERT INTO filled (id, b) VALUES (3, NULL);
        ALTER TABLE filled ADD g serial;
        ALTER TABLE filled ADD h text DEFAULT md5(random()::text);""",
    ),
    "types": (
        0,
        """CREATE TABLE typed (id int PRIMARY KEY, a varchar(3), b text, c numeric(4, 2), d text);
        INSERT INTO typed VALUES (1, 'abc', 'not a number', 1.5, 'long enough');
        CREATE TABLE vacant (id int PRIMARY KEY, a text DEFAULT 'x');""",
        """ALTER TABLE typed ALTER a TYPE varchar(300);
        ALTER TABLE typed ALTER c TYPE numeric(9, 2);
        INSERT INTO typed VALUES (2, repeat('x', 300), NULL, 1234567.25, NULL);
        ALTER TABLE typed ALTER c TYPE numeric; ALTER TABLE typed ALTER id TYPE bigint;
        ALTER TABLE typed ALTER b TYPE int USING length(b), ALTER d TYPE varchar(2) USING left(d,
        2);
        ALTER TABLE typed ALTER a TYPE text USING upper(a);
        INSERT INTO typed VALUES (5000000000, 'z', 1, 0.125, 'zz');
        ALTER TABLE vacant ALTER a DROP DEFAULT, ALTER a TYPE int USING 0;
        INSERT INTO vacant VALUES (1, 1);""",
    ),
    "nulls and keys": (
        0,
        """CREATE TABLE keyed (id int PRIMARY KEY, code text NOT NULL, a int, b int NOT NULL);
        INSERT INTO keyed VALUES (1, 'x', NULL, 1), (2, 'y', 2, 2);""",
        """ALTER TABLE keyed ALTER b DROP NOT NULL; UPDATE keyed SET b = NULL, a = id;
        ALTER TABLE keyed ALTER a SET NOT NULL;
        ALTER TABLE keyed DROP CONSTRAINT keyed_pkey, ADD PRIMARY KEY (code, a);
        INSERT INTO keyed VALUES (1, 'X', 1, 5); UPDATE keyed SET id = 9 WHERE code = 'x';
        ALTER TABLE keyed REPLICA IDENTITY FULL; ALTER TABLE keyed DROP a;
        INSERT INTO keyed SELECT * FROM keyed; ALTER TABLE keyed ADD n serial PRIMARY KEY;
        CREATE UNIQUE INDEX keyed_by ON keyed (code, n);
        ALTER TABLE keyed REPLICA IDENTITY USING INDEX keyed_by; DELETE FROM keyed WHERE n = 1;""",
    ),
    "deferrable key": (
        0,
        """CREATE TABLE shifted (id int PRIMARY KEY DEFERRABLE);
        ALTER TABLE shifted REPLICA IDENTITY FULL; INSERT INTO shifted VALUES (1), (2), (3);""",
        "UPDATE shifted SET id = id + 1;",
    ),
    "labels": (
        10,
        """CREATE TYPE mood AS ENUM ('sad', 'glad'); CREATE TYPE idle AS ENUM ('a');
        CREATE TABLE felt (id int PRIMARY KEY, m mood);
        INSERT INTO felt VALUES (1, 'sad'), (2, 'glad');
        CREATE TABLE seen (m mood); INSERT INTO seen VALUES ('sad');""",
        """ALTER TYPE mood ADD VALUE 'it''s ok' BEFORE 'glad';
        INSERT INTO felt VALUES (3, 'it''s ok');
        BEGIN; ALTER TYPE mood RENAME VALUE 'sad' TO 't';
        ALTER TYPE mood RENAME VALUE 'glad' TO 'sad';
        ALTER TYPE mood RENAME VALUE 't' TO 'glad'; INSERT INTO seen VALUES ('sad'); COMMIT;
        ALTER TYPE idle ADD VALUE 'b';
        BEGIN; ALTER TABLE felt ADD i idle DEFAULT 'b'; INSERT INTO felt VALUES (4, NULL, 'a');
        COMMIT;""",
    ),
    "an enum made anew": (
        0,
        """CREATE TYPE state AS ENUM ('on', 'off', 'odd');
        CREATE TABLE switch (id int PRIMARY KEY, s state); INSERT INTO switch VALUES (1, 'odd');""",
        """BEGIN; ALTER TYPE state RENAME TO old_state; CREATE TYPE state AS ENUM ('off', 'on');
        ALTER TABLE switch ALTER s TYPE state USING 'off'; DROP TYPE old_state; COMMIT;
        CREATE TABLE spare_switch (s state);
        BEGIN; CREATE TYPE next_state AS ENUM ('on');
        ALTER TABLE switch ALTER s TYPE next_state USING 'on';
        ALTER TABLE spare_switch ALTER s TYPE next_state USING 'on';
        DROP TYPE state; ALTER TYPE next_state RENAME TO state; COMMIT;""",
    ),
    "other types": (
        0,
        """CREATE DOMAIN price AS numeric(6, 2) CHECK (VALUE > 0);
        CREATE TYPE pair AS (p price, t varchar(5)); CREATE TYPE span AS RANGE (subtype = text);
        CREATE TABLE built (id int PRIMARY KEY, p price, c pair, cs pair[], r span);
        INSERT INTO built VALUES (1, 2, (3, 'a b'), ARRAY[(4, NULL)::pair], '[a,b)');""",
        """CREATE SCHEMA kinds; CREATE DOMAIN kinds.word AS text;
        CREATE TYPE kinds.tone AS ENUM ('lo', 'hi');
        CREATE TYPE kinds.note AS (w kinds.word, t kinds.tone[]);
        ALTER TABLE built ADD n kinds.note DEFAULT ROW('x', '{hi}');
        ALTER TYPE pair RENAME ATTRIBUTE t TO u; INSERT INTO built (id, c) VALUES (2, (5, 'z'));""",
    ),
    "generated": (
        13,
        """CREATE TABLE derived (id int PRIMARY KEY, a int,
        twice int GENERATED ALWAYS AS (a * 2) STORED,
        b int, next int GENERATED ALWAYS AS (b + 1) STORED);
        INSERT INTO derived (id, a, b) VALUES (1, 2, 3);""",
        """ALTER TABLE derived ADD half int GENERATED ALWAYS AS (a / 2) STORED;
        ALTER TABLE derived ALTER twice DROP EXPRESSION; UPDATE derived SET twice = 99;
        ALTER TABLE derived DROP b CASCADE; INSERT INTO derived (id, a) VALUES (2, 8);""",
    ),
    "a new expression": (
        17,
        """CREATE TABLE reckoned (id int PRIMARY KEY, g int GENERATED ALWAYS AS (id * 2) STORED);
        INSERT INTO reckoned VALUES (1);""",
        "ALTER TABLE reckoned ALTER g SET EXPRESSION AS (id * 3); INSERT INTO reckoned VALUES (2);",
    ),
    "virtual": (
        18,
        """CREATE TABLE seeming (v int GENERATED ALWAYS AS (id * 2) VIRTUAL, id int PRIMARY KEY);
        INSERT INTO seeming (id) VALUES (1);""",
        """ALTER TABLE seeming ADD w int GENERATED ALWAYS AS (id * 3) VIRTUAL, ADD a int DEFAULT 4;
        INSERT INTO seeming (id) VALUES (2);""",
    ),
    "unlogged for a while": (
        0,
        """CREATE TABLE lapsed (id int PRIMARY KEY); INSERT INTO lapsed VALUES (1), (2);
        CREATE UNLOGGED TABLE staged (id int);""",
        """ALTER TABLE lapsed SET UNLOGGED; UPDATE lapsed SET id = 3 WHERE id = 1;
        ALTER TABLE lapsed ADD a int DEFAULT 5; ALTER TABLE lapsed SET LOGGED;
        INSERT INTO staged VALUES (1); ALTER TABLE staged SET LOGGED;""",
    ),
    "materialized view": (
        0,
        "CREATE TABLE basis (id int PRIMARY KEY); INSERT INTO basis VALUES (1);",
        """CREATE MATERIALIZED VIEW summed AS SELECT sum(id) AS total FROM basis;
        INSERT INTO basis VALUES (2); REFRESH MATERIALIZED VIEW summed;
        ALTER MATERIALIZED VIEW summed RENAME total TO n;""",
    ),
    "foreign keys": (
        0,
        """CREATE TABLE owner (id int PRIMARY KEY, code int UNIQUE);
        INSERT INTO owner VALUES (1, 1);
        CREATE TABLE kind (id int PRIMARY KEY); INSERT INTO kind VALUES (1);
        CREATE TABLE pet (id int PRIMARY KEY, owner int REFERENCES owner ON DELETE CASCADE,
        code int REFERENCES owner (code), kind int REFERENCES kind);
        INSERT INTO pet VALUES (1, 1, 1, 1);""",
        """ALTER TABLE owner ALTER id TYPE bigint; ALTER TABLE owner DROP code CASCADE;
        DROP TABLE kind CASCADE; INSERT INTO pet VALUES (2, 1, 7, 7);""",
    ),
    "inheritance": (
        0,
        """CREATE TABLE elder (id int, a text, b int, c int); CREATE TABLE heir () INHERITS (elder);
        INSERT INTO elder VALUES (1, 'x', 1, 1); INSERT INTO heir VALUES (2, 'yy', 2, 2);""",
        """ALTER TABLE elder RENAME id TO n; ALTER TABLE elder ADD d int DEFAULT 4;
        ALTER TABLE elder ALTER a TYPE int USING length(a);
        ALTER TABLE elder DROP b; ALTER TABLE ONLY elder DROP c;""",
    ),
    "an heir set free": (
        0,
        """CREATE TABLE sire (a int, b int); CREATE TABLE scion () INHERITS (sire);
        INSERT INTO sire VALUES (1, 1); INSERT INTO scion VALUES (2, 2);""",
        """ALTER TABLE scion NO INHERIT sire; ALTER TABLE scion DROP a;
        ALTER TABLE sire RENAME b TO c;""",
    ),
    "columns of partitions": (
        11,
        """CREATE TABLE log (id int PRIMARY KEY, a text, b int NOT NULL,
        c int) PARTITION BY RANGE (id);
        CREATE TABLE log_0 PARTITION OF log FOR VALUES FROM (MINVALUE) TO (0);
        CREATE TABLE log_1 PARTITION OF log FOR VALUES FROM (0) TO (10);
        CREATE TABLE log_2 PARTITION OF log FOR VALUES FROM (10) TO (30) PARTITION BY HASH (id);
        CREATE TABLE log_2a PARTITION OF log_2 FOR VALUES WITH (MODULUS 1, REMAINDER 0);
        INSERT INTO log VALUES (1, 'x', 1, 1), (11, 'yy', 2, 2);""",
        """ALTER TABLE log ADD d int DEFAULT 4, DROP c; ALTER TABLE log RENAME b TO e;
        ALTER TABLE log ALTER a TYPE int USING length(a); ALTER TABLE log ALTER e DROP NOT NULL;
        ALTER TABLE log ADD f int NOT NULL DEFAULT floor(random() * 9);
        BEGIN; CREATE TABLE log_3 PARTITION OF log DEFAULT; ALTER TABLE log RENAME d TO g; COMMIT;
        INSERT INTO log (id) VALUES (2), (12), (99); ALTER TABLE log RENAME TO journal;""",
    ),
    "a parent without partitions": (
        11,
        """CREATE TABLE nest (id int, a int NOT NULL, b int) PARTITION BY LIST (id);
        CREATE TABLE nest_1 PARTITION OF nest FOR VALUES IN (1);""",
        """DROP TABLE nest_1; ALTER TABLE nest RENAME b TO c;
        ALTER TABLE nest ALTER a TYPE numeric(5, 1), ALTER a DROP NOT NULL;
        CREATE TABLE nest_2 PARTITION OF nest FOR VALUES IN (2);
        INSERT INTO nest VALUES (2, 3, 4), (2, NULL, NULL);""",
    ),
    "moving partitions": (
        11,
        """CREATE TABLE tree (id int NOT NULL CHECK (id > 0), a text) PARTITION BY LIST (id);
        CREATE TABLE tree_1 PARTITION OF tree FOR VALUES IN (1);
        CREATE TABLE tree_2 PARTITION OF tree FOR VALUES IN (2);
        CREATE TABLE tree_3 PARTITION OF tree FOR VALUES IN (3);
        CREATE TABLE bush (id int) PARTITION BY LIST (id);
        CREATE TABLE bush_1 PARTITION OF bush FOR VALUES IN (1);
        INSERT INTO tree VALUES (1, 'a'), (2, 'b'), (3, 'c'); INSERT INTO bush VALUES (1);""",
        """ALTER TABLE tree DETACH PARTITION tree_1; DROP TABLE tree_2;
        CREATE TABLE tree_4 (LIKE tree INCLUDING ALL); INSERT INTO tree_4 VALUES (4, 'd');
        ALTER TABLE tree ATTACH PARTITION tree_4 FOR VALUES IN (4);
        CREATE TABLE tree_5 PARTITION OF tree FOR VALUES IN (5, 6) PARTITION BY LIST (a);
        CREATE TABLE tree_5e PARTITION OF tree_5 FOR VALUES IN ('e');
        INSERT INTO tree VALUES (5, 'e');
        CREATE TABLE hedge (a text, b int NOT NULL) PARTITION BY RANGE (b, a);
        CREATE TABLE hedge_1 PARTITION OF hedge DEFAULT PARTITION BY LIST (lower(a));
        CREATE TABLE hedge_1x PARTITION OF hedge_1 FOR VALUES IN ('x');
        INSERT INTO hedge VALUES ('X', 1); ALTER TABLE hedge RENAME b TO c;
        CREATE TABLE hedge_1y PARTITION OF hedge_1 FOR VALUES IN ('y');
        DROP TABLE bush; CREATE TABLE bush (b text); INSERT INTO bush VALUES ('plain');""",
    ),
}


def scripts(major, names=CASES):
    """What is there at first, and what happens afterwards, of the cases that the version has."""
    cases = [CASES[name] for name in names if major >= CASES[name][0]]
    return "\n".join(case[1] for case in cases), "\n".join(case[2] for case in cases)
