#include "string_list.h"

#include <stdlib.h>

void
string_list_add(struct string_list *list, const char *text)
{
    list->items = wc_realloc(list->items, (list->count + 1) * sizeof *list->items);
    list->items[list->count++] = wc_strdup(text);
}

bool
string_list_has(const struct string_list *list, const char *text)
{
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(list->items[i], text) == 0)
            return true;
    return false;
}

void
string_list_free(struct string_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    free(list->items);
    *list = (struct string_list){0};
}

void
text_replace(char **text, const char *with)
{
    char *copy = with ? wc_strdup(with) : NULL;
    free(*text);
    *text = copy;
}
