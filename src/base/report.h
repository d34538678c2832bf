/* The pieces that reports are made of: amounts for people, and tables. */
#ifndef WALCAP_BASE_REPORT_H
#define WALCAP_BASE_REPORT_H

#include <math.h>

#include "json_writer.h"

/* An amount that cannot be known is NAN. JSON has null for it, and a table has "-". */

struct amount_text {
    char text[32];
};

/* 1.5 GB */
struct amount_text report_size(double bytes);

/* 0.4 s, 3 min 20 s */
struct amount_text report_time(double seconds);

/* Appends a line with no control character in it. */
WC_PRINTF(2, 3) void report_line(struct wc_buf *out, const char *format, ...);

/* Writes out to stdout, and frees it. */
void report_print(struct wc_buf *out);

/* Cells fill a table row by row, the headings first. */
struct report_table {
    size_t columns;
    char **cells;
    size_t count;
};

void report_headings(struct report_table *table, const char *const *headings, size_t count);
WC_PRINTF(2, 3) void report_cell(struct report_table *table, const char *format, ...);

/* Appends the table with its columns lined up, and frees it. */
void report_put_table(struct wc_buf *out, struct report_table *table);

#endif
