/* The output of the wal2json plugin, in its format 2. */
#include "wal2json.h"
#include "walfmt/json.h"
#include "walfmt/type_oids.h"

enum style { STRING, PLAIN_STRING, NUMBER, BOOLEAN, BYTES };

struct table_plan {
    unsigned ops;
    const struct column *untold; /* the options ask for a detail of it that is not known */
};

struct column_plan {
    bool in_identity;
};

enum { TABLE_NAMES = PIECE_PLAN + 1, TABLE_PK };
enum { COLUMN_HEAD = PIECE_PLAN + 1, COLUMN_TAIL };

/* The plugin goes by the declared type, so a domain over integer is a string. */
static enum style
style_of(const struct format_choice *choice, const struct column *column)
{
    if (column->def->type_oid == BOOL_OID)
        return BOOLEAN;
    if (column->def->type_oid == BYTEA_OID)
        return BYTES;
    if (is_number_oid(column->def->type_oid) && !choice->options[NUMBERS_AS_STRINGS])
        return NUMBER;
    return text_class(column) > WF_TEXT_VERBATIM ? PLAIN_STRING : STRING;
}

static void
put_name_and_type(const bool *options, const struct column *column, struct wc_buf *out)
{
    const struct column_details *details = column->details;
    PUT_LITERAL(out, "{\"name\":");
    wf_json_put_string(out, wc_bytes_of(column->def->name));
    if (options[INCLUDE_TYPES]) {
        const char *type = details ? details->full_type : column->def->type;
        if (options[INCLUDE_DOMAIN_DATA_TYPE] && details && details->domain_base)
            type = details->domain_base;
        PUT_LITERAL(out, ",\"type\":");
        /* The plugin takes an identifier's quotes for those of a string. */
        if (type[0] == '"' && type[strlen(type) - 1] != ']')
            wc_buf_puts(out, type);
        else
            wf_json_put_string(out, wc_bytes_of(type));
    }
    if (options[INCLUDE_TYPE_OIDS])
        wc_buf_printf(out, ",\"typeoid\":%d", (int32_t)column->def->type_oid);
}

static void
put_column_tail(const bool *options, const struct column *column, struct wc_buf *out)
{
    const char *expression = column->details ? column->details->default_text : NULL;
    if (options[INCLUDE_NOT_NULL])
        wc_buf_printf(out, ",\"optional\":%s", column->def->not_null ? "false" : "true");
    if (options[INCLUDE_COLUMN_POSITIONS])
        wc_buf_printf(out, ",\"position\":%u", column->def->number);
    /* The plugin escapes nothing in it. */
    if (options[INCLUDE_DEFAULT] && expression)
        wc_buf_printf(out, ",\"default\":\"%s\"", expression);
    else if (options[INCLUDE_DEFAULT])
        PUT_LITERAL(out, ",\"default\":null");
    PUT_LITERAL(out, "},");
}

/* The option that cannot be served for the column; else -1. */
static int
unserved_option(const bool *options, const struct column *column)
{
    const struct column_details *details = column->details;
    if (options[INCLUDE_DEFAULT] && (!details || details->gap))
        return INCLUDE_DEFAULT;
    if (options[INCLUDE_DOMAIN_DATA_TYPE] && options[INCLUDE_TYPES] &&
        column->def->type_oid != column->type->oid && !(details && details->domain_base))
        return INCLUDE_DOMAIN_DATA_TYPE;
    return -1;
}

static bool
is_among(size_t column, const uint16_t *columns, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (columns[i] == column)
            return true;
    return false;
}

static void
put_primary_key(const bool *options, const struct shape *shape, struct wc_buf *out)
{
    PUT_LITERAL(out, ",\"pk\":[");
    for (size_t i = 0; i < shape->def.column_count; i++) {
        const struct column *column = &shape->columns[i];
        if (is_among(i, shape->def.primary, shape->def.primary_count) &&
            !(column->details && column->details->in_deferrable_primary)) {
            put_name_and_type(options, column, out);
            PUT_LITERAL(out, "},");
        }
    }
    close_list(out, ']');
}

