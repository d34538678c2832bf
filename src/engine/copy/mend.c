#include "mend.h"

#include <stdlib.h>

#include "engine/destination.h"
#include "model/copy_text.h"

enum { PLANNED_IN_MEMORY = 256 << 10, BYTES_AT_ONCE = 1 << 20, LOOKUPS_AT_ONCE = 1000 };

static enum wc_status
tick(const struct mend *mend, struct wc_error *err)
{
    return mend->resync->tick ? mend->resync->tick(mend->resync, err) : WC_OK;
}

static enum wc_status
insert(const struct mend *mend, struct wc_bytes lines, struct wc_error *err)
{
    struct db *db = mend->resync->target;
    WC_TRY(binding_load_begin(mend->binding, db, err));
    WC_TRY(binding_load(mend->binding, db, lines, err));
    return binding_load_end(mend->binding, db, err);
}

static enum wc_status
update_or_delete(const struct mend *mend, struct wc_bytes lines, size_t count, struct wc_error *err)
{
    const struct binding *binding = mend->op == WRITE_DELETE ? mend->deleting : mend->binding;
    size_t width = binding_source(binding)->column_count, matched = 0;
    struct wf_datum *values = wc_alloc((count * width + 1) * sizeof *values);
    struct row_change *changes = wc_alloc(count * sizeof *changes);
    struct wc_buf *unescaped = wc_alloc(count * sizeof *unescaped);
    enum wc_status status = WC_OK;
    for (size_t i = 0; i < count && status == WC_OK; i++) {
        struct wf_datum *row = &values[i * width];
        status = copy_text_take_row(&lines, row, width, &unescaped[i], err);
        changes[i] = (struct row_change){row, mend->op == WRITE_DELETE ? NULL : row};
    }
    if (status == WC_OK)
        status =
            binding_write(binding, mend->resync->target, mend->op, changes, count, &matched, err);
    for (size_t i = 0; i < count; i++)
        wc_buf_free(&unescaped[i]);
    free(unescaped);
    free(changes);
    free(values);
    if (status != WC_OK || matched >= count)
        return status;
    return wc_fail(err, WC_REJECTED, "the target has a row that cannot be found by its values");
}

static enum wc_status
write_lines(const struct mend *mend, struct wc_bytes lines, size_t count, struct wc_error *err)
{
    return mend->op == WRITE_INSERT ? insert(mend, lines, err)
                                    : update_or_delete(mend, lines, count, err);
}

static enum wc_status
name_row(const struct table_def *def, const struct wf_datum *row, struct wc_error *err)
{
    enum { SHOWN_COLUMNS = 8, SHOWN_BYTES = 60 };
    struct wc_buf names = {0}, values = {0};
    for (size_t i = 0; i < WC_MIN(def->key_count, SHOWN_COLUMNS); i++) {
        struct wf_datum value = row[def->key[i]];
        struct wc_bytes text = value.form == WF_TEXT ? value.bytes : wc_bytes_of("NULL");
        wc_buf_printf(&names, "%s%s", i > 0 ? ", " : "", def->columns[def->key[i]].name);
        wc_buf_printf(&values, "%s%.*s", i > 0 ? ", " : "", (int)WC_MIN(text.len, SHOWN_BYTES),
                      (const char *)text.ptr);
    }
    wc_context(err, "row (%s)=(%s), which --dlq-table-name NAME would queue", wc_buf_text(&names),
               wc_buf_text(&values));
    wc_buf_free(&names);
    wc_buf_free(&values);
    return err->status = WC_FAILED;
}

/* err has the cause. Without a queue, it fails with the row's key. */
static enum wc_status
queue_line(const struct mend *mend, struct wc_bytes line, struct wc_error *err)
{
    const struct resync *resync = mend->resync;
    const struct table_def *def = mend->table->table->def;
    struct wf_datum *row = wc_alloc((def->column_count + 1) * sizeof *row);
    struct wc_buf unescaped = {0};
    char *cause = wc_strdup(err->message);
    enum wc_status status = copy_text_take_row(&line, row, def->column_count, &unescaped, err);
    if (status == WC_OK && !resync->queues)
        status = name_row(def, row, err);
    else if (status == WC_OK)
        status = resync->settings->destination->queue_row(resync->target, resync->settings,
                                                          resync->node, def, row, cause, err);
    mend->table->queued++;
    mend->table->rows -= mend->op == WRITE_INSERT;
    free(cause);
    wc_buf_free(&unescaped);
    free(row);
    return status;
}

