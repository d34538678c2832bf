/*
 * verify --repair. Only its node can join a table's new rows to the stream, so that resyncs its own
 * tables. The others are resynced here.
 */
#include <inttypes.h>
#include <stdlib.h>

#include "base/position.h"
#include "base/text.h"
#include "command/sources.h"
#include "comparison.h"
#include "engine/copy/resync.h"
#include "engine/copy/ruled_view.h"
#include "engine/route.h"
#include "engine/schema/level.h"
#include "postgres/fence.h"
#include "state/position_table.h"
#include "state/resync_marks.h"

static bool
is_left_to_us(const struct verified *table)
{
    return table->outcome == ROWS_DIFFER && (!table->feeder || table->feeder->remote.watch);
}

static enum wc_status
take_line(void *settings, const char *line, struct wc_error *err)
{
    (void)err;
    report_repair(settings, line);
    return WC_OK;
}

static enum wc_status
ask_node(struct verification *self, struct feeder *feeder, struct wc_error *err)
{
    struct string_list oids = {0};
    bool lags = self->objects > 0;
    for (const struct verified *table = self->tables; table < self->tables + self->table_count;
         table++) {
        if (table->feeder == feeder && table->outcome == ROWS_DIFFER)
            string_list_add(&oids, number_text(table->oid).text);
        lags |= table->feeder == feeder && table->outcome == DEFINITION_DIFFERS;
    }
    bool resyncs = oids.count > 0;
    enum wc_status status =
        resync_marks_add(self->dbs[TARGET], feeder->remote.node->id, &oids, err);
    string_list_free(&oids);
    if (status != WC_OK || (!resyncs && !lags))
        return status;
    struct question resync = {REQUEST_RESYNC, .awaited = "resync the tables",
                              .take_line = take_line, .context = (void *)self->settings};
    feeder->remote.may_start = feeder->is_running = true;
    WC_TRY(remote_keep_running(&feeder->remote, err));
    WC_TRY(remote_ask(&feeder->remote, &resync, err));
    status = lags ? remote_catch_up(&feeder->remote, REQUEST_LEVEL, err) : WC_OK;
    /* The next comparison names what the node could not make. */
    return status == WC_REJECTED ? WC_OK : status;
}

/* A node that cannot be asked must have all that the view has, and nothing later. */
static enum wc_status
check_nodes_stand(const struct resync *resync, struct resynced *table, struct wc_error *err)
{
    const struct verification *self = resync->context;
    const char *cursor = resync->view->cursor;
    (void)table;
    for (size_t i = 0; i < self->nodes.count && *cursor; i++) {
        struct sink_position position;
        enum wc_status status =
            position_table_read(resync->target, self->nodes.items[i].id, "", &position, err);
        const char *stored = wc_buf_text(&position.cursor);
        bool stands = strcspn(stored, ";") == strlen(cursor) && has_prefix(stored, cursor);
        wc_buf_free(&position.cursor);
        if (status != WC_OK && status != WC_MISSING)
            return status;
        if (!stands)
            return wc_fail(err, WC_FAILED,
                           "node %" PRId64 " is not where the source is, so its changes would "
                           "cross the repair; pause the writes to the source's server, let the "
                           "node catch up, and repair again",
                           self->nodes.items[i].id);
    }
    return WC_OK;
}

static enum wc_status
write_tables(struct verification *self, struct copy_view *view, struct wc_error *err)
{
    const struct settings *settings = self->settings;
    struct resync resync = {settings,
                            self->schema_node,
                            self->dbs[TARGET],
                            view,
                            .tables = wc_alloc((view->table_count + 1) * sizeof *resync.tables),
                            .before_commit = check_nodes_stand,
                            .context = self};
    struct lookup wanted = {0};
    for (size_t i = 0; i < self->table_count; i++)
        if (is_left_to_us(&self->tables[i]))
            *lookup_at_name(&wanted, self->tables[i].schema, self->tables[i].name) = self;
    for (size_t i = 0; i < view->table_count; i++)
        if (lookup_get_name(&wanted, view->tables[i].def->schema, view->tables[i].def->name))
            resync.tables[resync.count++].table = &view->tables[i];
    lookup_release(&wanted, false);
    enum wc_status status = resync_tables(&resync, err);
    for (size_t i = 0; i < resync.count && status == WC_OK; i++) {
        char *text = resynced_describe(&resync.tables[i]);
        report_repair(settings, text);
        free(text);
    }
    free(resync.tables);
    if (status == WC_NEW_SNAPSHOT)
        return wc_fail(err, WC_FAILED, "DDL has changed a table under the repair; run it again");
    return status;
}

