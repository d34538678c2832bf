#include "format/message.h"
#include "unit.h"

START_TEST(null_and_empty_stay_apart)
{
    struct encoder encoder = {0};
    struct wc_buf out = {0};
    struct wc_error err;
    struct message sent = {.topic = wc_bytes_of("t"), .key = wc_bytes_of(""), .table = "s.t"};
    struct message taken;
    encoder.printer.err = &err;
    ck_assert_int_eq(message_put(&encoder, &sent, &out), WC_OK);
    struct wc_bytes framed = wc_buf_bytes(&out);
    message_take(&framed, &taken);
    ck_assert_uint_eq(framed.len, 0);
    ck_assert(wc_bytes_equal(taken.topic, sent.topic));
    ck_assert_ptr_nonnull(taken.key.ptr);
    ck_assert_ptr_null(taken.value.ptr);
    ck_assert_str_eq(taken.table, "s.t");
    wc_buf_free(&out);
}
END_TEST

static const char *const topics[][2] = {
    {"Item-1.x_y", "walcap.s.Item-1.x_y"},
    {"a b/@[`{", "walcap.s.a_b_____"},
    {"\u00e9\u20ac\U0001F600z", "walcap.s.____z"},
};

START_TEST(a_topic_has_only_what_kafka_allows)
{
    struct wc_buf out = {0};
    message_put_topic(&(struct format_choice){0},
                      &(struct shape){.utf8_schema = "s", .utf8_name = topics[_i][0]}, &out);
    ck_assert_str_eq(wc_buf_text(&out), topics[_i][1]);
    wc_buf_free(&out);
}
END_TEST

UNIT_SUITE(kafka_message)
{
    tcase_add_test(tc, null_and_empty_stay_apart);
    UNIT_ADD_ROWS(a_topic_has_only_what_kafka_allows, topics);
}
