/* The events of Debezium's PostgreSQL connector: as messages, or as a line with topic and key each.
 */
#include "debezium.h"
#include "base/clock.h"
#include "format/message.h"

/*
 * The Debezium release whose events these are. With walcap's own version here, output made again
 * after an upgrade would differ from the tail of the file.
 */
#define FOLLOWED_VERSION "3.6.1.Final"
#define LINE_START "{\"topic\":\""
#define MICROS_FROM_1970_TO_2000 INT64_C(946684800000000)

enum { SPARE_KEY = CONVERTING_ROOMS, SPARE_OLD_KEY, SPARE_VALUE, SPARES };
_Static_assert((int)SPARES <= (int)ENCODER_SPARES, "an encoder has too few spare buffers");

/* The pieces of text that all events of a transaction share. */
enum {
    STAMP_OPENING = PIECE_PLAN + 1,
    STAMP_DATABASE,
    STAMP_TIMES,
    STAMP_XID,
    STAMP_MS,
    STAMP_FINE
};

struct event {
    const struct change *change;
    const struct shape *shape; /* NULL for a message */
    char op;                   /* 0 for a tombstone */
    const struct wf_datum *before;
    const struct wf_datum *after;
    struct message message; /* all but its value */
};

static void
put_fine_times(struct wc_buf *out, int64_t micros)
{
    PUT_LITERAL(out, ",\"ts_us\":");
    wc_buf_put_int(out, micros);
    PUT_LITERAL(out, ",\"ts_ns\":");
    wc_buf_put_int(out, micros);
    wc_buf_puts(out, micros ? "000" : "");
}

static void
make_stamp(struct encoder *encoder, const struct transaction *transaction)
{
    const struct format_choice *choice = &encoder->choice;
    struct wc_buf *stamp = &encoder->stamp;
    int64_t committed = transaction->time + MICROS_FROM_1970_TO_2000;
    encoder->stamp_lsn = transaction->lsn;
    stamp->len = 0;
    pieces_start(stamp, NULL, 0);
    PUT_LITERAL(stamp, ",\"source\":{\"version\":\"" FOLLOWED_VERSION
                       "\",\"connector\":\"postgresql\",\"name\":\"");
    wc_buf_puts(stamp, choice->texts[TOPIC_PREFIX]);
    PUT_LITERAL(stamp, "\",\"ts_ms\":");
    wc_buf_put_int(stamp, committed / 1000);
    PUT_LITERAL(stamp, ",\"snapshot\":\"");
    piece_end(stamp, STAMP_OPENING);

    /* The name is in UTF-8 already. Escaping it to ASCII keeps it from being converted twice. */
    PUT_LITERAL(stamp, "\",\"db\":");
    debezium_put_ascii_string(stamp, wc_bytes_of(choice->database ? choice->database : ""));
    /* A message that stands alone counts as its own commit. */
    uint64_t previous = transaction->xid ? transaction->previous_lsn : transaction->lsn;
    if (previous) {
        PUT_LITERAL(stamp, ",\"sequence\":\"[\\\"");
        wc_buf_put_uint(stamp, previous);
        PUT_LITERAL(stamp, "\\\",\\\"");
    } else {
        PUT_LITERAL(stamp, ",\"sequence\":\"[null,\\\"");
    }
    piece_end(stamp, STAMP_DATABASE);
    PUT_LITERAL(stamp, "\\\"]\"");
    put_fine_times(stamp, committed);
    piece_end(stamp, STAMP_TIMES);
    PUT_LITERAL(stamp, ",\"txId\":");
    if (transaction->xid)
        wc_buf_put_uint(stamp, transaction->xid);
    else
        PUT_LITERAL(stamp, "null");
    PUT_LITERAL(stamp, ",\"lsn\":");
    piece_end(stamp, STAMP_XID);

    /* After a crash a file is compared with the output made anew, so lines hold no time of day. */
    int64_t now = choice->as_messages ? clock_pg_micros() + MICROS_FROM_1970_TO_2000 : committed;
    PUT_LITERAL(stamp, "\",\"ts_ms\":");
    wc_buf_put_int(stamp, now / 1000);
    piece_end(stamp, STAMP_MS);
    put_fine_times(stamp, now);
    piece_end(stamp, STAMP_FINE);
}