/* The source's triggers are on the target too, and only a node turns them off for itself. */
static enum wc_status
write_without_triggers(struct verification *self, struct copy_view *view, struct wc_error *err)
{
    struct schema_sync sync = {self->settings, self->schema_node, .target = self->dbs[TARGET]};
    bool is_replica, suspends = self->schema_node >= 0 && self->nodes.count == 0;
    size_t count;
    WC_TRY(db_act_as_replica(sync.target, &is_replica, err));
    if (suspends)
        WC_TRY(sync_suspend(&sync, &count, err));
    enum wc_status status = write_tables(self, view, err);
    struct wc_error later;
    if (suspends && sync_resume(&sync, &later) != WC_OK && status == WC_OK)
        status = (*err = later).status;
    sync_release(&sync);
    return status;
}

static enum wc_status
repair_here(struct verification *self, struct wc_error *err)
{
    struct db *target = self->dbs[TARGET];
    struct copy_view *view;
    WC_TRY(sources_find_origin(self->settings)->open_view(self->settings, &view, err));
    /* The mark keeps a node that reads the target from sending the repair back. */
    struct router *router = router_new(self->settings, &view->source_id);
    for (size_t i = 0; i < view->table_count; i++)
        router_note_schema(router, view->tables[i].def->schema);
    enum wc_status status = route_mark_transactions(
        target,
        view->is_postgresql && self->nodes.count > 0 ? router_mark(router, NULL, true) : NULL, err);
    if (status == WC_OK)
        status = rules_wrap_view(self->settings, &view, err);
    if (status == WC_OK)
        status = write_without_triggers(self, view, err);
    db_start_transactions_with(target, NULL);
    router_free(router);
    view->close(view);
    return status;
}

static enum wc_status
refuse_unsafe(const struct verification *self, struct wc_error *err)
{
    enum fence fence = FENCE_NONE;
    if (self->is_postgresql && self->nodes.count == 0)
        WC_TRY(fence_read(db_pg(self->dbs[SOURCE]), &fence, err));
    if (fence == FENCE_OURS)
        return wc_fail(err, WC_FAILED,
                       "the source has been cut over, so a repair would undo what the application "
                       "has written to the target; if the source is to be the truth again, first "
                       "run walcap cutover --cancel");
    for (size_t i = 0; i < self->nodes.count; i++) {
        const struct target_node *node = &self->nodes.items[i];
        if (node->cutover.stage == CUTOVER_FINISHED)
            return wc_fail(err, WC_FAILED,
                           "node %" PRId64 " has been cut over, so a repair would undo what the "
                           "application has written to the target",
                           node->id);
        if (self->is_postgresql ? node->arguments.count == 0
                                : !sources_find_origin(self->settings)->open_watch)
            return wc_fail(err, WC_FAILED,
                           "the target is fed by node %" PRId64 ", whose later changes would "
                           "cross the repair; if that is a node of run or pglogical, start it, and "
                           "repair again",
                           node->id);
    }
    return WC_OK;
}

enum wc_status
repair_tables(struct verification *self, struct wc_error *err)
{
    bool has_work = false;
    WC_TRY(refuse_unsafe(self, err));
    for (size_t i = 0; i < self->table_count; i++)
        has_work |= is_left_to_us(&self->tables[i]);
    if (has_work)
        WC_TRY(repair_here(self, err));
    for (size_t i = 0; i < self->feeder_count && self->is_postgresql; i++)
        WC_TRY(ask_node(self, &self->feeders[i], err));
    if (self->nodes.count > 0 || !self->is_postgresql)
        return WC_OK;
    struct schema_sync sync = {self->settings, self->schema_node, .target = self->dbs[TARGET]};
    enum wc_status status = level_sequences(&(struct levelling){.sync = &sync}, err);
    sync_release(&sync);
    return status;
}
