/* The json format for a broker. A message's value is the line that a file would have. */
#include "format/message.h"
#include "json.h"
#include "model/definition_json.h"
#include "walfmt/json.h"

/* The spare buffer that holds a message's parts until they are framed. */
enum { PARTS };

/* A part's offsets in that buffer. Pointers would not last, as the buffer moves when it grows. */
struct span {
    size_t start;
    size_t end;
};

struct draft {
    struct span topic;
    struct span other_topics;
    struct span key;
    struct span partition_key; /* empty where the key chooses the partition */
    struct span value;
    const struct shape *shape;
    bool every_partition;
    bool only_own_topics;
};

static struct wc_bytes
bytes_of(const struct encoder *encoder, struct span span)
{
    size_t len = span.end - span.start;
    return (struct wc_bytes){len > 0 ? encoder->spare[PARTS].ptr + span.start : NULL, len};
}

static struct span
add_topic(struct encoder *encoder, const struct shape *shape)
{
    size_t start = encoder->spare[PARTS].len;
    message_put_topic(&encoder->choice, shape, &encoder->spare[PARTS]);
    return (struct span){start, encoder->spare[PARTS].len};
}

static enum wc_status
add_key(struct encoder *encoder, const struct change *change, const struct wf_datum *row,
        struct draft *draft)
{
    struct wc_buf *parts = &encoder->spare[PARTS];
    draft->key.start = parts->len;
    WC_TRY(json_put_key(encoder, change->shapes[0], row, change->old_row, parts));
    draft->key.end = draft->partition_key.start = parts->len;
    WC_TRY(json_put_partition_key(encoder, change, row, parts));
    draft->partition_key.end = parts->len;
    if (wc_bytes_equal(bytes_of(encoder, draft->partition_key), bytes_of(encoder, draft->key)))
        draft->partition_key.end = draft->partition_key.start;
    return WC_OK;
}

static enum wc_status
add_value(struct encoder *encoder, const struct change *change, struct draft *draft)
{
    draft->value.start = encoder->spare[PARTS].len;
    WC_TRY(json_put_line(encoder, change, &encoder->spare[PARTS]));
    draft->value.end = --encoder->spare[PARTS].len; /* without the newline */
    return WC_OK;
}

static enum wc_status
frame(struct encoder *encoder, const struct draft *draft, struct wc_buf *out)
{
    struct message message = {
        .topic = bytes_of(encoder, draft->topic),
        .other_topics = bytes_of(encoder, draft->other_topics),
        .key = bytes_of(encoder, draft->key),
        .value = bytes_of(encoder, draft->value),
        .table = draft->shape ? draft->shape->log_name : "none",
        .every_partition = draft->every_partition,
        .only_own_topics = draft->only_own_topics,
    };
    if (draft->partition_key.end > draft->partition_key.start && !draft->every_partition) {
        message.header_name = wc_bytes_of(PARTITION_HEADER);
        message.header_value = bytes_of(encoder, draft->partition_key);
    }
    return message_put(encoder, &message, out);
}

static enum wc_status
put_one(struct encoder *encoder, const struct change *change, struct draft draft,
        struct wc_buf *out)
{
    WC_TRY(add_value(encoder, change, &draft));
    return frame(encoder, &draft, out);
}

static bool
lacks_a_value(const struct change *change)
{
    for (size_t i = 0; i < change->shapes[0]->def.column_count; i++)
        if (change->new_row[i].form == WF_EXTERNAL && change->old_row[i].form != WF_PLAIN &&
            change->old_row[i].form != WF_TEXT)
            return true;
    return false;
}

/* The update itself, for a consumer that can take the missing values from the old row. */
static enum wc_status
put_rekey(struct encoder *encoder, const struct change *change, struct draft draft,
          struct wc_buf *out)
{
    static const char start[] = "{\"op\":\"rekey\"";
    WC_TRY(add_value(encoder, change, &draft));
    draft.value.start += strlen("update") - strlen("rekey");
    memcpy(encoder->spare[PARTS].ptr + draft.value.start, start, sizeof start - 1);
    draft.every_partition = true;
    return frame(encoder, &draft, out);
}

