#include "unit.h"

#include "engine/changefeed/values.h"

static const struct {
    enum type_family family;
    bool of_array;
    const char *json;
    const char *text;
} values[] = {
    {FAMILY_INT8, false, "9223372036854775807", "9223372036854775807"},
    {FAMILY_INT2, false, "true", "1"},
    {FAMILY_NUMERIC, false, "0.100000000000000000000000000010", "0.100000000000000000000000000010"},
    {FAMILY_NUMERIC, false, "1E+3", "1000"},
    {FAMILY_NUMERIC, false, "-1.20E-7", "-0.000000120"},
    {FAMILY_NUMERIC, false, "12.345e1", "123.45"},
    {FAMILY_NUMERIC, false, "0.05e2", "5"},
    {FAMILY_NUMERIC, false, "12e-2", "0.12"},
    {FAMILY_NUMERIC, false, "0E-3", "0.000"},
    {FAMILY_NUMERIC, false, "0E+3", "0"},
    {FAMILY_NUMERIC, false, "1e99999999999", "1e99999999999"},
    {FAMILY_FLOAT8, false, "1e+21", "1e+21"},
    {FAMILY_FLOAT8, false, "\"NaN\"", "NaN"},
    {FAMILY_BOOL, false, "false", "f"},
    {FAMILY_TEXT, false, "\"a\\n\\ud83d\\udc18\"", "a\n\xF0\x9F\x90\x98"},
    {FAMILY_TEXT, false, "[1, \"a\"]", "[1, \"a\"]"},
    {FAMILY_BYTEA, false, "\"\\\\x00ff\"", "\\x00ff"},
    {FAMILY_BYTEA, false, "\"a\\u0000\"", "\\x6100"},
    {FAMILY_JSONB, false, "\"a\\n\"", "\"a\\n\""},
    {FAMILY_JSONB, false, "{\"a\": 1.10}", "{\"a\": 1.10}"},
    {FAMILY_JSONB, false, "{\"__crdb_json_null__\": true}", "null"},
    {FAMILY_TIMESTAMP, false, "\"2019-01-02T03:04:05.5\"", "2019-01-02 03:04:05.5"},
    {FAMILY_TIMESTAMP, false, "\"2019-01-02T03:04:05Z\"", "2019-01-02 03:04:05"},
    {FAMILY_TIMESTAMPTZ, false, "\"2019-01-02T03:04:05Z\"", "2019-01-02 03:04:05+00"},
    {FAMILY_TIMESTAMPTZ, false, "\"infinity\"", "infinity"},
    {FAMILY_INT4, true, "[]", "{}"},
    {FAMILY_INT4, true, "[[1, null], [3, 4]]", "{{1,NULL},{3,4}}"},
    {FAMILY_TEXT, true, "[\"\", \"null\", \"a,b\", \"q\\\"\\\\\", \"x\"]",
     "{\"\",\"null\",\"a,b\",\"q\\\"\\\\\",x}"},
    {FAMILY_BYTEA, true, "[\"\\\\x01\"]", "{\"\\\\x01\"}"},
    {FAMILY_JSONB, true, "[[1], \"a\"]", "{[1],\"\\\"a\\\"\"}"},
};

struct converting {
    struct column_def column;
    struct wc_buf text;
};

static enum wc_status
convert(void *context, const struct json_member *value, struct wc_error *err)
{
    struct converting *converting = context;
    return changefeed_value_put(&converting->column, value, &converting->text, err);
}

START_TEST(a_value_becomes_its_columns_text)
{
    struct converting converting = {
        .column = {.family = values[_i].of_array ? FAMILY_ARRAY : values[_i].family,
                   .element.family = values[_i].family}};
    struct wc_buf json = {0};
    struct wc_error err;
    wc_buf_printf(&json, "[%s]", values[_i].json);
    ck_assert_int_eq(json_each(wc_buf_bytes(&json), JSON_ARRAY, convert, &converting, &err), WC_OK);
    ck_assert_str_eq(wc_buf_text(&converting.text), values[_i].text);
    wc_buf_free(&converting.text);
    wc_buf_free(&json);
}
END_TEST

UNIT_SUITE(changefeed_values)
{
    UNIT_ADD_ROWS(a_value_becomes_its_columns_text, values);
}
