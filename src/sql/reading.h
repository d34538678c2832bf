/* Takes apart the text of numbers, times and JSON, without losing a digit. */
#ifndef WALCAP_SQL_READING_H
#define WALCAP_SQL_READING_H

#include "walfmt/buf.h"

/* The value is the digits times ten to the exponent. Zero has none. */
struct decimal {
    bool negative;
    struct wc_bytes digits; /* from the first to the last that is not 0; may hold a point */
    long count;
    long exponent;
};

/* False for NaN, the infinities and all else that is not digits. */
bool decimal_parse(struct wc_bytes text, struct decimal *out);

/* Without an exponent, or zeros that say nothing. */
void decimal_put(const struct decimal *decimal, struct wc_buf *out);
bool decimal_to_integer(const struct decimal *decimal, int64_t *out);

/* The nearest float or double. Uses the room after scratch's end, as the next two do. */
double float_parse(struct wc_bytes text, bool is_single, struct wc_buf *scratch);

/* Whether that prints as the same number again. */
bool float_keeps(struct wc_bytes text, bool is_single, struct wc_buf *scratch);

/* Appends the shortest text that reads as the same float. text must not be inside out. */
void float_put_shortest(struct wc_bytes text, bool is_single, struct wc_buf *out);

/* A date, a time or both, as PostgreSQL or RFC 3339 writes them. Missing parts are empty. */
struct moment {
    struct wc_bytes date;
    struct wc_bytes clock;    /* up to the seconds; MySQL's may be negative or past 24 hours */
    struct wc_bytes fraction; /* its digits, without trailing zeros */
    bool off_utc;
    bool bc;
};

bool moment_parse(struct wc_bytes text, struct moment *out);
bool moment_is_midnight(const struct moment *moment);

/* Without the zone, and without a time that is midnight of a date. */
void moment_put(const struct moment *moment, struct wc_buf *out);

/* Unquotes an array's next element into out, and passes over NULLs. False at the end. */
bool array_take_element(struct wc_bytes *rest, struct wc_buf *out);

/* What would be lost of a JSON text by a type that stores its meaning. */
struct json_traits {
    bool repeats_key;
    bool has_long_number;    /* neither a 64-bit integer, nor short enough for any double parser */
    bool has_inexact_number; /* a long one that no double prints as */
};

/* Appends one spelling for all texts that mean the same. False, adding nothing, if not JSON. */
bool json_put_canonical(struct wc_bytes text, struct json_traits *traits, struct wc_buf *out);

#endif