static const char *
snapshot_mark(unsigned flags)
{
    return flags & CHANGE_LAST_OF_COPY                                       ? "last"
           : flags & CHANGE_FIRST_OF_COPY && !(flags & CHANGE_LAST_OF_TABLE) ? "first"
           : flags & CHANGE_LAST_OF_TABLE  ? "last_in_data_collection"
           : flags & CHANGE_FIRST_OF_TABLE ? "first_in_data_collection"
                                           : "true";
}

static void
put_source(struct encoder *encoder, const struct event *event, struct wc_buf *out)
{
    const struct change *change = event->change;
    const struct wc_buf *stamp = &encoder->stamp;
    uint64_t lsn = change->lsn ? change->lsn : change->transaction.lsn;
    put_piece(out, stamp, STAMP_OPENING);
    if (change->flags & CHANGE_SNAPSHOT)
        wc_buf_puts(out, snapshot_mark(change->flags));
    else
        PUT_LITERAL(out, "false");
    put_piece(out, stamp, STAMP_DATABASE);
    wc_buf_put_uint(out, lsn);
    put_piece(out, stamp, STAMP_TIMES);
    if (event->shape)
        put_piece(out, &event->shape->label, TABLE_NAMES);
    else
        PUT_LITERAL(out, ",\"schema\":\"\",\"table\":\"\"");
    put_piece(out, stamp, STAMP_XID);
    wc_buf_put_uint(out, lsn);
    PUT_LITERAL(out, ",\"xmin\":null,\"origin\":null,\"origin_lsn\":null},\"transaction\":null");
}

static void
put_message_value(struct encoder *encoder, const struct event *event, struct wc_buf *out)
{
    wc_buf_puts(out, encoder->choice.options[VALUE_SCHEMAS] ? debezium_message_value_schema : "");
    PUT_LITERAL(out, "{\"op\":\"m");
    put_piece(out, &encoder->stamp, STAMP_MS);
    put_source(encoder, event, out);
    PUT_LITERAL(out, ",\"message\":{\"prefix\":");
    debezium_put_string(out, event->change->prefix, is_utf8(encoder));
    PUT_LITERAL(out, ",\"content\":");
    debezium_put_bytes(out, event->change->content);
    wc_buf_putc(out, '}');
}

static enum wc_status
put_envelope(struct encoder *encoder, const struct event *event, struct wc_buf *out)
{
    const struct transaction *transaction = &event->change->transaction;
    if (encoder->stamp_lsn != transaction->lsn || encoder->stamp.len == 0)
        make_stamp(encoder, transaction);
    if (event->shape) {
        const struct wc_buf *label = &event->shape->label;
        const struct table_plan *plan = plan_of(label);
        bool own_schema = event->op == 'r' && plan->differs_in_snapshot;
        put_piece(out, label, own_schema ? TABLE_SNAPSHOT_SCHEMA : TABLE_VALUE_SCHEMA);
        PUT_LITERAL(out, "{\"before\":");
        WC_TRY(debezium_put_row(encoder, event->change, event->before, out));
        PUT_LITERAL(out, ",\"after\":");
        WC_TRY(debezium_put_row(encoder, event->change, event->after, out));
        put_source(encoder, event, out);
        PUT_LITERAL(out, ",\"op\":\"");
        wc_buf_putc(out, event->op);
        put_piece(out, &encoder->stamp, STAMP_MS);
        put_piece(out, &encoder->stamp, STAMP_FINE);
    } else {
        put_message_value(encoder, event, out);
    }
    wc_buf_put(out, "}}", 1 + encoder->choice.options[VALUE_SCHEMAS]);
    return WC_OK;
}

static enum wc_status
put_event(struct encoder *encoder, const struct event *event, struct wc_buf *out)
{
    struct message message = event->message;
    if (encoder->choice.as_messages) {
        struct wc_buf *value = &encoder->spare[SPARE_VALUE];
        value->len = 0;
        if (event->op) {
            WC_TRY(put_envelope(encoder, event, value));
            message.value = wc_buf_bytes(value);
        }
        return message_put(encoder, &message, out);
    }

    PUT_LITERAL(out, LINE_START);
    wc_buf_put(out, message.topic.ptr, message.topic.len);
    PUT_LITERAL(out, "\",\"key\":");
    if (message.key.ptr)
        wc_buf_put(out, message.key.ptr, message.key.len);
    else
        PUT_LITERAL(out, "null");
    PUT_LITERAL(out, ",\"value\":");
    if (event->op)
        WC_TRY(put_envelope(encoder, event, out));
    else
        PUT_LITERAL(out, "null");
    if (message.header_name.ptr) {
        PUT_LITERAL(out, ",\"headers\":{");
        debezium_put_string(out, message.header_name, true);
        wc_buf_putc(out, ':');
        wc_buf_put(out, message.header_value.ptr, message.header_value.len);
        wc_buf_putc(out, '}');
    }
    PUT_LITERAL(out, "}\n");
    return WC_OK;
}

