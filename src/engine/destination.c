#include "destination.h"
#include "base/text.h"
#include "config/names.h"

#include <inttypes.h>
#include <strings.h>

void
destination_choose(struct settings *settings, const struct destination *const *table)
{
    const struct destination *by_scheme = NULL, *otherwise = NULL;
    for (const struct destination *const *row = table; *row; row++) {
        const char *scheme = (*row)->scheme;
        if (!scheme && (*row)->recognises(settings))
            otherwise = *row;
        if (scheme && settings->target &&
            strncasecmp(settings->target, scheme, strlen(scheme)) == 0)
            by_scheme = *row;
    }
    settings->destinations = table;
    settings->destination = by_scheme ? by_scheme : otherwise;
}

/* Only flags count, since a config file's general section may have other nodes' settings. */
static bool
is_given(const struct settings *settings, const char *flag)
{
    return settings_origin(settings, flag) == FROM_FLAG;
}

static enum wc_status
refuse_flags_of(const struct destination *other, const struct settings *settings,
                struct wc_error *err)
{
    for (const char *const *flag = other->flags; flag && *flag; flag++)
        if (is_given(settings, *flag) &&
            !(other->shares_flag && other->shares_flag(settings, *flag)))
            return wc_fail(err, WC_USAGE, "--%s has no effect without %s; leave it out", *flag,
                           other->flags_need);
    return WC_OK;
}

static enum wc_status
check_flags(const struct settings *settings, struct wc_error *err)
{
    static const char *const of_formats[] = {"format", "option"};
    const struct destination *destination = settings->destination;
    if (settings->target && settings->output)
        return wc_fail(err, WC_USAGE,
                       "--output and --target are two destinations, and a node has one; leave "
                       "one out, or give it another --node");
    for (const struct destination *const *row = settings->destinations; *row; row++)
        if (*row != destination)
            WC_TRY(refuse_flags_of(*row, settings, err));
    for (size_t i = 0; i < ARRAY_LEN(of_formats) && destination->format; i++)
        if (is_given(settings, of_formats[i]))
            return wc_fail(err, WC_USAGE, "--%s has no effect on %s; leave it out", of_formats[i],
                           destination->title);
    return WC_OK;
}

enum wc_status
destination_choose_format(const struct settings *settings, struct format_choice *out,
                          struct wc_error *err)
{
    const struct destination *destination = settings->destination;
    WC_TRY(check_flags(settings, err));
    if (destination->format)
        *out = (struct format_choice){.format = destination->format};
    else
        WC_TRY(format_choose(settings, out, err));
    out->as_messages = destination->takes_messages;
    out->rules = settings->rules;
    out->renames = !destination->is_database;
    if (out->as_messages && !out->format->makes_messages) {
        struct wc_buf others = {0};
        format_list_for_messages(&others);
        wc_fail(err, WC_USAGE, "format %s cannot go to %s; use %s", out->format->name,
                destination->title, wc_buf_text(&others));
        wc_buf_free(&others);
        return WC_USAGE;
    }
    return destination->check_settings ? destination->check_settings(settings, err) : WC_OK;
}

enum wc_status
destination_name(const struct settings *settings, const struct format_choice *choice,
                 struct bound_output *out, struct wc_error *err)
{
    *out = (struct bound_output){.offset = -1};
    if (settings->destination->name)
        WC_TRY(settings->destination->name(settings, choice, out->path, err));
    else
        snprintf(out->path, sizeof out->path, "%s", settings->target);
    size_t len = strlen(out->path);
    if (len == 0)
        return WC_OK;
    if (settings->target && settings->target_schema)
        snprintf(out->path + len, sizeof out->path - len, BOUND_SCHEMA "%s",
                 settings->target_schema);
    snprintf(out->format, sizeof out->format, "%s", choice->format->name);
    return WC_OK;
}

bool
bound_output_equal(const struct bound_output *a, const struct bound_output *b)
{
    /* As in any URI, the scheme's case does not matter. */
    size_t scheme = strcspn(a->path, ":/");
    if (!has_prefix(a->path + scheme, "://"))
        scheme = 0;
    return strncasecmp(a->path, b->path, scheme) == 0 &&
           strcmp(a->path + scheme, b->path + scheme) == 0 && strcmp(a->format, b->format) == 0;
}

static bool
is_format_of_database(const struct settings *settings, const char *format)
{
    for (const struct destination *const *row = settings->destinations; *row; row++)
        if ((*row)->is_database && strcmp((*row)->format->name, format) == 0)
            return true;
    return false;
}

enum wc_status
destination_resume(const struct settings *settings, int64_t node, const struct bound_output *bound,
                   struct bound_output *wanted, struct wc_error *err)
{
    if (bound_output_equal(bound, wanted)) {
        *wanted = *bound;
        return WC_OK;
    }
    if (!bound->path[0] || settings->change_destination)
        return WC_OK;
    bool applies = is_format_of_database(settings, bound->format);
    return wc_fail(err, WC_FAILED,
                   "node %" PRId64 " delivers %s to %s, which would miss these changes; give that "
                   "%s%s, or --change-destination",
                   node, applies ? "its rows" : bound->format, bound->path,
                   applies                 ? "--target"
                   : bound->path[0] == '/' ? "--output and --format"
                                           : "--target and --format",
                   setting_applies(setting_find("peek"), settings->command) ? ", or --peek" : "");
}

enum wc_status
destination_open(const struct destination_config *config, struct sink **out, struct wc_error *err)
{
    return config->settings->destination->open(config, out, err);
}
