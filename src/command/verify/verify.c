/* Finds the tables of both sides, and compares them side by side. */
#include <stdlib.h>

#include "base/log.h"
#include "base/signals.h"
#include "command/commands.h"
#include "command/sources.h"
#include "comparison.h"
#include "engine/copy/copy.h"
#include "engine/patterns.h"
#include "engine/schema/unstreamed.h"

struct verification {
    const struct settings *settings;
    struct table_names selected;
    _Atomic size_t next;
    _Atomic size_t differing;
    _Atomic size_t unsure;
    size_t objects;          /* other than tables, that differ */
    struct schema_sync sync; /* has a source only if that is PostgreSQL */
    bool copies_all;
};

struct verifier {
    struct verification *verification;
    struct db *dbs[SIDES];
    pthread_t thread;
};

static void
add_name(void *names, const char *schema, const char *table)
{
    table_names_add(names, schema, table);
}

static enum wc_status
connect_both(struct verifier *verifier, struct wc_error *err)
{
    const struct settings *settings = verifier->verification->settings;
    for (enum side side = SOURCE; side < SIDES; side++) {
        struct db **db = &verifier->dbs[side];
        if (*db)
            continue;
        WC_TRY(db_open(side == SOURCE ? "source" : "target",
                       side == SOURCE ? settings->source : settings->target, settings, db, err));
        /* A row security policy then raises an error, and cannot silently hide rows. */
        if (db_dialect(*db)->has_row_security)
            WC_TRY(db_run(*db, "SET row_security = off", NULL, NULL, err));
    }
    return WC_OK;
}

static void
disconnect(struct verifier *verifier)
{
    for (enum side side = SOURCE; side < SIDES; side++) {
        db_close(verifier->dbs[side]);
        verifier->dbs[side] = NULL;
    }
}

static enum wc_status
compare_table(struct comparison *comparison, struct wc_error *err)
{
    struct db *target = comparison->dbs[TARGET];
    WC_TRY(db_describe(comparison->dbs[SOURCE], comparison->schema, comparison->name,
                       &comparison->defs[SOURCE], err));
    enum wc_status status = db_describe(target, db_schema_for(target, comparison->schema),
                                        comparison->name, &comparison->defs[TARGET], err);
    if (status == WC_MISSING) {
        report_table_only_on(comparison->settings, SOURCE, comparison->schema, comparison->name);
        comparison->definitions++;
        return WC_OK;
    }
    WC_TRY(status);
    compare_columns(comparison);
    if (!comparison->settings->copy.rows)
        return WC_OK;
    WC_TRY(compare_rows(comparison, err));
    report_table_summary(comparison);
    return WC_OK;
}

static void *
compare_tables(void *argument)
{
    struct verifier *verifier = argument;
    struct verification *verification = verifier->verification;
    const struct table_names *selected = &verification->selected;
    for (size_t at; (at = verification->next++) < selected->tables.count;) {
        struct comparison comparison = {verification->settings, selected->schemas.items[at],
                                        .name = selected->tables.items[at]};
        struct wc_error err;
        enum wc_status status = connect_both(verifier, &err);
        memcpy(comparison.dbs, verifier->dbs, sizeof comparison.dbs);
        if (status != WC_OK || compare_table(&comparison, &err) != WC_OK) {
            log_error("table %s.%s: %s", comparison.schema, comparison.name, err.message);
            verification->unsure++;
            disconnect(verifier);
        }
        verification->differing += comparison_differs(&comparison);
        table_def_free(comparison.defs[SOURCE]);
        table_def_free(comparison.defs[TARGET]);
        free(comparison.pairs);
    }
    return NULL;
}

static bool
is_selected(const struct settings *settings, const char *schema, const char *table)
{
    const char *queue = settings->apply.dlq_table_name;
    return selection_takes_name(settings, schema, table) && !(queue && strcmp(queue, table) == 0);
}

