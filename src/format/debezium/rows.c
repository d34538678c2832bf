/* The rows and keys of Debezium's events. */
#include "debezium.h"

/* Debezium writes null for a number that is none, where the column allows that. */
static enum wc_status
put_without_form(struct encoder *encoder, const struct shape *shape, const struct column *column,
                 struct wc_bytes text, struct wc_buf *out)
{
    enum { MOST_SHOWN = 40 };
    const struct column_plan *plan = plan_of(&column->label);
    bool is_decimal = plan->mapping.kind == AS_DECIMAL || plan->mapping.kind == AS_VARIABLE_DECIMAL;
    if (is_decimal && plan->is_optional &&
        (is_text(text, "NaN") || is_text(text, "Infinity") || is_text(text, "-Infinity"))) {
        if (is_first_time(&shape->label, WARN_NO_FORM))
            warn_once(shape, "NaN or an infinity became null, as in Debezium; "
                             "-o decimal.handling.mode=string keeps them");
        put_piece(out, &column->label, COLUMN_NULL);
        return WC_OK;
    }
    wc_fail(encoder->printer.err, WC_UNSUPPORTED,
            "Debezium's format has no form for the value %.*s", (int)WC_MIN(text.len, MOST_SHOWN),
            (const char *)text.ptr);
    return wc_remedy(encoder->printer.err, "%s keeps it",
                     is_decimal ? "-o decimal.handling.mode=string" : "--format json");
}

static inline enum wc_status
put_value(struct encoder *encoder, const struct shape *shape, const struct column *column,
          const struct wf_datum *value, struct wc_buf *out)
{
    const struct mapping *mapping = &((const struct column_plan *)plan_of(&column->label))->mapping;
    if (value->form == WF_PLAIN && !mapping->is_array) {
        if (mapping->kind >= AS_INT16 && mapping->kind <= AS_INT64)
            return put_text(encoder, column, value, out);
        if (mapping->kind == AS_BYTEA) {
            debezium_put_bytes(out, value->bytes);
            return WC_OK;
        }
    }
    struct wc_bytes text;
    WC_TRY(borrow_text(encoder, column, value, &text));
    const struct wf_money_format *money = encoder->printer.money;
    struct converting converting = {mapping, encoder->spare, money ? money->fraction_digits : 2,
                                    is_utf8(encoder), out};
    size_t start = out->len;
    if (debezium_convert(&converting, text))
        return WC_OK;
    out->len = start;
    return put_without_form(encoder, shape, column, text, out);
}

static void
put_unchanged(const struct shape *shape, const struct column *column, struct wc_buf *out)
{
    bool has_placeholder = piece(&column->label, COLUMN_UNCHANGED).len > 0;
    if (!has_placeholder && is_first_time(&shape->label, WARN_UNCHANGED))
        warn_once(shape, "a large value that an update left alone became null or zero, since "
                         "Debezium has no placeholder for its type; use REPLICA IDENTITY FULL");
    put_piece(out, &column->label, has_placeholder ? COLUMN_UNCHANGED : COLUMN_NULL);
}

/* The old row may have a value that the new one does not repeat. */
static inline const struct wf_datum *
value_at(const struct change *change, const struct wf_datum *row, size_t place)
{
    const struct wf_datum *old = change->old_row ? &change->old_row[place] : NULL;
    if (WC_UNLIKELY(row[place].form == WF_EXTERNAL) && old &&
        (old->form == WF_PLAIN || old->form == WF_TEXT))
        return old;
    return &row[place];
}

static inline enum wc_status
put_member(struct encoder *encoder, const struct shape *shape, const struct column *column,
           const struct wf_datum *value, struct wc_buf *out)
{
    put_piece(out, &column->label, COLUMN_NAME);
    if (is_null(column, value))
        put_piece(out, &column->label, COLUMN_NULL);
    else if (WC_UNLIKELY(value->form == WF_EXTERNAL))
        put_unchanged(shape, column, out);
    else if (put_value(encoder, shape, column, value, out) != WC_OK)
        return fail_in_column(encoder, column);
    wc_buf_putc(out, ',');
    return WC_OK;
}

enum wc_status
debezium_put_row(struct encoder *encoder, const struct change *change, const struct wf_datum *row,
                 struct wc_buf *out)
{
    if (!row) {
        PUT_LITERAL(out, "null");
        return WC_OK;
    }
    const struct shape *shape = change->shapes[0];
    wc_buf_putc(out, '{');
    for (size_t i = 0; i < shape->def.column_count; i++)
        if (debezium_shows(&shape->columns[i], change->flags & CHANGE_SNAPSHOT))
            WC_TRY(put_member(encoder, shape, &shape->columns[i], value_at(change, row, i), out));
    close_list(out, '}');
    return WC_OK;
}

enum wc_status
debezium_make_key(struct encoder *encoder, const struct change *change, const struct wf_datum *row,
                  struct wc_buf *room, struct wc_bytes *key)
{
    const struct shape *shape = change->shapes[0];
    const struct table_plan *plan = plan_of(&shape->label);
    struct wc_bytes places = piece(&shape->label, TABLE_KEY);
    *key = (struct wc_bytes){0};
    if (!row || places.len == 0)
        return WC_OK;
    room->len = 0;
    put_piece(room, &shape->label, TABLE_KEY_SCHEMA);
    wc_buf_putc(room, '{');
    for (size_t at = 0; at < places.len; at += sizeof(uint16_t)) {
        size_t place = wc_load_u16(places.ptr + at);
        const struct wf_datum *value = value_at(change, row, place);
        if (WC_UNLIKELY(value->form == WF_EXTERNAL) &&
            (shape->def.identity != IDENTITY_NOTHING || plan->has_chosen_key))
            return fail_for_unrepeated_key(encoder, &shape->columns[place]);
        WC_TRY(put_member(encoder, shape, &shape->columns[place], value, room));
    }
    close_list(room, '}');
    if (encoder->choice.options[KEY_SCHEMAS])
        wc_buf_putc(room, '}');
    *key = wc_buf_bytes(room);
    return WC_OK;
}
