/* Keeps a transaction's events until its end is known: in memory, and past a limit in a file. */
#ifndef WALCAP_SOURCE_MYSQL_HOLD_H
#define WALCAP_SOURCE_MYSQL_HOLD_H

#include "walfmt/buf.h"

/* Zero it, and set directory, which is borrowed. */
struct hold {
    const char *directory;
    struct wc_buf memory; /* what follows the file's bytes */
    int fd;               /* while spilled is not 0 */
    uint64_t spilled;
};

/* Adds a record, which is head and then body. */
WC_MUST_CHECK enum wc_status hold_add(struct hold *hold, struct wc_bytes head, struct wc_bytes body,
                                      struct wc_error *err);

uint64_t hold_size(const struct hold *hold);

/* Drops what was added since it had that size. */
void hold_cut(struct hold *hold, uint64_t size);

typedef enum wc_status (*record_fn)(void *context, struct wc_bytes record, struct wc_error *err);

WC_MUST_CHECK enum wc_status hold_each(const struct hold *hold, record_fn take, void *context,
                                       struct wc_error *err);
void hold_free(struct hold *hold);

#endif
