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
enum wc_status command_cutover(const struct settings *settings, struct wc_error *err);
enum wc_status command_drop(const struct settings *settings, struct wc_error *err);
enum wc_status command_make_jwt(const struct settings *settings, struct wc_error *err);
enum wc_status command_position(const struct settings *settings, struct wc_error *err);
enum wc_status command_preflight(const struct settings *settings, struct wc_error *err);
enum wc_status command_slot_create(const struct settings *settings, struct wc_error *err);
enum wc_status command_slot_drop(const struct settings *settings, struct wc_error *err);
enum wc_status command_slot_list(const struct settings *settings, struct wc_error *err);

/* For complete. This gives a node of run the SQL target that it is bound to, unless one is given.
 */
void find_target(struct settings *settings);

/* Gives --node, if that is set, the flags of its last run. */
void find_flags(struct settings *settings);

/* Both, and without --node it takes the only node that feeds the target. */
void find_node(struct settings *settings);

/* Runs a command that has serve or source, with the metrics and the progress display around it. */
enum wc_status command_serve(const struct settings *settings, struct wc_error *err);

#endif
