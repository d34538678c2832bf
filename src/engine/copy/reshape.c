/*
 * The stream withholds the DDL that a table's new snapshot has seen, so the copy follows it
 * instead: it empties the destination's tables, and gives them their present names and shapes. Each
 * step is recorded before it is taken, so that the run after a kill can finish it.
 */
#include <stdlib.h>

#include "bounds.h"
#include "engine/destination.h"
#include "engine/schema/obstacles.h"
#include "pass.h"
#include "sql/ddl/schema.h"
#include "stages.h"

/* A table that the destination has in a known shape. */
struct change_of_shape {
    struct copy_entry *entry;
    const struct table_def *goal; /* NULL if it is to be dropped */
};

struct reshaping {
    struct pass *pass;
    struct change_of_shape *tables;
    size_t count;
    struct copy_entry **chosen; /* room for count */
    struct bounds *bounds;
};

static bool
follows_ddl(const struct copy_job *job)
{
    const char *mode = job->settings->apply.on_ddl;
    return job->sink || !mode || strcmp(mode, "ignore") != 0;
}

static enum wc_status
step_on_target(struct pass *pass, const struct copy_entry *entry, struct wc_error *err)
{
    const struct settings *settings = pass->job->settings;
    const struct copy_record *record = pass->job->record;
    const struct schema_source source = {pass->view->is_postgresql, settings->source,
                                         .timeout_ms = settings->timeout_ms};
    struct schema_change change = {entry->def, entry->next_def, .alone = true};
    change.flags = entry->replaces && entry->next_def ? CHANGE_RELOAD : 0;
    if (!entry->next_def)
        WC_TRY(settings->destination->forget_table(record->db, settings, record->claim.node,
                                                   entry->def, err));
    WC_TRY(pass->job->sync ? obstacles_follow(pass->job->sync, &change, false, 0, err)
                           : schema_follow(record->db, &change, settings, &source, err));
    return pass_tick(pass, err);
}

/* Takes the steps that the record has: to each next_def, and the drop of each table that is gone.
 */
static enum wc_status
take_steps(const struct reshaping *reshaping, bool drops, struct wc_error *err)
{
    struct pass *pass = reshaping->pass;
    struct copy_entry **entries = reshaping->chosen;
    size_t count = 0;
    for (size_t i = 0; i < reshaping->count; i++) {
        struct copy_entry *entry = reshaping->tables[i].entry;
        if (drops ? entry->def && !reshaping->tables[i].goal : entry->next_def != NULL)
            entries[count++] = entry;
    }
    if (count == 0)
        return WC_OK;
    WC_TRY(copy_record_save(pass->job->record, NULL, err));
    if (pass->job->sink)
        WC_TRY(pass_stream_steps(pass, entries, count, err));
    for (size_t i = 0; i < count && !pass->job->sink; i++)
        WC_TRY(step_on_target(pass, entries[i], err));
    for (size_t i = 0; i < count; i++) {
        table_def_free(entries[i]->def);
        entries[i]->def = entries[i]->next_def;
        entries[i]->next_def = NULL;
    }
    return WC_OK;
}

/* Binds by the target's own definition, which fits whatever DDL has done to the source's table. */
static enum wc_status
bind_for_emptying(struct db *db, const struct table_def *def, struct wc_buf *bindings,
                  struct wc_error *err)
{
    struct table_def *target;
    struct binding *binding;
    enum wc_status status = db_describe_for(db, def->schema, def->name, &target, err);
    if (status != WC_OK)
        return status == WC_MISSING ? WC_OK : status;
    text_replace(&target->schema, def->schema);
    text_replace(&target->name, def->name);
    status = binding_new(db, target, &binding, err);
    table_def_free(target);
    if (status == WC_OK)
        wc_buf_put(bindings, &binding, sizeof binding);
    return status;
}

static enum wc_status
empty_on_target(const struct copy_job *job, struct copy_entry *const *entries, size_t count,
                struct wc_error *err)
{
    struct db *db = job->record->db;
    struct wc_buf bound = {0};
    size_t suspended;
    enum wc_status status = job->sync ? sync_suspend(job->sync, &suspended, err) : WC_OK;
    for (size_t i = 0; i < count && status == WC_OK; i++) {
        status = bind_for_emptying(db, entries[i]->def, &bound, err);
        if (status == WC_OK)
            status = job->settings->destination->forget_table(
                db, job->settings, job->record->claim.node, entries[i]->def, err);
    }
    struct binding **bindings = (void *)bound.ptr;
    size_t bound_count = bound.len / sizeof *bindings;
    if (status == WC_OK)
        status = db_begin(db, err);
    if (status == WC_OK)
        status = bindings_empty((const struct binding *const *)bindings, bound_count, db, err);
    if (status == WC_OK)
        status = db_commit(db, err);
    else
        db_rollback(db);
    for (size_t i = 0; i < bound_count; i++)
        binding_free(bindings[i]);
    wc_buf_free(&bound);
    return status;
}

/* The tables are emptied first: their rows would have to be converted, and may not fit. */
static enum wc_status
empty_tables(const struct reshaping *reshaping, struct wc_error *err)
{
    struct pass *pass = reshaping->pass;
    size_t count = 0;
    for (size_t i = 0; i < pass->count; i++) {
        struct copy_entry *entry = pass->works[i].entry;
        if (!entry->def)
            continue;
        entry->replaces |= entry->was_empty;
        if (entry->replaces)
            reshaping->chosen[count++] = entry;
    }
    if (count == 0)
        return WC_OK;
    return pass->job->sink ? pass_stream_emptying(pass, reshaping->chosen, count, err)
                           : empty_on_target(pass->job, reshaping->chosen, count, err);
}

