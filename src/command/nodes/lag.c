#include "lag.h"

#include "base/position.h"
#include "base/signals.h"

/* A node at work writes its row within this time of a commit, and the row is this much WAL. */
enum { ROW_DUE_SECONDS = 3, OWN_WAL_BYTES = 64 << 10 };
enum { SECOND_LOOKS = 3, SECOND_LOOK_MS = 30 };

struct lag
lag_of(const struct node *node, uint64_t wal_end, int64_t stale_after_ms)
{
    struct lag lag = {
        .node = *node,
        .stale = stale_after_ms > 0 && node->seconds_since_write * 1000 > (double)stale_after_ms,
        .bytes_behind = wal_end ? connections_bytes_between(node->position, wal_end) : NAN,
        .seconds_behind = node->delay,
    };
    /* The stored delay stopped with the node, and a commit may have come at any time since. */
    if (lag.stale && lag.bytes_behind != 0)
        lag.seconds_behind += node->seconds_since_write;
    return lag;
}

void
lag_set_holder(struct lag *lag, bool held)
{
    const struct node *node = &lag->node;
    lag->holder = held ? HOLDER_PRESENT : HOLDER_ABSENT;
    if (node->seconds_since_write > ROW_DUE_SECONDS &&
        lag->bytes_behind > (held ? OWN_WAL_BYTES : 0))
        lag->seconds_behind = node->delay + node->seconds_since_write;
}

enum wc_status
lag_find_holder(struct connections *connections, const struct node *node, bool *held,
                struct wc_error *err)
{
    struct slot slot = {0};
    for (int looks = 0;; looks++) {
        enum wc_status status =
            slot_read(&connections->source, &connections->server, node->slot, &slot, err);
        *held = status == WC_OK && slot.active_pid != 0;
        if (status != WC_OK || *held || looks == SECOND_LOOKS)
            return status == WC_MISSING ? WC_OK : status;
        signals_sleep(SECOND_LOOK_MS);
    }
}

void
lag_put_json(struct wc_buf *out, const char *key, const struct lag *lag)
{
    const struct node *node = &lag->node;
    report_open(out, key, '{');
    report_integer(out, "node", node->id);
    report_text(out, "database", node->database);
    report_text(out, "slot", node->slot);
    report_text(out, "position",
                position_name(node->timeline, node->position, node->segment_size).text);
    report_text(out, "segment",
                segment_name(node->timeline, node->position, node->segment_size).text);
    report_integer(out, "offset", (int64_t)(node->position % node->segment_size));
    report_lsn(out, "lsn", node->position);
    report_integer(out, "timeline", node->timeline);
    report_lsn(out, "restart_lsn", node->restart);
    report_number(out, "delay", node->delay);
    report_number(out, "bytes_behind", lag->bytes_behind);
    report_number(out, "seconds_behind", lag->seconds_behind);
    report_text(out, "last_write", node->updated_at);
    report_number(out, "seconds_since_write", node->seconds_since_write);
    report_bool(out, "stale", lag->stale);
    if (lag->holder == HOLDER_UNKNOWN)
        report_null(out, "running");
    else
        report_bool(out, "running", lag->holder == HOLDER_PRESENT);
    if (lag->consistent_from != 0)
        report_bool(out, "consistent", lag->consistent_from <= node->position);
    report_close(out, '}');
}
