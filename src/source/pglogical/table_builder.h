/* Makes the tables that formats print from layouts, with the types of the source's catalog. */
#ifndef WALCAP_SOURCE_PGLOGICAL_TABLE_BUILDER_H
#define WALCAP_SOURCE_PGLOGICAL_TABLE_BUILDER_H

#include "layout.h"
#include "publisher.h"

struct table_builder;

/* Borrows all. converter is from the database's encoding. */
struct table_builder *table_builder_new(struct publisher *publisher, struct feed *feed,
                                        struct converter *converter);
void table_builder_free(struct table_builder *table_builder);

/* Keeps a Type message's name, for a type that the catalog no longer has. */
void table_builder_note_type(struct table_builder *table_builder,
                             const struct pgoutput_message *type);

/*
 * The table of a layout that the commit at lsn has. Its columns with values are the layout's. The
 * caller releases it.
 */
WC_MUST_CHECK enum wc_status table_builder_make(struct table_builder *table_builder,
                                                const struct layout *layout, uint64_t lsn,
                                                struct table **out, struct wc_error *err);

#endif
