#include "route.h"

#include <event2/http.h>
#include <fnmatch.h>
#include <stdlib.h>

#include "base/printable.h"

/* It is a key in the staging schema and on the target. */
enum { LONGEST_NAME = 255 };

static bool
split(const char *path, struct string_list *parts)
{
    bool sound = true;
    while (sound && *(path += strspn(path, "/"))) {
        char *encoded = wc_format("%.*s", (int)strcspn(path, "/"), path);
        size_t len;
        char *part = evhttp_uridecode(encoded, 0, &len);
        sound = part && strlen(part) == len && printable_utf8_len(wc_bytes_of(part)) == len;
        if (sound)
            string_list_add(parts, part);
        path += strlen(encoded);
        free(part);
        free(encoded);
    }
    return sound;
}

static size_t
count_folders(char *const *parts, size_t count)
{
    static const char date[] = "[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]";
    if (count >= 1 && fnmatch(date, parts[count - 1], 0) == 0)
        return 1;
    return count >= 2 && fnmatch(date, parts[count - 2], 0) == 0 ? 2 : 0;
}

enum wc_status
route_parse(const char *path, bool has_schemas, struct route *out, struct wc_error *err)
{
    *out = (struct route){0};
    size_t scope = has_schemas ? 2 : 1;
    size_t count = split(path, &out->parts) ? out->parts.count : 0;
    char *const *parts = out->parts.items;
    if (count > scope)
        WC_TRY(file_name_parse(parts[count - 1], &out->file, err));
    if (out->file.kind != FILE_FOREIGN)
        count -= 1 + count_folders(parts + scope, count - 1 - scope);
    for (size_t i = 0; i < count; i++) {
        char *encoded = evhttp_uriencode(parts[i], -1, 0);
        if (!encoded)
            abort();
        wc_buf_printf(&out->name, "/%s", encoded);
        free(encoded);
    }
    if (count < scope || count > scope + 1 || out->name.len > LONGEST_NAME)
        return wc_fail(err, WC_MISSING, "the path must be /DATABASE%s, with /TABLE for a query",
                       has_schemas ? "/SCHEMA" : "");
    out->database = parts[0];
    out->schema = has_schemas ? parts[1] : NULL;
    out->table = count > scope ? parts[scope] : NULL;
    return WC_OK;
}

void
route_release(struct route *route)
{
    string_list_free(&route->parts);
    wc_buf_free(&route->name);
}
