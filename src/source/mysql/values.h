/* Prints the stored forms of decimals, times and JSON. What is malformed breaks the wire. */
#ifndef WALCAP_SOURCE_MYSQL_VALUES_H
#define WALCAP_SOURCE_MYSQL_VALUES_H

#include "wire.h"

/* scale is at most precision. */
void binlog_put_decimal(struct wire *wire, unsigned precision, unsigned scale, struct wc_buf *out);

/* As PostgreSQL prints a date, an interval, a timestamp and a timestamptz. scale is at most 6. */
void binlog_put_date(struct wire *wire, struct wc_buf *out);
void binlog_put_time(struct wire *wire, unsigned scale, struct wc_buf *out);
void binlog_put_datetime(struct wire *wire, unsigned scale, struct wc_buf *out);
void binlog_put_timestamp(struct wire *wire, unsigned scale, struct wc_buf *out);

/* The forms inside JSON, as MySQL prints them: fields, with microseconds in the low 24 bits. */
void binlog_put_packed_date(int64_t packed, struct wc_buf *out);
void binlog_put_packed_time(int64_t packed, struct wc_buf *out);
void binlog_put_packed_datetime(int64_t packed, struct wc_buf *out);

/* Prints MySQL's binary JSON as SELECT does, after applying a partial update's differences. */
WC_MUST_CHECK bool binlog_put_json(struct wc_bytes document, struct wc_bytes differences,
                                   struct wc_buf *out);

#endif
