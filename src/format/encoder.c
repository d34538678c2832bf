#include "encoder.h"

#include <pthread.h>
#include <stdlib.h>
#include <strings.h>

#include "base/log.h"

bool
parse_switch(const char *text, bool *value)
{
    static const char *const words[] = {"0", "1", "off", "on",  "false", "true",
                                        "f", "t", "no",  "yes", "n",     "y"};
    for (size_t i = 0; i < ARRAY_LEN(words); i++) {
        if (strcasecmp(text, words[i]) == 0) {
            *value = i % 2;
            return true;
        }
    }
    return false;
}

void
encoder_release(struct encoder *encoder)
{
    if (encoder->own)
        encoder->choice.format->release(encoder);
    wf_printer_release(&encoder->printer);
    wc_buf_free(&encoder->scratch);
    wc_buf_free(&encoder->stamp);
    for (size_t i = 0; i < ENCODER_SPARES; i++)
        wc_buf_free(&encoder->spare[i]);
}

void
pieces_start(struct wc_buf *label, const void *plan, size_t size)
{
    struct pieces pieces = {.bounds = {sizeof pieces}};
    wc_buf_put(label, &pieces, sizeof pieces);
    wc_buf_put(label, plan, size);
    piece_end(label, PIECE_PLAN);
}

void
piece_end(struct wc_buf *label, unsigned index)
{
    ((struct pieces *)(void *)label->ptr)->bounds[index + 1] = (uint32_t)label->len;
}

void
warn_once(const struct shape *shape, const char *warning)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct string_list given;
    char *line = wc_format("table %s: %s", shape->log_name, warning);
    pthread_mutex_lock(&lock);
    if (!string_list_has(&given, line)) {
        string_list_add(&given, line);
        log_warning("%s", line);
    }
    pthread_mutex_unlock(&lock);
    free(line);
}

enum wc_status
put_missing(struct encoder *encoder, const struct column *column, struct wc_buf *out)
{
    if (column->missing_error) {
        *encoder->printer.err = *column->missing_error;
        return column->missing_error->status;
    }
    wc_buf_puts(out, column->def->missing);
    return WC_OK;
}

enum wc_status
fail_for_unrepeated_key(struct encoder *encoder, const struct column *column)
{
    wc_fail(encoder->printer.err, WC_UNSUPPORTED,
            "it identifies the row but is stored out of line, and this server's WAL does not "
            "repeat it; use REPLICA IDENTITY FULL and wal_level=logical");
    return fail_in_column(encoder, column);
}

enum wc_status
fail_in_column(struct encoder *encoder, const struct column *column)
{
    if (encoder->printer.err->cause == WC_CAUSE_NO_DECODER)
        wc_remedy(encoder->printer.err, "--unknown-types=hex prints its bytes");
    return wc_context(encoder->printer.err, "column %s", column->quoted_name);
}
