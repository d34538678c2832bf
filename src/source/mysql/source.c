/* mylogical: where reading starts and ends. */
#include <stdlib.h>

#include "base/hex.h"
#include "base/log.h"
#include "base/signals.h"
#include "engine/destination.h"
#include "engine/feed/reload.h"
#include "engine/rules/memory.h"
#include "hiding.h"
#include "model/own_tables.h"
#include "reader.h"

static const char *
example_set(const struct reader *reader)
{
    return reader->upstream.vendor == VENDOR_MYSQL ? "3e11fa47-71ca-11e1-9e33-c80aa9429562:1-57"
                                                   : "0-1-57";
}

static enum wc_status
parse_flag(const struct reader *reader, const char *flag, const char *text, struct gtid_set *out,
           struct wc_error *err)
{
    out->vendor = reader->upstream.vendor;
    if (gtid_set_parse(out, wc_bytes_of(text)))
        return WC_OK;
    return wc_fail(err, WC_USAGE,
                   "--%s '%.200s' is not a GTID position of this server's kind; write it like %s",
                   flag, text, example_set(reader));
}

static struct wc_bytes
take_part(const char **cursor)
{
    struct wc_bytes part = {(const uint8_t *)*cursor, strcspn(*cursor, ";")};
    *cursor += part.len + ((*cursor)[part.len] == ';');
    return part;
}

static enum wc_status
resume(struct reader *reader, const char *cursor, struct wc_error *err)
{
    struct wc_bytes delivered = take_part(&cursor);
    struct wc_bytes restart = take_part(&cursor);
    if (!gtid_set_parse(&reader->delivered, delivered) ||
        !gtid_set_parse(&reader->read, restart.len > 0 ? restart : delivered))
        return wc_fail(err, WC_FAILED,
                       "the stored position '%.*s' is not one of this source's; give this source "
                       "another --node",
                       (int)delivered.len, delivered.ptr);
    reader->rereading = !gtid_set_covers(&reader->read, &reader->delivered);
    if (reader->upstream.settings->mysql.default_gtid_set)
        log_info("a position is stored, so --default-gtid-set is not used");
    return WC_OK;
}

static enum wc_status
refuse_gap(struct reader *reader, struct wc_error *err)
{
    wc_fail(err, WC_FAILED,
            "the target's copy left no position for this node, so changes since then "
            "would be missed; give fetch's cdc_cursor as --default-gtid-set, or " COPY_REMEDY);
    if (reader->upstream.settings->destination->is_database)
        return WC_FAILED;
    WC_TRY(upstream_executed(&reader->upstream, &reader->delivered, err));
    struct wc_buf present = {0};
    gtid_set_put(&reader->delivered, &present);
    wc_remedy(err,
              "if the file or the topics hold no copy, start from the present with "
              "--default-gtid-set '%s'",
              present.len > 0 ? wc_buf_text(&present) : "none");
    wc_buf_free(&present);
    return WC_FAILED;
}

static enum wc_status
start_anew(struct reader *reader, struct wc_error *err)
{
    const char *given = reader->upstream.settings->mysql.default_gtid_set;
    bool copied = false;
    if (!given)
        WC_TRY(feed_finds_unguarded_copy(reader->feed, &copied, err));
    if (copied)
        return refuse_gap(reader, err);
    WC_TRY(given ? parse_flag(reader, "default-gtid-set", given, &reader->delivered, err)
                 : upstream_executed(&reader->upstream, &reader->delivered, err));
    gtid_set_copy(&reader->read, &reader->delivered);
    reader->cursor_lags = true;
    if (!given)
        log_warning("no position is stored, so changes are captured from the present on; for "
                    "earlier ones run walcap fetch first, or give --default-gtid-set");
    return WC_OK;
}

/* Of MariaDB only the domains: the server itself checks the numbers of those that it knows. */
static bool
has_executed(const struct gtid_set *executed, const struct gtid_set *start)
{
    struct gtid_set wanted = {0};
    gtid_set_copy(&wanted, start);
    for (size_t i = 0; i < wanted.count && wanted.vendor == VENDOR_MARIADB; i++)
        wanted.ranges[i].last.number = 1;
    bool covered = gtid_set_covers(executed, &wanted);
    gtid_set_free(&wanted);
    return covered;
}