static void
prepare(const struct format_choice *choice, struct shape *shape)
{
    struct table_plan plan = {.ops = wal2json_table_ops(choice, shape)};
    bool is_keyed = shape->def.identity != IDENTITY_FULL && shape->def.key_count > 0;
    for (size_t i = 0; i < shape->def.column_count; i++) {
        struct column *column = &shape->columns[i];
        if (column->is_dropped)
            continue;
        struct column_plan own = {!is_keyed || is_among(i, shape->def.key, shape->def.key_count)};
        column->style = style_of(choice, column);
        pieces_start(&column->label, &own, sizeof own);
        put_name_and_type(choice->options, column, &column->label);
        PUT_LITERAL(&column->label, ",\"value\":");
        piece_end(&column->label, COLUMN_HEAD);
        put_column_tail(choice->options, column, &column->label);
        piece_end(&column->label, COLUMN_TAIL);
        if (!plan.untold && unserved_option(choice->options, column) >= 0)
            plan.untold = column;
    }

    struct wc_buf *label = &shape->label;
    pieces_start(label, &plan, sizeof plan);
    if (choice->options[INCLUDE_SCHEMAS]) {
        PUT_LITERAL(label, ",\"schema\":");
        wf_json_put_string(label, wc_bytes_of(shape->def.schema));
    }
    PUT_LITERAL(label, ",\"table\":");
    wf_json_put_string(label, wc_bytes_of(shape->def.name));
    piece_end(label, TABLE_NAMES);
    if (choice->options[INCLUDE_PK])
        put_primary_key(choice->options, shape, label);
    PUT_LITERAL(label, "}\n");
    piece_end(label, TABLE_PK);
}

static inline enum wc_status
put_value(struct encoder *encoder, const struct column *column, const struct wf_datum *value,
          struct wc_buf *out)
{
    size_t start = out->len;
    if (column->style == NUMBER) {
        WC_TRY(put_text(encoder, column, value, out));
        if (out->ptr[out->len - 1] > '9') {
            out->len = start;
            PUT_LITERAL(out, "null");
        }
        return WC_OK;
    }
    if (column->style == PLAIN_STRING) {
        wc_buf_putc(out, '"');
        WC_TRY(put_text(encoder, column, value, out));
        wc_buf_putc(out, '"');
        return WC_OK;
    }
    struct wc_bytes text;
    WC_TRY(borrow_text(encoder, column, value, &text));
    if (column->style == BOOLEAN)
        wc_buf_puts(out, text.len > 0 && text.ptr[0] == 't' ? "true" : "false");
    else
        wf_json_put_string(out,
                           wc_bytes_after(text, column->style == BYTES ? WC_MIN(text.len, 2) : 0));
    return WC_OK;
}

enum row_role { AS_NEW_ROW, AS_IDENTITY, AS_OLD_ROW };

