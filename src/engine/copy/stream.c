/* Copies into a file, stdout or Kafka: a transaction for each table, in the stream's own format. */
#include <stdlib.h>

#include "base/clock.h"
#include "base/position.h"
#include "engine/packer.h"
#include "model/copy_text.h"
#include "pass.h"
#include "postgres/snapshot.h"

/* No transaction has this xid: PostgreSQL gives it to rows that all can see. */
enum { FROZEN_XID = 2 };

struct streaming {
    struct pass *pass;
    struct pipeline *pipeline;
    struct transaction transaction;
    bool any_row;
    size_t last_with_rows; /* among the works */

    struct work *work;
    const struct shape *shapes[2]; /* none, and the table's */
    bool begun;
    uint64_t seq;
    struct wc_buf last_line; /* held back until it is known whether another follows */
    struct wc_buf scratch;
    struct wf_datum *values;
    struct wf_datum *row;
};

static enum wc_status
put(struct streaming *streaming, struct change change, struct wc_error *err)
{
    change.flags |= CHANGE_SNAPSHOT;
    change.transaction = streaming->transaction;
    change.lsn = streaming->transaction.lsn;
    change.seq = streaming->seq += change_count(&change);
    return packer_put(streaming->pipeline, streaming->pass->job->status, &change, err);
}

static enum wc_status
put_commit(struct streaming *streaming, struct wc_error *err)
{
    struct copy_job *job = streaming->pass->job;
    if (job->commits) {
        WC_TRY(pipeline_drain(streaming->pipeline, err));
        WC_TRY(job->commits(job, err));
    }
    return put(streaming, (struct change){.op = CHANGE_COMMIT}, err);
}

static enum wc_status
begin_table(struct streaming *streaming, struct wc_error *err)
{
    const struct copy_job *job = streaming->pass->job;
    struct copy_entry *entry = streaming->work->entry;
    bool reloads = entry->begun || entry->replaces;
    streaming->begun = entry->begun = true;
    entry->rows = streaming->seq = 0;
    WC_TRY(copy_record_save(job->record, entry, err));
    WC_TRY(put(streaming, (struct change){.op = CHANGE_BEGIN}, err));
    if (!job->choice->format->follows_plugin)
        WC_TRY(put(streaming,
                   (struct change){.op = CHANGE_SCHEMA,
                                   .flags = reloads ? CHANGE_LOOSE : 0,
                                   .shapes = streaming->shapes,
                                   .shape_count = 2},
                   err));
    if (!reloads)
        return WC_OK;
    return put(streaming,
               (struct change){.op = CHANGE_TRUNCATE,
                               .flags = CHANGE_RELOAD,
                               .shapes = &streaming->shapes[1],
                               .shape_count = 1},
               err);
}

static enum wc_status
put_row(struct streaming *streaming, struct wc_bytes *lines, unsigned flags, struct wc_error *err)
{
    const struct shape *shape = streaming->shapes[1];
    WC_TRY(copy_text_take_row(lines, streaming->values, streaming->work->table->def->column_count,
                              &streaming->scratch, err));
    const struct wf_datum *value = streaming->values;
    for (size_t i = 0; i < shape->def.column_count; i++)
        streaming->row[i] =
            shape->columns[i].has_values ? *value++ : (struct wf_datum){.form = WF_NULL};
    flags |= streaming->work->entry->rows++ == 0 ? CHANGE_FIRST_OF_TABLE : 0;
    flags |= streaming->any_row ? 0 : CHANGE_FIRST_OF_COPY;
    streaming->any_row = true;
    streaming->pass->job->status->copy_rows++;
    return put(streaming,
               (struct change){.op = CHANGE_INSERT,
                               .flags = flags,
                               .shapes = &streaming->shapes[1],
                               .shape_count = 1,
                               .new_row = streaming->row},
               err);
}

static enum wc_status
put_last_line(struct streaming *streaming, unsigned flags, struct wc_error *err)
{
    struct wc_bytes line = wc_buf_bytes(&streaming->last_line);
    streaming->last_line.len = 0;
    return line.len > 0 ? put_row(streaming, &line, flags, err) : WC_OK;
}

