/* Holds pages by their numbers: in memory, and past a limit in a file. None outlasts the process.
 */
#ifndef WALCAP_SOURCE_WAL_PAGES_STORE_H
#define WALCAP_SOURCE_WAL_PAGES_STORE_H

#include "heap_page.h"

struct page_store;

/* Borrows spill_dir, which is made when it is first needed, and committed. */
struct page_store *page_store_new(size_t memory_limit, const char *spill_dir,
                                  const struct recent_xids *committed);
void page_store_free(struct page_store *store);

/*
 * The page with that key, which is never 0, for the record at lsn to change. It is empty if it is
 * new, or with afresh. Otherwise it has the tuple at needed_offset, if that is known, and perhaps
 * no other. It is lent until the next call of another function.
 */
WC_MUST_CHECK enum wc_status page_store_open(struct page_store *store, uint64_t key, uint64_t lsn,
                                             bool afresh, uint16_t needed_offset,
                                             struct heap_page **out, struct wc_error *err);

/* After the pages that were opened have been changed: gets back under the memory limit. */
WC_MUST_CHECK enum wc_status page_store_settle(struct page_store *store, struct wc_error *err);

/* Drops the pages that were last changed before lsn. */
void page_store_trim(struct page_store *store, uint64_t lsn);

#endif
