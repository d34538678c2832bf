#include "held.h"

#include <errno.h>

#include "base/files.h"

enum { IN_MEMORY = 8 << 20 };

struct header {
    uint64_t lsn;
    uint64_t len;
};

static enum wc_status
fail(const struct held *held, const char *verb, struct wc_error *err)
{
    return wc_fail(err, WC_FAILED,
                   "cannot %s a large transaction's file in %s: %s; make room there, or change "
                   "--work-dir",
                   verb, held->dir, strerror(errno));
}

static enum wc_status
make_file(struct held *held, struct wc_error *err)
{
    int fd = file_open_nameless(held->dir);
    held->file = fd >= 0 ? fdopen(fd, "a+") : NULL;
    return held->file ? WC_OK : fail(held, "make", err);
}

static enum wc_status
write_out(struct held *held, struct wc_error *err)
{
    if (!held->file)
        WC_TRY(make_file(held, err));
    if (fwrite(held->memory.ptr, 1, held->memory.len, held->file) != held->memory.len ||
        fflush(held->file) != 0)
        return fail(held, "write", err);
    held->memory.len = 0;
    return WC_OK;
}

enum wc_status
held_add(struct held *held, uint64_t lsn, struct wc_bytes message, struct wc_error *err)
{
    struct header header = {lsn, message.len};
    wc_buf_put(&held->memory, &header, sizeof header);
    wc_buf_put(&held->memory, message.ptr, message.len);
    return held->memory.len < IN_MEMORY ? WC_OK : write_out(held, err);
}

static enum wc_status
drain_file(struct held *held, held_fn take, void *context, struct wc_error *err)
{
    struct header header;
    WC_TRY(write_out(held, err));
    if (fseek(held->file, 0, SEEK_SET) != 0)
        return fail(held, "read", err);
    while (fread(&header, sizeof header, 1, held->file) == 1) {
        uint8_t *bytes = wc_buf_reserve(&held->memory, header.len);
        if (fread(bytes, 1, header.len, held->file) != header.len)
            return fail(held, "read", err);
        WC_TRY(take(context, header.lsn, (struct wc_bytes){bytes, header.len}, err));
    }
    if (ferror(held->file))
        return fail(held, "read", err);
    held_release(held);
    return WC_OK;
}

enum wc_status
held_drain(struct held *held, held_fn take, void *context, struct wc_error *err)
{
    if (held->file)
        return drain_file(held, take, context, err);
    for (size_t at = 0; at < held->memory.len;) {
        struct header header;
        memcpy(&header, held->memory.ptr + at, sizeof header);
        struct wc_bytes message = {held->memory.ptr + at + sizeof header, header.len};
        WC_TRY(take(context, header.lsn, message, err));
        at += sizeof header + header.len;
    }
    held->memory.len = 0;
    return WC_OK;
}

void
held_release(struct held *held)
{
    if (held->file)
        fclose(held->file);
    held->file = NULL;
    wc_buf_free(&held->memory);
}
