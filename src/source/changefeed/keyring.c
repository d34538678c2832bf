#include "keyring.h"

#include <stdlib.h>
#include <time.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/signals.h"
#include "state/jwt_tables.h"

static enum wc_status
take_key(void *context, const struct wf_datum *row, struct wc_error *err)
{
    (void)err;
    struct keyring *keyring = context;
    EVP_PKEY *key = jwt_public_key((const char *)row[1].bytes.ptr);
    if (!key) {
        log_warning("the key '%s' in " JWT_KEYS_TABLE
                    " is not a public key of RSA (2048 bits or more) "
                    "or EC in PEM; store what openssl pkey -pubout prints",
                    (const char *)row[0].bytes.ptr);
        return WC_OK;
    }
    keyring->keys =
        (EVP_PKEY **)wc_realloc((void *)keyring->keys, (keyring->key_count + 1) * sizeof(void *));
    keyring->keys[keyring->key_count++] = key;
    return WC_OK;
}

enum wc_status
keyring_refresh(struct keyring *keyring, struct staging *staging, struct wc_error *err)
{
    unsigned hangups = signals_hangups();
    bool asked = !keyring->was_read || hangups != keyring->hangups;
    if (!asked && clock_ms() - keyring->read_ms < staging->settings->changefeed.key_refresh_ms)
        return WC_OK;
    if (!keyring->was_read)
        WC_TRY(jwt_tables_create(staging, err));
    keyring_release(keyring);
    *keyring = (struct keyring){.was_read = true, .read_ms = clock_ms(), .hangups = hangups};
    WC_TRY(jwt_tables_read(staging, take_key, keyring, &keyring->revoked, err));
    if (asked && keyring->key_count == 0)
        log_warning("%s." JWT_KEYS_TABLE
                    " has no key, so every request is refused; insert one, and "
                    "send SIGHUP",
                    staging->schema);
    log_write(asked ? LOG_INFO : LOG_DEBUG, "public keys: %zu, revoked tokens: %zu",
              keyring->key_count, keyring->revoked.count);
    return WC_OK;
}

void
keyring_release(struct keyring *keyring)
{
    for (size_t i = 0; i < keyring->key_count; i++)
        EVP_PKEY_free(keyring->keys[i]);
    free((void *)keyring->keys);
    string_list_free(&keyring->revoked);
}

enum wc_status
keyring_admit(const struct keyring *keyring, const char *token, const char *database,
              const char *schema, struct wc_error *err)
{
    if (!token)
        return wc_fail(
            err, WC_REJECTED,
            "a token is needed; send what walcap make-jwt prints as Authorization: Bearer");
    struct jwt_claims claims;
    enum wc_status status =
        jwt_verify(token, keyring->keys, keyring->key_count, time(NULL), &claims, err);
    if (status == WC_OK && string_list_has(&keyring->revoked, claims.id))
        status = wc_fail(err, WC_REJECTED, "it is revoked");
    else if (status == WC_OK && !jwt_allows(&claims, database, schema))
        status = wc_fail(err, WC_REJECTED, "it does not allow this path");
    jwt_claims_release(&claims);
    return status == WC_OK ? WC_OK : wc_context(err, "the token is refused");
}
