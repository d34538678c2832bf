/* HEADER.CLAIMS.SIGNATURE, each in base64 for URLs (RFC 7515 and 7518). */
#include "jwt.h"

#include <errno.h>
#include <openssl/ec.h>
#include <openssl/err.h>
#include <openssl/pem.h>

#include "base/json_reader.h"

#define BASE64_URL "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_"

enum { LEAST_RSA_BITS = 2048 };

static const struct algorithm {
    const char *name;
    const EVP_MD *(*digest)(void);
    int curve_bits; /* 0 for RSA */
} algorithms[] = {
    {"RS256", EVP_sha256, 0},   {"RS384", EVP_sha384, 0},   {"RS512", EVP_sha512, 0},
    {"ES256", EVP_sha256, 256}, {"ES384", EVP_sha384, 384}, {"ES512", EVP_sha512, 521},
};

static bool
suits(const struct algorithm *algorithm, const EVP_PKEY *key)
{
    if (algorithm->curve_bits)
        return EVP_PKEY_base_id(key) == EVP_PKEY_EC && EVP_PKEY_bits(key) == algorithm->curve_bits;
    return EVP_PKEY_base_id(key) == EVP_PKEY_RSA && EVP_PKEY_bits(key) >= LEAST_RSA_BITS;
}

static const struct algorithm *
algorithm_for(const EVP_PKEY *key)
{
    for (size_t i = 0; key && i < ARRAY_LEN(algorithms); i++)
        if (suits(&algorithms[i], key))
            return &algorithms[i];
    return NULL;
}

/* A token has an EC signature as two numbers of this size, where OpenSSL has it in DER. */
static int
number_size(const struct algorithm *algorithm)
{
    return (algorithm->curve_bits + 7) / 8;
}

static void
put_base64(struct wc_bytes bytes, struct wc_buf *out)
{
    uint8_t *at = wc_buf_reserve(out, bytes.len / 3 * 4 + 5);
    EVP_EncodeBlock(at, bytes.ptr, (int)bytes.len);
    for (; *at && *at != '='; at++)
        *at = *at == '+' ? '-' : *at == '/' ? '_' : *at;
    wc_buf_end_at(out, at);
}

/* Decodes the part at *token, and moves past it and end, which must follow it. */
static bool
take_base64(const char **token, char end, struct wc_buf *out)
{
    const char *part = *token;
    size_t len = strspn(part, BASE64_URL);
    if (len == 0 || len % 4 == 1 || part[len] != end)
        return false;
    *token += len + 1;
    struct wc_buf padded = {0};
    for (size_t i = 0; i < wc_align(len, 4); i++)
        wc_buf_putc(&padded, (char)(i >= len         ? '='
                                    : part[i] == '-' ? '+'
                                    : part[i] == '_' ? '/'
                                                     : part[i]));
    int decoded = EVP_DecodeBlock(wc_buf_reserve(out, padded.len), padded.ptr, (int)padded.len);
    out->len = len * 3 / 4;
    wc_buf_free(&padded);
    return decoded > 0;
}

static bool
numbers_from_der(const struct algorithm *algorithm, struct wc_buf *signature)
{
    const uint8_t *der = signature->ptr;
    ECDSA_SIG *numbers = d2i_ECDSA_SIG(NULL, &der, (long)signature->len);
    int size = number_size(algorithm);
    signature->len = 0;
    uint8_t *at = wc_buf_reserve(signature, 2 * (size_t)size);
    signature->len = 2 * (size_t)size;
    bool made = numbers && BN_bn2binpad(ECDSA_SIG_get0_r(numbers), at, size) == size &&
                BN_bn2binpad(ECDSA_SIG_get0_s(numbers), at + size, size) == size;
    ECDSA_SIG_free(numbers);
    return made;
}

static bool
der_from_numbers(const struct algorithm *algorithm, struct wc_buf *signature)
{
    int size = number_size(algorithm);
    ECDSA_SIG *numbers = signature->len == 2 * (size_t)size ? ECDSA_SIG_new() : NULL;
    uint8_t *der = NULL;
    int len = numbers && ECDSA_SIG_set0(numbers, BN_bin2bn(signature->ptr, size, NULL),
                                        BN_bin2bn(signature->ptr + size, size, NULL))
                  ? i2d_ECDSA_SIG(numbers, &der)
                  : 0;
    signature->len = 0;
    if (len > 0)
        wc_buf_put(signature, der, (size_t)len);
    OPENSSL_free(der);
    ECDSA_SIG_free(numbers);
    return len > 0;
}

static bool
put_signed(struct wc_bytes claims, EVP_PKEY *key, const struct algorithm *algorithm,
           struct wc_buf *out)
{
    struct wc_buf part = {0};
    size_t start = out->len;
    wc_buf_printf(&part, "{\"alg\":\"%s\",\"typ\":\"JWT\"}", algorithm->name);
    put_base64(wc_buf_bytes(&part), out);
    wc_buf_putc(out, '.');
    put_base64(claims, out);

