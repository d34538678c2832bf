/* The tables that a stream has described, and the schema changes between their descriptions. */
#ifndef WALCAP_SOURCE_PGLOGICAL_RELATIONS_H
#define WALCAP_SOURCE_PGLOGICAL_RELATIONS_H

#include "table_builder.h"

struct relations;

/* position is where the stream starts. Borrows publisher, feed and converter. */
WC_MUST_CHECK enum wc_status relations_open(struct publisher *publisher, struct feed *feed,
                                            struct converter *converter, uint64_t position,
                                            struct relations **out, struct wc_error *err);
void relations_free(struct relations *relations);

/*
 * Before a transaction is begun: takes each of its Relation and Type messages in order, and then
 * stores what is new. All that can refuse a schema change happens here.
 */
WC_MUST_CHECK enum wc_status relations_study(struct relations *relations,
                                             const struct transaction *transaction,
                                             const struct pgoutput_message *message,
                                             struct wc_error *err);
WC_MUST_CHECK enum wc_status relations_store(struct relations *relations, uint64_t lsn,
                                             struct wc_error *err);

/* Within it: the next of those Relation messages takes effect. */
void relations_advance(struct relations *relations);

/* The table for a change, after handing over its schema change if one is due. NULL if unknown. */
WC_MUST_CHECK enum wc_status relations_use(struct relations *relations, uint32_t oid,
                                           struct table **out, struct wc_error *err);

#endif
