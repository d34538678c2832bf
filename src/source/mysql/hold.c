#include "hold.h"

#include <errno.h>
#include <unistd.h>

#include "base/files.h"

enum { MEMORY_LIMIT = 16 << 20, READ_SIZE = 256 << 10, LEN_SIZE = sizeof(uint32_t) };

static enum wc_status
fail(const struct hold *hold, const char *verb, struct wc_error *err)
{
    return wc_fail(err, WC_FAILED,
                   "cannot %s a large transaction's file in %s: %s; make room there, or change "
                   "--work-dir",
                   verb, hold->directory, strerror(errno));
}

static enum wc_status
spill(struct hold *hold, struct wc_error *err)
{
    if (hold->spilled == 0 && (hold->fd = file_open_nameless(hold->directory)) < 0)
        return fail(hold, "make", err);
    off_t end = (off_t)hold->spilled;
    struct wc_bytes bytes = wc_buf_bytes(&hold->memory);
    hold->spilled += bytes.len;
    hold->memory.len = 0;
    if (ftruncate(hold->fd, end) != 0 || !file_write_all(hold->fd, bytes))
        return fail(hold, "write", err);
    return WC_OK;
}

enum wc_status
hold_add(struct hold *hold, struct wc_bytes head, struct wc_bytes body, struct wc_error *err)
{
    uint32_t len = (uint32_t)(head.len + body.len);
    wc_buf_put(&hold->memory, &len, sizeof len);
    wc_buf_put(&hold->memory, head.ptr, head.len);
    wc_buf_put(&hold->memory, body.ptr, body.len);
    return hold->memory.len > MEMORY_LIMIT ? spill(hold, err) : WC_OK;
}

uint64_t
hold_size(const struct hold *hold)
{
    return hold->spilled + hold->memory.len;
}

void
hold_cut(struct hold *hold, uint64_t size)
{
    if (size == 0 && hold->spilled > 0)
        close(hold->fd);
    hold->spilled = WC_MIN(hold->spilled, size);
    hold->memory.len = size - hold->spilled;
}

/* Takes the whole records off the start of bytes. */
static enum wc_status
take_records(struct wc_bytes *bytes, record_fn take, void *context, struct wc_error *err)
{
    while (bytes->len >= LEN_SIZE && bytes->len - LEN_SIZE >= wc_load_u32(bytes->ptr)) {
        struct wc_bytes record = {bytes->ptr + LEN_SIZE, wc_load_u32(bytes->ptr)};
        WC_TRY(take(context, record, err));
        *bytes = wc_bytes_after(*bytes, LEN_SIZE + record.len);
    }
    return WC_OK;
}

static enum wc_status
each_spilled(const struct hold *hold, struct wc_buf *window, record_fn take, void *context,
             struct wc_error *err)
{
    for (uint64_t offset = 0; offset < hold->spilled;) {
        size_t wanted = WC_MIN(hold->spilled - offset, (size_t)READ_SIZE);
        errno = EIO;
        ssize_t got = pread(hold->fd, wc_buf_reserve(window, wanted), wanted, (off_t)offset);
        if (got <= 0)
            return fail(hold, "read", err);
        offset += (size_t)got;
        window->len += (size_t)got;
        struct wc_bytes rest = wc_buf_bytes(window);
        WC_TRY(take_records(&rest, take, context, err));
        if (rest.len < window->len)
            memmove(window->ptr, rest.ptr, rest.len);
        window->len = rest.len;
    }
    return WC_OK;
}

enum wc_status
hold_each(const struct hold *hold, record_fn take, void *context, struct wc_error *err)
{
    struct wc_buf window = {0};
    enum wc_status status = each_spilled(hold, &window, take, context, err);
    wc_buf_free(&window);
    struct wc_bytes rest = wc_buf_bytes(&hold->memory);
    return status == WC_OK ? take_records(&rest, take, context, err) : status;
}

void
hold_free(struct hold *hold)
{
    hold_cut(hold, 0);
    wc_buf_free(&hold->memory);
}