/* It goes by the node that feeds the target, if there is one. */
static enum wc_status
choose_schema(struct verifier *verifier, struct copy_view *view, struct wc_error *err)
{
    struct verification *verification = verifier->verification;
    const struct settings *settings = verification->settings;
    struct schema_sync *sync = &verification->sync;
    struct unstreamed unstreamed = {0};
    *sync = (struct schema_sync){settings, settings->node, .target = verifier->dbs[TARGET]};
    WC_TRY(sync_choose_mode(sync->target, settings, view->source_id.database, false, &sync->node,
                            &verification->copies_all, err));
    enum wc_status status =
        schema_record_find_node(sync->target, view->source_id.database, &sync->node, err);
    if (status == WC_MISSING)
        sync->node = -1;
    if (status == WC_OK || status == WC_MISSING)
        status = unstreamed_read(sync, verification->copies_all, &unstreamed, err);
    copy_leave_out(view, &unstreamed);
    unstreamed_release(&unstreamed);
    return status;
}

static void
take_finding(void *context, enum schema_finding finding, const char *what)
{
    struct verification *verification = context;
    verification->objects += finding <= SCHEMA_DIFFERING;
    report_object(verification->settings, finding, what);
}

/* For PostgreSQL it takes the copy's tables, so a parent's name selects its partitions. */
static enum wc_status
select_tables(struct verifier *verifier, const struct table_names *all, struct wc_error *err)
{
    const struct settings *settings = verifier->verification->settings;
    struct table_names *selected = &verifier->verification->selected;
    const struct source_type *source = sources_find_origin(settings);
    if (!source->open_view_as || !db_dialect(verifier->dbs[SOURCE])->has_wal) {
        for (size_t i = 0; i < all->tables.count; i++)
            if (is_selected(settings, all->schemas.items[i], all->tables.items[i]))
                add_name(selected, all->schemas.items[i], all->tables.items[i]);
        return WC_OK;
    }
    struct copy_view *view;
    WC_TRY(
        source->open_view_as(settings, &(struct pg_view_config){.only_looks = true}, &view, err));
    enum wc_status status = choose_schema(verifier, view, err);
    if (status == WC_OK)
        status = copy_refuse_meeting_tables(view, verifier->dbs[TARGET], err);
    for (size_t i = 0; i < view->table_count; i++)
        add_name(selected, view->tables[i].def->schema, view->tables[i].def->name);
    view->close(view);
    return status;
}

/* The source's schema that would go to this one, or NULL if none that is compared would. */
static const char *
schema_on_source(const struct verifier *verifier, const struct table_names *source,
                 const char *schema)
{
    const struct db *target = verifier->dbs[TARGET];
    const struct table_names *selected = &verifier->verification->selected;
    for (size_t i = 0; i < selected->schemas.count + source->schemas.count; i++) {
        const char *own = i < selected->schemas.count
                              ? selected->schemas.items[i]
                              : source->schemas.items[i - selected->schemas.count];
        if (!db_dialect(target)->has_schemas || strcmp(db_schema_for(target, own), schema) == 0)
            return own;
    }
    bool mirrors = db_dialect(verifier->dbs[SOURCE])->has_schemas &&
                   !verifier->verification->settings->target_schema;
    return mirrors ? schema : NULL;
}

static bool
has_counterpart(const struct db *target, const struct table_names *source, const char *schema,
                const char *table)
{
    for (size_t i = 0; i < source->tables.count; i++)
        if (strcmp(source->tables.items[i], table) == 0 &&
            (!db_dialect(target)->has_schemas ||
             strcmp(db_schema_for(target, source->schemas.items[i]), schema) == 0))
            return true;
    return false;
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
        !def->parent_name && strncmp(table, OWN_ROWS_PREFIX, strlen(OWN_ROWS_PREFIX)) != 0;
    table_def_free(def);
    return WC_OK;
}

