/* Sorts records: the catalogs' go to the shadow, and the users' wait with their transaction. */
#include <inttypes.h>
#include <stdlib.h>

#include "internal.h"
#include "state/state.h"

struct decoder *
decoder_new(const struct decoder_config *config)
{
    struct decoder *decoder = wc_alloc(sizeof *decoder);
    decoder->config = *config;
    decoder->database = catalog_facts(config->catalog)->database;
    decoder->version = catalog_facts(config->catalog)->version;
    decoder->transactions = transactions_new(config->settings->memory_limit, config->spill_dir);
    decoder->previous_lsn = catalog_last_commit(config->catalog);
    decoder->pin_time = (struct pin_time){config->delivered, UINT64_MAX};
    if (config->pipeline)
        decoder->shapes = shapes_new(&(struct shapes_config){
            config->catalog, config->settings, config->encoding, format_planner(config->choice),
            decoder_stand_in_key(config->settings), PIN_ALL, &decoder->pin_time});
    following_start(decoder);
    return decoder;
}

void
decoder_free(struct decoder *decoder)
{
    if (!decoder)
        return;
    transactions_free(decoder->transactions);
    following_release(&decoder->following);
    shapes_free(decoder->shapes);
    wc_buf_free(&decoder->both_olds);
    wc_buf_free(&decoder->deleted);
    wc_buf_free(&decoder->emptied);
    free(decoder->old_rows);
    toast_release(&decoder->toast);
    wc_buf_free(&decoder->unconfirmed);
    wc_buf_free(&decoder->keyed_oids);
    wc_buf_free(&decoder->changed_oids);
    wc_buf_free(&decoder->waiting_oids);
    wc_buf_free(&decoder->findings.endings);
    free(decoder);
}

static const struct wc_bytes nothing = {0};

static inline enum wc_status
keep(struct decoder *decoder, const struct wf_record *record, struct item *item,
     struct wc_bytes first, struct wc_bytes second, struct wc_error *err)
{
    item->lsn = record->lsn;
    if (record->xid == 0)
        return WC_OK;
    if (decoder->config.pipeline)
        return transactions_add(decoder->transactions, record->xid, item, first, second, err);
    transactions_touch(decoder->transactions, record->xid, record->lsn);
    return WC_OK;
}

static enum wc_status
keep_for_file(struct decoder *decoder, const struct wf_record *record, enum item_kind kind,
              struct wf_file file, struct wc_error *err)
{
    struct item item = {.tablespace = file.tablespace, .filenode = file.number, .kind = kind};
    return file.database == decoder->database ? keep(decoder, record, &item, nothing, nothing, err)
                                              : WC_OK;
}

static inline void
touch(struct decoder *decoder, const struct wf_record *record)
{
    if (record->xid && record->block_count && record->blocks[0].file.database == decoder->database)
        transactions_touch(decoder->transactions, record->xid, record->lsn);
}

static inline void
notice_progress_row(struct decoder *decoder, const struct wf_record *record, struct wc_bytes tuple)
{
    const size_t len = sizeof STATE_SIGNATURE - 1;
    if (WC_UNLIKELY(tuple.len > len &&
                    memcmp(tuple.ptr + tuple.len - len, STATE_SIGNATURE, len) == 0))
        decoder->own_xids[record->xid % OWN_XIDS] = record->xid;
}

static enum wc_status
feed_truncate(struct decoder *decoder, const struct wf_record *record, struct wc_error *err)
{
    struct wf_truncate truncate;
    WC_TRY(wf_truncate_parse(record, &truncate, err));
    if (truncate.database != decoder->database)
        return WC_OK;
    struct item item = {.kind = ITEM_TRUNCATE,
                        .flags = (truncate.cascade ? ITEM_CASCADE : 0) |
                                 (truncate.restart_identity ? ITEM_RESTART_IDENTITY : 0)};
    return keep(decoder, record, &item, truncate.relations, nothing, err);
}

static enum wc_status
commit_in_place(struct decoder *decoder, const struct wf_record *record, struct wc_error *err)
{
    const struct wf_xact at_once = {.op = WF_XACT_COMMIT};
    WC_TRY(commit_deliver(decoder, &at_once, record, err));
    shadow_end(decoder->config.shadow, &at_once);
    return WC_OK;
}

