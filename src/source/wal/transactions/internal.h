#ifndef WALCAP_SOURCE_WAL_TRANSACTIONS_INTERNAL_H
#define WALCAP_SOURCE_WAL_TRANSACTIONS_INTERNAL_H

#include <stdlib.h>

/* Keys are xids, which count up, so they need no scrambling. */
#define HASH_FUNCTION(key, len, hash) ((hash) = wc_load_u32(key))
#include <uthash.h>

#include "base/spill.h"
#include "transactions.h"

/* A run of whole items in the spill file. */
struct extent {
    uint64_t offset;
    uint64_t len;
};

/* What one xid wrote: the extents first, then the items in memory. */
struct part {
    uint32_t xid;
    bool prepared;
    bool is_logical;
    uint64_t first_lsn;
    struct wc_buf items;
    struct extent *extents;
    size_t extent_count;
    struct part *next_spare;
    UT_hash_handle hh;
};

struct spill {
    struct spill_file file;
    uint64_t live; /* bytes that a part still needs */
};

/* Borrows dir. */
struct spill spill_make(const char *dir);

/* Moves the part's items to the file, and frees their memory. */
WC_MUST_CHECK enum wc_status spill_write(struct spill *spill, struct part *part,
                                         struct wc_error *err);

/* Frees the part's extents. The file is closed with the last one. */
void spill_release(struct spill *spill, struct part *part);

struct cursor {
    uint64_t lsn; /* no later than its next item's */
    const struct part *part;
    struct wc_bytes ready; /* items at hand, of which the last may be cut short */
    struct wc_buf buffer;
    size_t extent;
    uint64_t extent_done;
};

/* Reads several parts as one, by LSN. */
struct merge {
    struct cursor *heap;
    size_t count;
    size_t cap;
    size_t lent; /* the size of the item last lent from the first cursor */
};

void merge_reset(struct merge *merge);
void merge_add(struct merge *merge, const struct part *part);
WC_MUST_CHECK enum wc_status merge_next(struct merge *merge, const struct spill_file *file,
                                        const struct item **item, struct wc_error *err);

#endif
