/* Prints the names of objects as the server does under the search path pg_catalog, public. */
#include "internal.h"

void
catalog_put_identifier(const struct catalog *catalog, const char *name, struct wc_buf *out)
{
    size_t len = strlen(name);
    bool plain = len > 0 && !(name[0] >= '0' && name[0] <= '9') &&
                 strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_") == len;
    for (const char *at = catalog->keywords; plain && (at = strstr(at, name)); at++)
        plain = at[-1] != ' ' || at[len] != ' ';
    if (plain) {
        wc_buf_puts(out, name);
        return;
    }
    wc_buf_putc(out, '"');
    for (; *name; name++) {
        if (*name == '"')
            wc_buf_putc(out, '"');
        wc_buf_putc(out, *name);
    }
    wc_buf_putc(out, '"');
}

const char *
catalog_schema_name(const struct catalog *catalog, const struct row *row)
{
    const struct row *schema = catalog_find(catalog, PG_NAMESPACE, row->n[ROW_NAMESPACE]);
    return schema ? schema->name : NULL;
}

static void
put_name(const struct catalog *catalog, const struct row *row, bool qualify, struct wc_buf *out)
{
    const char *schema = qualify ? catalog_schema_name(catalog, row) : NULL;
    if (schema) {
        catalog_put_identifier(catalog, schema, out);
        wc_buf_putc(out, '.');
    }
    if (row->catalog == PG_OPERATOR)
        wc_buf_puts(out, row->name);
    else
        catalog_put_identifier(catalog, row->name, out);
}

void
catalog_put_qualified(const struct catalog *catalog, const struct row *row, struct wc_buf *out)
{
    put_name(catalog, row, true, out);
}

static uint32_t
public_oid(const struct catalog *catalog)
{
    const struct row *schema = catalog_next_named(catalog, PG_NAMESPACE, 0, "public", NULL);
    return schema ? schema->n[ROW_OID] : 0;
}

static bool
suits_encoding(const struct catalog *catalog, const struct row *row)
{
    return row->catalog != PG_COLLATION || row->n[COLLATION_ENCODING] == UINT32_MAX ||
           row->n[COLLATION_ENCODING] == catalog->facts.encoding_id;
}

static bool
same_arguments(const struct row *a, const struct row *b)
{
    if (a->catalog == PG_OPERATOR)
        return a->n[OPERATOR_LEFT] == b->n[OPERATOR_LEFT] &&
               a->n[OPERATOR_RIGHT] == b->n[OPERATOR_RIGHT];
    return wc_bytes_equal(a->list, b->list);
}

static bool
is_visible(const struct catalog *catalog, const struct row *row)
{
    if (!suits_encoding(catalog, row))
        return false;
    if (row->n[ROW_NAMESPACE] == PG_CATALOG_OID)
        return true;
    const struct row *rival = NULL;
    while ((rival = catalog_next_named(catalog, row->catalog, PG_CATALOG_OID, row->name, rival)))
        if (same_arguments(row, rival) && suits_encoding(catalog, rival))
            return false;
    return row->n[ROW_NAMESPACE] == public_oid(catalog);
}

bool
catalog_put_visible(const struct catalog *catalog, const struct row *row, struct wc_buf *out)
{
    bool visible = is_visible(catalog, row);
    put_name(catalog, row, !visible, out);
    return visible;
}

/* Whether the bare name of a function or operator finds it and no other. */
static bool
is_sole(const struct catalog *catalog, const struct row *row)
{
    const uint32_t path[] = {PG_CATALOG_OID, public_oid(catalog)};
    for (size_t i = 0; i < ARRAY_LEN(path); i++) {
        const struct row *other = NULL;
        while ((other = catalog_next_named(catalog, row->catalog, path[i], row->name, other)))
            if (other != row && is_visible(catalog, other))
                return false;
    }
    return is_visible(catalog, row);
}

bool
catalog_put_type(const struct catalog *catalog, uint32_t oid, const int32_t *typmod,
                 struct wc_buf *out)
{
    const struct row *type = catalog_find(catalog, PG_TYPE, oid);
    /* Plain storage marks int2vector and oidvector, which keep their own names. */
    bool is_array = type && type->n[TYPE_ELEMENT] && type->n[TYPE_LEN] == UINT32_MAX &&
                    type->n[TYPE_STORAGE] != 'p' && type->n[TYPE_KIND] != 'd';
    if (is_array) {
        oid = type->n[TYPE_ELEMENT];
        type = catalog_find(catalog, PG_TYPE, oid);
    }
    bool spelled = wf_builtin_type_name(oid, typmod ? *typmod : -1, typmod != NULL, out);
    if (!spelled && type)
        catalog_put_visible(catalog, type, out);
    else if (!spelled)
        wc_buf_puts(out, "???");
    if (is_array)
        wc_buf_puts(out, "[]");
    return spelled;
}

static void
put_arguments(const struct catalog *catalog, const struct row *row, struct wc_buf *out)
{
    struct wc_bytes types = row->list;
    if (row->catalog == PG_OPERATOR)
        types = (struct wc_bytes){(const uint8_t *)&row->n[OPERATOR_LEFT], 2 * sizeof row->n[0]};
    wc_buf_putc(out, '(');
    for (size_t at = 0; at + sizeof(uint32_t) <= types.len; at += sizeof(uint32_t)) {
        if (at > 0)
            wc_buf_putc(out, ',');
        if (wc_load_u32(types.ptr + at) == 0)
            wc_buf_puts(out, "NONE");
        else
            catalog_put_type(catalog, wc_load_u32(types.ptr + at), NULL, out);
    }
    wc_buf_putc(out, ')');
}

bool
catalog_put_object(const void *catalog, enum wf_object_kind kind, uint32_t oid, struct wc_buf *out)
{
    static const enum catalog_id homes[] = {
        [WF_OBJECT_PROC] = PG_PROC,           [WF_OBJECT_PROCEDURE] = PG_PROC,
        [WF_OBJECT_OPER] = PG_OPERATOR,       [WF_OBJECT_OPERATOR] = PG_OPERATOR,
        [WF_OBJECT_CLASS] = PG_CLASS,         [WF_OBJECT_TYPE] = PG_TYPE,
        [WF_OBJECT_COLLATION] = PG_COLLATION, [WF_OBJECT_CONFIG] = PG_TS_CONFIG,
        [WF_OBJECT_DICTIONARY] = PG_TS_DICT,  [WF_OBJECT_NAMESPACE] = PG_NAMESPACE,
        [WF_OBJECT_ROLE] = PG_AUTHID,         [WF_OBJECT_ROLE_UNQUOTED] = PG_AUTHID,
        [WF_OBJECT_DATABASE] = PG_DATABASE,
    };
    const struct row *row = catalog_find(catalog, homes[kind], oid);
    if (!row)
        return false;

    if (kind == WF_OBJECT_TYPE)
        catalog_put_type(catalog, oid, NULL, out);
    else if (kind == WF_OBJECT_ROLE_UNQUOTED)
        wc_buf_puts(out, row->name);
    else if (kind == WF_OBJECT_PROC || kind == WF_OBJECT_OPER)
        put_name(catalog, row, !is_sole(catalog, row), out);
    else
        catalog_put_visible(catalog, row, out);
    if (kind == WF_OBJECT_PROCEDURE || kind == WF_OBJECT_OPERATOR)
        put_arguments(catalog, row, out);
    return true;
}