static inline enum wc_status
keep_rows(struct decoder *decoder, const struct wf_record *record, const struct wf_heap *heap,
          const struct page_rows *rows, struct wc_error *err)
{
    static const uint8_t kinds[] = {
        [WF_HEAP_INSERT] = ITEM_INSERT,   [WF_HEAP_MULTI_INSERT] = ITEM_MULTI_INSERT,
        [WF_HEAP_UPDATE] = ITEM_UPDATE,   [WF_HEAP_DELETE] = ITEM_DELETE,
        [WF_HEAP_CONFIRM] = ITEM_CONFIRM,
    };
    struct item item = {
        .tablespace = heap->block->file.tablespace,
        .filenode = heap->block->file.number,
        .span = (uint32_t)heap->old_tuple.len,
        .row_count = heap->row_count,
        .kind = kinds[heap->op],
        .flags = (heap->speculative ? ITEM_SPECULATIVE : 0) |
                 (heap->ends_batch ? ITEM_ENDS_BATCH : 0) | (heap->heap_only ? ITEM_HEAP_ONLY : 0) |
                 (heap->old_is_whole ? ITEM_OLD_IS_WHOLE : 0) | (heap->logical ? ITEM_LOGICAL : 0),
    };
    struct wc_bytes new_tuple = heap->logical ? heap->new_tuple : rows->new_tuple;
    struct wc_bytes olds = heap->old_tuple.len > 0 ? heap->old_tuple : rows->old_tuple;
    if (item.span > 0 && rows->old_tuple.len > 0 && !heap->old_is_whole) {
        decoder->both_olds.len = 0;
        wc_buf_put(&decoder->both_olds, heap->old_tuple.ptr, heap->old_tuple.len);
        wc_buf_put(&decoder->both_olds, rows->old_tuple.ptr, rows->old_tuple.len);
        olds = wc_buf_bytes(&decoder->both_olds);
    }
    notice_progress_row(decoder, record, new_tuple);
    return keep(decoder, record, &item, new_tuple, olds, err);
}

static enum wc_status
feed_shadow(struct decoder *decoder, const struct wf_record *record, const struct wf_heap *heap,
            bool *taken, struct wc_error *err)
{
    WC_TRY(shadow_feed(decoder->config.shadow, record, heap, taken, err));
    if (!*taken)
        return WC_OK;
    if (heap->op == WF_HEAP_INPLACE)
        WC_TRY(commit_in_place(decoder, record, err));
    else
        decoder->findings.effect = record->end;
    decoder->findings.needs_search |= shadow_search_is_due(decoder->config.shadow);
    return WC_OK;
}

static inline enum wc_status
feed_heap(struct decoder *decoder, const struct wf_record *record, bool fresh, struct wc_error *err)
{
    struct wf_heap heap;
    WC_TRY(wf_heap_parse(record, &heap, err));
    if (WC_UNLIKELY(heap.op == WF_HEAP_TRUNCATE))
        return feed_truncate(decoder, record, err);
    if (heap.op == WF_HEAP_OTHER && wf_heap_is_new_cid(record, decoder->database))
        transactions_mark_logical(decoder->transactions, record->xid, record->lsn);

    /* The catalogs' rows are never logged for logical decoding. */
    bool taken = false;
    if (!heap.logical && fresh)
        WC_TRY(feed_shadow(decoder, record, &heap, &taken, err));
    struct page_rows rows = {0};
    if (decoder->following.scope != PAGES_OF_NONE && !taken)
        WC_TRY(table_pages_feed(decoder->following.pages, record, &heap, &rows, err));
    if (taken || !heap.block || heap.op == WF_HEAP_INPLACE ||
        heap.block->file.database != decoder->database) {
        touch(decoder, record);
        return WC_OK;
    }
    if (WC_UNLIKELY(rows.lacks_old) && !heap.old_is_whole && !decoder->findings.pages_are_gone &&
        shadow_expects_images(decoder->config.shadow)) {
        decoder->findings.needs_pages = true;
        return WC_OK;
    }
    return keep_rows(decoder, record, &heap, &rows, err);
}

