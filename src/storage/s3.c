/* A store in an S3 bucket. Every request is sent again after a failure that may pass. */
#include <curl/curl.h>
#include <openssl/sha.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/signals.h"
#include "internal.h"
#include "walfmt/crc.h"

enum { PAGE_KEYS = 1000, REPLY_LIMIT = 16 * 1024 * 1024 };
enum { FIRST_BACKOFF_MS = 100, LONGEST_BACKOFF_MS = 5000, LEAST_RETRIES = 3 };
enum { FIRST_CURL_WITH_PLUS_FAULT = 0x080e00, FIRST_CURL_WITH_PLUS_MENDED = 0x081300 };

/* The first bytes of an object. */
struct extent {
    size_t len;
    uint32_t crc;
};

struct s3 {
    struct store store;
    const struct settings *settings;
    struct s3_address address;
    CURL *curl;
    char curl_error[CURL_ERROR_SIZE];
    struct wc_buf url;
    struct wc_buf reply; /* a body that is not an object's */

    /* Of the request under way. */
    store_bytes_fn take;
    void *context;
    struct extent delivered; /* to take, by all attempts */
    struct extent received;  /* by this attempt */
    enum wc_status taken;
    struct wc_error *err;
};

static long
response_code(const struct s3 *s3)
{
    long code = 0;
    curl_easy_getinfo(s3->curl, CURLINFO_RESPONSE_CODE, &code);
    return code;
}

static enum wc_status
fail_replaced(const struct s3 *s3, struct wc_error *err)
{
    return wc_fail(err, WC_FAILED,
                   "an object in %s was replaced while it was read; run the same command again",
                   s3->store.name);
}

/* A later attempt brings the object from its start, and take gets only what it has not had. */
static enum wc_status
deliver(struct s3 *s3, struct wc_bytes bytes, struct wc_error *err)
{
    struct extent *received = &s3->received;
    size_t repeated = WC_MIN(bytes.len, s3->delivered.len - received->len);
    received->len += repeated;
    received->crc = wf_crc(received->crc, (struct wc_bytes){bytes.ptr, repeated});
    if (received->len < s3->delivered.len)
        return WC_OK;
    if (received->crc != s3->delivered.crc)
        return fail_replaced(s3, err);
    bytes = wc_bytes_after(bytes, repeated);
    received->len += bytes.len;
    received->crc = wf_crc(received->crc, bytes);
    s3->delivered = *received;
    return s3->take(s3->context, bytes, err);
}

static size_t
receive(char *bytes, size_t size, size_t count, void *context)
{
    struct s3 *s3 = context;
    size_t len = size * count;
    /* XML may be an error even under a 200, so it is kept until it is whole. */
    bool is_xml = s3->reply.len > 0 || (s3->received.len == 0 && len > 0 && *bytes == '<');
    if (s3->take && response_code(s3) == 200 && !is_xml)
        s3->taken = deliver(s3, (struct wc_bytes){(uint8_t *)bytes, len}, s3->err);
    else if (s3->reply.len + len > REPLY_LIMIT)
        s3->taken = wc_fail(s3->err, WC_FAILED, "%s: the server's reply is longer than %d bytes",
                            s3->store.name, REPLY_LIMIT);
    else
        wc_buf_put(&s3->reply, bytes, len);
    return s3->taken == WC_OK ? len : 0;
}

/* libcurl may sign a URL as it stands, so it is written in the signature's canonical form. */
static void
put_escaped(struct s3 *s3, const char *text, bool keep_slashes)
{
    while (*text) {
        size_t len = keep_slashes ? strcspn(text, "/") : strlen(text);
        if (len == 0) {
            wc_buf_putc(&s3->url, *text++);
            continue;
        }
        char *escaped = curl_easy_escape(s3->curl, text, (int)len);
        if (!escaped)
            abort();
        wc_buf_puts(&s3->url, escaped);
        curl_free(escaped);
        text += len;
    }
}

static void
aim_at_object(struct s3 *s3, const char *name)
{
    s3->url.len = 0;
    wc_buf_printf(&s3->url, "%s/", s3->address.bucket_url);
    put_escaped(s3, s3->address.prefix, true);
    put_escaped(s3, name, true);
}

