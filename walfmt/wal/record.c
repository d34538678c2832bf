#include "walfmt/record.h"

#include "walfmt/compress.h"

enum { ID_TOP_XID = 252, ID_ORIGIN = 253, ID_MAIN_LONG = 254, ID_MAIN_SHORT = 255 };
enum { HAS_IMAGE = 0x10, HAS_DATA = 0x20, WILL_INIT = 0x40, SAME_FILE = 0x80, FORK_MASK = 0x0F };
enum { IMAGE_HAS_HOLE = 0x01 };

static enum wc_status
malformed(const struct wf_record *record, const char *cause, struct wc_error *err)
{
    return wc_fail(err, WC_CORRUPT, "record at " LSN_FMT ": %s", LSN_ARGS(record->lsn), cause);
}

/* NULL when fewer than count bytes are left. */
static inline const uint8_t *
take(struct wc_bytes *rest, size_t count)
{
    if (WC_UNLIKELY(rest->len < count))
        return NULL;
    const uint8_t *taken = rest->ptr;
    *rest = wc_bytes_after(*rest, count);
    return taken;
}

static bool
image_is_compressed(const struct wf_version *version, uint8_t info)
{
    return info & (version->image_pglz | version->image_lz4 | version->image_zstd);
}

/* u16 stored length, u16 hole offset, u8 info, and u16 hole length if compressed with a hole. */
static bool
parse_image_header(struct wc_bytes *rest, const struct wf_version *version, struct wf_block *block)
{
    const uint8_t *at = take(rest, 5);
    if (!at)
        return false;
    block->image.len = wc_load_u16(at);
    block->hole_offset = wc_load_u16(at + 2);
    block->image_info = at[4];
    if (block->image.len == 0 || block->image.len > WF_PAGE_SIZE)
        return false;

    block->hole_length = 0;
    if (!image_is_compressed(version, block->image_info)) {
        block->hole_length = (uint16_t)(WF_PAGE_SIZE - block->image.len);
    } else if (block->image_info & IMAGE_HAS_HOLE) {
        at = take(rest, 2);
        if (!at)
            return false;
        block->hole_length = wc_load_u16(at);
    }
    return block->hole_offset + block->hole_length <= WF_PAGE_SIZE;
}

static inline bool
parse_block_header(struct wc_bytes *rest, uint8_t id, struct wf_record *record)
{
    struct wf_block *block = &record->blocks[record->block_count];
    const struct wf_block *previous = record->block_count > 0 ? block - 1 : NULL;
    const uint8_t *at = take(rest, 3);
    if (!at || (previous && previous->id >= id))
        return false;

    uint8_t flags = at[0];
    block->id = id;
    block->fork = flags & FORK_MASK;
    block->will_init = flags & WILL_INIT;
    block->data.len = wc_load_u16(at + 1);
    block->image.len = 0;
    if (!(flags & HAS_DATA) != !block->data.len)
        return false;
    if (WC_UNLIKELY(flags & HAS_IMAGE) && !parse_image_header(rest, record->version, block))
        return false;

    at = take(rest, flags & SAME_FILE ? 4 : 16);
    if (!at || (flags & SAME_FILE && !previous))
        return false;
    if (flags & SAME_FILE) {
        block->file = previous->file;
    } else {
        block->file = wf_file_load(at);
        at += 12;
    }
    block->number = wc_load_u32(at);
    record->block_count++;
    return true;
}

enum wc_status
wf_record_parse(struct wc_bytes bytes, struct wf_record *out, struct wc_error *err)
{
    const uint8_t *header = take(&bytes, WF_RECORD_HEADER_SIZE);
    if (!header)
        return malformed(out, "it is shorter than its header", err);
    out->xid = wc_load_u32(header + 4);
    out->info = header[16];
    out->rmgr = header[17];
    out->origin = 0;
    out->block_count = 0;
    out->main.len = 0;

    size_t payload = 0;
    while (bytes.len > payload) {
        uint8_t id = *take(&bytes, 1);
        if (id < WF_MAX_BLOCKS) {
            if (!parse_block_header(&bytes, id, out))
                return malformed(out, "a block reference is malformed", err);
            const struct wf_block *block = &out->blocks[out->block_count - 1];
            payload += block->image.len + block->data.len;
            continue;
        }
        if (id < ID_TOP_XID)
            return malformed(out, "a sub-header has an unknown id", err);
        const uint8_t *at = take(&bytes, id == ID_MAIN_SHORT ? 1 : id == ID_ORIGIN ? 2 : 4);
        if (!at)
            return malformed(out, "a sub-header is cut short", err);
        if (id == ID_ORIGIN)
            out->origin = wc_load_u16(at);
        if (id >= ID_MAIN_LONG) {
            out->main.len = id == ID_MAIN_SHORT ? *at : wc_load_u32(at);
            payload += out->main.len;
            break;
        }
    }
    if (bytes.len != payload)
        return malformed(out, "its parts do not add up to its length", err);

    const uint8_t *at = bytes.ptr;
    for (size_t i = 0; i < out->block_count; i++) {
        struct wf_block *block = &out->blocks[i];
        block->image.ptr = at;
        block->data.ptr = at + block->image.len;
        at += block->image.len + block->data.len;
    }
    out->main.ptr = at;
    return WC_OK;
}

enum wc_status
wf_record_short(const struct wf_record *record, const char *what, size_t need, size_t have,
                struct wc_error *err)
{
    return wc_fail(err, WC_CORRUPT, "%s at " LSN_FMT ": need %zu bytes, have %zu", what,
                   LSN_ARGS(record->lsn), need, have);
}

enum wc_status
wf_block_restore(const struct wf_record *record, const struct wf_block *block,
                 uint8_t page[WF_PAGE_SIZE], struct wc_error *err)
{
    const struct wf_version *version = record->version;
    size_t stored = WF_PAGE_SIZE - block->hole_length;
    if (image_is_compressed(version, block->image_info)) {
        enum wf_compression method = block->image_info & version->image_pglz  ? WF_PGLZ
                                     : block->image_info & version->image_lz4 ? WF_LZ4
                                                                              : WF_ZSTD;
        if (!wf_decompress(method, block->image, page, stored))
            return malformed(record, "a page image does not decompress", err);
    } else {
        memcpy(page, block->image.ptr, stored);
    }
    uint8_t *hole = page + block->hole_offset;
    memmove(hole + block->hole_length, hole, stored - block->hole_offset);
    memset(hole, 0, block->hole_length);
    return WC_OK;
}
