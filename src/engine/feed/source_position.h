/* A log reader's position and destination, in the database of --state or else in the source. */
#ifndef WALCAP_ENGINE_FEED_SOURCE_POSITION_H
#define WALCAP_ENGINE_FEED_SOURCE_POSITION_H

#include "state/position_table.h"
#include "walcap/source.h"

/* All zeros is one that stores nothing. */
struct source_position {
    const struct settings *settings;
    bool stored;
    struct db *db;
    int64_t opened_ms;
    int64_t used_ms;
    struct claim position_claim;
    struct claim destination_claim;

    struct sink_position position;
    struct bound_output destination;
};

/* Claims and reads it, where the source and the destination need one or --state names one. */
WC_MUST_CHECK enum wc_status source_position_open(struct source_position *source_position,
                                                  const struct settings *settings,
                                                  const struct source *source, bool to_file,
                                                  struct wc_error *err);

/* Stores its position and destination at once. */
WC_MUST_CHECK enum wc_status source_position_save(struct source_position *source_position,
                                                  struct wc_error *err);

/* Closes a connection that has been idle or open for too long. */
void source_position_rest(struct source_position *source_position);

void source_position_close(struct source_position *source_position);

/*
 * Whether a copy to a destination other than a database is to give the log's reader its position.
 * One that is stored already moves only if the copy replaces the rows. With copied NULL, any
 * destination is taken for the node's. Changes nothing.
 */
WC_MUST_CHECK enum wc_status source_takes_copy(const struct settings *settings,
                                               const struct source_id *source_id,
                                               const struct bound_output *copied, bool replaces,
                                               bool *takes, struct wc_error *err);

/* After such a copy, makes the reader go on from cursor, at the destination's end. note may be
 * NULL. */
WC_MUST_CHECK enum wc_status source_note_copy(const struct settings *settings,
                                              const struct source_id *source_id,
                                              const struct bound_output *copied, const char *cursor,
                                              const char *note, struct wc_error *err);

#endif
