/* The copy's view: several connections in one snapshot, and the GTIDs that it sees. */
#include <inttypes.h>
#include <mysql.h>
#include <mysqld_error.h>
#include <stdlib.h>

#include "engine/copy/copy.h"
#include "key_history.h"
#include "known.h"
#include "model/copy_text.h"
#include "postgres/pg.h"
#include "snapshot.h"
#include "source.h"
#include "sql/mysql/connect.h"

enum { SHARD_BYTES = 4 << 20, LINES_SIZE = 256 << 10 };

/* Of the first column of the primary key, where that is an integer. */
struct key_range {
    int64_t least;
    int64_t most;
};

struct mysql_view {
    struct copy_view view;
    struct upstream upstream;
    struct snapshot snapshot;
    struct wc_buf cursor;
    const struct string_list *only; /* while it opens: the tables to take, or NULL for all */
    struct known_tables shapes;
    struct wc_buf note;
};

struct scan {
    size_t width;
    struct wc_buf lines;
    bool started;
    copy_lines_fn take;
    void *context;
};

static enum wc_status
hand_over(struct scan *scan, struct wc_error *err)
{
    struct wc_bytes lines = wc_buf_bytes(&scan->lines);
    scan->lines.len = 0;
    WC_TRY(charset_check_utf8(lines, err));
    return lines.len > 0 ? scan->take(scan->context, lines, err) : WC_OK;
}

static enum wc_status
take_row(void *context, const struct wf_datum *row, struct wc_error *err)
{
    struct scan *scan = context;
    scan->started = true;
    copy_text_put_row(&scan->lines, row, scan->width);
    return scan->lines.len < LINES_SIZE ? WC_OK : hand_over(scan, err);
}

static int64_t
shard_start(const struct key_range *range, size_t shard, size_t shards)
{
    uint64_t span = (uint64_t)range->most - (uint64_t)range->least;
    return (int64_t)((uint64_t)range->least + span / shards * shard);
}

static void
put_condition(struct db *db, const struct copy_table *table, size_t shard, size_t shards,
              struct wc_buf *out)
{
    wc_buf_puts(out, "TRUE");
    for (size_t edge = WC_MAX(shard, 1); edge <= shard + 1 && edge < shards; edge++) {
        wc_buf_puts(out, " AND ");
        dialect_put_name(db_dialect(db), table->def->columns[table->def->primary[0]].name, out);
        wc_buf_printf(out, " %s %" PRId64, edge == shard ? ">=" : "<",
                      shard_start(table->own, edge, shards));
    }
}

static bool
was_altered(struct db *db)
{
    unsigned code = mysql_errno(db_mysql(db));
    return code == ER_TABLE_DEF_CHANGED || code == ER_BAD_FIELD_ERROR || code == ER_NO_SUCH_TABLE;
}

static enum wc_status
read_shard(struct copy_view *base, size_t worker, const struct copy_table *table, size_t shard,
           size_t shards, copy_lines_fn take, void *context, struct wc_error *err)
{
    struct db *db = ((struct mysql_view *)base)->snapshot.readers[worker];
    struct scan scan = {.width = table->def->column_count, .take = take, .context = context};
    struct wc_buf condition = {0};
    put_condition(db, table, shard, shards, &condition);
    enum wc_status status = db_scan(db, table->def, wc_buf_text(&condition), take_row, &scan, err);
    if (status == WC_OK)
        status = hand_over(&scan, err);
    else if (!scan.started && was_altered(db))
        status = WC_NEW_SNAPSHOT;
    wc_buf_free(&condition);
    wc_buf_free(&scan.lines);
    return status;
}

static enum wc_status
plan_shards(struct db *db, struct copy_table *table, struct wc_error *err)
{
    const struct table_def *def = table->def;
    const struct column_def *key = def->primary_count > 0 ? &def->columns[def->primary[0]] : NULL;
    table->shards = 1;
    if (!key || key->family < FAMILY_INT2 || key->family > FAMILY_INT8 ||
        table->bytes < 2 * (uint64_t)SHARD_BYTES)
        return WC_OK;

    struct wc_buf sql = {0};
    struct string_list ends = {0};
    wc_buf_puts(&sql, "SELECT MIN(");
    dialect_put_name(db_dialect(db), key->name, &sql);
    wc_buf_puts(&sql, "), MAX(");
    dialect_put_name(db_dialect(db), key->name, &sql);
    wc_buf_puts(&sql, ") FROM ");
    dialect_put_table(db_dialect(db), def->schema, def->name, &sql);
    enum wc_status status = upstream_list(db, wc_buf_text(&sql), NULL, 2, &ends, err);
    if (ends.count == 2) {
        struct key_range *range = table->own = wc_alloc(sizeof *range);
        range->least = strtoll(ends.items[0], NULL, 10);
        range->most = strtoll(ends.items[1], NULL, 10);
        table->shards = table->bytes / SHARD_BYTES;
    }
    string_list_free(&ends);
    wc_buf_free(&sql);
    return status;
}

