/* BUCKET/PREFIX?NAME=VALUE&..., with the names that CockroachDB and the AWS variables share. */
#include <event2/http.h>
#include <stdlib.h>

#include "internal.h"

#define LETTERS_AND_DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

enum parameter { KEY_ID, SECRET, TOKEN, REGION, ENDPOINT, AUTH, PARAMETERS };

static const char *const parameter_names[PARAMETERS] = {
    "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN",
    "AWS_REGION",        "AWS_ENDPOINT",          "AUTH",
};

/* A plus sign stays one, because secrets have them and never a space. */
static char *
decode(const char *text, size_t len)
{
    char *encoded = wc_format("%.*s", (int)len, text);
    char *decoded = evhttp_uridecode(encoded, 0, NULL);
    free(encoded);
    if (!decoded)
        abort();
    return decoded;
}

static enum wc_status
parse_query(const char *query, char *values[PARAMETERS], struct wc_error *err)
{
    for (int number = 1; *query; number++) {
        size_t len = strcspn(query, "&");
        size_t name_len = strcspn(query, "=&");
        size_t i = 0;
        while (i < PARAMETERS &&
               !wc_bytes_equal((struct wc_bytes){(const uint8_t *)query, name_len},
                               wc_bytes_of(parameter_names[i])))
            i++;
        /* It is not quoted: it may be a piece of a secret. */
        if (i == PARAMETERS || name_len == len)
            return wc_fail(err, WC_USAGE,
                           "parameter %d of the s3:// URL is unknown or has no value; it takes "
                           "AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_SESSION_TOKEN, "
                           "AWS_REGION and AWS_ENDPOINT",
                           number);
        free(values[i]);
        values[i] = decode(query + name_len + 1, len - name_len - 1);
        query += len + (query[len] == '&');
    }
    return WC_OK;
}

static void
fill_from(char **value, const char *variable)
{
    const char *text = getenv(variable);
    if (!*value && text && *text)
        *value = wc_strdup(text);
}

static void
fill_from_environment(char *values[PARAMETERS])
{
    /* A token belongs to its key, so the environment's is not joined to the URL's. */
    if (!values[KEY_ID])
        fill_from(&values[TOKEN], parameter_names[TOKEN]);
    fill_from(&values[KEY_ID], parameter_names[KEY_ID]);
    fill_from(&values[SECRET], parameter_names[SECRET]);
    fill_from(&values[REGION], parameter_names[REGION]);
    fill_from(&values[REGION], "AWS_DEFAULT_REGION");
    fill_from(&values[ENDPOINT], parameter_names[ENDPOINT]);
    fill_from(&values[ENDPOINT], "AWS_ENDPOINT_URL_S3");
    fill_from(&values[ENDPOINT], "AWS_ENDPOINT_URL");
    if (!values[REGION])
        values[REGION] = wc_strdup("us-east-1");
}

static bool
is_made_of(const char *text, const char *characters)
{
    return *text && !text[strspn(text, characters)];
}

static enum wc_status
check_values(char *const values[PARAMETERS], struct wc_error *err)
{
    if (!values[KEY_ID] || !values[SECRET] ||
        (values[AUTH] && strcmp(values[AUTH], "specified") != 0))
        return wc_fail(err, WC_USAGE,
                       "S3 needs keys, and walcap asks no service for them; set AWS_ACCESS_KEY_ID "
                       "and AWS_SECRET_ACCESS_KEY in the environment or the URL's query");
    if (!is_made_of(values[REGION], LETTERS_AND_DIGITS "-"))
        return wc_fail(err, WC_USAGE, "AWS_REGION is not a region's name, such as us-east-1");
    if (values[ENDPOINT] && strpbrk(values[ENDPOINT], "@?#"))
        return wc_fail(err, WC_USAGE, "AWS_ENDPOINT must be [http://]HOST[:PORT], with no user");
    if (strpbrk(values[KEY_ID], "\r\n") || (values[TOKEN] && strpbrk(values[TOKEN], "\r\n")))
        return wc_fail(err, WC_USAGE, "AWS_ACCESS_KEY_ID or AWS_SESSION_TOKEN has a line break");
    return WC_OK;
}

static char *
bucket_url(const char *bucket, const char *endpoint, const char *region)
{
    if (endpoint) {
        size_t len = strlen(endpoint);
        return wc_format("%s%.*s/%s", strstr(endpoint, "://") ? "" : "https://",
                         (int)(len - (len > 0 && endpoint[len - 1] == '/')), endpoint, bucket);
    }
    /* Amazon's certificates cover one label before the region's host. */
    if (strchr(bucket, '.'))
        return wc_format("https://s3.%s.amazonaws.com/%s", region, bucket);
    return wc_format("https://%s.s3.%s.amazonaws.com", bucket, region);
}

enum wc_status
s3_address_parse(const char *location, struct s3_address *out, struct wc_error *err)
{
    size_t bucket_len = strcspn(location, "/?");
    const char *path = location + bucket_len + strspn(location + bucket_len, "/");
    const char *query = path + strcspn(path, "?");
    size_t path_len = (size_t)(query - path);
    while (path_len > 0 && path[path_len - 1] == '/')
        path_len--;
    char *folder = decode(path, path_len);
    *out = (struct s3_address){.bucket = wc_format("%.*s", (int)bucket_len, location),
                               .prefix = wc_format("%s%s", folder, *folder ? "/" : "")};
    free(folder);
    if (!is_made_of(out->bucket, LETTERS_AND_DIGITS "-._") || strstr(out->prefix, "AWS_SECRET"))
        return wc_fail(err, WC_USAGE, "an S3 URL is s3://BUCKET/PREFIX?NAME=VALUE&...");

    char *values[PARAMETERS] = {0};
    enum wc_status status = parse_query(query + (*query == '?'), values, err);
    fill_from_environment(values);
    if (status == WC_OK)
        status = check_values(values, err);
    out->bucket_url = bucket_url(out->bucket, values[ENDPOINT], values[REGION]);
    out->region = values[REGION];
    out->key_id = values[KEY_ID];
    out->secret = values[SECRET];
    out->token = values[TOKEN];
    free(values[ENDPOINT]);
    free(values[AUTH]);
    return status;
}

void
s3_address_release(struct s3_address *address)
{
    free(address->bucket);
    free(address->prefix);
    free(address->bucket_url);
    free(address->region);
    free(address->key_id);
    free(address->secret);
    free(address->token);
}
