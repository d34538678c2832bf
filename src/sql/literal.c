/* Values as SQL. */
#include <math.h>
#include <stdlib.h>

#include "reading.h"
#include "money.h"
#include "value.h"
#include "walfmt/floats.h"

enum { MANTISSA_BITS = 53, LARGEST_SHIFT = 62, EXACT_DIGITS = 15, EXACT_POWER = 18 };

/*
 * SQLite may read a decimal as a neighbour of the nearest double. Integers and a division are
 * exact, so a number is spelled with those: 1.25 as 125 / 100.0.
 */
static void
put_sqlite_real(double value, struct wc_buf *out)
{
    if (isinf(value)) {
        wc_buf_puts(out, value < 0 ? "-9e999" : "9e999");
        return;
    }
    size_t start = out->len;
    wf_put_float8(out, value);
    struct decimal number;
    decimal_parse(wc_bytes_after(wc_buf_bytes(out), start), &number);
    long places = WC_MAX(-number.exponent, 0);
    number.exponent += places;
    int64_t whole;
    bool is_short = number.count + number.exponent <= EXACT_DIGITS && places <= EXACT_POWER &&
                    decimal_to_integer(&number, &whole);
    out->len = start;
    if (is_short) {
        wc_buf_put_int(out, whole);
        wc_buf_puts(out, places > 0 ? " / 1" : "");
        for (long i = 0; i < places; i++)
            wc_buf_putc(out, '0');
        wc_buf_puts(out, ".0");
        return;
    }
    int shift;
    wc_buf_put_int(out, (int64_t)ldexp(frexp(value, &shift), MANTISSA_BITS));
    wc_buf_puts(out, " * 1.0");
    shift -= MANTISSA_BITS;
    for (int left = abs(shift); left > 0; left -= LARGEST_SHIFT) {
        wc_buf_puts(out, shift < 0 ? " / " : " * ");
        wc_buf_put_uint(out, UINT64_C(1) << WC_MIN(left, LARGEST_SHIFT));
    }
}

/* Without an exponent, MySQL would read it as a decimal. */
static void
put_mysql_real(double value, struct wc_buf *out)
{
    size_t start = out->len;
    wf_put_float8(out, value);
    if (!memchr(out->ptr + start, 'e', out->len - start))
        wc_buf_puts(out, "e0");
}

void
cell_put_literal(const struct dialect *dialect, const struct cell *cell, struct wc_buf *out)
{
    if (cell->kind == CELL_MONEY) {
        money_put_literal(dialect, cell->bytes, out);
    } else if (cell->kind == CELL_TEXT || dialect_is_postgresql(dialect)) {
        dialect_put_string(dialect, cell->bytes, out);
    } else if (cell->kind == CELL_NUMBER) {
        wc_buf_put(out, cell->bytes.ptr, cell->bytes.len);
    } else if (cell->kind == CELL_REAL) {
        (dialect_is_mysql(dialect) ? put_mysql_real : put_sqlite_real)(cell->real, out);
    } else {
        struct wc_bytes digits =
            wc_bytes_after(cell->bytes, cell->kind == CELL_HEX ? strlen("\\x") : 0);
        wc_buf_puts(out, cell->kind == CELL_HEX ? "X'" : "b'");
        wc_buf_put(out, digits.ptr, digits.len);
        wc_buf_putc(out, '\'');
    }
}

enum wc_status
dialect_put_value(const struct dialect *dialect, const struct column_def *source,
                  const struct column_def *target, struct wc_bytes text, struct wc_buf *out,
                  struct wc_error *err)
{
    struct table_def *mapped = wc_alloc(sizeof *mapped);
    if (!target)
        add_mapped_column(dialect, source, 0, mapped);
    struct wc_buf scratch = {0};
    struct cell cell;
    enum wc_status status =
        value_store(dialect, source, target ? target : mapped->columns, text, &scratch, &cell, err);
    /* SQLite allows no arithmetic in a default. These digits are far from any other double. */
    if (status == WC_OK && dialect->engine == ENGINE_SQLITE && cell.kind == CELL_REAL &&
        isfinite(cell.real))
        wc_buf_printf(out, "%.17e", cell.real);
    else if (status == WC_OK)
        cell_put_literal(dialect, &cell, out);
    wc_buf_free(&scratch);
    table_def_free(mapped);
    return status;
}
