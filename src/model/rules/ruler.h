/* Applies rulings to rows. */
#ifndef WALCAP_RULER_H
#define WALCAP_RULER_H

#include "model/rules/ruling.h"
#include "model/shape.h"

/* One for each thread. Set the first two where they are needed, and zero the rest. */
struct ruler {
    struct converter *converter; /* for values that are not in UTF-8 */
    struct wf_printer *printer;  /* for values that are not WF_TEXT */

    struct evp_mac_ctx_st *mac;
    struct wc_buf text;
    struct wc_buf hashes[2];
    struct wc_buf rows[2];
    struct wc_buf unescaped;
    struct wc_buf values;
};

void ruler_release(struct ruler *ruler);

/*
 * Whether a row meets the ruling's filters. older, unless NULL, has the values that row leaves
 * unchanged. shape is NULL for rows that have only text and NULLs.
 */
WC_MUST_CHECK enum wc_status ruler_judge(struct ruler *ruler, const struct ruling *ruling,
                                         const struct shape *shape, const struct wf_datum *row,
                                         const struct wf_datum *older, enum row_verdict *out,
                                         struct wc_error *err);

/*
 * Replaces *row by one whose hidden columns are masked or NULL, each in its place. It is lent until
 * the next call with that room, which is 0 or 1.
 */
WC_MUST_CHECK enum wc_status ruler_mask(struct ruler *ruler, const struct ruling *ruling,
                                        const struct shape *shape, size_t room,
                                        const struct wf_datum **row, struct wc_error *err);

/* Writes HASH_TEXT_SIZE hexadecimal digits for a value of the column in that place. */
WC_MUST_CHECK enum wc_status ruler_hash(struct ruler *ruler, const struct ruling *ruling,
                                        size_t place, struct wc_bytes text, uint8_t *out,
                                        struct wc_error *err);

/*
 * Replaces a whole row of text and NULLs by the one of ruling_define's table, which is lent, or by
 * NULL if it is filtered out.
 */
WC_MUST_CHECK enum wc_status ruler_take_row(struct ruler *ruler, const struct ruling *ruling,
                                            const struct wf_datum **row, size_t *count,
                                            struct wc_error *err);

/* Appends the same of each line of COPY's text. */
WC_MUST_CHECK enum wc_status ruler_take_lines(struct ruler *ruler, const struct ruling *ruling,
                                              struct wc_bytes lines, struct wc_buf *out,
                                              struct wc_error *err);

#endif
