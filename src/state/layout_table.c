#include "layout_table.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/hex.h"
#include "own_table.h"

enum { STATEMENT_SIZE = 256 << 10, MOST_REMOVED = 16 << 10 };

static enum wc_status
create_table(struct db *db, struct wc_error *err)
{
    char *columns = wc_format("nodeid bigint NOT NULL, relid bigint NOT NULL, lsn bigint NOT NULL,"
                              " layout %s NOT NULL, PRIMARY KEY (nodeid, relid, lsn)",
                              db_dialect(db)->long_text_type);
    enum wc_status status = own_table_create(db, LAYOUT_TABLE, columns, err);
    free(columns);
    return status;
}

/* Starts sql anew with verb and the table's name, and returns it for the rest. */
static struct wc_buf *
start(struct wc_buf *sql, const struct db *db, const char *verb)
{
    sql->len = 0;
    wc_buf_printf(sql, "%s ", verb);
    own_table_put(db, LAYOUT_TABLE, sql);
    return sql;
}

struct loading {
    layout_row_fn take;
    void *context;
    bool begun;
    int64_t last_oid;
    struct wc_buf outdated; /* conditions for the rows that a later one replaces */
};

static enum wc_status
load_row(void *context, const struct wf_datum *row, struct wc_error *err)
{
    struct loading *loading = context;
    int64_t oid = strtoll((const char *)row[0].bytes.ptr, NULL, 10);
    int64_t lsn = strtoll((const char *)row[1].bytes.ptr, NULL, 10);
    bool outdated = oid == loading->last_oid;
    loading->last_oid = oid;
    loading->begun |= oid == 0;
    if (outdated && loading->outdated.len < MOST_REMOVED)
        wc_buf_printf(&loading->outdated, " OR (relid = %" PRId64 " AND lsn = %" PRId64 ")", oid,
                      lsn);
    bool is_forgotten = !outdated && oid != 0 && row[2].bytes.len == 0;
    if (is_forgotten && loading->outdated.len < MOST_REMOVED)
        wc_buf_printf(&loading->outdated, " OR relid = %" PRId64, oid);
    if (outdated || is_forgotten || oid == 0)
        return WC_OK;
    return loading->take(loading->context, (uint32_t)oid, (const char *)row[2].bytes.ptr, err);
}

enum wc_status
layout_table_load(struct db *db, int64_t node, uint64_t position, layout_row_fn take, void *context,
                  bool *begun, struct wc_error *err)
{
    WC_TRY(create_table(db, err));
    struct loading loading = {.take = take, .context = context, .last_oid = -1};
    struct wc_buf sql = {0};
    wc_buf_printf(start(&sql, db, "SELECT relid, lsn, layout FROM"),
                  " WHERE nodeid = %" PRId64 " AND lsn <= %" PRIu64 " ORDER BY relid, lsn DESC",
                  node, position);
    enum wc_status status = db_query(db, wc_buf_text(&sql), NULL, load_row, &loading, err);
    *begun = loading.begun;
    if (status == WC_OK) {
        wc_buf_printf(start(&sql, db, "DELETE FROM"),
                      " WHERE nodeid = %" PRId64 " AND (lsn > %" PRIu64 "%s)", node, position,
                      wc_buf_text(&loading.outdated));
        status = db_run(db, wc_buf_text(&sql), NULL, NULL, err);
    }
    wc_buf_free(&loading.outdated);
    wc_buf_free(&sql);
    return status;
}

static enum wc_status
begin_history(struct db *db, int64_t node, struct wc_error *err)
{
    struct wc_buf sql = {0};
    wc_buf_printf(start(&sql, db, "DELETE FROM"), " WHERE nodeid = %" PRId64, node);
    enum wc_status status = db_run(db, wc_buf_text(&sql), NULL, NULL, err);
    if (status == WC_OK) {
        wc_buf_printf(start(&sql, db, "INSERT INTO"), " VALUES (%" PRId64 ", 0, 0, '')", node);
        status = db_run(db, wc_buf_text(&sql), NULL, NULL, err);
    }
    wc_buf_free(&sql);
    return status;
}

static enum wc_status
insert(struct db *db, int64_t node, uint64_t lsn, struct packed_layouts layouts,
       struct wc_error *err)
{
    struct wc_buf sql = {0};
    struct wc_buf packed = {0};
    struct wc_buf replaced = {0};
    enum wc_status status = WC_OK;
    for (size_t next = 0; next < layouts.count && status == WC_OK;) {
        start(&sql, db, "INSERT INTO");
        wc_buf_printf(start(&replaced, db, "DELETE FROM"),
                      " WHERE nodeid = %" PRId64 " AND lsn = %" PRIu64 " AND relid IN (-1", node,
                      lsn);
        const char *before = " VALUES ";
        for (; next < layouts.count && sql.len < STATEMENT_SIZE; next++) {
            packed.len = 0;
            uint32_t oid = layouts.pack(layouts.context, next, &packed);
            wc_buf_printf(&sql, "%s(%" PRId64 ", %u, %" PRIu64 ", '", before, node, oid, lsn);
            wc_buf_put_hex(&sql, wc_buf_bytes(&packed));
            wc_buf_puts(&sql, "')");
            wc_buf_printf(&replaced, ", %u", oid);
            before = ", ";
        }
        wc_buf_putc(&replaced, ')');
        if (lsn != 0)
            status = db_run(db, wc_buf_text(&replaced), NULL, NULL, err);
        if (status == WC_OK)
            status = db_run(db, wc_buf_text(&sql), NULL, NULL, err);
    }
    wc_buf_free(&sql);
    wc_buf_free(&packed);
    wc_buf_free(&replaced);
    return status;
}

enum wc_status
layout_table_store(struct db *db, int64_t node, uint64_t lsn, struct packed_layouts layouts,
                   struct wc_error *err)
{
    if (lsn == 0)
        WC_TRY(create_table(db, err));
    WC_TRY(db_begin(db, err));
    if (lsn == 0)
        WC_TRY(begin_history(db, node, err));
    WC_TRY(insert(db, node, lsn, layouts, err));
    return db_commit(db, err);
}