static struct event
event_of(const struct change *change, const struct shape *shape, char op)
{
    return (struct event){
        .change = change,
        .shape = shape,
        .op = op,
        .message = {.topic = piece(&shape->label, TABLE_TOPIC), .table = shape->log_name},
    };
}

static enum wc_status
put_delete(struct encoder *encoder, struct event event, struct wc_buf *out)
{
    if (debezium_skips(&encoder->choice, 'd'))
        return WC_OK;
    event.op = 'd';
    event.after = NULL;
    WC_TRY(put_event(encoder, &event, out));
    event.op = 0;
    return encoder->choice.options[TOMBSTONES] ? put_event(encoder, &event, out) : WC_OK;
}

/* Kafka Connect writes a header without its schema. */
static struct wc_bytes
payload_of(const struct shape *shape, struct wc_bytes key)
{
    size_t schema_len = piece(&shape->label, TABLE_KEY_SCHEMA).len;
    key.len -= schema_len > 0;
    return wc_bytes_after(key, schema_len);
}

static enum wc_status
put_key_change(struct encoder *encoder, struct event event, struct wc_bytes old_key,
               struct wc_buf *out)
{
    struct event removal = event;
    removal.message.key = old_key;
    removal.message.header_name = wc_bytes_of("__debezium.newkey");
    removal.message.header_value = payload_of(event.shape, event.message.key);
    WC_TRY(put_delete(encoder, removal, out));
    event.op = 'c';
    event.before = NULL;
    event.message.header_name = wc_bytes_of("__debezium.oldkey");
    event.message.header_value = payload_of(event.shape, old_key);
    return debezium_skips(&encoder->choice, 'c') ? WC_OK : put_event(encoder, &event, out);
}

static void
warn_of_table(const struct change *change)
{
    const struct shape *shape = change->shapes[0];
    const struct table_plan *plan = plan_of(&shape->label);
    if (is_first_time(&shape->label, WARN_COLUMNS))
        debezium_warn_of_columns(shape);
    if (change->op != CHANGE_INSERT && !plan->has_chosen_key &&
        (!plan->identity_has_key || shape->def.key_count == 0) &&
        is_first_time(&shape->label, WARN_IDENTITY))
        warn_once(shape,
                  "its replica identity lacks its key, so its deletes and key changes have a "
                  "wrong key or none; give it a primary key and REPLICA IDENTITY DEFAULT, "
                  "or REPLICA IDENTITY FULL");
}

/* Debezium goes on with null or zero for it, and so leaves the row under its old key for ever. */
static bool
lacks_chosen_key(const struct change *change)
{
    const struct table_plan *plan = plan_of(&change->shapes[0]->label);
    return plan->has_chosen_key && !plan->identity_has_key && change->op != CHANGE_INSERT &&
           !(change->old_row && change->flags & CHANGE_OLD_IS_WHOLE);
}

static enum wc_status
refuse_without_old_key(struct encoder *encoder)
{
    wc_fail(encoder->printer.err, WC_UNSUPPORTED,
            "-o message.key.columns names a column outside the replica identity, so the key that "
            "the row had is not known");
    return wc_remedy(encoder->printer.err, "give walcap run --whole-rows, or add d to -o "
                                           "skipped.operations if no reader needs deletes; "
                                           "REPLICA IDENTITY FULL serves later changes");
}

static enum wc_status
put_row_change(struct encoder *encoder, const struct change *change, struct wc_buf *out)
{
    static const char ops[] = {[CHANGE_INSERT] = 'c', [CHANGE_UPDATE] = 'u', [CHANGE_DELETE] = 'd'};
    char op = (char)(change->flags & CHANGE_SNAPSHOT ? 'r' : ops[change->op]);
    warn_of_table(change);
    struct event event = event_of(change, change->shapes[0], op);
    event.before = change->old_row;
    event.after = change->new_row;
    struct wc_bytes old_key = {0};
    if (!lacks_chosen_key(change))
        WC_TRY(debezium_make_key(encoder, change, event.before, &encoder->spare[SPARE_OLD_KEY],
                                 &old_key));
    else if (!debezium_skips(&encoder->choice, 'd'))
        return refuse_without_old_key(encoder);
    if (change->op == CHANGE_DELETE) {
        event.message.key = old_key;
        return put_delete(encoder, event, out);
    }
    WC_TRY(debezium_make_key(encoder, change, event.after, &encoder->spare[SPARE_KEY],
                             &event.message.key));
    if (old_key.ptr && !wc_bytes_equal(old_key, event.message.key))
        return put_key_change(encoder, event, old_key, out);
    return debezium_skips(&encoder->choice, op) ? WC_OK : put_event(encoder, &event, out);
}

