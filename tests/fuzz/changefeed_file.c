/* A line with a webhook's path that ends in a file's name, and then that file. */
#include <stdlib.h>

#include "source/changefeed/route.h"
#include "targets.h"

enum { LONGEST_LINE = 4096, MOST_LINES = 10000 };

static enum wc_status
visit(void *context, const struct envelope *envelope, struct wc_error *err)
{
    (void)context, (void)err;
    fuzz_touch(envelope->key);
    fuzz_touch(envelope->after);
    return WC_OK;
}

/* A few compressed bytes can stand for more lines than the fuzzer will wait for. */
static enum wc_status
push(void *context, struct wc_bytes bytes, struct wc_error *err)
{
    struct file_reader *reader = context;
    return reader->lines > MOST_LINES ? WC_CORRUPT : file_reader_push(reader, bytes, err);
}

static enum wc_status
read_file(const struct file_name *name, struct wc_bytes content, struct wc_error *err)
{
    struct file_reader reader = {.name = name, .longest_line = LONGEST_LINE, .visit = visit};
    struct expander *expander = expander_new(name->packing, push, &reader);
    size_t half = content.len / 2;
    enum wc_status status = expander_push(expander, (struct wc_bytes){content.ptr, half}, err);
    if (status == WC_OK)
        status = expander_push(expander, wc_bytes_after(content, half), err);
    if (status == WC_OK)
        status = expander_finish(expander, err);
    expander_free(expander);
    return file_reader_finish(&reader, status, err);
}

FUZZ_TARGET(changefeed_file)
{
    const uint8_t *end = input.len ? memchr(input.ptr, '\n', input.len) : NULL;
    if (!end)
        return false;
    size_t len = (size_t)(end - input.ptr);
    char *path = wc_format("%.*s", (int)len, (const char *)input.ptr);
    struct route route;
    struct wc_error err;
    bool accepted = route_parse(path, true, &route, &err) == WC_OK &&
                    read_file(&route.file, wc_bytes_after(input, len + 1), &err) == WC_OK;
    route_release(&route);
    free(path);
    return accepted;
}