    part.len = 0;
    size_t len = (size_t)EVP_PKEY_size(key);
    EVP_MD_CTX *signing = EVP_MD_CTX_new();
    bool made = signing && EVP_DigestSignInit(signing, NULL, algorithm->digest(), NULL, key) == 1 &&
                EVP_DigestSign(signing, wc_buf_reserve(&part, len), &len, out->ptr + start,
                               out->len - start) == 1;
    EVP_MD_CTX_free(signing);
    part.len = len;
    made = made && (!algorithm->curve_bits || numbers_from_der(algorithm, &part));
    wc_buf_putc(out, '.');
    if (made)
        put_base64(wc_buf_bytes(&part), out);
    wc_buf_free(&part);
    return made;
}

enum wc_status
jwt_sign(struct wc_bytes claims, const char *key_file, struct wc_buf *out, struct wc_error *err)
{
    FILE *file = fopen(key_file, "re");
    if (!file)
        return wc_fail(err, WC_FAILED, "cannot open --key %s: %s", key_file, strerror(errno));
    /* The empty passphrase keeps OpenSSL from asking for one. */
    EVP_PKEY *key = PEM_read_PrivateKey(file, NULL, NULL, "");
    fclose(file);
    const struct algorithm *algorithm = algorithm_for(key);
    bool made = algorithm && put_signed(claims, key, algorithm, out);
    EVP_PKEY_free(key);
    if (!made)
        return wc_fail(err, WC_FAILED,
                       "%s is not an unencrypted private key of RSA (2048 bits or more) or EC "
                       "(P-256, P-384, P-521); make one with: openssl ecparam -genkey -name "
                       "prime256v1",
                       key_file);
    return WC_OK;
}

EVP_PKEY *
jwt_public_key(const char *pem)
{
    BIO *text = BIO_new_mem_buf(pem, -1);
    EVP_PKEY *key = text ? PEM_read_bio_PUBKEY(text, NULL, NULL, "") : NULL;
    BIO_free(text);
    ERR_clear_error();
    if (algorithm_for(key))
        return key;
    EVP_PKEY_free(key);
    return NULL;
}

static enum wc_status
read_header(void *context, const struct json_member *member, struct wc_error *err)
{
    const struct algorithm **algorithm = context;
    if (json_member_is(member, "crit"))
        return wc_fail(err, WC_REJECTED, "it needs extensions");
    for (size_t i = 0; json_member_is(member, "alg") && i < ARRAY_LEN(algorithms); i++)
        if (wc_bytes_equal(member->text, wc_bytes_of(algorithms[i].name)))
            *algorithm = &algorithms[i];
    return WC_OK;
}

static bool
is_signed_by(EVP_PKEY *key, const struct algorithm *algorithm, struct wc_bytes text,
             const struct wc_buf *signature)
{
    EVP_MD_CTX *verifying = suits(algorithm, key) ? EVP_MD_CTX_new() : NULL;
    bool holds =
        verifying && EVP_DigestVerifyInit(verifying, NULL, algorithm->digest(), NULL, key) == 1 &&
        EVP_DigestVerify(verifying, signature->ptr, signature->len, text.ptr, text.len) == 1;
    EVP_MD_CTX_free(verifying);
    /* The TLS connection would take what is left there for its own failure. */
    ERR_clear_error();
    return holds;
}

enum { HEADER, CLAIMS, SIGNATURE, PARTS };

static enum wc_status
check_signature(const char *token, EVP_PKEY *const *keys, size_t key_count,
                struct wc_buf parts[PARTS], struct wc_error *err)
{
    const char *rest = token;
    const struct algorithm *algorithm = NULL;
    if (!take_base64(&rest, '.', &parts[HEADER]) || !take_base64(&rest, '.', &parts[CLAIMS]) ||
        !take_base64(&rest, 0, &parts[SIGNATURE]) ||
        json_each(wc_buf_bytes(&parts[HEADER]), JSON_OBJECT, read_header, (void *)&algorithm,
                  err) != WC_OK ||
        !algorithm)
        return wc_fail(err, WC_REJECTED, "it is not a JWT signed with RS or ES 256, 384 or 512");
    struct wc_bytes text = {(const uint8_t *)token, (size_t)(strrchr(token, '.') - token)};
    bool usable = !algorithm->curve_bits || der_from_numbers(algorithm, &parts[SIGNATURE]);
    for (size_t i = 0; usable && i < key_count; i++)
        if (is_signed_by(keys[i], algorithm, text, &parts[SIGNATURE]))
            return WC_OK;
    return wc_fail(err, WC_REJECTED, "no known key has signed it");
}

enum wc_status
jwt_verify(const char *token, EVP_PKEY *const *keys, size_t key_count, int64_t now,
           struct jwt_claims *out, struct wc_error *err)
{
    *out = (struct jwt_claims){0};
    struct wc_buf parts[PARTS] = {0};
    enum wc_status status = check_signature(token, keys, key_count, parts, err);
    if (status == WC_OK)
        status = jwt_read_claims(wc_buf_bytes(&parts[CLAIMS]), now, out, err);
    for (size_t i = 0; i < PARTS; i++)
        wc_buf_free(&parts[i]);
    return status;
}
