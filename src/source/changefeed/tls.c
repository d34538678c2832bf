#include "tls.h"

#include <openssl/ec.h>
#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <time.h>

enum { DAY_S = 24 * 60 * 60, SELF_SIGNED_DAYS = 3650 };

static EVP_PKEY *
make_key(void)
{
    EVP_PKEY *key = NULL;
    EVP_PKEY_CTX *making = EVP_PKEY_CTX_new_id(EVP_PKEY_EC, NULL);
    if (making && EVP_PKEY_keygen_init(making) == 1 &&
        EVP_PKEY_CTX_set_ec_paramgen_curve_nid(making, NID_X9_62_prime256v1) == 1)
        EVP_PKEY_keygen(making, &key);
    EVP_PKEY_CTX_free(making);
    return key;
}

static bool
use_self_signed(SSL_CTX *tls)
{
    EVP_PKEY *key = make_key();
    X509 *certificate = X509_new();
    X509_NAME *name = certificate ? X509_get_subject_name(certificate) : NULL;
    bool used = key && name && X509_set_version(certificate, 2) &&
                ASN1_INTEGER_set(X509_get_serialNumber(certificate), time(NULL)) &&
                X509_gmtime_adj(X509_getm_notBefore(certificate), -DAY_S) &&
                X509_time_adj_ex(X509_getm_notAfter(certificate), SELF_SIGNED_DAYS, 0, NULL) &&
                X509_NAME_add_entry_by_txt(name, "CN", MBSTRING_ASC, (const uint8_t *)"walcap", -1,
                                           -1, 0) &&
                X509_set_issuer_name(certificate, name) && X509_set_pubkey(certificate, key) &&
                X509_sign(certificate, key, EVP_sha256()) &&
                SSL_CTX_use_certificate(tls, certificate) == 1 &&
                SSL_CTX_use_PrivateKey(tls, key) == 1;
    X509_free(certificate);
    EVP_PKEY_free(key);
    return used;
}

static enum wc_status
fail_openssl(const char *what, const char *file, struct wc_error *err)
{
    const char *cause = ERR_reason_error_string(ERR_peek_error());
    ERR_clear_error();
    return wc_fail(err, WC_FAILED, "cannot use %s%s: %s", what, file,
                   cause ? cause : "it cannot be read");
}

enum wc_status
tls_prepare(const struct changefeed_settings *settings, SSL_CTX **out, struct wc_error *err)
{
    const char *certificate = settings->tls_certificate;
    const char *key = settings->tls_private_key;
    *out = NULL;
    if (!certificate != !key ||
        (certificate != NULL) + settings->tls_self_signed + settings->disable_tls != 1)
        return wc_fail(err, WC_USAGE,
                       "start needs one of: --tls-certificate with --tls-private-key, "
                       "--tls-self-signed, --disable-tls");
    if (settings->disable_tls)
        return WC_OK;
    SSL_CTX *tls = *out = SSL_CTX_new(TLS_server_method());
    if (!tls || !SSL_CTX_set_min_proto_version(tls, TLS1_2_VERSION))
        return fail_openssl("TLS", "", err);
    if (!certificate)
        return use_self_signed(tls) ? WC_OK : fail_openssl("--tls-self-signed", "", err);
    /* The empty passphrase keeps OpenSSL from asking for one. */
    SSL_CTX_set_default_passwd_cb_userdata(tls, "");
    if (SSL_CTX_use_certificate_chain_file(tls, certificate) != 1)
        return fail_openssl("--tls-certificate ", certificate, err);
    if (SSL_CTX_use_PrivateKey_file(tls, key, SSL_FILETYPE_PEM) != 1 ||
        SSL_CTX_check_private_key(tls) != 1)
        return fail_openssl("--tls-private-key ", key, err);
    return WC_OK;
}
