/* walcap fetch: copies the tables, and follows no changes. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/report.h"
#include "base/signals.h"
#include "command/commands.h"
#include "command/sources.h"
#include "engine/carry/aliases.h"
#include "engine/carry/carry.h"
#include "engine/copy/job.h"
#include "engine/copy/ruled_view.h"
#include "engine/destination.h"
#include "engine/feed/source_position.h"
#include "engine/packer.h"
#include "engine/patterns.h"
#include "engine/rules/check.h"
#include "engine/rules/copying.h"
#include "engine/schema/level.h"
#include "engine/sessions.h"
#include "sql/ddl/schema.h"
#include "state/database.h"
#include "state/node_number.h"

struct fetch {
    struct copy_job job;
    struct sessions sessions;
    struct format_choice choice;
    const struct source_type *source;
    bool may_start_anew;
    bool finished;
    int64_t started_ms;
};

static enum wc_status
open_view(struct copy_job *job, struct copy_view **out, struct wc_error *err)
{
    const struct source_type *source = ((struct fetch *)job)->source;
    const struct settings *settings = job->settings;
    if (source->open_view_as)
        return source->open_view_as(settings, &(struct pg_view_config){.choice = job->choice}, out,
                                    err);
    if (source->fill)
        WC_TRY(source->fill(settings, sources_find_origin(settings), err));
    return source->open_view(settings, out, err);
}

static enum wc_status
open_later_view(struct copy_job *job, struct copy_view **out, struct wc_error *err)
{
    WC_TRY(open_view(job, out, err));
    if (rules_wrap_view(job->settings, out, err) == WC_OK)
        return WC_OK;
    (*out)->close(*out);
    return err->status;
}

/* Prints the summary, on stderr if the rows go to stdout. */
static void
summarize(const struct fetch *fetch, const struct copy_view *view, const char *cursor)
{
    const struct settings *settings = fetch->job.settings;
    int64_t took_ms = clock_ms() - fetch->started_ms;
    struct wc_buf out = {0};
    json_open(&out, NULL, '{');
    json_text(&out, "message", "fetch complete");
    json_text(&out, "type", "summary");
    json_count(&out, "node", source_id_node(&view->source_id, settings));
    json_count(&out, "num_tables", (int64_t)view->table_count);
    json_open(&out, "tables", '[');
    for (size_t i = 0; i < view->table_count; i++) {
        char *name = wc_format("%s.%s", view->tables[i].def->schema, view->tables[i].def->name);
        json_text(&out, NULL, name);
        free(name);
    }
    json_close(&out, ']');
    json_text(&out, "cdc_cursor", cursor);
    json_count(&out, "net_duration_ms", took_ms);
    json_text(&out, "net_duration", report_time((double)took_ms / 1000).text);
    json_close(&out, '}');
    if (fetch->job.choice && settings->destination->is_local && !settings->output) {
        fputs(wc_buf_text(&out), stderr);
        wc_buf_free(&out);
    } else {
        report_print(&out);
    }
}

static enum wc_status
leave_state(const struct settings *settings, struct copy_view *view, struct wc_error *err)
{
    struct db *db;
    WC_TRY(state_open(settings, &db, err));
    enum wc_status status =
        view->leave_state(view, db, source_id_node(&view->source_id, settings), err);
    db_close(db);
    return status;
}

