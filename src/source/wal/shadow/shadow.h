/*
 * Follows the catalogs' own rows through the WAL. Their records hold only differences and
 * positions, so the shadow keeps their pages, and turns each record into the row before and after.
 * Those events wait for their transaction's end. It must be fed each record once, in order.
 */
#ifndef WALCAP_SOURCE_WAL_SHADOW_SHADOW_H
#define WALCAP_SOURCE_WAL_SHADOW_SHADOW_H

#include "postgres/catalog/catalog.h"
#include "walfmt/control.h"
#include "walfmt/heap.h"
#include "walfmt/xact.h"

struct shadow;

/*
 * Starts without pages, at the catalogs' present files, so reading must start at a checkpoint's
 * redo position. Until shadow_settle it does not follow a catalog to another file. Borrows catalog.
 */
WC_MUST_CHECK enum wc_status shadow_start(struct catalog *catalog, struct pg *source,
                                          struct shadow **out, struct wc_error *err);

/* Before any record, goes on with a later snapshot. */
void shadow_adopt(struct shadow *shadow, struct catalog *catalog);

/* Whether it is the file of a catalog that is followed. */
bool shadow_follows(const struct shadow *shadow, struct wf_file file);

/* Returns where a catalog was last seen being rewritten, or 0. */
uint64_t shadow_settle(struct shadow *shadow);

/* As catalog_load and catalog_save. */
WC_MUST_CHECK enum wc_status shadow_load(struct catalog *catalog, struct wc_bytes entries,
                                         struct shadow **out, struct wc_error *err);
void shadow_save(struct shadow *shadow, struct wc_buf *out);

void shadow_free(struct shadow *shadow);

/*
 * heap is NULL for other records. Sets *taken if it is a change of a followed catalog. One made in
 * place is an event of xid 0, which the caller commits at once.
 */
WC_MUST_CHECK enum wc_status shadow_feed(struct shadow *shadow, const struct wf_record *record,
                                         const struct wf_heap *heap, bool *taken,
                                         struct wc_error *err);

/* Returns true when page images have ceased here, so that the caller must seed. */
bool shadow_feed_control(struct shadow *shadow, const struct wf_record *record,
                         const struct wf_control *control);

/* False once it has seeded, or has seen page images cease. */
bool shadow_expects_images(const struct shadow *shadow);

/*
 * Reads the pages from the server's files, for full_page_writes=off. Those files may lack any
 * change after *redo, so the shadow must be new, and be fed the records from there.
 */
WC_MUST_CHECK enum wc_status shadow_seed(struct shadow *shadow, struct pg *source,
                                         const struct server *server, uint64_t *redo,
                                         struct wc_error *err);

/* Whether an open transaction has changed a tuple that is unknown. Its commit would then fail. */
bool shadow_lacks_tuples(const struct shadow *shadow);

/*
 * Whether such a change was loaded or fed since the last call, so that earlier WAL is to be
 * searched for the tuple. False after shadow_end_search, which says that all such WAL has been
 * read.
 */
bool shadow_search_is_due(struct shadow *shadow);
void shadow_end_search(struct shadow *shadow);

/*
 * An empty shadow of the same files, which borrows shadow. Once it has been fed the records from
 * any earlier position up to the shadow's own, shadow_merge takes from it what shadow lacks.
 */
struct shadow *shadow_new_scratch(const struct shadow *shadow);
void shadow_merge(struct shadow *shadow, struct shadow *scratch);

struct catalog_event {
    uint64_t lsn;
    uint32_t xid; /* of the subtransaction, and so the xmin of its new row */
    struct wc_bytes packed;
};

/* A transaction's events in WAL order, lent until shadow_end. */
size_t shadow_events(struct shadow *shadow, const struct wf_xact *xact,
                     const struct catalog_event **events);

/*
 * Either row may be NULL, and both are if nothing that is kept changed. They borrow from room.
 * WC_MISSING if the row that it changed is not known.
 */
WC_MUST_CHECK enum wc_status catalog_event_read(const struct catalog_event *event,
                                                struct row room[2], const struct row **before,
                                                const struct row **after, struct wc_error *err);

/* After an abort, or after a commit's events were applied to the catalog. */
void shadow_end(struct shadow *shadow, const struct wf_xact *xact);

/* The OID in a name of the form that a table has while it is rewritten; else 0. */
uint32_t rewritten_oid(const char *name);

struct server;

/* With full_page_writes=off: whether the role may read the catalogs' files. */
enum wc_status catalog_check_seed_privilege(struct pg *source, const struct server *server,
                                            struct wc_error *err);

#endif
