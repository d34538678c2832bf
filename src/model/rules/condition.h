/* The condition of --where: a part of SQL that gives PostgreSQL's own answer, or is refused. */
#ifndef WALCAP_CONDITION_H
#define WALCAP_CONDITION_H

#include "model/definition.h"
#include "walfmt/tuple.h"

enum { CONDITION_MOST_BYTES = 1 << 20, CONDITION_DEEPEST = 64, CONDITION_MOST_COLUMNS = 64 };

enum term_kind { TERM_AND, TERM_OR, TERM_NOT, TERM_IS_NULL, TERM_COMPARES };

/* The outcomes for which a comparison holds. IN is SAME with several literals. */
enum { ORDER_LESS = 1, ORDER_SAME = 2, ORDER_GREATER = 4 };

enum literal_kind { LITERAL_STRING, LITERAL_NUMBER, LITERAL_TRUTH };

struct literal {
    enum literal_kind kind;
    char *text;
};

/* Terms are in prefix order, so the first operand of one follows it. */
struct term {
    enum term_kind kind;
    size_t size;   /* in terms, with its operands */
    size_t column; /* in the condition's list */
    unsigned orders;
    size_t first_literal;
    size_t literal_count;
};

struct condition {
    struct string_list columns; /* each once */
    struct term *terms;
    struct literal *literals;
    size_t literal_count;
    uint64_t compared; /* a bit for each column */
};

/* False for a column of which it asks only whether it is NULL. */
static inline bool
condition_compares(const struct condition *condition, size_t column)
{
    return condition->compared >> column & 1;
}

/* WC_USAGE for text that is no such condition, or is past a limit. */
WC_MUST_CHECK enum wc_status condition_parse(const char *text, struct condition **out,
                                             struct wc_error *err);

/* Safe on NULL. */
void condition_free(struct condition *condition);

/* A condition with its literals read as the types of one table's columns. It never changes. */
struct bound_condition;

/* table and places give each of the condition's columns. Borrows only condition. */
WC_MUST_CHECK enum wc_status condition_bind(const struct condition *condition,
                                            const struct table_def *table, const uint16_t *places,
                                            struct bound_condition **out, struct wc_error *err);

/* Safe on NULL. */
void bound_condition_free(struct bound_condition *bound);

enum row_verdict { ROW_OUT, ROW_IN, ROW_UNKNOWN };

/*
 * values has one for each of the condition's columns: WF_TEXT in UTF-8, WF_NULL, or WF_EXTERNAL for
 * one that is not NULL and not known. The length of that one is its size in the source's encoding,
 * or 0. As in SQL, a row for which the condition is NULL is out.
 */
enum row_verdict condition_judge(const struct bound_condition *bound,
                                 const struct wf_datum *values);

#endif
