#include "unit.h"

#include "source/changefeed/file.h"

static enum wc_status
describe(void *out, const struct envelope *envelope, struct wc_error *err)
{
    (void)err;
    wc_buf_printf(out, "%s %s ", envelope->stamp.text,
                  envelope->is_resolved ? "resolved" : envelope->topic);
    wc_buf_put(out, envelope->key.ptr, envelope->key.len);
    wc_buf_put(out, envelope->after.ptr, envelope->after.len);
    wc_buf_putc(out, ';');
    return WC_OK;
}

#define ROW(fields) "{\"payload\":[{" fields "}]}"

static const struct {
    const char *body;
    const char *read;
} sound_bodies[] = {
    {"", ""},
    {"{}", ""},
    {" { \"resolved\" : \"1.0\" }\n", "0000000000000000001.0000000000 resolved ;"},
    {"{\"length\":2,\"payload\":[{\"after\" : {\"a\": [1, {}]} ,\"key\":[ 1.10 ],\"topic\":\"t\","
     "\"updated\":\"1701102296662969433.0000000007\"} , {\"after\":null,\"key\":[\"]\"],"
     "\"topic\":\"\\u0075\",\"updated\":\"2.0\",\"mvcc_timestamp\":\"2.0\"}]}",
     "1701102296662969433.0000000007 t [ 1.10 ]{\"a\": [1, {}]};"
     "0000000000000000002.0000000000 u [\"]\"];"},
    {ROW("\"key\":[\"\\\\ud800\\ud83d\\udc18\"],\"updated\":\"1.0\""),
     "0000000000000000001.0000000000  [\"\\\\ud800\\ud83d\\udc18\"];"},
};

START_TEST(a_body_gives_its_rows_as_they_stand)
{
    struct wc_buf read = {0};
    struct wc_error err = {0};
    enum wc_status status =
        envelope_parse_body(wc_bytes_of(sound_bodies[_i].body), describe, &read, &err);
    ck_assert_msg(status == WC_OK, "%s", err.message);
    ck_assert_str_eq(wc_buf_text(&read), sound_bodies[_i].read);
    wc_buf_free(&read);
}
END_TEST

static const struct {
    const char *body;
    const char *message;
} bad_bodies[] = {
    {" ", "byte 1: not JSON (it ends too early)"},
    {"{\"payload\":[", "byte 12: not JSON (it ends too early)"},
    {"{} 1", "byte 4: not JSON"},
    {"{}{}", "byte 3: not JSON (parse error: trailing garbage)"},
    {"{\"length\":01}", "byte 11: not JSON"},
    {"[]", "a JSON object is expected, not []"},
    {"{\"a\xC0\x80\":1}", "byte 4: not UTF-8"},
    {"{\"\\ud83d!\":1}", "byte 3: \\ud83d is half of a character"},
    {"{\"\\udc18\":1}", "byte 3: \\udc18 is half of a character"},
    {"{\"rows\":[]}", "unknown field \"rows\""},
    {"{\"payload\":[],\"length\":1}", "\"length\" is 1, but the payload has 0"},
    {"{\"payload\":[],\"resolved\":\"1.0\"}", "\"resolved\" must be the only field"},
    {"{\"resolved\":1.0}", "\"resolved\" must be a string, not 1.0"},
    {"{\"resolved\":\"1.5\"}", "\"resolved\" is \"1.5\", not a timestamp"},
    {"{\"resolved\":\"-1.0\"}", "\"resolved\" is \"-1.0\", not a timestamp"},
    {"{\"resolved\":\"10000000000000000000.0\"}", "\"resolved\" is \"1000"},
    {"{\"payload\":[null]}", "row 1, at byte 13: a JSON object is expected, not null"},
    {ROW("\"after\":{}"), "row 1, at byte 13: the row has no \"updated\""},
    {ROW("\"after\":[]"), "row 1, at byte 13: \"after\" must be an object, not []"},
    {ROW("\"after\":{},\"after\":null"), "row 1, at byte 13: \"after\" is there twice"},
    {ROW("\"id\":1,\"__crdb__\":{}"), "row 1, at byte 13: unknown field \"id\""},
    {ROW("\"topic\":\"a\\u0000\""), "row 1, at byte 13: the topic \"a\\u0000\" is no table's"},
};

