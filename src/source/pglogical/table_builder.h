/* Makes the tables that formats print from layouts, with the types of the source's catalog. */
#ifndef WALCAP_SOURCE_PGLOGICAL_TABLE_BUILDER_H
#define WALCAP_SOURCE_PGLOGICAL_TABLE_BUILDER_H

#include "layout.h"
#include "publisher.h"

struct table_builder;

/* Borrows all. converter is from the database's encoding. Without a feed it only defines. */
struct table_builder *table_builder_new(struct publisher *publisher, struct feed *feed,
                                        struct converter *converter);
void table_builder_free(struct table_builder *table_builder);

/* Keeps a Type message's name, for a type that the catalog no longer has. */
void table_builder_note_type(struct table_builder *table_builder,
                             const struct pgoutput_message *type);

/* In the transaction that the publisher's source has open. All below go by that catalog. */
WC_MUST_CHECK enum wc_status table_builder_read_catalog(struct table_builder *table_builder,
                                                        struct wc_error *err);

/* The caller frees or releases each. The table's columns with values are the layout's. */
struct table_def *table_builder_define(struct table_builder *table_builder,
                                       const struct layout *layout);
struct table *table_builder_make(struct table_builder *table_builder, const struct layout *layout);

bool table_builder_captures(const struct table_builder *table_builder, const struct table_def *def);

/* Whether pg_repack made it, to rebuild another table. */
bool table_builder_is_repacks(const struct table_builder *table_builder,
                              const struct table_def *def);

#endif
