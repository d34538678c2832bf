/* A run's status in Prometheus's text format. */
#include <inttypes.h>

#include "base/clock.h"
#include "base/printable.h"
#include "metrics.h"

/* The two are read at different moments, so the later may seem the smaller. */
static uint64_t
distance(uint64_t from, uint64_t to)
{
    return to > from ? to - from : 0;
}

/* A position of 0 is not known yet. */
static uint64_t
bytes_after(uint64_t lsn, const struct status *status)
{
    return lsn ? distance(lsn, status->source_lsn) : 0;
}

uint64_t
metrics_lag_bytes(const struct status *status)
{
    return bytes_after(status->read_lsn, status);
}

static uint64_t
undelivered(const struct status *status)
{
    uint64_t read = status->changes_read;
    return distance(status->changes_delivered + status->changes_filtered, read) +
           status->changes_unapplied;
}

static uint64_t
delivered(const struct status *status)
{
    return status->applying ? status->changes_applied : status->changes_delivered;
}

const char *
metrics_health_problem(const struct settings *settings, const struct status *status)
{
    if (!status->connected)
        return "not connected to the source";
    bool behind = metrics_lag_bytes(status) > 0 || undelivered(status) > 0;
    if (behind && clock_ms() - status->active_ms > settings->stuck_after_ms)
        return "stuck: there is work, and none was done within --stuck-after";
    return NULL;
}

static void
put_header(struct wc_buf *out, const char *name, const char *help)
{
    const char *suffix = strrchr(name, '_');
    wc_buf_printf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name,
                  strcmp(suffix, "_total") == 0 ? "counter" : "gauge");
}

static void
put_label(struct wc_buf *out, const char *name, const char *value)
{
    struct wc_buf valid = {0};
    printable_put_utf8(&valid, value);
    wc_buf_printf(out, "%s=\"", name);
    for (const char *at = wc_buf_text(&valid); *at; at++) {
        if (strchr("\\\"\n", *at))
            wc_buf_putc(out, '\\');
        wc_buf_put(out, *at == '\n' ? "n" : at, 1);
    }
    wc_buf_puts(out, "\",");
    wc_buf_free(&valid);
}

static void
put_changes(struct wc_buf *out, const struct status *status)
{
    static const char *const ops[COUNTED_OPS] = {"insert", "update", "delete", "truncate"};
    put_header(out, "walcap_changes_total", "Committed changes captured, by table and operation.");
    for (const struct table_counts *table = status->tables; table; table = table->next) {
        for (int op = 0; op < COUNTED_OPS; op++) {
            wc_buf_puts(out, "walcap_changes_total{");
            put_label(out, "schema", table->schema);
            put_label(out, "table", table->name);
            wc_buf_printf(out, "op=\"%s\"} %" PRIu64 "\n", ops[op], (uint64_t)table->changes[op]);
        }
    }
}

struct figure {
    const char *name;
    const char *runbook_name;
    const char *help;
    double value;
};

static void
put_figures(struct wc_buf *out, const struct figure *figures, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const char *const names[] = {figures[i].name, figures[i].runbook_name, NULL};
        for (const char *const *name = names; *name; name++) {
            put_header(out, *name, figures[i].help);
            wc_buf_printf(out, "%s %.16g\n", *name, figures[i].value);
        }
    }
}

static void
put_apply_figures(struct wc_buf *out, const struct status *status)
{
    const struct figure figures[] = {
        {"walcap_batches_total", NULL, "Batches that the target has committed.",
         (double)status->batches},
        {"walcap_batches_side_by_side_total", NULL,
         "Batches that were written while an earlier one was open.",
         (double)status->batches_side_by_side},
        {"walcap_batches_replayed_total", NULL,
         "Batches that failed folded, and were written again in the source's order.",
         (double)status->batches_replayed},
        {"walcap_target_retries_total", NULL, "Times that a batch was tried again after a wait.",
         (double)status->target_retries},
        {"walcap_target_connections", NULL, "Open connections that apply changes.",
         (double)status->target_connections},
        {"walcap_dlq_added_total", NULL, "Changes put in the dead-letter queue.",
         (double)status->dlq_added},
        {"walcap_dlq_changes", NULL, "This node's changes in that queue, as of the last batch.",
         (double)status->dlq_rows},
    };
    put_figures(out, figures, ARRAY_LEN(figures));
}

static void
put_copy_figures(struct wc_buf *out, const struct status *status)
{
    const struct figure figures[] = {
        {"walcap_copy_rows_total", NULL, "Rows that the copy has written.",
         (double)status->copy_rows},
        {"walcap_copy_tables_left", NULL, "Tables that the copy has yet to finish.",
         (double)distance(status->copy_tables, status->copy_tables_expected)},
    };
    put_figures(out, figures, ARRAY_LEN(figures));
}

void
metrics_put(struct wc_buf *out, const struct settings *settings, const struct status *status)
{
    const struct figure figures[] = {
        {"walcap_healthy", NULL, "1 while /healthz succeeds.",
         !metrics_health_problem(settings, status)},
        {"walcap_connected", NULL, "1 while streaming from the source.", status->connected},
        {"walcap_lag_bytes", NULL, "WAL that the source has flushed and walcap has not read.",
         (double)metrics_lag_bytes(status)},
        {"walcap_lag_seconds", "replicator_lag_seconds",
         "Age of the oldest commit not yet delivered; 0 when caught up.", status_delay(status)},
        {"walcap_retained_wal_bytes", NULL, "WAL that the source keeps for this node.",
         (double)bytes_after(status->restart_lsn, status)},
        {"walcap_position_bytes", NULL, "The LSN in bus_push_capture, as a number.",
         (double)status->saved_lsn},
        {"walcap_changes_delivered_total", "replicator_mutations_applied_total",
         "Changes written to the destination.", (double)delivered(status)},
        {"walcap_changes_undelivered", "replicator_mutations_unapplied",
         "Committed changes read and not yet written.", (double)undelivered(status)},
        {"walcap_changes_filtered_total", NULL, "Changes that --where has left out.",
         (double)status->changes_filtered},
        {"walcap_open_transactions", NULL, "Transactions whose end has not been read.",
         (double)status->open_transactions},
        {"walcap_retries_total", NULL, "Times that walcap connected again.",
         (double)status->retries},
        {"walcap_errors_total", NULL, "Failures, whether retried or not.", (double)status->errors},
    };

    put_header(out, "walcap_info", "Always 1; the labels name the node and the version.");
    wc_buf_printf(out, "walcap_info{node=\"%" PRId64 "\",version=\"" WALCAP_VERSION "\"} 1\n",
                  (int64_t)status->node);
    put_figures(out, figures, ARRAY_LEN(figures));
    if (status->applying)
        put_apply_figures(out, status);
    if (status->copy_tables_expected > 0)
        put_copy_figures(out, status);
    put_changes(out, status);
}
