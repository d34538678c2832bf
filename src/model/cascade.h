/*
 * What foreign keys do to other tables when rows are deleted or updated, for a source whose log
 * leaves that out. Only the destination has the rows that they reach, so a cascade is told as the
 * parent's values and the keys to follow. Its form is JSON: see "cascade" in formats.md.
 */
#ifndef WALCAP_MODEL_CASCADE_H
#define WALCAP_MODEL_CASCADE_H

#include "base/json_reader.h"
#include "definition.h"

enum key_action { ACTION_NONE, ACTION_CASCADE, ACTION_SET_NULL };

struct foreign_key {
    char *name;
    char *table;
    char *parent;
    struct string_list columns;
    struct string_list parent_columns;
    struct string_list collations; /* MySQL's, for each column; empty where bytes are compared */
    enum key_action on_delete;
    enum key_action on_update;
};

/* All zeros is an empty list. */
struct foreign_keys {
    struct foreign_key *at;
    size_t count;
};

/* Appends a copy, which is lent until the list changes. */
struct foreign_key *foreign_keys_add(struct foreign_keys *keys, const struct foreign_key *key);
void foreign_keys_remove(struct foreign_keys *keys, size_t index);
void foreign_keys_free(struct foreign_keys *keys);
void foreign_key_release(struct foreign_key *key);

/* As a JSON array. */
void foreign_keys_put(const struct foreign_keys *keys, struct wc_buf *out);
WC_MUST_CHECK bool foreign_keys_read(yajl_val array, struct foreign_keys *out);

/* Appends the tables that have the keys, each once, in their order. */
void foreign_keys_list_tables(const struct foreign_keys *keys, struct string_list *out);

/* Whether it refers to one of these columns of its parent. */
bool foreign_key_refers_to(const struct foreign_key *key, const struct string_list *columns);

struct cascade {
    struct table_def *parent; /* with only the columns that keys refer to */
    size_t row_count;
    struct wf_datum *old_rows; /* one after another */
    struct wf_datum *new_rows; /* NULL for a delete */
    struct foreign_keys keys;
    yajl_val tree;
};

/* Release out even after a failure. */
WC_MUST_CHECK enum wc_status cascade_read(struct wc_bytes json, struct cascade *out,
                                          struct wc_error *err);
void cascade_release(struct cascade *cascade);

/* What can be told of a collation without a server. */
struct collation {
    bool pads;         /* trailing spaces do not count */
    bool is_binary;    /* all else does */
    bool knows_ascii;  /* printable ASCII is equal only as ignores_case says */
    bool ignores_case; /* set only with knows_ascii */
};

struct collation collation_named(const char *name);

/* Appends a form of text. Texts that have the same form are equal. */
void collation_put_form(struct collation collation, struct wc_bytes text, struct wc_buf *out);

/* Whether two such texts are also unequal where their forms differ. */
bool collation_is_sure_of(struct collation collation, struct wc_bytes text);

bool is_printable_ascii(struct wc_bytes text);

#endif
