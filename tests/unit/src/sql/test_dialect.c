#include "unit.h"

#include <stdlib.h>

#include "sql/dialect.h"

extern const struct dialect postgresql_dialect, cockroachdb_dialect, mysql_dialect, mariadb_dialect,
    sqlite_dialect;

#define EXACT " CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin"

static struct table_def *
table_of(const char *first_type, const char *second_type)
{
    struct table_def *table = wc_alloc(sizeof *table);
    table->column_count = 2;
    table->columns = wc_alloc(2 * sizeof *table->columns);
    for (size_t i = 0; i < 2; i++) {
        table->columns[i].name = wc_strdup("c");
        column_def_set_type(&table->columns[i], i == 0 ? first_type : second_type);
    }
    return table;
}

static const struct {
    const struct dialect *dialect;
    const char *source;
    const char *native;
    size_t key_width;
    const char *target;
} types[] = {
    {&mariadb_dialect, "numeric(10,2)", NULL, 0, "DECIMAL(10,2)"},
    {&mariadb_dialect, "numeric(3,-2)", NULL, 0, "DECIMAL(5,0)"},
    {&mariadb_dialect, "numeric(2,5)", NULL, 0, "DECIMAL(5,5)"},
    {&mariadb_dialect, "numeric", NULL, 0, "LONGTEXT" EXACT},
    {&mariadb_dialect, "text", NULL, 2, "VARCHAR(384)" EXACT},
    {&mariadb_dialect, "character varying(300)", NULL, 0, "LONGTEXT" EXACT},
    {&mariadb_dialect, "character varying(300)", NULL, 1, "VARCHAR(300)" EXACT},
    {&mariadb_dialect, "bytea", "blob", 3, "VARBINARY(1024)"},
    {&mariadb_dialect, "bigint", "int unsigned", 1, "int unsigned"},
    {&mariadb_dialect, "text", "enum('a')", 0, "enum('a')" EXACT},
    {&sqlite_dialect, "numeric(15,2)", NULL, 0, "NUMERIC(15,2)"},
    {&sqlite_dialect, "numeric(16,2)", NULL, 0, "TEXT"},
    {&cockroachdb_dialect, "integer", NULL, 0, "int4"},
    {&cockroachdb_dialect, "timestamp(3) with time zone", NULL, 0, "timestamp(3) with time zone"},
    {&cockroachdb_dialect, "json", NULL, 0, "text"},
    {&cockroachdb_dialect, "cidr[]", NULL, 0, "text"},
};

START_TEST(a_type_is_mapped_to_one_that_holds_it)
{
    struct table_def *table = table_of(types[_i].source, "text");
    table->columns->native_type = types[_i].native ? wc_strdup(types[_i].native) : NULL;
    struct wc_buf out = {0};
    dialect_put_type(types[_i].dialect, table->columns, types[_i].key_width, &out);
    ck_assert_str_eq(wc_buf_text(&out), types[_i].target);
    wc_buf_free(&out);
    table_def_free(table);
}
END_TEST

static const struct {
    const struct dialect *dialect;
    const char *type;
    struct wc_bytes value;
    const char *literal; /* NULL if it is refused */
} literals[] = {
    {&postgresql_dialect, "text", UNIT_BYTES("it's\\\n"), "E'it''s\\\\\\n'"},
    {&mysql_dialect, "text", UNIT_BYTES("'\0\032\\"), "'''\\0\\Z\\\\'"},
    {&sqlite_dialect, "text", UNIT_BYTES("a\0"), "(CAST(X'6100' AS TEXT))"},
    {&sqlite_dialect, "double precision", UNIT_BYTES("-1.25"), "-1.25000000000000000e+00"},
    {&sqlite_dialect, "real", UNIT_BYTES("0.100000001"), "1.00000000000000006e-01"},
    {&sqlite_dialect, "bytea", UNIT_BYTES("\\x0' OR '"), NULL},
    {&mysql_dialect, "integer", UNIT_BYTES("1 OR 1"), NULL},
    {&mysql_dialect, "numeric(5,0)", UNIT_BYTES("1e999999999999999999999"), NULL},
    {&mysql_dialect, "numeric(5,3)", UNIT_BYTES("-12.5e-2"), "-0.125"},
    {&mysql_dialect, "timestamp with time zone", UNIT_BYTES("2020-01-02T03:04:05.60Z"),
     "'2020-01-02 03:04:05.6'"},
    {&mysql_dialect, "timestamp with time zone", UNIT_BYTES("2020-01-02 03:04:05+00:30"), NULL},
    {&mysql_dialect, "time without time zone", UNIT_BYTES("03:04:05.1234567"), NULL},
};

