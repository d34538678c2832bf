/* Defines bus_push_capture and bus_push_catalog, and tells whether they may be used. */
#include <inttypes.h>
#include <stdio.h>

#include "base/log.h"
#include "internal.h"

/* Two new nodes may start at once, or one as the last is dropped. */
#define LOCK_SQL "SELECT pg_advisory_xact_lock(1651864415, 0)"

/* The signature must stay the last column. */
static const char create_sql[] =
    "CREATE TABLE public.bus_push_capture ("
    " nodeid bigint PRIMARY KEY, delay numeric NOT NULL DEFAULT 0,"
    " position text NOT NULL DEFAULT '', position_lsn pg_lsn, timeline bigint,"
    " restart_lsn pg_lsn, restart_timeline bigint, slot_name text NOT NULL,"
    " system_identifier numeric NOT NULL, database text NOT NULL, database_oid oid NOT NULL,"
    " segment_size integer NOT NULL, updated_at timestamptz, format_version integer NOT NULL,"
    " generation bigint NOT NULL, destination text, format text, destination_offset bigint,"
    " destination_check bigint, effect_lsn pg_lsn, recent_commits text,"
    " signature text NOT NULL DEFAULT '" STATE_SIGNATURE "');"
    "ALTER TABLE public.bus_push_capture ALTER signature SET STORAGE PLAIN;"
    "COMMENT ON TABLE public.bus_push_capture IS 'The progress of each walcap node';"
    "CREATE TABLE public.bus_push_catalog ("
    " nodeid bigint, catalog_key bytea, catalog_value bytea NOT NULL,"
    " PRIMARY KEY (nodeid, catalog_key));"
    "COMMENT ON TABLE public.bus_push_catalog IS 'The catalog as each walcap node last saw it'";

static const char find_sql[] =
    "SELECT c.relname, c.relkind = 'r' AND (SELECT count(*) = 2 FROM pg_attribute"
    "  WHERE attrelid = c.oid"
    "  AND attname IN ('format_version', 'signature', 'catalog_key', 'catalog_value'))"
    " FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace"
    " WHERE n.nspname = 'public' AND c.relname IN ('bus_push_capture', 'bus_push_catalog')";

enum wc_status
state_tables_find(struct pg *state, struct wc_error *err)
{
    PGresult *result = NULL;
    WC_TRY(pg_query(state, find_sql, NULL, &result, err));
    enum wc_status status = WC_OK;
    if (PQntuples(result) == 0)
        status = wc_fail(err, WC_MISSING, "database %s has no bus_push_capture", PQdb(state->conn));
    else if (PQntuples(result) == 1)
        status = wc_fail(err, WC_FAILED,
                         "database %s has only one of bus_push_capture and bus_push_catalog; "
                         "restore the other, or to start every node anew, drop public.%s and the "
                         "nodes' slots (walcap slot list)",
                         PQdb(state->conn), PQgetvalue(result, 0, 0));
    for (int row = 0; row < PQntuples(result); row++)
        if (!pg_get_bool(result, row, 1))
            status = wc_fail(err, WC_FAILED,
                             "public.%s in database %s was not made by walcap, and is left "
                             "untouched; rename it, or keep the state in another database with "
                             "--state DSN",
                             PQgetvalue(result, row, 0), PQdb(state->conn));
    PQclear(result);
    return status;
}

enum wc_status
state_tables_create(struct pg *state, struct wc_error *err)
{
    WC_TRY(pg_query(state, LOCK_SQL, NULL, NULL, err));
    enum wc_status status = state_tables_find(state, err);
    return status == WC_MISSING ? pg_query(state, create_sql, NULL, NULL, err) : status;
}

static const char read_only_sql[] =
    "SELECT format('database %s is %s, so it cannot hold bus_push_capture; with --state DSN, name"
    " this database on its primary, or for a new node any writable one', current_database(),"
    " CASE WHEN pg_is_in_recovery() THEN 'on a standby' ELSE 'read-only' END)"
    " WHERE current_setting('transaction_read_only')::bool";

