/* A node's entries in bus_push_catalog. */
#include <endian.h>

#include "internal.h"

enum { BYTEA_OID = 17, ARRAY_COUNT_AT = 12, STATEMENT_BYTES = 512 << 10 };

static const char write_sql[] =
    "WITH entry AS (SELECT * FROM unnest($2::bytea[], $3::bytea[]) AS entry (key, value)),"
    " removed AS (DELETE FROM public.bus_push_catalog WHERE nodeid = $1::bigint"
    "  AND catalog_key = ANY (ARRAY(SELECT key FROM entry WHERE value = '')))"
    " INSERT INTO public.bus_push_catalog SELECT $1::bigint, key, value FROM entry"
    " WHERE value <> '' ON CONFLICT (nodeid, catalog_key)"
    " DO UPDATE SET catalog_value = excluded.catalog_value";

static struct wc_bytes
binary_field(const PGresult *result, int row, int column)
{
    return (struct wc_bytes){(const uint8_t *)PQgetvalue(result, row, column),
                             (size_t)PQgetlength(result, row, column)};
}

enum wc_status
state_catalog_read(struct pg *state, int64_t id, struct wc_buf *out, struct wc_error *err)
{
    uint64_t wire_id = htobe64((uint64_t)id);
    struct wc_bytes param = {(const uint8_t *)&wire_id, sizeof wire_id};
    PGresult *result = NULL;
    WC_TRY(pg_query_binary(state,
                           "SELECT catalog_key, catalog_value FROM public.bus_push_catalog"
                           " WHERE nodeid = $1::bigint",
                           &param, 1, &result, err));
    for (int row = 0; row < PQntuples(result); row++) {
        field_put(out, binary_field(result, row, 0));
        field_put(out, binary_field(result, row, 1));
    }
    PQclear(result);
    return WC_OK;
}

/* A bytea[] on the wire: dimensions, has nulls, element type, count, lower bound, elements. */
static void
array_start(struct wc_buf *array)
{
    const uint32_t header[] = {htobe32(1), 0, htobe32(BYTEA_OID), 0, htobe32(1)};
    array->len = 0;
    wc_buf_put(array, header, sizeof header);
}

static void
array_add(struct wc_buf *array, struct wc_bytes element)
{
    uint32_t count = htobe32(be32toh(wc_load_u32(array->ptr + ARRAY_COUNT_AT)) + 1);
    memcpy(array->ptr + ARRAY_COUNT_AT, &count, sizeof count);
    field_put_u32(array, htobe32((uint32_t)element.len));
    wc_buf_put(array, element.ptr, element.len);
}

enum wc_status
state_catalog_write(struct pg *state, int64_t id, struct wc_bytes entries, struct wc_error *err)
{
    uint64_t wire_id = htobe64((uint64_t)id);
    struct wc_buf keys = {0};
    struct wc_buf values = {0};
    struct fields fields = {.rest = entries};
    enum wc_status status = WC_OK;
    while (status == WC_OK && fields_remain(&fields)) {
        array_start(&keys);
        array_start(&values);
        while (fields_remain(&fields) && keys.len + values.len < STATEMENT_BYTES) {
            array_add(&keys, field_take(&fields));
            array_add(&values, field_take(&fields));
        }
        const struct wc_bytes params[] = {{(const uint8_t *)&wire_id, sizeof wire_id},
                                          wc_buf_bytes(&keys),
                                          wc_buf_bytes(&values)};
        status = pg_query_binary(state, write_sql, params, ARRAY_LEN(params), NULL, err);
    }
    wc_buf_free(&keys);
    wc_buf_free(&values);
    return status;
}

enum wc_status
state_read_consistent(struct pg *state, int64_t id, uint64_t *lsn, struct wc_error *err)
{
    PGresult *row = NULL;
    WC_TRY(pg_query(state,
                    "SELECT encode(catalog_value, 'escape') FROM public.bus_push_catalog"
                    " WHERE nodeid = $1 AND catalog_key = '" CONSISTENT_KEY "'",
                    PG_PARAMS(number_text(id).text), &row, err));
    *lsn = PQntuples(row) > 0 ? pg_get_lsn(row, 0, 0) : 0;
    PQclear(row);
    return WC_OK;
}