static struct curl_slist *
make_headers(const struct s3 *s3, const struct wc_bytes *body)
{
    uint8_t digest[SHA256_DIGEST_LENGTH];
    SHA256(body ? body->ptr : NULL, body ? body->len : 0, digest);
    struct wc_buf line = {0};
    wc_buf_puts(&line, "x-amz-content-sha256: ");
    wc_buf_put_hex(&line, (struct wc_bytes){digest, sizeof digest});
    struct curl_slist *headers = curl_slist_append(NULL, wc_buf_text(&line));
    if (body)
        headers = curl_slist_append(headers, "content-type: application/octet-stream");
    if (s3->address.token) {
        line.len = 0;
        wc_buf_printf(&line, "x-amz-security-token: %s", s3->address.token);
        headers = curl_slist_append(headers, wc_buf_text(&line));
    }
    wc_buf_free(&line);
    return headers;
}

static void
advise_on_refusal(struct s3 *s3, long http, struct wc_error *err)
{
    const curl_version_info_data *curl = curl_version_info(CURLVERSION_NOW);
    const char *query = strchr(wc_buf_text(&s3->url), '?');
    if (http != 403)
        wc_remedy(err, "check the bucket's name, AWS_REGION and AWS_ENDPOINT");
    else if (query && strstr(query, "%2B") && curl->version_num >= FIRST_CURL_WITH_PLUS_FAULT &&
             curl->version_num < FIRST_CURL_WITH_PLUS_MENDED)
        wc_remedy(err,
                  "libcurl 8.14 to 8.18 sign a plus sign in a listing wrongly, and this is %s; "
                  "use a new prefix without one, or run walcap with another libcurl",
                  curl->version);
    else
        wc_remedy(err, "check the keys, their permissions and this machine's clock");
}

static bool
may_pass(long http, const char *code)
{
    static const char *const codes[] = {"SlowDown", "InternalError", "ServiceUnavailable",
                                        "RequestTimeout", "OperationAborted"};
    for (size_t i = 0; i < ARRAY_LEN(codes); i++)
        if (strcmp(code, codes[i]) == 0)
            return true;
    return http >= 500 || http == 429 || http == 408;
}

/* Only an error's code is reported, since the rest of it can quote the request's token. */
static enum wc_status
judge_reply(struct s3 *s3, struct wc_error *err)
{
    long http = response_code(s3);
    struct s3_reply reply = {0};
    bool has_code = s3_reply_parse(wc_buf_bytes(&s3->reply), &reply) && reply.code;
    const char *code = has_code ? reply.code : "no error code";
    enum wc_status status = WC_FAILED;
    if (http / 100 == 2 && !has_code)
        status = WC_OK;
    else if (strcmp(code, "NoSuchKey") == 0)
        status = WC_MISSING;
    else if (may_pass(http, code))
        status = WC_RETRY;
    if (status != WC_OK)
        wc_fail(err, status, "the server answered %ld (%.64s)", http, code);
    if (status == WC_FAILED)
        advise_on_refusal(s3, http, err);
    s3_reply_release(&reply);
    return status;
}

static enum wc_status
fail_transfer(const struct s3 *s3, CURLcode code, struct wc_error *err)
{
    const char *cause = *s3->curl_error ? s3->curl_error : curl_easy_strerror(code);
    switch (code) {
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
        return wc_fail(err, WC_FAILED, "%s; name its authority with --tls-ca-certificate", cause);
    case CURLE_SSL_CERTPROBLEM:
    case CURLE_URL_MALFORMAT:
    case CURLE_UNSUPPORTED_PROTOCOL:
        return wc_fail(err, WC_FAILED, "%s; check AWS_ENDPOINT and the --tls flags", cause);
    default:
        return wc_fail(err, WC_RETRY, "%s", cause);
    }
}

