#include <stdlib.h>

#include "model/definition_json.h"
#include "source/kafka/event.h"
#include "unit.h"

#define STAMP "\"xid\":7,\"lsn\":\"1/A\",\"time\":\"2000-01-01T00:00:01.25Z\",\"seq\":3,"
#define IN_TABLE STAMP "\"schema\":\"s\",\"table\":\"t\""
#define INSERT "{\"op\":\"insert\"," IN_TABLE

static void
assert_member(const struct member *member, const char *name, enum wf_datum_form form,
              const char *text)
{
    ck_assert(wc_bytes_equal(member->name, wc_bytes_of(name)));
    ck_assert_int_eq(member->value.form, form);
    ck_assert(wc_bytes_equal(member->value.bytes, wc_bytes_of(text)));
}

START_TEST(values_keep_their_text)
{
    static const char text[] =
        "{\"op\":\"update\"," IN_TABLE ",\"key\":{\"id\":1},\"later\":[{\"new\":1}],\"new\":{"
        "\"n\":12345678901234567890.10,\"a\\n\":\"\\u00e9\\\"\",\"b\":false,\"z\":null},"
        "\"unchanged\":[\"big\"]}";
    struct event_parser *parser = event_parser_new();
    const struct event *event;
    struct wc_error err;
    ck_assert_int_eq(event_read(parser, wc_bytes_of(text), &event, &err), WC_OK);
    ck_assert_int_eq(event->op, CHANGE_UPDATE);
    ck_assert_uint_eq(event->transaction.lsn, 0x10000000A);
    ck_assert_int_eq(event->transaction.time, 1250000);
    ck_assert_uint_eq(event->seq, 3);
    ck_assert_uint_eq(event->key.count, 1);
    ck_assert_uint_eq(event->row.count, 5);
    assert_member(&event->row.items[0], "n", WF_TEXT, "12345678901234567890.10");
    assert_member(&event->row.items[1], "a\n", WF_TEXT, "\u00e9\"");
    assert_member(&event->row.items[2], "b", WF_TEXT, "f");
    assert_member(&event->row.items[3], "z", WF_NULL, "");
    assert_member(&event->row.items[4], "big", WF_EXTERNAL, "");
    event_parser_free(parser);
}
END_TEST

static const struct {
    const char *text;
    const char *message;
} malformed[] = {
    {"", "it is not one JSON object, at byte 0"},
    {"[]", "it is not one JSON object"},
    {"{\"op\":\"message\"}{}", "it is not one JSON object"},
    {"{\"op\":\"message\"}\"x", "it is not one JSON object, at byte 18"},
    {"{\"op\":\"message\"", "it is not one JSON object, at byte 15"},
    {"{}", "it lacks \"op\""},
    {"{\"op\":\"begin\"}", "its \"op\" is not one that walcap writes"},
    {"{\"xid\":4294967296}", "its \"xid\" is not one that walcap writes"},
    {"{\"seq\":-1}", "its \"seq\" is not one that walcap writes"},
    {"{\"lsn\":7}", "its \"lsn\" is not one that walcap writes"},
    {"{\"time\":\"2026-13-01T00:00:00Z\"}", "its \"time\" is not one that walcap writes"},
    {"{\"table\":\"a\\u0000b\"}", "its \"table\" is not one that walcap writes"},
    {INSERT "}", "it lacks \"new\""},
    {INSERT ",\"new\":{},\"new\":{}}", "its \"new\" comes twice"},
    {INSERT ",\"new\":{\"a\":[]}}", "its \"new\" holds a value of the wrong kind"},
    {"{\"x\":[[[[[[[[[[[[[[[[[", "it is nested deeper than 16"},
    {"{\"op\":\"schema\"," IN_TABLE "}", "it lacks \"definitions\""},
    {"{\"op\":\"schema\"," IN_TABLE ",\"definitions\":[null,{\"schema\":\"s\",\"table\":\"t\","
     "\"oid\":1,\"identity\":0,\"key\":[0]}]}",
     "a definition's \"key\" is missing or wrong"},
};

START_TEST(malformed_messages_are_refused)
{
    struct event_parser *parser = event_parser_new();
    const struct event *event;
    struct wc_error err;
    ck_assert_int_eq(event_read(parser, wc_bytes_of(malformed[_i].text), &event, &err), WC_CORRUPT);
    ck_assert_str_eq(err.message, malformed[_i].message);
    ck_assert_int_eq(event_read(parser, wc_bytes_of(INSERT ",\"new\":{}}"), &event, &err), WC_OK);
    event_parser_free(parser);
}
END_TEST

START_TEST(too_many_columns_are_refused)
{
    struct wc_buf text = {0};
    wc_buf_puts(&text, INSERT ",\"new\":{");
    for (size_t i = 0; i <= EVENT_MOST_COLUMNS; i++)
        wc_buf_puts(&text, "\"a\":1,");
    struct event_parser *parser = event_parser_new();
    const struct event *event;
    struct wc_error err;
    ck_assert_int_eq(event_read(parser, wc_buf_bytes(&text), &event, &err), WC_CORRUPT);
    ck_assert_str_eq(err.message, "its \"new\" has more than 4096 columns");
    event_parser_free(parser);
    wc_buf_free(&text);
}
END_TEST

START_TEST(a_definition_reads_back)
{
    struct table_def *def = wc_alloc(sizeof *def);
    *def = (struct table_def){.schema = wc_strdup("s"), .name = wc_strdup("t\"")};
    def->column_count = 2;
    def->columns = wc_alloc(2 * sizeof *def->columns);
    def->columns[0] = (struct column_def){.name = wc_strdup("a"), .number = 1, .not_null = true};
    def->columns[1] = (struct column_def){.name = wc_strdup("b"), .missing = wc_strdup("{}")};
    column_def_set_type(&def->columns[0], "numeric(10,2)");
    column_def_set_type(&def->columns[1], "character varying(5)[]");
    def->key_count = 1;
    def->key = wc_alloc(sizeof *def->key);
    def->key_is_unique = true;

    struct wc_buf text = {0};
    struct table_def *read;
    struct wc_error err;
    table_def_put_json(def, &text);
    yajl_val tree = yajl_tree_parse(wc_buf_text(&text), NULL, 0);
    ck_assert_int_eq(table_def_from_json(tree, &read, &err), WC_OK);
    ck_assert(table_def_equal(def, read));
    yajl_tree_free(tree);
    wc_buf_free(&text);
    table_def_free(def);
    table_def_free(read);
}
END_TEST

UNIT_SUITE(kafka_event)
{
    tcase_add_test(tc, values_keep_their_text);
    UNIT_ADD_ROWS(malformed_messages_are_refused, malformed);
    tcase_add_test(tc, too_many_columns_are_refused);
    tcase_add_test(tc, a_definition_reads_back);
}
