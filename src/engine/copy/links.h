/* The foreign keys and parents of a PostgreSQL database, under which tables' rows must agree. */
#ifndef WALCAP_ENGINE_COPY_LINKS_H
#define WALCAP_ENGINE_COPY_LINKS_H

#include "sql/db.h"

/* From a table to its parent, or to one that it refers to. Lent for the call. */
struct table_link {
    const char *schemas[2];
    const char *names[2];
    bool is_key;
};

typedef void (*table_link_fn)(void *context, const struct table_link *link);

WC_MUST_CHECK enum wc_status links_read(struct db *db, table_link_fn take, void *context,
                                        struct wc_error *err);

/* Of --source, on a connection of its own. */
WC_MUST_CHECK enum wc_status links_read_source(const struct settings *settings, table_link_fn take,
                                               void *context, struct wc_error *err);

/*
 * Adds to out the given OIDs of the source's tables, and those of the selected tables that are tied
 * to them by foreign keys that fire on the target. With with_parents, also those of their
 * ancestors.
 */
WC_MUST_CHECK enum wc_status links_find_tied(const struct settings *settings, struct db *target,
                                             const struct string_list *oids, bool with_parents,
                                             struct string_list *out, struct wc_error *err);

#endif
