/* MySQL and MariaDB as a source. A build without the mysql feature refuses each call by name. */
#ifndef WALCAP_SOURCE_MYSQL_SOURCE_H
#define WALCAP_SOURCE_MYSQL_SOURCE_H

#include "engine/source_type.h"

WC_MUST_CHECK enum wc_status mysql_source_open(const struct settings *settings,
                                               struct status *status, struct source **out,
                                               struct wc_error *err);

WC_MUST_CHECK enum wc_status mysql_view_open(const struct settings *settings,
                                             struct copy_view **out, struct wc_error *err);

WC_MUST_CHECK enum wc_status mysql_watch_open(const struct settings *settings,
                                              struct log_watch **out, struct wc_error *err);

/* Reports each check of what fetch and mylogical need of --source. Changes nothing. */
void mysql_source_check(struct checklist *list, const struct settings *settings);

#endif