static enum wc_status
put_row(struct encoder *encoder, const struct change *change, struct wc_buf *out)
{
    struct draft draft = {.shape = change->shapes[0]};
    const struct wf_datum *row = change->new_row ? change->new_row : change->old_row;
    draft.topic = add_topic(encoder, draft.shape);
    if (!row || !draft.shape->def.key_is_unique)
        return put_one(encoder, change, draft, out);
    WC_TRY(add_key(encoder, change, row, &draft));
    if (!change->old_row || !change->new_row)
        return put_one(encoder, change, draft, out);

    struct draft old = draft;
    WC_TRY(add_key(encoder, change, change->old_row, &old));
    if (wc_bytes_equal(bytes_of(encoder, old.key), bytes_of(encoder, draft.key)))
        return put_one(encoder, change, draft, out);
    if (lacks_a_value(change))
        WC_TRY(put_rekey(encoder, change, old, out));
    struct change deletion = *change;
    struct change insertion = *change;
    deletion.op = CHANGE_DELETE;
    deletion.new_row = NULL;
    insertion.op = CHANGE_INSERT;
    WC_TRY(put_one(encoder, &deletion, old, out));
    return put_one(encoder, &insertion, draft, out);
}

static enum wc_status
put_truncate(struct encoder *encoder, const struct change *change, struct wc_buf *out)
{
    for (size_t i = 0; i < change->shape_count; i++) {
        struct change one = *change;
        one.shapes += i;
        one.shape_count = 1;
        one.seq += i;
        struct draft draft = {.shape = one.shapes[0], .every_partition = true};
        draft.topic = add_topic(encoder, draft.shape);
        WC_TRY(put_one(encoder, &one, draft, out));
    }
    return WC_OK;
}

static enum wc_status
put_schema(struct encoder *encoder, const struct change *change, struct wc_buf *out)
{
    struct wc_buf *parts = &encoder->spare[PARTS];
    struct draft draft = {.shape = change->shapes[!change->shapes[0]], .every_partition = true};
    draft.topic = add_topic(encoder, draft.shape);
    if (change->shapes[0] && change->shapes[1])
        draft.other_topics = add_topic(encoder, change->shapes[1]);
    WC_TRY(add_value(encoder, change, &draft));

    parts->len--; /* the closing brace */
    if (change->flags & CHANGE_RELOAD)
        PUT_LITERAL(parts, ",\"reload\":true");
    if (change->flags & CHANGE_LOOSE &&
        !(change->flags & CHANGE_PARTIAL)) /* the line of a partial change has it already */
        PUT_LITERAL(parts, ",\"loose\":true");
    if (change->flags & CHANGE_JOINS)
        PUT_LITERAL(parts, ",\"joins\":true");
    if (change->flags & CHANGE_LEAVES)
        PUT_LITERAL(parts, ",\"leaves\":true");
    PUT_LITERAL(parts, ",\"definitions\":[");
    for (size_t i = 0; i < 2; i++) {
        /* Not converted, as the whole message will be. */
        struct table_def *def =
            change->shapes[i] ? table_def_from_shape(change->shapes[i], NULL) : NULL;
        table_def_put_json(def, parts);
        wc_buf_puts(parts, i == 0 ? "," : "]}");
        table_def_free(def);
    }
    draft.value.end = parts->len;
    return frame(encoder, &draft, out);
}

/* One barrier for all the tables that it may reach. */
static enum wc_status
put_cascade(struct encoder *encoder, const struct change *change, struct wc_buf *out)
{
    struct wc_buf *parts = &encoder->spare[PARTS];
    struct draft draft = {
        .shape = change->shapes[0], .every_partition = true, .only_own_topics = true};
    draft.topic = add_topic(encoder, draft.shape);
    draft.other_topics.start = parts->len;
    for (size_t i = 1; i < change->shape_count; i++) {
        wc_buf_puts(parts, i > 1 ? " " : "");
        add_topic(encoder, change->shapes[i]);
    }
    draft.other_topics.end = parts->len;
    return put_one(encoder, change, draft, out);
}

static enum wc_status
put_logical_message(struct encoder *encoder, const struct change *change, struct wc_buf *out)
{
    struct draft draft = {.topic = add_topic(encoder, NULL)};
    draft.key.start = encoder->spare[PARTS].len;
    PUT_LITERAL(&encoder->spare[PARTS], "{\"prefix\":");
    wf_json_put_string(&encoder->spare[PARTS], change->prefix);
    wc_buf_putc(&encoder->spare[PARTS], '}');
    draft.key.end = encoder->spare[PARTS].len;
    return put_one(encoder, change, draft, out);
}

enum wc_status
json_put_messages(struct encoder *encoder, const struct change *change, struct wc_buf *out)
{
    encoder->spare[PARTS].len = 0;
    switch (change->op) {
    case CHANGE_BEGIN:
    case CHANGE_COMMIT:
        return WC_OK;
    case CHANGE_TRUNCATE:
        return put_truncate(encoder, change, out);
    case CHANGE_SCHEMA:
        return put_schema(encoder, change, out);
    case CHANGE_CASCADED:
        return put_cascade(encoder, change, out);
    case CHANGE_MESSAGE:
        return put_logical_message(encoder, change, out);
    default:
        return put_row(encoder, change, out);
    }
}