static const char may_not_write_sql[] =
    "SELECT format('role %1$I may not write the state tables; run in database %2$s: GRANT SELECT,"
    " INSERT, UPDATE, DELETE ON public.bus_push_capture, public.bus_push_catalog TO %1$I',"
    " current_user, current_database())"
    " FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace,"
    " unnest('{SELECT,INSERT,UPDATE,DELETE}'::text[]) privilege"
    " WHERE n.nspname = 'public' AND c.relname IN ('bus_push_capture', 'bus_push_catalog')"
    " AND NOT has_table_privilege(c.oid, privilege)";

static const char no_schema_sql[] =
    "SELECT format('database %s has no schema public for bus_push_capture; run CREATE SCHEMA"
    " public, or name another database with --state DSN', current_database())"
    " WHERE NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = 'public')";

static const char may_not_create_sql[] =
    "SELECT format('role %1$I may not create bus_push_capture in schema public; run in database"
    " %2$s: GRANT USAGE, CREATE ON SCHEMA public TO %1$I', current_user, current_database())"
    " WHERE NOT (has_schema_privilege('public', 'CREATE')"
    " AND has_schema_privilege('public', 'USAGE'))";

#define PUBLISHED_SQL                                                                              \
    "SELECT format('publication %I (%s) would include bus_push_capture, whose first row would"     \
    " break its subscribers; name another database with --state DSN, or this one to consent',"     \
    " pubname, CASE WHEN puballtables THEN 'FOR ALL TABLES' ELSE 'FOR TABLES IN SCHEMA' END)"      \
    " FROM pg_publication p WHERE puballtables"

static const char published_by_schema_sql[] =
    PUBLISHED_SQL " OR EXISTS (SELECT FROM pg_publication_namespace"
                  " WHERE pnpubid = p.oid AND pnnspid = 'public'::regnamespace)";

enum wc_status
state_check(struct pg *state, bool consent, struct wc_error *err)
{
    WC_TRY(pg_refuse_if(state, read_only_sql, err));
    enum wc_status status = state_tables_find(state, err);
    if (status != WC_MISSING)
        return status == WC_OK ? pg_refuse_if(state, may_not_write_sql, err) : status;

    WC_TRY(pg_refuse_if(state, no_schema_sql, err));
    WC_TRY(pg_refuse_if(state, may_not_create_sql, err));
    int version = PQserverVersion(state->conn);
    if (consent || version < 100000)
        return WC_OK;
    return pg_refuse_if(state, version < 150000 ? PUBLISHED_SQL : published_by_schema_sql, err);
}

/* A role that could not make them again leaves them. */
static const char unused_sql[] =
    "SELECT true WHERE NOT EXISTS (SELECT FROM public.bus_push_capture)"
    " AND has_schema_privilege('public', 'CREATE') AND (SELECT bool_and(pg_has_role(relowner, "
    "'USAGE'))"
    " FROM pg_class WHERE oid IN ('public.bus_push_capture'::regclass, "
    "'public.bus_push_catalog'::regclass))";

enum wc_status
state_drop_unused_tables(struct pg *state, struct wc_error *err)
{
    char unused[2];
    WC_TRY(pg_query(state, "BEGIN; SET LOCAL lock_timeout = 1000; " LOCK_SQL, NULL, NULL, err));
    enum wc_status status = pg_query_value(state, unused_sql, NULL, unused, sizeof unused, err);
    if (status == WC_OK)
        status = pg_query(state, "DROP TABLE public.bus_push_capture, public.bus_push_catalog",
                          NULL, NULL, err);
    if (status != WC_OK && status != WC_MISSING)
        log_info("the empty state tables stay: %s", err->message);
    return pg_query(state, "COMMIT", NULL, NULL, err);
}
