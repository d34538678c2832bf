/* The work behind the subcommands that look after a node. They print their reports on stdout. */
#ifndef WALCAP_COMMAND_OPERATE_H
#define WALCAP_COMMAND_OPERATE_H

#include "config/settings.h"

/* Also the exit status, as monitoring plugins have it. */
enum verdict { VERDICT_OK, VERDICT_WARNING, VERDICT_CRITICAL, VERDICT_UNKNOWN };

/* When it cannot tell, the report says why. */
enum verdict operate_health(const struct settings *settings);

/* Each leaves logging err to its caller. */
enum wc_status operate_position(const struct settings *settings, struct wc_error *err);
enum wc_status operate_slot_list(const struct settings *settings, struct wc_error *err);
enum wc_status operate_slot_create(const struct settings *settings, struct wc_error *err);
enum wc_status operate_slot_drop(const struct settings *settings, struct wc_error *err);
enum wc_status operate_preflight(const struct settings *settings, struct wc_error *err);

#endif
