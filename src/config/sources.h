/* Reads settings from the command line and from the config file. */
#ifndef WALCAP_CONFIG_SOURCES_H
#define WALCAP_CONFIG_SOURCES_H

#include "table.h"

/* Stores the flags, and sets settings->command from the other words. */
WC_MUST_CHECK enum wc_status flags_read(struct settings *settings, const struct command *commands,
                                        int argc, char *const *argv, struct wc_error *err);

struct sections {
    int64_t *nodes; /* in the file's order; the caller frees them */
    size_t count;
    bool connect; /* some section has a source or a state */
};

/* Checks the whole file, and takes what applies to the command and the node. */
WC_MUST_CHECK enum wc_status config_read(struct settings *settings, const char *path,
                                         struct sections *sections, struct wc_error *err);

#endif
