#include "../../../unit.h"
#include "source/mysql/alter.h"

static const struct {
    const char *text;
    const char *effects;
} statements[] = {
    {"GRANT INSERT ON t TO u", ""},
    {"CREATE TRIGGER x AFTER INSERT ON t FOR EACH ROW DELETE FROM u", ""},
    {"DROP /*!40005 TEMPORARY */ TABLE IF EXISTS t", ""},
    {"ANALYZE TABLE t UPDATE HISTOGRAM ON a", ""},
    {"-- x\n# y\nREPLACE LOW_PRIORITY INTO `a``b` . c SET d = 1", "write a`b.c;"},
    {"UPDATE (a, o.b x) JOIN c ON f(1) SET p = 1, q = 2", "write db.a;write o.b;write db.c;"},
    {"DELETE QUICK a.* FROM a WHERE b IN (c, d)", "write db.a;write db.a;"},
    {"WITH w AS (SELECT 1) UPDATE t SET a = 1", "write db.t;"},
    {"ANALYZE FORMAT=JSON DELETE FROM t", "write db.t;"},
    {"SELECT `db`.`f`(1)", "routine;"},
    {"CREATE TABLE t (a int) SELECT 1", "create db.t;write db.t;"},
    {"TRUNCATE o.t", "truncate o.t;"},
    {"DROP SCHEMA IF EXISTS o", "drop-database o.;"},
    {"ALTER DATABASE COLLATE latin1_bin", "charset db.;"},
    {"CREATE OR REPLACE TABLE t (a SERIAL, b FLOAT(30) KEY)",
     "drop db.t;create db.t a bigint unsigned! b double! key b;"},
    {"CREATE TABLE t (a int UNIQUE, b int NOT NULL, UNIQUE (b))",
     "create db.t a int b int! key b;"},
    {"CREATE TABLE t (a text NOT NULL, UNIQUE (a(3)))", "create db.t;"},
    {"CREATE TABLE t (LIKE o.u)", "create db.t > o.u;"},
    {"ALTER TABLE t RENAME o.u, ADD a int", "alter db.t;rename db.t > o.u;"},
    {"ALTER TABLE t EXCHANGE PARTITION p WITH TABLE o.u", "alter db.t;unseen o.u;"},
    {"ALTER TABLE t CONVERT TABLE u TO PARTITION p VALUES IN (1)", "alter db.t;drop db.u;"},
    {"REPAIR TABLE t, u", "unseen db.t;unseen db.u;"},
};

static struct statement
read_text(const char *text)
{
    struct statement statement = {
        .lexer = lexer_start(wc_bytes_of(text), 0), .database = "db", .fills_timestamps = true};
    statement_read(&statement);
    return statement;
}

static void
put_shape(const struct table_shape *shape, struct wc_buf *out)
{
    for (size_t i = 0; shape->is_whole && i < shape->count; i++)
        wc_buf_printf(out, " %s %s%s", shape->columns[i].name, shape->columns[i].type,
                      shape->columns[i].not_null ? "!" : "");
    for (size_t i = 0; shape->is_whole && i < shape->key.count; i++)
        wc_buf_printf(out, " key %s", shape->key.items[i]);
}

START_TEST(a_statement_tells_its_effects)
{
    static const char *const kinds[] = {"create", "alter",  "rename",  "drop",          "truncate",
                                        "write",  "unseen", "routine", "drop-database", "charset"};
    struct statement statement = read_text(statements[_i].text);
    struct wc_buf text = {0};
    for (size_t i = 0; i < statement.effect_count; i++) {
        const struct effect *effect = &statement.effects[i];
        wc_buf_puts(&text, kinds[effect->kind]);
        if (effect->table)
            wc_buf_printf(&text, " %s.%s", effect->table->schema, effect->table->name);
        if (effect->other)
            wc_buf_printf(&text, " > %s.%s", effect->other->schema, effect->other->name);
        put_shape(&effect->shape, &text);
        wc_buf_putc(&text, ';');
    }
    ck_assert_str_eq(wc_buf_text(&text), statements[_i].effects);
    wc_buf_free(&text);
    statement_free(&statement);
}
END_TEST