static enum wc_status
feed_xact(struct decoder *decoder, const struct wf_record *record, bool fresh, struct wc_error *err)
{
    const struct decoder_config *config = &decoder->config;
    struct decoder_findings *findings = &decoder->findings;
    struct wf_xact xact;
    WC_TRY(wf_xact_parse(record, &xact, err));
    if (xact.op == WF_XACT_OTHER || xact.xid == 0)
        return WC_OK;

    if (xact.op != WF_XACT_ABORT || xact.was_prepared) {
        struct ending ending = {record->lsn, xact.xid, xact.was_prepared};
        wc_buf_put(&findings->endings, &ending, sizeof ending);
    }
    if (fresh && decoder->own_xids[xact.xid % OWN_XIDS] != xact.xid)
        findings->foreign_lsn = record->end;
    /*
     * After a failover to a timeline without this rollback, the rows that it drops could still
     * commit.
     */
    if (fresh && xact.op == WF_XACT_ABORT && xact.was_prepared &&
        (xact.database == 0 || xact.database == decoder->database))
        findings->effect = record->end;
    if (fresh && xact.op == WF_XACT_COMMIT) {
        findings->commit_time = xact.time;
        following_note_level(decoder, record);
        if (!config->in_snapshot || !config->in_snapshot(config->context, &xact, record))
            WC_TRY(commit_deliver(decoder, &xact, record, err));
    }
    if (fresh && xact.op != WF_XACT_PREPARE)
        shadow_end(config->shadow, &xact);
    if (xact.op == WF_XACT_COMMIT && decoder->following.scope != PAGES_OF_NONE)
        table_pages_commit(decoder->following.pages, &xact);
    transactions_end(decoder->transactions, &xact);
    return WC_OK;
}

static enum wc_status
feed_message(struct decoder *decoder, const struct wf_record *record,
             const struct wf_control *control, bool fresh, struct wc_error *err)
{
    if (control->message.database != decoder->database ||
        wc_bytes_equal(control->message.prefix, wc_bytes_of(ROUTE_PREFIX)))
        return WC_OK;
    struct item item = {.kind = ITEM_MESSAGE, .span = (uint32_t)(record->end - record->lsn)};
    if (control->message.transactional)
        return keep(decoder, record, &item, control->message.prefix, control->message.content, err);
    if (!fresh)
        return WC_OK;
    decoder->findings.foreign_lsn = record->end;
    return commit_lone_message(decoder, record, control, err);
}

static enum wc_status
feed_images(struct decoder *decoder, const struct wf_record *record, bool fresh,
            struct wc_error *err)
{
    enum { OPCODE_MASK = 0xF0, FPI = 0xB0 };
    bool taken;
    if (fresh)
        WC_TRY(shadow_feed(decoder->config.shadow, record, NULL, &taken, err));
    WC_TRY(decoder_feed_pages(decoder, record, err));
    if ((record->info & OPCODE_MASK) != FPI || record->blocks[0].fork != 0)
        return WC_OK;
    return keep_for_file(decoder, record, ITEM_IMAGES, record->blocks[0].file, err);
}

static enum wc_status
keep_foreign(struct decoder *decoder, const struct wf_record *record, struct wf_file file,
             bool fresh, struct wc_error *err)
{
    struct item item = {.tablespace = file.tablespace,
                        .filenode = file.number,
                        .row_count = record->rmgr,
                        .kind = ITEM_FOREIGN};
    WC_TRY(keep(decoder, record, &item, nothing, nothing, err));
    return record->xid == 0 && fresh ? commit_lone_item(decoder, record, &item, err) : WC_OK;
}

/*
 * An extension's own record. Most are of indexes; what it does to a table cannot be known.
 * OrioleDB logs rows without naming a file. So does pg_tde its keys, while its rows are heap's.
 */
static enum wc_status
feed_foreign(struct decoder *decoder, const struct wf_record *record, bool fresh,
             struct wc_error *err)
{
    enum { PG_TDE = 140 };
    if (record->block_count == 0 && record->rmgr != PG_TDE && record->rmgr != WF_RM_GENERIC)
        return keep_foreign(decoder, record, (struct wf_file){.number = NO_FILE}, fresh, err);
    touch(decoder, record);
    for (size_t i = 0; i < record->block_count; i++) {
        struct wf_file file = record->blocks[i].file;
        if (file.database != decoder->database || record->blocks[i].fork != 0)
            continue;
        const struct row *relation = catalog_find_file(decoder->config.catalog, file);
        if (!relation || relation_holds_rows(relation))
            WC_TRY(keep_foreign(decoder, record, file, fresh, err));
    }
    return WC_OK;
}