static enum wc_status
take_lines(void *context, struct wc_bytes lines, struct wc_error *err)
{
    struct streaming *streaming = context;
    if (lines.len == 0)
        return WC_OK;
    if (!streaming->begun)
        WC_TRY(begin_table(streaming, err));
    WC_TRY(put_last_line(streaming, 0, err));
    const uint8_t *before_last = memrchr(lines.ptr, '\n', lines.len - 1);
    while (before_last && lines.ptr <= before_last)
        WC_TRY(put_row(streaming, &lines, 0, err));
    wc_buf_put(&streaming->last_line, lines.ptr, lines.len);
    return pass_tick(streaming->pass, err);
}

static enum wc_status
notice_lines(void *context, struct wc_bytes lines, struct wc_error *err)
{
    struct streaming *streaming = context;
    streaming->any_row |= lines.len > 0;
    return pass_tick(streaming->pass, err);
}

/* Only reading a table tells whether --where leaves it a row. */
static enum wc_status
find_last_with_rows(struct pass *pass, size_t *last, struct wc_error *err)
{
    for (*last = WC_MAX(pass->count, 1) - 1; *last > 0; --*last) {
        const struct copy_table *table = pass->works[*last].table;
        struct streaming trial = {.pass = pass};
        if (table->bytes == 0)
            continue;
        if (!table->is_filtered || !pass->job->choice->format->marks_last_of_copy)
            break;
        enum wc_status status =
            pass->view->read(pass->view, 0, table, 0, 1, notice_lines, &trial, err);
        if (status != WC_OK && status != WC_NEW_SNAPSHOT)
            return wc_context(err, "copying %s", pass->works[*last].name);
        if (trial.any_row || status != WC_OK)
            break;
    }
    return WC_OK;
}

static enum wc_status
stream_table(struct streaming *streaming, struct wc_error *err)
{
    struct pass *pass = streaming->pass;
    struct copy_job *job = pass->job;
    struct work *work = streaming->work;
    struct bound_output unused;
    streaming->begun = false;
    enum wc_status status =
        pass->view->read(pass->view, 0, work->table, 0, 1, take_lines, streaming, err);
    work->outdated = status == WC_NEW_SNAPSHOT;
    if (status != WC_OK && !(work->outdated && streaming->begun))
        return work->outdated ? WC_OK : status;
    if (!streaming->begun)
        WC_TRY(begin_table(streaming, err));
    bool rows_follow = work < pass->works + streaming->last_with_rows;
    WC_TRY(put_last_line(streaming, CHANGE_LAST_OF_TABLE | (rows_follow ? 0 : CHANGE_LAST_OF_COPY),
                         err));
    WC_TRY(put_commit(streaming, err));
    WC_TRY(packer_sync(streaming->pipeline, job->sink, &unused, err));
    if (job->synced)
        WC_TRY(job->synced(job, err));
    /* A later view reloads the rows that went out. */
    if (work->outdated)
        return WC_OK;
    pass_finish_entry(pass, work->entry);
    WC_TRY(copy_record_save(job->record, work->entry, err));
    pass_report(pass, work);
    return pass_tick(pass, err);
}

static struct transaction
transaction_of(const struct copy_view *view)
{
    struct snapshot snapshot;
    if (!snapshot_parse(view->snapshot, &snapshot) && !lsn_parse(view->cursor, &snapshot.after))
        snapshot.after = 1;
    snapshot_release(&snapshot);
    return (struct transaction){.xid = FROZEN_XID,
                                .timeline = snapshot.timeline,
                                .lsn = snapshot.after,
                                .time = clock_pg_micros()};
}

/*
 * A Kafka consumer's target may have the table already, and the consumer skips a table that it
 * lacks.
 */
