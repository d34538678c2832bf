/* Values as SQL. */
#include "money.h"
#include "value.h"

void
cell_put_literal(const struct dialect *dialect, const struct cell *cell, struct wc_buf *out)
{
    if (cell->kind == CELL_MONEY) {
        money_put_literal(dialect, cell->bytes, out);
    } else if (cell->kind == CELL_TEXT || dialect->reads_postgresql_text) {
        dialect_put_string(dialect, cell->bytes, out);
    } else if (cell->kind == CELL_NUMBER) {
        wc_buf_put(out, cell->bytes.ptr, cell->bytes.len);
    } else if (cell->kind == CELL_REAL) {
        dialect->put_real(cell->real, out);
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
    if (status == WC_OK && dialect->put_default_real && cell.kind == CELL_REAL)
        dialect->put_default_real(cell.real, out);
    else if (status == WC_OK)
        cell_put_literal(dialect, &cell, out);
    wc_buf_free(&scratch);
    table_def_free(mapped);
    return status;
}
