/* Turns an event's named values into rows, by the types of the target's own tables. */
#ifndef WALCAP_SOURCE_KAFKA_ROW_BUILDER_H
#define WALCAP_SOURCE_KAFKA_ROW_BUILDER_H

#include "event.h"
#include "sql/db.h"
#include "walcap/source.h"

struct row_builder;
struct rules;

/* Borrows all. */
struct row_builder *row_builder_new(struct db *target, struct feed *feed,
                                    const struct rules *rules);
void row_builder_free(struct row_builder *builder);

/*
 * Makes the change for a row or a truncate, which is lent until the next call. Its shape_count is
 * 0 if the table is not captured. keyed says whether the event's key is unique.
 */
WC_MUST_CHECK enum wc_status row_builder_make_change(struct row_builder *builder,
                                                     const struct event *event, bool keyed,
                                                     struct change *out, struct wc_error *err);

/* After a schema change: the target is asked again. */
void row_builder_forget(struct row_builder *builder, const struct table_def *table);

#endif
