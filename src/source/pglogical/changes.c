/*
 * walcap slot changes. Only the SQL functions tell the xid of any plugin's line. Each round peeks,
 * prints, and then takes the same lines, so a line is never confirmed before it is written.
 */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/log.h"
#include "base/position.h"
#include "base/signals.h"
#include "logical.h"
#include "postgres/slot.h"

enum { PAUSE_MS = 100, SLOT_PARAM = 0, LSN_PARAM, MOST_PARAM, FIXED_PARAMS };

struct reading {
    const struct settings *settings;
    struct pg source;
    struct server server;
    char slot[SLOT_NAME_SIZE];
    struct string_list options; /* names and values in turn */
    uint64_t until;
    int64_t printed;
};

static enum wc_status
check_flags(const struct settings *settings, struct wc_error *err)
{
    const struct logical_settings *logical = &settings->logical;
    if (!settings->slot && !logical->temporary)
        return wc_fail(err, WC_USAGE, "name the slot with --slot NAME, or pass --temporary");
    if (!logical->temporary && (settings_origin(settings, "plugin") == FROM_FLAG ||
                                settings_origin(settings, "two-phase") == FROM_FLAG))
        return wc_fail(err, WC_USAGE,
                       "a slot keeps what it was made with, so --plugin and --two-phase need "
                       "--temporary");
    if (settings->peek && (logical->follow || logical->temporary))
        return wc_fail(
            err, WC_USAGE,
            "--peek cannot follow, as the slot would not move; to watch without touching "
            "a slot, pass --temporary alone");
    return WC_OK;
}

static void
split_options(struct reading *reading)
{
    const struct string_list *given = &reading->settings->logical.plugin_options;
    for (size_t i = 0; i < given->count; i++) {
        const char *equals = strchrnul(given->items[i], '=');
        char *name = wc_format("%.*s", (int)(equals - given->items[i]), given->items[i]);
        string_list_add(&reading->options, name);
        string_list_add(&reading->options, *equals ? equals + 1 : "on");
        free(name);
    }
}

/* most is 0 for no limit. */
static enum wc_status
send_call(struct reading *reading, bool takes, uint64_t upto, int64_t most, struct wc_error *err)
{
    size_t count = FIXED_PARAMS + reading->options.count;
    const char **params = wc_alloc(count * sizeof *params);
    struct position_text lsn = lsn_name(upto);
    char most_text[24];
    snprintf(most_text, sizeof most_text, "%" PRId64, WC_MIN(most, INT32_MAX));
    params[SLOT_PARAM] = reading->slot;
    params[LSN_PARAM] = lsn.text;
    params[MOST_PARAM] = most > 0 ? most_text : NULL;

    struct wc_buf sql = {0};
    wc_buf_printf(&sql, "SELECT %s FROM pg_logical_slot_%s_%schanges($1, $2, $3",
                  takes ? "count(*)" : "*", takes ? "get" : "peek",
                  reading->settings->logical.binary ? "binary_" : "");
    for (size_t i = FIXED_PARAMS; i < count; i++) {
        params[i] = reading->options.items[i - FIXED_PARAMS];
        wc_buf_printf(&sql, ", $%zu::text", i + 1);
    }
    wc_buf_putc(&sql, ')');
    PGconn *conn = reading->source.conn;
    bool sent = PQsendQueryParams(conn, wc_buf_text(&sql), (int)count, NULL, params, NULL, NULL, 0);
    wc_buf_free(&sql);
    free(params);
    return sent ? pg_flush(&reading->source, err) : pg_fail_lost(&reading->source, err);
}

static enum wc_status
explain(const struct reading *reading, const char *sqlstate, struct wc_error *err)
{
    wc_context(err, "cannot read slot %s", reading->slot);
    if (strcmp(sqlstate, "42704") == 0)
        return wc_remedy(err, "walcap slot list shows the slots, and walcap slot create --logical "
                              "makes one");
    if (strcmp(sqlstate, "0A000") == 0 && !reading->settings->logical.binary)
        return wc_remedy(err, "pass --binary, and the plugin's options with -o NAME=VALUE");
    if (strcmp(sqlstate, "55006") == 0)
        return wc_remedy(err, "stop what reads from it, or watch with --temporary");
    if (strcmp(sqlstate, "42501") == 0)
        return wc_remedy(err, "as a superuser, run: ALTER ROLE %s REPLICATION",
                         reading->server.role);
    return err->status;
}

static enum wc_status
print_result(struct reading *reading, const PGresult *result, struct wc_error *err)
{
    if (PQresultStatus(result) == PGRES_FATAL_ERROR) {
        const char *sqlstate = PQresultErrorField(result, PG_DIAG_SQLSTATE);
        if (!sqlstate)
            return pg_fail_lost(&reading->source, err);
        pg_fail_text(err, WC_FAILED, PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY));
        return explain(reading, sqlstate, err);
    }
    for (int row = 0; row < PQntuples(result); row++, reading->printed++)
        if (printf("%s\t%s\t%s\n", PQgetvalue(result, row, 0), PQgetvalue(result, row, 1),
                   PQgetvalue(result, row, 2)) < 0)
            break;
    bool ends = PQresultStatus(result) != PGRES_SINGLE_TUPLE;
    if (ferror(stdout) || (ends && (fflush(stdout) != 0 || (fsync(STDOUT_FILENO) != 0 &&
                                                            errno != EINVAL && errno != EROFS))))
        return wc_fail(err, WC_FAILED, "cannot write to stdout: %s; the slot has not moved",
                       strerror(errno));
    return WC_OK;
}

