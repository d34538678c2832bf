/*
 * Gives a SQL target's tables the rows that a view has, by writing only those that differ. Each
 * table changes in one transaction, so a reader sees either its old rows or its new ones. Tables
 * under foreign keys that fire share one transaction.
 */
#ifndef WALCAP_ENGINE_COPY_RESYNC_H
#define WALCAP_ENGINE_COPY_RESYNC_H

#include "copy.h"

struct resynced {
    const struct copy_table *table;
    void *own; /* the caller's */

    uint64_t rows; /* that the target has now */
    uint64_t inserted;
    uint64_t updated;
    uint64_t deleted;
    uint64_t queued;
};

struct resync {
    const struct settings *settings;
    int64_t node;
    struct db *target; /* outside a transaction. Nothing else may write these tables meanwhile. */
    struct copy_view *view;
    size_t worker;
    struct resynced *tables;
    size_t count;
    bool queues;       /* a row that the target rejects goes to --dlq-table-name */
    bool has_rejected; /* a load has failed on a row, and the tables have only the view's rows */

    /* Each hook may be NULL. This one is called often, and its failure ends the work. */
    enum wc_status (*tick)(const struct resync *resync, struct wc_error *err);
    /* In a table's transaction: before its rows are looked up by key, and before the commit. */
    enum wc_status (*before_lookups)(const struct resync *resync, struct resynced *table,
                                     struct wc_error *err);
    enum wc_status (*before_commit)(const struct resync *resync, struct resynced *table,
                                    struct wc_error *err);
    void *context;
};

/* Sets the tables' counts. WC_NEW_SNAPSHOT as the view's read gives it. */
WC_MUST_CHECK enum wc_status resync_tables(const struct resync *resync, struct wc_error *err);

static inline bool
resynced_has_changed(const struct resynced *table)
{
    return table->inserted + table->updated + table->deleted + table->queued > 0;
}

/* Such as "public.item: 1 inserted, 2 updated, 0 deleted". The caller frees it. */
char *resynced_describe(const struct resynced *table);

#endif
