/* The row of MySQL and MariaDB in the table of sources. */
#include "engine/patterns.h"
#include "source.h"

static bool
recognises(const struct settings *settings)
{
    return dialect_for_uri(settings->source)->has_binlog;
}

struct joiner_search {
    const struct settings *now, *before;
    bool *found;
};

static enum wc_status
judge_table(void *context, const struct wf_datum *row, struct wc_error *err)
{
    (void)err;
    const struct joiner_search *search = context;
    const char *schema = (const char *)row[0].bytes.ptr, *name = (const char *)row[1].bytes.ptr;
    *search->found |= selection_takes_name(search->now, schema, name) &&
                      !selection_takes_name(search->before, schema, name);
    return WC_OK;
}

static enum wc_status
reads_beyond(const struct settings *settings, const struct settings *copy, bool *found,
             struct wc_error *err)
{
    *found = false;
    struct db *source;
    WC_TRY(db_open("source", settings->source, settings, &source, err));
    enum wc_status status =
        db_query(source,
                 "SELECT table_schema, table_name FROM information_schema.tables"
                 " WHERE table_schema = database() AND table_type <> 'VIEW'",
                 NULL, judge_table, &(struct joiner_search){settings, copy, found}, err);
    db_close(source);
    return status;
}

static void
add_unmatched(void *list, const char *problem, bool is_mistake)
{
    (void)is_mistake;
    checklist_add(list, "patterns", CHECK_WARNING, "%s; " UNMATCHED_REMEDY, problem);
}

static void
check_patterns(struct checklist *list, const struct settings *settings)
{
    struct table_names names = {0};
    struct wc_error err;
    if (!selection_takes_all(settings) && table_names_add_source(&names, settings, &err) == WC_OK)
        selection_find_unmatched(settings, &names, NULL, add_unmatched, list);
    table_names_free(&names);
}

static bool
check(struct checklist *list, const struct settings *settings)
{
    mysql_source_check(list, settings);
    check_patterns(list, settings);
    return true;
}

static enum wc_status
open_view(const struct settings *settings, struct copy_view **out, struct wc_error *err)
{
    if (settings->logical.replication_slot_name)
        return wc_fail(err, WC_USAGE,
                       "a MySQL source has no slots; leave out --pglogical-replication-slot-name");
    return mysql_view_open(settings, out, err);
}

const struct source_type mysql_source = {
    .traits = {.follows_fetch = true},
    .open = mysql_source_open,
    .reads_beyond = reads_beyond,
    .recognises = recognises,
    .open_watch = mysql_watch_open,
    .check = check,
    .open_view = open_view,
};
