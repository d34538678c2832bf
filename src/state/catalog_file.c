/*
 * A catalog file is gzip, which checks its length and content. Inside, as fields: the magic, the
 * format version, where the node stands, and the catalog's entries.
 */
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <zlib.h>

#include "state.h"

static const char magic[] = "walcap catalog";

enum { READ_SIZE = 1 << 20, LARGEST_CATALOG = 1 << 30 };

static void
pack(const struct saved *saved, struct wc_buf *out)
{
    const struct node *node = &saved->node;
    field_put(out, wc_bytes_of(magic));
    field_put_u32(out, STATE_FORMAT_VERSION);
    field_put_u64(out, node->system_id);
    field_put_u32(out, node->database_oid);
    field_put_u32(out, node->segment_size);
    field_put_u64(out, node->position);
    field_put_u32(out, node->timeline);
    field_put_u64(out, node->restart);
    field_put_u32(out, node->restart_timeline);
    field_put(out, wc_buf_bytes(&saved->catalog));
}

static bool
write_durably(int fd, struct wc_bytes bytes)
{
    gzFile file = gzdopen(dup(fd), "wb");
    if (!file)
        return false;
    bool written = gzfwrite(bytes.ptr, 1, bytes.len, file) == bytes.len;
    return gzclose(file) == Z_OK && written && fsync(fd) == 0;
}

enum wc_status
catalog_file_write(const char *path, const struct saved *saved, struct wc_error *err)
{
    struct wc_buf packed = {0};
    pack(saved, &packed);
    char *temporary = wc_format("%s.XXXXXX", path);
    int fd = mkostemp(temporary, O_CLOEXEC);
    bool done = fd >= 0 && write_durably(fd, wc_buf_bytes(&packed)) && rename(temporary, path) == 0;
    int cause = errno;
    if (fd >= 0 && !done)
        unlink(temporary);
    if (fd >= 0)
        close(fd);
    if (done) {
        fd = open(dirname(temporary), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        done = fd >= 0 && fsync(fd) == 0;
        cause = errno;
        if (fd >= 0)
            close(fd);
    }
    free(temporary);
    wc_buf_free(&packed);
    if (!done)
        return wc_fail(err, WC_FAILED, "cannot write the catalog file %s: %s; check --catalog",
                       path, strerror(cause));
    return WC_OK;
}

static bool
has_magic(struct fields *fields)
{
    struct wc_bytes found = field_take(fields);
    return found.len == strlen(magic) && memcmp(found.ptr, magic, found.len) == 0;
}

static enum wc_status
unpack(struct wc_bytes bytes, bool whole, struct saved *out, struct wc_error *err)
{
    struct fields fields = {.rest = bytes};
    if (!has_magic(&fields))
        return wc_fail(err, WC_FAILED, "it is not a walcap catalog file, or is damaged");
    uint32_t version = field_take_u32(&fields);
    if (whole && version != STATE_FORMAT_VERSION)
        return wc_fail(err, WC_FAILED, "it has format version %u, and this walcap reads version %d",
                       version, STATE_FORMAT_VERSION);
    struct node *node = &out->node;
    node->system_id = field_take_u64(&fields);
    node->database_oid = field_take_u32(&fields);
    node->segment_size = field_take_u32(&fields);
    node->position = field_take_u64(&fields);
    node->timeline = field_take_u32(&fields);
    node->restart = field_take_u64(&fields);
    node->restart_timeline = field_take_u32(&fields);
    struct wc_bytes entries = field_take(&fields);
    if (!whole || fields.broken || fields.rest.len > 0 ||
        __builtin_popcount(node->segment_size) != 1)
        return wc_fail(err, WC_FAILED, "it is damaged or cut short");
    wc_buf_put(&out->catalog, entries.ptr, entries.len);
    return WC_OK;
}

enum wc_status
catalog_file_read(const char *path, struct saved *out, struct wc_error *err)
{
    gzFile file = gzopen(path, "rbe");
    if (!file)
        return wc_fail(err, WC_FAILED, "cannot read the catalog file %s: %s; check --catalog", path,
                       strerror(errno));
    struct wc_buf packed = {0};
    int count = 0;
    do {
        count = gzread(file, wc_buf_reserve(&packed, READ_SIZE), READ_SIZE);
        packed.len += count > 0 ? (size_t)count : 0;
    } while (count > 0 && packed.len < LARGEST_CATALOG &&
             has_magic(&(struct fields){.rest = wc_buf_bytes(&packed)}));
    bool whole = gzclose(file) == Z_OK && count == 0;
    enum wc_status status = unpack(wc_buf_bytes(&packed), whole, out, err);
    wc_buf_free(&packed);
    if (status == WC_OK)
        return WC_OK;
    wc_context(err, "catalog file %s", path);
    return wc_remedy(err, "give the file that walcap init --catalog FILE wrote");
}
