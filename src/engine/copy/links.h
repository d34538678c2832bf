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

#endif
