/* Hands the groups that commit to the feed. */
#include "base/files.h"
#include "base/log.h"
#include "base/position.h"
#include "engine/destination.h"
#include "engine/feed/reload.h"
#include "reader.h"

static enum wc_status
offer_skip(const struct reader *reader, uint64_t lsn, struct wc_error *err)
{
    struct wc_buf gtid = {0};
    gtid_put(reader->upstream.vendor, &reader->group.start.gtid, &gtid);
    wc_remedy(err, "to leave out transaction %s, give --skip-lsn " LSN_FMT, wc_buf_text(&gtid),
              LSN_ARGS(lsn));
    wc_buf_free(&gtid);
    return wc_caused_by(err, WC_CAUSE_BAD_TRANSACTION);
}

uint64_t
deliver_lsn(const struct reader *reader)
{
    return gtid_set_size_with(&reader->delivered, &reader->group.start.gtid);
}

bool
deliver_skips(const struct reader *reader)
{
    const struct string_list *skipped = &reader->upstream.settings->skip_lsns;
    uint64_t lsn;
    for (size_t i = 0; i < skipped->count; i++)
        if (lsn_parse(skipped->items[i], &lsn) && lsn == deliver_lsn(reader))
            return true;
    return false;
}

struct delivery {
    struct reader *reader;
    const char *file;
};

static enum wc_status
deliver_record(void *context, struct wc_bytes record, struct wc_error *err)
{
    struct delivery *delivery = context;
    struct reader *reader = delivery->reader;
    struct held held;
    memcpy(&held, record.ptr, sizeof held);
    held.event.body = wc_bytes_after(record, sizeof held);
    if (!held.table)
        return changes_deliver(reader, held.event.body, err);
    if (stale_drops_rows(reader, held.table->name))
        return WC_OK;

    struct rows rows;
    WC_TRY(binlog_read_rows(&held.event, &rows, err));
    const struct shape *shape = &held.table->table->shape;
    struct change change = {
        .op = rows.op,
        .flags = rows.op == CHANGE_INSERT ? 0 : CHANGE_OLD_IS_WHOLE,
        .shapes = &shape,
        .shape_count = 1,
    };
    bool feed_failed = false;
    enum wc_status status = cascades_deliver(reader, held.table, &rows, change, &feed_failed, err);
    if (status == WC_OK || status == WC_RETRY || feed_failed)
        return status;
    fail_in_table(reader->upstream.database, held.table->name, err);
    wc_context(err, "%s at position %u", delivery->file, held.offset);
    return offer_skip(reader, deliver_lsn(reader), err);
}

static enum wc_status
store_catalog(struct reader *reader, struct wc_error *err)
{
    struct db *db;
    int64_t node;
    cascades_forget_plans(&reader->cascades);
    WC_TRY(feed_open_state(reader->feed, &db, &node, err));
    enum wc_status status = known_store(&reader->catalog, db, node, err);
    db_close(db);
    return status;
}

enum wc_status
deliver_cursor(struct reader *reader, struct wc_error *err)
{
    const struct known_tables *catalog = &reader->catalog;
    struct wc_buf *cursor = &reader->cursor;
    if (catalog->changed)
        WC_TRY(store_catalog(reader, err));
    cursor->len = 0;
    gtid_set_put(&reader->delivered, cursor);
    wc_buf_putc(cursor, ';');
    if (reader->prepared || reader->rereading)
        gtid_set_put(reader->prepared ? &reader->prepared->before : &reader->read, cursor);
    wc_buf_puts(cursor, ";;");
    wc_buf_put_uint(cursor, catalog->epoch);
    wc_buf_putc(cursor, '.');
    wc_buf_put_uint(cursor, catalog->generation);
    if (catalog->has_stale)
        wc_buf_puts(cursor, STALE_MARK);
    reader->cursor_lags = false;
    return feed_commit(reader->feed, "", wc_buf_text(cursor), err);
}

static void
note_read(struct reader *reader)
{
    gtid_set_add(&reader->read, &reader->group.start.gtid);
    reader->rereading = reader->rereading && !gtid_set_covers(&reader->read, &reader->delivered);
}

static enum wc_status
deliver_changes(struct reader *reader, const struct group *content, struct wc_error *err)
{
    const struct group_start *start = &reader->group.start;
    feed_begin(reader->feed, (struct transaction){
                                 .xid = WC_MAX((uint32_t)start->gtid.number, 1),
                                 .timeline = 1,
                                 .lsn = deliver_lsn(reader),
                                 .time = start->time,
                             });
    if (content) {
        struct delivery delivery = {
            .reader = reader,
            .file = content->file ? content->file : wc_buf_text(&reader->dump.file),
        };
        WC_TRY(spill_queue_each(&content->events, deliver_record, &delivery, err));
    }
    gtid_set_add(&reader->delivered, &start->gtid);
    note_read(reader);
    return deliver_cursor(reader, err);
}

/* Waits for the target, so that an error of the DDL can be reported with its statement. */
static enum wc_status
deliver_ddl(struct reader *reader, const struct group *content, struct wc_error *err)
{
    uint64_t lsn = deliver_lsn(reader);
    WC_TRY(feed_flush(reader->feed, err));
    enum wc_status status = deliver_changes(reader, content, err);
    if (status == WC_OK)
        status = feed_flush(reader->feed, err);
    if (status == WC_OK || status == WC_RETRY)
        return status;
    statements_quote(reader, err);
    return err->cause == WC_CAUSE_BAD_TRANSACTION ? status : offer_skip(reader, lsn, err);
}

static void
mark_unseen(struct reader *reader, const struct string_list *unseen)
{
    for (size_t i = 0; i < unseen->count; i += 2) {
        const char *name = unseen->items[i], *why = unseen->items[i + 1];
        bool misfits = !stale_drops_rows(reader, name) && mapped_tables_lack(&reader->tables, name);
        if (name[0])
            stale_mark(reader, name, why);
        else
            stale_mark_all(reader, why);
        if (misfits)
            known_edit(&reader->catalog, name)->misfit = true;
    }
}

enum wc_status
deliver_group(struct reader *reader, const struct group *content, struct wc_error *err)
{
    reader->in_group = false;
    if (reader->group_is_passed) {
        note_read(reader);
        return WC_OK;
    }
    if (deliver_skips(reader)) {
        log_warning("skipped the transaction at " LSN_FMT ", as --skip-lsn asks: its changes will "
                    "never be delivered",
                    LSN_ARGS(deliver_lsn(reader)));
        content = NULL;
    }
    if (content && content->failure) {
        *err = *content->failure;
        return offer_skip(reader, deliver_lsn(reader), err);
    }
    if (content)
        mark_unseen(reader, &content->unseen);
    WC_TRY(stale_spread(reader, err));
    if (content && spill_queue_size(&content->events) > 0)
        return content->has_ddl && reader->upstream.settings->destination->is_database
                   ? deliver_ddl(reader, content, err)
                   : deliver_changes(reader, content, err);

    gtid_set_add(&reader->delivered, &reader->group.start.gtid);
    note_read(reader);
    /* Our own write of the position is not passed on, or each write would cause the next. */
    reader->cursor_lags = true;
    return reader->group.writes_state && !reader->catalog.changed ? WC_OK
                                                                  : deliver_cursor(reader, err);
}
