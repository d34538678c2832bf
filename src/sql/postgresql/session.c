/* Opens and closes a connection to PostgreSQL or CockroachDB. */
#include "session.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/text.h"
#include "dialect.h"

void
postgresql_close(struct db *db)
{
    struct postgresql *self = self_of(db);
    pg_close(&self->pg);
    free(self->dsn);
    addresses_free(&self->addresses);
    wc_buf_free(&self->deallocations);
    wc_buf_free(&self->pipeline.expected);
}

/* A second connection tells a long statement from a dead server or network. */
static bool
is_at_work(struct pg *pg)
{
    struct postgresql *self = (void *)((char *)pg - offsetof(struct postgresql, pg));
    struct pg probe;
    struct wc_error err;
    if (pg_connect_beside(&probe, pg, self->dsn, &err) != WC_OK)
        return has_prefix(probe.sqlstate, "53300"); /* too busy to ask; keepalives remain */
    char wait[64] = "";
    enum wc_status status = WC_OK;
    if (self->db.dialect->has_wait_events)
        status = pg_query_value(&probe,
                                "SELECT coalesce(to_jsonb(a) ->> 'wait_event_type', '')"
                                " FROM pg_stat_activity a"
                                " WHERE pid = $1::int AND state IN ('active', 'disabled')",
                                PG_PARAMS(self->backend), wait, sizeof wait, &err);
    pg_close(&probe);
    /* If it waits for walcap while walcap waits for it, the network between them is down. */
    if (status != WC_OK || strcmp(wait, "Client") == 0)
        return false;
    log_info("the %s is still %s", pg->label,
             strcmp(wait, "Lock") == 0 ? "waiting for a lock that another session holds"
                                       : "running a statement");
    return true;
}

/* The schema may be given as DATABASE.SCHEMA. */
static enum wc_status
choose_schemas(struct postgresql *self, const struct db_request *request, struct wc_error *err)
{
    const char *wanted = request->schema;
    struct db *db = &self->db;
    const char *database = PQdb(self->pg.conn);
    if (!wanted) {
        db->own_schema = wc_strdup("public");
        return WC_OK;
    }
    if (has_prefix(wanted, database) && wanted[strlen(database)] == '.')
        wanted += strlen(database) + 1;
    else if (strchr(wanted, '.'))
        return wc_fail(err, WC_FAILED,
                       "--%s %s names another database than --%s, which leads to "
                       "%s; give SCHEMA or %s.SCHEMA",
                       request->schema_flag, wanted, db->label, database, database);
    db->only_schema = wc_strdup(wanted);
    /* Prefer the schema that has the position table, then public, where it is found without the
     * flag. */
    if (strcmp(db->label, "target") == 0)
        WC_TRY(db_query_value(db,
                              "SELECT nspname FROM pg_namespace n WHERE nspname IN ('public', $1)"
                              " ORDER BY EXISTS (SELECT 1 FROM pg_class WHERE relnamespace = n.oid"
                              "  AND relname = 'bus_push_position') DESC,"
                              " has_schema_privilege(oid, 'CREATE') DESC, nspname = 'public' DESC",
                              PG_PARAMS(wanted), &db->own_schema, err));
    if (!db->own_schema)
        db->own_schema = wc_strdup(wanted);
    return WC_OK;
}

#define STARTED_SQL "SELECT extract(epoch FROM pg_postmaster_start_time())"

/* The source's own server may take walcap for a standby, which would then wait for itself. */
static enum wc_status
choose_durability(struct pg *pg, const struct db_request *request, struct wc_error *err)
{
    char ours[40], theirs[40];
    enum wc_status status = WC_MISSING;
    if (request->replicates)
        status = pg_query_value(
            pg, STARTED_SQL " WHERE current_setting('synchronous_standby_names') ~* '[*]|walcap'",
            NULL, ours, sizeof ours, err);
    if (status == WC_MISSING)
        return pg_wait_for_standbys(pg, err);
    WC_TRY(status);
    struct pg source;
    WC_TRY(pg_connect(&source, "source", request->source, request->timeout_ms, err));
    status = pg_query_value(&source, STARTED_SQL, NULL, theirs, sizeof theirs, err);
    pg_close(&source);
    return status != WC_OK || strcmp(ours, theirs) == 0 ? status : pg_wait_for_standbys(pg, err);
}

/* Other programs know libpq's URIs by these names too. */
static char *
dsn_for(const char *uri)
{
    static const char *const aliases[] = {"pg://", "pgx://", "cockroachdb://"};
    for (size_t i = 0; i < ARRAY_LEN(aliases); i++)
        if (has_prefix(uri, aliases[i]))
            return wc_format("postgresql://%s", uri + strlen(aliases[i]));
    return wc_strdup(uri);
}

enum wc_status
postgresql_open(const struct db_request *request, struct db **out, struct wc_error *err)
{
    struct postgresql *self = wc_alloc(sizeof *self);
    struct pg *pg = &self->pg;
    self->db =
        (struct db){request->dialect->driver, request->dialect, .label = request->label, .pg = pg};
    self->dsn = request->uri ? dsn_for(request->uri) : NULL;
    *out = &self->db;
    WC_TRY(pg_connect(pg, request->label, self->dsn, request->timeout_ms, err));
    socket_keep_alive(PQsocket(pg->conn));

    char version[32];
    WC_TRY(pg_query_value(pg, "SELECT version()", NULL, version, sizeof version, err));
    db_identify(&self->db, request, version);
    if (self->db.dialect->has_wal && request->holds_changes)
        WC_TRY(choose_durability(pg, request, err));
    snprintf(self->backend, sizeof self->backend, "%d", pg->backend_pid);
    pg->is_at_work = is_at_work;
    self->db.name = wc_format("postgresql://%s:%s/%s", PQhost(pg->conn),
                              *PQport(pg->conn) ? PQport(pg->conn) : "5432", PQdb(pg->conn));
    return choose_schemas(self, request, err);
}