static enum wc_status
fail_for_minimal(const struct decoder *decoder, uint64_t lsn, struct wc_error *err)
{
    int64_t node = decoder->config.settings->node;
    wc_fail(err, WC_FAILED, "wal_level was minimal from " LSN_FMT ", so the WAL there lacks rows",
            LSN_ARGS(lsn));
    if (node < 0)
        return WC_FAILED;
    return wc_remedy(err, "start again from the present with: walcap reset --node %" PRId64, node);
}

static enum wc_status
feed_control(struct decoder *decoder, const struct wf_record *record, bool fresh,
             struct wc_error *err)
{
    struct wf_control control;
    WC_TRY(wf_control_parse(record, &control, err));
    if (fresh)
        decoder->findings.needs_seed |=
            shadow_feed_control(decoder->config.shadow, record, &control);
    if (fresh)
        following_note_level(decoder, record);
    switch (control.op) {
    case WF_CHECKPOINT:
    case WF_END_OF_RECOVERY:
        if (control.op == WF_END_OF_RECOVERY || control.checkpoint.shutdown)
            transactions_discard_unprepared(decoder->transactions);
        if (control.op == WF_CHECKPOINT)
            following_note_checkpoint(decoder, control.checkpoint.redo);
        return WC_OK;
    case WF_RUNNING_XACTS:
        transactions_discard_before(decoder->transactions, control.running.oldest_xid);
        return WC_OK;
    case WF_PARAMETER_CHANGE:
        if (!control.wal_level_minimal || !fresh || !decoder->config.pipeline)
            return WC_OK;
        decoder->findings.failed_lsn = record->end;
        return fail_for_minimal(decoder, record->lsn, err);
    case WF_FILE_CREATE:
        if (record->xid && control.file.database == decoder->database)
            transactions_touch(decoder->transactions, record->xid, record->lsn);
        return WC_OK;
    case WF_FILE_EMPTIED:
        return keep_for_file(decoder, record, ITEM_EMPTIED, control.file, err);
    case WF_MESSAGE:
        return feed_message(decoder, record, &control, fresh, err);
    default:
        return WC_OK;
    }
}

enum wc_status
decoder_feed(struct decoder *decoder, const struct wf_record *record, struct wc_error *err)
{
    bool fresh = record->lsn >= decoder->config.applied;
    if (WC_UNLIKELY(record->lsn >= decoder->following.scope_until))
        following_choose_scope(decoder, record->lsn);
    switch (record->rmgr) {
    case WF_RM_HEAP:
    case WF_RM_HEAP2:
        return feed_heap(decoder, record, fresh, err);
    case WF_RM_XACT:
        return feed_xact(decoder, record, fresh, err);
    case WF_RM_XLOG:
        return (record->block_count > 0 ? feed_images : feed_control)(decoder, record, fresh, err);
    case WF_RM_SMGR:
    case WF_RM_RELMAP:
    case WF_RM_STANDBY:
    case WF_RM_MESSAGE:
        return feed_control(decoder, record, fresh, err);
    default:
        if (WC_UNLIKELY(record->rmgr >= WF_RM_FIRST_CUSTOM || record->rmgr == WF_RM_GENERIC))
            return feed_foreign(decoder, record, fresh, err);
        touch(decoder, record);
        return WC_OK;
    }
}

struct decoder_findings *
decoder_findings(struct decoder *decoder)
{
    return &decoder->findings;
}

size_t
decoder_open_transactions(const struct decoder *decoder)
{
    return transactions_count(decoder->transactions);
}

void
decoder_save(struct decoder *decoder, uint64_t position, struct wc_buf *out)
{
    catalog_forget(decoder->config.catalog, decoder_oldest(decoder, position));
    if (decoder->config.pipeline && decoder->config.choice->format->shows_previous_lsn)
        catalog_set_last_commit(decoder->config.catalog, decoder->previous_lsn);
    catalog_save(decoder->config.catalog, out);
    shadow_save(decoder->config.shadow, out);
}
