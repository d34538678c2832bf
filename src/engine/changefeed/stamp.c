#include "stamp.h"

#include <stdlib.h>

enum { NANOS_LEN = 19, LOGICAL_LEN = 10 };

static const int64_t UNIX_TO_PG_MICROS = INT64_C(946684800000000);

bool
stamp_parse(struct wc_bytes text, struct stamp *out)
{
    const uint8_t *dot = text.len ? memchr(text.ptr, '.', text.len) : NULL;
    if (!dot)
        return false;
    size_t nanos_len = (size_t)(dot - text.ptr);
    struct wc_bytes logical = wc_bytes_after(text, nanos_len + 1);
    /* A counter with fewer digits could be a fraction or a count. Only 0 means the same as both. */
    if (nanos_len == 0 || nanos_len > NANOS_LEN ||
        (logical.len != LOGICAL_LEN && !wc_bytes_equal(logical, wc_bytes_of("0"))))
        return false;
    for (size_t i = 0; i < text.len; i++)
        if (i != nanos_len && (text.ptr[i] < '0' || text.ptr[i] > '9'))
            return false;
    *out = (struct stamp){"0000000000000000000.0000000000"};
    memcpy(out->text + NANOS_LEN - nanos_len, text.ptr, text.len);
    return true;
}

struct stamp
stamp_from(const char *text)
{
    struct stamp stamp = {{0}};
    memcpy(stamp.text, text, strnlen(text, STAMP_LEN));
    return stamp;
}

struct stamp
stamp_before(struct stamp stamp)
{
    for (int i = STAMP_LEN - 1; i >= 0; i--) {
        if (stamp.text[i] == '0') {
            stamp.text[i] = '9';
        } else if (stamp.text[i] != '.') {
            stamp.text[i]--;
            return stamp;
        }
    }
    return stamp_from("");
}

struct stamp
stamp_after(struct stamp stamp)
{
    struct stamp after = stamp;
    for (int i = STAMP_LEN - 1; i >= 0; i--) {
        if (after.text[i] == '9') {
            after.text[i] = '0';
        } else if (after.text[i] != '.') {
            after.text[i]++;
            return after;
        }
    }
    return stamp;
}

struct transaction
stamp_transaction(struct stamp stamp)
{
    uint64_t nanos = strtoull(stamp.text, NULL, 10);
    uint64_t lsn = nanos + strtoull(stamp.text + NANOS_LEN + 1, NULL, 10);
    return (struct transaction){.xid = (uint32_t)(lsn % UINT32_MAX) + 1,
                                .lsn = lsn,
                                .time = (int64_t)(nanos / 1000) - UNIX_TO_PG_MICROS};
}
