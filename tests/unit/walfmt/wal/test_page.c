#include "unit.h"

#include "walfmt/page.h"

enum { UNUSED, NORMAL, REDIRECT, DEAD };

static const struct {
    uint32_t state;
    uint32_t offset;
    uint32_t len;
    uint16_t slot;
    size_t tuple_len;
    const char *message;
} pointers[] = {
    {NORMAL, 8160, 32, 1, 14, ""},
    {NORMAL, 8160, 32, 0, 0, ""},
    {NORMAL, 8160, 32, 2, 0, ""},
    {UNUSED, 0, 0, 1, 0, ""},
    {REDIRECT, 2, 0, 1, 0, ""},
    {DEAD, 8160, 32, 1, 0, ""},
    {NORMAL, 8160, 33, 1, 0, "line pointer 1 has 33 bytes at offset 8160"},
    {NORMAL, 8160, 22, 1, 0, "line pointer 1 has 22 bytes at offset 8160"},
};

START_TEST(only_a_sound_and_normal_pointer_gives_a_tuple)
{
    uint8_t page[WF_PAGE_SIZE] = {1, 0, 0, 0, 2, [12] = 28};
    uint32_t pointer = pointers[_i].offset | pointers[_i].state << 15 | pointers[_i].len << 17;
    memcpy(page + 24, &pointer, sizeof pointer);
    memcpy(page + 28, &pointer, sizeof pointer); /* in the free space */
    struct wc_bytes tuple;
    struct wc_error err = {0};

    ck_assert_uint_eq(wf_page_lsn(page), 0x100000002);
    ck_assert_int_eq(wf_page_tuple(page, pointers[_i].slot, &tuple, &err),
                     *pointers[_i].message ? WC_CORRUPT : WC_OK);
    ck_assert_str_eq(err.message, pointers[_i].message);
    ck_assert_uint_eq(tuple.len, pointers[_i].tuple_len);
}
END_TEST

UNIT_SUITE(page)
{
    UNIT_ADD_ROWS(only_a_sound_and_normal_pointer_gives_a_tuple, pointers);
}
