/* Copies, compares and packs rows. Packed: u32 catalog, then fields of numbers, name, list, value.
 */
#include "rows.h"

static struct wc_bytes
place(uint8_t **at, struct wc_bytes bytes)
{
    struct wc_bytes placed = {*at, bytes.len};
    if (bytes.len > 0)
        memcpy(*at, bytes.ptr, bytes.len);
    *at += bytes.len + 1;
    return placed;
}

struct row *
row_copy(const struct row *row)
{
    struct wc_bytes name = wc_bytes_of(row->name);
    struct row *copy = wc_alloc(sizeof *copy + name.len + row->list.len + row->value.len + 3);
    uint8_t *at = (uint8_t *)(copy + 1);
    copy->catalog = row->catalog;
    memcpy(copy->n, row->n, sizeof copy->n);
    copy->name = (const char *)place(&at, name).ptr;
    copy->list = place(&at, row->list);
    copy->value = place(&at, row->value);
    return copy;
}

bool
row_same_key(const struct row *a, const struct row *b)
{
    return a->catalog == b->catalog && a->n[ROW_OID] == b->n[ROW_OID] &&
           a->n[ROW_PART] == b->n[ROW_PART];
}

bool
row_equal(const struct row *a, const struct row *b)
{
    return a->catalog == b->catalog && memcmp(a->n, b->n, sizeof a->n) == 0 &&
           strcmp(a->name, b->name) == 0 && wc_bytes_equal(a->list, b->list) &&
           wc_bytes_equal(a->value, b->value);
}

bool
row_changes_name(const struct row *before, const struct row *after)
{
    return before && after &&
           (strcmp(before->name, after->name) != 0 ||
            before->n[ROW_NAMESPACE] != after->n[ROW_NAMESPACE]);
}

void
row_put(struct wc_buf *out, const struct row *row)
{
    size_t opened = field_open(out);
    if (row) {
        size_t used = ROW_NUMBERS;
        while (used > 0 && row->n[used - 1] == 0)
            used--;
        field_put_u32(out, row->catalog);
        field_put(out, (struct wc_bytes){(const uint8_t *)row->n, used * sizeof row->n[0]});
        field_put(out, (struct wc_bytes){(const uint8_t *)row->name, strlen(row->name) + 1});
        field_put(out, row->list);
        field_put(out, row->value);
    }
    field_close(out, opened);
}

const struct row *
row_take(struct fields *fields, struct row *out)
{
    struct fields packed = {.rest = field_take(fields)};
    if (packed.rest.len == 0)
        return NULL;

    uint32_t catalog = field_take_u32(&packed);
    struct wc_bytes numbers = field_take(&packed);
    struct wc_bytes name = field_take(&packed);
    *out = (struct row){.catalog = catalog, .name = (const char *)name.ptr};
    out->list = field_take(&packed);
    out->value = field_take(&packed);
    if (packed.broken || catalog >= CATALOGS || numbers.len > sizeof out->n || name.len == 0 ||
        name.ptr[name.len - 1] != 0) {
        fields->broken = true;
        return NULL;
    }
    memcpy(out->n, numbers.ptr, numbers.len);
    return out;
}
