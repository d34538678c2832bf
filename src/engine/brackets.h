/*
 * Takes the begin and commit of a transaction out of the output, where --where has left nothing
 * between them. A worker does that within its batch. A begin that ends a batch is held back by
 * whoever writes them in order, so the output is the same wherever batches end.
 */
#ifndef WALCAP_ENGINE_BRACKETS_H
#define WALCAP_ENGINE_BRACKETS_H

#include "format/format.h"

/* What a batch's output has of the transaction that began before it. */
enum batch_lead {
    LEAD_NOTHING, /* and that goes on after it */
    LEAD_CHANGES,
    LEAD_END, /* only its commit, if that */
};

/* Of one batch. Zero it. */
struct brackets {
    enum batch_lead lead;
    size_t end_len;       /* of that commit */
    bool ends_with_begin; /* nothing has followed the last one */
    size_t begin_at;
};

/* A SQL target moves its position by each commit, and a broker is sent none. */
bool brackets_are_dropped(const struct format_choice *choice);

/* After each change, whose output is that from start on. */
void brackets_note(struct brackets *brackets, const struct change *change, struct wc_buf *output,
                   size_t start);

/*
 * For each batch in order. *held is the caller's, and starts empty. If the lead is LEAD_CHANGES,
 * the caller has written it before.
 */
void brackets_hold(const struct brackets *brackets, struct wc_buf *output, struct wc_buf *held);

#endif
