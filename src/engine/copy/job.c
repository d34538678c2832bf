#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "engine/destination.h"
#include "engine/route.h"
#include "engine/schema/checks.h"
#include "pass.h"

enum { MOST_VIEWS = 20 };

static enum wc_status
run_pass(struct pass *pass, struct wc_error *err)
{
    struct status *status = pass->job->status;
    if (pass->job->sync)
        WC_TRY(pass_read_schema(pass, err));
    WC_TRY(pass_plan(pass, err));
    status->copy_rows = 0;
    status->copy_tables = 0;
    status->copy_rows_expected = 0;
    status->copy_tables_expected = pass->count;
    for (size_t i = 0; i < pass->count; i++)
        status->copy_rows_expected += pass->works[i].table->rows;
    if (pass->count == 0)
        return WC_OK;
    if (pass->job->sink)
        return pass_stream(pass, err);
    WC_TRY(pass_prepare_target(pass, err));
    bool defers = pass->job->defers && pass->job->is_later && pass->view->exported;
    for (size_t i = 0; i < pass->count; i++)
        defers &= pass->works[i].entry->was_empty;
    return (defers ? pass_defer : pass_load)(pass, err);
}

/* WC_NEW_SNAPSHOT, with err set, if a table needs a later view. */
static enum wc_status
copy_from(struct copy_job *job, struct copy_view *view, struct wc_error *err)
{
    struct pass pass = {.job = job, .view = view, .ticked_ms = clock_ms()};
    enum wc_status status = run_pass(&pass, err);
    for (size_t i = 0; i < pass.count && status == WC_OK; i++)
        if (pass.works[i].outdated)
            status =
                wc_fail(err, WC_NEW_SNAPSHOT, "%s was altered or rewritten before the copy read it",
                        pass.works[i].name);
    if (status == WC_OK && job->sync)
        status = pass_schema_after_rows(&pass, err);
    for (size_t i = 0; i < pass.count; i++) {
        if (pass.works[i].binding)
            binding_free(pass.works[i].binding);
        free(pass.works[i].name);
    }
    free(pass.works);
    return status;
}

static enum wc_status
copy_all(struct copy_job *job, struct copy_view *view, struct wc_error *err)
{
    enum wc_status status = copy_from(job, view, err);
    for (int views = 1; status == WC_NEW_SNAPSHOT && job->open_view && views < MOST_VIEWS;
         views++) {
        log_info("%s; taking a new snapshot for it", err->message);
        WC_TRY(job->open_view(job, &view, err));
        status = copy_from(job, view, err);
        view->close(view);
    }
    if (status != WC_NEW_SNAPSHOT)
        return status;
    err->status = WC_FAILED;
    return wc_remedy(err, "run the same command again, at a time without such DDL");
}

static enum wc_status
complete_schema(struct copy_job *job, struct copy_view *view, struct wc_error *err)
{
    struct pass pass = {.job = job, .view = view, .ticked_ms = clock_ms()};
    WC_TRY(pass_read_schema(&pass, err));
    return pass_schema_after_rows(&pass, err);
}

typedef enum wc_status (*copy_fn)(struct copy_job *job, struct copy_view *view,
                                  struct wc_error *err);

/* The marks keep a node that reads the target from sending the copy back. */
static enum wc_status
copy_marked(struct copy_job *job, struct copy_view *view, copy_fn copy, struct wc_error *err)
{
    if (job->sink || !view->is_postgresql)
        return copy(job, view, err);
    struct router *router = router_new(job->settings, &view->source_id);
    for (size_t i = 0; i < view->table_count; i++)
        router_note_schema(router, view->tables[i].def->schema);
    job->mark = router_mark(router, NULL, true);
    enum wc_status status = route_mark_transactions(job->record->db, job->mark, err);
    struct schema_sync sync = {job->settings, job->record->claim.node, job->record->db,
                               .mark = job->mark};
    job->sync = job->copies_all ? &sync : NULL;
    if (status == WC_OK && job->sync && (status = sync_look_for_loop(&sync, err)) == WC_OK)
        status = sync_refuse_unready(&sync, err);
    if (status == WC_OK)
        status = copy(job, view, err);
    sync_release(&sync);
    job->sync = NULL;
    db_start_transactions_with(job->record->db, NULL);
    job->mark = NULL;
    router_free(router);
    return status;
}

enum wc_status
copy_job_run(struct copy_job *job, struct copy_view *view, struct wc_error *err)
{
    job->status->active_ms = clock_ms();
    job->is_later = job->has_delivered && !(job->wants_all && !job->record->header.begun);
    job->status->copying = true;
    job->status->connected = true;
    enum wc_status status = copy_marked(job, view, copy_all, err);
    job->status->copying = false;
    job->status->connected = false;
    WC_TRY(status);
    if (view->cursor[0] && job->record->db) {
        struct claim claim = {job->record->claim.node, "", 0};
        struct sink_position position = {0};
        WC_TRY(position_table_claim(job->record->db, &claim, &position, err));
        position = (struct sink_position){.cursor = position.cursor};
        position.cursor.len = 0;
        wc_buf_puts(&position.cursor, view->cursor);
        status = position_table_write(job->record->db, &claim, &position, err);
        wc_buf_free(&position.cursor);
        WC_TRY(status);
        WC_TRY(copy_keep_log_selection(job->settings, job->record->db, claim.node, NULL, err));
        if (view->note && job->settings->destination->is_database)
            WC_TRY(position_table_note(job->record->db, claim.node, SOURCE_NOTE_PART, view->note,
                                       err));
        if (view->leave_state)
            WC_TRY(view->leave_state(view, job->record->db, claim.node, err));
    }
    job->record->header.done = true;
    return copy_record_save(job->record, &job->record->header, err);
}

enum wc_status
copy_job_complete(struct copy_job *job, struct copy_view *view, struct wc_error *err)
{
    return job->copies_all ? copy_marked(job, view, complete_schema, err) : WC_OK;
}

/* A view without tables, which only tells where they are to go. */
struct goals_view {
    struct copy_view view;
    struct departure *tables;
    size_t count;
};

static enum wc_status
reshape(struct copy_job *job, struct copy_view *view, struct wc_error *err)
{
    const struct goals_view *goals = (struct goals_view *)view;
    struct pass pass = {job, view, .departures = goals->tables, .departure_count = goals->count,
                        .ticked_ms = clock_ms()};
    return pass_reshape(&pass, err);
}

enum wc_status
copy_job_reshape(struct copy_job *job, const struct source_id *source_id, const char *cursor,
                 struct departure *tables, size_t count, struct wc_error *err)
{
    struct goals_view goals = {
        {*source_id, .is_postgresql = true, .snapshot = "", .cursor = cursor}, tables, count};
    return copy_marked(job, &goals.view, reshape, err);
}
