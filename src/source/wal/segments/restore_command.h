/* One run of --restore-command, for one file. No message repeats the command's text. */
#ifndef WALCAP_SOURCE_WAL_SEGMENTS_RESTORE_COMMAND_H
#define WALCAP_SOURCE_WAL_SEGMENTS_RESTORE_COMMAND_H

#include "walfmt/base.h"

struct restore_command;

/* Starts text under sh, with name for %f and path for %p. Neither is quoted. */
WC_MUST_CHECK enum wc_status restore_command_start(const char *text, const char *name,
                                                   const char *path, struct restore_command **out,
                                                   struct wc_error *err);

/*
 * Waits a moment for its end. WC_AGAIN while it runs, and WC_MISSING if it says that the archive
 * lacks the file. A failure quotes what it printed.
 */
WC_MUST_CHECK enum wc_status restore_command_wait(struct restore_command *command,
                                                  struct wc_error *err);

/* Ends it and its children, if it still runs. Safe on NULL. */
void restore_command_free(struct restore_command *command);

#endif
