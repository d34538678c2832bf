/*
 * Brings the target level in what the WAL does not carry as rows: sequences, unlogged tables,
 * extensions' configuration, and large objects.
 */
#ifndef WALCAP_ENGINE_SCHEMA_LEVEL_H
#define WALCAP_ENGINE_SCHEMA_LEVEL_H

#include "sync.h"

/* For verify, in place of a change. what names the thing and how it differs. */
struct difference_sink {
    void (*report)(void *context, const char *what);
    void *context;
};

struct levelling {
    struct schema_sync *sync;
    bool copies_all;
    const char *snapshot;                      /* an exported one to read the source in, or NULL */
    const struct difference_sink *differences; /* with it, nothing is changed */
    const _Atomic bool *stopping;              /* may be NULL */
    /* May be NULL. level_sequences keeps the source's states here, and passes over those that
     * stand. */
    struct lookup *levelled_states;
};

/* Each adds to sync's troubles what it cannot do. */

/* Moves the sequences past the source's and past the target's own rows. */
WC_MUST_CHECK enum wc_status level_sequences(const struct levelling *levelling,
                                             struct wc_error *err);

/* Cheaply moves those that the source has used since the last call. Release seen with its values.
 */
WC_MUST_CHECK enum wc_status level_used_sequences(const struct levelling *levelling,
                                                  struct lookup *seen, struct wc_error *err);

/* Leaves triggers suspended if it writes. The stream must be held meanwhile. */
WC_MUST_CHECK enum wc_status level_tables(const struct levelling *levelling, bool with_unlogged,
                                          struct wc_error *err);

/* large_objects.c */
WC_MUST_CHECK enum wc_status level_large_objects(const struct levelling *levelling,
                                                 struct wc_error *err);

/* A number that grows, some seconds late, with each write to large objects or configuration rows.
 */
WC_MUST_CHECK enum wc_status level_count_writes(struct schema_sync *sync, int64_t *count,
                                                struct wc_error *err);

/* For the two files: a transaction on the source. */
WC_MUST_CHECK enum wc_status level_enter_source(const struct levelling *levelling,
                                                struct wc_error *err);
enum wc_status level_leave_source(const struct levelling *levelling, enum wc_status status);

#endif
