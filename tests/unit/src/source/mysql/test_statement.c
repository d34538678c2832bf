#include "../../../unit.h"
#include "source/mysql/statement.h"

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
    {"CREATE TABLE t (a int) SELECT 1", "write db.t;"},
    {"TRUNCATE o.t", "truncate o.t;"},
    {"DROP SCHEMA IF EXISTS o", "drop-database o.;"},
    {"CREATE OR REPLACE TABLE t (a SERIAL, b FLOAT(30) KEY)",
     "schema db.t;schema > db.t a bigint unsigned! b double!;"},
    {"CREATE TABLE t (a int NOT NULL, UNIQUE (a))", "create db.t a int!;"},
    {"CREATE TABLE t (a text) CHARSET = binary", "create db.t;"},
    {"ALTER TABLE t RENAME o.u, ADD a int, DROP a",
     "touch db.t;schema db.t a > db.t;schema db.t > db.t a int;schema db.t > o.u;"},
    {"ALTER TABLE t DROP FOREIGN KEY f, ALTER a SET DEFAULT 1, RENAME KEY a TO b", "touch db.t;"},
    {"ALTER TABLE t CHANGE a b int, CHANGE b a int", "touch db.t;unfollowed db.t;"},
    {"ALTER TABLE t ADD a LONG VARBINARY", "touch db.t;unfollowed db.t;"},
    {"ALTER TABLE t EXCHANGE PARTITION p WITH TABLE o.u", "touch db.t;unseen db.t;unseen o.u;"},
    {"ALTER TABLE t ALGORITHM = COPY, TRUNCATE PARTITION p, q", "touch db.t;unseen db.t;"},
    {"ALTER IGNORE TABLE t ADD UNIQUE (a)", "unseen db.t;"},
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
put_table(const char *start, const struct table_def *table, struct wc_buf *out)
{
    if (table)
        wc_buf_printf(out, "%s%s.%s", start, table->schema, table->name);
    for (size_t i = 0; table && i < table->column_count; i++) {
        const struct column_def *column = &table->columns[i];
        wc_buf_printf(out, " %s", column->name);
        if (column->native_type)
            wc_buf_printf(out, " %s%s", column->native_type, column->not_null ? "!" : "");
    }
}

START_TEST(a_statement_tells_its_effects)
{
    static const char *const kinds[] = {"schema",     "touch",         "create",
                                        "truncate",   "write",         "unseen",
                                        "unfollowed", "drop-database", "routine"};
    struct statement statement = read_text(statements[_i].text);
    struct wc_buf text = {0};
    for (size_t i = 0; i < statement.effect_count; i++) {
        wc_buf_puts(&text, kinds[statement.effects[i].kind]);
        put_table(" ", statement.effects[i].before, &text);
        put_table(" > ", statement.effects[i].after, &text);
        wc_buf_putc(&text, ';');
    }
    ck_assert_str_eq(wc_buf_text(&text), statements[_i].effects);
    wc_buf_free(&text);
    statement_free(&statement);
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
    ck_assert_uint_eq(statement.effect_count, 2);
    const struct column_def *column = statement.effects[1].after->columns;
    ck_assert_pstr_eq(column->missing_unknown ? "?" : column->missing, additions[_i].missing);
    statement_free(&statement);
    wc_buf_free(&text);
}
END_TEST

UNIT_SUITE(statement)
{
    UNIT_ADD_ROWS(a_statement_tells_its_effects, statements);
    UNIT_ADD_ROWS(older_rows_get_only_a_value_that_is_certain, additions);
}
