#include "unit.h"

#include <stdio.h>

#include "source/pglogical/pgoutput.h"

#define OID "\0\0\x40\0"
#define LSN_1 "\0\0\0\0\0\0\0\1"
#define LSN_2 "\0\0\0\0\0\0\0\2"

static const struct {
    struct wc_bytes bytes;
    const char *kind;
    const char *fault;
} malformed[] = {
    {UNIT_BYTES(""), "0x00", "it is cut short, at byte 0 of 0"},
    {UNIT_BYTES("S" OID), "'S'", "protocol 1 has no such kind, at byte 1 of 5"},
    {UNIT_BYTES("B" LSN_1 LSN_1 "\0\0"), "'B'", "it is cut short, at byte 17 of 19"},
    {UNIT_BYTES("B" LSN_1 LSN_1 "\0\0\0\0"), "'B'", "its xid is 0, at byte 21 of 21"},
    {UNIT_BYTES("B" LSN_1 LSN_1 OID "!"), "'B'", "more follows its end, at byte 21 of 22"},
    {UNIT_BYTES("C\1" LSN_1 LSN_2 LSN_1), "'C'", "its flags are unknown, at byte 2 of 26"},
    {UNIT_BYTES("C\0" LSN_2 LSN_1 LSN_1), "'C'",
     "its record ends before it starts, at byte 18 of 26"},
    {UNIT_BYTES("R" OID "public"), "'R'", "it is cut short, at byte 5 of 11"},
    {UNIT_BYTES("R" OID "\0\0d\0\0"), "'R'", "it lacks an OID or a name, at byte 7 of 10"},
    {UNIT_BYTES("R" OID "\0t\0x\0\0"), "'R'", "its replica identity is unknown, at byte 9 of 11"},
    {UNIT_BYTES("R" OID "\0t\0d\0\1\0\0" OID OID), "'R'",
     "a column lacks a name or a type, at byte 21 of 21"},
    {UNIT_BYTES("I" OID "K\0\0"), "'I'", "it lacks the new row, at byte 6 of 8"},
    {UNIT_BYTES("I" OID "N\xff\xff"), "'I'",
     "it has more columns than a table can, at byte 8 of 8"},
    {UNIT_BYTES("I" OID "N\0\1t\xff\xff\xff\xff"), "'I'", "it is cut short, at byte 13 of 13"},
    {UNIT_BYTES("I" OID "N\0\1b"), "'I'", "a value is not text, NULL or unchanged, at byte 9 of 9"},
    {UNIT_BYTES("U" OID "K\0\1nN\0\0"), "'U'", "its two rows differ in length, at byte 12 of 12"},
    {UNIT_BYTES("D" OID "N\0\0"), "'D'", "it lacks the old row, at byte 6 of 8"},
    {UNIT_BYTES("T\0\0\0\0\0"), "'T'", "it names no table, at byte 6 of 6"},
    {UNIT_BYTES("T\0\0\0\1\4" OID), "'T'", "its options are unknown, at byte 6 of 10"},
    {UNIT_BYTES("T\xff\xff\xff\xff\0" OID), "'T'", "it is cut short, at byte 6 of 10"},
    {UNIT_BYTES("M\1" LSN_1 "p\0\0\0\0\2x"), "'M'", "it is cut short, at byte 16 of 17"},
};

START_TEST(malformed_message_is_refused_with_its_position)
{
    static struct pgoutput_message message;
    struct wc_error err;
    char expected[200];
    ck_assert_int_eq(pgoutput_parse(malformed[_i].bytes, 0x1000028, &message, &err), WC_CORRUPT);
    snprintf(expected, sizeof expected, "malformed pgoutput message %s at 0/1000028: %s",
             malformed[_i].kind, malformed[_i].fault);
    *strchr(err.message, ';') = '\0';
    ck_assert_str_eq(err.message, expected);
}
END_TEST

UNIT_SUITE(pgoutput)
{
    UNIT_ADD_ROWS(malformed_message_is_refused_with_its_position, malformed);
}
