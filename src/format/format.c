/* Chooses a format and its options. */
#include "format.h"

#include "config/formats.h"
#include "encoder.h"
#include "model/rules/ruling.h"

#define DECLARE(name) extern const struct format name##_format;
#define ADDRESS(name) &name##_format,

EACH_FORMAT(DECLARE)

static const struct format *const formats[] = {EACH_FORMAT(ADDRESS)};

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

void
format_list_for_messages(struct wc_buf *out)
{
    const char *separator = "";
    for (size_t i = 0; i < ARRAY_LEN(formats); i++) {
        if (formats[i]->makes_messages) {
            wc_buf_printf(out, "%s%s", separator, formats[i]->name);
            separator = " or ";
        }
    }
}

static void
prepare_shape(const void *context, struct shape *shape)
{
    const struct format_choice *choice = context;
    table_plan_ruled((struct table *)shape, choice->renames ? choice->rules : NULL);
    choice->format->prepare(choice, shape->ruled ? shape->ruled : shape);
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
