#ifndef WALCAP_BASE_STRING_LIST_H
#define WALCAP_BASE_STRING_LIST_H

#include "walfmt/base.h"

/* Owns its strings. All zeros is an empty one. */
struct string_list {
    char **items;
    size_t count;
};

/* Appends a copy. */
void string_list_add(struct string_list *list, const char *text);
bool string_list_has(const struct string_list *list, const char *text);
void string_list_free(struct string_list *list);

/* Frees *text, and sets it to a copy of with, which may be NULL. */
void text_replace(char **text, const char *with);

#endif
