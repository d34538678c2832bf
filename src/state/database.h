/*
 * Chooses the database that holds a node's state: that of --state, or else the source. Changefeeds
 * have no source database, and stage in the target instead. A SQL target also holds the tables that
 * are written together with its rows, and its destination connects for those.
 */
#ifndef WALCAP_STATE_DATABASE_H
#define WALCAP_STATE_DATABASE_H

#include "postgres/pg.h"
#include "sql/db.h"

/* NULL when neither is given, which leaves the choice to libpq's variables and defaults. */
const char *state_dsn(const struct settings *settings);

/* Connects to a state database of any engine. */
WC_MUST_CHECK enum wc_status state_open(const struct settings *settings, struct db **out,
                                        struct wc_error *err);

/* Connects to a state database that is PostgreSQL. */
WC_MUST_CHECK enum wc_status state_connect(struct pg *state, const struct settings *settings,
                                           struct wc_error *err);

/* For a caller that is connected to the source: source if the state is there, or else separate. */
#define STATE_BESIDE(settings, source, separate) ((settings)->state ? (separate) : (source))

/* Sets *out to STATE_BESIDE, and connects separate if that is the one and is not connected. */
WC_MUST_CHECK enum wc_status state_connect_beside(struct pg *source, struct pg *separate,
                                                  const struct settings *settings, struct pg **out,
                                                  struct wc_error *err);

/* Connects to the staging database of changefeeds. */
WC_MUST_CHECK enum wc_status state_open_staging(const struct settings *settings, struct db **out,
                                                struct wc_error *err);

#endif
