/* The public keys and the revoked tokens, from their tables in the staging schema. */
#ifndef WALCAP_SOURCE_CHANGEFEED_KEYRING_H
#define WALCAP_SOURCE_CHANGEFEED_KEYRING_H

#include "jwt.h"
#include "state/staging.h"

/* All zeros is one that was never read. */
struct keyring {
    EVP_PKEY **keys;
    size_t key_count;
    struct string_list revoked;
    bool was_read;
    int64_t read_ms;
    unsigned hangups;
};

/* Reads the tables if --key-refresh has passed or SIGHUP has come. At first it creates them. */
WC_MUST_CHECK enum wc_status keyring_refresh(struct keyring *keyring, struct staging *staging,
                                             struct wc_error *err);
void keyring_release(struct keyring *keyring);

/* WC_REJECTED unless token, which may be NULL, may write there. */
WC_MUST_CHECK enum wc_status keyring_admit(const struct keyring *keyring, const char *token,
                                           const char *database, const char *schema,
                                           struct wc_error *err);

#endif