static enum wc_status
report_extra_tables(struct verifier *verifier, const struct table_names *source,
                    struct wc_error *err)
{
    const struct settings *settings = verifier->verification->settings;
    struct db *target = verifier->dbs[TARGET];
    struct table_names found = {0};
    enum wc_status status = db_list_tables(target, add_name, &found, err);
    for (size_t i = 0; i < found.tables.count && status == WC_OK; i++) {
        const char *schema = found.schemas.items[i];
        const char *table = found.tables.items[i];
        const char *own = schema_on_source(verifier, source, schema);
        bool is_worth = false;
        if (!own || !is_selected(settings, own, table) ||
            has_counterpart(target, source, schema, table) ||
            has_counterpart(target, &verifier->verification->selected, schema, table))
            continue;
        status = is_worth_listing(target, schema, table, &is_worth, err);
        if (status == WC_OK && is_worth)
            report_table_only_on(settings, TARGET, schema, table);
    }
    table_names_free(&found);
    return status;
}

static enum wc_status
survey_tables(struct verifier *verifier, struct wc_error *err)
{
    struct table_names all = {0};
    WC_TRY(connect_both(verifier, err));
    WC_TRY(copy_refuse_own_source(verifier->verification->settings, verifier->dbs[TARGET], err));
    WC_TRY(patterns_check_source(verifier->verification->settings, verifier->dbs[TARGET], err));
    enum wc_status status = db_list_tables(verifier->dbs[SOURCE], add_name, &all, err);
    if (status == WC_OK)
        status = select_tables(verifier, &all, err);
    if (status == WC_OK)
        status = report_extra_tables(verifier, &all, err);
    table_names_free(&all);
    struct verification *verification = verifier->verification;
    if (status == WC_OK && verification->sync.source)
        status = sync_compare(&verification->sync, verification->copies_all, take_finding,
                              verification, err);
    sync_release(&verification->sync);
    if (status == WC_OK && verification->selected.tables.count + verification->objects == 0)
        return wc_fail(err, WC_FAILED,
                       "there is no table to compare; check --source, --table and the filters");
    return status;
}

/* A failure means that it could not tell whether the sides differ. */
static enum wc_status
verify(const struct settings *settings, bool *differ, struct wc_error *err)
{
    WC_TRY(selection_check_filters(settings, err));
    size_t most = (size_t)settings->copy.verify_concurrency;
    struct verification verification = {.settings = settings};
    struct verifier *verifiers = wc_alloc(most * sizeof *verifiers);
    for (size_t i = 0; i < most; i++)
        verifiers[i].verification = &verification;

    size_t started = 1;
    enum wc_status status = survey_tables(verifiers, err);
    size_t count = verification.selected.tables.count;
    while (status == WC_OK && started < WC_MIN(most, count) &&
           (status = signals_start_thread(&verifiers[started].thread, compare_tables,
                                          &verifiers[started], err)) == WC_OK)
        started++;
    if (status == WC_OK)
        compare_tables(verifiers);
    for (size_t i = 0; i < started; i++) {
        if (i > 0)
            pthread_join(verifiers[i].thread, NULL);
        disconnect(&verifiers[i]);
    }
    free(verifiers);
    table_names_free(&verification.selected);
    WC_TRY(status);

    if (verification.unsure > 0)
        return wc_fail(err, WC_FAILED, "%zu of %zu tables could not be compared",
                       (size_t)verification.unsure, count);
    *differ = verification.differing + verification.objects > 0;
    report_verdict(settings, count, verification.differing, verification.objects);
    return WC_OK;
}

int
command_verify(const struct settings *settings)
{
    enum { EXIT_DIFFERENT = 1, EXIT_UNSURE = 2 };
    struct wc_error err = {0};
    bool differ = false;
    if (verify(settings, &differ, &err) == WC_OK)
        return differ ? EXIT_DIFFERENT : EXIT_SUCCESS;
    log_fatal(err.message);
    return EXIT_UNSURE;
}
