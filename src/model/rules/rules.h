/*
 * A node's rules: --exclude-column, --mask, --where and --rename. Patterns are matched against the
 * source's names, in UTF-8. main makes the one of settings->rules, which all threads share. Where
 * it is only read, NULL stands for one without rules.
 */
#ifndef WALCAP_RULES_H
#define WALCAP_RULES_H

#include <stdatomic.h>

#include "config/settings.h"
#include "model/rules/condition.h"

enum rule_kind { RULE_EXCLUDE, RULE_MASK, RULE_WHERE, RULE_RENAME, RULE_KINDS };

/* Where several rules take one column, the latest of these holds. */
enum hiding { NOT_HIDDEN, MASKED_BY_HASH, MASKED_BY_TEXT, MASKED_BY_NULL, EXCLUDED };

struct rule {
    enum rule_kind kind;
    char *text;    /* the flag's value */
    char *pattern; /* of columns, or of tables */
    enum hiding hiding;
    const char *value; /* a mask's text, or the new name */
    struct condition *condition;
    bool is_new;             /* the node does not remember it */
    atomic_bool has_matched; /* a column, or for the last two kinds a table */
};

enum { KEY_MARK_SIZE = 17 };

struct rules {
    struct rule *items;
    size_t count;
    bool is_given[RULE_KINDS]; /* so the node's remembered ones of that kind do not hold */
    struct wc_buf key;
    char key_mark[KEY_MARK_SIZE]; /* tells one key from another; empty unless a rule hashes */
    struct pins *pins;

    /* Set by rules_adopt. */
    bool are_applied;            /* to the rows already, so that no key is needed */
    bool is_adopted[RULE_KINDS]; /* so is_given, though by no flag */

    /* Set by rules_recall. */
    bool is_recalled;
    struct rules *former; /* those that the destination's rows are under, if they differ */

    /*
     * Set where materialized views are delivered as tables. For the stream's thread: fails if the
     * rows of one would give away what the rules hide, with WC_MISSING if the source has dropped
     * it.
     */
    enum wc_status (*judge_view)(const struct settings *settings, uint32_t oid,
                                 struct wc_error *err);
    struct string_list harmless_views; /* their OIDs, which it keeps */
    bool needs_pages; /* set by engine/rules/check.c: the log has too little for a filter */

    /* For engine/rule_note.c and engine/rules/memory.c. */
    bool has_note;
    bool has_latest; /* the state has a copy of the node's latest note */
    bool has_slot;
    bool is_checked;
    char *source_id; /* NULL until they are stored */
    int64_t node;
    size_t stored_pins;
};

/* WC_USAGE for a flag that is not well formed. Free *out in any case. */
WC_MUST_CHECK enum wc_status rules_new(const struct settings *settings, struct rules **out,
                                       struct wc_error *err);

/* Safe on NULL. */
void rules_free(struct rules *rules);

/* The flag of a kind, without the dashes in front. */
const char *rule_flag(enum rule_kind kind);

bool rules_have(const struct rules *rules, enum rule_kind kind);

/* Whether any rule is about columns or rows, and not only about names. */
bool rules_hide(const struct rules *rules);

/* The rules with their pins, as a node remembers them: empty for none. The caller frees it. */
char *rules_to_text(const struct rules *rules);

/* Appends a line for each rule, and for the key. */
void rules_put_lines(const struct rules *rules, struct wc_buf *out);

/*
 * Takes over what a node remembers: its pins, and its rules of each kind that no flag has given.
 * Called once, while no ruling exists. Fails if a rule hashes and there is no key.
 */
WC_MUST_CHECK enum wc_status rules_recall(struct rules *rules, const char *text,
                                          struct wc_error *err);

/* Takes only the pins of such a text, at any time. */
WC_MUST_CHECK enum wc_status rules_recall_pins(struct rules *rules, const char *text,
                                               struct wc_error *err);

/*
 * After rules_recall, for the text of the rules that the node had last, wherever it delivered:
 * takes its pins, and fails if one of them would end though no flag of its kind is given.
 */
WC_MUST_CHECK enum wc_status rules_succeed(struct rules *rules, const char *text,
                                           struct wc_error *err);

/* Whether it has a rule of the same kind and text. */
bool rules_include(const struct rules *rules, const struct rule *rule);

/* The first rule about columns or rows that other lacks; else NULL. */
const struct rule *rules_find_unshared(const struct rules *rules, const struct rules *other);

/* Whether two such texts have the same rules and key, whatever their pins. */
bool rules_texts_agree(const char *a, const char *b);

/*
 * Before rules_recall, for rows that are under the rules of text already: takes those as if flags
 * had given them. Fails if the flags or the key would hide anything otherwise.
 */
WC_MUST_CHECK enum wc_status rules_adopt(struct rules *rules, const char *text,
                                         struct wc_error *err);

/* Once the destination is under the new rules, or sure to be. No ruling of former may be left. */
void rules_forget_former(struct rules *rules);

/* Replaces the --rename rules of one with those of another. No ruling of it may be left. */
void rules_take_renames(struct rules *rules, const struct rules *from);

/* Only the --rename rules of a node's text, which need no key. Free *out in any case. */
WC_MUST_CHECK enum wc_status rules_recall_renames(const char *text, struct rules **out,
                                                  struct wc_error *err);

/* A table's name at the destination. The caller frees both. */
struct renamed {
    char *schema;
    char *name;
};

/* False, with out unset, if the table keeps its name. */
bool rules_rename(const struct rules *rules, const char *schema, const char *name,
                  struct renamed *out);

/* For rules_new: refuses a --rename whose two sides do not fit each other. */
WC_MUST_CHECK enum wc_status rename_check(const struct rule *rule, struct wc_error *err);

#endif
