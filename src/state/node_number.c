#include "node_number.h"

#include "model/own_tables.h"
#include "own_table.h"
#include "postgres/pg.h"
#include <inttypes.h>
#include <stdlib.h>

enum wc_status
node_number_check(struct db *db, const char *label, int64_t node, const struct source_id *source,
                  struct wc_error *err)
{
    struct sink_position owner;
    enum wc_status status = position_table_read(db, node, NODE_NUMBER_PART, &owner, err);
    const char *database = wc_buf_text(&owner.cursor);
    if (status == WC_OK && strcmp(database, source->database) != 0)
        status = wc_fail(err, WC_REJECTED,
                         "on the %s, node %" PRId64 " is that of another source, %s; choose "
                         "another --node",
                         label, node, database);
    wc_buf_free(&owner.cursor);
    return status;
}

enum wc_status
node_number_take(struct db *db, const char *label, const struct settings *settings,
                 const struct source_id *source, struct wc_error *err)
{
    /* The number that walcap derives is different for each source already. */
    if (settings->node < 0)
        return WC_OK;
    enum wc_status status = node_number_check(db, label, settings->node, source, err);
    if (status != WC_MISSING)
        return status == WC_REJECTED ? err->status = WC_FAILED : status;
    if (settings->source_traits.is_anonymous)
        return WC_OK;
    WC_TRY(position_table_create(db, err));
    return position_table_note(db, settings->node, NODE_NUMBER_PART, source->database, err);
}

static enum wc_status
has_row(struct db *db, const char *table, int64_t node, const char *condition,
        const char *source_id, bool *has, struct wc_error *err)
{
    enum wc_status status = *has ? WC_MISSING : own_table_find(db, table, err);
    if (status != WC_OK)
        return status == WC_MISSING ? WC_OK : status;
    struct wc_buf sql = {0};
    char *found = NULL;
    wc_buf_puts(&sql, "SELECT 1 FROM ");
    own_table_put(db, table, &sql);
    wc_buf_printf(&sql, " WHERE (%s)", condition);
    if (node >= 0)
        wc_buf_printf(&sql, " AND nodeid = %" PRId64, node);
    status = db_query_value(db, wc_buf_text(&sql), PG_PARAMS(source_id), &found, err);
    *has = found != NULL;
    free(found);
    wc_buf_free(&sql);
    return status;
}

enum wc_status
node_has_history(struct db *db, int64_t node, const char *source_id, bool *has,
                 struct wc_error *err)
{
    *has = false;
    /* A reader of Kafka does not know its changes' source, so any position counts for any node. */
    WC_TRY(has_row(db, POSITION_TABLE, node,
                   node < 0 ? "part <> $1" : "part = '" NODE_NUMBER_PART "' AND source_cursor = $1",
                   source_id, has, err));
    return has_row(db, COPY_TABLE, node, "entry = 0 AND table_schema = $1", source_id, has, err);
}
