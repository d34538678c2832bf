#include "unit.h"

#include <stdlib.h>
#include <unistd.h>

#include "storage/internal.h"

static enum wc_status
append(void *out, struct wc_bytes bytes, struct wc_error *err)
{
    (void)err;
    wc_buf_put(out, bytes.ptr, bytes.len);
    return WC_OK;
}

/* In byte order, which is not that of walking the folders. */
static const char *const stored[] = {"a.c", "a/b", "a/c", "a0", "b"};

static const struct {
    const char *prefix;
    const char *after;
    size_t most;
    const char *listed;
} listings[] = {
    {"", "", 9, "a.c a/b a/c a0 b "},
    {"", "", 2, "a.c a/b "},
    {"", "a/b", 2, "a/c a0 "},
    {"a/", "", 9, "a/b a/c "},
    {"a", "a/c", 9, "a0 "},
    {"a/b", "", 9, "a/b "},
    {"", "b", 9, ""},
};

START_TEST(a_directory_lists_in_byte_order)
{
    char root[] = "/tmp/walcap-store-XXXXXX";
    struct store *store;
    struct wc_error err;
    ck_assert_int_eq(store_open(mkdtemp(root), NULL, &store, &err), WC_OK);
    for (size_t i = 0; i < ARRAY_LEN(stored); i++)
        ck_assert_int_eq(store_put(store, stored[i], wc_bytes_of(stored[i]), &err), WC_OK);
    ck_assert_int_eq(store_put(store, "../a", wc_bytes_of(""), &err), WC_FAILED);

    struct string_list names = {0};
    struct wc_buf contents = {0};
    ck_assert_int_eq(
        store_list(store, listings[_i].prefix, listings[_i].after, listings[_i].most, &names, &err),
        WC_OK);
    for (size_t i = 0; i < names.count; i++) {
        ck_assert_int_eq(store_get(store, names.items[i], append, &contents, &err), WC_OK);
        wc_buf_putc(&contents, ' ');
    }
    ck_assert_str_eq(wc_buf_text(&contents), listings[_i].listed);

    for (size_t i = 0; i < ARRAY_LEN(stored); i++)
        ck_assert_int_eq(store_remove(store, stored[i], &err), WC_OK);
    ck_assert_int_eq(store_get(store, "b", append, &contents, &err), WC_MISSING);
    char *folder = wc_format("%s/a", root);
    ck_assert(rmdir(folder) == 0 && rmdir(root) == 0);
    free(folder);
    wc_buf_free(&contents);
    string_list_free(&names);
    store_close(store);
}
END_TEST

#ifdef WITH_S3
#define KEYS "?AWS_ACCESS_KEY_ID=k&AWS_SECRET_ACCESS_KEY=hush+a%2Fb"

static const struct {
    const char *location;
    const char *read; /* the bucket's URL and the prefix, or the start of the error */
} locations[] = {
    {"b/p%20q/" KEYS "&AWS_REGION=eu-west-1", "https://b.s3.eu-west-1.amazonaws.com p q/"},
    {"b.c" KEYS, "https://s3.us-east-1.amazonaws.com/b.c "},
    {"b/p" KEYS "&AUTH=specified&AWS_ENDPOINT=http://localhost:1/", "http://localhost:1/b p/"},
    {"b/p", "S3 needs keys"},
    {"b/p" KEYS "&AUTH=implicit", "S3 needs keys"},
    {"b/p" KEYS "&hush=1", "parameter 3 of the s3:// URL is unknown"},
    {"k:hush@b/p", "an S3 URL is s3://BUCKET/PREFIX"},
    {"b/p" KEYS "&AWS_ENDPOINT=k:hush@localhost", "AWS_ENDPOINT must be"},
};

START_TEST(an_s3_url_is_read_without_showing_its_secret)
{
    clearenv();
    struct s3_address address;
    struct wc_error err = {0};
    if (s3_address_parse(locations[_i].location, &address, &err) == WC_OK) {
        ck_assert_str_eq(address.secret, "hush+a/b");
        wc_fail(&err, WC_OK, "%s %s", address.bucket_url, address.prefix);
    } else {
        ck_assert_ptr_null(strstr(err.message, "hush"));
        err.message[strlen(locations[_i].read)] = 0;
    }
    ck_assert_str_eq(err.message, locations[_i].read);
    s3_address_release(&address);
}
END_TEST
#endif

UNIT_SUITE(store)
{
    UNIT_ADD_ROWS(a_directory_lists_in_byte_order, listings);
#ifdef WITH_S3
    UNIT_ADD_ROWS(an_s3_url_is_read_without_showing_its_secret, locations);
#endif
}
