#ifndef WALCAP_BASE_FILES_H
#define WALCAP_BASE_FILES_H

#include "walfmt/buf.h"

/* Makes the name of a new file durable. On failure errno says why. */
WC_MUST_CHECK bool file_sync_name(const char *path);

/* Makes a directory and those above it, for their owner alone. On failure errno says why. */
WC_MUST_CHECK bool file_make_dirs(const char *path);

/* Removes what it can of all that is under a directory. Follows no link that it finds there. */
void file_empty_dir(const char *path);

/* Writes all of bytes, waiting for a descriptor that does not block too. Sets errno on failure. */
WC_MUST_CHECK bool file_write_all(int fd, struct wc_bytes bytes);

/* Appends text so that a shell reads it as one word, for a message that prints a command. */
void shell_word_put(struct wc_buf *out, const char *text);

#endif
