#include "parts.h"

#include <ctype.h>
#include <openssl/sha.h>
#include <stdlib.h>
#include <strings.h>
#define ZLIB_CONST
#include <zlib.h>

#include "base/signals.h"

enum { GZIP_WINDOW = MAX_WBITS + 16, MEMORY_LEVEL = 8, STEP = 256 << 10, LONGEST_FOLDER = 160 };

static void
put_escaped(struct wc_buf *out, const char *name)
{
    for (const uint8_t *at = (const uint8_t *)name; *at; at++) {
        if (isalnum(*at) || *at == '_')
            wc_buf_putc(out, (char)*at);
        else
            wc_buf_printf(out, "=%02X", *at);
    }
}

char *
parts_folder(const struct table_def *def)
{
    struct wc_buf folder = {0};
    put_escaped(&folder, def->schema);
    wc_buf_putc(&folder, '.');
    put_escaped(&folder, def->name);
    /* A digest tells apart what is cut short, and keeps table json of schema export out of the way.
     */
    if (folder.len > LONGEST_FOLDER || strcasecmp(wc_buf_text(&folder), EXPORT_MANIFEST) == 0) {
        uint8_t digest[SHA256_DIGEST_LENGTH];
        SHA256(folder.ptr, folder.len, digest);
        folder.len = WC_MIN(folder.len, (size_t)LONGEST_FOLDER);
        wc_buf_putc(&folder, '~');
        wc_buf_put_hex(&folder, (struct wc_bytes){digest, sizeof digest / 2});
    }
    wc_buf_putc(&folder, '/');
    return wc_buf_text(&folder);
}

struct writer {
    struct store *store;
    char *folder;
    size_t shard;
    size_t part_size;
    size_t written;
    struct wc_buf *parts;
    z_stream deflater;
    struct wc_buf file;
    struct exported_part part;
};

static void
compress_into_file(struct writer *writer, struct wc_bytes bytes, int flush)
{
    z_stream *deflater = &writer->deflater;
    deflater->next_in = bytes.ptr;
    deflater->avail_in = (uInt)bytes.len;
    do {
        deflater->next_out = wc_buf_reserve(&writer->file, STEP);
        deflater->avail_out = STEP;
        deflate(deflater, flush);
        wc_buf_end_at(&writer->file, deflater->next_out);
    } while (deflater->avail_out == 0);
}

static enum wc_status
end_part(struct writer *writer, struct wc_error *err)
{
    struct exported_part part = writer->part;
    compress_into_file(writer, (struct wc_bytes){0}, Z_FINISH);
    deflateReset(&writer->deflater);
    part.name = wc_format("%sshard_%02zu_part_%08zu.tsv.gz", writer->folder, writer->shard + 1,
                          ++writer->written);
    part.crc32 = (uint32_t)crc32_z(0, writer->file.ptr, writer->file.len);
    wc_buf_put(writer->parts, &part, sizeof part);

    struct wc_bytes file = wc_buf_bytes(&writer->file);
    writer->file.len = 0;
    writer->part = (struct exported_part){0};
    return store_put(writer->store, part.name, file, err);
}

static enum wc_status
take_lines(void *context, struct wc_bytes lines, struct wc_error *err)
{
    struct writer *writer = context;
    if (signals_stop_requested())
        return copy_fail_stopped(err);
    while (lines.len > 0) {
        size_t len = 0;
        while (len < lines.len && writer->part.bytes + len < writer->part_size) {
            const uint8_t *end = memchr(lines.ptr + len, '\n', lines.len - len);
            len = end ? (size_t)(end - lines.ptr) + 1 : lines.len;
            writer->part.rows++;
        }
        compress_into_file(writer, (struct wc_bytes){lines.ptr, len}, Z_NO_FLUSH);
        lines = wc_bytes_after(lines, len);
        writer->part.bytes += len;
        if (writer->part.bytes >= writer->part_size)
            WC_TRY(end_part(writer, err));
    }
    return WC_OK;
}

enum wc_status
parts_write(struct store *store, struct copy_view *view, size_t worker,
            const struct copy_table *table, size_t shard, size_t shards, size_t part_size,
            struct wc_buf *parts, struct wc_error *err)
{
    struct writer writer = {.store = store, .shard = shard, .part_size = part_size, .parts = parts};
    if (deflateInit2(&writer.deflater, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW, MEMORY_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        abort();
    writer.folder = parts_folder(table->def);
    enum wc_status status =
        view->read(view, worker, table, shard, shards, take_lines, &writer, err);
    if (status == WC_OK && writer.part.bytes > 0)
        status = end_part(&writer, err);
    deflateEnd(&writer.deflater);
    wc_buf_free(&writer.file);
    free(writer.folder);
    return status;
}

static enum wc_status
fail_damaged(struct store *store, const struct exported_part *part, struct wc_error *err)
{
    return wc_fail(err, WC_CORRUPT,
                   "%s in %s is not the file that was exported; restore it, or export again",
                   part->name, store_name(store));
}

/* *is_whole says whether the file has expanded to whole lines. */
static enum wc_status
expand(z_stream *inflater, struct wc_buf *text, copy_lines_fn take, void *context, bool *is_whole,
       struct wc_error *err)
{
    int outcome = Z_OK;
    while (outcome == Z_OK) {
        uint8_t *fresh = inflater->next_out = wc_buf_reserve(text, STEP);
        inflater->avail_out = STEP;
        outcome = inflate(inflater, Z_NO_FLUSH);
        wc_buf_end_at(text, inflater->next_out);
        const uint8_t *last = memrchr(fresh, '\n', STEP - inflater->avail_out);
        if (!last)
            continue;
        size_t whole = (size_t)(last - text->ptr) + 1;
        WC_TRY(take(context, (struct wc_bytes){text->ptr, whole}, err));
        text->len -= whole;
        memmove(text->ptr, text->ptr + whole, text->len);
    }
    *is_whole = outcome == Z_STREAM_END && text->len == 0;
    return WC_OK;
}

enum wc_status
part_read(struct store *store, const struct exported_part *part, copy_lines_fn take, void *context,
          struct wc_error *err)
{
    struct wc_buf file = {0};
    struct wc_buf text = {0};
    enum wc_status status = export_get(store, part->name, &file, err);
    if (status == WC_MISSING)
        status = wc_fail(err, WC_FAILED, "%s has lost %s; restore it, or export again",
                         store_name(store), part->name);
    if (status == WC_OK && crc32_z(0, file.ptr, file.len) != part->crc32)
        status = fail_damaged(store, part, err);
    if (status == WC_OK) {
        z_stream inflater = {.next_in = file.ptr, .avail_in = (uInt)file.len};
        if (inflateInit2(&inflater, GZIP_WINDOW) != Z_OK)
            abort();
        bool is_whole;
        status = expand(&inflater, &text, take, context, &is_whole, err);
        if (status == WC_OK && !is_whole)
            status = fail_damaged(store, part, err);
        inflateEnd(&inflater);
    }
    wc_buf_free(&file);
    wc_buf_free(&text);
    return status;
}
