#include "../fixture.h"
#include "unit.h"

#include "walfmt/control.h"

#define SOME_FILE ZEROS_8 "\3\0\0\0"

static const struct {
    uint8_t rmgr;
    uint8_t info;
    struct wc_bytes main;
    const char *message;
} bad_records[] = {
    {WF_RM_XLOG, 0x10, UNIT_BYTES(ZEROS_8), "checkpoint at 0/1000028: need 28 bytes, have 8"},
    {WF_RM_XLOG, 0x60, UNIT_BYTES(ZEROS_8), "parameter change at 0/1000028: need 24 bytes, have 8"},
    {WF_RM_XLOG, 0x80, UNIT_BYTES(""),
     "full_page_writes change at 0/1000028: need 1 bytes, have 0"},
    {WF_RM_STANDBY, 0x10, UNIT_BYTES(ZEROS_8),
     "running transactions at 0/1000028: need 20 bytes, have 8"},
    {WF_RM_SMGR, 0x10, UNIT_BYTES(SOME_FILE), "file creation at 0/1000028: need 16 bytes, have 12"},
    {WF_RM_SMGR, 0x20, UNIT_BYTES(ZEROS_8), "file truncation at 0/1000028: need 16 bytes, have 8"},
    {WF_RM_RELMAP, 0x00, UNIT_BYTES(ZEROS_8 ZEROS_8 "\1\0\0\0"),
     "relation map at 0/1000028: need 28 bytes, have 20"},
    {WF_RM_MESSAGE, 0x00, UNIT_BYTES(ZEROS_8 "\2\0\0\0" ZEROS_4 ZEROS_8 "p\0extra"),
     "logical message at 0/1000028: its parts do not add up to its length"},
};

START_TEST(malformed_record_names_its_lsn)
{
    struct wf_record record =
        fixture_record(bad_records[_i].rmgr, bad_records[_i].info, bad_records[_i].main);
    struct wf_control control;
    struct wc_error err = {0};

    ck_assert_int_eq(wf_control_parse(&record, &control, &err), WC_CORRUPT);
    ck_assert_str_eq(err.message, bad_records[_i].message);
}
END_TEST

static const struct {
    uint8_t info;
    enum wf_control_op op;
    struct wc_bytes main;
} file_records[] = {
    {0x11, WF_FILE_CREATE, UNIT_BYTES(SOME_FILE ZEROS_4)},
    {0x11, WF_CONTROL_OTHER, UNIT_BYTES(SOME_FILE "\3\0\0\0")}, /* an unlogged table's */
    {0x21, WF_FILE_EMPTIED, UNIT_BYTES(ZEROS_4 SOME_FILE)},
    {0x21, WF_FILE_EMPTIED, UNIT_BYTES(ZEROS_4 SOME_FILE "\7\0\0\0")},
    {0x21, WF_CONTROL_OTHER, UNIT_BYTES("\1\0\0\0" SOME_FILE "\7\0\0\0")},
    {0x21, WF_CONTROL_OTHER, UNIT_BYTES(ZEROS_4 SOME_FILE "\2\0\0\0")}, /* the visibility map */
};

START_TEST(only_the_main_fork_counts)
{
    struct wf_record record =
        fixture_record(WF_RM_SMGR, file_records[_i].info, file_records[_i].main);
    struct wf_control control;
    struct wc_error err = {0};

    ck_assert_int_eq(wf_control_parse(&record, &control, &err), WC_OK);
    ck_assert_int_eq(control.op, file_records[_i].op);
    ck_assert_uint_eq(control.file.number, 3);
}
END_TEST

UNIT_SUITE(control)
{
    UNIT_ADD_ROWS(malformed_record_names_its_lsn, bad_records);
    UNIT_ADD_ROWS(only_the_main_fork_counts, file_records);
}