/* Sends the request once. Sets *lost if no complete reply came. */
static enum wc_status
attempt(struct s3 *s3, const char *method, const struct wc_bytes *body, bool *lost,
        struct wc_error *err)
{
    if (body) {
        curl_easy_setopt(s3->curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body->len);
        curl_easy_setopt(s3->curl, CURLOPT_POSTFIELDS, body->len ? (const char *)body->ptr : "");
    } else {
        curl_easy_setopt(s3->curl, CURLOPT_POSTFIELDS, NULL);
        curl_easy_setopt(s3->curl, CURLOPT_HTTPGET, 1L);
    }
    struct curl_slist *headers = make_headers(s3, body);
    curl_easy_setopt(s3->curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(s3->curl, CURLOPT_CUSTOMREQUEST, method);
    curl_easy_setopt(s3->curl, CURLOPT_URL, wc_buf_text(&s3->url));
    s3->reply.len = 0;
    s3->taken = WC_OK;
    s3->received = (struct extent){0};
    *s3->curl_error = '\0';
    CURLcode code = curl_easy_perform(s3->curl);
    curl_slist_free_all(headers);
    *lost = code != CURLE_OK;
    return *lost ? fail_transfer(s3, code, err) : judge_reply(s3, err);
}

/* Sends a request to s3->url. The body of a success goes to s3->take, or else to s3->reply. */
static enum wc_status
request(struct s3 *s3, const char *method, const char *name, const struct wc_bytes *body,
        struct wc_error *err)
{
    int64_t deadline = 0;
    int64_t backoff_ms = FIRST_BACKOFF_MS;
    for (int retries = 0;; retries++) {
        bool lost;
        struct wc_error cause;
        s3->err = err;
        enum wc_status status = attempt(s3, method, body, &lost, &cause);
        /* A failure of the callback is never retried, whatever its status. */
        WC_TRY(s3->taken);
        if (status == WC_OK)
            return WC_OK;
        *err = cause;
        wc_context(err, "%s %s/%s", method, s3->store.name, name);
        if (status != WC_RETRY || (lost && s3->settings->no_loop))
            return status;
        if (retries == 0)
            deadline = clock_ms() + s3->settings->timeout_ms;
        if (retries >= LEAST_RETRIES && clock_ms() >= deadline)
            return wc_remedy(err,
                             "it failed %d times; run the same command again later, or raise "
                             "--timeout",
                             retries + 1);

        /* Jitter, so that workers which were refused together do not all retry together. */
        int64_t wait_ms = backoff_ms / 2 + clock_pg_micros() % (backoff_ms / 2);
        log_warning("%s; trying again in %.1f s", err->message, (double)wait_ms / 1000);
        if (!signals_sleep(wait_ms))
            return WC_RETRY;
        backoff_ms = WC_MIN(2 * backoff_ms, LONGEST_BACKOFF_MS);
    }
}

static enum wc_status
put(struct store *store, const char *name, struct wc_bytes bytes, struct wc_error *err)
{
    aim_at_object((struct s3 *)store, name);
    return request((struct s3 *)store, "PUT", name, &bytes, err);
}

static enum wc_status
get(struct store *store, const char *name, store_bytes_fn take, void *context, struct wc_error *err)
{
    struct s3 *s3 = (struct s3 *)store;
    aim_at_object(s3, name);
    s3->take = take;
    s3->context = context;
    s3->delivered = (struct extent){0};
    enum wc_status status = request(s3, "GET", name, NULL, err);
    if (status == WC_OK && s3->reply.len > 0)
        status = deliver(s3, wc_buf_bytes(&s3->reply), err);
    if (status == WC_OK && s3->received.len < s3->delivered.len)
        status = fail_replaced(s3, err);
    s3->take = NULL;
    return status;
}

static enum wc_status
remove_object(struct store *store, const char *name, struct wc_error *err)
{
    aim_at_object((struct s3 *)store, name);
    enum wc_status status = request((struct s3 *)store, "DELETE", name, NULL, err);
    return status == WC_MISSING ? WC_OK : status;
}

/*
 * Replaces page with the one that follows it. The server's token can hold a plus sign, which some
 * versions of libcurl sign wrongly. So it is used only after a page without keys, as among many
 * deleted versions, which has no name to start after.
 */
static enum wc_status
next_page(struct s3 *s3, const char *prefix, const char *after, size_t most, struct s3_reply *page,
          struct wc_error *err)
{
    s3->url.len = 0;
    wc_buf_printf(&s3->url, "%s/?", s3->address.bucket_url);
    bool by_token = page->truncated && page->keys.count == 0;
    if (by_token) {
        wc_buf_puts(&s3->url, "continuation-token=");
        put_escaped(s3, page->next_token, false);
        wc_buf_putc(&s3->url, '&');
    }
    wc_buf_printf(&s3->url, "list-type=2&max-keys=%zu&prefix=", WC_MIN(most, (size_t)PAGE_KEYS));
    put_escaped(s3, s3->address.prefix, false);
    put_escaped(s3, prefix, false);
    if (page->keys.count > 0) {
        wc_buf_puts(&s3->url, "&start-after=");
        put_escaped(s3, page->keys.items[page->keys.count - 1], false);
    } else if (*after && !by_token) {
        wc_buf_puts(&s3->url, "&start-after=");
        put_escaped(s3, s3->address.prefix, false);
        put_escaped(s3, after, false);
    }
    s3_reply_release(page);
    WC_TRY(request(s3, "GET", prefix, NULL, err));
    if (!s3_reply_parse(wc_buf_bytes(&s3->reply), page) || !page->is_listing ||
        (page->truncated && page->keys.count == 0 && !page->next_token))
        return wc_fail(err, WC_FAILED, "%s: the reply is not an S3 listing; check AWS_ENDPOINT",
                       s3->store.name);
    return WC_OK;
}

static enum wc_status
list(struct store *store, const char *prefix, const char *after, size_t most,
     struct string_list *names, struct wc_error *err)
{
    struct s3 *s3 = (struct s3 *)store;
    size_t skip = strlen(s3->address.prefix);
    const char *last = after;
    struct s3_reply page = {0};
    enum wc_status status;
    do {
        status = next_page(s3, prefix, after, most, &page, err);
        for (size_t i = 0; status == WC_OK && i < page.keys.count && most > 0; i++) {
            const char *key = page.keys.items[i];
            if (!*key || key[strlen(key) - 1] == '/') /* a console's stand-in for a folder */
                continue;
            if (strncmp(key, s3->address.prefix, skip) != 0 || strcmp(key + skip, last) <= 0) {
                status = wc_fail(err, WC_FAILED,
                                 "%s: the server lists \"%s\" out of order; use a bucket whose "
                                 "listings are sorted",
                                 store->name, key);
                break;
            }
            string_list_add(names, key + skip);
            last = names->items[names->count - 1];
            most--;
        }
    } while (status == WC_OK && page.truncated && most > 0);
    s3_reply_release(&page);
    return status;
}

static void
close_s3(struct store *store)
{
    struct s3 *s3 = (struct s3 *)store;
    curl_easy_cleanup(s3->curl);
    s3_address_release(&s3->address);
    wc_buf_free(&s3->url);
    wc_buf_free(&s3->reply);
    free(s3);
}

static void
configure(struct s3 *s3, const struct settings *settings)
{
    CURL *curl = s3->curl;
    char *signing = wc_format("aws:amz:%s:s3", s3->address.region);
    curl_easy_setopt(curl, CURLOPT_AWS_SIGV4, signing);
    free(signing);
    curl_easy_setopt(curl, CURLOPT_USERNAME, s3->address.key_id);
    curl_easy_setopt(curl, CURLOPT_PASSWORD, s3->address.secret);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, s3->curl_error);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, s3);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT_MS, (long)settings->timeout_ms);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, (long)(settings->timeout_ms + 999) / 1000);

    const struct changefeed_settings *tls = &settings->changefeed;
    if (tls->tls_ca_certificate)
        curl_easy_setopt(curl, CURLOPT_CAINFO, tls->tls_ca_certificate);
    curl_easy_setopt(curl, CURLOPT_SSLCERT, tls->tls_certificate);
    curl_easy_setopt(curl, CURLOPT_SSLKEY, tls->tls_private_key);
    curl_easy_setopt(curl, CURLOPT_SSL_VERIFYPEER, tls->insecure_skip_verify ? 0L : 1L);
    curl_easy_setopt(curl, CURLOPT_SSL_VERIFYHOST, tls->insecure_skip_verify ? 0L : 2L);
}

enum wc_status
s3_open(const char *location, const struct settings *settings, struct store **out,
        struct wc_error *err)
{
    struct s3 *s3 = wc_alloc(sizeof *s3);
    enum wc_status status = s3_address_parse(location, &s3->address, err);
    if (status == WC_OK && !(s3->curl = curl_easy_init()))
        status = wc_fail(err, WC_FAILED, "libcurl cannot start");
    if (status != WC_OK) {
        close_s3(&s3->store);
        return status;
    }
    s3->settings = settings;
    configure(s3, settings);
    char *name = wc_format("s3://%s/%s", s3->address.bucket, s3->address.prefix);
    name[strlen(name) - 1] = 0;
    s3->store = (struct store){name, put, get, list, remove_object, close_s3};
    *out = &s3->store;
    return WC_OK;
}