static enum wc_status
copy_to_stream(struct fetch *fetch, struct copy_view *view, struct wc_error *err)
{
    struct copy_job *job = &fetch->job;
    struct destination_config config = {
        .settings = job->settings,
        .status = job->status,
        .choice = job->choice,
        .resume = &(struct bound_output){.offset = -1},
    };
    bool replaces = strcmp(job->settings->copy.table_handling, "none") != 0;
    job->has_delivered = replaces;
    struct bound_output copied;
    bool leaves_position = false;
    WC_TRY(destination_name(job->settings, job->choice, &copied, err));
    if (view->cursor[0])
        WC_TRY(source_takes_copy(job->settings, &view->source_id, &copied, replaces,
                                 &leaves_position, err));
    WC_TRY(copy_leave_rules(job->settings, &view->source_id, leaves_position, err));
    WC_TRY(destination_open(&config, &job->sink, err));
    enum wc_status status = copy_job_run(job, view, err);
    job->sink->close(job->sink);
    if (status != WC_OK || !leaves_position)
        return status;
    status =
        source_note_copy(job->settings, &view->source_id, &copied, view->cursor, view->note, err);
    if (status == WC_OK && view->leave_state)
        return leave_state(job->settings, view, err);
    if (status == WC_OK || status == WC_RETRY || !view->is_postgresql || job->settings->state)
        return status;
    /* The slot guards the copy, also on a source that may only be read. */
    log_warning("the copy's selection is not stored, so give pglogical the same: %s", err->message);
    return WC_OK;
}

/* A finished copy is kept, unless a flag asks to replace its rows. */
static enum wc_status
judge_earlier_copy(struct fetch *fetch, const struct copy_view *view, struct wc_error *err)
{
    struct copy_job *job = &fetch->job;
    struct copy_record *record = job->record;
    bool finished = record->exists && !copy_record_is_pending(record);
    bool other_source =
        record->header.schema[0] && strcmp(record->header.schema, view->source_id.database) != 0;
    bool replaces = strcmp(job->settings->copy.table_handling, "none") != 0;
    bool anew = fetch->may_start_anew && replaces && (finished || other_source);
    fetch->may_start_anew = false;
    bool same_export = fetch->source->fill && strcmp(record->header.cursor, view->cursor) == 0;
    if (anew && !other_source && view->cursor[0] && !same_export)
        WC_TRY(copy_refuse_narrower(job->settings, record, err));
    if (anew && !other_source)
        WC_TRY(copy_job_move_tables(job, view, err));
    if (anew)
        return copy_record_forget(record, err);
    job->has_delivered = finished;
    if (!record->exists ||
        (!other_source && (!finished || strcmp(record->header.cursor, view->cursor) == 0)))
        return WC_OK;
    return wc_fail(err, WC_FAILED,
                   "the target has a copy of %s%s%s already; to replace it, add --table-handling "
                   "truncate-if-exists",
                   record->header.schema, record->header.cursor[0] ? " at " : "",
                   record->header.cursor);
}

static bool
can_ask_source(const struct fetch *fetch, const struct copy_view *view)
{
    return view->is_postgresql && !only_imports(&fetch->job.settings->logical);
}

static bool
can_carry(const struct fetch *fetch)
{
    const struct settings *settings = fetch->job.settings;
    return !only_imports(&settings->logical) && carry_applies(settings, fetch->job.record->db);
}

static enum wc_status
keep_building(void *context, struct wc_error *err)
{
    struct fetch *fetch = context;
    fetch->job.status->active_ms = clock_ms();
    return signals_stop_requested() ? copy_fail_stopped(err) : WC_OK;
}

static struct carry
carry_of(struct fetch *fetch, int64_t node)
{
    const struct copy_job *job = &fetch->job;
    return (struct carry){job->settings,         node,
                          job->record->db,       job->is_carried,
                          .names_all = true,     .analyzes = true,
                          .tick = keep_building, .context = fetch};
}

/* For a source that is not PostgreSQL. */
static enum wc_status
prepare_for_rows(struct fetch *fetch, const struct copy_view *view, int64_t node,
                 struct wc_error *err)
{
    const struct copy_job *job = &fetch->job;
    bool has_source = !only_imports(&job->settings->logical);
    struct table_names exported = {0};
    for (size_t i = 0; i < view->table_count; i++)
        table_names_add(&exported, view->tables[i].def->schema, view->tables[i].def->name);
    enum wc_status status = aliases_find(
        &(struct alias_search){job->settings, job->record->db, has_source ? NULL : &exported,
                               .ignores_case = true, .stores = true},
        err);
    table_names_free(&exported);
    if (status != WC_OK || !job->is_carried)
        return status;
    const struct carry carry = carry_of(fetch, node);
    WC_TRY(carry_suspend_foreign_keys(&carry, err));
    return carry_drop_stale(&carry, err);
}

