/* A row is a table's OID, the commit's position, and a packed layout in hex. OID 0 marks a start.
 */
#include "layout_history.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>

#include "base/hex.h"
#include "state/position_table.h"
#include "engine/destination.h"

#define TABLE "bus_push_layout"

struct annals {
    struct db *db; /* NULL where the node stores nothing */
    struct wc_buf table;
    int64_t node;
};

WC_PRINTF(3, 4)
static enum wc_status
run(struct annals *annals, struct wc_error *err, const char *format, ...)
{
    char *sql;
    va_list arguments;
    va_start(arguments, format);
    int len = vasprintf(&sql, format, arguments);
    va_end(arguments);
    if (len < 0)
        abort();
    enum wc_status status = db_run(annals->db, sql, NULL, NULL, err);
    free(sql);
    return status;
}

static enum wc_status
open_annals(struct annals *annals, const struct publisher *publisher, struct wc_error *err)
{
    const struct settings *settings = publisher->settings;
    char file[PATH_MAX] = "";
    *annals = (struct annals){.node = provenance_node(&publisher->provenance, settings)};
    if (settings->output)
        WC_TRY(sink_name(settings->output, file, err));
    if (outlet_kind(settings) == OUTLET_SQL)
        WC_TRY(db_open("target", settings->target, settings, &annals->db, err));
    else if (settings->state || *file)
        WC_TRY(db_open("state", settings->state ? settings->state : settings->source, settings,
                       &annals->db, err));
    if (annals->db)
        ledger_put_table(annals->db, TABLE, &annals->table);
    return WC_OK;
}

static enum wc_status
close_annals(struct annals *annals, enum wc_status status, struct wc_error *err)
{
    db_close(annals->db);
    wc_buf_free(&annals->table);
    return status == WC_OK ? WC_OK : wc_context(err, TABLE);
}

static enum wc_status
create_table(struct annals *annals, struct wc_error *err)
{
    char *columns = wc_format("nodeid bigint NOT NULL, relid bigint NOT NULL, lsn bigint NOT NULL,"
                              " layout %s NOT NULL, PRIMARY KEY (nodeid, relid, lsn)",
                              db_dialect(annals->db)->long_text_type);
    enum wc_status status = ledger_create_table(annals->db, TABLE, columns, err);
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
load(struct annals *annals, uint64_t position, struct loading *loading, struct wc_error *err)
{
    const char *table = wc_buf_text(&annals->table);
    WC_TRY(create_table(annals, err));
    char *sql = wc_format("SELECT relid, lsn, layout FROM %s WHERE nodeid = %" PRId64
                          " AND lsn <= %" PRIu64 " ORDER BY relid, lsn DESC",
                          table, annals->node, position);
    enum wc_status status = db_query(annals->db, sql, NULL, load_row, loading, err);
    free(sql);
    WC_TRY(status);
    return run(annals, err, "DELETE FROM %s WHERE nodeid = %" PRId64 " AND (lsn > %" PRIu64 "%s)",
               table, annals->node, position, wc_buf_text(&loading->outdated));
}

enum wc_status
annals_load(const struct publisher *publisher, uint64_t position, layout_fn take, void *context,
            bool *begun, struct wc_error *err)
{
    struct annals annals;
    struct loading loading = {.take = take, .context = context, .begun = begun, .last_oid = -1};
    *begun = false;
    enum wc_status status = open_annals(&annals, publisher, err);
    if (status == WC_OK && annals.db)
        status = load(&annals, position, &loading, err);
    wc_buf_free(&loading.outdated);
    wc_buf_free(&loading.packed);
    return close_annals(&annals, status, err);
}

static enum wc_status
insert(struct annals *annals, uint64_t lsn, struct layout *const *layouts, size_t count,
       struct wc_error *err)
{
    enum { STATEMENT_SIZE = 256 << 10 };
    struct wc_buf rows = {0};
    struct wc_buf packed = {0};
    enum wc_status status = WC_OK;
    for (size_t i = 0; i < count && status == WC_OK; i++) {
        packed.len = 0;
        layout_pack(layouts[i], &packed);
        wc_buf_printf(&rows, "%s(%" PRId64 ", %u, %" PRIu64 ", '", rows.len ? ", " : "",
                      annals->node, layouts[i]->oid, lsn);
        wc_buf_put_hex(&rows, wc_buf_bytes(&packed));
        wc_buf_puts(&rows, "')");
        if (rows.len < STATEMENT_SIZE && i + 1 < count)
            continue;
        status = run(annals, err, "INSERT INTO %s VALUES %s", wc_buf_text(&annals->table),
                     wc_buf_text(&rows));
        rows.len = 0;
    }
    wc_buf_free(&rows);
    wc_buf_free(&packed);
    return status;
}

static enum wc_status
store(struct annals *annals, uint64_t lsn, struct layout *const *layouts, size_t count,
      struct wc_error *err)
{
    const char *table = wc_buf_text(&annals->table);
    if (lsn == 0)
        WC_TRY(create_table(annals, err));
    WC_TRY(db_begin(annals->db, err));
    if (lsn == 0) {
        WC_TRY(run(annals, err, "DELETE FROM %s WHERE nodeid = %" PRId64, table, annals->node));
        WC_TRY(
            run(annals, err, "INSERT INTO %s VALUES (%" PRId64 ", 0, 0, '')", table, annals->node));
    }
    WC_TRY(insert(annals, lsn, layouts, count, err));
    return db_commit(annals->db, err);
}

enum wc_status
annals_store(const struct publisher *publisher, uint64_t lsn, struct layout *const *layouts,
             size_t count, struct wc_error *err)
{
    struct annals annals;
    enum wc_status status = open_annals(&annals, publisher, err);
    if (status == WC_OK && annals.db)
        status = store(&annals, lsn, layouts, count, err);
    return close_annals(&annals, status, err);
}

static enum wc_status
collect(void *list, struct layout *layout, struct wc_error *err)
{
    (void)err;
    wc_buf_put(list, &layout, sizeof layout);
    return WC_OK;
}

enum wc_status
annals_begin(struct publisher *publisher, uint64_t since, layout_fn take, void *context,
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
        status = annals_store(publisher, 0, layouts, count, err);
    for (size_t i = 0; i < count; i++) {
        if (status == WC_OK && take)
            status = take(context, layouts[i], err);
        else
            layout_free(layouts[i]);
    }
    wc_buf_free(&list);
    return status;
}
