/* Keeps a connection's prepared statements, in the order of their last use. */
#include <stdlib.h>
#include <uthash.h>

#include "internal.h"

struct statement {
    UT_hash_handle hh;
    void *handle;
    uint8_t sql[];
};

void *
statements_find(struct db *db, struct wc_bytes sql)
{
    struct statement *found;
    HASH_FIND(hh, db->statements, sql.ptr, sql.len, found);
    if (!found)
        return NULL;
    if (found->hh.next) {
        HASH_DEL(db->statements, found);
        HASH_ADD_KEYPTR(hh, db->statements, found->sql, sql.len, found);
    }
    return found->handle;
}

void
statements_add(struct db *db, struct wc_bytes sql, void *handle)
{
    struct statement *added = wc_alloc(sizeof *added + sql.len);
    added->handle = handle;
    memcpy(added->sql, sql.ptr, sql.len);
    HASH_ADD_KEYPTR(hh, db->statements, added->sql, sql.len, added);
}

void
statements_trim(struct db *db, size_t keep)
{
    struct statement *oldest, *next;
    HASH_ITER (hh, db->statements, oldest, next) {
        if (HASH_COUNT(db->statements) <= keep)
            break;
        HASH_DEL(db->statements, oldest);
        db->driver->free_statement(db, oldest->handle);
        free(oldest);
    }
}
