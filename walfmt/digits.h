/* Writes digits into room that the caller has reserved. Each function returns the new end. */
#ifndef WALFMT_DIGITS_H
#define WALFMT_DIGITS_H

#include "walfmt/base.h"

enum { WF_MAX_INT_TEXT = 20 };

extern const char wf_digit_pairs[201];
extern const uint64_t wf_powers_of_ten[20];

static inline uint8_t *
wf_write_2_digits(uint8_t *at, uint32_t value)
{
    memcpy(at, wf_digit_pairs + (size_t)value * 2, 2);
    return at + 2;
}

static inline uint8_t *
wf_write_4_digits(uint8_t *at, uint32_t value)
{
    return wf_write_2_digits(wf_write_2_digits(at, value / 100), value % 100);
}

static inline uint8_t *
wf_write_uint(uint8_t *at, uint64_t value)
{
    /* 1233 / 4096 is just under log10(2). */
    unsigned guess = (unsigned)(64 - __builtin_clzll(value | 1)) * 1233 >> 12;
    uint8_t *end = at + guess + ((value | 1) >= wf_powers_of_ten[guess]);

    uint8_t *next = end;
    for (; value >= 10000; value /= 10000) {
        next -= 4;
        wf_write_4_digits(next, (uint32_t)(value % 10000));
    }
    uint32_t rest = (uint32_t)value;
    if (rest >= 100) {
        wf_write_2_digits(next - 2, rest % 100);
        rest /= 100;
    }
    if (rest >= 10)
        wf_write_2_digits(at, rest);
    else
        *at = (uint8_t)('0' + rest);
    return end;
}

static inline uint64_t
wf_magnitude(int64_t value)
{
    return value < 0 ? 0 - (uint64_t)value : (uint64_t)value;
}

static inline uint8_t *
wf_write_int(uint8_t *at, int64_t value)
{
    *at = '-';
    return wf_write_uint(at + (value < 0), wf_magnitude(value));
}

/* ten is 'a' or 'A'. Arithmetic instead of a table, so that compilers vectorize it. */
static inline uint8_t *
wf_write_hex(uint8_t *restrict at, const uint8_t *restrict bytes, size_t len, char ten)
{
    for (size_t i = 0; i < len; i++) {
        uint8_t high = bytes[i] >> 4;
        uint8_t low = bytes[i] & 15;
        at[i * 2] = (uint8_t)(high + (high < 10 ? '0' : ten - 10));
        at[i * 2 + 1] = (uint8_t)(low + (low < 10 ? '0' : ten - 10));
    }
    return at + len * 2;
}

#endif
