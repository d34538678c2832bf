/* walcap position */
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "command/nodes/awaiting.h"
#include "command/nodes/lag.h"
#include "base/log.h"
#include "operate.h"
#include "base/position.h"
#include "base/signals.h"

#define CLEAR_SCREEN "\033[H\033[J"

static const char *const headings[] = {"NODE",  "DATABASE",     "POSITION",    "LSN",
                                       "DELAY", "BYTES BEHIND", "TIME BEHIND", "LAST WRITE"};

static void
add_row(struct report_table *table, const struct standing *standing)
{
    const struct node *node = &standing->node;
    report_cell(table, "%" PRId64, node->id);
    report_cell(table, "%s", node->database);
    report_cell(table, "%s",
                position_name(node->timeline, node->position, node->segment_size).text);
    report_cell(table, "%s", lsn_name(node->position).text);
    report_cell(table, "%s", report_time(node->delay).text);
    report_cell(table, "%s", report_size(standing->bytes_behind).text);
    report_cell(table, "%s%s", standing->seconds_behind > node->delay ? "up to " : "",
                report_time(standing->seconds_behind).text);
    report_cell(table, "%s ago%s%s", report_time(node->seconds_since_write).text,
                standing->stale ? " (stale)" : "",
                standing->holder == HOLDER_ABSENT ? " (not running)" : "");
}

static void
put_copy_remark(struct wc_buf *out, const struct standing *standing)
{
    if (standing->consistent_from == UINT64_MAX)
        report_line(out, "node %" PRId64 ": the copy is unfinished", standing->node.id);
    else if (standing->consistent_from > standing->node.position)
        report_line(out, "node %" PRId64 ": the copied tables are of one moment only from %s on",
                    standing->node.id, lsn_name(standing->consistent_from).text);
}

struct standings {
    struct standing *items;
    size_t count;
};

static void
print_standings(const struct standings *standings, const struct settings *settings)
{
    struct wc_buf out = {0};
    if (settings->json) {
        report_open(&out, NULL, '[');
        for (size_t i = 0; i < standings->count; i++)
            standing_put_json(&out, NULL, &standings->items[i]);
        report_close(&out, ']');
    } else {
        struct report_table table;
        report_headings(&table, headings, ARRAY_LEN(headings));
        for (size_t i = 0; i < standings->count; i++)
            add_row(&table, &standings->items[i]);
        if (settings->watch && isatty(STDOUT_FILENO))
            wc_buf_puts(&out, CLEAR_SCREEN);
        report_put_table(&out, &table);
        for (size_t i = 0; i < standings->count; i++)
            put_copy_remark(&out, &standings->items[i]);
    }
    report_print(&out);
}

/* With --state the positions can be shown while the source is down, which is when they matter. */
static enum wc_status
connect_site(struct site *site, const struct settings *settings, struct wc_error *err)
{
    site_close(site);
    enum wc_status status = site_open(site, settings, err);
    if (status == WC_OK || !settings->state)
        return status;
    log_warning("the bytes behind are unknown: %s", err->message);
    pg_close(&site->source);
    return WC_OK;
}

static enum wc_status
add_standings(struct standings *out, struct site *site, const struct settings *settings,
              struct wc_error *err)
{
    uint64_t wal_end = 0;
    if (!site->source.conn)
        WC_TRY(connect_site(site, settings, err));
    WC_TRY(site_read_nodes(site, err));
    if (settings->node >= 0 && !site_node(site, settings->node))
        return site_fail_no_node(site, err);
    if (site->source.conn) {
        /* A standby may have been promoted since the last look. */
        WC_TRY(server_describe(&site->source, &site->server, err));
        WC_TRY(site_wal_end(site, &wal_end, err));
    }

    for (const struct node *node = site->nodes; node < site->nodes + site->node_count; node++) {
        if (settings->node >= 0 && node->id != settings->node)
            continue;
        out->items = wc_realloc(out->items, (out->count + 1) * sizeof *out->items);
        struct standing *standing = &out->items[out->count++];
        *standing =
            standing_of(node, site_hosts(site, node) ? wal_end : 0, settings->stale_after_ms);
        if (site->source.conn && site_hosts(site, node)) {
            bool held;
            WC_TRY(standing_find_holder(site, node, &held, err));
            standing_set_holder(standing, held);
        }
        struct pg *state;
        WC_TRY(site_state(site, &state, err));
        WC_TRY(state_read_consistent(state, node->id, &standing->consistent_from, err));
    }
    return WC_OK;
}

/* Shows the nodes that can be read. err has the last failure; any before it is logged. */
static enum wc_status
show(struct site *sites, const struct settings *settings, struct wc_error *err)
{
    size_t count = 0;
    const struct settings *each = settings_each(settings, &count);
    struct standings standings = {0};
    enum wc_status status = WC_OK;

    for (size_t i = 0; i < count; i++) {
        struct wc_error failure;
        if (add_standings(&standings, &sites[i], &each[i], &failure) == WC_OK)
            continue;
        site_close(&sites[i]);
        if (status != WC_OK)
            log_error("%s", err->message);
        *err = failure;
        status = each == settings ? err->status : wc_context(err, "node %" PRId64, each[i].node);
    }
    if (status == WC_OK || standings.count > 0)
        print_standings(&standings, settings);
    free(standings.items);
    return status;
}

enum wc_status
operate_position(const struct settings *settings, struct wc_error *err)
{
    if (!settings->wait && settings_origin(settings, "wait-timeout") == FROM_FLAG)
        return wc_fail(err, WC_USAGE, "--wait-timeout limits --wait; give that too");
    size_t count = WC_MAX(settings->section_count, 1);
    struct site *sites = wc_alloc(count * sizeof *sites);
    enum wc_status status = settings->wait ? await_nodes(settings, err) : WC_OK;
    if (status == WC_OK)
        status = show(sites, settings, err);
    if (status == WC_OK && sites->node_count == 0) {
        site_fail_no_node(sites, err);
        log_info("%s", err->message);
    }

    /* A watch outlasts a server's restart. */
    while (settings->watch && (status == WC_OK || status == WC_RETRY) && !ferror(stdout)) {
        if (status == WC_RETRY)
            log_warning("%s", err->message);
        status = WC_OK;
        if (!signals_sleep(settings->interval_ms))
            break;
        status = show(sites, settings, err);
    }
    for (size_t i = 0; i < count; i++)
        site_close(&sites[i]);
    free(sites);
    return status;
}
