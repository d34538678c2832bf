/* The destination for any --target that no scheme claims: a database of one of the SQL engines. */
#include <stdlib.h>

#include "apply.h"
#include "engine/database_check.h"
#include "engine/destination.h"
#include "engine/schema/sync.h"

static const char *const flags[] = {
    "on-ddl",
    "table-handling",
    "copy-schema",
    "target-schema",
    "dlq-table-name",
    "target-is-clone",
    "parallelism",
    "flush-size",
    "flush-period",
    "schema-refresh",
    "target-max-pool-size",
    "target-idle-time",
    "target-max-lifetime",
    "target-statement-cache-size",
    "max-retries",
    "retry-initial-backoff",
    "retry-max-backoff",
    "retry-multiplier",
    NULL,
};

static bool
recognises(const struct settings *settings)
{
    return settings->target != NULL;
}

static bool
shares_flag(const struct settings *settings, const char *flag)
{
    /* fetch keeps no record of an earlier copy into a stream, so it must be told of one. */
    if (strcmp(flag, "table-handling") == 0)
        return settings->command->only_copies;
    /* By default, a command that follows a fetch stops at DDL that a relay cannot pass on. */
    bool may_stop =
        destination_is_relay(settings->destination) && settings->source_traits.follows_fetch;
    return strcmp(flag, "on-ddl") == 0 && may_stop && strcmp(settings->apply.on_ddl, "ignore") == 0;
}

static enum wc_status
open_sink(const struct destination_config *config, struct sink **out, struct wc_error *err)
{
    const struct settings *settings = config->settings;
    struct apply_config apply = {
        .settings = settings,
        .status = config->status,
        .node = config->node,
        .encoding = config->encoding,
        .source = {config->source_is_postgresql, settings->source,
                   .timeout_ms = settings->timeout_ms},
        .source_id = config->source_is_postgresql ? config->source_id : NULL,
        .origin = config->source_id,
        .spill_dir = config->spill_dir,
    };
    return apply_sink_open(&apply, out, err);
}

static enum wc_status
name_database(const struct settings *settings, const struct format_choice *choice,
              char name[PATH_MAX], struct wc_error *err)
{
    struct db *db;
    (void)choice;
    WC_TRY(db_open("target", settings->target, settings, &db, err));
    char *own = db_name(db);
    snprintf(name, PATH_MAX, "%s", own);
    free(own);
    db_close(db);
    return WC_OK;
}

static void
check(struct checklist *list, const struct settings *settings)
{
    database_check(list, "target", settings->target, settings);
}

/* A target that is down has no part in a cut-over. */
static enum wc_status
abandon(const struct settings *settings, int64_t node, const char *source_id, struct wc_error *err)
{
    struct db *db;
    int64_t recorded = node;
    if (db_open("target", settings->target, settings, &db, err) != WC_OK)
        return WC_OK;
    bool copies_all = schema_record_find_node(db, source_id, &recorded, err) == WC_OK;
    db_close(db);
    struct schema_sync sync = {settings, .node = node};
    enum wc_status status = sync_hand_over(&sync, copies_all, err);
    sync_release(&sync);
    return status;
}

const struct destination sql_destination = {
    .title = "a SQL target",
    .recognises = recognises,
    .is_database = true,
    .format = &apply_format,
    .flags = flags,
    .flags_need = "a SQL database as --target",
    .shares_flag = shares_flag,
    .open = open_sink,
    .name = name_database,
    .check = check,
    .abandon = abandon,
    .forget_table = dlq_forget_table,
    .queue_row = dlq_queue_row,
};
