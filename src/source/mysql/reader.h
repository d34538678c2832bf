/*
 * Follows the binlog. The events of one GTID are a group. Its rows are held until it ends, since it
 * may still roll back in whole or in part, or only be prepared.
 *
 * A cursor is the GTIDs that are delivered. While an XA transaction is prepared, a semicolon and
 * the GTIDs before it follow: a new run reads on from those, and keeps only what is prepared. The
 * third part is empty, but for earlier releases' tables that were not yet announced, and the fourth
 * is the catalog's epoch and generation, with STALE_MARK after them while a table is stale.
 */
#ifndef WALCAP_SOURCE_MYSQL_READER_H
#define WALCAP_SOURCE_MYSQL_READER_H

#include "base/spill.h"
#include "cascades.h"
#include "dump.h"
#include "images.h"
#include "statement.h"
#include "tables.h"

#define STALE_MARK " stale"

struct savepoint {
    char *name;
    uint64_t size; /* of the hold */
};

struct group {
    struct group_start start;
    struct spill_queue events; /* each record is a struct held, and the event's body */
    struct wc_buf savepoints;
    bool has_statement;
    bool has_ddl;
    bool writes_state; /* of walcap's */

    /* Tables that it changes in a way that cannot be delivered, each followed by the reason. */
    struct string_list unseen; /* an empty name stands for all */

    /* What stops the run if the group commits and is not skipped. */
    struct wc_error *failure;

    /* Of an XA transaction. */
    char *xid;
    char *file;
    struct gtid_set before;
    struct group *next;
};

struct held {
    struct event event; /* without its body */
    uint32_t offset;
    const struct mapped_table *table; /* NULL for what changes_hold has packed */
};

/* A table map's id, which holds for one group. */
struct table_use {
    uint64_t id;
    const struct mapped_table *table; /* NULL if it is not captured */
};

/* The resync that is on its way. */
struct resync_plan {
    struct string_list untied; /* tables whose foreign keys are still to be looked at */
    int64_t due_ms;
    bool is_aimed;
    struct gtid_set
        seen; /* by the view, or until there is one, what the reader is to reach first */
    struct copy_view *view;
    struct string_list names; /* that the view was opened for */
    struct known_tables shapes;
    struct gtid_set locked; /* no DDL after this reaches the view's tables */
};

struct reader {
    struct source source;
    struct upstream upstream;
    struct feed *feed;
    struct dump dump;
    struct tables tables;
    struct image_reader images;
    struct cascades cascades;

    struct gtid_set delivered;
    struct gtid_set read;
    bool rereading;     /* read is behind delivered */
    bool searched;      /* for a prepare, from the oldest file on */
    bool must_reopen;   /* read was set back */
    bool cursor_lags;   /* the feed has not been told of all that is delivered */
    struct group group; /* the one that is open */
    bool in_group;
    bool group_is_passed; /* it was delivered by an earlier run */
    struct wc_buf uses;
    struct group *prepared; /* oldest first */

    struct known_tables catalog;
    struct resync_plan resync;
    bool warned_of_statements;
    struct wc_buf cursor;
    struct wc_buf inflated;
    struct wc_buf statement_text;
    struct wc_buf statement_database;
};

/* groups.c */
WC_MUST_CHECK enum wc_status groups_take(struct reader *reader, const struct event *event,
                                         struct wc_error *err);

/* Adds to the open group. */
WC_MUST_CHECK enum wc_status groups_hold(struct reader *reader, const struct event *event,
                                         const struct mapped_table *table, struct wc_error *err);

/* Makes the table stale once the open group takes effect. */
void groups_note_unseen(struct reader *reader, const char *name, const char *why);

/* Drops the open group and the prepared ones. */
void groups_clear(struct reader *reader);

/* statements.c */

/* Adds the table's name before err's message, and the flag that leaves it out after. */
enum wc_status fail_in_table(const char *database, const char *name, struct wc_error *err);

/* out is at its first token, and borrows from the reader until the next call. */
WC_MUST_CHECK enum wc_status statements_open(struct reader *reader, const struct event *event,
                                             struct statement *out, struct wc_error *err);

/* Reads one that is open, and has the open group follow it. */
WC_MUST_CHECK enum wc_status statements_follow(struct reader *reader, struct statement *statement,
                                               struct wc_error *err);

/* Puts the last statement before err's message. Returns err's status. */
enum wc_status statements_quote(struct reader *reader, struct wc_error *err);

/* The last statement, and then what it does. The caller frees it. */
char *statements_describe(struct reader *reader, const char *what);

/* ddl.c */
WC_MUST_CHECK enum wc_status ddl_follow(struct reader *reader, struct statement *statement,
                                        struct wc_error *err);

/* changes.c. A truncate has only before. */
WC_MUST_CHECK enum wc_status changes_hold(struct reader *reader, enum change_op op, unsigned flags,
                                          const struct table_def *before,
                                          const struct table_def *after, struct wc_error *err);
WC_MUST_CHECK enum wc_status changes_deliver(struct reader *reader, struct wc_bytes held,
                                             struct wc_error *err);

/* lookback.c */

/* Adds to named each table whose shape DDL may have changed, or with wants_rows also its rows. */
WC_MUST_CHECK enum wc_status lookback_search(struct reader *reader, const struct gtid_set *from,
                                             const struct gtid_set *to, bool wants_rows,
                                             struct known_tables *named, struct wc_error *err);

/* Fills the empty catalog with the present shapes that held at the reader's position too. */
WC_MUST_CHECK enum wc_status lookback_recall(struct reader *reader, struct wc_error *err);

/* stale.c */

/* why follows "as". Comes before the statement is applied to the table's shape. */
void stale_mark(struct reader *reader, const char *name, const char *why);
void stale_mark_all(struct reader *reader, const char *why);

/* Puts off its resync, unless the run is to end. */
void stale_postpone(struct known_table *table);
bool stale_drops_rows(struct reader *reader, const char *name);

/* Marks the tables that foreign keys tie to those that were just marked. */
WC_MUST_CHECK enum wc_status stale_spread(struct reader *reader, struct wc_error *err);

/* Between groups, takes the next step towards a resync. It may close the dump. */
WC_MUST_CHECK enum wc_status stale_tend(struct reader *reader, bool hurries, struct wc_error *err);
void stale_drop_view(struct reader *reader);

/* reshape.c, for a stale table. Each leaves the position durable. */
WC_MUST_CHECK enum wc_status reshape_before_rows(struct reader *reader, struct known_table *table,
                                                 const struct table_shape *present,
                                                 struct wc_error *err);
WC_MUST_CHECK enum wc_status reshape_after_rows(struct reader *reader, struct known_table *table,
                                                struct wc_error *err);

/* For one that the source lacks. Frees table. */
WC_MUST_CHECK enum wc_status reshape_remove(struct reader *reader, struct known_table *table,
                                            struct wc_error *err);

/* Finishes a step that an earlier run had begun. */
WC_MUST_CHECK enum wc_status reshape_resume(struct reader *reader, struct wc_error *err);

/* deliver.c */

/* Ends the open group, whose changes are those that content holds. That may be NULL. */
WC_MUST_CHECK enum wc_status deliver_group(struct reader *reader, const struct group *content,
                                           struct wc_error *err);

/* Stores the catalog if it has changed, and tells the feed of the position. */
WC_MUST_CHECK enum wc_status deliver_cursor(struct reader *reader, struct wc_error *err);

/* The lsn that the open group is delivered with. */
uint64_t deliver_lsn(const struct reader *reader);
bool deliver_skips(const struct reader *reader);

#endif
