#include "../../../unit.h"
#include "source/mysql/gtid.h"

#define A "3e11fa47-71ca-11e1-9e33-c80aa9429562"
#define B "ffffffff-0000-0000-0000-000000000001"

static const struct {
    enum vendor vendor;
    const char *text;
    const char *printed; /* NULL if it is refused */
} sets[] = {
    {VENDOR_MYSQL, "", "none"},
    {VENDOR_MYSQL, B ":7,\n" A ":5-9:1-3:4:11", A ":1-9:11," B ":7"},
    {VENDOR_MYSQL, A ":Tag:2:1," A ":3:b:1-2", A ":3:b:1-2:tag:1-2"},
    {VENDOR_MYSQL, A ":2:4:6:1-5", A ":1-6"},
    {VENDOR_MYSQL, A, NULL},
    {VENDOR_MYSQL, A ":0", NULL},
    {VENDOR_MYSQL, A ":5-4", NULL},
    {VENDOR_MYSQL, A ":1,", NULL},
    {VENDOR_MYSQL, A ":99999999999999999999", NULL},
    {VENDOR_MYSQL, "0-1-5", NULL},
    {VENDOR_MARIADB, "none", "none"},
    {VENDOR_MARIADB, "256-2-9, 1-4294967295-17", "1-4294967295-17,256-2-9"},
    {VENDOR_MARIADB, "0-1-5,0-2-6", NULL},
    {VENDOR_MARIADB, "0-1", NULL},
    {VENDOR_MARIADB, "4294967296-1-1", NULL},
};

START_TEST(a_set_is_printed_in_order_or_refused)
{
    struct gtid_set set = {.vendor = sets[_i].vendor};
    struct wc_buf text = {0};
    ck_assert_int_eq(gtid_set_parse(&set, wc_bytes_of(sets[_i].text)), sets[_i].printed != NULL);
    gtid_set_put(&set, &text);
    if (sets[_i].printed)
        ck_assert_str_eq(wc_buf_text(&text), sets[_i].printed);
    wc_buf_free(&text);
    gtid_set_free(&set);
}
END_TEST

static const struct {
    const char *set;
    const char *part;
    enum vendor vendor;
    bool covers;
} coverings[] = {
    {A ":1-9," B ":3", A ":2-9", VENDOR_MYSQL, true},
    {A ":1-4:6-9", A ":2-9", VENDOR_MYSQL, false},
    {A ":1-9", A ":tag:1", VENDOR_MYSQL, false},
    {"0-2-9,1-1-1", "0-1-8", VENDOR_MARIADB, true},
    {"0-1-9", "0-1-8,1-1-1", VENDOR_MARIADB, false},
};

START_TEST(a_set_covers_only_what_it_has_whole)
{
    struct gtid_set set = {.vendor = coverings[_i].vendor};
    struct gtid_set part = set;
    ck_assert(gtid_set_parse(&set, wc_bytes_of(coverings[_i].set)));
    ck_assert(gtid_set_parse(&part, wc_bytes_of(coverings[_i].part)));
    ck_assert_int_eq(gtid_set_covers(&set, &part), coverings[_i].covers);
    gtid_set_free(&set);
    gtid_set_free(&part);
}
END_TEST

UNIT_SUITE(gtid)
{
    UNIT_ADD_ROWS(a_set_is_printed_in_order_or_refused, sets);
    UNIT_ADD_ROWS(a_set_covers_only_what_it_has_whole, coverings);
}
