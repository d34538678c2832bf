#include "unit.h"

#include "base/position.h"

enum { MB = 1 << 20 };

static const struct {
    uint64_t lsn;
    uint32_t segment_size;
    const char *name;
} positions[] = {
    {0xFA00EF70, 16 * MB, "0000000A00000000000000FA, 61296"},
    {0x100000000, 16 * MB, "0000000A0000000100000000, 0"},
    {0x2FFFFFFFF, MB, "0000000A0000000200000FFF, 1048575"},
    {0xFFFFFFFFC0000008, 1024 * MB, "0000000AFFFFFFFF00000003, 8"},
};

START_TEST(both_spellings_read_back)
{
    uint64_t lsn = positions[_i].lsn;
    uint32_t size = positions[_i].segment_size;
    struct position_text name = position_name(10, lsn, size);
    ck_assert_str_eq(name.text, positions[_i].name);

    uint64_t parsed = 0;
    ck_assert(position_parse(name.text, size, &parsed));
    ck_assert_uint_eq(parsed, lsn);
    parsed = 0;
    ck_assert(position_parse(lsn_name(lsn).text, size, &parsed));
    ck_assert_uint_eq(parsed, lsn);
}
END_TEST

static const char *const not_positions[] = {
    "",
    "0/",
    "/1",
    "0/1 ",
    "0x1/1",
    "-1/1",
    "0/123456789",
    "0000000100000000000000FA",
    "0000000100000000000000FA,",
    "0000000100000000000000FA, -1",
    "0000000100000000000000FA, 16777216",
    "0000000100000000000000FA, 99999999999999999999999",
    "000000010000000000000100, 0",
};

START_TEST(other_text_is_refused)
{
    uint64_t lsn;
    ck_assert(!position_parse(not_positions[_i], 16 * MB, &lsn));
}
END_TEST

UNIT_SUITE(position)
{
    UNIT_ADD_ROWS(both_spellings_read_back, positions);
    UNIT_ADD_ROWS(other_text_is_refused, not_positions);
}
