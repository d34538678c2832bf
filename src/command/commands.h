/* The table of commands, and the functions of those that are implemented in this folder. */
#ifndef WALCAP_COMMAND_COMMANDS_H
#define WALCAP_COMMAND_COMMANDS_H

#include "config/settings.h"

/* In the order of walcap --help. A row without a name ends it. */
extern const struct command commands[];

/* The exit statuses of slot health, as monitoring plugins have them. */
enum verdict { VERDICT_OK, VERDICT_WARNING, VERDICT_CRITICAL, VERDICT_UNKNOWN };

int command_slot_health(const struct settings *settings);
int command_verify(const struct settings *settings);
enum wc_status command_fetch(const struct settings *settings, struct status *status,
                             struct wc_error *err);
enum wc_status command_make_jwt(const struct settings *settings, struct wc_error *err);
enum wc_status command_position(const struct settings *settings, struct wc_error *err);
enum wc_status command_preflight(const struct settings *settings, struct wc_error *err);
enum wc_status command_slot_create(const struct settings *settings, struct wc_error *err);
enum wc_status command_slot_drop(const struct settings *settings, struct wc_error *err);
enum wc_status command_slot_list(const struct settings *settings, struct wc_error *err);

/* Runs a command that has serve or source, with the metrics and the progress display around it. */
enum wc_status command_serve(const struct settings *settings, struct wc_error *err);

#endif
