/* Rows with their place in the order of applying: packed in buffers, and handed to the feed. */
#include "intake.h"

void
placed_put(struct wc_buf *rows, const struct placed *row)
{
    const char *table = row->mutation.table;
    field_put(rows, (struct wc_bytes){(const uint8_t *)row->place, strlen(row->place) + 1});
    field_put(rows, (struct wc_bytes){(const uint8_t *)table, strlen(table) + 1});
    field_put(rows, row->mutation.key);
    field_put(rows, row->mutation.after);
}

struct placed
placed_take(struct fields *rows)
{
    struct placed row;
    row.place = (const char *)field_take(rows).ptr;
    row.mutation.table = (const char *)field_take(rows).ptr;
    row.mutation.key = field_take(rows);
    row.mutation.after = field_take(rows);
    return row;
}

void
changefeed_begin(struct changefeed *changefeed, struct stamp stamp)
{
    struct transaction transaction = stamp_transaction(stamp);
    transaction.lsn += transaction.lsn == changefeed->lsn;
    changefeed->lsn = transaction.lsn;
    feed_begin(changefeed->feed, transaction);
}

enum wc_status
changefeed_hand_over(struct changefeed *changefeed, const struct placed *row, struct wc_error *err)
{
    const struct change *change;
    if (tables_bind(changefeed->tables, &row->mutation, &change, err) == WC_OK)
        return change ? feed_change(changefeed->feed, change, err) : WC_OK;
    /* The row fitted its table when it was received, so this is not the sender's fault. */
    if (err->status == WC_CORRUPT)
        err->status = WC_FAILED;
    return wc_context(err, "the row with key %.*s at %.*s", EXCERPT(row->mutation.key), STAMP_LEN,
                      row->place);
}
