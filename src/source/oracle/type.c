/* The row of Oracle in the table of sources, and what other commands see of the server. */
#include <stdlib.h>

#include "base/text.h"
#include "engine/patterns.h"
#include "postgres/pg.h"
#include "reader.h"
#include "view.h"

struct watch {
    struct log_watch watch;
    struct instance instance;
};

static bool
recognises(const struct settings *settings)
{
    return has_prefix(settings->source, ORACLE_SCHEME);
}

static enum wc_status
is_read(struct log_watch *watch, int64_t node, bool *is, struct wc_error *err)
{
    const struct instance *instance = &((struct watch *)watch)->instance;
    struct string_list sessions = {0};
    char *module = module_of_node(node);
    enum wc_status status =
        ora_list(instance->schema.ora, "SELECT SID FROM V$SESSION WHERE MODULE = :1",
                 PG_PARAMS(module), 1, &sessions, err);
    *is = sessions.count > 0;
    string_list_free(&sessions);
    free(module);
    return status == WC_OK ? WC_OK : instance_explain(instance, instance->schema.ora, err);
}

static void
close_watch(struct log_watch *watch)
{
    instance_close(&((struct watch *)watch)->instance);
    free(watch);
}

static enum wc_status
open_watch(const struct settings *settings, struct log_watch **out, struct wc_error *err)
{
    struct watch *self = wc_alloc(sizeof *self);
    if (instance_open(settings, &self->instance, err) != WC_OK) {
        close_watch(&self->watch);
        return err->status;
    }
    self->watch =
        (struct log_watch){self->instance.source_id, .is_read = is_read, .close = close_watch};
    *out = &self->watch;
    return WC_OK;
}

static enum wc_status
open_view(const struct settings *settings, struct copy_view **out, struct wc_error *err)
{
    if (settings->logical.replication_slot_name)
        return wc_fail(
            err, WC_USAGE,
            "an Oracle source has no slots; leave out --pglogical-replication-slot-name");
    return oracle_view_open(settings, out, err);
}

const struct source_type oracle_source = {
    .traits = {.follows_fetch = true},
    .open = oracle_source_open,
    .reads_beyond = source_has_joiner,
    .recognises = recognises,
    .open_watch = open_watch,
    .check = oracle_check,
    .open_view = open_view,
    .instead_of_cutover = "stop the application's writes, stop the node, run walcap oraclelogminer "
                          "once more with --until now, and then walcap verify",
    .instead_of_repair = "start walcap oraclelogminer with --recopy for each table that differs",
};