static enum wc_status
put_truncate(struct encoder *encoder, const struct change *change, struct wc_buf *out)
{
    for (size_t i = 0; i < change->shape_count; i++) {
        struct event event = event_of(change, change->shapes[i], 't');
        if (!debezium_skips(&encoder->choice, 't'))
            WC_TRY(put_event(encoder, &event, out));
        else if (!(change->flags & CHANGE_SNAPSHOT) &&
                 is_first_time(&event.shape->label, WARN_TRUNCATE))
            warn_once(event.shape, "a TRUNCATE is left out, as in Debezium; "
                                   "-o skipped.operations=none has it");
    }
    return WC_OK;
}

static enum wc_status
put_message(struct encoder *encoder, const struct change *change, struct wc_buf *out)
{
    struct wc_buf *key = &encoder->spare[SPARE_KEY];
    struct wc_buf *topic = &encoder->spare[SPARE_OLD_KEY];
    bool with_schema = encoder->choice.options[KEY_SCHEMAS];
    key->len = topic->len = 0;
    message_put_topic(&encoder->choice, NULL, topic);
    wc_buf_puts(key, with_schema ? debezium_message_key_schema : "");
    PUT_LITERAL(key, "{\"prefix\":");
    debezium_put_string(key, change->prefix, is_utf8(encoder));
    wc_buf_put(key, "}}", 1 + with_schema);
    struct message message = {.topic = wc_buf_bytes(topic), .key = wc_buf_bytes(key)};
    return put_event(encoder, &(struct event){.change = change, .op = 'm', .message = message},
                     out);
}

static enum wc_status
put(struct encoder *encoder, const struct change *change, struct wc_buf *out)
{
    switch (change->op) {
    case CHANGE_INSERT:
    case CHANGE_UPDATE:
    case CHANGE_DELETE:
        return put_row_change(encoder, change, out);
    case CHANGE_TRUNCATE:
        return put_truncate(encoder, change, out);
    case CHANGE_MESSAGE:
        return put_message(encoder, change, out);
    default:
        return WC_OK;
    }
}

const struct format debezium_format = {
    .name = "debezium",
    /* Nothing shows where a transaction ends, so no whole line is ever cut from a file. */
    .marks = {LINE_START, LINE_START, LINE_START},
    .options =
        {
            [TOPIC_PREFIX] = {"topic.prefix", .fallback_text = ""},
            [SCHEMAS] = {"schemas.enable", true},
            [KEY_SCHEMAS] = {"key.converter.schemas.enable", .fallback_text = ""},
            [VALUE_SCHEMAS] = {"value.converter.schemas.enable", .fallback_text = ""},
            [DECIMAL_MODE] = {"decimal.handling.mode", .fallback_text = "precise"},
            [TIME_MODE] = {"time.precision.mode", .fallback_text = "adaptive"},
            [MONEY_DIGITS] = {"money.fraction.digits", .fallback_text = "2"},
            [UNKNOWN_TYPES] = {"include.unknown.datatypes", false},
            [NULL_AS_DEFAULT] = {"replace.null.with.default", false},
            [PLACEHOLDER] = {"unavailable.value.placeholder",
                             .fallback_text = "__debezium_unavailable_value"},
            [TOMBSTONES] = {"tombstones.on.delete", true},
            [SKIPPED_OPERATIONS] = {"skipped.operations", .fallback_text = "t"},
            [INCLUDED_COLUMNS] = {"column.include.list", .fallback_text = ""},
            [EXCLUDED_COLUMNS] = {"column.exclude.list", .fallback_text = ""},
            [KEY_COLUMNS] = {"message.key.columns", .fallback_text = ""},
        },
    .makes_messages = true,
    .follows_plugin = true,
    .shows_details = true,
    .marks_last_of_copy = true,
    .shows_previous_lsn = true,
    .check = debezium_check,
    .prepare = debezium_prepare,
    .put = put,
};
