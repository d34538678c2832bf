/*
 * Prints the boolean queries of tsquery and ltxtquery. Both are a u32 count, that many items of 12
 * bytes in prefix order, and the operands' strings. An operator's right operand comes directly
 * after it. intarray.c rewrites a query_int in this form.
 */
#ifndef WALFMT_VALUES_QUERY_TREE_H
#define WALFMT_VALUES_QUERY_TREE_H

#include "decoder.h"

/* From the loosest binding to the tightest. */
enum wf_query_kind { WF_QUERY_OR, WF_QUERY_AND, WF_QUERY_PHRASE, WF_QUERY_NOT, WF_QUERY_OPERAND };

struct wf_query_item {
    enum wf_query_kind kind;
    uint32_t left;    /* items from an operator to its left operand */
    int16_t distance; /* of a phrase */
    uint32_t text_at; /* of an operand, among the strings */
};

struct wf_query_syntax {
    /* False for an unknown kind. */
    bool (*parse)(const uint8_t *item, struct wf_query_item *out);
    void (*put_operand)(struct wc_buf *out, const uint8_t *item, struct wc_bytes text);

    /* Parentheses go around every inner OR and every negated operator, needed or not. */
    bool extra_parentheses;
};

WC_MUST_CHECK enum wc_status wf_query_print(struct wf_printer *printer, const struct wf_type *type,
                                            struct wc_bytes value,
                                            const struct wf_query_syntax *syntax,
                                            struct wc_buf *out);

#endif
