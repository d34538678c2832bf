/* What would keep a target from getting the source's schema, found before anything is made. */
#ifndef WALCAP_ENGINE_SCHEMA_CHECKS_H
#define WALCAP_ENGINE_SCHEMA_CHECKS_H

#include "engine/checklist.h"
#include "sync.h"

/* Refuses selected tables of TimescaleDB and Citus, whose rows are not where the WAL has a table's.
 */
WC_MUST_CHECK enum wc_status
sync_refuse_unsupported(struct pg *source, const struct settings *settings, struct wc_error *err);

/* Refuses a PostgreSQL target that lacks roles or extensions, with the statements for the roles. */
WC_MUST_CHECK enum wc_status sync_refuse_unready(struct schema_sync *sync, struct wc_error *err);

/* Adds those checks. An empty target gets the whole schema, in a transaction that is rolled back.
 */
void sync_check(struct schema_sync *sync, struct checklist *list);

#endif
