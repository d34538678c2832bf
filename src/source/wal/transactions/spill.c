/* One nameless file for all that exceeds the memory limit. It vanishes with the process. */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/files.h"
#include "internal.h"

static enum wc_status
fail(const struct spill *spill, const char *verb, struct wc_error *err)
{
    return wc_fail(err, WC_FAILED,
                   "cannot %s a large transaction's file in %s: %s; make room there, or change "
                   "--work-dir or --memory-limit",
                   verb, spill->dir, strerror(errno));
}

static enum wc_status
open_file(struct spill *spill, struct wc_error *err)
{
    char *path = wc_format("%s/spill-XXXXXX", spill->dir);
    if (file_make_dirs(spill->dir))
        spill->fd = mkostemp(path, O_CLOEXEC | O_APPEND);
    enum wc_status status = spill->fd < 0 || unlink(path) != 0 ? fail(spill, "make", err) : WC_OK;
    free(path);
    return status;
}

enum wc_status
spill_write(struct spill *spill, struct part *part, struct wc_error *err)
{
    if (part->items.len > 0) {
        if (spill->fd < 0)
            WC_TRY(open_file(spill, err));
        if (!file_write_all(spill->fd, wc_buf_bytes(&part->items)))
            return fail(spill, "write", err);

        struct extent *last = part->extents ? &part->extents[part->extent_count - 1] : NULL;
        if (last && last->offset + last->len == spill->end) {
            last->len += part->items.len;
        } else {
            part->extents = wc_realloc(part->extents, (part->extent_count + 1) * sizeof *last);
            part->extents[part->extent_count++] = (struct extent){spill->end, part->items.len};
        }
        spill->end += part->items.len;
        spill->live += part->items.len;
    }
    wc_buf_free(&part->items);
    return WC_OK;
}

enum wc_status
spill_read(const struct spill *spill, uint64_t offset, size_t len, struct wc_buf *out,
           struct wc_error *err)
{
    while (len > 0) {
        errno = EIO;
        ssize_t got = pread(spill->fd, wc_buf_reserve(out, len), len, (off_t)offset);
        if (got <= 0)
            return fail(spill, "read", err);
        out->len += (size_t)got;
        offset += (size_t)got;
        len -= (size_t)got;
    }
    return WC_OK;
}

void
spill_release(struct spill *spill, struct part *part)
{
    /* Where the file system cannot punch holes, the room comes back with the last extent. */
    for (size_t i = 0; i < part->extent_count; i++) {
        const struct extent *extent = &part->extents[i];
        spill->live -= extent->len;
        if (spill->live > 0 && extent->len >= WF_PAGE_SIZE)
            fallocate(spill->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)extent->offset,
                      (off_t)extent->len);
    }
    if (spill->live == 0) {
        close(spill->fd);
        *spill = (struct spill){.dir = spill->dir, .fd = -1};
    }
    free(part->extents);
    part->extents = NULL;
    part->extent_count = 0;
}
