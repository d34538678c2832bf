#include "file.h"

enum { TIME_LEN = 33, PARTS_BEFORE_TOPIC = 5 };

static bool
cut_suffix(struct wc_bytes *name, const char *suffix)
{
    size_t len = strlen(suffix);
    bool ends = name->len >= len && memcmp(name->ptr + name->len - len, suffix, len) == 0;
    name->len -= ends ? len : 0;
    return ends;
}

/* A topic may have dashes of its own. */
static bool
read_topic(struct wc_bytes stem, char topic[TOPIC_SIZE])
{
    for (int i = 0; i < PARTS_BEFORE_TOPIC; i++) {
        const uint8_t *dash = memchr(stem.ptr, '-', stem.len);
        if (!dash)
            return false;
        stem = wc_bytes_after(stem, (size_t)(dash + 1 - stem.ptr));
    }
    const uint8_t *end = memrchr(stem.ptr, '-', stem.len);
    if (!end || end == stem.ptr || end - stem.ptr >= TOPIC_SIZE)
        return false;
    memcpy(topic, stem.ptr, (size_t)(end - stem.ptr));
    return true;
}

enum wc_status
file_name_parse(const char *name, struct file_name *out, struct wc_error *err)
{
    *out = (struct file_name){0};
    for (const char *slash; (slash = strchr(name, '/')); name = slash + 1)
        out->folders++;
    struct wc_bytes stem = wc_bytes_of(name);
    bool timed = strspn(name, "0123456789") == TIME_LEN;
    if (*name == '.' || cut_suffix(&stem, ".tmp"))
        return WC_OK;
    out->packing = cut_suffix(&stem, ".gz")    ? PACKED_GZIP
                   : cut_suffix(&stem, ".zst") ? PACKED_ZSTD
                                               : PACKED_NOT;
    out->kind = cut_suffix(&stem, ".ndjson")     ? FILE_ROWS
                : cut_suffix(&stem, ".RESOLVED") ? FILE_MARKER
                                                 : FILE_FOREIGN;
    if (out->kind == FILE_FOREIGN && timed)
        return wc_fail(err, WC_CORRUPT,
                       "it is neither .ndjson nor .RESOLVED; create the changefeed WITH format = "
                       "'json'");
    if (out->kind == FILE_MARKER && !(timed && stem.len == TIME_LEN))
        return wc_fail(err, WC_CORRUPT, "a marker's name is 33 digits and .RESOLVED");
    if (out->kind == FILE_ROWS && !(timed && read_topic(stem, out->topic)))
        return wc_fail(err, WC_CORRUPT,
                       "its name is not TIME-SESSION-NODE-SINK-NUMBER-TABLE-SCHEMA.ndjson");
    return WC_OK;
}

static bool
is_blank(struct wc_bytes line)
{
    while (line.len > 0 && (line.ptr[0] == ' ' || line.ptr[0] == '\r' || line.ptr[0] == '\t'))
        line = wc_bytes_after(line, 1);
    return line.len == 0;
}

static enum wc_status
read_line(struct file_reader *reader, struct wc_bytes line, struct wc_error *err)
{
    if (is_blank(line))
        return WC_OK;
    struct envelope envelope;
    WC_TRY(envelope_parse(line, &envelope, err));
    if (envelope.is_resolved != (reader->name->kind == FILE_MARKER))
        return wc_fail(err, WC_CORRUPT, "resolved timestamps, and only they, are in markers");
    memcpy(envelope.topic, reader->name->topic, TOPIC_SIZE);
    reader->envelopes++;
    return reader->visit(reader->context, &envelope, err);
}

static enum wc_status
take_piece(struct file_reader *reader, struct wc_bytes piece, bool ends_line, struct wc_error *err)
{
    struct wc_buf *partial = &reader->partial;
    if (partial->len + piece.len > reader->longest_line)
        return wc_fail(err, WC_CORRUPT, "it is longer than --max-message-size, %zu bytes",
                       reader->longest_line);
    if (partial->len > 0 || !ends_line) {
        wc_buf_put(partial, piece.ptr, piece.len);
        piece = wc_buf_bytes(partial);
    }
    if (!ends_line)
        return WC_OK;
    partial->len = 0;
    return read_line(reader, piece, err);
}

enum wc_status
file_reader_push(void *context, struct wc_bytes bytes, struct wc_error *err)
{
    struct file_reader *reader = context;
    while (bytes.len > 0) {
        const uint8_t *end = memchr(bytes.ptr, '\n', bytes.len);
        struct wc_bytes piece = {bytes.ptr, end ? (size_t)(end - bytes.ptr) : bytes.len};
        if (take_piece(reader, piece, end != NULL, err) != WC_OK)
            return wc_context(err, "line %zu", reader->lines + 1);
        reader->lines += end != NULL;
        bytes = wc_bytes_after(bytes, piece.len + (end != NULL));
    }
    return WC_OK;
}

enum wc_status
file_reader_finish(struct file_reader *reader, enum wc_status status, struct wc_error *err)
{
    if (status == WC_OK)
        status = file_reader_push(reader, wc_bytes_of("\n"), err);
    if (status == WC_OK && reader->name->kind == FILE_MARKER && reader->envelopes == 0)
        status = wc_fail(err, WC_CORRUPT, "the marker is empty");
    wc_buf_free(&reader->partial);
    return status;
}
