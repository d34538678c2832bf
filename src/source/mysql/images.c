#include "images.h"

#include "sql/mysql/types.h"
#include "values.h"
#include "walfmt/floats.h"

/* One image on its way to text. */
struct image {
    struct image_reader *reader;
    struct wire *wire;
    struct wc_buf *text;
    struct wc_bytes *documents; /* of each JSON field, as the old image had it */
    struct wc_bytes partial;    /* a bit for each JSON field that has differences instead */
    size_t json_index;
    struct wc_error *err;
};

static void
put_real(struct wire *wire, enum field_kind kind, struct wc_buf *out)
{
    uint64_t bits = wire_uint(wire, kind == FIELD_FLOAT ? 4 : 8);
    float narrow;
    double wide;
    memcpy(&narrow, &bits, sizeof narrow);
    memcpy(&wide, &bits, sizeof wide);
    if (kind == FIELD_FLOAT)
        wf_put_float4(out, narrow);
    else
        wf_put_float8(out, wide);
}

/* Number 0 is the empty string, which a lax SQL mode stores for a wrong label. */
static void
put_enum(struct wire *wire, const struct field *field, struct wc_buf *out)
{
    uint64_t number = wire_uint(wire, field->width);
    if (number > field->labels.count)
        wire->broken = true;
    else if (number > 0)
        wc_buf_puts(out, field->labels.items[number - 1]);
}

static void
put_set(struct wire *wire, const struct field *field, struct wc_buf *out)
{
    size_t start = out->len;
    uint64_t bits = wire_uint(wire, field->width);
    for (size_t i = 0; i < field->labels.count && bits != 0; i++, bits >>= 1) {
        if (bits & 1 && out->len > start)
            wc_buf_putc(out, ',');
        if (bits & 1)
            wc_buf_puts(out, field->labels.items[i]);
    }
    wire->broken |= bits != 0;
}

static void
put_inet4(const uint8_t *address, struct wc_buf *out)
{
    for (size_t i = 0; i < 4; i++) {
        if (i > 0)
            wc_buf_putc(out, '.');
        wc_buf_put_uint(out, address[i]);
    }
}

static void
put_hextet(unsigned value, struct wc_buf *out)
{
    for (int shift = 12; shift >= 0; shift -= 4)
        if (value >> shift || shift == 0)
            wc_buf_putc(out, "0123456789abcdef"[value >> shift & 15]);
}

/* Unlike inet_ntop, MariaDB also shortens a single group of zeros. */
static void
put_inet6(const uint8_t *address, struct wc_buf *out)
{
    unsigned groups[8];
    size_t gap = 0;
    size_t gap_len = 0;
    for (size_t i = 0, run = 0; i < 8; i++) {
        groups[i] = (unsigned)address[2 * i] << 8 | address[2 * i + 1];
        run = groups[i] == 0 ? run + 1 : 0;
        if (run > gap_len) {
            gap_len = run;
            gap = i + 1 - run;
        }
    }
    bool holds_inet4 = gap == 0 && (gap_len == 6 || (gap_len == 5 && groups[5] == 0xFFFF));
    for (size_t i = 0; i < (holds_inet4 ? 6U : 8U); i++) {
        if (i == gap && gap_len > 0) {
            wc_buf_puts(out, i == 0 ? "::" : ":");
            i += gap_len - 1;
            continue;
        }
        put_hextet(groups[i], out);
        if (i < 7)
            wc_buf_putc(out, ':');
    }
    if (holds_inet4)
        put_inet4(address + 12, out);
}

/* Like any binary(n), they are logged without the zeros at their end. */
static void
put_fixed_binary(struct wire *wire, const struct field *field, struct wc_buf *out)
{
    uint8_t bytes[UUID_SIZE] = {0};
    uint64_t len = wire_uint(wire, 1);
    wire->broken |= len > field->length;
    for (size_t i = 0; i < WC_MIN(len, sizeof bytes); i++)
        bytes[i] = (uint8_t)wire_uint(wire, 1);
    if (field->kind == FIELD_UUID)
        uuid_put(out, bytes);
    else if (field->kind == FIELD_INET4)
        put_inet4(bytes, out);
    else
        put_inet6(bytes, out);
}

static enum wc_status
put_string(struct image *image, const struct field *field)
{
    struct wc_bytes bytes = wire_bytes(image->wire, wire_uint(image->wire, field->width));
    if (field->compressed && bytes.len > 0 && bytes.ptr[0] == 0) {
        bytes = wc_bytes_after(bytes, 1);
    } else if (field->compressed && bytes.len > 0) {
        image->reader->inflated.len = 0;
        WC_TRY(binlog_inflate(bytes, &image->reader->inflated, image->err));
        bytes = wc_buf_bytes(&image->reader->inflated);
    }
    if (field->charset && field->charset->kind != CHARSET_BINARY)
        return charset_convert(field->charset, bytes, image->text, image->err);

    wc_buf_puts(image->text, "\\x");
    wc_buf_put_hex(image->text, bytes);
    for (size_t len = bytes.len; field->kind == FIELD_CHAR && len < field->length; len++)
        wc_buf_puts(image->text, "00");
    return WC_OK;
}

static enum wc_status
put_document(struct image *image, const struct field *field, struct wc_bytes *document)
{
    size_t start = image->text->len;
    struct wc_bytes bytes = wire_bytes(image->wire, wire_uint(image->wire, field->width));
    struct wc_bytes differences = {0};
    *(bitmap_has(image->partial, image->json_index) ? &differences : document) = bytes;
    if (!document->ptr || !binlog_put_json(*document, differences, image->text)) {
        image->wire->broken = true;
        return WC_OK;
    }
    return charset_check_utf8(wc_bytes_after(wc_buf_bytes(image->text), start), image->err);
}

