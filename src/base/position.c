#include "position.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "walfmt/reader.h"

static const char HEX_DIGITS[] = "0123456789ABCDEFabcdef";

struct position_text
segment_name(uint32_t timeline, uint64_t lsn, uint32_t segment_size)
{
    struct position_text name;
    snprintf(name.text, sizeof name.text, "%08" PRIX32 "%08" PRIX32 "%08" PRIX32, timeline,
             (uint32_t)(lsn >> 32), (uint32_t)lsn / segment_size);
    return name;
}

struct position_text
position_name(uint32_t timeline, uint64_t lsn, uint32_t segment_size)
{
    struct position_text name = segment_name(timeline, lsn, segment_size);
    snprintf(name.text + SEGMENT_NAME_LEN, sizeof name.text - SEGMENT_NAME_LEN, ", %" PRIu32,
             (uint32_t)lsn % segment_size);
    return name;
}

struct position_text
lsn_name(uint64_t lsn)
{
    struct position_text name;
    snprintf(name.text, sizeof name.text, LSN_FMT, LSN_ARGS(lsn));
    return name;
}

/* The caller has checked that text starts with len hex digits, 8 at most. */
static uint64_t
hex_field(const char *text, size_t len)
{
    char field[9] = {0};
    memcpy(field, text, len);
    return strtoul(field, NULL, 16);
}

bool
lsn_parse(const char *text, uint64_t *lsn)
{
    size_t high_len = strspn(text, HEX_DIGITS);
    if (high_len < 1 || high_len > 8 || text[high_len] != '/')
        return false;
    const char *low = text + high_len + 1;
    size_t low_len = strspn(low, HEX_DIGITS);
    if (low_len < 1 || low_len > 8 || low[low_len] != '\0')
        return false;
    *lsn = hex_field(text, high_len) << 32 | hex_field(low, low_len);
    return true;
}

bool
segment_name_parse(const char *text, uint32_t segment_size, uint32_t *timeline, uint64_t *lsn)
{
    if (strspn(text, HEX_DIGITS) != SEGMENT_NAME_LEN)
        return false;
    uint64_t low = hex_field(text + 16, 8) * segment_size;
    if (low > UINT32_MAX)
        return false;
    *timeline = (uint32_t)hex_field(text, 8);
    *lsn = hex_field(text + 8, 8) << 32 | low;
    return true;
}

bool
position_parse(const char *text, uint32_t segment_size, uint64_t *lsn)
{
    uint32_t timeline;
    uint64_t start;
    if (!segment_name_parse(text, segment_size, &timeline, &start))
        return lsn_parse(text, lsn);
    if (text[SEGMENT_NAME_LEN] != ',')
        return false;

    const char *digits = text + SEGMENT_NAME_LEN + 1;
    digits += strspn(digits, " ");
    size_t len = strspn(digits, "0123456789");
    uint64_t offset = strtoull(digits, NULL, 10);
    if (len == 0 || digits[len] != '\0' || offset >= segment_size)
        return false;
    *lsn = start + offset;
    return true;
}

struct number_text
number_text(int64_t number)
{
    struct number_text out;
    snprintf(out.text, sizeof out.text, "%" PRId64, number);
    return out;
}

uint64_t
lsn_before_page_header(uint64_t lsn, uint32_t segment_size)
{
    if (lsn % segment_size == WF_LONG_HEADER_SIZE)
        return lsn - WF_LONG_HEADER_SIZE;
    return lsn % WF_PAGE_SIZE == WF_PAGE_HEADER_SIZE ? lsn - WF_PAGE_HEADER_SIZE : lsn;
}
