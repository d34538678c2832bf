#include "checklist.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void
checklist_add(struct checklist *list, const char *name, enum outcome outcome, const char *format,
              ...)
{
    char message[4000];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);

    struct check *check = wc_alloc(sizeof *check);
    *check = (struct check){wc_strdup(name), outcome, wc_strdup(message), NULL};
    *(list->last ? &list->last->next : &list->first) = check;
    list->last = check;
    list->counts[outcome]++;
}

bool
checklist_passes(struct checklist *list, const char *name, enum wc_status status,
                 const struct wc_error *err)
{
    if (status != WC_OK)
        checklist_add(list, name, CHECK_FAILED, "%s", err->message);
    return status == WC_OK;
}

bool
checklist_has(const struct checklist *list, const char *name)
{
    for (const struct check *check = list->first; check; check = check->next)
        if (strcmp(check->name, name) == 0)
            return true;
    return false;
}

void
checklist_release(struct checklist *list)
{
    for (struct check *check = list->first, *next; check; check = next) {
        next = check->next;
        free(check->name);
        free(check->message);
        free(check);
    }
}
