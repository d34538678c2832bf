#include "lookup.h"

#include <stdlib.h>
#include <uthash.h>

#include "walfmt/base.h"

struct lookup_entry {
    void *value;
    UT_hash_handle hh;
    char key[];
};

void **
lookup_at(struct lookup *lookup, const char *key)
{
    struct lookup_entry *entry;
    size_t len = strlen(key);
    HASH_FIND(hh, lookup->entries, key, len, entry);
    if (!entry) {
        entry = wc_alloc(sizeof *entry + len + 1);
        memcpy(entry->key, key, len + 1);
        HASH_ADD_KEYPTR(hh, lookup->entries, entry->key, len, entry);
    }
    return &entry->value;
}

void *
lookup_get(const struct lookup *lookup, const char *key)
{
    struct lookup_entry *entry;
    HASH_FIND_STR(lookup->entries, key, entry);
    return entry ? entry->value : NULL;
}

static char *
key_of(const char *schema, const char *name)
{
    return wc_format("%zu %s%s", schema ? strlen(schema) : 0, schema ? schema : "", name);
}

void **
lookup_at_name(struct lookup *lookup, const char *schema, const char *name)
{
    char *key = key_of(schema, name);
    void **value = lookup_at(lookup, key);
    free(key);
    return value;
}

void *
lookup_get_name(const struct lookup *lookup, const char *schema, const char *name)
{
    char *key = key_of(schema, name);
    void *value = lookup_get(lookup, key);
    free(key);
    return value;
}

void
lookup_keys(const struct lookup *lookup, struct string_list *out)
{
    for (struct lookup_entry *entry = lookup ? lookup->entries : NULL; entry;
         entry = entry->hh.next)
        string_list_add(out, entry->key);
}

void
lookup_release(struct lookup *lookup, bool owns_values)
{
    struct lookup_entry *entry = lookup->entries;
    HASH_CLEAR(hh, lookup->entries);
    for (struct lookup_entry *next; entry; entry = next) {
        next = entry->hh.next;
        if (owns_values)
            free(entry->value);
        free(entry);
    }
}
