/* Preflight's check of a database that walcap writes to: a SQL target, or that of --state. */
#ifndef WALCAP_ENGINE_DATABASE_CHECK_H
#define WALCAP_ENGINE_DATABASE_CHECK_H

#include "checklist.h"
#include "config/settings.h"

/* Whether walcap can write to uri, which is what the flag of that label gave. */
void database_check(struct checklist *list, const char *label, const char *uri,
                    const struct settings *settings);

#endif