static enum wc_status
go_through_stages(const struct reshaping *reshaping, struct wc_error *err)
{
    const struct pass *pass = reshaping->pass;
    struct goals goals = {.places.db = pass->job->sink ? NULL : pass->job->record->db};
    for (size_t i = 0; i < pass->view->table_count; i++)
        goals_add(&goals, pass->view->tables[i].def);
    for (size_t i = 0; i < pass->departure_count; i++)
        if (pass->departures[i].goal)
            goals_add(&goals, pass->departures[i].goal);

    enum wc_status status = WC_OK;
    for (enum stage stage = 0; stage < STAGES && status == WC_OK; stage++) {
        /* Again, since the target's tables have their new names by now. */
        if (stage == STAGE_DETACH && (status = bounds_read(pass, reshaping->bounds, err)) != WC_OK)
            break;
        for (size_t i = 0; i < reshaping->count; i++) {
            struct copy_entry *entry = reshaping->tables[i].entry;
            if (!entry->def)
                continue;
            struct table_def goal = *reshaping->tables[i].goal;
            if (stage == STAGE_DETACH)
                goal.ancestor_count = WC_MIN(goal.ancestor_count,
                                             bounds_agreeing_levels(reshaping->bounds, entry->def));
            struct table_def *next = stage_result(stage, entry->def, &goal, &goals);
            if (copy_defs_agree(entry->def, next))
                table_def_free(next);
            else
                entry->next_def = next;
        }
        status = take_steps(reshaping, false, err);
    }
    goals_release(&goals);
    return status;
}

/* Another engine's foreign keys are known as walcap's by their tables' names, so they go first. */
static enum wc_status
drop_keys_of_renamed(const struct reshaping *reshaping, struct wc_error *err)
{
    struct schema_sync *sync = reshaping->pass->job->sync;
    if (!sync || sync_is_native(sync))
        return WC_OK;
    const struct table_def **defs = wc_alloc(reshaping->count * sizeof *defs);
    struct refused_rows renamed = {defs, .blames_references = true};
    for (size_t i = 0; i < reshaping->count; i++) {
        const struct table_def *def = reshaping->tables[i].entry->def;
        const struct table_def *goal = reshaping->tables[i].goal;
        if (def &&
            (!goal || strcmp(db_place_for(sync->target, def->schema, def->name).name,
                             db_place_for(sync->target, goal->schema, goal->name).name) != 0))
            defs[renamed.table_count++] = def;
    }
    bool found;
    enum wc_status status =
        renamed.table_count > 0 ? obstacles_drop_constraints(sync, &renamed, &found, err) : WC_OK;
    free(defs);
    return status;
}

static enum wc_status
reshape(const struct reshaping *reshaping, struct wc_error *err)
{
    bool any_differs = false;
    WC_TRY(bounds_read(reshaping->pass, reshaping->bounds, err));
    for (size_t i = 0; i < reshaping->count; i++) {
        const struct change_of_shape *table = &reshaping->tables[i];
        const struct table_def *def = table->entry->def;
        any_differs |= table->entry->next_def || !copy_defs_agree(def, table->goal) ||
                       bounds_agreeing_levels(reshaping->bounds, def) < def->ancestor_count;
    }
    if (!any_differs || !follows_ddl(reshaping->pass->job))
        return WC_OK;
    WC_TRY(drop_keys_of_renamed(reshaping, err));
    WC_TRY(take_steps(reshaping, false, err));
    WC_TRY(take_steps(reshaping, true, err));
    WC_TRY(empty_tables(reshaping, err));
    return go_through_stages(reshaping, err);
}

static void
add_table(struct reshaping *reshaping, struct copy_entry *entry, const struct table_def *goal)
{
    if (entry->def)
        reshaping->tables[reshaping->count++] = (struct change_of_shape){entry, goal};
}

static void
settle_entry(struct copy_entry *entry, const struct table_def *def)
{
    copy_entry_define(entry, def);
    table_def_free(entry->next_def);
    entry->next_def = NULL;
}

enum wc_status
pass_reshape(struct pass *pass, struct wc_error *err)
{
    size_t most = pass->count + pass->departure_count;
    if (pass->departure_count == 0 && (!pass->view->describe || pass->count == 0))
        return WC_OK;
    struct reshaping reshaping = {pass, wc_alloc(most * sizeof *reshaping.tables), 0,
                                  wc_alloc(most * sizeof *reshaping.chosen), &(struct bounds){0}};
    for (size_t i = 0; i < pass->count; i++)
        add_table(&reshaping, pass->works[i].entry, pass->works[i].table->def);
    for (size_t i = 0; i < pass->departure_count; i++)
        add_table(&reshaping, pass->departures[i].entry, pass->departures[i].goal);
    enum wc_status status = reshape(&reshaping, err);
    free(reshaping.tables);
    free(reshaping.chosen);
    bounds_release(reshaping.bounds);
    WC_TRY(status);

    for (size_t i = 0; i < pass->count; i++)
        settle_entry(pass->works[i].entry, pass->works[i].table->def);
    for (size_t i = 0; i < pass->departure_count; i++) {
        settle_entry(pass->departures[i].entry, NULL);
        pass->departures[i].entry->gone = true;
        pass_finish_entry(pass, pass->departures[i].entry);
    }
    return WC_OK;
}