static enum wc_status
put_row(struct encoder *encoder, const struct shape *shape, const struct wf_datum *row,
        enum row_role role, struct wc_buf *out)
{
    bool as_identity = role != AS_NEW_ROW;
    for (size_t i = 0; i < shape->def.column_count; i++) {
        const struct column *column = &shape->columns[i];
        if (column->is_dropped || row[i].form == WF_EXTERNAL ||
            (role == AS_IDENTITY &&
             !((const struct column_plan *)plan_of(&column->label))->in_identity))
            continue;
        put_piece(out, &column->label, COLUMN_HEAD);
        if (is_null(column, &row[i]))
            PUT_LITERAL(out, "null");
        else if (put_value(encoder, column, &row[i], out) != WC_OK)
            return fail_in_column(encoder, column);
        if (as_identity)
            PUT_LITERAL(out, "},");
        else
            put_piece(out, &column->label, COLUMN_TAIL);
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

static enum wc_status
refuse_option(struct encoder *encoder, const struct column *column)
{
    int option = unserved_option(encoder->choice.options, column);
    wc_fail(encoder->printer.err, WC_UNSUPPORTED,
            "-o %s cannot be served, since %s; run without it",
            encoder->choice.format->options[option].name,
            column->details ? column->details->gap : "this source has no catalog");
    return fail_in_column(encoder, column);
}

static enum wc_status
put_row_change(struct encoder *encoder, const struct change *change, struct wc_buf *out)
{
    const struct shape *shape = change->shapes[0];
    const struct table_plan *plan = plan_of(&shape->label);
    if (!(plan->ops & 1U << change->op))
        return WC_OK;
    if (WC_UNLIKELY(plan->untold))
        return refuse_option(encoder, plan->untold);
    if (change->op != CHANGE_INSERT && !change->old_row && shape->def.key_count == 0) {
        if (is_first_time(&shape->label, 0))
            warn_once(shape,
                      "it has no replica identity, so as in wal2json its updates and deletes "
                      "are left out; give it a primary key or REPLICA IDENTITY FULL");
        return WC_OK;
    }
    start_line(encoder, change, out);
    put_piece(out, &shape->label, TABLE_NAMES);
    if (change->new_row) {
        PUT_LITERAL(out, ",\"columns\":[");
        WC_TRY(put_row(encoder, shape, change->new_row, AS_NEW_ROW, out));
    }
    const struct wf_datum *identity = change->old_row ? change->old_row : change->new_row;
    if (change->op != CHANGE_INSERT && identity) {
        PUT_LITERAL(out, ",\"identity\":[");
        WC_TRY(put_row(encoder, shape, identity,
                       change->flags & CHANGE_OLD_IS_WHOLE ? AS_OLD_ROW : AS_IDENTITY, out));
    }
    put_piece(out, &shape->label, TABLE_PK);
    return WC_OK;
}

static void
put_truncate(struct encoder *encoder, const struct change *change, struct wc_buf *out)
{
    for (size_t i = 0; i < change->shape_count; i++) {
        const struct wc_buf *label = &change->shapes[i]->label;
        if (((const struct table_plan *)plan_of(label))->ops & 1U << CHANGE_TRUNCATE) {
            start_line(encoder, change, out);
            put_piece(out, label, TABLE_NAMES);
            PUT_LITERAL(out, "}\n");
        }
    }
}

static void
put_message(struct encoder *encoder, const struct change *change, struct wc_buf *out)
{
    /* The plugin takes the content for a C string. */
    struct wc_bytes content = change->content;
    content.len = content.len ? strnlen((const char *)content.ptr, content.len) : 0;
    start_line(encoder, change, out);
    wc_buf_puts(out, change->transaction.xid ? ",\"transactional\":true,\"prefix\":"
                                             : ",\"transactional\":false,\"prefix\":");
    wf_json_put_string(out, change->prefix);
    PUT_LITERAL(out, ",\"content\":");
    wf_json_put_string(out, content);
    PUT_LITERAL(out, "}\n");
}

static enum wc_status
put(struct encoder *encoder, const struct change *change, struct wc_buf *out)
{
    if (WC_UNLIKELY(change->transaction.origin) &&
        !wal2json_passes_origin(&encoder->choice, change->transaction.origin))
        return WC_OK;
    switch (change->op) {
    case CHANGE_BEGIN:
    case CHANGE_COMMIT:
        if (encoder->choice.options[INCLUDE_TRANSACTION]) {
            start_line(encoder, change, out);
            PUT_LITERAL(out, "}\n");
        }
        return WC_OK;
    case CHANGE_TRUNCATE:
        put_truncate(encoder, change, out);
        return WC_OK;
    case CHANGE_MESSAGE:
        if (wal2json_passes_prefix(&encoder->choice, change->prefix))
            put_message(encoder, change, out);
        return WC_OK;
    case CHANGE_SCHEMA:
        return WC_OK;
    default:
        return put_row_change(encoder, change, out);
    }
}

const struct format wal2json_format = {
    .name = "wal2json",
    .marks = {"{\"action\":\"B\"", "{\"action\":\"C\"", "{\"action\":\"M\""},
    .options =
        {
            [FORMAT_VERSION] = {"format-version", .fallback_text = "2"},
            [INCLUDE_TRANSACTION] = {"include-transaction", true},
            [INCLUDE_XIDS] = {"include-xids", false},
            [INCLUDE_TIMESTAMP] = {"include-timestamp", false},
            [INCLUDE_ORIGIN] = {"include-origin", false},
            [INCLUDE_LSN] = {"include-lsn", false},
            [INCLUDE_SCHEMAS] = {"include-schemas", true},
            [INCLUDE_TYPES] = {"include-types", true},
            [INCLUDE_TYPMOD] = {"include-typmod", true}, /* the plugin's format 2 ignores it */
            [INCLUDE_TYPE_OIDS] = {"include-type-oids", false},
            [INCLUDE_DOMAIN_DATA_TYPE] = {"include-domain-data-type", false},
            [INCLUDE_COLUMN_POSITIONS] = {"include-column-positions", false},
            [INCLUDE_NOT_NULL] = {"include-not-null", false},
            [INCLUDE_DEFAULT] = {"include-default", false},
            [INCLUDE_PK] = {"include-pk", false},
            [NUMBERS_AS_STRINGS] = {"numeric-data-types-as-string", false},
            [ACTIONS] = {"actions", .fallback_text = "insert,update,delete,truncate"},
            [ADD_TABLES] = {"add-tables", .fallback_text = "*.*"},
            [FILTER_TABLES] = {"filter-tables", .fallback_text = ""},
            [FILTER_ORIGINS] = {"filter-origins", .fallback_text = ""},
            [ADD_PREFIXES] = {"add-msg-prefixes", .fallback_text = ""},
            [FILTER_PREFIXES] = {"filter-msg-prefixes", .fallback_text = ""},
        },
    .follows_plugin = true,
    .truncates_parents = true,
    .shows_details = true,
    .check = wal2json_check,
    .prepare = prepare,
    .put = put,
};
