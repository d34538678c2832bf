/* How committed changes travel in a batch: as they were in the WAL, for the workers to split. */
#ifndef WALCAP_SOURCE_WAL_CHANGES_PACKED_H
#define WALCAP_SOURCE_WAL_CHANGES_PACKED_H

#include "walcap/change.h"

/* Gives no change: it names the transaction that the entries after it belong to. */
enum { PACKED_CONTEXT = CHANGE_CASCADED + 1 };

/* Gives no change: its old tuple is the judged_row of the next entry. */
enum { PACKED_JUDGED = PACKED_CONTEXT + 1 };

/* A flag besides a change's: the old tuple is whole, and only its key is to be given. */
enum { PACKED_ONLY_KEY = CHANGE_PARTIAL << 1 };

/*
 * first and second follow it:
 *   begin, context     struct packed_context
 *   a row, judged      the new tuple, the old one, and then its TOASTed values
 *   truncate, schema   pointers to shapes
 *   message            the prefix, the content
 */
struct packed {
    uint64_t size; /* up to the next entry */
    const struct shape *shape;
    uint64_t lsn;
    uint32_t first_len;
    uint32_t second_len;
    uint32_t toast_count;
    uint8_t op;
    uint16_t flags;
};

struct packed_context {
    struct transaction transaction;
    uint64_t seq; /* of the last change before */
};

/* Its joined chunks follow it, unaligned. */
struct packed_toast {
    uint32_t value_oid;
    uint32_t len;
};

#endif
