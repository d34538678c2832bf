/*
 * A server prints and reads money by its own lc_monetary: $1.234,50 is not even the same amount to
 * all that accept it. What walcap carries is the amount, as a cast to numeric gives it.
 */
#ifndef WALCAP_SQL_MONEY_H
#define WALCAP_SQL_MONEY_H

#include "internal.h"

#define SAME_LOCALE_REMEDY "give the target the source's lc_monetary"

/* Sets out to the source's money or number, or array of them, as the binding's target prints it. */
WC_MUST_CHECK enum wc_status money_convert(const struct binding *binding,
                                           const struct bound_column *column, struct wc_bytes text,
                                           struct wc_buf *out, struct wc_error *err);

/* An expression for a session of unknown lc_monetary, which fails rather than change the amount. */
void money_put_literal(const struct dialect *dialect, struct wc_bytes text, struct wc_buf *out);

/* As plain numbers. The column holds numbers, or money whose scale is set. */
void money_put_comparable(const struct column_def *column, struct wc_bytes text,
                          struct wc_buf *out);

#endif
