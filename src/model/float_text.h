/*
 * Before version 12, PostgreSQL prints a float exactly only with more digits than it needs. walcap
 * prints the shortest exact form. The two must agree where a target keeps the value as text.
 */
#ifndef WALCAP_MODEL_FLOAT_TEXT_H
#define WALCAP_MODEL_FLOAT_TEXT_H

#include "definition.h"

enum { PRINTS_SHORTEST_FLOATS = 120000, FLOAT_TEXT_GROWTH = 4 };

/* Whether it is a float, a geometric type, or an array of either. */
bool column_has_floats(const struct column_def *column);

/*
 * Appends such a column's text with each number in its shortest form. That is at most
 * FLOAT_TEXT_GROWTH times as long.
 */
void float_text_shorten(const struct column_def *column, struct wc_bytes text, struct wc_buf *out);

/* The same for a line of COPY's text format, with a value for each column. */
void float_text_shorten_line(const struct table_def *table, struct wc_bytes line,
                             struct wc_buf *out);

#endif
