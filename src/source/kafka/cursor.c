#include <stdlib.h>

#include "consumer.h"

enum {
    NUMBERS = sizeof(struct cursor) / sizeof(int64_t),
    LEAST_NUMBERS = offsetof(struct cursor, sample) / sizeof(int64_t),
};

void
cursor_put(const struct cursor *cursor, struct wc_buf *out)
{
    int64_t numbers[NUMBERS];
    memcpy(numbers, cursor, sizeof numbers);
    for (size_t i = 0; i < NUMBERS; i++) {
        wc_buf_put_int(out, numbers[i]);
        wc_buf_putc(out, ' ');
    }
    out->len--;
}

enum wc_status
cursor_parse(const char *text, struct cursor *out, struct wc_error *err)
{
    int64_t numbers[NUMBERS] = {0};
    const char *at = text;
    for (size_t i = 0; i < NUMBERS && *text; i++) {
        if (i == LEAST_NUMBERS && !*at)
            break;
        char *end;
        numbers[i] = strtoll(at, &end, 10);
        bool is_last = i + 1 == NUMBERS || (i + 1 == LEAST_NUMBERS && !*end);
        if (end == at || *end != (is_last ? 0 : ' ') || numbers[0] < 0)
            return wc_fail(
                err, WC_FAILED,
                "the position '%s' in bus_push_position is not one of walcap kafka; give "
                "this group a --node of its own",
                text);
        at = end;
    }
    memcpy(out, numbers, sizeof numbers);
    return WC_OK;
}

enum wc_status
cursor_commit(struct consumer *consumer, struct wc_error *err)
{
    struct partition *partition = consumer->current;
    if (!partition)
        return WC_OK;
    consumer->current = NULL;
    consumer->begun = false;
    consumer->text.len = 0;
    cursor_put(&partition->cursor, &consumer->text);
    return from_feed(
        consumer, feed_commit(consumer->feed, partition->part, wc_buf_text(&consumer->text), err));
}

enum wc_status
cursor_flush(struct consumer *consumer, struct wc_error *err)
{
    return from_feed(consumer, feed_flush(consumer->feed, err));
}

enum wc_status
cursor_take_up(struct consumer *consumer, struct partition *partition, struct wc_error *err)
{
    if (consumer->current != partition)
        WC_TRY(cursor_commit(consumer, err));
    consumer->current = partition;
    return WC_OK;
}
