/* Named objects in a local directory or an S3 bucket. For one thread at a time. */
#ifndef WALCAP_STORAGE_STORE_H
#define WALCAP_STORAGE_STORE_H

#include "config/settings.h"
#include "walfmt/buf.h"

struct store;

/*
 * url is a path, file://PATH, or s3://BUCKET/PREFIX with keys and endpoint in its query or AWS_*.
 * It does no I/O. From the calls below, WC_RETRY means a temporary failure.
 */
WC_MUST_CHECK enum wc_status store_open(const char *url, const struct settings *settings,
                                        struct store **out, struct wc_error *err);

/* Safe on NULL. */
void store_close(struct store *store);

/* Its URL without any secret. */
const char *store_name(const struct store *store);

/* The object appears whole and durable, or not at all. */
WC_MUST_CHECK enum wc_status store_put(struct store *store, const char *name, struct wc_bytes bytes,
                                       struct wc_error *err);

typedef enum wc_status (*store_bytes_fn)(void *context, struct wc_bytes bytes,
                                         struct wc_error *err);

/* Streams the object. WC_MISSING when there is none. */
WC_MUST_CHECK enum wc_status store_get(struct store *store, const char *name, store_bytes_fn take,
                                       void *context, struct wc_error *err);

/* Appends, in byte order, up to most names that start with prefix and sort after after. */
WC_MUST_CHECK enum wc_status store_list(struct store *store, const char *prefix, const char *after,
                                        size_t most, struct string_list *names,
                                        struct wc_error *err);

/* An object that is not there is no failure. */
WC_MUST_CHECK enum wc_status store_remove(struct store *store, const char *name,
                                          struct wc_error *err);

#endif
