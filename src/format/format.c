/* Chooses a format and its options, and holds what the formats share. */
#include <pthread.h>
#include <stdlib.h>
#include <strings.h>

#include "base/log.h"
#include "encoder.h"

static const struct format *const formats[] = {&json_format, &test_decoding_format,
                                               &wal2json_format, &debezium_format, &sql_format};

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

static enum wc_status
set_option(struct format_choice *choice, const char *text, struct wc_error *err)
{
    const struct format_option *options = choice->format->options;
    size_t len = strcspn(text, "=");
    for (size_t i = 0; options[i].name; i++) {
        if (strlen(options[i].name) != len || strncmp(options[i].name, text, len) != 0)
            continue;
        if (options[i].fallback_text) {
            choice->texts[i] = text + len + (text[len] != 0);
            return WC_OK;
        }
        if (parse_switch(text[len] ? text + len + 1 : "on", &choice->options[i]))
            return WC_OK;
        return wc_fail(err, WC_USAGE, "-o %s: the value must be 0 or 1", text);
    }
    wc_fail(err, WC_USAGE, "format %s has no option '%.*s'", choice->format->name, (int)len, text);
    struct wc_buf names = {0};
    for (size_t i = 0; options[i].name; i++)
        wc_buf_printf(&names, "%s%s", i ? ", " : "", options[i].name);
    wc_remedy(err, "it takes %s", names.len ? wc_buf_text(&names) : "none");
    wc_buf_free(&names);
    return WC_USAGE;
}

enum wc_status
format_choose(const struct settings *settings, struct format_choice *out, struct wc_error *err)
{
    *out = (struct format_choice){0};
    for (size_t i = 0; i < ARRAY_LEN(formats); i++)
        if (strcmp(formats[i]->name, settings->format) == 0)
            out->format = formats[i];
    if (!out->format)
        return wc_fail(err, WC_USAGE, "there is no format '%s'; see --help", settings->format);
    out->marks = out->format->marks;
    out->topic_prefix = settings->kafka.topic_prefix;
    for (size_t i = 0; i < FORMAT_MAX_OPTIONS; i++) {
        out->options[i] = out->format->options[i].fallback;
        out->texts[i] = out->format->options[i].fallback_text;
    }
    for (size_t i = 0; i < settings->format_options.count; i++)
        WC_TRY(set_option(out, settings->format_options.items[i], err));
    return out->format->check ? out->format->check(out, err) : WC_OK;
}

static void
prepare_shape(const void *context, struct shape *shape)
{
    const struct format_choice *choice = context;
    choice->format->prepare(choice, shape);
}

struct table *
format_prepare(const struct format_choice *choice, struct table *table)
{
    if (choice)
        prepare_shape(choice, &table->shape);
    return table;
}

struct shape_planner
format_planner(const struct format_choice *choice)
{
    if (!choice)
        return (struct shape_planner){0};
    return (struct shape_planner){choice->format->shows_details, prepare_shape, choice};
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
            "repeat it; upgrade the server, or use REPLICA IDENTITY FULL");
    return fail_in_column(encoder, column);
}

enum wc_status
fail_in_column(struct encoder *encoder, const struct column *column)
{
    if (encoder->printer.err->cause == WC_CAUSE_NO_DECODER)
        wc_remedy(encoder->printer.err, "--unknown-types=hex prints its bytes");
    return wc_context(encoder->printer.err, "column %s", column->quoted_name);
}
