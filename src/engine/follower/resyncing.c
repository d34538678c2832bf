/* Resyncs the tables that have a mark, while the changes of all others flow. */
#include <poll.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/position.h"
#include "engine/copy/links.h"
#include "engine/copy/resync.h"
#include "engine/copy/ruled_view.h"
#include "internal.h"
#include "state/resync_marks.h"

struct marks {
    struct string_list asked;
    struct string_list tied; /* those, and the tables whose changes must wait with theirs */
};

static void
marks_release(struct marks *marks)
{
    string_list_free(&marks->asked);
    string_list_free(&marks->tied);
}

static enum wc_status
read_marks(struct schema_follower *self, struct db *target, struct marks *out, struct wc_error *err)
{
    const struct settings *settings = self->config.settings;
    WC_TRY(resync_marks_read(target, self->config.node, &out->asked, err));
    self->is_marked = out->asked.count > 0;
    if (!self->is_marked)
        return WC_OK;
    /* A publication may give the changes of partitions as their root's. */
    WC_TRY(links_find_tied(settings, target, &out->asked, settings->source_traits.follows_fetch,
                           &out->tied, err));
    return resync_marks_add(target, self->config.node, &out->tied, err);
}

enum wc_status
follower_read_marks(struct schema_follower *self, struct db *target, struct wc_error *err)
{
    struct marks marks = {0};
    enum wc_status status = read_marks(self, target, &marks, err);
    if (status == WC_OK)
        diversion_start_stale(self->config.diversion, &marks.tied);
    marks_release(&marks);
    return status;
}

struct writing {
    struct schema_follower *follower;
    struct pg *exporter;
};

/* On a standby, replay may prune under a snapshot's importer once it has ended the exporter. */
static enum wc_status
check_exporter(const struct resync *resync, struct resynced *table, struct wc_error *err)
{
    (void)table;
    return pg_query(((const struct writing *)resync->context)->exporter, "SELECT", NULL, NULL, err);
}

static enum wc_status
tick(const struct resync *resync, struct wc_error *err)
{
    return follower_check_stop(((const struct writing *)resync->context)->follower, err);
}

static enum wc_status
write_tables(struct schema_follower *self, const struct string_list *only,
             struct moment_taken *moment, struct wc_error *err)
{
    const struct follower_config *config = &self->config;
    struct resync resync = {config->settings,
                            config->node,
                            self->sync.target,
                            .queues = config->queues,
                            .tick = tick,
                            .before_commit = check_exporter,
                            .context = &(struct writing){self, &moment->pg}};
    WC_TRY(pg_view_open(config->settings, moment->exported, &resync.view, err));
    if (rules_wrap_view(config->settings, &resync.view, err) != WC_OK) {
        resync.view->close(resync.view);
        return err->status;
    }
    resync.tables = wc_alloc((resync.view->table_count + 1) * sizeof *resync.tables);
    for (size_t i = 0; i < resync.view->table_count; i++) {
        const struct table_def *def = resync.view->tables[i].def;
        if (only ? string_list_has(only, number_text(def->oid).text)
                 : diversion_has(config->diversion, def))
            resync.tables[resync.count++].table = &resync.view->tables[i];
    }
    log_info("resyncing %zu table%s", resync.count, resync.count == 1 ? "" : "s");
    enum wc_status status = resync_tables(&resync, err);
    for (size_t i = 0; i < resync.count && status == WC_OK; i++) {
        char *text = resynced_describe(&resync.tables[i]);
        log_info("resynced %s", text);
        if (resynced_has_changed(&resync.tables[i]))
            string_list_add(&self->resynced, text);
        free(text);
    }
    free(resync.tables);
    resync.view->close(resync.view);
    return status;
}

static enum wc_status
aim_and_write(struct schema_follower *self, const struct marks *marks, struct moment_taken *moment,
              struct wc_error *err)
{
    size_t suspended;
    bool is_stale = diversion_phase(self->config.diversion) == DIVERSION_DROPPING;
    WC_TRY(moment_take(self, moment, err));
    uint64_t lsn = moment->snapshot.after;
    diversion_aim(self->config.diversion, &marks->tied, &moment->snapshot);
    pause_move(self->config.pause, lsn, NULL, false);
    WC_TRY(follower_hold(self, lsn, err));
    if (!diversion_start_writing(self->config.diversion))
        return wc_fail(err, WC_NEW_SNAPSHOT, "DDL has changed a table before its resync");
    self->may_be_suspended = self->config.copies_all;
    if (self->config.copies_all)
        WC_TRY(sync_suspend(&self->sync, &suspended, err));
    if (!db_dialect(self->sync.target)->one_writer)
        follower_go_on(self, WC_OK);
    return write_tables(self, is_stale ? NULL : &marks->asked, moment, err);
}

/* Returns once the target has committed the rows that were kept aside. */
static enum wc_status
await_join(struct schema_follower *self, struct wc_error *err)
{
    uint64_t present;
    while (diversion_phase(self->config.diversion) == DIVERSION_JOINING) {
        WC_TRY(follower_tick(self, err));
        poll(NULL, 0, 10);
    }
    WC_TRY(follower_read_present(self, &present, err));
    return follower_go_on(self, follower_hold(self, present, err));
}

static enum wc_status
resync_marked(struct schema_follower *self, const struct marks *marks, struct wc_error *err)
{
    struct diversion *diversion = self->config.diversion;
    struct moment_taken moment = {0};
    struct wc_error failure;
    WC_TRY(await_join(self, err));
    enum wc_status status = aim_and_write(self, marks, &moment, &failure);
    diversion_end(diversion, status == WC_OK);
    follower_go_on(self, status);
    moment_release(&moment);
    bool may_pass = status == WC_RETRY || status == WC_NEW_SNAPSHOT;
    if (!may_pass && diversion_phase(diversion) == DIVERSION_DROPPING) {
        failure.status = WC_FAILED;
        wc_remedy(&failure, "put that right, or give --dlq-table-name or --exclude-table, and "
                            "start again");
        follower_fail(self, &failure);
    } else if (!may_pass) {
        WC_TRY(await_join(self, err));
        WC_TRY(resync_marks_remove(self->sync.target, self->config.node, &marks->tied, err));
        self->is_marked = false;
    }
    if (status != WC_OK)
        *err = failure;
    return status;
}

enum wc_status
follower_resync(struct schema_follower *self, struct wc_error *err)
{
    enum { MOST_SNAPSHOTS = 20 };
    struct marks marks = {0};
    WC_TRY(sync_connect_target(&self->sync, err));
    enum wc_status status = read_marks(self, self->sync.target, &marks, err);
    for (int tries = 1; status == WC_OK && self->is_marked; tries++) {
        status = resync_marked(self, &marks, err);
        if (status == WC_NEW_SNAPSHOT && tries < MOST_SNAPSHOTS)
            status = WC_OK;
    }
    marks_release(&marks);
    if (status == WC_NEW_SNAPSHOT)
        return wc_fail(err, WC_FAILED, "DDL on its tables keeps a resync from reading them");
    return status;
}
