/* A connection's use of engine/schema/obstacles.h, and of engine/carry/carry.h. */
#include "engine/schema/obstacles.h"

#include "connection.h"
#include "engine/carry/carry.h"
#include "engine/schema/read.h"

static struct schema_sync
sync_on(const struct connection *connection)
{
    return (struct schema_sync){connection->config->settings, connection->config->node,
                                .target = connection->db};
}

static struct carry
carry_on(const struct connection *connection)
{
    return (struct carry){connection->config->settings, connection->config->node, connection->db,
                          .copies_all = true};
}

static enum wc_status
search(struct connection *connection, struct schema_sync *sync, struct refusal refusal,
       struct clearance now, bool drops, bool *found, struct wc_error *err)
{
    const struct table_def *def = refusal.table ? refusal.table->def : NULL;
    const struct refused_rows rows = {&def, 1, refusal.transaction->xid, refusal.blames_references,
                                      !drops};
    WC_TRY(sync_connect_source(sync, err));
    WC_TRY(inventory_fingerprint(db_pg(sync->source), &now.fingerprint, err));
    if (drops || now.subject != connection->cleared.subject ||
        now.fingerprint != connection->cleared.fingerprint)
        WC_TRY(obstacles_drop_constraints(sync, &rows, found, err));
    if (!*found)
        connection->cleared = now;
    return WC_OK;
}

/* A run that queues many rows must not read both schemas for each, so the last answer is kept. */
enum wc_status
connection_find_obstacles(struct connection *connection, struct refusal refusal, bool drops,
                          bool *found, struct wc_error *err)
{
    const struct status *figures = connection->config->status;
    const struct clearance now = {(refusal.table ? refusal.table->name_digest : 1) +
                                      refusal.blames_references,
                                  .lsn = WC_MAX(figures->source_lsn, figures->read_lsn)};
    bool is_known = now.subject == connection->cleared.subject &&
                    refusal.transaction->lsn <= connection->cleared.lsn;
    *found = false;
    if (connection->config->is_carried) {
        const struct carry carry = carry_on(connection);
        return carry_find_obstacle(&carry, refusal.cause, drops, found, err);
    }
    if (!connection->config->drops_obstacles || (is_known && !drops))
        return WC_OK;
    struct schema_sync sync = sync_on(connection);
    enum wc_status status = search(connection, &sync, refusal, now, drops, found, err);
    sync_release(&sync);
    return status;
}

enum wc_status
connection_follow(struct connection *connection, struct item item, bool alone, struct wc_error *err)
{
    const struct apply_config *config = connection->config;
    size_t count;
    const union table_ref *tables = record_tables(item.record, &count);
    const struct schema_change change = {
        .before = tables[0].table ? tables[0].table->def : NULL,
        .after = tables[1].table ? tables[1].table->def : NULL,
        .flags = item.record->flags,
        .alone = alone,
    };
    if (config->is_carried) {
        const struct carry carry = carry_on(connection);
        return carry_follow(&carry, &change, &config->source, err);
    }
    if (!config->drops_obstacles)
        return schema_follow(connection->db, &change, config->settings, &config->source, err);
    struct schema_sync sync = sync_on(connection);
    enum wc_status status =
        obstacles_follow(&sync, &change, tables[0].table && tables[0].table->is_unlogged,
                         item.commit->transaction.xid, err);
    sync_release(&sync);
    return status;
}
