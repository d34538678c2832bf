#include "database_check.h"

#include <stdlib.h>

#include "sql/db.h"

void
database_check(struct checklist *list, const char *label, const char *uri,
               const struct settings *settings)
{
    struct db_verdict verdict;
    struct wc_error err;
    enum wc_status status = db_check_access(label, uri, settings, &verdict, &err);
    if (verdict.durability_warning)
        checklist_add(list, "durability", CHECK_WARNING, "%s", verdict.durability_warning);
    if (checklist_passes(list, label, status, &err))
        checklist_add(list, label, CHECK_OK, "%s", verdict.summary);
    free(verdict.summary);
    free(verdict.durability_warning);
}
