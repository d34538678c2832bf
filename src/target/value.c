#include "value.h"

enum wc_status
value_store(const struct dialect *dialect, const struct column_def *source,
            const struct column_def *target, struct wc_bytes text, struct wc_buf *scratch,
            struct cell *out, struct wc_error *err)
{
    (void)dialect, (void)source, (void)target, (void)scratch, (void)err;
    *out = (struct cell){CELL_TEXT, .bytes = text};
    return WC_OK;
}

bool
value_may_be_cut(const struct column_def *target)
{
    return target->precision >= 0;
}

bool
value_types_agree(const struct column_def *a, const struct column_def *b)
{
    return a->family == b->family && a->precision == b->precision && strcmp(a->type, b->type) == 0;
}

enum wc_status
dialect_put_value(const struct dialect *dialect, const struct column_def *source,
                  const struct column_def *target, struct wc_bytes text, struct wc_buf *out,
                  struct wc_error *err)
{
    (void)source, (void)target, (void)err;
    dialect_put_string(dialect, text, out);
    return WC_OK;
}