static enum wc_status
choose_schema(struct fetch *fetch, const struct copy_view *view, int64_t node, struct wc_error *err)
{
    struct copy_job *job = &fetch->job;
    const struct settings *settings = job->settings;
    if (can_ask_source(fetch, view))
        return sync_choose_mode(job->record->db, settings, view->source_id.database, true, &node,
                                &job->copies_all, err);
    if (can_carry(fetch))
        return sync_choose_mode(job->record->db, settings, view->source_id.database, true, &node,
                                &job->is_carried, err);
    if (settings_origin(settings, "copy-schema") != FROM_DEFAULT &&
        strcmp(settings->copy.schema, "all") == 0)
        return wc_fail(err, WC_USAGE,
                       "--copy-schema all reads the schema from a PostgreSQL --source, or from "
                       "MySQL for a PostgreSQL --target, which this copy lacks; leave it out");
    return WC_OK;
}

static enum wc_status
set_sequences(struct fetch *fetch, const struct copy_view *view, int64_t node, struct wc_error *err)
{
    const struct settings *settings = fetch->job.settings;
    struct schema_sync sync = {settings, node, .target = fetch->job.record->db};
    const struct schema_source source = {view->is_postgresql, settings->source,
                                         .timeout_ms = settings->timeout_ms};
    if (can_carry(fetch)) {
        const struct carry carry = carry_of(fetch, node);
        WC_TRY(carry_level(&carry, err));
    }
    if (!can_ask_source(fetch, view))
        return schema_set_sequences(sync.target, settings, &source, &(struct sequence_options){0},
                                    err);
    enum wc_status status =
        level_sequences(&(struct levelling){&sync, .copies_all = fetch->job.copies_all}, err);
    if (status == WC_OK)
        status = sync_fail_troubles(&sync, err);
    sync_release(&sync);
    return status;
}

static enum wc_status
copy_to_target(struct fetch *fetch, struct copy_view *view, struct wc_error *err)
{
    struct copy_job *job = &fetch->job;
    const struct settings *settings = job->settings;
    /* The other source's node would go on from this copy's record as if that were its own. */
    int64_t node = source_id_node(&view->source_id, settings);
    enum wc_status status =
        node_number_check(job->record->db, "target", node, &view->source_id, err);
    if (status != WC_OK && status != WC_MISSING)
        return status == WC_REJECTED ? err->status = WC_FAILED : status;
    WC_TRY(choose_schema(fetch, view, node, err));
    WC_TRY(copy_record_claim(job->record, err));
    WC_TRY(judge_earlier_copy(fetch, view, err));
    if (copy_job_has_work(job)) {
        if (!view->is_postgresql)
            WC_TRY(prepare_for_rows(fetch, view, node, err));
        WC_TRY(copy_job_run(job, view, err));
    } else {
        log_info("the target has this copy already; --recopy or --table-handling makes a new one");
        WC_TRY(copy_job_complete(job, view, err));
    }
    /* In either case, since an earlier try may have ended just here. */
    WC_TRY(set_sequences(fetch, view, node, err));
    if (job->shortfall.status != WC_OK)
        *err = job->shortfall;
    return job->shortfall.status;
}

static enum wc_status
copy_from(struct fetch *fetch, struct db *target, struct copy_view *view, struct wc_error *err)
{
    const struct settings *settings = fetch->job.settings;
    if (only_exports(&settings->logical))
        return WC_OK;
    struct copy_record record;
    fetch->job.record = &record;
    fetch->job.status->node = source_id_node(&view->source_id, settings);
    fetch->choice.database = view->database_name;
    enum wc_status status =
        copy_record_load(target, source_id_node(&view->source_id, settings), &record, err);
    if (status == WC_OK)
        status = (target ? copy_to_target : copy_to_stream)(fetch, view, err);
    copy_record_release(&record);
    fetch->job.record = NULL;
    return status == WC_OK && fetch->source->finish ? fetch->source->finish(settings, err) : status;
}

