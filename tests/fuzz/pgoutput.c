#include "targets.h"

#include "source/pglogical/pgoutput.h"

static void
touch_row(const struct wf_datum *row, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        fuzz_require(row[i].form == WF_TEXT || row[i].form == WF_NULL ||
                     row[i].form == WF_EXTERNAL);
        fuzz_touch(row[i].bytes);
    }
}

static void
touch(const struct pgoutput_message *message)
{
    enum pgoutput_kind kind = message->kind;
    if (kind == PGOUTPUT_RELATION || kind == PGOUTPUT_TYPE) {
        fuzz_touch(wc_bytes_of(message->schema));
        fuzz_touch(wc_bytes_of(message->name));
    }
    for (size_t i = 0; kind == PGOUTPUT_RELATION && i < message->count; i++)
        fuzz_touch(wc_bytes_of(message->columns[i].name));
    for (size_t i = 0; kind == PGOUTPUT_TRUNCATE && i < message->count; i++)
        pgoutput_truncated(message, i);
    if (kind == PGOUTPUT_INSERT || kind == PGOUTPUT_UPDATE)
        touch_row(message->new_row, message->count);
    if (kind == PGOUTPUT_DELETE || (kind == PGOUTPUT_UPDATE && message->has_old))
        touch_row(message->old_row, message->count);
    if (kind == PGOUTPUT_MESSAGE) {
        fuzz_touch(message->prefix);
        fuzz_touch(message->content);
    }
}

/* One message. */
FUZZ_TARGET(pgoutput)
{
    static struct pgoutput_message message;
    struct wc_error err;
    if (pgoutput_parse(input, 0x1000028, &message, &err) != WC_OK) {
        fuzz_require(strstr(err.message, " at 0/1000028: ") != NULL);
        return false;
    }
    touch(&message);
    return true;
}
