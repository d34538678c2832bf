/* The files that --restore-command has fetched, in a directory that lasts as long as they do. */
#ifndef WALCAP_SOURCE_WAL_SEGMENTS_RESTORE_H
#define WALCAP_SOURCE_WAL_SEGMENTS_RESTORE_H

#include "timeline.h"
#include "walfmt/reader.h"

struct restore;

/* With a --restore-command, refuses a --work-dir that a shell would not read as one word. */
WC_MUST_CHECK enum wc_status restore_check(const struct settings *settings, struct wc_error *err);

/* Borrows both. Makes its directory under work_dir when it first fetches a file. */
struct restore *restore_new(const char *command, const char *work_dir);

/* Ends the command, and removes the directory. Safe on NULL. */
void restore_free(struct restore *restore);

/* NULL until the directory is made. */
char *restore_dir(const struct restore *restore);

/*
 * Has the segment that starts at lsn put into the directory, which keeps the last two.
 * WC_AGAIN: the command still runs; call again.
 * WC_MISSING: the archive lacks it. The command is not asked again until restore_forget_missing.
 * WC_FAILED: the command failed, or gave something else than that segment of that cluster.
 */
WC_MUST_CHECK enum wc_status restore_segment(struct restore *restore,
                                             const struct wf_cluster *cluster,
                                             const struct timelines *history, uint64_t lsn,
                                             struct wc_error *err);
void restore_forget_missing(struct restore *restore);

/* Likewise a history file, until the next call. It waits; a signal ends that with WC_STOPPED. */
WC_MUST_CHECK enum wc_status restore_history(struct restore *restore, const char *name,
                                             struct wc_error *err);

#endif