static void
free_tables(struct copy_view *view)
{
    for (size_t i = 0; i < view->table_count; i++) {
        table_def_free(view->tables[i].def);
        free(view->tables[i].own);
    }
    free(view->tables);
    view->tables = NULL;
    view->table_count = 0;
}

enum listed { LISTED_NAME, LISTED_ROWS, LISTED_BYTES, LISTED_TRANSACTIONS, LISTED_WIDTH };

static enum wc_status
add_table(struct upstream *upstream, char *const *listed, struct copy_view *view,
          struct wc_error *err)
{
    struct table_def *def;
    WC_TRY(db_describe(upstream->db, upstream->database, listed[LISTED_NAME], &def, err));
    /* As the binlog has them: no other engine could compute MySQL's expressions. */
    for (size_t i = 0; i < def->column_count; i++)
        def->columns[i].generated = false;
    view->tables = wc_realloc(view->tables, ++view->table_count * sizeof *view->tables);
    view->tables[view->table_count - 1] = (struct copy_table){
        .def = def,
        .rows = strtoull(listed[LISTED_ROWS], NULL, 10),
        .bytes = strtoull(listed[LISTED_BYTES], NULL, 10),
    };
    return WC_OK;
}

/* Sets view's tables, and adds their names to snapshot's lists unless that is NULL. */
static enum wc_status
list_tables(struct mysql_view *own, struct copy_view *view, struct snapshot *snapshot,
            struct wc_error *err)
{
    struct upstream *upstream = &own->upstream;
    struct string_list list = {0};
    enum wc_status status = upstream_list(
        upstream->db,
        "SELECT table_name, table_rows, data_length, transactions FROM information_schema.tables "
        "LEFT JOIN information_schema.engines USING (engine) WHERE table_schema = $1 AND "
        "table_type IN ('BASE TABLE', 'SYSTEM VERSIONED') ORDER BY CAST(table_name AS BINARY)",
        PG_PARAMS(upstream->database), LISTED_WIDTH, &list, err);
    for (size_t at = 0; at < list.count && status == WC_OK; at += LISTED_WIDTH) {
        char *const *listed = list.items + at;
        if (!upstream_captures(upstream, upstream->database, listed[LISTED_NAME]) ||
            (own->only && !string_list_has(own->only, listed[LISTED_NAME])))
            continue;
        status = add_table(upstream, listed, view, err);
        if (snapshot)
            string_list_add(&snapshot->tables, listed[LISTED_NAME]);
        if (snapshot && strcmp(listed[LISTED_TRANSACTIONS], "YES") != 0)
            string_list_add(&snapshot->unversioned, listed[LISTED_NAME]);
    }
    string_list_free(&list);
    return status;
}

/* Definitions are in no snapshot, so they must be the same before and after it is taken. */
static enum wc_status
check_unchanged(struct mysql_view *own, struct wc_error *err)
{
    struct copy_view later = {0};
    enum wc_status status = list_tables(own, &later, NULL, err);
    bool unchanged = later.table_count == own->view.table_count;
    for (size_t i = 0; unchanged && i < later.table_count; i++)
        unchanged = table_def_equal(later.tables[i].def, own->view.tables[i].def);
    free_tables(&later);
    if (status == WC_MISSING || (status == WC_OK && !unchanged))
        return wc_fail(err, own->only ? WC_NEW_SNAPSHOT : WC_RETRY,
                       "a table was altered while the snapshot was taken");
    return status;
}

/* Takes the snapshot between two reads of the catalog. */
static enum wc_status
take_with_shapes(struct mysql_view *own, size_t readers, struct wc_error *err)
{
    struct known_tables earlier = {0};
    enum wc_status status = known_read(&earlier, &own->upstream, err);
    if (status == WC_OK)
        status = snapshot_take(&own->upstream, readers, &own->snapshot, err);
    if (status == WC_OK)
        status = known_read(&own->shapes, &own->upstream, err);
    known_keep_common(&own->shapes, &earlier);
    known_free(&earlier);
    return status;
}

static enum wc_status
leave_shapes(struct copy_view *view, struct db *db, int64_t node, struct wc_error *err)
{
    return known_store_first(&((struct mysql_view *)view)->shapes, db, node, view->cursor, err);
}

