/* A row is a table's OID, the commit's position, and a packed layout in hex. OID 0 marks a start.
 */
#include "layout_history.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>

#include "base/hex.h"
#include "base/output_path.h"
#include "engine/destination.h"
#include "state/position_table.h"

#define TABLE "bus_push_layout"

struct layout_history {
    struct db *db; /* NULL where the node stores nothing */
    struct wc_buf table;
    int64_t node;
};

WC_PRINTF(3, 4)
static enum wc_status
run(struct layout_history *layout_history, struct wc_error *err, const char *format, ...)
{
    char *sql;
    va_list arguments;
    va_start(arguments, format);
    int len = vasprintf(&sql, format, arguments);
    va_end(arguments);
    if (len < 0)
        abort();
    enum wc_status status = db_run(layout_history->db, sql, NULL, NULL, err);
    free(sql);
    return status;
}

static enum wc_status
open_layout_history(struct layout_history *layout_history, const struct publisher *publisher,
                    struct wc_error *err)
{
    const struct settings *settings = publisher->settings;
    char file[PATH_MAX] = "";
    *layout_history =
        (struct layout_history){.node = source_id_node(&publisher->source_id, settings)};
    if (settings->output)
        WC_TRY(output_path_name(settings->output, file, err));
    if (settings->destination->is_database)
        WC_TRY(db_open("target", settings->target, settings, &layout_history->db, err));
    else if (settings->state || *file)
        WC_TRY(db_open("state", settings->state ? settings->state : settings->source, settings,
                       &layout_history->db, err));
    if (layout_history->db)
        own_table_put(layout_history->db, TABLE, &layout_history->table);
    return WC_OK;
}

static enum wc_status
close_layout_history(struct layout_history *layout_history, enum wc_status status,
                     struct wc_error *err)
{
    db_close(layout_history->db);
    wc_buf_free(&layout_history->table);
    return status == WC_OK ? WC_OK : wc_context(err, TABLE);
}

static enum wc_status
create_table(struct layout_history *layout_history, struct wc_error *err)
{
    char *columns = wc_format("nodeid bigint NOT NULL, relid bigint NOT NULL, lsn bigint NOT NULL,"
                              " layout %s NOT NULL, PRIMARY KEY (nodeid, relid, lsn)",
                              db_dialect(layout_history->db)->long_text_type);
    enum wc_status status = own_table_create(layout_history->db, TABLE, columns, err);
    free(columns);
    return status;
}

struct loading {
    layout_fn take;
    void *context;
    bool *begun;
    int64_t last_oid;
    struct wc_buf outdated; /* conditions for the rows that a later one replaces */
    struct wc_buf packed;
};

static enum wc_status
load_row(void *context, const struct wf_datum *row, struct wc_error *err)
{
    enum { MOST_REMOVED = 16 << 10 };
    struct loading *loading = context;
    int64_t oid = strtoll((const char *)row[0].bytes.ptr, NULL, 10);
    int64_t lsn = strtoll((const char *)row[1].bytes.ptr, NULL, 10);
    bool outdated = oid == loading->last_oid;
    loading->last_oid = oid;
    *loading->begun |= oid == 0;
    if (outdated && loading->outdated.len < MOST_REMOVED)
        wc_buf_printf(&loading->outdated, " OR (relid = %" PRId64 " AND lsn = %" PRId64 ")", oid,
                      lsn);
    if (outdated || oid == 0)
        return WC_OK;

    loading->packed.len = 0;
    bool is_hex = hex_decode((const char *)row[2].bytes.ptr, &loading->packed);
    struct layout *layout = is_hex ? layout_unpack(wc_buf_bytes(&loading->packed)) : NULL;
    if (!layout)
        return wc_fail(err, WC_FAILED,
                       "the row of table %" PRId64 " is damaged, or a later walcap's; use that "
                       "walcap, or delete the node's rows while no schema change is pending",
                       oid);
    return loading->take(loading->context, layout, err);
}

static enum wc_status
load(struct layout_history *layout_history, uint64_t position, struct loading *loading,
     struct wc_error *err)
{
    const char *table = wc_buf_text(&layout_history->table);
    WC_TRY(create_table(layout_history, err));
    char *sql = wc_format("SELECT relid, lsn, layout FROM %s WHERE nodeid = %" PRId64
                          " AND lsn <= %" PRIu64 " ORDER BY relid, lsn DESC",
                          table, layout_history->node, position);
    enum wc_status status = db_query(layout_history->db, sql, NULL, load_row, loading, err);
    free(sql);
    WC_TRY(status);
    return run(layout_history, err,
               "DELETE FROM %s WHERE nodeid = %" PRId64 " AND (lsn > %" PRIu64 "%s)", table,
               layout_history->node, position, wc_buf_text(&loading->outdated));
}

