/* Finds the tables of both sides, and the nodes that feed the target. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "command/sources.h"
#include "comparison.h"
#include "engine/carry/aliases.h"
#include "engine/copy/copy.h"
#include "engine/patterns.h"
#include "engine/rules/memory.h"
#include "engine/schema/lookup.h"
#include "engine/schema/unstreamed.h"
#include "sql/names.h"

struct survey {
    struct verification *verification;
    struct table_names selected;
};

static void
add_name(void *names, const char *schema, const char *table)
{
    table_names_add(names, schema, table);
}

enum wc_status
verification_connect(const struct settings *settings, struct db *dbs[SIDES], struct wc_error *err)
{
    for (enum side side = SOURCE; side < SIDES; side++) {
        if (dbs[side])
            continue;
        WC_TRY(db_open(side == SOURCE ? "source" : "target",
                       side == SOURCE ? settings->source : settings->target, settings, &dbs[side],
                       err));
        /* A row security policy then raises an error, and cannot silently hide rows. */
        if (db_dialect(dbs[side])->has_row_security)
            WC_TRY(db_run(dbs[side], "SET row_security = off", NULL, NULL, err));
        if (side == TARGET && !db_dialect(dbs[SOURCE])->has_wal)
            WC_TRY(aliases_find(&(struct alias_search){settings, dbs[side], .ignores_case = true},
                                err));
    }
    return WC_OK;
}

/* A running node catches up first, so that the tables which are listed are of the present. */
static enum wc_status
meet_feeder(const struct verification *self, struct feeder *feeder, const struct target_node *node,
            struct wc_error *err)
{
    struct remote *remote = &feeder->remote;
    WC_TRY(remote_open(remote, self->settings, node, err));
    remote->deadline_ms =
        self->settings->wait_timeout_ms ? clock_ms() + self->settings->wait_timeout_ms : 0;
    if (remote->watch || node->cutover.stage == CUTOVER_FINISHED)
        return WC_OK;
    enum wc_status status = remote_keep_running(remote, err);
    if (status == WC_OK)
        status = remote_catch_up(remote, REQUEST_REACH, err);
    remote->deadline_ms = 0;
    feeder->is_running = status == WC_OK;
    if (status == WC_MISSING)
        log_info("%s; a change that it has yet to apply shows as a difference", err->message);
    return status == WC_MISSING ? WC_OK : status;
}

struct feeder *
verification_find_running(const struct verification *self)
{
    for (size_t i = 0; i < self->feeder_count; i++)
        if (self->feeders[i].is_running)
            return &self->feeders[i];
    return NULL;
}

