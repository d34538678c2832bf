#include "unit.h"

#include "base/json_writer.h"
#include "base/printable.h"

static const struct {
    const char *text;
    const char *line;
    const char *json;
} texts[] = {
    {"", "", "\"\""},
    {"caf\u00E9 \U0001F600", "caf\u00E9 \U0001F600", "\"caf\u00E9 \U0001F600\""},
    {"a\n\"b\"\033[2J", "a \"b\" [2J", "\"a\\n\\\"b\\\"\\u001b[2J\""},
    {"caf\xE9", "caf?", "\"caf?\""},
    {"cut \xE2\x82", "cut ??", "\"cut ??\""},
    {"long \xC0\xAF", "long ??", "\"long ??\""},
    {"half \xED\xA0\x80", "half ???", "\"half ???\""},
    {"<\xC2\x9B>", "< >", "\"<\xC2\x9B>\""},
};

START_TEST(text_becomes_one_valid_line)
{
    struct wc_buf out = {0};
    printable_put_line(&out, texts[_i].text);
    ck_assert_str_eq(wc_buf_text(&out), texts[_i].line);
    out.len = 0;
    json_string(&out, NULL, texts[_i].text);
    ck_assert_str_eq(wc_buf_text(&out), texts[_i].json);
    wc_buf_free(&out);
}
END_TEST

UNIT_SUITE(printable)
{
    UNIT_ADD_ROWS(text_becomes_one_valid_line, texts);
}
