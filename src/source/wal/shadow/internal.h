#ifndef WALCAP_SOURCE_WAL_SHADOW_INTERNAL_H
#define WALCAP_SOURCE_WAL_SHADOW_INTERNAL_H

#include <uthash.h>

#include "postgres/catalog/internal.h"
#include "shadow.h"

/* A file of a catalog. Its tablespace is the database's, which can change. */
struct file {
    uint32_t database; /* 0 for a shared catalog */
    uint32_t number;
    uint32_t catalog;
    uint32_t maker; /* the xid that is rewriting the catalog into it; 0 once it is the catalog's */
};

struct page_key {
    uint32_t database;
    uint32_t file;
    uint32_t block;
    uint32_t seeded; /* read from the server's file, so it holds only from its LSN on */
};

struct tuple {
    uint8_t *ptr;
    size_t len;
};

/* Each tuple that a page has is right. A page may lack any, as only an image shows them all. */
struct page {
    struct page_key key;
    uint64_t lsn;         /* 0 once it is dropped */
    struct tuple *tuples; /* by offset; empty where there is none, or it is unknown */
    size_t slots;
    bool stored;
    bool unsaved;
    struct page *next_unsaved;
    UT_hash_handle hh;
};

/* Where a tuple is; an offset of 0 for nowhere. */
struct place {
    struct page_key page;
    uint32_t offset;
};

enum { FILE_FILTER_BITS = 1024 };

struct shadow {
    struct catalog *catalog;
    uint32_t database;
    enum catalog_id followed; /* how many catalogs are */
    struct attribute_map attribute_maps[CATALOGS];

    struct file *files;
    size_t file_count;
    uint8_t file_filter[FILE_FILTER_BITS]; /* by number: most files need no search */
    bool full_page_writes;
    bool files_unsaved;
    bool starting;
    uint64_t rewritten_at;

    struct page *pages;
    struct page *unsaved_pages;

    const struct shadow *original; /* of a scratch shadow: the one that it is made for */
    bool broke;                    /* see shadow_search_is_due */
    bool search_failed; /* all earlier WAL has been read, and no page was dropped since */

    struct pending *pending;
    struct wc_buf removals;
    struct wc_buf sorted; /* of struct catalog_event */
};

/* files.c */
const struct file *files_find(const struct shadow *shadow, struct wf_file file);
void files_add(struct shadow *shadow, struct file file);
void files_notice_class(struct shadow *shadow, const struct row *relation,
                        const struct wf_record *record);
void files_end(struct shadow *shadow, uint32_t xid, bool committed);

/* Forgets the new files of the transactions older than xid, which a crash ended. */
void files_discard(struct shadow *shadow, uint32_t xid);
void files_follow_map(struct shadow *shadow, const struct wf_record *record,
                      const struct wf_control *control);

/* pages.c */
struct page *page_find(struct shadow *shadow, struct page_key key);

/* The page as the record at lsn finds it, which is made if need be and will be saved. */
struct page *page_touch(struct shadow *shadow, struct page_key key, uint64_t lsn);

void page_clear(struct page *page);
struct wc_bytes page_get(const struct page *page, uint32_t offset);
void page_set(struct page *page, enum catalog_id id, uint32_t offset, struct wc_bytes tuple);
WC_MUST_CHECK enum wc_status page_take_image(const struct shadow *shadow, struct page *page,
                                             const struct file *file, const uint8_t *image,
                                             struct wc_error *err);
void pages_forget_tuple(struct shadow *shadow, struct place place);

void pages_drop_file(struct shadow *shadow, const struct file *file);

/* Drops the oldest of the pages that were last changed before redo, if those are many. */
void pages_trim(struct shadow *shadow, uint64_t redo);

/* Moves to shadow the tuples of from that it lacks. */
void pages_merge(struct shadow *shadow, struct shadow *from);
void pages_save(struct shadow *shadow, struct wc_buf *out);
void pages_load(struct shadow *shadow, struct fields *key, struct fields *value);
void pages_free(struct shadow *shadow);

/* events.c */
struct event {
    enum catalog_id catalog;
    bool broken; /* a tuple is unknown */
    struct place old_place;
    struct place new_place;
    const struct row *before;
    const struct row *after;
};

void events_add(struct shadow *shadow, const struct wf_record *record, const struct event *event);

/* Forgets the events of the transactions older than xid, which a crash ended; with 0, of all. */
void events_discard(struct shadow *shadow, uint32_t xid);

/* Replaces the broken events by those of scratch that are whole. */
void events_merge(struct shadow *shadow, const struct shadow *scratch);
void events_save(struct shadow *shadow, struct wc_buf *out);
void events_load(struct shadow *shadow, struct fields *key, struct fields *value);

/* After the last events_load. */
void events_find_broken(struct shadow *shadow);

#endif
