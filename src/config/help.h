/* The wording that --help and the man page share. */
#ifndef WALCAP_CONFIG_HELP_H
#define WALCAP_CONFIG_HELP_H

#include "table.h"
#include "walfmt/buf.h"

extern const char help_tagline[];
extern const char help_on_settings[];

/* Each replaces the contents of text, and returns them. */
const char *help_usage(struct wc_buf *text, enum command command);
const char *help_flag(struct wc_buf *text, const struct setting *setting);
const char *help_meaning(struct wc_buf *text, const struct setting *setting);

#endif
