/* A webhook's path: /DATABASE[/SCHEMA][/TABLE][/a file's name, as in file.h]. */
#ifndef WALCAP_SOURCE_CHANGEFEED_ROUTE_H
#define WALCAP_SOURCE_CHANGEFEED_ROUTE_H

#include "file.h"

struct route {
    struct string_list parts;
    const char *database;
    const char *schema; /* NULL for a target without schemas */
    const char *table;  /* of a query changefeed; else NULL */
    struct file_name file;
    struct wc_buf name; /* of the changefeed: the path without the file, spelled in one way */
};

/* WC_MISSING for another form of path. out must be released in any case. */
WC_MUST_CHECK enum wc_status route_parse(const char *path, bool has_schemas, struct route *out,
                                         struct wc_error *err);
void route_release(struct route *route);

#endif
