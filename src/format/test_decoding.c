/* The output of the test_decoding plugin, with skip-empty-xacts. */
#include "encoder.h"
#include "walfmt/type_oids.h"

enum { INCLUDE_XIDS, INCLUDE_TIMESTAMP };

enum style { ESCAPED, QUOTED, BARE, BITS, BOOLEAN };

/* The plugin goes by the declared type, so a domain over integer is quoted. */
static enum style
style_of(const struct column *column)
{
    if (is_number_oid(column->def->type_oid))
        return BARE;
    if (column->def->type_oid == BIT_OID || column->def->type_oid == VARBIT_OID)
        return BITS;
    if (column->def->type_oid == BOOL_OID)
        return BOOLEAN;
    return text_class(column) > WF_TEXT_VERBATIM ? QUOTED : ESCAPED;
}

static void
prepare(const struct format_choice *choice, struct shape *shape)
{
    (void)choice;
    wc_buf_printf(&shape->label, "table %s: ", shape->quoted_name);
    for (size_t i = 0; i < shape->def.column_count; i++) {
        struct column *column = &shape->columns[i];
        if (!column->is_dropped) {
            wc_buf_printf(&column->label, " %s[%s]:", column->quoted_name, column->def->type_name);
            column->style = style_of(column);
        }
    }
}

static void
put_doubling_quotes(struct wc_buf *out, struct wc_bytes text)
{
    const uint8_t *quote;
    while (text.len > 0 && (quote = memchr(text.ptr, '\'', text.len))) {
        size_t through = (size_t)(quote - text.ptr) + 1;
        wc_buf_put(out, text.ptr, through);
        wc_buf_putc(out, '\'');
        text = wc_bytes_after(text, through);
    }
    wc_buf_put(out, text.ptr, text.len);
}

static inline enum wc_status
put_value(struct encoder *encoder, const struct column *column, const struct wf_datum *value,
          struct wc_buf *out)
{
    struct wc_bytes text;
    switch (column->style) {
    case BARE:
        return put_text(encoder, column, value, out);
    case BOOLEAN:
        WC_TRY(borrow_text(encoder, column, value, &text));
        if (text.ptr[0] == 't')
            PUT_LITERAL(out, "true");
        else
            PUT_LITERAL(out, "false");
        return WC_OK;
    case ESCAPED:
        WC_TRY(borrow_text(encoder, column, value, &text));
        wc_buf_putc(out, '\'');
        put_doubling_quotes(out, text);
        break;
    default:
        if (column->style == BITS)
            wc_buf_putc(out, 'B');
        wc_buf_putc(out, '\'');
        WC_TRY(put_text(encoder, column, value, out));
    }
    wc_buf_putc(out, '\'');
    return WC_OK;
}

static enum wc_status
put_row(struct encoder *encoder, const struct shape *shape, const struct wf_datum *row,
        uint32_t oid, bool skip_nulls, struct wc_buf *out)
{
    if (WC_UNLIKELY(oid != 0)) {
        PUT_LITERAL(out, " oid[oid]:");
        wc_buf_put_uint(out, oid);
    }
    for (size_t i = 0; i < shape->def.column_count; i++) {
        const struct column *column = &shape->columns[i];
        bool null = is_null(column, &row[i]);
        if (column->is_dropped || (null && skip_nulls))
            continue;
        put_label(out, &column->label);
        if (null)
            PUT_LITERAL(out, "null");
        else if (row[i].form == WF_EXTERNAL)
            PUT_LITERAL(out, "unchanged-toast-datum");
        else if (put_value(encoder, column, &row[i], out) != WC_OK)
            return fail_in_column(encoder, column);
    }
    return WC_OK;
}

static enum wc_status
put_row_change(struct encoder *encoder, const struct change *change, struct wc_buf *out)
{
    const struct shape *shape = change->shapes[0];
    put_label(out, &shape->label);
    if (change->op == CHANGE_DELETE) {
        PUT_LITERAL(out, "DELETE:");
        if (change->old_row)
            return put_row(encoder, shape, change->old_row, change->old_oid, true, out);
        PUT_LITERAL(out, " (no-tuple-data)");
        return WC_OK;
    }
    wc_buf_put(out, change->op == CHANGE_INSERT ? "INSERT:" : "UPDATE:", strlen("INSERT:"));
    if (change->old_row) {
        PUT_LITERAL(out, " old-key:");
        WC_TRY(put_row(encoder, shape, change->old_row, change->old_oid, true, out));
        PUT_LITERAL(out, " new-tuple:");
    }
    return put_row(encoder, shape, change->new_row, change->new_oid, false, out);
}

static void
put_truncate(const struct change *change, struct wc_buf *out)
{
    for (size_t i = 0; i < change->shape_count; i++) {
        wc_buf_puts(out, i == 0 ? "table " : ", ");
        wc_buf_puts(out, change->shapes[i]->quoted_name);
    }
    PUT_LITERAL(out, ": TRUNCATE:");
    if (change->flags & CHANGE_RESTART_IDENTITY)
        PUT_LITERAL(out, " restart_seqs");
    if (change->flags & CHANGE_CASCADE)
        PUT_LITERAL(out, " cascade");
    if (!(change->flags & (CHANGE_RESTART_IDENTITY | CHANGE_CASCADE)))
        PUT_LITERAL(out, " (no-flags)");
}

static void
put_message(const struct change *change, struct wc_buf *out)
{
    PUT_LITERAL(out, "message: transactional: ");
    wc_buf_putc(out, change->transaction.xid ? '1' : '0');
    PUT_LITERAL(out, " prefix: ");
    wc_buf_put(out, change->prefix.ptr, change->prefix.len);
    PUT_LITERAL(out, ", sz: ");
    wc_buf_put_uint(out, change->content.len);
    PUT_LITERAL(out, " content:");
    wc_buf_put(out, change->content.ptr, change->content.len);
}

static void
put_bracket(const struct encoder *encoder, const struct change *change, struct wc_buf *out)
{
    if (change->op == CHANGE_BEGIN)
        PUT_LITERAL(out, "BEGIN");
    else
        PUT_LITERAL(out, "COMMIT");
    if (encoder->choice.options[INCLUDE_XIDS]) {
        wc_buf_putc(out, ' ');
        wc_buf_put_uint(out, change->transaction.xid);
    }
    if (change->op == CHANGE_COMMIT && encoder->choice.options[INCLUDE_TIMESTAMP]) {
        PUT_LITERAL(out, " (at ");
        wf_timestamptz_print(change->transaction.time, out);
        wc_buf_putc(out, ')');
    }
}

static enum wc_status
put(struct encoder *encoder, const struct change *change, struct wc_buf *out)
{
    if (change->flags & CHANGE_UNBRACKETED)
        return WC_OK;
    if (change->op == CHANGE_BEGIN || change->op == CHANGE_COMMIT)
        put_bracket(encoder, change, out);
    else if (change->op == CHANGE_TRUNCATE)
        put_truncate(change, out);
    else if (change->op == CHANGE_MESSAGE)
        put_message(change, out);
    else
        WC_TRY(put_row_change(encoder, change, out));
    wc_buf_putc(out, '\n');
    return WC_OK;
}

const struct format test_decoding_format = {
    .name = "test_decoding",
    .marks = {"BEGIN", "COMMIT", "message: "},
    .options = {[INCLUDE_XIDS] = {"include-xids", true},
                [INCLUDE_TIMESTAMP] = {"include-timestamp", false}},
    .follows_plugin = true,
    .truncates_parents = true,
    .begins_at_row = true,
    .prepare = prepare,
    .put = put,
};
