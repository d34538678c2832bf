/*
 * Follows the binlog. The events of one GTID are a group. Its rows are held until it ends, since it
 * may still roll back in whole or in part, or only be prepared.
 *
 * A cursor is the GTIDs that are delivered. While an XA transaction is prepared, a semicolon and
 * the GTIDs before it follow: a new run reads on from those, and keeps only what is prepared. After
 * a second semicolon come any tables of pending_create.h.
 */
#ifndef WALCAP_SOURCE_MYSQL_READER_H
#define WALCAP_SOURCE_MYSQL_READER_H

#include "base/spill.h"
#include "cascades.h"
#include "dump.h"
#include "images.h"
#include "pending_create.h"
#include "statement.h"
#include "tables.h"

struct savepoint {
    char *name;
    uint64_t size; /* of the hold */
};

struct group {
    struct group_start start;
    struct spill_queue events; /* each record is a struct held, and the event's body */
    struct wc_buf savepoints;
    bool has_ddl;
    bool writes_state; /* of walcap's */

    /* What stops the run if the group commits and is not skipped. */
    struct wc_error *failure;
    bool failure_outlasts_rollback;

    /* Of an XA transaction. */
    char *xid;
    char *file;
    struct gtid_set before;
    struct group *next;
};

struct held {
    struct event event; /* without its body */
    uint32_t offset;
    const struct mapped_table *table; /* NULL for DDL */
};

/* A table map's id, which holds for one group. */
struct table_use {
    uint64_t id;
    const struct mapped_table *table; /* NULL if it is not captured */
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

    struct string_list pending_create;
    bool warned_of_statements;
    struct wc_buf cursor;
    struct wc_buf inflated;
    struct wc_buf statement_text;
    struct wc_buf statement_database;
};

/* groups.c */
WC_MUST_CHECK enum wc_status groups_take(struct reader *reader, const struct event *event,
                                         struct wc_error *err);

/* Drops the open group and the prepared ones. */
void groups_clear(struct reader *reader);

/* statements.c */

/* Adds the table's name before err's message, and the flag that leaves it out after. */
enum wc_status fail_in_table(const char *database, const char *name, struct wc_error *err);

/* out is at its first token, and borrows from the reader until the next call. */
WC_MUST_CHECK enum wc_status statements_open(struct reader *reader, const struct event *event,
                                             struct statement *out, struct wc_error *err);

/* Fails if it changed a captured table in a way that cannot be delivered. Sets *is_ddl. */
WC_MUST_CHECK enum wc_status statements_judge(struct reader *reader,
                                              const struct statement *statement, bool *is_ddl,
                                              struct wc_error *err);
WC_MUST_CHECK enum wc_status statements_deliver(struct reader *reader, const struct event *event,
                                                struct wc_error *err);

/* Puts the last statement before err's message. Returns err's status. */
enum wc_status statements_quote(struct reader *reader, struct wc_error *err);

/* deliver.c */

/* Ends the open group, whose changes are those that content holds. That may be NULL. */
WC_MUST_CHECK enum wc_status deliver_group(struct reader *reader, const struct group *content,
                                           struct wc_error *err);

/* Tells the feed of the position. */
WC_MUST_CHECK enum wc_status deliver_cursor(struct reader *reader, struct wc_error *err);

/* The lsn that the open group is delivered with. */
uint64_t deliver_lsn(const struct reader *reader);
bool deliver_skips(const struct reader *reader);

#endif
