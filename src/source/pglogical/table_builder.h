/* Makes the tables that formats print from layouts, with the types of the source's catalog. */
#ifndef WALCAP_SOURCE_PGLOGICAL_TABLE_BUILDER_H
#define WALCAP_SOURCE_PGLOGICAL_TABLE_BUILDER_H

#include "publisher.h"
#include "layout.h"

struct tailor;

/* Borrows all. converter is from the database's encoding. */
struct tailor *tailor_new(struct publisher *publisher, struct feed *feed,
                          struct converter *converter);
void tailor_free(struct tailor *tailor);

/* Keeps a Type message's name, for a type that the catalog no longer has. */
void tailor_note_type(struct tailor *tailor, const struct pgoutput_message *type);

/*
 * The table of a layout that the commit at lsn has. Its columns with values are the layout's. The
 * caller releases it.
 */
WC_MUST_CHECK enum wc_status tailor_make(struct tailor *tailor, const struct layout *layout,
                                         uint64_t lsn, struct table **out, struct wc_error *err);

#endif
