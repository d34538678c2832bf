/* Which timeline wrote which stretch of the WAL. */
#ifndef WALCAP_SOURCE_WAL_SEGMENTS_TIMELINE_H
#define WALCAP_SOURCE_WAL_SEGMENTS_TIMELINE_H

#include "config/settings.h"
#include "postgres/pg.h"

struct timeline {
    uint32_t id;
    uint64_t end; /* where the next one branched off; UINT64_MAX for the newest */
};

struct timelines {
    struct timeline *items; /* oldest first */
    size_t count;
};

/* Reads the text of a timeline's history file. */
WC_MUST_CHECK enum wc_status timelines_parse(const char *text, uint32_t timeline,
                                             struct timelines *out, struct wc_error *err);

/* The history of the server's timeline. */
WC_MUST_CHECK enum wc_status timelines_fetch(struct pg *replication, uint32_t timeline,
                                             struct timelines *out, struct wc_error *err);

/* By the history files in dirs: that of the newest timeline that holds lsn of timeline. */
WC_MUST_CHECK enum wc_status timelines_find(const struct string_list *dirs, uint32_t timeline,
                                            uint64_t lsn, struct timelines *out,
                                            struct wc_error *err);

/* Improves on what timelines_find gave, by the files of any --restore-command. May be WC_STOPPED.
 */
WC_MUST_CHECK enum wc_status timelines_restore(const struct settings *settings, uint32_t timeline,
                                               uint64_t lsn, struct timelines *history,
                                               struct wc_error *err);

void timelines_release(struct timelines *history);

/* The timeline that wrote the byte at lsn. */
uint32_t timeline_at(const struct timelines *history, uint64_t lsn);

/* The timeline in the name of the file that has all of lsn's segment. */
uint32_t timeline_of_segment(const struct timelines *history, uint64_t lsn, uint32_t segment_size);

uint32_t timeline_newest(const struct timelines *history);

/* Where the history leaves that timeline: UINT64_MAX for the newest, 0 if it was never on it. */
uint64_t timeline_end(const struct timelines *history, uint32_t timeline);

#endif
