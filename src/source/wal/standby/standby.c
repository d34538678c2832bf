#include "standby.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "state/owners.h"

void
standby_init(struct standby *standby, const struct settings *settings, size_t index)
{
    *standby = (struct standby){
        .dsn = wc_strdup(settings->standbys.items[index]),
        .timeout_ms = settings->timeout_ms,
        .number = index + 1,
    };
    snprintf(standby->name, sizeof standby->name, "standby %zu", standby->number);
}

void
standby_release(struct standby *standby)
{
    pg_close(&standby->pg);
    free(standby->dsn);
}

enum wc_status
standby_read_start(struct pg *pg, int64_t *started, struct wc_error *err)
{
    PGresult *row;
    WC_TRY(pg_query(pg, "SELECT (extract(epoch FROM pg_postmaster_start_time()) * 1e6)::int8", NULL,
                    &row, err));
    *started = pg_get_int(row, 0, 0);
    PQclear(row);
    return WC_OK;
}

static enum wc_status
check_cluster(struct standby *standby, uint64_t system_id, struct wc_error *err)
{
    struct pg replication = {0};
    struct server_identity identity;
    enum wc_status status = pg_connect_replication(&replication, &standby->pg, standby->dsn, err);
    if (status == WC_OK)
        status = server_identify(&replication, &identity, err);
    pg_close(&replication);
    if (status != WC_OK || identity.system_id == system_id)
        return status;
    return wc_fail(err, WC_FAILED,
                   "it is of another cluster: its system identifier is %" PRIu64 ", not %" PRIu64
                   "; give a standby of the source as --standby",
                   identity.system_id, system_id);
}

static enum wc_status
change_database(struct standby *standby, const char *database, struct wc_error *err)
{
    char *dsn = neighbour_dsn(&standby->pg, database);
    pg_close(&standby->pg);
    enum wc_status status = pg_connect(&standby->pg, "standby", dsn, standby->timeout_ms, err);
    free(dsn);
    return status;
}

enum wc_status
standby_connect(struct standby *standby, uint64_t system_id, const char *database,
                struct wc_error *err)
{
    struct pg *pg = &standby->pg;
    standby->owner_checked = standby->state_is_denied = false;
    WC_TRY(pg_connect(pg, "standby", standby->dsn, standby->timeout_ms, err));
    snprintf(standby->name, sizeof standby->name, "standby %zu (%s port %s)", standby->number,
             PQhost(pg->conn), PQport(pg->conn));
    WC_TRY(check_cluster(standby, system_id, err));
    if (*database && strcmp(database, PQdb(pg->conn)) != 0)
        WC_TRY(change_database(standby, database, err));
    WC_TRY(server_describe(pg, &standby->server, err));
    return standby_read_start(pg, &standby->started, err);
}