START_TEST(a_bad_body_is_refused_with_its_position)
{
    struct wc_buf read = {0};
    struct wc_error err = {0};
    ck_assert_int_eq(envelope_parse_body(wc_bytes_of(bad_bodies[_i].body), describe, &read, &err),
                     WC_CORRUPT);
    err.message[strlen(bad_bodies[_i].message)] = 0;
    ck_assert_str_eq(err.message, bad_bodies[_i].message);
    wc_buf_free(&read);
}
END_TEST

START_TEST(nesting_is_taken_up_to_the_limit)
{
    struct wc_buf json = {0};
    wc_buf_puts(&json, "{\"updated\":\"1.0\",\"key\":");
    for (int i = 0; i < 2 * (JSON_MOST_DEPTH - 1 + _i); i++)
        wc_buf_putc(&json, i < JSON_MOST_DEPTH - 1 + _i ? '[' : ']');
    wc_buf_putc(&json, '}');
    struct envelope envelope;
    struct wc_error err = {0};
    ck_assert_int_eq(envelope_parse(wc_buf_bytes(&json), &envelope, &err), _i ? WC_CORRUPT : WC_OK);
    ck_assert_str_eq(err.message,
                     _i ? "byte 223: JSON is nested deeper than the limit of 200 levels" : "");
    wc_buf_free(&json);
}
END_TEST

START_TEST(the_timestamp_before_borrows_across_the_dot)
{
    struct stamp stamp;
    ck_assert(stamp_parse(wc_bytes_of("100.0"), &stamp));
    stamp = stamp_before(stamp);
    ck_assert_str_eq(stamp.text, "0000000000000000099.9999999999");
    ck_assert(stamp_parse(wc_bytes_of("0.0"), &stamp));
    stamp = stamp_before(stamp);
    ck_assert_str_eq(stamp.text, "");
}
END_TEST

#define TIME "202004022058072107140000000000000"

static const struct {
    const char *name;
    enum wc_status status;
    struct file_name parsed;
} names[] = {
    {"2020-04-02/" TIME "-56087568dba1e6b8-1-72-00000000-a-b_c-1.ndjson",
     WC_OK,
     {FILE_ROWS, PACKED_NOT, 1, "a-b_c"}},
    {TIME "-5-1-72-0-t-1.ndjson.gz", WC_OK, {FILE_ROWS, PACKED_GZIP, 0, "t"}},
    {"2020-04-02/20/" TIME ".RESOLVED", WC_OK, {FILE_MARKER, PACKED_NOT, 2, ""}},
    {TIME "-5-1-72-0-t-1.ndjson123.tmp", WC_OK, {FILE_FOREIGN, PACKED_NOT, 0, ""}},
    {"README", WC_OK, {FILE_FOREIGN, PACKED_NOT, 0, ""}},
    {TIME "-5-1-72-0-t-1.csv", WC_CORRUPT, {0}},
    {TIME "-5-1-72-t-1.ndjson", WC_CORRUPT, {0}},
    {"rows.ndjson", WC_CORRUPT, {0}},
    {"1.RESOLVED", WC_CORRUPT, {0}},
};

START_TEST(a_files_name_tells_its_kind_and_table)
{
    struct file_name parsed;
    struct wc_error err;
    ck_assert_int_eq(file_name_parse(names[_i].name, &parsed, &err), names[_i].status);
    if (names[_i].status == WC_OK) {
        ck_assert_int_eq(parsed.kind, names[_i].parsed.kind);
        ck_assert_int_eq(parsed.packing, names[_i].parsed.packing);
        ck_assert_uint_eq(parsed.folders, names[_i].parsed.folders);
        ck_assert_str_eq(parsed.topic, names[_i].parsed.topic);
    }
}
END_TEST

UNIT_SUITE(envelope)
{
    UNIT_ADD_ROWS(a_body_gives_its_rows_as_they_stand, sound_bodies);
    UNIT_ADD_ROWS(a_bad_body_is_refused_with_its_position, bad_bodies);
    tcase_add_loop_test(tc, nesting_is_taken_up_to_the_limit, 0, 2);
    tcase_add_test(tc, the_timestamp_before_borrows_across_the_dot);
    UNIT_ADD_ROWS(a_files_name_tells_its_kind_and_table, names);
}
