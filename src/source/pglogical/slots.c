/* What the commands that use logical slots share. */
#include <stdlib.h>
#include <strings.h>

#include "base/position.h"
#include "logical.h"
#include "postgres/slot.h"

enum wc_status
logical_read_until(struct pg *source, const struct server *server, const char *text, uint64_t *lsn,
                   struct wc_error *err)
{
    *lsn = UINT64_MAX;
    if (!text || position_parse(text, server->segment_size, lsn))
        return WC_OK;
    if (strcasecmp(text, "now") != 0)
        return wc_fail(err, WC_USAGE,
                       "--until '%s' is not a position; give now, an LSN such as 0/16B3748, or "
                       "'SEGMENT, OFFSET'",
                       text);
    /* After a transaction with an xid the server flushes soon, and otherwise within 15 s. */
    char *selection =
        wc_format("%s%s", server_present_sql(server), server->standby ? "" : ", txid_current()");
    enum wc_status status = server_select_lsn(source, selection, lsn, err);
    free(selection);
    return status;
}

enum wc_status
logical_explain_creation(const struct pg *connection, const struct server *server, const char *name,
                         struct wc_error *err)
{
    const char *sqlstate = connection->sqlstate;
    wc_context(err, "cannot create slot \"%s\"", name);
    if (strcmp(sqlstate, "53400") == 0)
        return wc_remedy(err, "drop a slot that is not used (walcap slot list), or raise "
                              "max_replication_slots and restart the server");
    if (strcmp(sqlstate, "42501") == 0 && !server->may_replicate)
        return wc_remedy(err, "as a superuser, run: ALTER ROLE %s REPLICATION", server->role);
    if (strcmp(sqlstate, "58P01") == 0 || strcmp(sqlstate, "42501") == 0)
        return wc_remedy(err, "name a plugin that the server has and allows");
    if (strcmp(sqlstate, "42710") == 0)
        return wc_remedy(err, "choose another name, or run walcap slot drop --slot %s", name);
    return err->status;
}

enum wc_status
logical_slot_create(struct pg *source, const struct server *server, const struct settings *settings,
                    const char *name, struct wc_error *err)
{
    const struct logical_settings *wanted = &settings->logical;
    int version = server->version->number;
    WC_TRY(slot_check_name(name, err));
    WC_TRY(server_check_logical(server, err));
    if (wanted->two_phase && version < 140000)
        return wc_fail(err, WC_FAILED, "--two-phase needs PostgreSQL 14 or later; leave it out");
    if (wanted->temporary && version < 100000)
        return wc_fail(
            err, WC_FAILED,
            "--temporary needs PostgreSQL 10 or later; use walcap slot create --logical");

    char *sql = wc_format("SELECT pg_create_logical_replication_slot($1, $2%s%s)",
                          wanted->temporary ? ", temporary => true" : "",
                          wanted->two_phase ? ", twophase => true" : "");
    source->timeout_ms = INT32_MAX;
    enum wc_status status = pg_query(
        source, sql, PG_PARAMS(name, wanted->plugin ? wanted->plugin : "test_decoding"), NULL, err);
    source->timeout_ms = settings->timeout_ms;
    free(sql);
    return status == WC_OK ? WC_OK : logical_explain_creation(source, server, name, err);
}