/* It also notes the foreign keys, which must be the same before and after. */
static enum wc_status
take_snapshot(struct mysql_view *own, struct wc_error *err)
{
    struct upstream *upstream = &own->upstream;
    struct foreign_keys before = {0}, after = {0};
    struct wc_buf earlier = {0};
    enum wc_status status = key_history_present(upstream, &before, err);
    if (status == WC_OK)
        status = take_with_shapes(own, copy_workers(upstream->settings), err);
    if (status == WC_OK)
        status = key_history_present(upstream, &after, err);
    key_history_put(&before, &own->snapshot.seen, &earlier);
    key_history_put(&after, &own->snapshot.seen, &own->note);
    own->view.note = wc_buf_text(&own->note);
    if (status == WC_OK && strcmp(wc_buf_text(&earlier), own->view.note) != 0)
        status = wc_fail(err, WC_RETRY, "a table was altered while the snapshot was taken");
    foreign_keys_free(&before);
    foreign_keys_free(&after);
    wc_buf_free(&earlier);
    return status;
}

static enum wc_status
open_view(const struct settings *settings, struct mysql_view *own, struct wc_error *err)
{
    struct upstream *upstream = &own->upstream;
    struct copy_view *view = &own->view;
    WC_TRY(upstream_open(settings, upstream, err));
    WC_TRY(upstream_require_binlog(upstream, err));
    WC_TRY(list_tables(own, view, &own->snapshot, err));
    WC_TRY(take_snapshot(own, err));
    WC_TRY(check_unchanged(own, err));
    for (size_t i = 0; i < view->table_count; i++)
        WC_TRY(plan_shards(own->snapshot.readers[0], &view->tables[i], err));
    gtid_set_put(&own->snapshot.seen, &own->cursor);
    view->source_id = upstream_source_id(upstream);
    view->database_name = upstream->database;
    view->cursor = wc_buf_text(&own->cursor);
    view->leave_state = leave_shapes;
    return WC_OK;
}

static void
close_view(struct copy_view *view)
{
    struct mysql_view *own = (struct mysql_view *)view;
    free_tables(view);
    snapshot_close(&own->snapshot);
    upstream_close(&own->upstream);
    wc_buf_free(&own->cursor);
    known_free(&own->shapes);
    wc_buf_free(&own->note);
    free(own);
}

enum wc_status
mysql_view_open(const struct settings *settings, struct copy_view **out, struct wc_error *err)
{
    struct mysql_view *own = wc_alloc(sizeof *own);
    own->view = (struct copy_view){.snapshot = "", .read = read_shard, .close = close_view};
    enum wc_status status = open_view(settings, own, err);
    if (status == WC_OK)
        *out = &own->view;
    else
        close_view(&own->view);
    return status;
}

/* A transaction that has read a table keeps DDL from it. */
static enum wc_status
lock_table(struct db *db, const struct table_def *def, struct wc_error *err)
{
    struct wc_buf sql = {0};
    wc_buf_puts(&sql, "SELECT 1 FROM ");
    dialect_put_table(db_dialect(db), def->schema, def->name, &sql);
    wc_buf_puts(&sql, " LIMIT 1");
    enum wc_status status = db_run(db, wc_buf_text(&sql), NULL, NULL, err);
    wc_buf_free(&sql);
    return status != WC_OK && was_altered(db) ? WC_NEW_SNAPSHOT : status;
}

static enum wc_status
open_some(const struct settings *settings, struct mysql_view *own, struct wc_error *err)
{
    WC_TRY(upstream_open(settings, &own->upstream, err));
    enum wc_status status = list_tables(own, &own->view, &own->snapshot, err);
    WC_TRY(status == WC_MISSING ? WC_NEW_SNAPSHOT : status);
    WC_TRY(snapshot_take(&own->upstream, 1, &own->snapshot, err));
    for (size_t i = 0; i < own->view.table_count; i++) {
        own->view.tables[i].shards = 1;
        WC_TRY(lock_table(own->snapshot.readers[0], own->view.tables[i].def, err));
    }
    return check_unchanged(own, err);
}

enum wc_status
mysql_view_open_some(const struct settings *settings, const struct string_list *names,
                     struct copy_view **out, struct gtid_set *seen, struct wc_error *err)
{
    struct mysql_view *own = wc_alloc(sizeof *own);
    own->view = (struct copy_view){
        .snapshot = "", .cursor = "", .one_reader = true, .read = read_shard, .close = close_view};
    own->only = names;
    enum wc_status status = open_some(settings, own, err);
    if (status != WC_OK) {
        close_view(&own->view);
        return status;
    }
    gtid_set_copy(seen, &own->snapshot.seen);
    *out = &own->view;
    return WC_OK;
}