enum wc_status
layout_history_load(const struct publisher *publisher, uint64_t position, layout_fn take,
                    void *context, bool *begun, struct wc_error *err)
{
    struct layout_history layout_history;
    struct loading loading = {.take = take, .context = context, .begun = begun, .last_oid = -1};
    *begun = false;
    enum wc_status status = open_layout_history(&layout_history, publisher, err);
    if (status == WC_OK && layout_history.db)
        status = load(&layout_history, position, &loading, err);
    wc_buf_free(&loading.outdated);
    wc_buf_free(&loading.packed);
    return close_layout_history(&layout_history, status, err);
}

static enum wc_status
insert(struct layout_history *layout_history, uint64_t lsn, struct layout *const *layouts,
       size_t count, struct wc_error *err)
{
    enum { STATEMENT_SIZE = 256 << 10 };
    struct wc_buf rows = {0};
    struct wc_buf packed = {0};
    enum wc_status status = WC_OK;
    for (size_t i = 0; i < count && status == WC_OK; i++) {
        packed.len = 0;
        layout_pack(layouts[i], &packed);
        wc_buf_printf(&rows, "%s(%" PRId64 ", %u, %" PRIu64 ", '", rows.len ? ", " : "",
                      layout_history->node, layouts[i]->oid, lsn);
        wc_buf_put_hex(&rows, wc_buf_bytes(&packed));
        wc_buf_puts(&rows, "')");
        if (rows.len < STATEMENT_SIZE && i + 1 < count)
            continue;
        status = run(layout_history, err, "INSERT INTO %s VALUES %s",
                     wc_buf_text(&layout_history->table), wc_buf_text(&rows));
        rows.len = 0;
    }
    wc_buf_free(&rows);
    wc_buf_free(&packed);
    return status;
}

static enum wc_status
store(struct layout_history *layout_history, uint64_t lsn, struct layout *const *layouts,
      size_t count, struct wc_error *err)
{
    const char *table = wc_buf_text(&layout_history->table);
    if (lsn == 0)
        WC_TRY(create_table(layout_history, err));
    WC_TRY(db_begin(layout_history->db, err));
    if (lsn == 0) {
        WC_TRY(run(layout_history, err, "DELETE FROM %s WHERE nodeid = %" PRId64, table,
                   layout_history->node));
        WC_TRY(run(layout_history, err, "INSERT INTO %s VALUES (%" PRId64 ", 0, 0, '')", table,
                   layout_history->node));
    }
    WC_TRY(insert(layout_history, lsn, layouts, count, err));
    return db_commit(layout_history->db, err);
}

enum wc_status
layout_history_store(const struct publisher *publisher, uint64_t lsn, struct layout *const *layouts,
                     size_t count, struct wc_error *err)
{
    struct layout_history layout_history;
    enum wc_status status = open_layout_history(&layout_history, publisher, err);
    if (status == WC_OK && layout_history.db)
        status = store(&layout_history, lsn, layouts, count, err);
    return close_layout_history(&layout_history, status, err);
}

static enum wc_status
collect(void *list, struct layout *layout, struct wc_error *err)
{
    (void)err;
    wc_buf_put(list, &layout, sizeof layout);
    return WC_OK;
}

enum wc_status
layout_history_begin(struct publisher *publisher, uint64_t since, layout_fn take, void *context,
                     struct wc_error *err)
{
    struct wc_buf list = {0};
    struct pg *source = &publisher->source;
    enum wc_status status = layouts_read(source, publisher->publication, 0, collect, &list, err);
    if (status == WC_OK && since == 0)
        status = server_select_lsn(source, server_present_sql(&publisher->server), &since, err);

    struct layout **layouts = (void *)list.ptr;
    size_t count = list.len / sizeof *layouts;
    for (size_t i = 0; i < count; i++)
        layout_as_published(layouts[i], since);
    if (status == WC_OK)
        status = layout_history_store(publisher, 0, layouts, count, err);
    for (size_t i = 0; i < count; i++) {
        if (status == WC_OK && take)
            status = take(context, layouts[i], err);
        else
            layout_free(layouts[i]);
    }
    wc_buf_free(&list);
    return status;
}
