#include "kept.h"

#include "dlq.h"

void
kept_release(struct kept *kept)
{
    batch_release(&kept->rows);
    wc_buf_free(&kept->cursor);
}

void
kept_note_commit(struct kept *kept, const struct commit *commit, struct wc_bytes cursor,
                 const char *mark)
{
    kept->last = *commit;
    kept->mark = mark;
    kept->cursor.len = 0;
    wc_buf_put(&kept->cursor, cursor.ptr, cursor.len);
}

enum wc_status
kept_count_queue(struct connection *connection, void *kept, struct wc_error *err)
{
    uint64_t length = 0;
    if (connection->config->settings->apply.dlq_table_name)
        WC_TRY(dlq_table_count(dlq_of(connection), connection->config->node, &length, err));
    schedule_note_dlq(((struct kept *)kept)->schedule, length);
    return WC_OK;
}

static void
forget_void_rows(struct kept *kept)
{
    if (kept->round != diversion_round(kept->diversion))
        batch_release(&kept->rows);
    kept->round = diversion_round(kept->diversion);
}

enum wc_status
kept_join_if_due(struct kept *kept, struct wc_error *err)
{
    if (diversion_phase(kept->diversion) != DIVERSION_JOINING)
        return WC_OK;
    forget_void_rows(kept);
    WC_TRY(schedule_run_between_batches(kept->schedule, kept_count_queue, kept, err));
    struct apply_batch *rows = &kept->rows;
    if (rows->record_count > 0) {
        struct commit commit = {kept->last.transaction, kept->last.part,
                                .cursor_len = kept->cursor.len, .end = rows->record_count};
        wc_buf_put(&rows->cursors, kept->cursor.ptr, kept->cursor.len);
        wc_buf_put(&rows->commits, &commit, sizeof commit);
        rows->mark = kept->mark;
        rows->exclusive = true;
        WC_TRY(schedule_add(kept->schedule, rows, err));
    }
    diversion_joined(kept->diversion);
    return WC_OK;
}

static bool
alters_diverted(const struct kept *kept, const struct record *record,
                const struct apply_table *retired)
{
    bool found = false;
    for (; retired && !found; retired = retired->next)
        found = diversion_has(kept->diversion, retired->def);
    size_t count = 0;
    const union table_ref *refs =
        record->size > 0 && !record_is_row(record) ? record_tables(record, &count) : NULL;
    for (size_t i = 0; i < count && !found; i++)
        found = refs[i].table && diversion_has(kept->diversion, refs[i].table->def);
    return found;
}

enum wc_status
kept_filter(struct kept *kept, struct record *record, const struct transaction *transaction,
            const struct apply_table *retired, struct wc_error *err)
{
    if (alters_diverted(kept, record, retired)) {
        diversion_meet_ddl(kept->diversion);
        WC_TRY(kept_join_if_due(kept, err));
    }
    if (record->size == 0 || !record_is_row(record))
        return WC_OK;
    enum row_fate fate = diversion_judge(kept->diversion, record->of.table->def, transaction);
    /* A row without a key stops the run, with its remedy. */
    if (fate == ROW_APPLIED || (fate == ROW_KEPT && record->traits & RECORD_UNIDENTIFIED))
        return WC_OK;
    if (fate == ROW_KEPT) {
        forget_void_rows(kept);
        if (kept->rows.records.len >= CHUNK_SIZE)
            WC_TRY(batch_spill(&kept->rows, kept->config->spill_dir, err));
        wc_buf_put(&kept->rows.records, record, record->size);
        kept->rows.record_count++;
        kept->rows.changes++;
    }
    record->size = 0;
    return WC_OK;
}
