#include "server.h"

#include "base/position.h"
#include <stdio.h>
#include <stdlib.h>

enum {
    BLOCK_SIZE,
    WAL_BLOCK_SIZE,
    INTEGER_DATETIMES,
    SEGMENT_SIZE,
    DATABASE_OID,
    DATABASE,
    ROLE,
    STANDBY,
    WAL_LEVEL,
    FULL_PAGE_WRITES,
    MAY_REPLICATE,
    MAY_READ_FILES,
};

/* wal_segment_size counts pages before 11. Replication is the privilege of the role that logs in.
 */
static const char DESCRIBE_SQL[] =
    "SELECT current_setting('block_size'), current_setting('wal_block_size'),"
    " current_setting('integer_datetimes')::bool,"
    " (SELECT setting::int8 * CASE unit WHEN 'B' THEN 1 ELSE 8192 END"
    "  FROM pg_settings WHERE name = 'wal_segment_size'),"
    " (SELECT oid FROM pg_database WHERE datname = current_database()),"
    " current_database(), quote_ident(session_user), pg_is_in_recovery(),"
    " current_setting('wal_level'), current_setting('full_page_writes')::bool,"
    " (SELECT rolsuper OR rolreplication FROM pg_roles WHERE rolname = session_user),"
    " current_setting('is_superuser')::bool OR current_setting('server_version_num')::int >= 110000"
    "  AND has_function_privilege('pg_read_binary_file(text, bigint, bigint, boolean)', 'EXECUTE')";

/*
 * A standby's own setting says nothing of how its primary writes the WAL, and only pg_control has
 * the primary's. In every version that lies 36 bytes before the float 1234567.0.
 */
static const char PRIMARY_LEVEL_SQL[] =
    "SELECT get_byte(file, at - 37)"
    " FROM pg_read_binary_file('global/pg_control', 0, 512, false) file,"
    " position(decode('0000000087d63241', 'hex') IN file) at WHERE at > 37";

static enum wc_status
read_primary_level(struct pg *source, bool may_read_files, struct server *server,
                   struct wc_error *err)
{
    char level[16];
    enum wc_status status =
        may_read_files ? pg_query_value(source, PRIMARY_LEVEL_SQL, NULL, level, sizeof level, err)
                       : WC_MISSING;
    server->wal_level_unknown = status != WC_OK;
    server->wal_level_logical =
        status == WC_OK && strtol(level, NULL, 10) == server->version->wal_level_logical;
    return status == WC_MISSING ? WC_OK : status;
}

static enum wc_status
check_build(const PGresult *row, struct wc_error *err)
{
    if (pg_get_int(row, 0, BLOCK_SIZE) != 8192 || pg_get_int(row, 0, WAL_BLOCK_SIZE) != 8192)
        return wc_fail(err, WC_UNSUPPORTED,
                       "the source was built with block_size %s and wal_block_size %s; "
                       "walcap reads only builds where both are 8192",
                       PQgetvalue(row, 0, BLOCK_SIZE), PQgetvalue(row, 0, WAL_BLOCK_SIZE));
    if (!pg_get_bool(row, 0, INTEGER_DATETIMES))
        return wc_fail(err, WC_UNSUPPORTED,
                       "the source was built with floating-point datetimes; "
                       "walcap reads only builds with integer_datetimes");
    return WC_OK;
}

enum wc_status
server_describe(struct pg *source, struct server *out, struct wc_error *err)
{
    const struct wf_version *version = wf_version_by_number(PQserverVersion(source->conn));
    if (!version) {
        const char *name = PQparameterStatus(source->conn, "server_version");
        return wc_fail(err, WC_UNSUPPORTED,
                       "the source is PostgreSQL %s; this walcap reads " WF_VERSIONS_READ,
                       name ? name : "of an unknown version");
    }

    PGresult *row;
    WC_TRY(pg_query(source, DESCRIBE_SQL, NULL, &row, err));
    enum wc_status status = check_build(row, err);
    if (status == WC_OK) {
        *out = (struct server){
            .version = version,
            .segment_size = (uint32_t)pg_get_int(row, 0, SEGMENT_SIZE),
            .database_oid = (uint32_t)pg_get_int(row, 0, DATABASE_OID),
            .standby = pg_get_bool(row, 0, STANDBY),
            .wal_level_logical = strcmp(PQgetvalue(row, 0, WAL_LEVEL), "logical") == 0,
            .wal_level_minimal = !pg_get_bool(row, 0, STANDBY) &&
                                 strcmp(PQgetvalue(row, 0, WAL_LEVEL), "minimal") == 0,
            .full_page_writes = pg_get_bool(row, 0, FULL_PAGE_WRITES),
            .may_replicate = pg_get_bool(row, 0, MAY_REPLICATE),
        };
        snprintf(out->database, sizeof out->database, "%s", PQgetvalue(row, 0, DATABASE));
        snprintf(out->role, sizeof out->role, "%s", PQgetvalue(row, 0, ROLE));
    }
    if (status == WC_OK && out->standby)
        status = read_primary_level(source, pg_get_bool(row, 0, MAY_READ_FILES), out, err);
    PQclear(row);
    return status;
}

