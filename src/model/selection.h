/*
 * Which tables walcap takes, for every source and command. A table is judged by its own name and
 * by those of all its ancestors, partitioned or inherited from. Names are in UTF-8, and nothing
 * else of a definition is read.
 */
#ifndef WALCAP_MODEL_SELECTION_H
#define WALCAP_MODEL_SELECTION_H

#include "definition.h"

/* By --table, --exclude-table and the filters of fetch and verify. Never walcap's own tables. */
bool selection_takes(const struct settings *settings, const struct table_def *table);

/* The same, for a table without ancestors. */
bool selection_takes_name(const struct settings *settings, const char *schema, const char *name);

/* Whether no flag narrows the selection. */
bool selection_takes_all(const struct settings *settings);

/* By --table and --exclude-table alone. */
bool selection_patterns_take(const struct settings *settings, const struct table_def *table);

bool pattern_matches(const char *pattern, const char *schema, const char *name);

/* Whether one of these patterns, written as for --table, matches the table or an ancestor. */
bool selection_matches(const struct string_list *patterns, const struct table_def *table);

/* Fails for a filter that is not a regular expression, which would silently match nothing. */
WC_MUST_CHECK enum wc_status selection_check_filters(const struct settings *settings,
                                                     struct wc_error *err);

/* Tables and the parents of tables. All zeros is an empty list. */
struct table_names {
    struct string_list schemas;
    struct string_list tables;
    bool in_any_schema; /* ignore schemas, as a target's may differ from the source's */
};

void table_names_add(struct table_names *names, const char *schema, const char *name);

/* Adds the table and all that are above it. */
void table_names_add_lineage(struct table_names *names, const struct table_def *table);
void table_names_free(struct table_names *names);

#define UNMATCHED_REMEDY "check its spelling and letter case, unless the table comes later"

/*
 * Reports each pattern and filter that matches none of names. One that excludes tables may match
 * one of extra instead, which may be NULL. is_mistake is set for one that selects tables, or that
 * would match but for its letter case.
 */
void selection_find_unmatched(const struct settings *settings, const struct table_names *names,
                              const struct table_names *extra,
                              void (*report)(void *context, const char *problem, bool is_mistake),
                              void *context);

/* Whether it is another node's dead-letter queue, whose rows would mix with a target's own. */
bool is_dlq_for_target(const struct settings *settings, const struct table_def *table);

/* The pattern that matches this table alone. The caller frees it. */
char *pattern_of_table(const char *schema, const char *name);

/* Appends that pattern as one word of a shell command, for a remedy. */
void pattern_put_word(struct wc_buf *out, const struct table_def *table);

/* Appends name with its wildcards escaped. */
void pattern_put_literal(struct wc_buf *out, const char *name);

#endif
