/* All transactions that exceed the memory limit share one spill file, in extents. */
#include "internal.h"

static enum wc_status
fail(enum spill_step step, const char *dir, const char *reason, struct wc_error *err)
{
    struct wc_error usual;
    spill_fail_transaction(step, dir, reason, &usual);
    return wc_fail(err, usual.status, "%s or --memory-limit", usual.message);
}

struct spill
spill_make(const char *dir)
{
    return (struct spill){.file = {.dir = dir, .fail = fail}};
}

enum wc_status
spill_write(struct spill *spill, struct part *part, struct wc_error *err)
{
    if (part->items.len > 0) {
        uint64_t offset = spill->file.size;
        WC_TRY(spill_file_append(&spill->file, wc_buf_bytes(&part->items), err));

        struct extent *last = part->extents ? &part->extents[part->extent_count - 1] : NULL;
        if (last && last->offset + last->len == offset) {
            last->len += part->items.len;
        } else {
            part->extents = wc_realloc(part->extents, (part->extent_count + 1) * sizeof *last);
            part->extents[part->extent_count++] = (struct extent){offset, part->items.len};
        }
        spill->live += part->items.len;
    }
    wc_buf_free(&part->items);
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
            spill_file_discard(&spill->file, extent->offset, extent->len);
    }
    if (spill->live == 0)
        spill_file_close(&spill->file);
    free(part->extents);
    part->extents = NULL;
    part->extent_count = 0;
}
