#include "unit.h"

#include "walfmt/value.h"

static const struct {
    const char *positive;
    const char *negative;
    const char *minus_123456; /* NULL when the samples are refused */
} locales[] = {
    {"$12,345,678,901,234,567.89", "-$12,345,678,901,234,567.89", "-$1,234.56"},
    {"12.345.678.901.234.567,89 €", "-12.345.678.901.234.567,89 €", "-1.234,56 €"},
    {"￥1,234,567,890,123,456,789", "￥-1,234,567,890,123,456,789", "￥-123,456"},
    {"K 1,234,567,890,123,456.789", "(K 1,234,567,890,123,456.789)", "(K 123.456)"},
    {"$12,345,678,901,234,567.88", "-$12,345,678,901,234,567.88", NULL},
    {"1234567890123456789", "-1234567890123456789", NULL},
    {"", "", NULL},
};

START_TEST(format_is_learnt_from_two_samples)
{
    struct wf_money_format format;
    bool learnt = wf_money_format_learn(locales[_i].positive, locales[_i].negative, &format);
    ck_assert_int_eq(learnt, locales[_i].minus_123456 != NULL);

    struct wc_error err = {0};
    struct wf_printer printer = {.money = learnt ? &format : NULL, .err = &err};
    struct wf_type type = {.name = "money", .decoder = wf_decoder_find("cash_out", 8)};
    int64_t amount = -123456;
    struct wc_buf out = {0};
    ck_assert_int_eq(wf_value_print(&printer, &type, (struct wc_bytes){(void *)&amount, 8}, &out),
                     learnt ? WC_OK : WC_UNSUPPORTED);
    if (learnt)
        ck_assert_str_eq(wc_buf_text(&out), locales[_i].minus_123456);
    else
        ck_assert_str_eq(err.message, "the server's format for money is not known");
    wc_buf_free(&out);
}
END_TEST

UNIT_SUITE(money)
{
    UNIT_ADD_ROWS(format_is_learnt_from_two_samples, locales);
}
