/* Brings a destination's copy up to what the flags ask for, in as many views as that takes. */
#ifndef WALCAP_ENGINE_COPY_JOB_H
#define WALCAP_ENGINE_COPY_JOB_H

#include "copy.h"
#include "state/copy_record.h"

struct copy_job {
    const struct settings *settings;
    struct status *status;
    struct copy_record *record; /* for a SQL target, in that database */
    bool wants_all;             /* a first copy, unless the record has one */
    bool follows_log;   /* after fetch: its reader has defined the entries, and the header stays */
    bool recopies;      /* --recopy is still to be recorded */
    bool has_delivered; /* so the destination's rows may be the node's own, and out of date */

    bool copies_all;           /* of a PostgreSQL source's schema, to a SQL target */
    struct schema_sync *sync;  /* for that; copy_job_run sets it while it runs */
    bool is_carried;           /* the caller brings that of another source: see carry/carry.h */
    struct wc_error shortfall; /* set by it: what the target could not be given of the schema */

    bool defers;               /* a stream follows that resyncs tables beside its changes */
    struct string_list marked; /* lent: the OIDs of tables due for a resync, if none follows */
    bool is_later;             /* than the destination's first copy; copy_job_run sets it */
    const char *mark;          /* see route.h; copy_job_run sets it while it runs */

    /* A later view, for tables that changed under the first. NULL if there can be none. */
    enum wc_status (*open_view)(struct copy_job *job, struct copy_view **out, struct wc_error *err);

    /* Called about once a second, in the caller's thread. May be NULL. */
    enum wc_status (*tick)(struct copy_job *job, struct wc_error *err);

    /* For a stream; sink is NULL for a SQL target. The hooks may be NULL. */
    struct sink *sink;
    const struct format_choice *choice;
    enum wc_status (*commits)(struct copy_job *job, struct wc_error *err); /* before each does */
    enum wc_status (*synced)(struct copy_job *job, struct wc_error *err);
};

/* By the record alone. */
bool copy_job_has_work(const struct copy_job *job);

/*
 * For a node of run with a SQL target and no first copy, whose record would know its selection.
 * The check refuses tables that the noted selection left out, unless the flags see to their rows.
 */
WC_MUST_CHECK enum wc_status copy_job_check_selection(const struct copy_job *job,
                                                      struct wc_error *err);
WC_MUST_CHECK enum wc_status copy_job_note_selection(const struct copy_job *job,
                                                     struct wc_error *err);

/* The record must be claimed. The caller closes view, of which no more is read after a failure. */
WC_MUST_CHECK enum wc_status copy_job_run(struct copy_job *job, struct copy_view *view,
                                          struct wc_error *err);

/* For a copy whose rows are all there: gives the target what it still lacks of the schema. */
WC_MUST_CHECK enum wc_status copy_job_complete(struct copy_job *job, struct copy_view *view,
                                               struct wc_error *err);

/* A table that the destination has, and whose rows are not copied. */
struct departure {
    struct copy_entry *entry;
    struct table_def *goal; /* under its present name and parents; NULL if it was dropped */
};

/*
 * Gives tables their goals, with the rows that they have. cursor is a position for a stream's
 * events. The record must be claimed, and the caller saves it once it has noted the outcome.
 */
WC_MUST_CHECK enum wc_status copy_job_reshape(struct copy_job *job,
                                              const struct source_id *source_id, const char *cursor,
                                              struct departure *tables, size_t count,
                                              struct wc_error *err);

/* After a change of --rename, gives the record's tables their new names on a SQL target. */
WC_MUST_CHECK enum wc_status copy_job_move_tables(const struct copy_job *job,
                                                  const struct copy_view *view,
                                                  struct wc_error *err);

/* Whether the target's table of that entry is this node's to move. */
bool copy_entry_is_ours(const struct copy_entry *entry);

#endif