static enum wc_status
put_entry(struct streaming *streaming, enum change_op op, const struct copy_entry *entry,
          struct wc_error *err)
{
    const struct format_choice *choice = streaming->pass->job->choice;
    if (!entry->begun && !(op == CHANGE_SCHEMA && choice->as_messages))
        return WC_OK;
    struct table *before = format_prepare(choice, table_from_def(entry->def));
    struct table *after =
        entry->next_def ? format_prepare(choice, table_from_def(entry->next_def)) : NULL;
    const struct shape *shapes[] = {&before->shape, after ? &after->shape : NULL};
    bool replicates = choice->format->replicates_schema || choice->as_messages;
    bool reloads = op == CHANGE_TRUNCATE || (replicates && after && entry->replaces);
    enum wc_status status = WC_OK;
    if (replicates || !after || !shapes_equal(shapes[0], shapes[1]))
        status = put(streaming,
                     (struct change){.op = op,
                                     .flags = reloads ? CHANGE_RELOAD : 0,
                                     .shapes = shapes,
                                     .shape_count = op == CHANGE_SCHEMA ? 2 : 1},
                     err);
    table_release(before);
    table_release(after);
    return status;
}

/* In a pipeline of its own, since definitions are in UTF-8 and the view's rows may not be. */
static enum wc_status
stream_entries(struct pass *pass, enum change_op op, struct copy_entry *const *entries,
               size_t count, struct wc_error *err)
{
    struct copy_job *job = pass->job;
    struct streaming streaming = {.pass = pass, .transaction = transaction_of(pass->view)};
    struct bound_output unused;
    if (job->choice->format->follows_plugin)
        return WC_OK;
    WC_TRY(packer_start(job->settings, job->status, job->choice, packer_encoding(), job->sink,
                        &streaming.pipeline, err));
    enum wc_status status = put(&streaming, (struct change){.op = CHANGE_BEGIN}, err);
    for (size_t i = 0; i < count && status == WC_OK; i++)
        status = put_entry(&streaming, op, entries[i], err);
    if (status == WC_OK)
        status = put_commit(&streaming, err);
    if (status == WC_OK)
        status = packer_sync(streaming.pipeline, job->sink, &unused, err);
    pipeline_stop(streaming.pipeline);
    return status == WC_OK && job->synced ? job->synced(job, err) : status;
}

enum wc_status
pass_stream_emptying(struct pass *pass, struct copy_entry *const *entries, size_t count,
                     struct wc_error *err)
{
    return stream_entries(pass, CHANGE_TRUNCATE, entries, count, err);
}

enum wc_status
pass_stream_steps(struct pass *pass, struct copy_entry *const *entries, size_t count,
                  struct wc_error *err)
{
    return stream_entries(pass, CHANGE_SCHEMA, entries, count, err);
}

enum wc_status
pass_stream(struct pass *pass, struct wc_error *err)
{
    const struct copy_job *job = pass->job;
    struct streaming streaming = {.pass = pass, .transaction = transaction_of(pass->view)};
    const struct encoding *encoding = pass->view->encoding;
    WC_TRY(find_last_with_rows(pass, &streaming.last_with_rows, err));
    WC_TRY(packer_start(job->settings, job->status, job->choice,
                        encoding ? encoding : packer_encoding(), job->sink, &streaming.pipeline,
                        err));
    enum wc_status status = WC_OK;
    for (size_t i = 0; i < pass->count && status == WC_OK; i++) {
        const struct copy_table *copied = pass->works[i].table;
        struct table *table = copied->shaped
                                  ? table_hold(copied->shaped)
                                  : format_prepare(job->choice, table_from_def(copied->def));
        streaming.work = &pass->works[i];
        streaming.shapes[1] = &table->shape;
        streaming.values =
            wc_alloc((2 * table->shape.def.column_count + 1) * sizeof *streaming.values);
        streaming.row = streaming.values + table->shape.def.column_count;
        if (stream_table(&streaming, err) != WC_OK)
            status = wc_context(err, "copying %s", streaming.work->name);
        free(streaming.values);
        table_release(table);
    }
    pipeline_stop(streaming.pipeline);
    wc_buf_free(&streaming.last_line);
    wc_buf_free(&streaming.scratch);
    return status;
}
