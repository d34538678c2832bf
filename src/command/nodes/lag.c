#include "lag.h"

#include "base/position.h"
#include "base/signals.h"

/* A running node writes its row within this time of a commit. That write makes this much WAL. */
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
    /* The stored delay is as old as the row, and a commit may have come at any time since. */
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
    json_open(out, key, '{');
    json_count(out, "node", node->id);
    json_text(out, "database", node->database);
    json_text(out, "slot", node->slot);
    json_text(out, "position",
              position_name(node->timeline, node->position, node->segment_size).text);
    json_text(out, "segment",
              segment_name(node->timeline, node->position, node->segment_size).text);
    json_count(out, "offset", (int64_t)(node->position % node->segment_size));
    json_lsn(out, "lsn", node->position);
    json_count(out, "timeline", node->timeline);
    json_lsn(out, "restart_lsn", node->restart);
    json_number(out, "delay", node->delay);
    json_number(out, "bytes_behind", lag->bytes_behind);
    json_number(out, "seconds_behind", lag->seconds_behind);
    json_text(out, "last_write", node->updated_at);
    json_number(out, "seconds_since_write", node->seconds_since_write);
    json_bool(out, "stale", lag->stale);
    if (lag->holder == HOLDER_UNKNOWN)
        json_null(out, "running");
    else
        json_bool(out, "running", lag->holder == HOLDER_PRESENT);
    if (lag->consistent_from != 0)
        json_bool(out, "consistent", lag->consistent_from <= node->position);
    json_close(out, '}');
}
