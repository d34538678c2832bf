#ifndef WALCAP_STORAGE_INTERNAL_H
#define WALCAP_STORAGE_INTERNAL_H

#include "store.h"

/* The first member of each kind of store. The calls are those of store.h. */
struct store {
    char *name;
    enum wc_status (*put)(struct store *store, const char *name, struct wc_bytes bytes,
                          struct wc_error *err);
    enum wc_status (*get)(struct store *store, const char *name, store_bytes_fn take, void *context,
                          struct wc_error *err);
    enum wc_status (*list)(struct store *store, const char *prefix, const char *after, size_t most,
                           struct string_list *names, struct wc_error *err);
    enum wc_status (*remove)(struct store *store, const char *name, struct wc_error *err);
    void (*close)(struct store *store);
};

struct store *directory_open(const char *path);

/* location is what follows s3://. */
WC_MUST_CHECK enum wc_status s3_open(const char *location, const struct settings *settings,
                                     struct store **out, struct wc_error *err);

/* A parsed s3:// URL. prefix is empty or ends in a slash, and token may be NULL. */
struct s3_address {
    char *bucket;
    char *prefix;
    char *bucket_url; /* without a slash at its end */
    char *region;
    char *key_id;
    char *secret;
    char *token;
};

/* out must be released, even after a failure. */
WC_MUST_CHECK enum wc_status s3_address_parse(const char *location, struct s3_address *out,
                                              struct wc_error *err);
void s3_address_release(struct s3_address *address);

/* What walcap uses of a listing or an error. All zeros is an empty one. */
struct s3_reply {
    struct string_list keys;
    bool is_listing;
    bool truncated;
    char *next_token;
    char *code;
};

/* False unless it is well-formed. */
bool s3_reply_parse(struct wc_bytes xml, struct s3_reply *out);
void s3_reply_release(struct s3_reply *reply);

#endif
