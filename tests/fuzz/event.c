/* The value of a Kafka message in walcap's json. */
#include "source/kafka/event.h"
#include "model/table.h"
#include "targets.h"

static void
touch_members(const struct members *members)
{
    fuzz_require(members->count <= EVENT_MOST_COLUMNS);
    for (size_t i = 0; i < members->count; i++) {
        fuzz_touch(members->items[i].name);
        fuzz_touch(members->items[i].value.bytes);
    }
}

FUZZ_TARGET(event)
{
    static const char next[] = "{\"op\":\"message\"}";
    struct event_parser *parser = event_parser_new();
    const struct event *event;
    struct wc_error err;
    bool accepted = event_read(parser, input, &event, &err) == WC_OK;
    fuzz_require(accepted || err.status == WC_CORRUPT);
    if (accepted) {
        fuzz_touch(event->schema);
        fuzz_touch(event->table);
        touch_members(&event->key);
        touch_members(&event->row);
        for (size_t i = 0; i < 2; i++)
            if (event->definitions[i])
                table_release(table_from_def(event->definitions[i]));
    }
    /* Nothing of one message may reach the next. */
    fuzz_require(event_read(parser, wc_bytes_of(next), &event, &err) == WC_OK);
    event_parser_free(parser);
    return accepted;
}