enum wc_status
server_refuse_without_images(const struct server *server, bool whole_rows, struct wc_error *err)
{
    if (server->wal_level_logical && !whole_rows)
        return WC_OK;
    return wc_fail(err, WC_FAILED,
                   "%s rows are read from page images, which the WAL lacks with full_page_writes "
                   "off; on the primary, run: ALTER SYSTEM SET full_page_writes = on; SELECT "
                   "pg_reload_conf(); CHECKPOINT",
                   whole_rows ? "for --whole-rows" : "below wal_level=logical");
}

enum wc_status
server_check_wal_level(const struct server *server, bool whole_rows, struct wc_error *err)
{
    if (server->wal_level_minimal)
        return wc_fail(err, WC_FAILED,
                       "the source's wal_level is minimal, so its WAL lacks rows; run ALTER SYSTEM "
                       "SET wal_level = %s and restart the server",
                       server->version->number < 90600 ? "hot_standby" : "replica");
    return server->standby || server->full_page_writes
               ? WC_OK
               : server_refuse_without_images(server, whole_rows, err);
}

enum wc_status
server_check_logical(const struct server *server, struct wc_error *err)
{
    /* From 19 the first logical slot raises the level by itself. */
    if (server->wal_level_logical || server->wal_level_unknown ||
        (server->version->number >= 190000 && !server->wal_level_minimal))
        return WC_OK;
    if (server->standby)
        return wc_fail(err, WC_FAILED,
                       "the wal_level of the source's primary is not logical, so the WAL lacks "
                       "whole rows; on the primary, run ALTER SYSTEM SET wal_level = logical and "
                       "restart it");
    return wc_fail(err, WC_FAILED,
                   "the source's wal_level is not logical, so its WAL lacks whole rows; "
                   "run ALTER SYSTEM SET wal_level = logical and restart the server");
}

enum wc_status
server_check_role(const struct server *server, struct wc_error *err)
{
    if (server->may_replicate)
        return WC_OK;
    return wc_fail(err, WC_FAILED,
                   "role %s lacks the REPLICATION privilege; "
                   "as a superuser, run: ALTER ROLE %s REPLICATION",
                   server->role, server->role);
}

const char *
server_present_sql(const struct server *server)
{
    if (server->version->number >= 100000)
        return server->standby ? "pg_last_wal_replay_lsn()" : "pg_current_wal_insert_lsn()";
    return server->standby ? "pg_last_xlog_replay_location()" : "pg_current_xlog_insert_location()";
}

enum wc_status
server_select_lsn(struct pg *source, const char *selection, uint64_t *lsn, struct wc_error *err)
{
    PGresult *row = NULL;
    char *sql = wc_format("SELECT %s", selection);
    enum wc_status status = pg_query(source, sql, NULL, &row, err);
    if (status == WC_OK)
        *lsn = pg_get_lsn(row, 0, 0);
    PQclear(row);
    free(sql);
    return status;
}

enum wc_status
server_identify(struct pg *replication, struct server_identity *out, struct wc_error *err)
{
    PGresult *row;
    WC_TRY(pg_query(replication, "IDENTIFY_SYSTEM", NULL, &row, err));
    bool whole = PQntuples(row) == 1 && PQnfields(row) >= 3;
    if (whole)
        *out = (struct server_identity){
            .system_id = strtoull(PQgetvalue(row, 0, 0), NULL, 10),
            .timeline = (uint32_t)pg_get_int(row, 0, 1),
            .flushed = pg_get_lsn(row, 0, 2),
        };
    PQclear(row);
    return whole ? WC_OK : wc_fail(err, WC_FAILED, "the source gave no row for IDENTIFY_SYSTEM");
}

enum wc_status
server_read_present(struct pg *source, const struct server *server, uint64_t *lsn,
                    struct wc_error *err)
{
    char *selection =
        wc_format("%s%s", server_present_sql(server), server->standby ? "" : ", txid_current()");
    enum wc_status status = server_select_lsn(source, selection, lsn, err);
    free(selection);
    *lsn = lsn_before_page_header(*lsn, server->segment_size);
    return status;
}
