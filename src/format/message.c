/* A frame is a struct frame and then each field's bytes. It never leaves the process. */
#include "message.h"

enum { TOPIC, OTHER_TOPICS, TABLE, KEY, VALUE, HEADER_NAME, HEADER_VALUE, FIELDS };
enum { LONGEST_TOPIC = 249 };

#define ABSENT UINT32_MAX

struct frame {
    uint32_t lengths[FIELDS];
    uint16_t every_partition;
    uint16_t only_own_topics;
};

enum wc_status
message_put(struct encoder *encoder, const struct message *message, struct wc_buf *out)
{
    const char *table = message->table ? message->table : "";
    const struct wc_bytes fields[FIELDS] = {
        message->topic,       message->other_topics, {(const uint8_t *)table, strlen(table) + 1},
        message->key,         message->value,        message->header_name,
        message->header_value};
    struct frame frame = {.every_partition = message->every_partition,
                          .only_own_topics = message->only_own_topics};
    size_t frame_at = out->len;
    wc_buf_put(out, &frame, sizeof frame);
    for (size_t i = 0; i < FIELDS; i++) {
        size_t start = out->len;
        frame.lengths[i] = ABSENT;
        if (!fields[i].ptr)
            continue;
        wc_buf_put(out, fields[i].ptr, fields[i].len);
        if (i >= KEY && encoder->converter && encoder->converter->needed)
            WC_TRY(converter_convert(encoder->converter, out, start, encoder->printer.err));
        if (out->len - start > INT32_MAX)
            return wc_fail(encoder->printer.err, WC_UNSUPPORTED,
                           "its message has %zu bytes, more than Kafka's protocol can carry",
                           out->len - start);
        frame.lengths[i] = (uint32_t)(out->len - start);
    }
    memcpy(out->ptr + frame_at, &frame, sizeof frame);
    return WC_OK;
}

void
message_take(struct wc_bytes *framed, struct message *out)
{
    struct frame frame;
    struct wc_bytes fields[FIELDS] = {0};
    memcpy(&frame, framed->ptr, sizeof frame);
    *framed = wc_bytes_after(*framed, sizeof frame);
    for (size_t i = 0; i < FIELDS; i++) {
        if (frame.lengths[i] != ABSENT) {
            fields[i] = (struct wc_bytes){framed->ptr, frame.lengths[i]};
            *framed = wc_bytes_after(*framed, frame.lengths[i]);
        }
    }
    *out = (struct message){.topic = fields[TOPIC],
                            .other_topics = fields[OTHER_TOPICS],
                            .table = (const char *)fields[TABLE].ptr,
                            .key = fields[KEY],
                            .value = fields[VALUE],
                            .header_name = fields[HEADER_NAME],
                            .header_value = fields[HEADER_VALUE],
                            .every_partition = frame.every_partition,
                            .only_own_topics = frame.only_own_topics};
}

static inline bool
is_allowed(uint8_t c)
{
    return ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || (c >= '0' && c <= '9') || c == '.' ||
           c == '-';
}

/* As Debezium does it, which counts in UTF-16: a character of four bytes becomes two. */
static void
put_name(const char *name, struct wc_buf *out)
{
    uint8_t *end = wc_buf_reserve(out, 2 * strlen(name));
    for (const uint8_t *at = (const uint8_t *)name; *at; at++) {
        if (*at >= 0xF0)
            *end++ = '_';
        if ((*at & 0xC0) != 0x80 || at == (const uint8_t *)name || at[-1] < 0x80)
            *end++ = is_allowed(*at) ? *at : '_';
    }
    wc_buf_end_at(out, end);
}

void
message_put_topic(const struct format_choice *choice, const struct shape *shape, struct wc_buf *out)
{
    size_t start = out->len;
    put_name(choice->topic_prefix ? choice->topic_prefix : DEFAULT_TOPIC_PREFIX, out);
    wc_buf_putc(out, '.');
    if (shape) {
        put_name(shape->utf8_schema, out);
        wc_buf_putc(out, '.');
    }
    put_name(shape ? shape->utf8_name : "message", out);
    out->len = WC_MIN(out->len, start + LONGEST_TOPIC);
}