static bool
same_schema(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

static enum wc_status
find_feeders(struct verification *self, struct wc_error *err)
{
    const struct settings *settings = self->settings;
    struct source_id source = {0};
    if (self->is_postgresql || sources_find_origin(settings)->open_watch)
        WC_TRY(remote_identify(settings, &source, err));
    enum wc_status status =
        target_nodes_read(self->dbs[TARGET], source.database, &self->nodes, err);
    if (status == WC_FAILED && !settings->copy.repair) {
        struct wc_error later;
        if (rules_load_as_stored(settings, (struct rule_home){0}, &later) != WC_OK)
            return (*err = later).status;
        log_info("cannot tell which node feeds the target: %s", err->message);
        return WC_OK;
    }
    WC_TRY(status);
    WC_TRY(rules_load_as_stored(settings, rule_home_at(self->dbs[TARGET], settings->node, &source),
                                err));
    if (!self->is_postgresql && !sources_find_origin(settings)->open_watch)
        return WC_OK;
    self->feeders = wc_alloc((self->nodes.count + 1) * sizeof *self->feeders);
    for (const struct target_node *node = self->nodes.items;
         node < self->nodes.items + self->nodes.count; node++) {
        struct settings *flags = wc_alloc(sizeof *flags);
        target_node_lend_flags(node, flags);
        if (node->arguments.count == 0 ||
            !same_schema(flags->target_schema, settings->target_schema)) {
            if (node->arguments.count > 0)
                log_info("node %1$" PRId64 " has another --target-schema; to compare what it "
                         "feeds, give --node %1$" PRId64,
                         node->id);
            settings_release(flags);
            free(flags);
            continue;
        }
        struct feeder *feeder = &self->feeders[self->feeder_count++];
        feeder->flags = flags;
        WC_TRY(meet_feeder(self, feeder, node, err));
    }
    return WC_OK;
}

static void
add_table(struct survey *survey, const struct table_def *def)
{
    struct verification *self = survey->verification;
    struct verified table = {wc_strdup(def->schema), wc_strdup(def->name), .oid = def->oid};
    table.surveyed = rules_hide(self->settings->rules) ? table_def_copy(def) : NULL;
    for (size_t i = 0; i < self->feeder_count; i++)
        if (selection_takes(self->feeders[i].flags, def) &&
            !(table.feeder && table.feeder->is_running))
            table.feeder = &self->feeders[i];
    self->tables = wc_realloc(self->tables, (self->table_count + 1) * sizeof *self->tables);
    self->tables[self->table_count++] = table;
    add_name(&survey->selected, def->schema, def->name);
}

static bool
is_selected(const struct settings *settings, const char *schema, const char *table)
{
    const char *queue = settings->apply.dlq_table_name;
    return selection_takes_name(settings, schema, table) && !(queue && strcmp(queue, table) == 0);
}

/* It goes by the node that feeds the target, if there is one. */
static enum wc_status
choose_schema(struct verification *self, struct copy_view *view, struct wc_error *err)
{
    const struct settings *settings = self->settings;
    struct schema_sync sync = {settings, settings->node, .target = self->dbs[TARGET]};
    struct unstreamed unstreamed = {0};
    WC_TRY(sync_choose_mode(sync.target, settings, view->source_id.database, false, &sync.node,
                            &self->copies_all, err));
    enum wc_status status =
        schema_record_find_node(sync.target, view->source_id.database, &sync.node, err);
    self->schema_node = sync.node = status == WC_MISSING ? -1 : sync.node;
    if (status == WC_OK || status == WC_MISSING)
        status = unstreamed_read(&sync, self->copies_all, &unstreamed, err);
    copy_leave_out(view, &unstreamed);
    unstreamed_release(&unstreamed);
    sync_release(&sync);
    return status;
}

/* For PostgreSQL it takes the copy's tables, so a parent's name selects its partitions. */
static enum wc_status
select_tables(struct survey *survey, const struct table_names *all, struct wc_error *err)
{
    struct verification *self = survey->verification;
    const struct settings *settings = self->settings;
    if (!self->is_postgresql) {
        for (size_t i = 0; i < all->tables.count; i++)
            if (is_selected(settings, all->schemas.items[i], all->tables.items[i]))
                add_table(survey,
                          &(struct table_def){all->schemas.items[i], .name = all->tables.items[i]});
        return WC_OK;
    }
    struct copy_view *view;
    WC_TRY(pg_view_open_as(settings, &(struct pg_view_config){.only_looks = true}, &view, err));
    enum wc_status status = choose_schema(self, view, err);
    if (status == WC_OK)
        status = copy_refuse_meeting_tables(settings, view, self->dbs[TARGET], err);
    for (size_t i = 0; i < view->table_count; i++)
        add_table(survey, view->tables[i].def);
    view->close(view);
    return status;
}

/* The source's schema that would go to this one, or NULL if none that is compared would. */
static const char *
schema_on_source(const struct survey *survey, const struct table_names *source, const char *schema)
{
    const struct db *target = survey->verification->dbs[TARGET];
    const struct table_names *selected = &survey->selected;
    for (size_t i = 0; i < selected->schemas.count + source->schemas.count; i++) {
        const char *own = i < selected->schemas.count
                              ? selected->schemas.items[i]
                              : source->schemas.items[i - selected->schemas.count];
        const char *only = db_only_schema(target);
        if (!db_dialect(target)->has_schemas || strcmp(only ? only : own, schema) == 0)
            return own;
    }
    bool mirrors = db_dialect(survey->verification->dbs[SOURCE])->has_schemas &&
                   !survey->verification->settings->target_schema;
    return mirrors ? schema : NULL;
}

/* Whether the source would fill this table of the target, if it had one of the right name. */
static bool
is_in_reach(const struct survey *survey, const struct table_names *source, struct place table)
{
    const struct settings *settings = survey->verification->settings;
    const struct db *target = survey->verification->dbs[TARGET];
    const char *own = schema_on_source(survey, source, table.schema);
    if (!rules_have(settings->rules, RULE_RENAME))
        return own && is_selected(settings, own, table.name);
    /* Other sources are likely to feed the target too, so only this one's schemas count. */
    const struct string_list *homes = &survey->selected.schemas;
    for (size_t i = 0; i < homes->count; i++) {
        struct place origin = table;
        if ((i == 0 || strcmp(homes->items[i], homes->items[i - 1]) != 0) &&
            db_find_origin(target, homes->items[i], &origin) &&
            strcmp(origin.schema, homes->items[i]) == 0 &&
            is_selected(settings, origin.schema, origin.name))
            return true;
    }
    return false;
}

static void
add_counterparts(const struct db *target, const struct table_names *source, struct lookup *out)
{
    for (size_t i = 0; i < source->tables.count; i++) {
        struct place place =
            db_place_for(target, source->schemas.items[i], source->tables.items[i]);
        const char *schema = place.schema;
        char *name = db_table_for(target, schema, place.name);
        *lookup_at_name(out, db_dialect(target)->has_schemas ? schema : NULL, name) = out;
        free(name);
    }
}

/* Not a dead-letter queue, which its columns show, nor a partition, whose rows its parent shows. */
static enum wc_status
is_worth_listing(struct db *db, const char *schema, const char *table, bool *is_worth,
                 struct wc_error *err)
{
    struct table_def *def;
    WC_TRY(db_describe(db, schema, table, &def, err));
    *is_worth =
        !(table_def_find(def, "nodeid") >= 0 && table_def_find(def, "new_key_digest") >= 0) &&
        !def->parent_name && !has_prefix(table, OWN_ROWS_PREFIX);
    table_def_free(def);
    return WC_OK;
}

static enum wc_status
report_extra_tables(const struct survey *survey, const struct table_names *source,
                    struct wc_error *err)
{
    const struct settings *settings = survey->verification->settings;
    struct db *target = survey->verification->dbs[TARGET];
    struct table_names found = {0};
    struct lookup counterparts = {0};
    add_counterparts(target, source, &counterparts);
    add_counterparts(target, &survey->selected, &counterparts);
    enum wc_status status = db_list_tables(target, add_name, &found, err);
    for (size_t i = 0; i < found.tables.count && status == WC_OK; i++) {
        const char *schema = found.schemas.items[i];
        const char *table = found.tables.items[i];
        bool is_worth = false;
        if (lookup_get_name(&counterparts, db_dialect(target)->has_schemas ? schema : NULL,
                            table) ||
            !is_in_reach(survey, source, (struct place){schema, table}))
            continue;
        /* db_describe would take an alias for the name of another table. */
        is_worth = db_is_alias(target, schema, table);
        if (!is_worth)
            status = is_worth_listing(target, schema, table, &is_worth, err);
        if (status == WC_OK && is_worth)
            report_table_only_on(settings, TARGET, schema, table);
    }
    table_names_free(&found);
    lookup_release(&counterparts, false);
    return status;
}

enum wc_status
verification_survey(struct verification *self, struct wc_error *err)
{
    struct survey survey = {.verification = self};
    struct table_names all = {0};
    WC_TRY(verification_connect(self->settings, self->dbs, err));
    self->is_postgresql = db_dialect(self->dbs[SOURCE])->has_wal;
    self->schema_node = -1;
    WC_TRY(copy_refuse_own_source(self->settings, self->dbs[TARGET], err));
    WC_TRY(patterns_check_source(self->settings, self->dbs[TARGET], err));
    WC_TRY(find_feeders(self, err));
    enum wc_status status = db_list_tables(self->dbs[SOURCE], add_name, &all, err);
    if (status == WC_OK)
        status = select_tables(&survey, &all, err);
    if (status == WC_OK && !self->is_quiet)
        status = report_extra_tables(&survey, &all, err);
    table_names_free(&all);
    table_names_free(&survey.selected);
    return status;
}