/* Halves the lines until it has those that the target rejects. */
static enum wc_status
write_or_queue(const struct mend *mend, struct wc_bytes lines, size_t count, struct wc_error *err)
{
    struct db *db = mend->resync->target;
    WC_TRY(db_run(db, "SAVEPOINT mending", NULL, NULL, err));
    enum wc_status status = write_lines(mend, lines, count, err);
    if (status != WC_OK && status != WC_REJECTED)
        return status;
    if (status == WC_REJECTED)
        WC_TRY(db_run(db, "ROLLBACK TO SAVEPOINT mending", NULL, NULL, err));
    WC_TRY(db_run(db, "RELEASE SAVEPOINT mending", NULL, NULL, err));
    if (status == WC_OK)
        return WC_OK;
    if (count == 1)
        return queue_line(mend, lines, err);
    struct wc_bytes rest = lines;
    for (size_t i = 0; i < count / 2; i++)
        rest = wc_bytes_after(rest, (size_t)((uint8_t *)rawmemchr(rest.ptr, '\n') - rest.ptr) + 1);
    WC_TRY(
        write_or_queue(mend, (struct wc_bytes){lines.ptr, lines.len - rest.len}, count / 2, err));
    return write_or_queue(mend, rest, count - count / 2, err);
}

static enum wc_status
flush(struct mend *mend, struct wc_error *err)
{
    struct wc_bytes lines = wc_buf_bytes(&mend->lines);
    size_t count = mend->line_count;
    mend->lines.len = mend->line_count = 0;
    if (count == 0)
        return WC_OK;
    WC_TRY(tick(mend, err));
    return mend->queues && mend->op != WRITE_DELETE ? write_or_queue(mend, lines, count, err)
                                                    : write_lines(mend, lines, count, err);
}

/* After a line was appended. */
static enum wc_status
flush_if_full(struct mend *mend, struct wc_error *err)
{
    bool has_enough = ++mend->line_count == LOOKUPS_AT_ONCE && mend->op != WRITE_INSERT;
    return has_enough || mend->lines.len >= BYTES_AT_ONCE ? flush(mend, err) : WC_OK;
}

static enum wc_status
take_planned(void *context, struct wc_bytes line, struct wc_error *err)
{
    struct mend *mend = context;
    wc_buf_put(&mend->lines, line.ptr, line.len);
    return flush_if_full(mend, err);
}

enum wc_status
mend_write(struct mend *mend, enum write_op op, struct wc_error *err)
{
    mend->op = op;
    WC_TRY(spill_queue_each(&mend->planned[op], take_planned, mend, err));
    spill_queue_free(&mend->planned[op]);
    return flush(mend, err);
}

struct scanning {
    const struct mend *mend;
    db_row_fn take;
    void *scan;
    struct wf_datum *row;
    struct wc_buf unescaped;
    uint64_t rows;
};

static enum wc_status
take_source_lines(void *context, struct wc_bytes lines, struct wc_error *err)
{
    struct scanning *self = context;
    size_t width = self->mend->table->table->def->column_count;
    while (lines.len > 0) {
        WC_TRY(copy_text_take_row(&lines, self->row, width, &self->unescaped, err));
        WC_TRY(self->take(self->scan, self->row, err));
    }
    return tick(self->mend, err);
}

static enum wc_status
take_target_row(void *context, const struct wf_datum *row, struct wc_error *err)
{
    struct scanning *self = context;
    WC_TRY(self->take(self->scan, row, err));
    return ++self->rows % LOOKUPS_AT_ONCE == 0 ? tick(self->mend, err) : WC_OK;
}

static enum wc_status
scan_side(void *context, enum side side, db_row_fn take, void *scan, struct wc_error *err)
{
    const struct mend *mend = context;
    const struct resync *resync = mend->resync;
    const struct copy_table *table = mend->table->table;
    struct scanning self = {mend, take, .scan = scan};
    if (side == TARGET)
        return db_scan(resync->target, mend->pairs.defs[TARGET], NULL, take_target_row, &self, err);
    self.row = wc_alloc((table->def->column_count + 1) * sizeof *self.row);
    enum wc_status status = resync->view->read(resync->view, resync->worker, table, 0, 1,
                                               take_source_lines, &self, err);
    wc_buf_free(&self.unescaped);
    free(self.row);
    return status;
}

