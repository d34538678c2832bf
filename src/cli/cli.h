/* The subcommands. Each returns the process's exit status. */
#ifndef WALCAP_CLI_H
#define WALCAP_CLI_H

#include "walcap/settings.h"

int cli_run(const struct settings *settings);
int cli_init(const struct settings *settings);
int cli_reset(const struct settings *settings);
int cli_drop(const struct settings *settings);
int cli_decode(const struct settings *settings);
int cli_position(const struct settings *settings);
int cli_slot_health(const struct settings *settings);
int cli_slot_list(const struct settings *settings);
int cli_slot_create(const struct settings *settings);
int cli_slot_drop(const struct settings *settings);
int cli_preflight(const struct settings *settings);

/* Logs err unless status is WC_OK, and gives the exit status. */
int cli_finish(enum wc_status status, const struct wc_error *err);

#endif
