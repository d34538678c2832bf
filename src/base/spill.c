#include "spill.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "files.h"

/* In a queue, each record comes after its length. */
enum { LEN_SIZE = sizeof(uint32_t), READ_SIZE = 256 << 10 };

enum wc_status
spill_fail_transaction(enum spill_step step, const char *dir, const char *reason,
                       struct wc_error *err)
{
    static const char *const verbs[] = {
        [SPILL_MAKE] = "make", [SPILL_WRITE] = "write", [SPILL_READ] = "read"};
    return wc_fail(err, WC_FAILED,
                   "cannot %s a large transaction's file in %s: %s; make room there, or change "
                   "--work-dir",
                   verbs[step], dir, reason);
}

static enum wc_status
make_file(struct spill_file *file, struct wc_error *err)
{
    char *path = wc_format("%s/spill-XXXXXX", file->dir);
    file->fd = file_make_dirs(file->dir) ? mkostemp(path, O_CLOEXEC) : -1;
    file->is_open = file->fd >= 0;
    enum wc_status status = file->is_open && unlink(path) == 0
                                ? WC_OK
                                : file->fail(SPILL_MAKE, file->dir, strerror(errno), err);
    free(path);
    return status;
}

enum wc_status
spill_file_append(struct spill_file *file, struct wc_bytes bytes, struct wc_error *err)
{
    return spill_file_write(file, file->size, bytes, err);
}

enum wc_status
spill_file_write(struct spill_file *file, uint64_t offset, struct wc_bytes bytes,
                 struct wc_error *err)
{
    if (!file->is_open)
        WC_TRY(make_file(file, err));
    for (size_t done = 0; done < bytes.len;) {
        ssize_t written =
            pwrite(file->fd, bytes.ptr + done, bytes.len - done, (off_t)(offset + done));
        if (written < 0 && errno != EINTR)
            return file->fail(SPILL_WRITE, file->dir, strerror(errno), err);
        done += (size_t)WC_MAX(written, 0);
    }
    file->size = WC_MAX(file->size, offset + bytes.len);
    return WC_OK;
}

enum wc_status
spill_file_read(const struct spill_file *file, uint64_t offset, void *into, size_t len,
                struct wc_error *err)
{
    for (size_t done = 0; done < len;) {
        ssize_t got = pread(file->fd, (uint8_t *)into + done, len - done, (off_t)(offset + done));
        if (got <= 0)
            return file->fail(SPILL_READ, file->dir,
                              got < 0 ? strerror(errno) : "the file is cut short", err);
        done += (size_t)got;
    }
    return WC_OK;
}

void
spill_file_discard(struct spill_file *file, uint64_t offset, uint64_t len)
{
    fallocate(file->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)offset, (off_t)len);
}

void
spill_file_close(struct spill_file *file)
{
    if (file->is_open)
        close(file->fd);
    *file = (struct spill_file){.dir = file->dir, .fail = file->fail};
}

struct spill_queue
spill_queue_make(const char *dir, size_t memory_limit, spill_fail_fn fail)
{
    return (struct spill_queue){.file = {.dir = dir, .fail = fail}, .memory_limit = memory_limit};
}

static enum wc_status
write_out(struct spill_queue *queue, struct wc_error *err)
{
    WC_TRY(spill_file_append(&queue->file, wc_buf_bytes(&queue->memory), err));
    queue->memory.len = 0;
    return WC_OK;
}

enum wc_status
spill_queue_add(struct spill_queue *queue, struct wc_bytes head, struct wc_bytes body,
                struct wc_error *err)
{
    uint32_t len = (uint32_t)(head.len + body.len);
    wc_buf_put(&queue->memory, &len, sizeof len);
    wc_buf_put(&queue->memory, head.ptr, head.len);
    wc_buf_put(&queue->memory, body.ptr, body.len);
    return queue->memory.len > queue->memory_limit ? write_out(queue, err) : WC_OK;
}

enum wc_status
spill_queue_flush(struct spill_queue *queue, struct wc_error *err)
{
    WC_TRY(write_out(queue, err));
    wc_buf_free(&queue->memory);
    return WC_OK;
}

void
spill_queue_cut(struct spill_queue *queue, uint64_t size)
{
    /* The memory is kept for the next records, unless it has outgrown its limit. */
    if (size == 0 && queue->file.is_open)
        spill_queue_free(queue);
    if (size < queue->file.size) {
        spill_file_discard(&queue->file, size, queue->file.size - size);
        queue->file.size = size;
    }
    queue->memory.len = size - queue->file.size;
}

/* Takes the whole records off the start of bytes. */
static enum wc_status
take_records(struct wc_bytes *bytes, spill_record_fn take, void *context, struct wc_error *err)
{
    while (bytes->len >= LEN_SIZE && bytes->len - LEN_SIZE >= wc_load_u32(bytes->ptr)) {
        struct wc_bytes record = {bytes->ptr + LEN_SIZE, wc_load_u32(bytes->ptr)};
        WC_TRY(take(context, record, err));
        *bytes = wc_bytes_after(*bytes, LEN_SIZE + record.len);
    }
    return WC_OK;
}

static enum wc_status
each_in_file(const struct spill_file *file, struct wc_buf *window, spill_record_fn take,
             void *context, struct wc_error *err)
{
    for (uint64_t offset = 0; offset < file->size;) {
        size_t len = WC_MIN(file->size - offset, (size_t)READ_SIZE);
        WC_TRY(spill_file_read(file, offset, wc_buf_reserve(window, len), len, err));
        offset += len;
        window->len += len;
        struct wc_bytes rest = wc_buf_bytes(window);
        WC_TRY(take_records(&rest, take, context, err));
        if (rest.len < window->len)
            memmove(window->ptr, rest.ptr, rest.len);
        window->len = rest.len;
    }
    return WC_OK;
}

enum wc_status
spill_queue_each(const struct spill_queue *queue, spill_record_fn take, void *context,
                 struct wc_error *err)
{
    struct wc_buf window = {0};
    enum wc_status status = each_in_file(&queue->file, &window, take, context, err);
    wc_buf_free(&window);
    struct wc_bytes rest = wc_buf_bytes(&queue->memory);
    return status == WC_OK ? take_records(&rest, take, context, err) : status;
}

void
spill_queue_free(struct spill_queue *queue)
{
    spill_file_close(&queue->file);
    wc_buf_free(&queue->memory);
}