START_TEST(a_value_is_spelled_exactly_or_refused)
{
    struct table_def *table = table_of(literals[_i].type, "text");
    struct wc_buf out = {0};
    struct wc_error err;
    enum wc_status status = dialect_put_value(literals[_i].dialect, table->columns, NULL,
                                              literals[_i].value, &out, &err);
    ck_assert_int_eq(status, literals[_i].literal ? WC_OK : WC_REJECTED);
    ck_assert_str_eq(wc_buf_text(&out), literals[_i].literal ? literals[_i].literal : "");
    wc_buf_free(&out);
    table_def_free(table);
}
END_TEST

static const struct {
    const char *types[2];
    const char *values[2];
    bool same;
} pairs[] = {
    {{"numeric", "numeric"}, {"1.50", "1.5"}, false},
    {{"numeric", "numeric(9,3)"}, {"1.5", "1.500"}, true},
    {{"numeric", "double precision"}, {"100000000000000000000", "1e+20"}, true},
    {{"bigint", "double precision"}, {"9007199254740993", "9.007199254740992e+15"}, false},
    {{"real", "real"}, {"0.100000001", "0.1"}, true},
    {{"real", "double precision"}, {"0.1", "0.10000000001"}, false},
    {{"boolean", "smallint"}, {"t", "1"}, true},
    {{"boolean", "smallint"}, {"t", "2"}, false},
    {{"text", "character varying(9)"}, {"a ", "a"}, false},
    {{"text", "character varying(9)"}, {"1.0", "1"}, false},
    {{"character(3)", "text"}, {"a  ", "a"}, true},
    {{"date", "timestamptz"}, {"0044-03-15 BC", "0044-03-15 00:00:00+00 BC"}, true},
    {{"date", "timestamptz"}, {"0044-03-15 BC", "0044-03-15 00:00:00+00"}, false},
    {{"json", "json"}, {"{ }", "{}"}, false},
    {{"json", "jsonb"},
     {"{\"b\":[{},1e1],\"\":{\"\\u0061\":0}}", "{\"\": {\"a\": 0}, \"b\": [{}, 10]}"},
     true},
    {{"json", "jsonb"}, {"[1,2]", "[2, 1]"}, false},
    {{"numeric[]", "numeric(3,1)[]"}, {"{1,NULL}", "{1.0,NULL}"}, true},
    {{"numeric[]", "numeric(3,1)[]"}, {"{1,10}", "{1.0,1.0}"}, false},
};

START_TEST(only_values_that_mean_the_same_compare_equal)
{
    struct table_def *table = table_of(pairs[_i].types[0], pairs[_i].types[1]);
    struct wc_buf forms[2] = {0};
    for (size_t side = 0; side < 2; side++)
        dialect_put_comparable(&table->columns[0], &table->columns[1], side == 1,
                               wc_bytes_of(pairs[_i].values[side]), &forms[side]);
    ck_assert_int_eq(wc_bytes_equal(wc_buf_bytes(&forms[0]), wc_buf_bytes(&forms[1])),
                     pairs[_i].same);
    wc_buf_free(&forms[0]);
    wc_buf_free(&forms[1]);
    table_def_free(table);
}
END_TEST

static const struct {
    const char *uri;
    const struct dialect *dialect;
} uris[] = {
    {NULL, &postgresql_dialect},
    {"dbname=mysql", &postgresql_dialect},
    {"cockroachdb://host/db", &postgresql_dialect}, /* until the server says what it is */
    {"mysql://host/db", &mysql_dialect},
    {"mariadb://host/db", &mysql_dialect},
    {"sqlite:file", &sqlite_dialect},
};

START_TEST(scheme_chooses_the_engine)
{
    ck_assert_ptr_eq(dialect_for_uri(uris[_i].uri), uris[_i].dialect);
}
END_TEST

UNIT_SUITE(dialect)
{
    UNIT_ADD_ROWS(a_type_is_mapped_to_one_that_holds_it, types);
    UNIT_ADD_ROWS(a_value_is_spelled_exactly_or_refused, literals);
    UNIT_ADD_ROWS(only_values_that_mean_the_same_compare_equal, pairs);
    UNIT_ADD_ROWS(scheme_chooses_the_engine, uris);
}
