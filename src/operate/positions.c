/* walcap position */
#include <inttypes.h>
#include <unistd.h>

#include "standing.h"
#include "walcap/log.h"
#include "walcap/operate.h"
#include "walcap/position.h"
#include "walcap/signals.h"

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
    report_cell(table, "%s ago%s", report_time(node->seconds_since_write).text,
                standing->stale ? " (stale)" : "");
}

static void
put_nodes(struct wc_buf *out, const struct site *site, uint64_t wal_end)
{
    const struct settings *settings = site->settings;
    struct report_table table = {0};
    if (settings->json)
        report_open(out, NULL, '[');
    else
        report_headings(&table, headings, ARRAY_LEN(headings));

    for (size_t i = 0; i < site->node_count; i++) {
        const struct node *node = &site->nodes[i];
        if (settings->node >= 0 && node->id != settings->node)
            continue;
        struct standing standing =
            standing_of(node, site_hosts(site, node) ? wal_end : 0, settings->stale_after_ms);
        if (settings->json)
            standing_put_json(out, NULL, &standing);
        else
            add_row(&table, &standing);
    }

    if (settings->json)
        report_close(out, ']');
    else
        report_put_table(out, &table);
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
show(struct site *site, const struct settings *settings, struct wc_error *err)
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

    struct wc_buf out = {0};
    if (settings->watch && !settings->json && isatty(STDOUT_FILENO))
        wc_buf_puts(&out, CLEAR_SCREEN);
    put_nodes(&out, site, wal_end);
    report_print(&out);
    return WC_OK;
}

enum wc_status
operate_position(const struct settings *settings, struct wc_error *err)
{
    struct site site = {0};
    enum wc_status status = show(&site, settings, err);
    if (status == WC_OK && site.node_count == 0) {
        site_fail_no_node(&site, err);
        log_info("%s", err->message);
    }

    while (status == WC_OK && settings->watch && !ferror(stdout) &&
           signals_sleep(settings->interval_ms)) {
        status = show(&site, settings, err);
        if (status == WC_RETRY) {
            log_warning("%s", err->message);
            site_close(&site);
            status = WC_OK;
        }
    }
    site_close(&site);
    return status;
}
