/* Remedies that errors of several layers share. */
#ifndef WALCAP_CONFIG_REMEDY_H
#define WALCAP_CONFIG_REMEDY_H

#include "settings.h"

#define DEFAULT_LOGICAL_SLOT "replicator"

/* Adds to err the walcap fetch that replaces a SQL target's rows and position. */
enum wc_status remedy_fetch_again(const struct settings *settings, struct wc_error *err);

/* Adds "; PURPOSE, add FLAGS" for the table that pattern matches. Returns err's status. */
enum wc_status remedy_recopy(struct wc_error *err, const char *purpose, const char *pattern);

/* For walcap kafka: adds the way past changes of a table that no consumer can apply. */
enum wc_status remedy_pass_and_recopy(struct wc_error *err, const char *pattern);

#endif
