/* Dates, times and intervals. Days and microseconds count from 2000; extremes are infinities. */
#include "decoder.h"

#define SECOND INT64_C(1000000)
#define DAY (86400 * SECOND)

enum { MAX_TEXT = 128, UNIX_TIME_OF_2000 = 946684800 };

static inline uint8_t *
write_text(uint8_t *at, const char *text)
{
    return mempcpy(at, text, strlen(text));
}

static enum wc_status
put_infinity(struct wc_buf *out, bool negative)
{
    wc_buf_puts(out, negative ? "-infinity" : "infinity");
    return WC_OK;
}

/* Years start in March here, so the leap day is last. The calendar repeats every 400 years. */
static inline uint8_t *
write_date(uint8_t *at, int64_t days, bool *before_christ)
{
    enum { ERA_DAYS = 146097, DAYS_BEFORE_MARCH = 60, ERAS_BACK = 15000 };
    uint64_t since = (uint64_t)(days - DAYS_BEFORE_MARCH + (int64_t)ERAS_BACK * ERA_DAYS);
    uint64_t century = (since * 4 + 3) / ERA_DAYS;
    uint32_t quarter_days = (uint32_t)((since * 4 + 3) % ERA_DAYS) | 3;
    uint32_t day_of_year = quarter_days % 1461 / 4;
    uint32_t from_march = (day_of_year * 5 + 2) / 153;
    uint32_t day = day_of_year - (from_march * 153 + 2) / 5 + 1;
    bool next_year = from_march >= 10;
    int64_t year =
        (int64_t)century * 100 + quarter_days / 1461 + next_year + 2000 - (int64_t)ERAS_BACK * 400;

    *before_christ = year <= 0;
    if (year <= 0)
        year = 1 - year;
    at = year < 10000 ? wf_write_4_digits(at, (uint32_t)year) : wf_write_uint(at, (uint64_t)year);
    *at++ = '-';
    at = wf_write_2_digits(at, next_year ? from_march - 9 : from_march + 3);
    *at++ = '-';
    return wf_write_2_digits(at, day);
}

static inline uint8_t *
write_seconds(uint8_t *at, uint64_t seconds)
{
    uint64_t hours = seconds / 3600;
    uint32_t rest = (uint32_t)(seconds % 3600);
    at = hours < 100 ? wf_write_2_digits(at, (uint32_t)hours) : wf_write_uint(at, hours);
    *at++ = ':';
    at = wf_write_2_digits(at, rest / 60);
    *at++ = ':';
    return wf_write_2_digits(at, rest % 60);
}

static inline uint8_t *
write_fraction(uint8_t *at, uint32_t micros)
{
    *at++ = '.';
    return wf_write_4_digits(wf_write_2_digits(at, micros / 10000), micros % 10000);
}

static inline uint8_t *
write_time(uint8_t *at, uint64_t micros)
{
    at = write_seconds(at, micros / SECOND);
    if (micros % SECOND != 0) {
        at = write_fraction(at, (uint32_t)(micros % SECOND));
        while (at[-1] == '0')
            at--;
    }
    return at;
}

/* Returns the days, and leaves the time of day in *micros. */
static inline int64_t
split_days(int64_t *micros)
{
    int64_t days = *micros / DAY;
    *micros %= DAY;
    if (*micros >= 0)
        return days;
    *micros += DAY;
    return days - 1;
}

static inline enum wc_status
put_timestamp(struct wc_buf *out, int64_t micros, const char *zone)
{
    if (WC_UNLIKELY(micros == INT64_MIN || micros == INT64_MAX))
        return put_infinity(out, micros < 0);

    bool before_christ;
    uint8_t *at = write_date(wc_buf_reserve(out, MAX_TEXT), split_days(&micros), &before_christ);
    *at++ = ' ';
    at = write_text(write_time(at, (uint64_t)micros), zone);
    wc_buf_end_at(out, before_christ ? write_text(at, " BC") : at);
    return WC_OK;
}

void
wf_timestamptz_print(int64_t micros, struct wc_buf *out)
{
    put_timestamp(out, micros, "+00");
}

void
wf_rfc3339_print(int64_t micros, struct wc_buf *out)
{
    bool before_christ;
    uint8_t *at = write_date(wc_buf_reserve(out, MAX_TEXT), split_days(&micros), &before_christ);
    *at++ = 'T';
    at = write_seconds(at, (uint64_t)(micros / SECOND));
    at = write_fraction(at, (uint32_t)(micros % SECOND));
    *at++ = 'Z';
    wc_buf_end_at(out, at);
}

WF_PRINT_FN(print_timestamp)
{
    return put_timestamp(out, (int64_t)wc_load_u64(value.ptr), "");
}

WF_PRINT_FN(print_timestamptz)
{
    return put_timestamp(out, (int64_t)wc_load_u64(value.ptr), "+00");
}

WF_PRINT_FN(print_date)
{
    int32_t days = (int32_t)wc_load_u32(value.ptr);
    if (WC_UNLIKELY(days == INT32_MIN || days == INT32_MAX))
        return put_infinity(out, days < 0);

    bool before_christ;
    uint8_t *at = write_date(wc_buf_reserve(out, MAX_TEXT), days, &before_christ);
    wc_buf_end_at(out, before_christ ? write_text(at, " BC") : at);
    return WC_OK;
}

