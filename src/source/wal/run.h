/* What run and decode share: their settings, read. */
#ifndef WALCAP_SOURCE_WAL_RUN_H
#define WALCAP_SOURCE_WAL_RUN_H

#include "capture.h"

/* Refuses wrong usage, as far as that can be told without the segment size. */
WC_MUST_CHECK enum wc_status run_start(struct run *run, const struct settings *settings,
                                       struct status *status, struct wc_error *err);

/* Reads --until (but not "now"), --from and --skip-lsn. */
WC_MUST_CHECK enum wc_status run_read_positions(struct run *run, uint32_t segment_size,
                                                struct wc_error *err);

/* Warns of each --skip-lsn that was passed and named no commit. */
void run_finish(struct run *run);

#endif
