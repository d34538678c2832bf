/* MySQL and MariaDB as a source. A build without the mysql feature refuses each call by name. */
#ifndef WALCAP_SOURCE_MYSQL_SOURCE_H
#define WALCAP_SOURCE_MYSQL_SOURCE_H

#include "walcap/source.h"

WC_MUST_CHECK enum wc_status mysql_source_open(const struct settings *settings,
                                               struct status *status, struct source **out,
                                               struct wc_error *err);

enum finding { FINDING_OK, FINDING_WARNING, FINDING_FAILURE };

/* Of a problem, message names the cause and then the fix. */
typedef void (*finding_fn)(void *context, const char *name, enum finding finding,
                           const char *message);

/* Reports each check of what fetch and mylogical need of --source. Changes nothing. */
void mysql_source_check(const struct settings *settings, finding_fn report, void *context);

#endif
