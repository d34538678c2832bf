/*
 * The tables whose rows a SQL target takes neither from the copy nor from the stream. An extension
 * makes and fills its own, and its configuration rows are levelled. A materialized view that stays
 * a view is refreshed.
 */
#ifndef WALCAP_ENGINE_SCHEMA_UNSTREAMED_H
#define WALCAP_ENGINE_SCHEMA_UNSTREAMED_H

#include "sync.h"

/* All zeros passes over nothing. */
struct unstreamed {
    bool keeps_views;
    struct lookup of_extensions; /* by schema and name */
    struct lookup view_tables;   /* the target's tables that have a materialized view's name */
};

/* Adds what the two databases have now. */
WC_MUST_CHECK enum wc_status unstreamed_read(struct schema_sync *sync, bool copies_all,
                                             struct unstreamed *out, struct wc_error *err);

bool unstreamed_has(const struct unstreamed *unstreamed, const struct table_def *table,
                    bool is_view);

void unstreamed_release(struct unstreamed *unstreamed);

#endif
