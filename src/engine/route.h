/*
 * Keeps changes from going round in circles between PostgreSQL databases. Each transaction that
 * walcap applies starts with a mark, which lists the databases that its changes have come through.
 * A node leaves out a change that would return to one of them, and passes on all others.
 *
 * The mark is a row that is inserted into bus_push_position and deleted at once. Since a
 * publication may lack that table, it is also a logical message where pgoutput can send one.
 */
#ifndef WALCAP_ENGINE_ROUTE_H
#define WALCAP_ENGINE_ROUTE_H

#include "model/own_tables.h"
#include "sql/db.h"
#include "walcap/source.h"

#define ROUTE_TABLE POSITION_TABLE

/* The prefix of the message, and how a mark's text starts. */
#define ROUTE_PREFIX "walcap.route"

/* A mark that was read. It does not change. */
struct route;

/* One node's view of routes. It owns every route and text that it gives out. */
struct router;

/* Borrows settings. source's reader is its slot, or empty. */
struct router *router_new(const struct settings *settings, const struct source_id *source);
void router_free(struct router *router);

/* For the thread that reads the source. */

/* Learns which database the target is. Until then, and on other engines, nothing is an echo. */
WC_MUST_CHECK enum wc_status router_identify_target(struct router *router, struct db *target,
                                                    struct wc_error *err);

/* Finds the mark in a row of ROUTE_TABLE or a message. *out stays as it is if they have none. */
WC_MUST_CHECK enum wc_status router_read(struct router *router, struct wc_bytes bytes,
                                         const struct route **out, struct wc_error *err);

/* Whether a change of that table would arrive where it came from. */
bool route_is_echo(const struct route *route, const char *schema, const char *name);

/* Whether the transaction has schema changes that walcap made. */
bool route_alters(const struct route *route);

/* For the thread that writes the target. */

/* With --target-schema or --rename, a mark must name the schemas that its changes left. */
bool router_names_schemas(const struct router *router);
void router_note_schema(struct router *router, const char *schema);

/* The mark for changes that came by route, which may be NULL. Equal marks are the same pointer. */
const char *router_mark(struct router *router, const struct route *route, bool alters);

/* Makes each later transaction of db start with the mark; with NULL, none. Outside one. */
WC_MUST_CHECK enum wc_status route_mark_transactions(struct db *db, const char *mark,
                                                     struct wc_error *err);

/* Whether the source is some node's target, and the target some node's source. */
WC_MUST_CHECK enum wc_status route_may_loop(struct db *source, struct db *target, bool *may,
                                            struct wc_error *err);

/* Refuses a loop in which pgoutput would show no marks, as before version 14. */
WC_MUST_CHECK enum wc_status route_check_publications(const struct settings *settings,
                                                      struct db *target, struct wc_error *err);

#endif
