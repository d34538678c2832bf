#include "fence.h"

#include <poll.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"

#define SETTING "default_transaction_read_only"

/*
 * The server keeps a setting as it was spelt. So these two spellings of "on" mark a fence as ours,
 * and say what was there before it, with no other record that a kill could leave behind.
 */
#define OVER_NOTHING "TrUe"
#define OVER_OFF "YeS"

#define DATABASE_SQL "(SELECT oid FROM pg_database WHERE datname = current_database())"

#define SETTINGS_SQL                                                                               \
    " FROM pg_db_role_setting, unnest(setconfig) AS setting, split_part(setting, '=', 2) AS value" \
    " WHERE setting LIKE '" SETTING "=%'"

#define VALUE_SQL "SELECT value" SETTINGS_SQL " AND setrole = 0 AND setdatabase = " DATABASE_SQL

/* A background process has no user, and a walsender writes nothing. */
#define SESSIONS_SQL                                                                               \
    " FROM pg_stat_activity a WHERE datname = current_database() AND usesysid IS NOT NULL"         \
    " AND pid <> pg_backend_pid() AND application_name <> 'walcap'"                                \
    " AND pid NOT IN (SELECT pid FROM pg_stat_replication)"

#define MAY_END_SQL                                                                                \
    "(current_setting('is_superuser')::bool OR NOT EXISTS (SELECT FROM pg_roles"                   \
    " WHERE oid = usesysid AND rolsuper) AND EXISTS (SELECT FROM pg_roles r WHERE"                 \
    " (r.oid = usesysid OR rolname = 'pg_signal_backend') AND pg_has_role(r.oid, 'USAGE')))"

enum { LOOK_EVERY_MS = 2, EXIT_PATIENCE_MS = 5000, VALUE_SIZE = 16 };

/* Empty where the database has no such setting. */
static enum wc_status
read_value(struct pg *pg, char value[VALUE_SIZE], enum fence *fence, struct wc_error *err)
{
    PGresult *row = NULL;
    WC_TRY(
        pg_query(pg, "SELECT value, value::bool FROM (" VALUE_SQL ") AS found", NULL, &row, err));
    bool has = PQntuples(row) > 0;
    snprintf(value, VALUE_SIZE, "%s", has ? PQgetvalue(row, 0, 0) : "");
    *fence = has && pg_get_bool(row, 0, 1) ? FENCE_USERS : FENCE_NONE;
    if (strcmp(value, OVER_NOTHING) == 0 || strcmp(value, OVER_OFF) == 0)
        *fence = FENCE_OURS;
    PQclear(row);
    return WC_OK;
}

enum wc_status
fence_read(struct pg *pg, enum fence *out, struct wc_error *err)
{
    char value[VALUE_SIZE];
    return read_value(pg, value, out, err);
}

enum wc_status
fence_pass(struct pg *pg, struct wc_error *err)
{
    return pg_query(pg,
                    "SELECT set_config('" SETTING "', 'off', false) FROM (" VALUE_SQL ") AS found"
                    " WHERE value IN ('" OVER_NOTHING "', '" OVER_OFF "')",
                    NULL, NULL, err);
}

enum wc_status
fence_check_right(struct pg *pg, struct wc_error *err)
{
    return pg_refuse_if(
        pg,
        "SELECT CASE WHEN pg_is_in_recovery() THEN 'it is a standby; give its primary, and"
        " if the node reads the standby, first run it on the primary' ELSE"
        " format('role %I does not own database %I; connect as a role that does, or run: GRANT %s"
        " TO %1$I', current_user, datname, datdba::regrole) END FROM pg_database"
        " WHERE datname = current_database()"
        " AND (pg_is_in_recovery() OR NOT pg_has_role(datdba, 'USAGE'))",
        err);
}

enum wc_status
fence_check(struct pg *pg, struct wc_error *err)
{
    WC_TRY(fence_check_right(pg, err));
    WC_TRY(pg_refuse_if(
        pg,
        "SELECT format('role %1$s has a setting that lets it write all the same; run: ALTER ROLE"
        " %1$s%2$s RESET " SETTING "', setrole::regrole, CASE WHEN setdatabase <> 0 THEN"
        " format(' IN DATABASE %I', current_database()) END)" SETTINGS_SQL
        " AND setdatabase IN (0, " DATABASE_SQL ") AND setrole <> 0"
        " AND CASE WHEN setting LIKE '" SETTING "=%' THEN NOT value::bool END",
        err));
    return pg_refuse_if(
        pg,
        "SELECT format('role %1$I may not end backend %2$s of user %3$I, which could go on writing;"
        " close that session%4$s', current_user, pid, usename, CASE WHEN NOT EXISTS (SELECT FROM"
        " pg_roles WHERE oid = usesysid AND rolsuper) THEN format(', or run: GRANT %I TO %I',"
        " coalesce(to_regrole('pg_signal_backend')::text, usename), current_user) END)" SESSIONS_SQL
        " AND NOT " MAY_END_SQL,
        err);
}

