/* The plugin's format 2: a line for each change. */
#include "wal2json.h"

enum { TABLE_NAMES = PIECE_PLAN + 1, TABLE_PK };
enum { COLUMN_HEAD = PIECE_PLAN + 1, COLUMN_TAIL };

static void
put_name_and_type(const struct format_choice *choice, const struct column *column,
                  struct wc_buf *out)
{
    PUT_LITERAL(out, "{\"name\":");
    wf_json_put_string(out, wc_bytes_of(column->def->name));
    if (choice->options[INCLUDE_TYPES]) {
        PUT_LITERAL(out, ",\"type\":");
        wal2json_put_type(wal2json_type_name(choice, column), out);
    }
    if (choice->options[INCLUDE_TYPE_OIDS])
        wc_buf_printf(out, ",\"typeoid\":%d", (int32_t)column->def->type_oid);
}

static void
put_column_tail(const bool *options, const struct column *column, struct wc_buf *out)
{
    if (options[INCLUDE_NOT_NULL])
        wc_buf_printf(out, ",\"optional\":%s", column->def->not_null ? "false" : "true");
    if (options[INCLUDE_COLUMN_POSITIONS])
        wc_buf_printf(out, ",\"position\":%u", column->def->number);
    if (options[INCLUDE_DEFAULT]) {
        PUT_LITERAL(out, ",\"default\":");
        wal2json_put_default(column, out);
    }
    PUT_LITERAL(out, "},");
}

static void
label_column(const struct format_choice *choice, struct column *column)
{
    put_name_and_type(choice, column, &column->label);
    PUT_LITERAL(&column->label, ",\"value\":");
    piece_end(&column->label, COLUMN_HEAD);
    put_column_tail(choice->options, column, &column->label);
    piece_end(&column->label, COLUMN_TAIL);
}

static void
put_primary_key(const struct format_choice *choice, const struct shape *shape, struct wc_buf *out)
{
    PUT_LITERAL(out, ",\"pk\":[");
    for (size_t i = 0; i < shape->def.column_count; i++) {
        if (wal2json_in_primary_key(shape, i)) {
            put_name_and_type(choice, &shape->columns[i], out);
            PUT_LITERAL(out, "},");
        }
    }
    close_list(out, ']');
}

static void
label_table(const struct format_choice *choice, struct shape *shape)
{
    struct wc_buf *label = &shape->label;
    if (choice->options[INCLUDE_SCHEMAS]) {
        PUT_LITERAL(label, ",\"schema\":");
        wf_json_put_string(label, wc_bytes_of(shape->def.schema));
    }
    PUT_LITERAL(label, ",\"table\":");
    wf_json_put_string(label, wc_bytes_of(shape->def.name));
    piece_end(label, TABLE_NAMES);
    if (choice->options[INCLUDE_PK])
        put_primary_key(choice, shape, label);
    PUT_LITERAL(label, "}\n");
    piece_end(label, TABLE_PK);
}

static enum wc_status
put_row(struct encoder *encoder, const struct shape *shape, const struct wf_datum *row,
        enum row_role role, struct wc_buf *out)
{
    for (size_t i = 0; i < shape->def.column_count; i++) {
        const struct column *column = &shape->columns[i];
        if (!is_in_row(column, &row[i], role))
            continue;
        put_piece(out, &column->label, COLUMN_HEAD);
        if (put_value(encoder, column, &row[i], out) != WC_OK)
            return fail_in_column(encoder, column);
        if (role == AS_NEW_ROW)
            put_piece(out, &column->label, COLUMN_TAIL);
        else
            PUT_LITERAL(out, "},");
    }
    close_list(out, ']');
    return WC_OK;
}

static void
make_stamp(struct encoder *encoder, const struct transaction *transaction)
{
    const bool *options = encoder->choice.options;
    struct wc_buf *stamp = &encoder->stamp;
    encoder->stamp_lsn = transaction->lsn;
    stamp->len = 0;
    wc_buf_putc(stamp, '"');
    if (transaction->xid == 0) {
        wc_buf_puts(stamp, options[INCLUDE_XIDS] ? ",\"xid\":null" : "");
        wc_buf_puts(stamp, options[INCLUDE_TIMESTAMP] ? ",\"timestamp\":null" : "");
        wc_buf_puts(stamp, options[INCLUDE_ORIGIN] ? ",\"origin\":null" : "");
        return;
    }
    if (options[INCLUDE_XIDS]) {
        PUT_LITERAL(stamp, ",\"xid\":");
        wc_buf_put_uint(stamp, transaction->xid);
    }
    if (options[INCLUDE_TIMESTAMP]) {
        PUT_LITERAL(stamp, ",\"timestamp\":\"");
        wf_timestamptz_print(transaction->time, stamp);
        wc_buf_putc(stamp, '"');
    }
    if (options[INCLUDE_ORIGIN]) {
        PUT_LITERAL(stamp, ",\"origin\":");
        wc_buf_put_uint(stamp, transaction->origin);
    }
}