static inline enum wc_status
put_value(struct image *image, const struct field *field, size_t index)
{
    struct wire *wire = image->wire;
    struct wc_buf *out = image->text;
    uint64_t year;
    switch (field->kind) {
    case FIELD_INTEGER:
        if (field->is_unsigned)
            wc_buf_put_uint(out, wire_uint(wire, field->width));
        else
            wc_buf_put_int(out, wire_int(wire, field->width));
        break;
    case FIELD_YEAR:
        year = wire_uint(wire, 1);
        wc_buf_put_uint(out, year > 0 ? 1900 + year : 0);
        break;
    case FIELD_FLOAT:
    case FIELD_DOUBLE:
        put_real(wire, field->kind, out);
        break;
    case FIELD_DECIMAL:
        binlog_put_decimal(wire, field->length, field->scale, out);
        break;
    case FIELD_BIT:
        mysql_put_bits(out, wire_bytes(wire, (field->length + 7) / 8), field->length);
        break;
    case FIELD_DATE:
        binlog_put_date(wire, out);
        break;
    case FIELD_TIME:
        binlog_put_time(wire, field->scale, out);
        break;
    case FIELD_DATETIME:
        binlog_put_datetime(wire, field->scale, out);
        break;
    case FIELD_TIMESTAMP:
        binlog_put_timestamp(wire, field->scale, out);
        break;
    case FIELD_ENUM:
        put_enum(wire, field, out);
        break;
    case FIELD_SET:
        put_set(wire, field, out);
        break;
    case FIELD_UUID:
    case FIELD_INET4:
    case FIELD_INET6:
        put_fixed_binary(wire, field, out);
        break;
    case FIELD_JSON:
        return put_document(image, field, &image->documents[index]);
    default:
        return put_string(image, field);
    }
    return WC_OK;
}

static enum wc_status
read_image(struct image *image, const struct row_metadata *metadata, struct wf_datum *row)
{
    struct wc_bytes nulls = wire_bytes(image->wire, (metadata->field_count + 7) / 8);
    struct wc_buf *text = image->text;
    text->len = image->json_index = 0;
    for (size_t i = 0; i < metadata->field_count; i++) {
        const struct field *field = &metadata->fields[i];
        size_t start = text->len;
        bool is_null = bitmap_has(nulls, i);
        enum wc_status status = is_null ? WC_OK : put_value(image, field, i);
        if (WC_UNLIKELY(status == WC_OK && image->wire->broken))
            status = wc_fail(image->err, WC_CORRUPT, "malformed value in a rows event");
        if (WC_UNLIKELY(status != WC_OK))
            return wc_context(image->err, "column %s", field->name);
        row[i] = (struct wf_datum){{NULL, text->len - start}, is_null ? WF_NULL : WF_TEXT};
        if (field->kind == FIELD_JSON) {
            image->json_index++;
            if (is_null)
                image->documents[i].ptr = NULL;
        }
    }

    /* The pointers are set only now, since the buffer of text moves while it grows. */
    const uint8_t *at = (const uint8_t *)wc_buf_text(text);
    for (size_t i = 0; i < metadata->field_count; at += row[i++].bytes.len)
        row[i].bytes.ptr = at;
    return WC_OK;
}

/* Before a new image: options, and if their first is set, a bit for each JSON column. */
static struct wc_bytes
take_partial_bits(struct wire *wire, size_t json_count)
{
    return wire_bytes(wire, wire_packed(wire) & 1 ? (json_count + 7) / 8 : 0);
}

enum wc_status
images_read(struct image_reader *reader, const struct row_metadata *metadata,
            const struct rows *rows, row_fn take, void *context, struct wc_error *err)
{
    struct wire wire = {.rest = rows->images};
    if (rows->compressed) {
        reader->images.len = 0;
        WC_TRY(binlog_inflate(rows->images, &reader->images, err));
        wire.rest = wc_buf_bytes(&reader->images);
    }
    size_t count = metadata->field_count;
    struct wf_datum *values = (void *)wc_buf_reserve(&reader->values, 2 * count * sizeof *values);
    struct wf_datum *old_row = rows->op == CHANGE_INSERT ? NULL : values;
    struct wf_datum *new_row = rows->op == CHANGE_DELETE ? NULL : values + count;
    struct image image = {.reader = reader, .wire = &wire, .err = err};
    image.documents = (void *)wc_buf_reserve(&reader->documents, count * sizeof *image.documents);

    while (wire.rest.len > 0) {
        image.partial.len = 0;
        image.text = &reader->texts[0];
        if (old_row)
            WC_TRY(read_image(&image, metadata, old_row));
        if (rows->partial_json)
            image.partial = take_partial_bits(&wire, image.json_index);
        image.text = &reader->texts[1];
        if (new_row)
            WC_TRY(read_image(&image, metadata, new_row));
        WC_TRY(take(context, old_row, new_row, err));
    }
    return WC_OK;
}

void
image_reader_free(struct image_reader *reader)
{
    wc_buf_free(&reader->values);
    wc_buf_free(&reader->documents);
    wc_buf_free(&reader->texts[0]);
    wc_buf_free(&reader->texts[1]);
    wc_buf_free(&reader->images);
    wc_buf_free(&reader->inflated);
}
