/*
 * A column's value for the rows older than it. SQL gives no stored bytes, only text, which a later
 * rename would make stale. So where the stored form can be worked out, that is kept instead.
 */
#include <endian.h>
#include <stdlib.h>

#include "base/text.h"
#include "internal.h"
#include "walfmt/type_oids.h"

enum { VARLENA_HEADER = 4, MAX_DIMENSIONS = 6 };

/* What array_send puts before the only element: five numbers of the header, and its length. */
enum { SENT_VALUE_AT = 24 };

static bool
is_object_id(const struct row *type)
{
    return type->n[ROW_NAMESPACE] == PG_CATALOG_OID && has_prefix(type->name, "reg");
}

static bool
put_label(const struct catalog *catalog, const struct row *type, struct wc_bytes name,
          struct wc_buf *out)
{
    struct row_list labels = catalog_parts(catalog, PG_ENUM, type->n[ROW_OID]);
    for (size_t i = 0; i < labels.count; i++) {
        if (wc_bytes_equal(wc_bytes_of(labels.rows[i]->name), name)) {
            field_put_u32(out, labels.rows[i]->n[ROW_PART]);
            return true;
        }
    }
    return false;
}

static uint32_t
take_sent(struct fields *sent)
{
    return be32toh(field_take_u32(sent));
}

/* From the binary protocol's form of an array whose elements are stored as OIDs. */
static bool
put_array(const struct catalog *catalog, const struct row *element, struct fields *sent,
          struct wc_buf *out)
{
    uint32_t dimensions = take_sent(sent);
    bool has_nulls = take_sent(sent) != 0;
    if (dimensions > MAX_DIMENSIONS)
        return false;
    uint32_t header[3 + 2 * MAX_DIMENSIONS] = {dimensions, 0, take_sent(sent)};
    size_t count = dimensions > 0;
    for (uint32_t i = 0; i < dimensions; i++) {
        count *= header[3 + i] = take_sent(sent);
        header[3 + dimensions + i] = take_sent(sent);
        if (count > sent->rest.len)
            return false;
    }

    size_t bitmap_at = (3 + 2 * dimensions) * sizeof header[0];
    size_t data_at = wc_align(VARLENA_HEADER + bitmap_at + (has_nulls ? (count + 7) / 8 : 0), 8);
    header[1] = has_nulls ? (uint32_t)data_at : 0;
    wc_buf_put(out, header, bitmap_at);
    while (VARLENA_HEADER + out->len < data_at)
        wc_buf_putc(out, 0);

    for (size_t i = 0; i < count; i++) {
        uint32_t len = take_sent(sent);
        if (len == UINT32_MAX)
            continue;
        if (has_nulls)
            out->ptr[bitmap_at + i / 8] |= 1U << i % 8;
        if (is_object_id(element)) {
            field_put_u32(out, take_sent(sent));
            continue;
        }
        if (len > sent->rest.len ||
            !put_label(catalog, element, (struct wc_bytes){sent->rest.ptr, len}, out))
            return false;
        sent->rest = wc_bytes_after(sent->rest, len);
    }
    return true;
}

/*
 * Asks the server for the binary form of an object identifier or, with element, of an array of
 * those or of enum labels.
 */
static enum wc_status
put_as_sent(const struct catalog *catalog, struct pg *source, const struct row *column,
            const struct row *element, struct wc_buf *out, struct wc_error *err)
{
    static const char sql[] = "SELECT array_send(attmissingval) FROM pg_attribute"
                              " WHERE attrelid = $1::oid AND attnum = $2::int4";
    const uint32_t key[] = {htobe32(column->n[ROW_OID]), htobe32(column->n[ROW_PART])};
    const struct wc_bytes params[] = {{(const uint8_t *)&key[0], sizeof key[0]},
                                      {(const uint8_t *)&key[1], sizeof key[1]}};
    PGresult *result = NULL;
    WC_TRY(pg_query_binary(source, sql, params, ARRAY_LEN(params), &result, err));
    struct wc_bytes whole = {(const uint8_t *)PQgetvalue(result, 0, 0),
                             (size_t)PQgetlength(result, 0, 0)};
    if (whole.len > SENT_VALUE_AT) {
        struct fields sent = {.rest = wc_bytes_after(whole, SENT_VALUE_AT)};
        if (!element)
            field_put_u32(out, take_sent(&sent));
        if ((element && !put_array(catalog, element, &sent, out)) || sent.broken)
            out->len = 0;
    }
    PQclear(result);
    return WC_OK;
}

/* Appends the value's stored bytes, or nothing if they cannot be worked out. */
static enum wc_status
put_stored(const struct catalog *catalog, struct pg *source, const struct row *column,
           struct wc_buf *out, struct wc_error *err)
{
    const char *text = (const char *)column->value.ptr;
    const struct row *type = catalog_base_type(catalog, column->n[ATTRIBUTE_TYPE]);
    if (!type)
        return WC_OK;
    if (type->n[ROW_OID] == FLOAT4_OID)
        wc_buf_put(out, &(float){strtof(text, NULL)}, sizeof(float));
    if (type->n[ROW_OID] == FLOAT8_OID)
        wc_buf_put(out, &(double){strtod(text, NULL)}, sizeof(double));
    if (put_label(catalog, type, column->value, out))
        return WC_OK;
    if (is_object_id(type))
        return put_as_sent(catalog, source, column, NULL, out, err);

    const struct row *element = catalog_base_type(catalog, type->n[TYPE_ELEMENT]);
    if (element && (element->n[TYPE_KIND] == 'e' || is_object_id(element)) &&
        strcmp(text, "{}") != 0)
        return put_as_sent(catalog, source, column, element, out, err);
    return WC_OK;
}

enum wc_status
missing_settle(struct catalog *catalog, struct pg *source, const struct row *column,
               struct wc_error *err)
{
    struct wc_buf stored = {0};
    enum wc_status status = put_stored(catalog, source, column, &stored, err);
    struct row settled = *column;
    settled.n[ATTRIBUTE_MISSING] = stored.len > 0 ? MISSING_STORED : MISSING_TEXT;
    if (stored.len > 0)
        settled.value = wc_buf_bytes(&stored);
    else
        settled.n[ATTRIBUTE_FINGERPRINT] = catalog_fingerprint(catalog, column->n[ATTRIBUTE_TYPE],
                                                               (const char *)column->value.ptr);
    free(catalog_exchange(catalog, &settled, row_copy(&settled)));
    wc_buf_free(&stored);
    return status;
}