/* Each is of t (id int KEY, v before), in a lax SQL mode. */
static const struct {
    const char *before;
    const char *clauses;
    const char *after; /* NULL where its effect on the rows is not certain */
} alterations[] = {
    {"int", "DROP FOREIGN KEY f, ALTER v SET DEFAULT 1, RENAME KEY a TO b", " id int! v int"},
    {"int", "ADD v char(2) FIRST, DROP v", " v char(2) id int!"},
    {"int", "ADD w int PARTITION BY KEY (id)", " id int! v int w int"},
    {"int", "ADD w int AFTER id, ADD x int AFTER id", " id int! x int w int v int"},
    {"int", "MODIFY ID bigint AFTER w, RENAME COLUMN v TO w", " w int ID bigint!"},
    {"int", "ADD IF NOT EXISTS v text, DROP IF EXISTS w", " id int! v int"},
    {"int", "REORGANIZE PARTITION p INTO (PARTITION q VALUES LESS THAN (9))", " id int! v int"},
    {"int unsigned", "MODIFY v bigint", " id int! v bigint"},
    {"varchar(9)", "MODIFY v tinytext", " id int! v tinytext"},
    {"enum('a')", "MODIFY v enum('a','b')", " id int! v enum('a','b')"},
    {"datetime(0)", "MODIFY v datetime(3)", " id int! v datetime(3)"},
    {"int", "MODIFY v bigint unsigned", NULL},
    {"int", "MODIFY v int NOT NULL", NULL},
    {"int", "MODIFY id int AUTO_INCREMENT", NULL},
    {"int", "MODIFY v int AS (id) STORED", NULL},
    {"varchar(99)", "MODIFY v tinytext", NULL},
    {"varchar(9)", "MODIFY v varchar(9) CHARSET latin1", NULL},
    {"varchar(9)", "MODIFY v varchar(9), COLLATE latin1_bin", NULL},
    {"varchar(9)", "MODIFY v char(9)", NULL},
    {"enum('a')", "MODIFY v enum('a''b')", NULL},
    {"float", "MODIFY v float(5,2)", NULL},
    {"decimal(5,2)", "MODIFY v decimal(6,3)", NULL},
    {"decimal(5,2)", "MODIFY v decimal(5,2) unsigned", NULL},
    {"time", "MODIFY v timestamp NULL", NULL},
    {"int", "CHANGE id v int, CHANGE v id int", NULL},
    {"int", "ADD w LONG VARBINARY", NULL},
    {"int", "ADD w int DEFAULT 1, ALTER w SET DEFAULT 2", NULL},
    {"int", "DROP id", NULL},
    {"int", "DROP CONSTRAINT `primary`", NULL},
    {"int", "ALGORITHM = COPY, TRUNCATE PARTITION p, q", NULL},
    {"int", "REORGANIZE PARTITION p INTO (PARTITION q VALUES IN (9))", NULL},
    {"int", "COMMENT 'x' ENGINE = BLACKHOLE", NULL},
};

START_TEST(an_alteration_is_followed_only_where_that_is_certain)
{
    struct wc_buf texts[3] = {0};
    wc_buf_printf(&texts[0], "CREATE TABLE t (id int KEY, v %s) CHARSET utf8mb4",
                  alterations[_i].before);
    wc_buf_printf(&texts[1], "ALTER TABLE t %s", alterations[_i].clauses);
    struct statement creation = read_text(wc_buf_text(&texts[0]));
    struct statement statement = read_text(wc_buf_text(&texts[1]));
    struct table_shape *shape = &creation.effects->shape;
    struct alter *alter = &statement.effects->alter;
    column_shape_settle(&shape->columns[1], shape->charset);
    alter_resolve(alter, shape);
    bool is_certain = !alter_doubt(alter, shape);
    alter_apply(alter, shape, NULL);
    string_list_free(&shape->key);
    put_shape(shape, &texts[2]);
    ck_assert_pstr_eq(is_certain ? wc_buf_text(&texts[2]) : NULL, alterations[_i].after);
    statement_free(&creation);
    statement_free(&statement);
    for (size_t i = 0; i < ARRAY_LEN(texts); i++)
        wc_buf_free(&texts[i]);
}
END_TEST

static const struct {
    const char *definition;
    const char *missing; /* "?" where the statement does not tell */
} additions[] = {
    {"int", NULL},
    {"int DEFAULT NULL COMMENT 'DEFAULT 1'", NULL},
    {"int NOT NULL", "0"},
    {"int DEFAULT '-7' NOT NULL", "-7"},
    {"int DEFAULT 1.5", "?"},
    {"int DEFAULT 0x10", "?"},
    {"int DEFAULT (1 + 1)", "?"},
    {"int DEFAULT - 1", "?"},
    {"int AS (id * 2)", "?"},
    {"int NOT NULL AUTO_INCREMENT UNIQUE", "?"},
    {"int REFERENCES p (id) ON DELETE SET DEFAULT", NULL},
    {"decimal(5,2) NOT NULL", "0.00"},
    {"float DEFAULT 0.10", "0.1"},
    {"float(3,1) DEFAULT 0.15", "?"},
    {"bit(4) DEFAULT 5", "0101"},
    {"varchar(9) DEFAULT \"a\\n'b\"", "a\n'b"},
    {"varchar(9) DEFAULT 'a' 'b'", "?"},
    {"varchar(9) DEFAULT _latin1'a'", "a"},
    {"varchar(9) DEFAULT _latin1'\xe9'", "?"},
    {"char(3) DEFAULT 'a '", "?"},
    {"binary(2) NOT NULL", "?"},
    {"blob NOT NULL", "\\x"},
    {"enum('a','b') DEFAULT 'B'", "?"},
    {"datetime DEFAULT '2020-1-2'", "?"},
    {"datetime DEFAULT NOW()", "?"},
    {"timestamp DEFAULT '2020-01-02 03:04:05'", "?"},
    {"timestamp", "?"},
    {"timestamp NULL", NULL},
    {"timestamp DEFAULT NOW()", "1970-01-01 00:00:00+00"},
};

START_TEST(older_rows_get_only_a_value_that_is_certain)
{
    struct wc_buf text = {0};
    wc_buf_printf(&text, "ALTER TABLE t ADD c %s", additions[_i].definition);
    struct statement statement = read_text(wc_buf_text(&text));
    ck_assert_uint_eq(statement.effect_count, 1);
    const struct clause *column = statement.effects->alter.clauses;
    ck_assert_pstr_eq(column->missing_unknown ? "?" : column->missing, additions[_i].missing);
    statement_free(&statement);
    wc_buf_free(&text);
}
END_TEST

UNIT_SUITE(statement)
{
    UNIT_ADD_ROWS(a_statement_tells_its_effects, statements);
    UNIT_ADD_ROWS(an_alteration_is_followed_only_where_that_is_certain, alterations);
    UNIT_ADD_ROWS(older_rows_get_only_a_value_that_is_certain, additions);
}
