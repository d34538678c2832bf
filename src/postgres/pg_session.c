/* The settings of walcap's sessions on PostgreSQL. */
#include "pg_session.h"

#include "fence.h"
#include "walfmt/buf.h"

enum { CANCELLED_ATTEMPTS = 100 };

static const struct {
    const char *assignment;
    int since, before; /* major versions; 0 for no bound */
} settings[] = {
    /* Limits that would end a statement or the session. */
    {.assignment = "lock_timeout = 0"},
    {"idle_in_transaction_session_timeout = 0", .since = 90600},
    {"idle_session_timeout = 0", .since = 140000},
    {.assignment = "exit_on_error = off"},
    {.assignment = "default_transaction_isolation = 'read committed'"},
    {.assignment = "default_transaction_deferrable = off"},
    {"jit = off", .since = 110000},

    /* Else the session of a host that lost power would hold its node's lock for hours. */
    {.assignment = "tcp_keepalives_idle = 30"},
    {.assignment = "tcp_keepalives_interval = 10"},
    {.assignment = "tcp_keepalives_count = 3"},

    /* What a statement means. */
    {.assignment = "search_path = pg_catalog"},
    {.assignment = "standard_conforming_strings = on"},
    {.assignment = "transform_null_equals = off"},
    {.assignment = "row_security = on"},
    {.assignment = "gin_fuzzy_search_limit = 0"},
    {.assignment = "client_min_messages = notice"},
    {"sql_inheritance = on", .before = 100000},
    {"default_with_oids = off", .before = 120000},

    /*
     * How values are read and printed. GMT needs no zone files. sql/postgresql/money.c has money.
     */
    {.assignment = "DateStyle = 'ISO, MDY'"},
    {.assignment = "TimeZone = 'GMT'"},
    {.assignment = "timezone_abbreviations = 'Default'"},
    {.assignment = "IntervalStyle = postgres"},
    {.assignment = "bytea_output = hex"},
    {.assignment = "extra_float_digits = 3"},
    {.assignment = "array_nulls = on"},
    {.assignment = "xmloption = content"},
    {.assignment = "quote_all_identifiers = off"},
};

/* CockroachDB lists settings that it does not let a session change. */
static const char COCKROACHDB_SQL[] =
    "SET search_path = pg_catalog; SET statement_timeout = 0; SET TIME ZONE 'UTC';"
    "SET DateStyle = 'ISO'; SET IntervalStyle = 'postgres'; SET bytea_output = 'hex';"
    "SET extra_float_digits = 3; SET lock_timeout = 0; SET transaction_timeout = 0;"
    "SET idle_in_transaction_session_timeout = 0; SET sql_safe_updates = off";

enum wc_status
pg_query_unhurried(struct pg *pg, const char *sql, PGresult **result, struct wc_error *err)
{
    enum wc_status status;
    int attempts = 0;
    do
        status = pg_query(pg, sql, NULL, result, err);
    while (status != WC_OK && strcmp(pg->sqlstate, "57014") == 0 &&
           ++attempts < CANCELLED_ATTEMPTS);
    return status;
}

/* Older replication connections refuse two statements in one message. */
static enum wc_status
assign(struct pg *pg, const char **assignments, size_t count, size_t at_once, struct wc_error *err)
{
    struct wc_buf sql = {0};
    enum wc_status status = WC_OK;
    for (size_t i = 0; i < count && status == WC_OK; i++) {
        wc_buf_printf(&sql, "%sSET %s", sql.len > 0 ? "; " : "", assignments[i]);
        if ((i + 1) % at_once == 0 || i + 1 == count) {
            status = pg_query(pg, wc_buf_text(&sql), NULL, NULL, err);
            sql.len = 0;
        }
    }
    wc_buf_free(&sql);
    return status;
}

/* Plain SET takes no snapshot, which a standby refuses while its default is serializable. */
enum wc_status
pg_session_set_up(struct pg *pg, bool is_replication, struct wc_error *err)
{
    if (pg_is_cockroachdb(pg))
        return pg_query(pg, COCKROACHDB_SQL, NULL, NULL, err);

    /* These two go alone, since a query string runs under the limits that held at its start. */
    int version = PQserverVersion(pg->conn);
    if (version >= 170000)
        WC_TRY(pg_query_unhurried(pg, "SET transaction_timeout = 0", NULL, err));
    WC_TRY(pg_query_unhurried(pg, "SET statement_timeout = 0", NULL, err));

    const char *wanted[ARRAY_LEN(settings) + 3];
    size_t count = 0;
    for (size_t i = 0; i < ARRAY_LEN(settings); i++)
        if (version >= settings[i].since && (!settings[i].before || version < settings[i].before))
            wanted[count++] = settings[i].assignment;
    /* MULE_INTERNAL has no conversion to UTF-8, and is refused later with a remedy. */
    const char *encoding = PQparameterStatus(pg->conn, "server_encoding");
    if (!encoding || strcmp(encoding, "MULE_INTERNAL") != 0)
        wanted[count++] = "client_encoding = 'UTF8'";
    /* The standby that a commit would wait for may be walcap itself. */
    wanted[count++] = "synchronous_commit = local";
    /* A source is made read-only for a cut-over, and walcap then has yet to save its state. */
    bool is_target = strcmp(pg->label, "target") == 0;
    if (!is_target)
        wanted[count++] = "default_transaction_read_only = off";
    WC_TRY(assign(pg, wanted, count, is_replication ? 1 : count, err));
    return is_target && !is_replication ? fence_pass(pg, err) : WC_OK;
}

enum wc_status
pg_wait_for_standbys(struct pg *pg, struct wc_error *err)
{
    /* The second statement keeps a later reload from turning it off. */
    return pg_query(pg,
                    "RESET synchronous_commit; SELECT set_config('synchronous_commit', coalesce("
                    "nullif(current_setting('synchronous_commit'), 'off'), 'local'), false)",
                    NULL, NULL, err);
}
