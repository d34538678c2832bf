/* One stretch of reading and delivering, from a stored position to an end or a failure. */
#ifndef WALCAP_SOURCE_WAL_CAPTURE_H
#define WALCAP_SOURCE_WAL_CAPTURE_H

#include "link.h"
#include "source/wal/changes/decoder.h"

/* What lasts from one stretch to the next. */
struct run {
    const struct settings *settings;
    struct status *status;
    struct format_choice choice;
    struct bound_output destination; /* as the flags name it */
    struct skip *skips;
    uint64_t until; /* UINT64_MAX for no end */
    bool until_now;

    bool recopy_recorded;
    bool catching_up; /* this stretch only brings the state as far as the destination is */

    uint64_t began_at; /* the first stretch's stored position */
    uint64_t changes;
    uint64_t delivered; /* a sink that cannot drop repeats gets no commit up to here again */
    uint64_t applied;   /* nor does a SQL target, which has those up to here */
    uint32_t timeline;  /* of delivered */
    char recent_commits[sizeof((struct node *)0)->recent_commits];

    uint64_t failed_lsn; /* the end of the record that the last stretch could not decode, or 0 */
    bool saving_until_failure; /* this stretch only saves what came before such a record */

    uint32_t failed_oid; /* of the table whose reload would get past that record, or 0 */
    uint32_t reload_oid; /* the same, from when that is decided until the copy has recorded it */
};

struct capture_config {
    struct run *run;
    struct link *link; /* NULL without a server */
    struct segments *segments;
    const struct timelines *history;
    const char *spill_dir;
    struct saved *saved; /* its catalog is used up */
    struct sink *sink;
    bool saves;
    struct snapshot_filter *filter;
};

WC_MUST_CHECK enum wc_status capture(const struct capture_config *config, struct wc_error *err);

#endif
