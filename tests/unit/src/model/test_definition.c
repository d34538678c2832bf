#include "unit.h"

#include "model/table.h"

static const struct {
    const char *type;
    enum type_family family;
    int32_t precision;
    int32_t scale;
    uint32_t oid;
    const char *name;
    enum type_family element;
} spellings[] = {
    {"numeric(10,-2)", FAMILY_NUMERIC, 10, -2, 1700, "numeric", FAMILY_OTHER},
    {"varchar(7)", FAMILY_VARCHAR, 7, 0, 1043, "character varying", FAMILY_OTHER},
    {"timestamp(3) with time zone", FAMILY_TIMESTAMPTZ, 3, 0, 1184, "timestamp with time zone",
     FAMILY_OTHER},
    {"interval day to second(2)", FAMILY_INTERVAL, 2, 0, 1186, "interval", FAMILY_OTHER},
    {"bpchar", FAMILY_CHAR, -1, 0, 1042, "character", FAMILY_OTHER},
    {"\"char\"", FAMILY_OTHER, -1, 0, 18, "\"char\"", FAMILY_OTHER},
    {"numeric(4,1)[]", FAMILY_ARRAY, 4, 1, 1231, "numeric[]", FAMILY_NUMERIC},
    {"s.\"a(5)[]\"", FAMILY_OTHER, -1, 0, 0, "s.\"a(5)[]\"", FAMILY_OTHER},
};

static struct table_def *
table_of(const char *type)
{
    struct table_def *def = wc_alloc(sizeof *def);
    def->schema = wc_strdup("user");
    def->name = wc_strdup("a*");
    def->column_count = def->key_count = 1;
    def->key = wc_alloc(sizeof *def->key);
    def->columns = wc_alloc(sizeof *def->columns);
    def->columns->name = wc_strdup("name");
    def->columns->number = 3;
    def->columns->missing = wc_strdup("");
    def->identity = IDENTITY_FULL;
    column_def_set_type(def->columns, type);
    return def;
}

START_TEST(a_spelling_is_read)
{
    struct table_def *def = table_of(spellings[_i].type);
    const struct column_def *column = def->columns;
    ck_assert_int_eq(column->family, spellings[_i].family);
    ck_assert_int_eq(column->precision, spellings[_i].precision);
    ck_assert_int_eq(column->scale, spellings[_i].scale);
    ck_assert_uint_eq(column->type_oid, spellings[_i].oid);
    ck_assert_str_eq(column->type_name, spellings[_i].name);
    ck_assert_int_eq(column->element.family, spellings[_i].element);
    table_def_free(def);
}
END_TEST

START_TEST(a_definition_survives_being_a_shape)
{
    struct table_def *def = table_of(spellings[_i].type);
    struct table *table = table_from_def(def);
    struct table_def *again = table_def_from_shape(&table->shape, NULL);
    ck_assert(table_def_equal(def, again));
    ck_assert_str_eq(table->shape.quoted_name, "\"user\".\"a*\"");
    ck_assert_str_eq(table->shape.pattern, "user.a\\*");
    ck_assert_str_eq(table->shape.columns->quoted_name, "name");
    again->columns->not_null = true;
    ck_assert(!table_def_equal(def, again));
    table_def_free(again);
    table_release(table);
    table_def_free(def);
}
END_TEST

START_TEST(bytes_that_are_cut_short_are_no_definition)
{
    struct table_def *def = table_of("integer[]");
    struct wc_buf packed = {0};
    table_def_pack(def, &packed);
    for (size_t len = 0; len < packed.len; len++)
        ck_assert_ptr_null(table_def_unpack((struct wc_bytes){packed.ptr, len}));
    wc_buf_free(&packed);
    table_def_free(def);
}
END_TEST

UNIT_SUITE(definition)
{
    UNIT_ADD_ROWS(a_spelling_is_read, spellings);
    UNIT_ADD_ROWS(a_definition_survives_being_a_shape, spellings);
    tcase_add_test(tc, bytes_that_are_cut_short_are_no_definition);
}
