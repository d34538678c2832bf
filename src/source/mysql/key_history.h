/*
 * The foreign keys that the source had where the reader is. They are stored beside its position,
 * and follow the binlog's statements. A statement does not tell what the server made of it, so the
 * keys are also worked back from the present catalog, through the statements in between.
 */
#ifndef WALCAP_SOURCE_MYSQL_KEY_HISTORY_H
#define WALCAP_SOURCE_MYSQL_KEY_HISTORY_H

#include "key_edits.h"
#include "upstream.h"

struct reader;

/* All zeros is an empty one. */
struct key_history {
    struct foreign_keys keys; /* one without a parent is known only by its name */
    struct wc_buf stored;     /* the last version, as a line of the note */

    /* The catalog as of a later transaction, and the edits on the way to it. */
    struct foreign_keys later;
    uint64_t later_lsn;
    struct key_edits ahead;
    bool is_cut_short; /* the binlog could not be read that far */
};

/* Appends the keys that the database's tables have now. */
WC_MUST_CHECK enum wc_status key_history_present(struct upstream *upstream,
                                                 struct foreign_keys *out, struct wc_error *err);

/* Appends the note for a reader that starts after those transactions. */
void key_history_put(const struct foreign_keys *keys, const struct gtid_set *after,
                     struct wc_buf *out);

/* resumes says whether the reader's position is a stored one. */
WC_MUST_CHECK enum wc_status key_history_start(struct reader *reader, bool resumes,
                                               struct wc_error *err);

/* Takes the edits of the open group's statement. */
WC_MUST_CHECK enum wc_status
key_history_follow(struct reader *reader, const struct key_edits *edits, struct wc_error *err);
void key_history_free(struct key_history *history);

#endif
