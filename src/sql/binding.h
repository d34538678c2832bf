/* Writes rows of a source's table into the target's table for it, matching columns by name. */
#ifndef WALCAP_SQL_BINDING_H
#define WALCAP_SQL_BINDING_H

#include "db.h"

/* It never changes, and serves every connection to that target. */
struct binding;

/*
 * Copies source. WC_MISSING when the target lacks the table, and a failure with the statement to
 * run when it lacks a column. Columns that the target generates are left to it.
 */
WC_MUST_CHECK enum wc_status binding_new(struct db *db, const struct table_def *source,
                                         struct binding **out, struct wc_error *err);

/* For statements that another program runs: to the table that walcap would make. */
struct binding *binding_assume(const struct dialect *dialect, const struct table_def *source,
                               bool target_generates);
void binding_free(struct binding *binding);

const struct table_def *binding_source(const struct binding *binding);
const struct table_def *binding_target(const struct binding *binding);

/*
 * A row has a value for each of the source's columns: WF_NULL, WF_TEXT (PostgreSQL's text, in
 * UTF-8), or WF_EXTERNAL for one that stays as it is, or in a new row gets the target's default.
 */
struct row_change {
    const struct wf_datum *key_row; /* only its key's columns are read; NULL for an insert */
    const struct wf_datum *new_row; /* NULL for a delete */
};

/* An upsert finds its row by new_row's key, and inserts one that it does not find. */
enum write_op { WRITE_INSERT, WRITE_UPDATE, WRITE_DELETE, WRITE_UPSERT };

/*
 * Writes set-wise, in statements of bounded size, within the caller's transaction. No two of the
 * changes have one key, unless the key is the whole row: each then takes one of any equal rows. An
 * update may change its key. *matched is how many found their row, even if nothing in it changed.
 */
WC_MUST_CHECK enum wc_status binding_write(const struct binding *binding, struct db *db,
                                           enum write_op op, const struct row_change *changes,
                                           size_t count, size_t *matched, struct wc_error *err);

/* If the dialect counts_writes: how many of these changes' rows this transaction has written. */
WC_MUST_CHECK enum wc_status binding_count_written(const struct binding *binding, struct db *db,
                                                   const struct row_change *changes, size_t count,
                                                   size_t *written, struct wc_error *err);

/*
 * For updates whose key is neither unique nor the whole row: whether it matters which of the rows
 * with its key one of them takes. It does not if those are equal, or all get the same update.
 */
WC_MUST_CHECK enum wc_status binding_is_ambiguous(const struct binding *binding, struct db *db,
                                                  const struct row_change *changes, size_t count,
                                                  bool *is_ambiguous, struct wc_error *err);

/* As db_scan of its target, without asking about the table again. */
WC_MUST_CHECK enum wc_status binding_scan(const struct binding *binding, struct db *db,
                                          const char *where, db_row_fn take, void *context,
                                          struct wc_error *err);

/* Appends one change as a statement, without a semicolon, or nothing if it changes nothing. */
WC_MUST_CHECK enum wc_status binding_put_statement(const struct binding *binding, enum write_op op,
                                                   const struct row_change *change,
                                                   struct wc_buf *scratch, struct wc_buf *out,
                                                   struct wc_error *err);

/* Inserts a stream of rows, given as whole lines of COPY's text format (see copy_text.h). */
WC_MUST_CHECK enum wc_status binding_load_begin(const struct binding *binding, struct db *db,
                                                struct wc_error *err);
WC_MUST_CHECK enum wc_status binding_load(const struct binding *binding, struct db *db,
                                          struct wc_bytes lines, struct wc_error *err);
WC_MUST_CHECK enum wc_status binding_load_end(const struct binding *binding, struct db *db,
                                              struct wc_error *err);

/* Removes all rows of these tables and of no other, within the caller's transaction. */
WC_MUST_CHECK enum wc_status bindings_empty(const struct binding *const *bindings, size_t count,
                                            struct db *db, struct wc_error *err);

#endif
