/* What follows from --rename, beyond rules_rename itself. Names are in UTF-8. */
#ifndef WALCAP_RENAME_H
#define WALCAP_RENAME_H

#include "model/rules/rules.h"

void renamed_release(struct renamed *renamed);

/* Whether a table has another name under one set of rules than under the other. */
bool rules_name_otherwise(const struct rules *a, const struct rules *b, const char *schema,
                          const char *name);

/* Whether the rule's TO has a schema. */
bool rename_gives_schema(const struct rule *rule);

/* The pattern for the schema in its FROM, which the caller frees; else NULL. */
char *rename_from_schema(const struct rule *rule);

/*
 * The source's name that the rule would turn into this one, taking home for what the rule drops.
 * schema is NULL where the destination has lost it. An earlier rule may take that table first, so
 * the caller checks the guess with rules_rename. False, with out unset, if the name does not fit.
 */
bool rename_guess_origin(const struct rule *rule, const char *home, const char *schema,
                         const char *name, struct renamed *out);

/* The FROM=TO that undoes the rule, which the caller frees. NULL if it drops a part of a name. */
char *rename_reversed(const struct rule *rule);

/* Refuses a new name that no destination can take. */
WC_MUST_CHECK enum wc_status rename_check_table(const struct settings *settings, const char *schema,
                                                const char *name, struct wc_error *err);

/* Which table has each name at a destination. All zeros is an empty one. */
struct name_claims {
    struct name_claim *items;
};

/* Fails if another table has its new name, or as rename_check_table does. */
WC_MUST_CHECK enum wc_status name_claims_add(struct name_claims *claims,
                                             const struct settings *settings, const char *schema,
                                             const char *name, struct wc_error *err);
void name_claims_remove(struct name_claims *claims, const struct settings *settings,
                        const char *schema, const char *name);

/* Leaves it empty. */
void name_claims_release(struct name_claims *claims);

#endif
