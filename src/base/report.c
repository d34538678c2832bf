#include "report.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "printable.h"

enum { COLUMN_GAP = 2, LINE_MAX_BYTES = 4096 };

struct amount_text
report_size(double bytes)
{
    static const char *const units[] = {"bytes", "kB", "MB", "GB", "TB"};
    struct amount_text out = {"-"};
    size_t unit = 0;
    for (; fabs(bytes) >= 1024 && unit + 1 < ARRAY_LEN(units); unit++)
        bytes /= 1024;
    if (!isnan(bytes))
        snprintf(out.text, sizeof out.text, "%.*f %s", unit > 0, bytes, units[unit]);
    return out;
}

struct amount_text
report_time(double seconds)
{
    struct amount_text out = {"-"};
    if (isnan(seconds))
        return out;
    int whole = (int)WC_MIN(round(seconds), INT32_MAX);
    if (whole < 60)
        snprintf(out.text, sizeof out.text, "%.1f s", seconds);
    else if (whole < 3600)
        snprintf(out.text, sizeof out.text, "%d min %d s", whole / 60, whole % 60);
    else if (whole < 86400)
        snprintf(out.text, sizeof out.text, "%d h %d min", whole / 3600, whole / 60 % 60);
    else
        snprintf(out.text, sizeof out.text, "%d d %d h", whole / 86400, whole / 3600 % 24);
    return out;
}

WC_PRINTF(2, 0) static void put_printable(struct wc_buf *out, const char *format, va_list args)
{
    char text[LINE_MAX_BYTES];
    vsnprintf(text, sizeof text, format, args);
    printable_put_line(out, text);
}

void
report_line(struct wc_buf *out, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    put_printable(out, format, args);
    va_end(args);
    wc_buf_putc(out, '\n');
}

void
report_print(struct wc_buf *out)
{
    bool ends_line = out->len == 0 || out->ptr[out->len - 1] == '\n';
    printf("%s%s", wc_buf_text(out), ends_line ? "" : "\n");
    fflush(stdout);
    wc_buf_free(out);
}

void
report_headings(struct report_table *table, const char *const *headings, size_t count)
{
    *table = (struct report_table){.columns = count};
    for (size_t i = 0; i < count; i++)
        report_cell(table, "%s", headings[i]);
}

void
report_cell(struct report_table *table, const char *format, ...)
{
    struct wc_buf cell = {0};
    va_list args;
    va_start(args, format);
    put_printable(&cell, format, args);
    va_end(args);
    table->cells = wc_realloc(table->cells, (table->count + 1) * sizeof *table->cells);
    table->cells[table->count++] = wc_buf_text(&cell);
}

static int
characters_in(const char *text)
{
    int count = 0;
    for (; *text; text++)
        count += (*text & 0xC0) != 0x80;
    return count;
}

void
report_put_table(struct wc_buf *out, struct report_table *table)
{
    int *widths = wc_alloc(table->columns * sizeof *widths);
    for (size_t i = 0; i < table->count; i++) {
        int *width = &widths[i % table->columns];
        *width = WC_MAX(*width, characters_in(table->cells[i]) + COLUMN_GAP);
    }
    for (size_t i = 0; i < table->count; i++) {
        char *cell = table->cells[i];
        size_t column = i % table->columns;
        if (column + 1 == table->columns)
            wc_buf_printf(out, "%s\n", cell);
        else
            wc_buf_printf(out, "%s%*s", cell, widths[column] - characters_in(cell), "");
        free(cell);
    }
    free(widths);
    free(table->cells);
    *table = (struct report_table){0};
}
