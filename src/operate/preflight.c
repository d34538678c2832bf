/* walcap preflight: which checks run, and those of the state and the target. */
#include "checklist.h"
#include "walcap/operate.h"

static void
check_state(struct checklist *list, struct site *site)
{
    struct pg *state = NULL;
    struct wc_error err;
    enum wc_status status = site_state(site, &state, &err);
    if (status == WC_OK)
        status = state_check(state, site->settings->state != NULL, &err);
    if (status == WC_OK)
        status = site_read_nodes(site, &err);
    if (checklist_passes(list, "state", status, &err))
        checklist_add(list, "state", CHECK_OK, "database \"%s\" can hold the bus_push_* tables",
                      PQdb(state->conn));
}

enum { STANDBY, READ_ONLY, ROLE, SCHEMA, DATABASE, MAY_CREATE };

static const char TARGET_SQL[] =
    "SELECT pg_is_in_recovery(), current_setting('transaction_read_only')::bool,"
    " quote_ident(current_user), quote_ident($1), quote_ident(current_database()),"
    " (SELECT has_schema_privilege(oid, 'CREATE') AND has_schema_privilege(oid, 'USAGE')"
    "  FROM pg_namespace WHERE nspname::text = $1)";

static enum wc_status
judge_target(const PGresult *row, struct wc_error *err)
{
    const char *role = PQgetvalue(row, 0, ROLE);
    const char *schema = PQgetvalue(row, 0, SCHEMA);

    if (pg_get_bool(row, 0, STANDBY))
        return wc_fail(err, WC_FAILED, "the target is a standby; give its primary as --target");
    if (pg_get_bool(row, 0, READ_ONLY))
        return wc_fail(err, WC_FAILED,
                       "the target is read-only; run: ALTER ROLE %s IN DATABASE %s SET "
                       "default_transaction_read_only = off",
                       role, PQgetvalue(row, 0, DATABASE));
    if (PQgetisnull(row, 0, MAY_CREATE))
        return wc_fail(err, WC_FAILED,
                       "the target has no schema %s; run: CREATE SCHEMA %s AUTHORIZATION %s",
                       schema, schema, role);
    if (!pg_get_bool(row, 0, MAY_CREATE))
        return wc_fail(err, WC_FAILED,
                       "role %s cannot create tables in the target's schema %s; run: GRANT USAGE, "
                       "CREATE ON SCHEMA %s TO %s",
                       role, schema, schema, role);
    return WC_OK;
}

static void
check_target(struct checklist *list, const struct settings *settings)
{
    struct pg target;
    struct wc_error err;
    PGresult *row = NULL;

    enum wc_status status =
        pg_connect(&target, "target", settings->target, settings->timeout_ms, &err);
    if (status == WC_OK)
        status = pg_query(&target, TARGET_SQL,
                          PG_PARAMS(settings->target_schema ? settings->target_schema : "public"),
                          &row, &err);
    if (status == WC_OK)
        status = judge_target(row, &err);
    if (checklist_passes(list, "target", status, &err))
        checklist_add(list, "target", CHECK_OK,
                      "database \"%s\" is writable, and role %s may create tables in schema %s",
                      PQdb(target.conn), PQgetvalue(row, 0, ROLE), PQgetvalue(row, 0, SCHEMA));
    PQclear(row);
    pg_close(&target);
}

/* The strongest origin that names a connection decides, so a file's keys do not undo a flag. */
static bool
wants_source(const struct settings *settings)
{
    static const char *const of_source[] = {"source",  "node",  "slot",
                                            "wal-dir", "table", "exclude-table"};
    enum origin others =
        WC_MAX(settings_origin(settings, "target"), settings_origin(settings, "state"));
    for (size_t i = 0; i < ARRAY_LEN(of_source); i++)
        if (settings_origin(settings, of_source[i]) >= others)
            return true;
    return others < FROM_VARIABLE;
}

enum wc_status
operate_preflight(const struct settings *settings, struct wc_error *err)
{
    struct checklist list = {.json = settings->json};
    struct site site = {.settings = settings};
    bool whole = wants_source(settings);

    bool connected =
        whole && checklist_passes(&list, "source", site_open(&site, settings, err), err);
    if (connected)
        checklist_add(&list, "source", CHECK_OK, "PostgreSQL %s%s, database \"%s\", role %s",
                      site.server.version->name, site.server.standby ? " (a standby)" : "",
                      site.server.database, site.server.role);
    if (connected || settings->state)
        check_state(&list, &site);
    if (connected)
        preflight_source(&list, &site);
    if (whole)
        preflight_files(&list, &site);
    if (settings->target)
        check_target(&list, settings);
    site_close(&site);

    int failures = list.counts[CHECK_FAILED];
    checklist_print(&list);
    if (failures == 0)
        return WC_OK;
    return wc_fail(err, WC_FAILED, "not ready: %d %s failed", failures,
                   failures == 1 ? "check" : "checks");
}
