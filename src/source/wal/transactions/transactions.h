/* Holds what open transactions did until they end: in memory, and past a limit in a file. */
#ifndef WALCAP_SOURCE_WAL_TRANSACTIONS_TRANSACTIONS_H
#define WALCAP_SOURCE_WAL_TRANSACTIONS_TRANSACTIONS_H

#include "walfmt/buf.h"
#include "walfmt/xact.h"

enum item_kind {
    ITEM_INSERT,
    ITEM_MULTI_INSERT,
    ITEM_UPDATE,
    ITEM_DELETE,
    ITEM_CONFIRM,
    ITEM_TRUNCATE, /* first has the tables' OIDs */
    ITEM_MESSAGE,  /* first is the prefix, and second the content */
    ITEM_IMAGES,   /* whole pages were written to the file */
    ITEM_EMPTIED,
    ITEM_FOREIGN, /* an extension's own record changed the file; row_count is its resource manager
                   */
};

enum item_flag {
    ITEM_SPECULATIVE = 1,
    ITEM_ENDS_BATCH = 2,
    ITEM_OLD_IS_WHOLE = 4,
    ITEM_CASCADE = 8,
    ITEM_RESTART_IDENTITY = 16,
    ITEM_HEAP_ONLY = 32, /* an update that changed no column of any index */
    ITEM_LOGICAL = 64,   /* its new tuple was logged for logical decoding */
};

/*
 * Two runs of bytes follow it. A row's first is the new tuple or tuples. Its second is what was
 * logged of the old tuple, and then the old tuple from the page.
 */
struct item {
    uint64_t lsn;
    uint32_t tablespace;
    uint32_t filenode;
    uint32_t first_len;
    uint32_t second_len;
    uint32_t span; /* a message's, from lsn to its record's end; a row's logged old tuple's */
    uint16_t row_count;
    uint8_t kind;
    uint8_t flags;
};

static inline struct wc_bytes
item_first(const struct item *item)
{
    return (struct wc_bytes){(const uint8_t *)(item + 1), item->first_len};
}

static inline struct wc_bytes
item_second(const struct item *item)
{
    return (struct wc_bytes){(const uint8_t *)(item + 1) + item->first_len, item->second_len};
}

static inline size_t
item_size(const struct item *item)
{
    return wc_align(sizeof *item + item->first_len + item->second_len, _Alignof(struct item));
}

struct transactions;

/* Borrows spill_dir, which is made when it is first needed. */
struct transactions *transactions_new(int64_t memory_limit, const char *spill_dir);
void transactions_free(struct transactions *all);

/* xid, which may be a subtransaction's, wrote the record at lsn. */
void transactions_touch(struct transactions *all, uint32_t xid, uint64_t lsn);

/* The same, by a record that only wal_level=logical has. */
void transactions_mark_logical(struct transactions *all, uint32_t xid, uint64_t lsn);

/* Whether the transaction or a part of it has been marked so. */
bool transactions_is_logical(const struct transactions *all, const struct wf_xact *xact);

/* Sets the item's lengths itself. */
WC_MUST_CHECK enum wc_status transactions_add(struct transactions *all, uint32_t xid,
                                              const struct item *item, struct wc_bytes first,
                                              struct wc_bytes second, struct wc_error *err);

/* Starts reading a committed transaction. Returns the LSN of its first record, or 0 for none. */
uint64_t transactions_open(struct transactions *all, const struct wf_xact *xact);

/* Its next item in WAL order, lent until the next call; NULL after the last. */
WC_MUST_CHECK enum wc_status transactions_next(struct transactions *all, const struct item **item,
                                               struct wc_error *err);

/* Takes a commit, an abort, or a prepare, which keeps the transaction through restarts. */
void transactions_end(struct transactions *all, const struct wf_xact *xact);

/* A crash leaves no abort records: these give up what later records show to be gone. */
void transactions_discard_before(struct transactions *all, uint32_t xid);
void transactions_discard_unprepared(struct transactions *all);

/* The first record of the oldest open one; 0 when none is open. */
uint64_t transactions_oldest(const struct transactions *all);
size_t transactions_count(const struct transactions *all);

#endif
