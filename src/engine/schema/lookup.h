/* Pointers by text. All zeros is an empty one. It copies its keys. */
#ifndef WALCAP_ENGINE_SCHEMA_LOOKUP_H
#define WALCAP_ENGINE_SCHEMA_LOOKUP_H

#include "base/string_list.h"

struct lookup {
    struct lookup_entry *entries;
};

/* The place of the key's value, which starts as NULL. */
void **lookup_at(struct lookup *lookup, const char *key);

/* NULL if it has none. */
void *lookup_get(const struct lookup *lookup, const char *key);

/* The same two, for a name within a schema, which may be NULL. */
void **lookup_at_name(struct lookup *lookup, const char *schema, const char *name);
void *lookup_get_name(const struct lookup *lookup, const char *schema, const char *name);

/* Adds its keys to out. lookup may be NULL. */
void lookup_keys(const struct lookup *lookup, struct string_list *out);

/* Calls free() on the values if they are its own. */
void lookup_release(struct lookup *lookup, bool owns_values);

#endif
