#include "unit.h"

#include "walfmt/json.h"

#include <stdlib.h>

static void (*const paths[])(struct wc_buf *, struct wc_bytes) = {wf_json_put_string,
                                                                  wf_json_put_string_portable};

static void
put_expected(struct wc_buf *out, struct wc_bytes text)
{
    static const char special[] = "\b\f\n\r\t\"\\";
    wc_buf_putc(out, '"');
    for (size_t i = 0; i < text.len; i++) {
        const char *found = text.ptr[i] ? strchr(special, text.ptr[i]) : NULL;
        if (found)
            wc_buf_printf(out, "\\%c", "bfnrt\"\\"[found - special]);
        else if (text.ptr[i] < ' ')
            wc_buf_printf(out, "\\u%04x", text.ptr[i]);
        else
            wc_buf_putc(out, (char)text.ptr[i]);
    }
    wc_buf_putc(out, '"');
}

static void
check_text(int path, struct wc_bytes text)
{
    struct wc_buf ours = {0};
    struct wc_buf expected = {0};
    paths[path](&ours, text);
    put_expected(&expected, text);
    if (ours.len != expected.len || memcmp(ours.ptr, expected.ptr, ours.len) != 0)
        ck_abort_msg("%.200s is not %.200s", wc_buf_text(&ours), wc_buf_text(&expected));
    wc_buf_free(&ours);
    wc_buf_free(&expected);
}

START_TEST(each_byte_is_right_in_each_place)
{
    enum { LEN = 45 };
    uint8_t text[LEN];
    for (size_t at = 0; at < LEN; at++) {
        memset(text, 'a', LEN);
        for (int byte = 0; byte < 256; byte++) {
            text[at] = (uint8_t)byte;
            check_text(_i, (struct wc_bytes){text, LEN});
        }
    }
}
END_TEST

START_TEST(random_text_of_each_length_is_right)
{
    static const size_t long_lengths[] = {4095, 4096, 4097, 8192, 8209};
    srandom(1);
    for (size_t round = 0; round < 5000; round++) {
        size_t len = round < 100 ? long_lengths[round % ARRAY_LEN(long_lengths)] : round % 100;
        long rarity = 1 << random() % 7;
        uint8_t *text = wc_alloc(len);
        for (size_t i = 0; i < len; i++)
            text[i] =
                (uint8_t)(random() % rarity ? ']' + random() % 160 : "\1\n\"\\"[random() % 4]);
        check_text(_i, (struct wc_bytes){text, len});
        free(text);
    }
}
END_TEST

UNIT_SUITE(json_string)
{
    UNIT_ADD_ROWS(each_byte_is_right_in_each_place, paths);
    UNIT_ADD_ROWS(random_text_of_each_length_is_right, paths);
}