/* A server sends its whole binlog to a reader whose GTIDs are all from other servers. */
static enum wc_status
check_start(struct reader *reader, struct gtid_set *executed, struct wc_error *err)
{
    /* A transaction may be sent a moment before it counts as executed. */
    enum { LOOKS = 10, PAUSE_MS = 100 };
    for (int look = 0; look < LOOKS; look++) {
        WC_TRY(upstream_executed(&reader->upstream, executed, err));
        if (has_executed(executed, &reader->delivered))
            return WC_OK;
        signals_sleep(PAUSE_MS);
    }
    struct wc_buf start = {0};
    struct wc_buf present = {0};
    gtid_set_put(&reader->delivered, &start);
    gtid_set_put(executed, &present);
    wc_fail(err, WC_FAILED,
            "the position %.600s has transactions that the source, which is at %.600s, lacks: it "
            "is another server, a replica that is behind, or lost them in a crash; " GAP_REMEDY,
            wc_buf_text(&start), wc_buf_text(&present));
    wc_buf_free(&start);
    wc_buf_free(&present);
    return WC_FAILED;
}

/* An earlier release announced some tables only with their first row: a sign, and a name in hex. */
static void
mark_unannounced(struct reader *reader, struct wc_bytes part)
{
    char *list = wc_format("%.*s", (int)part.len, part.ptr);
    for (char *rest = list, *entry; (entry = strsep(&rest, ",")) && entry[0];) {
        struct wc_buf name = {0};
        if (hex_decode(entry + 1, &name))
            stale_mark(reader, wc_buf_text(&name), "the destination may not have it yet");
        wc_buf_free(&name);
    }
    free(list);
}

static enum wc_status
load_catalog(struct reader *reader, const char *version, struct wc_error *err)
{
    struct known_tables *catalog = &reader->catalog;
    char *dot;
    catalog->epoch = (uint32_t)strtoul(version, &dot, 10);
    catalog->generation = *dot == '.' ? strtoull(dot + 1, NULL, 10) : 0;
    struct db *db;
    int64_t node;
    struct wc_buf position = {0};
    WC_TRY(feed_open_state(reader->feed, &db, &node, err));
    gtid_set_put(&reader->delivered, &position);
    enum wc_status status = known_load(catalog, db, node, wc_buf_text(&position), err);
    if (status == WC_MISSING && (status = lookback_recall(reader, err)) == WC_OK) {
        if (strstr(version, STALE_MARK))
            stale_mark_all(reader, LAYOUT_TABLE " no longer says which tables were due for that");
        status = known_store_first(catalog, db, node, wc_buf_text(&position), err);
        reader->cursor_lags |= version[0] != 0;
    }
    wc_buf_free(&position);
    db_close(db);
    return status;
}

static enum wc_status
recall_tables(struct reader *reader, const char *cursor, struct wc_error *err)
{
    struct known_tables *catalog = &reader->catalog;
    take_part(&cursor);
    take_part(&cursor);
    struct wc_bytes unannounced = take_part(&cursor);
    WC_TRY(load_catalog(reader, cursor, err));
    mark_unannounced(reader, unannounced);
    for (struct known_table *table = catalog->tables; table; table = table->hh.next) {
        if (table->stale &&
            !upstream_captures(&reader->upstream, reader->upstream.database, table->name)) {
            known_edit(catalog, table->name)->stale = table->vacant = false;
            table_shape_free(&table->next);
        } else if (table->stale && (table->work || table->vacant)) {
            stale_postpone(table);
        }
    }
    WC_TRY(reshape_resume(reader, err));
    return catalog->changed ? deliver_cursor(reader, err) : WC_OK;
}

/* A snapshot is always of the present. */
static enum wc_status
refuse_past_goal(struct reader *reader, struct wc_error *err)
{
    const struct known_table *table = reader->catalog.tables;
    while (table && !table->stale)
        table = table->hh.next;
    return wc_fail(
        err, WC_FAILED,
        "table %s.%s needs a resync, which would take it past --until; go on with --until "
        "now",
        reader->upstream.database, table ? table->name : "");
}

static enum wc_status
tend_tables(struct reader *reader, bool is_at_goal, struct wc_error *err)
{
    if (reader->in_group || reader->rereading || reader->must_reopen)
        return WC_OK;
    WC_TRY(stale_tend(reader, is_at_goal, err));
    if (is_at_goal && reader->resync.is_aimed &&
        strcmp(reader->upstream.settings->until, "now") != 0)
        return refuse_past_goal(reader, err);
    return WC_OK;
}

