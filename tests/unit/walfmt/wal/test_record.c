#include "../fixture.h"
#include "unit.h"

#define HEADER ZEROS_8 ZEROS_8 ZEROS_8
#define BLOCK_7 "\1\0\0\0\2\0\0\0\3\0\0\0\7\0\0\0"
#define BAD_BLOCK "record at 0/1000028: a block reference is malformed"
#define BAD_SUM "record at 0/1000028: its parts do not add up to its length"

static const struct {
    struct wc_bytes bytes;
    const char *message;
} bad_records[] = {
    {UNIT_BYTES(ZEROS_8), "record at 0/1000028: it is shorter than its header"},
    {UNIT_BYTES(HEADER "\41"), "record at 0/1000028: a sub-header has an unknown id"},
    {UNIT_BYTES(HEADER "\xFE\1\0"), "record at 0/1000028: a sub-header is cut short"},
    {UNIT_BYTES(HEADER "\xFF\2a"), BAD_SUM},
    {UNIT_BYTES(HEADER "\xFF\2abc"), BAD_SUM},
    {UNIT_BYTES(HEADER "\0\x20\2\0" BLOCK_7 "a"), BAD_SUM},
    {UNIT_BYTES(HEADER "\0\0\0\0" ZEROS_8), BAD_BLOCK},
    {UNIT_BYTES(HEADER "\0\x20\0\0" BLOCK_7), BAD_BLOCK},                  /* flag, no data */
    {UNIT_BYTES(HEADER "\0\x80\0\0" ZEROS_4), BAD_BLOCK},                  /* same file as none */
    {UNIT_BYTES(HEADER "\1\0\0\0" BLOCK_7 "\1\0\0\0" BLOCK_7), BAD_BLOCK}, /* an id twice */
    {UNIT_BYTES(HEADER "\0\x10\0\0\1\x20\0\0\0" BLOCK_7), BAD_BLOCK},      /* image too long */
    {UNIT_BYTES(HEADER "\0\x10\0\0\1\0\2\0\1" BLOCK_7 "a"), BAD_BLOCK},    /* hole past the end */
    {UNIT_BYTES(HEADER "\0\x10\0\0\1\0\1\0\5\0\x20" BLOCK_7 "a"), BAD_BLOCK},
};

START_TEST(malformed_record_names_its_lsn)
{
    struct wf_record record = fixture_record(0, 0, (struct wc_bytes){0});
    struct wc_error err = {0};
    ck_assert_int_eq(wf_record_parse(bad_records[_i].bytes, &record, &err), WC_CORRUPT);
    ck_assert_str_eq(err.message, bad_records[_i].message);
}
END_TEST

START_TEST(blocks_are_found_by_id_and_only_in_the_main_fork)
{
    struct wc_bytes bytes =
        UNIT_BYTES(HEADER "\0\x20\1\0" BLOCK_7 "\1\x82\0\0" ZEROS_4 "\3\xC0\0\0\11\0\0\0"
                          "\xFD\1\0\xFC" ZEROS_4 "\xFF\1dm");
    struct wf_record record = fixture_record(0, 0, (struct wc_bytes){0});
    struct wc_error err = {0};

    ck_assert_int_eq(wf_record_parse(bytes, &record, &err), WC_OK);
    ck_assert_int_eq(wf_record_block(&record, 0)->data.ptr[0], 'd');
    ck_assert_ptr_null(wf_record_block(&record, 1));
    ck_assert_ptr_null(wf_record_block(&record, 2));
    ck_assert_uint_eq(wf_record_block(&record, 3)->file.number, 3);
    ck_assert_uint_eq(wf_record_block(&record, 3)->number, 9);
    ck_assert_int_eq(record.main.ptr[0], 'm');
}
END_TEST

/* "ab", a hole, "c". */
static const struct {
    int version;
    uint8_t info;
    struct wc_bytes image;
} images[] = {
    {140000, 0x05, UNIT_BYTES("abc")},
    {140000, 0x03, UNIT_BYTES("\0abc")},
    {150000, 0x03, UNIT_BYTES("abc")},
    {150000, 0x05, UNIT_BYTES("\0abc")},
    {150000, 0x09, UNIT_BYTES("\060abc")},
    {150000, 0x11, UNIT_BYTES("\x28\xB5\x2F\xFD\x20\3\x19\0\0abc")},
};

START_TEST(image_bits_mean_what_the_version_says)
{
    struct wf_record record = {.lsn = 0x28, .version = wf_version_by_number(images[_i].version)};
    struct wf_block block = {
        .image_info = images[_i].info,
        .hole_offset = 2,
        .hole_length = WF_PAGE_SIZE - 3,
        .image = images[_i].image,
    };
    const uint8_t expected[WF_PAGE_SIZE] = {'a', 'b', [WF_PAGE_SIZE - 1] = 'c'};
    uint8_t page[WF_PAGE_SIZE];
    struct wc_error err = {0};

    memset(page, 0xFF, sizeof page);
    ck_assert_int_eq(wf_block_restore(&record, &block, page, &err), WC_OK);
    ck_assert(memcmp(page, expected, sizeof page) == 0);
    if (block.image.len-- > 3) {
        ck_assert_int_eq(wf_block_restore(&record, &block, page, &err), WC_CORRUPT);
        ck_assert_str_eq(err.message, "record at 0/28: a page image does not decompress");
    }
}
END_TEST

UNIT_SUITE(record)
{
    UNIT_ADD_ROWS(malformed_record_names_its_lsn, bad_records);
    tcase_add_test(tc, blocks_are_found_by_id_and_only_in_the_main_fork);
    UNIT_ADD_ROWS(image_bits_mean_what_the_version_says, images);
}