static enum wc_status
print_lines(struct reading *reading, struct wc_error *err)
{
    PGconn *conn = reading->source.conn;
    PQsetSingleRowMode(conn);
    for (;;) {
        while (PQisBusy(conn))
            WC_TRY(pg_await_input(&reading->source, err));
        PGresult *result = PQgetResult(conn);
        if (!result)
            return WC_OK;
        enum wc_status status = print_result(reading, result, err);
        PQclear(result);
        WC_TRY(status);
    }
}

static enum wc_status
read_round(struct reading *reading, uint64_t upto, struct wc_error *err)
{
    const struct settings *settings = reading->settings;
    int64_t earlier = reading->printed;
    int64_t most = settings->max_changes ? settings->max_changes - earlier : 0;
    /* The server decodes all of a call before it sends the first line. */
    reading->source.timeout_ms = INT32_MAX;
    WC_TRY(send_call(reading, false, upto, most, err));
    WC_TRY(print_lines(reading, err));
    if (settings->peek)
        return WC_OK;

    PGresult *row;
    WC_TRY(send_call(reading, true, upto, most, err));
    if (pg_finish(&reading->source, &row, err) != WC_OK)
        return explain(reading, reading->source.sqlstate, err);
    int64_t taken = pg_get_int(row, 0, 0);
    PQclear(row);
    reading->source.timeout_ms = settings->timeout_ms;
    if (taken != reading->printed - earlier)
        return wc_fail(err, WC_FAILED,
                       "printed %" PRId64 " lines, but slot %s gave up %" PRId64
                       ", so something else reads from it; give each reader a slot of its own",
                       reading->printed - earlier, reading->slot, taken);
    return WC_OK;
}

static const char *
flushed_sql(const struct server *server)
{
    int version = server->version->number;
    if (server->standby)
        return server_present_sql(server);
    if (version >= 100000)
        return "pg_current_wal_flush_lsn()";
    return version >= 90600 ? "pg_current_xlog_flush_location()" : "pg_current_xlog_location()";
}

static enum wc_status
read_rounds(struct reading *reading, struct wc_error *err)
{
    const struct settings *settings = reading->settings;
    for (uint64_t done = 0; done < reading->until;) {
        uint64_t flushed;
        WC_TRY(server_select_lsn(&reading->source, flushed_sql(&reading->server), &flushed, err));
        uint64_t upto = WC_MIN(flushed, reading->until);
        /* A second peek would repeat the first. */
        if (upto > done && (!settings->peek || upto == reading->until)) {
            WC_TRY(read_round(reading, upto, err));
            done = upto;
        }
        if ((settings->max_changes && reading->printed >= settings->max_changes) ||
            (done < reading->until && !signals_sleep(PAUSE_MS)))
            break;
    }
    return WC_OK;
}

static enum wc_status
read_slot(struct reading *reading, struct wc_error *err)
{
    const struct settings *settings = reading->settings;
    struct pg *source = &reading->source;
    bool follows = settings->logical.follow || settings->logical.temporary;
    WC_TRY(pg_connect(source, "source", settings->source, settings->timeout_ms, err));
    WC_TRY(server_describe(source, &reading->server, err));
    WC_TRY(logical_read_until(source, &reading->server,
                              settings->until || follows ? settings->until : "now", &reading->until,
                              err));
    if (settings->slot)
        snprintf(reading->slot, sizeof reading->slot, "%s", settings->slot);
    else
        snprintf(reading->slot, sizeof reading->slot, "walcap_temporary_%d",
                 PQbackendPID(source->conn));
    if (settings->logical.temporary) {
        WC_TRY(logical_slot_create(source, &reading->server, settings, reading->slot, err));
        log_info("following temporary slot %s", reading->slot);
    }
    /* A plugin prints names as this path shows them. */
    WC_TRY(pg_query(source, "SET search_path = pg_catalog, public", NULL, NULL, err));
    if (follows)
        signals_install(settings->grace_period_ms);
    WC_TRY(read_rounds(reading, err));
    return settings->logical.temporary ? slot_drop(source, reading->slot, err) : WC_OK;
}

enum wc_status
logical_print_changes(const struct settings *settings, struct wc_error *err)
{
    WC_TRY(check_flags(settings, err));
    struct reading reading = {.settings = settings};
    split_options(&reading);
    enum wc_status status = read_slot(&reading, err);
    string_list_free(&reading.options);
    pg_close(&reading.source);
    return status;
}