static inline void
start_line(struct encoder *encoder, const struct change *change, struct wc_buf *out)
{
    static const char actions[] = {
        [CHANGE_BEGIN] = 'B',  [CHANGE_INSERT] = 'I',   [CHANGE_UPDATE] = 'U',
        [CHANGE_DELETE] = 'D', [CHANGE_TRUNCATE] = 'T', [CHANGE_MESSAGE] = 'M',
        [CHANGE_COMMIT] = 'C'};
    const struct transaction *transaction = &change->transaction;
    PUT_LITERAL(out, "{\"action\":\"");
    wc_buf_putc(out, actions[change->op]);
    if (encoder->stamp_lsn != transaction->lsn || encoder->stamp.len == 0)
        make_stamp(encoder, transaction);
    put_label(out, &encoder->stamp);
    if (!encoder->choice.options[INCLUDE_LSN])
        return;

    bool is_bracket = change->op == CHANGE_BEGIN || change->op == CHANGE_COMMIT;
    uint64_t lsn = is_bracket ? transaction->commit_start : change->lsn;
    PUT_LITERAL(out, ",\"lsn\":\"");
    wc_buf_put_lsn(out, lsn ? lsn : transaction->lsn);
    if (is_bracket) {
        PUT_LITERAL(out, "\",\"nextlsn\":\"");
        wc_buf_put_lsn(out, transaction->lsn);
    }
    wc_buf_putc(out, '"');
}

static void
put_bracket(struct encoder *encoder, const struct change *change, struct wc_buf *out)
{
    if (encoder->choice.options[INCLUDE_TRANSACTION]) {
        start_line(encoder, change, out);
        PUT_LITERAL(out, "}\n");
    }
}

static enum wc_status
put_row_change(struct encoder *encoder, const struct change *change, struct wc_buf *out)
{
    const struct shape *shape = change->shapes[0];
    start_line(encoder, change, out);
    put_piece(out, &shape->label, TABLE_NAMES);
    if (change->new_row) {
        PUT_LITERAL(out, ",\"columns\":[");
        WC_TRY(put_row(encoder, shape, change->new_row, AS_NEW_ROW, out));
    }
    if (identity_of(change)) {
        PUT_LITERAL(out, ",\"identity\":[");
        WC_TRY(put_row(encoder, shape, identity_of(change), role_of_identity(change), out));
    }
    put_piece(out, &shape->label, TABLE_PK);
    return WC_OK;
}

static void
put_truncate(struct encoder *encoder, const struct change *change, const struct shape *shape,
             struct wc_buf *out)
{
    start_line(encoder, change, out);
    put_piece(out, &shape->label, TABLE_NAMES);
    PUT_LITERAL(out, "}\n");
}

static void
put_message(struct encoder *encoder, const struct change *change, struct wc_buf *out)
{
    start_line(encoder, change, out);
    wc_buf_puts(out, change->transaction.xid ? ",\"transactional\":true,\"prefix\":"
                                             : ",\"transactional\":false,\"prefix\":");
    wf_json_put_string(out, change->prefix);
    PUT_LITERAL(out, ",\"content\":");
    wal2json_put_content(change, out);
    PUT_LITERAL(out, "}\n");
}

/*
 * Where the options leave it unclear how a line outside any transaction starts, that mark matches
 * more lines, so that a line of a complete transaction is never cut from a file.
 */
static struct line_marks
marks_for(const bool *options)
{
    return (struct line_marks){
        .begin = "{\"action\":\"B\"",
        .commit = "{\"action\":\"C\"",
        .alone = !options[INCLUDE_TRANSACTION] ? "{\"action\":\""
                 : options[INCLUDE_XIDS]       ? "{\"action\":\"M\",\"xid\":null"
                 : options[INCLUDE_TIMESTAMP]  ? "{\"action\":\"M\",\"timestamp\":null"
                 : options[INCLUDE_ORIGIN]     ? "{\"action\":\"M\",\"origin\":null"
                 : options[INCLUDE_LSN]        ? "{\"action\":\"M\""
                                               : "{\"action\":\"M\",\"transactional\":false",
    };
}

const struct wal2json_version wal2json_version_2 = {
    .marks_for = marks_for,
    .label_column = label_column,
    .label_table = label_table,
    .put_begin = put_bracket,
    .put_commit = put_bracket,
    .put_row_change = put_row_change,
    .put_truncate = put_truncate,
    .put_message = put_message,
};
