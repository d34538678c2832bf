/* WAL records out of segment files: those of --wal-dir, the keeper's spool, or --restore-command.
 */
#ifndef WALCAP_SOURCE_WAL_SEGMENTS_SEGMENTS_H
#define WALCAP_SOURCE_WAL_SEGMENTS_SEGMENTS_H

#include "keeper.h"
#include "state/state.h"
#include "walfmt/reader.h"

/* All is borrowed, and outlives the segments. */
struct segments_config {
    struct wf_cluster cluster;
    const struct timelines *history;
    const struct string_list *dirs;
    struct keeper *keeper;       /* NULL without a server */
    const char *restore_command; /* or NULL */
    const char *work_dir;        /* for its files */
};

struct segments;

/* Refuses a directory that cannot be read, or that holds another cluster's WAL. */
WC_MUST_CHECK enum wc_status segments_check_dirs(const struct string_list *dirs, uint64_t system_id,
                                                 struct wc_error *err);

struct segments *segments_new(const struct segments_config *config);
void segments_free(struct segments *segments);

/* As wf_reader_seek; forwards or back. */
void segments_seek(struct segments *segments, uint64_t lsn);

/*
 * Never blocks for long, and never gives a record that ends past the server's flush position.
 * WC_OK: *out stays valid until the next call.
 * WC_AGAIN: no whole record yet; call again after signals_wait.
 * WC_MISSING: no directory has a segment, nor the server, nor the archive; err names it.
 * WC_RETRY: the keeper has ended.
 * WC_FAILED: a file cannot be read, or --restore-command has failed.
 * WC_CORRUPT: err has the file, the offset and the cause.
 */
WC_MUST_CHECK enum wc_status segments_next(struct segments *segments, struct wf_record *out,
                                           struct wc_error *err);

/* The furthest commit or abort that segments_next has given; zeros if there was none. */
struct witness segments_witness(const struct segments *segments);

struct witness witness_of(const struct wf_record *record, const struct timelines *history);

/* After WC_AGAIN without a server: the files hold no more, and nothing valid lies beyond. */
bool segments_exhausted(const struct segments *segments);

/* After WC_AGAIN: the record that is not whole yet cannot end at or before lsn. */
bool segments_passed(const struct segments *segments, uint64_t lsn);

/* What --restore-command said when it last lacked a segment that was wanted, or NULL. Lent. */
const char *segments_refusal(const struct segments *segments);

/* Whether --restore-command has given any segment. */
bool segments_has_restored(const struct segments *segments);

#endif