static enum wc_status
take_new(void *context, const struct wf_datum *row, struct wc_error *err)
{
    struct mend *mend = context;
    mend->table->inserted++;
    copy_text_put_row(&mend->lines, row, mend->table->table->def->column_count);
    return flush_if_full(mend, err);
}

/* A table of the paired columns in the target's own types, since it may have any value of those. */
static enum wc_status
bind_for_deletes(struct mend *mend, struct wc_error *err)
{
    const struct pairs *pairs = &mend->pairs;
    const struct table_def *target = pairs->defs[TARGET];
    struct table_def def = {
        .schema = pairs->defs[SOURCE]->schema,
        .name = pairs->defs[SOURCE]->name,
        .column_count = pairs->count,
        .columns = wc_alloc((pairs->count + 1) * sizeof *def.columns),
        .key = wc_alloc((pairs->count + 1) * sizeof *def.key),
        .key_is_unique = target->primary_count > 0,
    };
    for (size_t i = 0; i < pairs->count; i++)
        def.columns[i] = target->columns[pairs->items[i].at[TARGET]];
    for (size_t i = 0; i < target->primary_count && def.key_is_unique; i++) {
        const struct pair *pair = pairs_find(pairs, TARGET, target->primary[i]);
        def.key_is_unique = pair;
        def.key[def.key_count++] = pair ? (uint16_t)(pair - pairs->items) : 0;
    }
    for (size_t i = 0; i < pairs->count && !def.key_is_unique; i++) {
        def.key[i] = (uint16_t)i;
        def.key_count = i + 1;
    }
    enum wc_status status = binding_new(mend->resync->target, &def, &mend->deleting, err);
    free(def.columns);
    free(def.key);
    return status;
}

static enum wc_status
after_sums(void *context, bool differ, struct wc_error *err)
{
    struct mend *mend = context;
    const struct resync *resync = mend->resync;
    WC_TRY(flush(mend, err));
    if (resync->before_lookups)
        WC_TRY(resync->before_lookups(resync, mend->table, err));
    /* The second scan would find the queued rows missing, and queue them again. */
    if (differ && mend->table->queued > 0)
        return WC_RUN_ALONE;
    return differ ? bind_for_deletes(mend, err) : WC_OK;
}

static enum wc_status
plan(struct mend *mend, enum write_op op, const struct compared_row *row, uint64_t count,
     struct wc_error *err)
{
    for (uint64_t i = 0; row && i < count; i++)
        WC_TRY(spill_queue_add(&mend->planned[op], (struct wc_bytes){0}, row->line, err));
    return WC_OK;
}

static enum wc_status
take_difference(void *context, const struct compared_row *source, const struct compared_row *target,
                uint64_t count, struct wc_error *err)
{
    struct mend *mend = context;
    struct resynced *table = mend->table;
    *(!source ? &table->deleted : !target ? &table->inserted : &table->updated) += count;
    if (source && target && !mend->rewrites)
        return plan(mend, WRITE_UPDATE, source, count, err);
    WC_TRY(plan(mend, WRITE_DELETE, target, count, err));
    return plan(mend, WRITE_INSERT, source, count, err);
}

enum wc_status
mend_plan(struct mend *mend, struct wc_error *err)
{
    const struct settings *settings = mend->resync->settings;
    struct resynced *table = mend->table;
    *table = (struct resynced){table->table, .own = table->own};
    mend->pairs = pairs_make(binding_source(mend->binding), binding_target(mend->binding),
                             db_dialect(mend->resync->target));
    for (size_t i = 0; i < ARRAY_LEN(mend->planned); i++)
        mend->planned[i] =
            spill_queue_make(settings->work_dir, PLANNED_IN_MEMORY, compare_fail_on_disk);
    struct row_comparison comparison = {
        .pairs = &mend->pairs,
        .work_dir = settings->work_dir,
        .memory_limit = (size_t)(settings->memory_limit / settings->copy.table_concurrency),
        .keeps_lines = true,
        .scan = scan_side,
        .take_difference = take_difference,
        .take_new = mend->inserts_early ? take_new : NULL,
        .after_sums = after_sums,
        .context = mend,
    };
    mend->op = WRITE_INSERT;
    enum wc_status status = compare_rows(&comparison, err);
    table->rows += comparison.rows[SOURCE];
    return status;
}

void
mend_release(struct mend *mend)
{
    for (size_t i = 0; i < ARRAY_LEN(mend->planned); i++)
        spill_queue_free(&mend->planned[i]);
    wc_buf_free(&mend->lines);
    binding_free(mend->deleting);
    free(mend->pairs.items);
}
