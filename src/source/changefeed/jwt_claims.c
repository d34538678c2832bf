/* {"jti": ID, "iat": N, "exp": N, SCOPES_CLAIM: {"schemas": [[DATABASE, SCHEMA], ...]}} */
#include <openssl/rand.h>
#include <stdlib.h>
#include <time.h>

#include "base/json_reader.h"
#include "base/json_writer.h"
#include "jwt.h"

/* The name under which MOLT's replicator has it, so that its tokens are valid here. */
#define SCOPES_CLAIM "https://github.com/cockroachdb/replicator"

static enum wc_status
put_scope(const char *scope, struct wc_buf *out, struct wc_error *err)
{
    size_t len = strcspn(scope, ".");
    const char *schema = scope[len] ? scope + len + 1 : "*";
    if (len == 0 || !*schema || strchr(schema, '.'))
        return wc_fail(err, WC_USAGE,
                       "--allow must be DATABASE.SCHEMA, such as shop.public or *.*");
    json_open(out, NULL, '[');
    json_bytes(out, NULL, (struct wc_bytes){(const uint8_t *)scope, len});
    json_bytes(out, NULL, wc_bytes_of(schema));
    json_close(out, ']');
    return WC_OK;
}

enum wc_status
jwt_put_claims(const struct string_list *allowed, int64_t lifetime_ms, struct wc_buf *out,
               struct wc_error *err)
{
    uint8_t id[16];
    if (RAND_bytes(id, sizeof id) != 1)
        return wc_fail(err, WC_FAILED, "OpenSSL has no random numbers for the token's id");
    int64_t now = time(NULL);
    struct wc_buf hex = {0};
    wc_buf_put_hex(&hex, (struct wc_bytes){id, sizeof id});
    json_open(out, NULL, '{');
    json_bytes(out, "jti", wc_buf_bytes(&hex));
    wc_buf_free(&hex);
    json_integer(out, "iat", now);
    if (lifetime_ms > 0)
        json_integer(out, "exp", now + lifetime_ms / 1000);
    json_open(out, SCOPES_CLAIM, '{');
    json_open(out, "schemas", '[');
    for (size_t i = 0; i < allowed->count; i++)
        WC_TRY(put_scope(allowed->items[i], out, err));
    wc_buf_puts(out, "]}}");
    return WC_OK;
}

struct reading {
    struct jwt_claims *claims;
    int64_t now;
};

static char *
text_of(const struct json_member *member)
{
    return wc_format("%.*s", (int)member->text.len, (const char *)member->text.ptr);
}

static enum wc_status
read_name(void *scopes, const struct json_member *member, struct wc_error *err)
{
    if (member->kind != JSON_STRING)
        return wc_fail(err, WC_CORRUPT, "a schema's name is not a string");
    char *name = text_of(member);
    string_list_add(scopes, name);
    free(name);
    return WC_OK;
}

static enum wc_status
read_scope(void *context, const struct json_member *member, struct wc_error *err)
{
    struct string_list *scopes = context;
    size_t before = scopes->count;
    WC_TRY(json_each(member->raw, JSON_ARRAY, read_name, scopes, err));
    if (scopes->count == before + 1)
        string_list_add(scopes, "*");
    if (scopes->count != before + 2)
        return wc_fail(err, WC_CORRUPT, "each of its schemas must be [DATABASE, SCHEMA]");
    return WC_OK;
}

static enum wc_status
read_scopes(void *scopes, const struct json_member *member, struct wc_error *err)
{
    if (!json_member_is(member, "schemas"))
        return WC_OK;
    return json_each(member->raw, JSON_ARRAY, read_scope, scopes, err);
}

static enum wc_status
check_time(const struct json_member *member, bool is_end, int64_t now, struct wc_error *err)
{
    if (member->kind != JSON_NUMBER)
        return wc_fail(err, WC_CORRUPT, "its exp or nbf is not a number");
    char *digits = text_of(member);
    bool passed = (double)now >= strtod(digits, NULL);
    free(digits);
    if (passed == is_end)
        return wc_fail(err, WC_REJECTED, is_end ? "it has expired" : "it is not valid yet");
    return WC_OK;
}

static enum wc_status
read_claim(void *context, const struct json_member *member, struct wc_error *err)
{
    const struct reading *reading = context;
    if (json_member_is(member, "exp") || json_member_is(member, "nbf"))
        return check_time(member, json_member_is(member, "exp"), reading->now, err);
    if (json_member_is(member, SCOPES_CLAIM))
        return json_each(member->raw, JSON_OBJECT, read_scopes, &reading->claims->scopes, err);
    if (json_member_is(member, "jti") && member->kind == JSON_STRING && member->text.len > 0) {
        free(reading->claims->id);
        reading->claims->id = text_of(member);
    }
    return WC_OK;
}

enum wc_status
jwt_read_claims(struct wc_bytes json, int64_t now, struct jwt_claims *out, struct wc_error *err)
{
    *out = (struct jwt_claims){0};
    if (json_each(json, JSON_OBJECT, read_claim, &(struct reading){out, now}, err) != WC_OK)
        return err->status = WC_REJECTED;
    return out->id ? WC_OK : wc_fail(err, WC_REJECTED, "it has no jti to revoke it by");
}

static bool
covers(const char *allowed, const char *name)
{
    return strcmp(allowed, "*") == 0 || strcmp(allowed, name) == 0;
}

bool
jwt_allows(const struct jwt_claims *claims, const char *database, const char *schema)
{
    for (size_t i = 0; i + 1 < claims->scopes.count; i += 2)
        if (covers(claims->scopes.items[i], database) &&
            (!schema || covers(claims->scopes.items[i + 1], schema)))
            return true;
    return false;
}

void
jwt_claims_release(struct jwt_claims *claims)
{
    free(claims->id);
    string_list_free(&claims->scopes);
}
