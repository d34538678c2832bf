#include "standing.h"

#include "walcap/position.h"

struct standing
standing_of(const struct node *node, uint64_t wal_end, int64_t stale_after_ms)
{
    struct standing standing = {
        .node = *node,
        .stale = stale_after_ms > 0 && node->seconds_since_write * 1000 > (double)stale_after_ms,
        .bytes_behind = wal_end ? site_bytes_between(node->position, wal_end) : NAN,
        .seconds_behind = node->delay,
    };
    /* The stored delay stopped with the node, and a commit may have come at any time since. */
    if (standing.stale && standing.bytes_behind != 0)
        standing.seconds_behind += node->seconds_since_write;
    return standing;
}

void
standing_put_json(struct wc_buf *out, const char *key, const struct standing *standing)
{
    const struct node *node = &standing->node;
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
    report_number(out, "bytes_behind", standing->bytes_behind);
    report_number(out, "seconds_behind", standing->seconds_behind);
    report_text(out, "last_write", node->updated_at);
    report_number(out, "seconds_since_write", node->seconds_since_write);
    report_bool(out, "stale", standing->stale);
    if (standing->consistent_from != 0)
        report_bool(out, "consistent", standing->consistent_from <= node->position);
    report_close(out, '}');
}
