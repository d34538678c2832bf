#include <event2/http.h>
#include <stdlib.h>

#include "base/text.h"
#include "internal.h"

static enum wc_status
open_file_url(const char *location, struct store **out, struct wc_error *err)
{
    char *path = evhttp_uridecode(location, 0, NULL);
    bool given = path && *path;
    if (given)
        *out = directory_open(path);
    free(path);
    return given ? WC_OK : wc_fail(err, WC_USAGE, "file:// names no directory; write file:///PATH");
}

enum wc_status
store_open(const char *url, const struct settings *settings, struct store **out,
           struct wc_error *err)
{
    if (has_prefix(url, "s3://")) {
#ifdef WITH_S3
        return s3_open(url + 5, settings, out, err);
#else
        (void)settings;
        return wc_fail(err, WC_USAGE,
                       "this walcap was built without the s3 feature; build it with -Ds3=enabled");
#endif
    }
    if (has_prefix(url, "file://"))
        return open_file_url(url + 7, out, err);
    if (!*url || strstr(url, "://"))
        return wc_fail(err, WC_USAGE, "a store is a directory, file:///PATH or s3://BUCKET/PREFIX");
    *out = directory_open(url);
    return WC_OK;
}

void
store_close(struct store *store)
{
    if (!store)
        return;
    free(store->name);
    store->close(store);
}

const char *
store_name(const struct store *store)
{
    return store->name;
}

/* Such a name would lead out of the directory or the prefix. */
static enum wc_status
check_name(const struct store *store, const char *name, struct wc_error *err)
{
    char *enclosed = wc_format("/%s/", name);
    bool strays = strstr(enclosed, "/../") || strstr(enclosed, "/./") || strstr(enclosed, "//");
    free(enclosed);
    if (strays)
        return wc_fail(err, WC_FAILED, "%s: the name \"%s\" has a part that is empty, . or ..",
                       store->name, name);
    return WC_OK;
}

enum wc_status
store_put(struct store *store, const char *name, struct wc_bytes bytes, struct wc_error *err)
{
    WC_TRY(check_name(store, name, err));
    return store->put(store, name, bytes, err);
}

enum wc_status
store_get(struct store *store, const char *name, store_bytes_fn take, void *context,
          struct wc_error *err)
{
    WC_TRY(check_name(store, name, err));
    return store->get(store, name, take, context, err);
}

enum wc_status
store_list(struct store *store, const char *prefix, const char *after, size_t most,
           struct string_list *names, struct wc_error *err)
{
    return most ? store->list(store, prefix, after ? after : "", most, names, err) : WC_OK;
}

enum wc_status
store_remove(struct store *store, const char *name, struct wc_error *err)
{
    WC_TRY(check_name(store, name, err));
    return store->remove(store, name, err);
}
