/*
 * Replays heap records on the pages of users' tables, to tell the rows that the records leave out.
 * After a checkpoint's redo position the first change of a page logs its image, so the WAL from
 * there on is enough. It must be fed the records in order, with none left out.
 */
#ifndef WALCAP_SOURCE_WAL_PAGES_TABLE_PAGES_H
#define WALCAP_SOURCE_WAL_PAGES_TABLE_PAGES_H

#include "postgres/shapes/shapes.h"
#include "walfmt/heap.h"
#include "walfmt/xact.h"

/* Which tables have their pages followed. */
enum page_scope {
    PAGES_OF_NONE,
    PAGES_OF_SOME, /* the captured ones whose changes carry no key, or too little for --where */
    PAGES_OF_ALL,
};

/* All is borrowed. */
struct table_pages_config {
    const struct catalog *catalog;
    struct shapes *shapes;
    size_t memory_limit;
    const char *spill_dir;
};

struct table_pages;

struct table_pages *table_pages_new(const struct table_pages_config *config);

/* Safe on NULL. */
void table_pages_free(struct table_pages *pages);

/* For the records from now on. */
void table_pages_set_scope(struct table_pages *pages, enum page_scope scope);

/* A record's rows, lent until the next record. Each is empty if it has none, or that is unknown. */
struct page_rows {
    struct wc_bytes new_tuple; /* of a multi-insert: all rows, as wf_heap_next_row reads them */
    struct wc_bytes old_tuple;
    bool lacks_old; /* its page is followed, and yet the old row is unknown */
};

/* heap is NULL for a record of another resource manager. */
WC_MUST_CHECK enum wc_status table_pages_feed(struct table_pages *pages,
                                              const struct wf_record *record,
                                              const struct wf_heap *heap, struct page_rows *out,
                                              struct wc_error *err);

void table_pages_commit(struct table_pages *pages, const struct wf_xact *xact);

/* Forgets the pages that were last changed before lsn. */
void table_pages_trim(struct table_pages *pages, uint64_t lsn);

#endif
