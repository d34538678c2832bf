/* The WAL source: takes records in order, and gives the pipeline the committed changes. */
#ifndef WALCAP_SOURCE_WAL_CHANGES_DECODER_H
#define WALCAP_SOURCE_WAL_CHANGES_DECODER_H

#include "engine/pipeline.h"
#include "postgres/shapes/shapes.h"
#include "source/wal/segments/timeline.h"
#include "source/wal/shadow/shadow.h"

extern const struct source_codec wal_codec;

/* A transaction of --skip-lsn. */
struct skip {
    uint64_t lsn;
    bool met;
};

struct table;

/* Says which changes a copy of their table has already, or will have. */
struct snapshot_filter {
    uint64_t until; /* later commits all pass */
    bool (*withholds)(struct snapshot_filter *filter, const struct table *table,
                      const struct transaction *transaction);
};

/* All is borrowed. */
struct decoder_config {
    struct catalog *catalog;
    struct shadow *shadow;
    const struct settings *settings;
    const char *spill_dir;

    /* What the catalog and the shadow are as of. Earlier records only refill open transactions. */
    uint64_t applied;
    uint64_t restart; /* where its first record is */

    /* Without a pipeline only the catalog is followed, and the fields below it may be unset. */
    struct pipeline *pipeline;
    const struct format_choice *choice;
    const struct encoding *encoding;
    const struct timelines *history;
    struct status *status;
    uint64_t delivered; /* commits that end here or before give no changes */
    struct skip *skips;
    size_t skip_count;
    struct snapshot_filter *filter; /* may be NULL */
    struct router *router;          /* the destination's, or NULL: see route.h */

    /* If set, says which commits the catalog already has. */
    bool (*in_snapshot)(void *context, const struct wf_xact *xact, const struct wf_record *record);
    void *context;
};

/* A record that a backend of any database may still be waiting on for a synchronous standby. */
struct ending {
    uint64_t lsn;
    uint32_t xid;
    uint32_t was_prepared;
};

enum { RECENT_COMMITS = 8 };

struct decoder_findings {
    uint64_t changes;
    uint64_t commits;                          /* delivered */
    struct transaction recent[RECENT_COMMITS]; /* the last of those, in a ring */
    uint64_t effect;      /* the end of the last record that was delivered or changed the catalog */
    uint64_t foreign_lsn; /* the same of the last transaction that was no node's progress */
    int64_t commit_time;  /* of the last commit */
    uint64_t failed_lsn;  /* the commit that could not be decoded */
    bool needs_seed;      /* the caller must call shadow_seed before the next record */
    bool needs_search;    /* likewise, see shadow_search_is_due */
    /* The last record was not taken, as it needs earlier pages: see decoder_feed_pages. */
    bool needs_pages;
    bool pages_are_gone;   /* set by the caller, once no WAL has them */
    struct wc_buf endings; /* for the caller to take */
};

struct decoder;

struct decoder *decoder_new(const struct decoder_config *config);
void decoder_free(struct decoder *decoder);

/* A failure is final. The pipeline then has whole transactions, or a part of a large one. */
WC_MUST_CHECK enum wc_status decoder_feed(struct decoder *decoder, const struct wf_record *record,
                                          struct wc_error *err);

struct decoder_findings *decoder_findings(struct decoder *decoder);

/*
 * Where reading must start again, for a reader that is now at position: at the oldest open
 * transaction, or where pages are followed, at the last redo position before that.
 */
uint64_t decoder_restart(struct decoder *decoder, uint64_t position);

/* After decoder_forget_pages, takes the records from any position up to the decoder's own again. */
void decoder_forget_pages(struct decoder *decoder);
WC_MUST_CHECK enum wc_status
decoder_feed_pages(struct decoder *decoder, const struct wf_record *record, struct wc_error *err);

enum stand_in_key decoder_stand_in_key(const struct settings *settings);
size_t decoder_open_transactions(const struct decoder *decoder);

/* Appends the changed entries of the catalog and the shadow, as of position. */
void decoder_save(struct decoder *decoder, uint64_t position, struct wc_buf *out);

#endif
