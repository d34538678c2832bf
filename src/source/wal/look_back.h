/*
 * Finds the tuples of catalogs and tables that no page image has brought, by reading earlier WAL.
 * Each function leaves the segments anywhere, so the caller seeks afterwards.
 */
#ifndef WALCAP_SOURCE_WAL_LOOK_BACK_H
#define WALCAP_SOURCE_WAL_LOOK_BACK_H

#include "link.h"
#include "source/wal/changes/decoder.h"

struct look_back {
    struct shadow *shadow;
    struct segments *segments;
    uint32_t segment_size;
    uint64_t position; /* the end of the last record that the shadow was fed */
};

/*
 * Reads ever further back, until the shadow lacks no tuple, the WAL that is to be had ends, or a
 * signal asks for a stop. None of those is a failure.
 */
WC_MUST_CHECK enum wc_status look_back_search(const struct look_back *look, struct wc_error *err);

/* How far back a search has come. Start with zeros. */
struct reach {
    uint64_t position;
    uint64_t oldest_read;
    uint64_t stride;
    bool overshot;
};

/*
 * For a decoder that needs_pages: gives it those of more WAL than the last call at this position
 * did, or sets its pages_are_gone. A signal may cut it short.
 */
WC_MUST_CHECK enum wc_status look_back_for_pages(const struct look_back *look,
                                                 struct decoder *decoder, struct reach *reach,
                                                 struct wc_error *err);

/* For full_page_writes=off: the server's files, and the WAL that they lack. link may be NULL. */
WC_MUST_CHECK enum wc_status look_back_seed(const struct look_back *look, const struct link *link,
                                            struct wc_error *err);

#endif