/* Some releases let '23:59:60.5' in, so a time may be just past the day's end. */
WF_PRINT_FN(print_time)
{
    uint64_t micros = wc_load_u64(value.ptr);
    if (micros > DAY + SECOND)
        return wf_malformed(printer, type, "not a time of day");
    wc_buf_end_at(out, write_time(wc_buf_reserve(out, MAX_TEXT), micros));
    return WC_OK;
}

/* A time, then i32 seconds west of UTC. */
WF_PRINT_FN(print_timetz)
{
    WC_TRY(print_time(printer, type, value, out));

    int32_t west = (int32_t)wc_load_u32(value.ptr + 8);
    uint8_t *at = wc_buf_reserve(out, MAX_TEXT);
    *at++ = west > 0 ? '-' : '+';
    at = write_seconds(at, wf_magnitude(west));
    if (west % 60 == 0)
        at -= strlen(west % 3600 == 0 ? ":00:00" : ":00");
    wc_buf_end_at(out, at);
    return WC_OK;
}

struct span {
    int32_t counts[3]; /* years, months, days */
    int64_t micros;
};

/* A positive part shows its sign when it follows a negative one. */
static enum wc_status
put_span(struct wc_buf *out, struct span span)
{
    static const char *const units[] = {" year", " mon", " day"};
    uint8_t *start = wc_buf_reserve(out, MAX_TEXT);
    uint8_t *at = start;
    bool after_negative = false;

    for (size_t i = 0; i < ARRAY_LEN(units); i++) {
        int32_t count = span.counts[i];
        if (count == 0)
            continue;
        if (after_negative && count > 0)
            *at++ = '+';
        at = write_text(wf_write_int(at, count), units[i]);
        at = write_text(at, count == 1 ? " " : "s ");
        after_negative = count < 0;
    }
    if (span.micros == 0 && at > start) {
        wc_buf_end_at(out, at - 1);
        return WC_OK;
    }
    if (span.micros < 0 || after_negative)
        *at++ = span.micros < 0 ? '-' : '+';
    wc_buf_end_at(out, write_time(at, wf_magnitude(span.micros)));
    return WC_OK;
}

/* i64 microseconds, i32 days, i32 months. */
WF_PRINT_FN(print_interval)
{
    int64_t micros = (int64_t)wc_load_u64(value.ptr);
    int32_t days = (int32_t)wc_load_u32(value.ptr + 8);
    int32_t months = (int32_t)wc_load_u32(value.ptr + 12);
    if (printer->version->number >= 170000 && days == months &&
        ((micros == INT64_MIN && days == INT32_MIN) || (micros == INT64_MAX && days == INT32_MAX)))
        return put_infinity(out, micros < 0);
    return put_span(out, (struct span){{months / 12, months % 12, days}, micros});
}

/* This and the next two existed through 11. An abstime is i32 seconds since 1970. */
WF_PRINT_FN(print_abstime)
{
    enum { INVALID = INT32_MAX - 1, NO_END = INT32_MAX - 3 };
    int64_t seconds = (int32_t)wc_load_u32(value.ptr);
    if (seconds == INVALID) {
        wc_buf_puts(out, "invalid");
        return WC_OK;
    }
    if (seconds == NO_END || seconds == INT32_MIN)
        return put_infinity(out, seconds < 0);
    return put_timestamp(out, (seconds - UNIX_TIME_OF_2000) * SECOND, "+00");
}

/* i32 seconds, with years of 365.25 days and months of 30. */
WF_PRINT_FN(print_reltime)
{
    static const int32_t unit_seconds[] = {31557600, 2592000, 86400};
    int32_t seconds = (int32_t)wc_load_u32(value.ptr);
    struct span span;
    for (size_t i = 0; i < ARRAY_LEN(unit_seconds); i++) {
        span.counts[i] = seconds / unit_seconds[i];
        seconds %= unit_seconds[i];
    }
    span.micros = seconds * SECOND;
    return put_span(out, span);
}

/* i32 that is 0 when it is not valid, then two abstimes. */
WF_PRINT_FN(print_tinterval)
{
    wc_buf_puts(out, "[\"");
    if (wc_load_u32(value.ptr) == 0) {
        wc_buf_puts(out, "Undefined Range");
    } else {
        WC_TRY(print_abstime(printer, type, wc_bytes_after(value, 4), out));
        wc_buf_puts(out, "\" \"");
        WC_TRY(print_abstime(printer, type, wc_bytes_after(value, 8), out));
    }
    wc_buf_puts(out, "\"]");
    return WC_OK;
}

const struct wf_decoder wf_datetime_decoders[] = {
    {"timestamp_out", print_timestamp, 8, WF_TEXT_SIMPLE, false},
    {"timestamptz_out", print_timestamptz, 8, WF_TEXT_SIMPLE, false},
    {"date_out", print_date, 4, WF_TEXT_SIMPLE, false},
    {"time_out", print_time, 8, WF_TEXT_SIMPLE, false},
    {"timetz_out", print_timetz, 12, WF_TEXT_SIMPLE, false},
    {"interval_out", print_interval, 16, WF_TEXT_SIMPLE, false},
    {"abstimeout", print_abstime, 4, WF_TEXT_SIMPLE, false},
    {"reltimeout", print_reltime, 4, WF_TEXT_SIMPLE, false},
    {"tintervalout", print_tinterval, 12, WF_TEXT_ANY, false},
    {0},
};
