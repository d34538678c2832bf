/* walcap position */
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/log.h"
#include "base/position.h"
#include "base/signals.h"
#include "command/nodes/awaiting.h"
#include "command/nodes/lag.h"
#include "commands.h"

#define CLEAR_SCREEN "\033[H\033[J"

static const char *const headings[] = {"NODE",  "DATABASE",     "POSITION",    "LSN",
                                       "DELAY", "BYTES BEHIND", "TIME BEHIND", "LAST WRITE"};

static void
add_row(struct report_table *table, const struct lag *lag)
{
    const struct node *node = &lag->node;
    report_cell(table, "%" PRId64, node->id);
    report_cell(table, "%s", node->database);
    report_cell(table, "%s",
                position_name(node->timeline, node->position, node->segment_size).text);
    report_cell(table, "%s", lsn_name(node->position).text);
    report_cell(table, "%s", report_time(node->delay).text);
    report_cell(table, "%s", report_size(lag->bytes_behind).text);
    report_cell(table, "%s%s", lag->seconds_behind > node->delay ? "up to " : "",
                report_time(lag->seconds_behind).text);
    report_cell(table, "%s ago%s%s", report_time(node->seconds_since_write).text,
                lag->stale ? " (stale)" : "", lag->holder == HOLDER_ABSENT ? " (not running)" : "");
}

static void
put_copy_remark(struct wc_buf *out, const struct lag *lag)
{
    if (lag->consistent_from == UINT64_MAX)
        report_line(out, "node %" PRId64 ": the copy is unfinished", lag->node.id);
    else if (lag->consistent_from > lag->node.position)
        report_line(out, "node %" PRId64 ": the copied tables are of one moment only from %s on",
                    lag->node.id, lsn_name(lag->consistent_from).text);
}

struct lags {
    struct lag *items;
    size_t count;
};

static void
print_lags(const struct lags *lags, const struct settings *settings)
{
    struct wc_buf out = {0};
    if (settings->json) {
        json_open(&out, NULL, '[');
        for (size_t i = 0; i < lags->count; i++)
            lag_put_json(&out, NULL, &lags->items[i]);
        json_close(&out, ']');
    } else {
        struct report_table table;
        report_headings(&table, headings, ARRAY_LEN(headings));
        for (size_t i = 0; i < lags->count; i++)
            add_row(&table, &lags->items[i]);
        if (settings->watch && isatty(STDOUT_FILENO))
            wc_buf_puts(&out, CLEAR_SCREEN);
        report_put_table(&out, &table);
        for (size_t i = 0; i < lags->count; i++)
            put_copy_remark(&out, &lags->items[i]);
    }
    report_print(&out);
}

/* With --state the positions can be shown while the source is down, which is when they matter. */
static enum wc_status
connect_connections(struct connections *connections, const struct settings *settings,
                    struct wc_error *err)
{
    connections_close(connections);
    enum wc_status status = connections_open(connections, settings, err);
    if (status == WC_OK || !settings->state)
        return status;
    log_warning("the bytes behind are unknown: %s", err->message);
    pg_close(&connections->source);
    return WC_OK;
}

static enum wc_status
add_lags(struct lags *out, struct connections *connections, const struct settings *settings,
         struct wc_error *err)
{
    uint64_t wal_end = 0;
    if (!connections->source.conn)
        WC_TRY(connect_connections(connections, settings, err));
    WC_TRY(connections_read_nodes(connections, err));
    if (settings->node >= 0 && !connections_node(connections, settings->node))
        return connections_fail_no_node(connections, err);
    if (connections->source.conn) {
        /* A standby may have been promoted since the last look. */
        WC_TRY(server_describe(&connections->source, &connections->server, err));
        WC_TRY(connections_wal_end(connections, &wal_end, err));
    }

    for (const struct node *node = connections->nodes;
         node < connections->nodes + connections->node_count; node++) {
        if (settings->node >= 0 && node->id != settings->node)
            continue;
        out->items = wc_realloc(out->items, (out->count + 1) * sizeof *out->items);
        struct lag *lag = &out->items[out->count++];
        *lag = lag_of(node, connections_hosts(connections, node) ? wal_end : 0,
                      settings->stale_after_ms);
        if (connections->source.conn && connections_hosts(connections, node)) {
            bool held;
            WC_TRY(lag_find_holder(connections, node, &held, err));
            lag_set_holder(lag, held);
        }
        struct pg *state;
        WC_TRY(connections_state(connections, &state, err));
        WC_TRY(state_read_consistent(state, node->id, &lag->consistent_from, err));
    }
    return WC_OK;
}

/* Shows the nodes that can be read. err has the last failure; any before it is logged. */
static enum wc_status
show(struct connections *all_connections, const struct settings *settings, struct wc_error *err)
{
    size_t count = 0;
    const struct settings *each = settings_each(settings, &count);
    struct lags lags = {0};
    enum wc_status status = WC_OK;

    for (size_t i = 0; i < count; i++) {
        struct wc_error failure;
        if (add_lags(&lags, &all_connections[i], &each[i], &failure) == WC_OK)
            continue;
        connections_close(&all_connections[i]);
        if (status != WC_OK)
            log_error("%s", err->message);
        *err = failure;
        status = each == settings ? err->status : wc_context(err, "node %" PRId64, each[i].node);
    }
    if (status == WC_OK || lags.count > 0)
        print_lags(&lags, settings);
    free(lags.items);
    return status;
}

enum wc_status
command_position(const struct settings *settings, struct wc_error *err)
{
    if (settings->watch)
        signals_install(settings->grace_period_ms);
    if (!settings->wait && settings_origin(settings, "wait-timeout") == FROM_FLAG)
        return wc_fail(err, WC_USAGE, "--wait-timeout limits --wait; give that too");
    size_t count = WC_MAX(settings->section_count, 1);
    struct connections *all_connections = wc_alloc(count * sizeof *all_connections);
    enum wc_status status = settings->wait ? await_nodes(settings, err) : WC_OK;
    if (status == WC_OK)
        status = show(all_connections, settings, err);
    if (status == WC_OK && all_connections->node_count == 0) {
        connections_fail_no_node(all_connections, err);
        log_info("%s", err->message);
    }

    /* A watch outlasts a server's restart. */
    while (settings->watch && (status == WC_OK || status == WC_RETRY) && !ferror(stdout)) {
        if (status == WC_RETRY)
            log_warning("%s", err->message);
        status = WC_OK;
        if (!signals_sleep(settings->interval_ms))
            break;
        status = show(all_connections, settings, err);
    }
    for (size_t i = 0; i < count; i++)
        connections_close(&all_connections[i]);
    free(all_connections);
    return status;
}
