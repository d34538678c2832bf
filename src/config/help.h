/* Prints --help, and has the wording that it shares with the man page and the reference. */
#ifndef WALCAP_CONFIG_HELP_H
#define WALCAP_CONFIG_HELP_H

#include "table.h"
#include "walfmt/buf.h"

/* Prints the help of command, or the list of commands if that is NULL. */
void help_print(FILE *to, const struct command *commands, const struct command *command);

extern const char help_tagline[];
extern const char help_on_settings[];

/* Each replaces the contents of text, and returns them. */
const char *help_usage(struct wc_buf *text, const struct command *command);
const char *help_flag(struct wc_buf *text, const struct setting *setting);
const char *help_meaning(struct wc_buf *text, const struct setting *setting);

#endif
