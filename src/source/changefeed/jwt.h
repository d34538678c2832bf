/* The webhook's JSON Web Tokens: RS or ES 256, 384 or 512, signed and verified by OpenSSL. */
#ifndef WALCAP_SOURCE_CHANGEFEED_JWT_H
#define WALCAP_SOURCE_CHANGEFEED_JWT_H

#include <openssl/evp.h>

#include "base/string_list.h"
#include "walfmt/buf.h"

/* Appends claims with a new id. Each of allowed is DATABASE.SCHEMA, or DATABASE for all of it. */
WC_MUST_CHECK enum wc_status jwt_put_claims(const struct string_list *allowed, int64_t lifetime_ms,
                                            struct wc_buf *out, struct wc_error *err);

/* Appends the token. key_file holds a private key in PEM. */
WC_MUST_CHECK enum wc_status jwt_sign(struct wc_bytes claims, const char *key_file,
                                      struct wc_buf *out, struct wc_error *err);

/* NULL unless pem is a public key that can sign tokens. */
EVP_PKEY *jwt_public_key(const char *pem);

struct jwt_claims {
    char *id;
    struct string_list scopes; /* a database and a schema by turns */
};

/*
 * WC_REJECTED unless one of keys signed it, it has an id, and it is valid at now, in Unix seconds.
 * No error quotes it. out must be released in any case.
 */
WC_MUST_CHECK enum wc_status jwt_verify(const char *token, EVP_PKEY *const *keys, size_t key_count,
                                        int64_t now, struct jwt_claims *out, struct wc_error *err);

/* What jwt_verify does once the signature holds. */
WC_MUST_CHECK enum wc_status jwt_read_claims(struct wc_bytes json, int64_t now,
                                             struct jwt_claims *out, struct wc_error *err);

/* A NULL schema stands for a database that has none. */
bool jwt_allows(const struct jwt_claims *claims, const char *database, const char *schema);
void jwt_claims_release(struct jwt_claims *claims);

#endif
