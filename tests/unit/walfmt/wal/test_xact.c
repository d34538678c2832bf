#include "../fixture.h"
#include "unit.h"

#include "walfmt/xact.h"

#define TIME "\5\0\0\0" ZEROS_4
#define AT "transaction record at 0/1000028: "

static const struct {
    uint8_t info;
    struct wc_bytes main;
    const char *message;
} bad_records[] = {
    {0x00, UNIT_BYTES(ZEROS_4), AT "need 8 bytes, have 4"},
    {0x80, UNIT_BYTES(TIME), AT "need 12 bytes, have 8"},
    {0x80, UNIT_BYTES(TIME "\1\0\0\0"), AT "need 20 bytes, have 12"},
    {0x80, UNIT_BYTES(TIME "\x20\0\0\0" ZEROS_8), AT "need 28 bytes, have 20"},
    {0xA0, UNIT_BYTES(TIME "\2\0\0\0\xFF\xFF\xFF\xFF"), AT "need 17179869196 bytes, have 16"},
    {0x30, UNIT_BYTES(TIME), AT "it names no prepared transaction"},
    {0xB0, UNIT_BYTES(TIME "\x10\1\0\0\1\0\0\0" ZEROS_8 ZEROS_4), AT "need 32 bytes, have 28"},
    {0x10, UNIT_BYTES(ZEROS_8), AT "need 72 bytes, have 8"},
};

START_TEST(malformed_record_names_its_lsn)
{
    struct wf_record record =
        fixture_record(WF_RM_XACT, bad_records[_i].info, bad_records[_i].main);
    struct wf_xact xact;
    struct wc_error err = {0};

    ck_assert_int_eq(wf_xact_parse(&record, &xact, &err), WC_CORRUPT);
    ck_assert_str_eq(err.message, bad_records[_i].message);
}
END_TEST

START_TEST(origin_is_found_behind_the_other_parts)
{
    struct wc_bytes data =
        UNIT_BYTES(TIME "\x24\0\0\0\1\0\0\0" ZEROS_8 ZEROS_4 ZEROS_8 "\7\0\0\0" ZEROS_4);
    struct wf_record record = fixture_record(WF_RM_XACT, 0x80, data);
    struct wf_xact xact;
    struct wc_error err = {0};

    ck_assert_int_eq(wf_xact_parse(&record, &xact, &err), WC_OK);
    ck_assert_int_eq(xact.time, 5);
    ck_assert_int_eq(xact.origin_time, 7);
}
END_TEST

START_TEST(xids_compare_across_wraparound)
{
    ck_assert(wf_xid_precedes(UINT32_MAX, 3));
    ck_assert(!wf_xid_precedes(3, UINT32_MAX));
    ck_assert(!wf_xid_precedes(3, 3));
}
END_TEST

UNIT_SUITE(xact)
{
    UNIT_ADD_ROWS(malformed_record_names_its_lsn, bad_records);
    tcase_add_test(tc, origin_is_found_behind_the_other_parts);
    tcase_add_test(tc, xids_compare_across_wraparound);
}
