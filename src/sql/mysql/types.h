/*
 * The one mapping from the types of MySQL and MariaDB to PostgreSQL's, so that the binlog, the copy
 * and verify give the same text for a value. It needs no connection.
 */
#ifndef WALCAP_SQL_MYSQL_TYPES_H
#define WALCAP_SQL_MYSQL_TYPES_H

#include "model/definition.h"

/* Sets native_type, type, family, precision and scale from information_schema's COLUMN_TYPE. */
void mysql_column_set_type(struct column_def *column, const char *column_type);

/* Appends what to select so that no digit of the column is lost. */
void mysql_select_expression(struct wc_buf *out, const char *quoted_name,
                             const struct column_def *column);

/* Appends PostgreSQL's text for what that gave, in a session in utf8mb4 and UTC. */
void mysql_put_selected(struct wc_buf *out, const struct column_def *column, struct wc_bytes value);

/* Appends the last count bits of a big-endian number, as zeros and ones. */
void mysql_put_bits(struct wc_buf *out, struct wc_bytes number, size_t count);

#endif
