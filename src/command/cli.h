/* The subcommands. Each returns the process's exit status. */
#ifndef WALCAP_COMMAND_CLI_H
#define WALCAP_COMMAND_CLI_H

#include "engine/source_type.h"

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
int cli_fetch(const struct settings *settings);
int cli_verify(const struct settings *settings);
int cli_dlq_list(const struct settings *settings);
int cli_dlq_retry(const struct settings *settings);
int cli_dlq_purge(const struct settings *settings);
int cli_slot_changes(const struct settings *settings);
int cli_pglogical(const struct settings *settings);
int cli_mylogical(const struct settings *settings);
int cli_kafka(const struct settings *settings);
int cli_objstore(const struct settings *settings);
int cli_start(const struct settings *settings);
int cli_make_jwt(const struct settings *settings);

typedef enum wc_status (*cli_work_fn)(const struct settings *settings, struct status *status,
                                      struct wc_error *err);

/* Each runs its work, or its source, with signals, metrics and the progress display. */
int cli_serve(const struct settings *settings, cli_work_fn work);
int cli_follow(const struct settings *settings, const struct source_type *source);

/* Logs err unless status is WC_OK, and gives the exit status. */
int cli_finish(enum wc_status status, const struct wc_error *err);

#endif