/* goal is NULL without --until. */
static enum wc_status
follow(struct reader *reader, const struct gtid_set *goal, struct wc_error *err)
{
    bool accepted = false;
    reader->must_reopen = true;
    for (;;) {
        bool is_at_goal = accepted && goal && gtid_set_covers(&reader->delivered, goal);
        if (accepted)
            WC_TRY(tend_tables(reader, is_at_goal, err));
        if (is_at_goal && !reader->catalog.has_stale)
            break;
        if (reader->must_reopen) {
            reader->must_reopen = false;
            groups_clear(reader);
            dump_close(&reader->dump);
        }
        if (!reader->dump.mysql)
            WC_TRY(dump_open(&reader->upstream, &reader->read, &reader->dump, err));
        if (!reader->in_group && reader->upstream.settings->destination->is_database)
            WC_TRY(upstream_stay_seen(&reader->upstream, err));
        if (!reader->in_group && dump_is_dry(&reader->dump))
            WC_TRY(feed_idle(reader->feed, err));

        struct event event;
        WC_TRY(dump_next(&reader->dump, &event, err));
        WC_TRY(groups_take(reader, &event, err));
        /*
         * The server has accepted the position, so it can be stored. It is stored again at each new
         * file, since the file before may be purged, with the last write of the position in it.
         */
        if (event.kind == EVENT_FORMAT && reader->cursor_lags) {
            WC_TRY(deliver_cursor(reader, err));
            WC_TRY(feed_flush(reader->feed, err));
        }
        if (event.kind == EVENT_FORMAT && !accepted)
            log_write(goal ? LOG_DEBUG : LOG_INFO, "reading the binlog after %s",
                      wc_buf_text(&reader->dump.start));
        accepted |= event.kind == EVENT_FORMAT;
        if (accepted && feed_done(reader->feed))
            break;
    }
    if (reader->catalog.has_stale)
        log_warning("some tables lack changes until their resync, which the next run makes");
    return reader->cursor_lags ? deliver_cursor(reader, err) : WC_OK;
}

static enum wc_status
read_to_goal(struct reader *reader, struct gtid_set *goal, struct wc_error *err)
{
    const char *until = reader->upstream.settings->until;
    const char *cursor;
    WC_TRY(feed_claim(reader->feed, "", &cursor, err));
    bool resumes = cursor[0];
    WC_TRY(resumes ? resume(reader, cursor, err) : start_anew(reader, err));
    WC_TRY(check_start(reader, goal, err));
    WC_TRY(key_history_start(reader, resumes, err));
    if (until && strcmp(until, "now") != 0)
        WC_TRY(parse_flag(reader, "until", until, goal, err));
    WC_TRY(recall_tables(reader, cursor, err));
    WC_TRY(hiding_change_rules(reader, resumes, err));
    return follow(reader, until ? goal : NULL, err);
}

static enum wc_status
read_binlog(struct source *source, struct feed *feed, struct wc_error *err)
{
    struct reader *reader = (struct reader *)source;
    struct gtid_set goal = {0};
    reader->feed = feed;
    reader->tables =
        (struct tables){.upstream = &reader->upstream, .feed = feed, .catalog = &reader->catalog};
    enum wc_status status = read_to_goal(reader, &goal, err);
    gtid_set_free(&goal);
    return status;
}

static void
close_reader(struct source *source)
{
    struct reader *reader = (struct reader *)source;
    groups_clear(reader);
    dump_close(&reader->dump);
    cascades_free(&reader->cascades);
    mapped_tables_free(&reader->tables);
    image_reader_free(&reader->images);
    gtid_set_free(&reader->delivered);
    gtid_set_free(&reader->read);
    stale_drop_view(reader);
    string_list_free(&reader->resync.untied);
    known_free(&reader->catalog);
    wc_buf_free(&reader->uses);
    wc_buf_free(&reader->cursor);
    wc_buf_free(&reader->inflated);
    wc_buf_free(&reader->statement_text);
    wc_buf_free(&reader->statement_database);
    upstream_close(&reader->upstream);
    free(reader);
}

static enum wc_status
open_reader(const struct settings *settings, struct reader *reader, struct wc_error *err)
{
    struct upstream *upstream = &reader->upstream;
    WC_TRY(upstream_open(settings, upstream, err));
    struct source_id source_id = upstream_source_id(upstream);
    WC_TRY(rules_load_for(settings, &source_id, err));
    WC_TRY(upstream_require_binlog(upstream, err));
    WC_TRY(upstream_load_charsets(upstream, err));
    reader->delivered.vendor = reader->read.vendor = upstream->vendor;
    reader->source = (struct source){
        .source_id = source_id,
        .database_name = upstream->database,
        .read = read_binlog,
        .close = close_reader,
    };
    return WC_OK;
}

enum wc_status
mysql_source_open(const struct settings *settings, struct status *status, struct source **out,
                  struct wc_error *err)
{
    (void)status;
    struct reader *reader = wc_alloc(sizeof *reader);
    enum wc_status result = open_reader(settings, reader, err);
    if (result == WC_OK)
        *out = &reader->source;
    else
        close_reader(&reader->source);
    return result;
}
