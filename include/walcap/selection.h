/*
 * Which tables walcap takes, for every source and command. A table is judged by its own name and
 * by those of all its ancestors, partitioned or inherited from. Names are in UTF-8, and nothing
 * else of a definition is read.
 */
#ifndef WALCAP_SELECTION_H
#define WALCAP_SELECTION_H

#include "walcap/definition.h"

/* By --table, --exclude-table and the filters of fetch and verify. Never walcap's own tables. */
bool selection_takes(const struct settings *settings, const struct table_def *table);

/* The same, for a table without ancestors. */
bool selection_takes_name(const struct settings *settings, const char *schema, const char *name);

/* Whether no flag narrows the selection. */
bool selection_takes_all(const struct settings *settings);

/* By --table and --exclude-table alone. */
bool selection_patterns_take(const struct settings *settings, const struct table_def *table);

/* Whether one of these patterns, written as for --table, matches the table or an ancestor. */
bool selection_matches(const struct string_list *patterns, const struct table_def *table);

/* A filter that is no regular expression matches nothing, so commands ask this first. */
WC_MUST_CHECK enum wc_status selection_check_filters(const struct settings *settings,
                                                     struct wc_error *err);

/* Whether walcap keeps state in a table of that name. --target-schema can put one in any schema. */
bool is_own_table(const char *name);

/* Whether one pattern matches that one name. */
bool pattern_matches(const char *pattern, const char *schema, const char *name);

/* Appends name with its wildcards escaped. */
void pattern_put_literal(struct wc_buf *out, const char *name);

#endif