static enum wc_status
run_session(struct sessions *sessions, struct wc_error *err)
{
    struct fetch *fetch = (void *)((char *)sessions - offsetof(struct fetch, sessions));
    const struct settings *settings = sessions->settings;
    struct db *target = NULL;
    struct copy_view *view = NULL;
    if (settings->destination->is_database)
        WC_TRY(db_open("target", settings->target, settings, &target, err));
    enum wc_status status = WC_OK;
    bool imports_only = only_imports(&settings->logical);
    if (target && !imports_only)
        status = copy_refuse_own_source(settings, target, err);
    if (status == WC_OK && !imports_only)
        status = patterns_check_source(settings, NULL, err);
    /* A view for a stream gives its tables their rulings as it opens. */
    if (status == WC_OK && !imports_only && settings->node >= 0)
        status = rules_load_for(settings, &(struct source_id){0}, err);
    if (status == WC_OK && !imports_only && !settings->rules->is_recalled)
        status = rules_check(settings, err);
    if (status == WC_OK)
        status = open_view(&fetch->job, &view, err);
    if (status == WC_OK && view) {
        /* Only a SQL target records what is finished, so only there can the copy go on. */
        sessions->reached = target != NULL;
        if (target && imports_only)
            status = copy_refuse_own_export(settings, view, target, err);
        if (status == WC_OK)
            status = copy_apply_rules(settings, &view, err);
        if (status == WC_OK)
            status = copy_from(fetch, target, view, err);
        const struct source_type *origin =
            fetch->source->fill ? sources_find_origin(settings) : fetch->source;
        if (status == WC_OK && !imports_only && origin->view_delivered)
            status = origin->view_delivered(settings, view->cursor, err);
        fetch->finished = status == WC_OK;
        if (fetch->finished)
            summarize(fetch, view, view->cursor);
        view->close(view);
    }
    db_close(target);
    return status;
}

static enum wc_status
name_database(struct fetch *fetch, char *name, size_t size, struct wc_error *err)
{
    const struct settings *settings = fetch->job.settings;
    struct pg source = {0};
    enum wc_status status =
        pg_connect(&source, "source", settings->source, settings->timeout_ms, err);
    if (status == WC_OK)
        snprintf(name, size, "%s", PQdb(source.conn));
    pg_close(&source);
    fetch->choice.database = name;
    return status;
}

enum wc_status
command_fetch(const struct settings *settings, struct status *status, struct wc_error *err)
{
    struct fetch fetch = {
        .job = {settings, status, .wants_all = true, .recopies = settings->copy.recopy.count > 0},
        .sessions = {settings, status, run_session, .started = true},
        .may_start_anew = settings->copy.recopy.count == 0,
        .started_ms = clock_ms(),
    };
    char database[SOURCE_ID_SIZE];
    WC_TRY(selection_check_filters(settings, err));
    WC_TRY(sources_find_for_fetch(settings, &fetch.source, err));
    WC_TRY(destination_choose_format(settings, &fetch.choice, err));
    if (!settings->destination->is_database && !only_exports(&settings->logical))
        fetch.job.choice = &fetch.choice;
    if (fetch.source->open_view_as)
        fetch.job.open_view = open_later_view;
    /* Opening the view prepares its tables for the format, which needs the database's name. */
    if (fetch.job.choice && fetch.job.open_view)
        WC_TRY(name_database(&fetch, database, sizeof database, err));
    WC_TRY(sessions_run(&fetch.sessions, err));
    return fetch.finished ? WC_OK : wc_fail(err, WC_FAILED, "the copy is unfinished");
}