/* value is NULL to remove the setting. */
static enum wc_status
alter(struct pg *pg, const char *value, struct wc_error *err)
{
    char sql[256];
    WC_TRY(pg_query_value(pg,
                          "SELECT format('ALTER DATABASE %I ', current_database()) || CASE $1 WHEN"
                          " '' THEN 'RESET " SETTING "' ELSE format('SET " SETTING
                          " = %L', $1) END",
                          PG_PARAMS(value ? value : ""), sql, sizeof sql, err));
    return pg_query(pg, sql, NULL, NULL, err);
}

enum wc_status
fence_set(struct pg *pg, struct wc_error *err)
{
    char value[VALUE_SIZE];
    enum fence fence;
    WC_TRY(read_value(pg, value, &fence, err));
    return alter(pg, fence != FENCE_NONE ? value : *value ? OVER_OFF : OVER_NOTHING, err);
}

/*
 * A session that is starting has read its settings before pg_stat_activity lists it. It holds a
 * lock on the database from before the one until after the other.
 */
enum wc_status
fence_list_sessions(struct pg *pg, bool needs_all, char **pids, struct wc_error *err)
{
    static const char starting_sql[] =
        "SELECT coalesce(array_agg(pid), '{}') FROM pg_locks WHERE locktype = 'object'"
        " AND classid = 'pg_database'::regclass AND objid = " DATABASE_SQL
        " AND pid = ANY (coalesce(nullif($1, '')::int[], ARRAY[pid])) AND mode = 'RowExclusiveLock'"
        " AND pid NOT IN (SELECT pid FROM pg_stat_activity WHERE datid IS NOT NULL)";
    PGresult *rows = NULL;
    WC_TRY(pg_query(pg, starting_sql, PG_PARAMS(""), &rows, err));
    for (int64_t deadline = clock_ms() + EXIT_PATIENCE_MS;
         strcmp(PQgetvalue(rows, 0, 0), "{}") != 0 && clock_ms() < deadline;) {
        PGresult *before = rows;
        poll(NULL, 0, LOOK_EVERY_MS);
        enum wc_status status =
            pg_query(pg, starting_sql, PG_PARAMS(PQgetvalue(before, 0, 0)), &rows, err);
        PQclear(before);
        WC_TRY(status);
    }
    long stalled = strtol(PQgetvalue(rows, 0, 0) + 1, NULL, 10);
    PQclear(rows);
    if (stalled != 0 && needs_all)
        return wc_fail(err, WC_FAILED,
                       "backend %ld is still starting, and would not be held by the fence; let it "
                       "connect or end it, and cut over again",
                       stalled);
    WC_TRY(pg_query(pg, "SELECT coalesce(array_agg(pid), '{}')" SESSIONS_SQL, NULL, &rows, err));
    *pids = wc_strdup(PQgetvalue(rows, 0, 0));
    PQclear(rows);
    return WC_OK;
}

/* It does not stop for a signal, since it takes seconds at most, and a fence is lifted after one.
 */
enum wc_status
fence_end_sessions(struct pg *pg, const char *pids, int64_t grace_ms, int64_t *cut,
                   struct wc_error *err)
{
    static const char sql[] =
        "SELECT count(*), min(pid), count(backend_xid), count(CASE WHEN backend_xid IS NULL OR $2"
        " THEN pg_terminate_backend(pid) END)" SESSIONS_SQL " AND pid = ANY ($1::int[])";
    int64_t started_ms = clock_ms();
    for (*cut = 0;; poll(NULL, 0, LOOK_EVERY_MS)) {
        PGresult *row = NULL;
        bool is_due = clock_ms() >= started_ms + grace_ms;
        WC_TRY(pg_query(pg, sql, PG_PARAMS(pids, is_due ? "t" : "f"), &row, err));
        int64_t left = pg_get_int(row, 0, 0), pid = pg_get_int(row, 0, 1);
        *cut = WC_MAX(*cut, is_due ? pg_get_int(row, 0, 2) : 0);
        PQclear(row);
        if (left == 0)
            return WC_OK;
        if (clock_ms() >= started_ms + grace_ms + EXIT_PATIENCE_MS)
            return wc_fail(err, WC_FAILED, "backend %d does not end when it is told to", (int)pid);
    }
}

enum wc_status
fence_lift(struct pg *pg, const char *spared, struct wc_error *err)
{
    char value[VALUE_SIZE], *pids;
    enum fence fence;
    WC_TRY(read_value(pg, value, &fence, err));
    if (fence != FENCE_OURS)
        return WC_OK;
    WC_TRY(alter(pg, strcmp(value, OVER_OFF) == 0 ? "off" : NULL, err));
    WC_TRY(fence_list_sessions(pg, false, &pids, err));
    enum wc_status status =
        pg_query(pg,
                 "SELECT pg_terminate_backend(pid)" SESSIONS_SQL " AND pid = ANY ($1::int[])"
                 " AND pid <> ALL ($2::int[]) AND backend_xid IS NULL AND " MAY_END_SQL,
                 PG_PARAMS(pids, spared ? spared : "{}"), NULL, err);
    free(pids);
    return status;
}
