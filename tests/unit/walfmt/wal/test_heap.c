#include "../fixture.h"
#include "unit.h"

#include "walfmt/heap.h"

#define TUPLE "\0\0\0\0\30\0"
#define DELETE(flags) ZEROS_4 "\1\0\0" flags
#define UPDATE(flags) DELETE(flags) ZEROS_4 "\2\0"

static const struct {
    uint8_t rmgr;
    uint8_t info;
    struct wc_bytes main;
    struct wc_bytes data; /* NULL for no block */
    const char *message;
} bad_records[] = {
    {WF_RM_HEAP, 0x00, UNIT_BYTES("\1\0"), UNIT_BYTES(TUPLE),
     "heap insert at 0/1000028: need 3 bytes, have 2"},
    {WF_RM_HEAP, 0x00, UNIT_BYTES("\1\0\10"), {0}, "heap insert at 0/1000028: it names no page"},
    {WF_RM_HEAP, 0x00, UNIT_BYTES("\1\0\10"), UNIT_BYTES(""),
     "heap insert at 0/1000028: its tuple is cut short"},
    {WF_RM_HEAP, 0x10, UNIT_BYTES(DELETE("\4") "ab"), UNIT_BYTES(""),
     "heap delete at 0/1000028: its old tuple is cut short"},
    {WF_RM_HEAP, 0x20, UNIT_BYTES(DELETE("\0")), UNIT_BYTES(TUPLE),
     "heap update at 0/1000028: need 14 bytes, have 8"},
    {WF_RM_HEAP, 0x40, UNIT_BYTES(UPDATE("\x14")), UNIT_BYTES(TUPLE),
     "heap update at 0/1000028: its old tuple is cut short"},
    {WF_RM_HEAP, 0x40, UNIT_BYTES(UPDATE("\x30")), UNIT_BYTES("\3\0" TUPLE),
     "heap update at 0/1000028: its prefix or suffix is out of place"},
    {WF_RM_HEAP, 0x40, UNIT_BYTES(UPDATE("\x60")), UNIT_BYTES("\3\0"),
     "heap update at 0/1000028: its prefix or suffix is out of place"},
    {WF_RM_HEAP, 0x50, UNIT_BYTES("\1"), UNIT_BYTES(""),
     "heap confirm at 0/1000028: need 2 bytes, have 1"},
    {WF_RM_HEAP2, 0x50, UNIT_BYTES("\10\0\2\0\1\0"), UNIT_BYTES("\1\0" TUPLE),
     "heap multi-insert at 0/1000028: need 8 bytes, have 6"},
    {WF_RM_HEAP2, 0xD0, UNIT_BYTES("\10\0\2\0"), UNIT_BYTES("\1\0" TUPLE),
     "heap multi-insert at 0/1000028: it has fewer rows than it says"},
    {WF_RM_HEAP2, 0xD0, UNIT_BYTES("\10\0\1\0"), UNIT_BYTES("\2\0" TUPLE),
     "heap multi-insert at 0/1000028: its rows do not add up to its length"},
};

START_TEST(malformed_record_names_its_lsn)
{
    struct wf_record record =
        fixture_record(bad_records[_i].rmgr, bad_records[_i].info, bad_records[_i].main);
    record.blocks[0].data = bad_records[_i].data;
    record.block_count = bad_records[_i].data.ptr != NULL;
    struct wf_heap heap;
    struct wc_error err = {0};

    ck_assert_int_eq(wf_heap_parse(&record, &heap, &err), WC_CORRUPT);
    ck_assert_str_eq(err.message, bad_records[_i].message);
}
END_TEST

START_TEST(truncate_with_too_few_relations_is_refused)
{
    struct wc_bytes data = UNIT_BYTES(ZEROS_4 "\2\0\0\0" ZEROS_8);
    struct wf_record record = fixture_record(WF_RM_HEAP, 0x30, data);
    struct wf_truncate truncate;
    struct wc_error err = {0};

    ck_assert_int_eq(wf_truncate_parse(&record, &truncate, &err), WC_CORRUPT);
    ck_assert_str_eq(err.message, "heap truncate at 0/1000028: need 20 bytes, have 16");
}
END_TEST

UNIT_SUITE(heap)
{
    UNIT_ADD_ROWS(malformed_record_names_its_lsn, bad_records);
    tcase_add_test(tc, truncate_with_too_few_relations_is_refused);
}
