/*
 * How much of one source transaction a target has committed, where DDL commits on its own. Changes
 * are counted for each table, so that a table can be excluded before the rest is applied.
 */
#ifndef WALCAP_DESTINATION_SQL_UNFINISHED_H
#define WALCAP_DESTINATION_SQL_UNFINISHED_H

#include "base/string_list.h"
#include "batch.h"

/* All zeros is an empty one. */
struct unfinished {
    uint64_t transaction;
    struct tally *tallies;
    struct string_list foreign_keys; /* dropped for a reload, and to be made again; a line each */
};

/* The same whenever the source gives that transaction again. */
uint64_t unfinished_identity(const struct transaction *transaction, struct wc_bytes cursor);

/* The identity in what unfinished_put wrote; 0 for an empty text. */
uint64_t unfinished_identity_in(const char *text);

/* Takes the foreign keys from text, and its counts if it is of that transaction. */
void unfinished_start(struct unfinished *unfinished, uint64_t transaction, const char *text);

/* Counts the record, and says whether the target has it already. */
bool unfinished_count(struct unfinished *unfinished, const struct record *record);

/* Appends the counts so far, but for pending: the schema change counted last, or NULL. */
void unfinished_put(const struct unfinished *unfinished, const struct record *pending,
                    struct wc_buf *out);

void unfinished_release(struct unfinished *unfinished);

#endif
