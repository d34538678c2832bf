/* What types are made of. */
#include "internal.h"
#include "walfmt/crc.h"

struct wf_storage
catalog_storage(uint32_t len, uint32_t align)
{
    return (struct wf_storage){(int16_t)len, align == 'd'   ? 8
                                             : align == 'i' ? 4
                                             : align == 's' ? 2
                                                            : 1};
}

const struct row *
catalog_base_type(const struct catalog *catalog, uint32_t oid)
{
    const struct row *type = catalog_find(catalog, PG_TYPE, oid);
    while (type && type->n[TYPE_KIND] == 'd')
        type = catalog_find(catalog, PG_TYPE, type->n[TYPE_BASE]);
    return type;
}

uint32_t
catalog_element(const struct catalog *catalog, const struct row *type)
{
    const struct row *range;
    switch (type->n[TYPE_KIND]) {
    case 'r':
        range = catalog_find(catalog, PG_RANGE, type->n[ROW_OID]);
        return range ? range->n[RANGE_SUBTYPE] : 0;
    case 'm':
        range = catalog_find_range(catalog, type->n[ROW_OID]);
        return range ? range->n[ROW_OID] : 0;
    default:
        return type->n[TYPE_LEN] == UINT32_MAX ? type->n[TYPE_ELEMENT] : 0;
    }
}

/* Whether label is a whole value in the text of a container, and not part of a longer word. */
static bool
mentions(const char *text, const char *label)
{
    static const char around[] = "{}()[],\"\\";
    for (const char *at = text; *at && (at = strstr(at, label)); at++)
        if ((at == text || strchr(around, at[-1])) && strchr(around, at[strlen(label)]))
            return true;
    return false;
}

static uint32_t
fingerprint(const struct catalog *catalog, uint32_t oid, const char *text, uint32_t crc)
{
    const struct row *type = catalog_base_type(catalog, oid);
    if (!type)
        return crc;

    /* A label with quotes or backslashes is escaped, so it counts in any text with quotes. */
    struct row_list labels = catalog_parts(catalog, PG_ENUM, type->n[ROW_OID]);
    for (size_t i = 0; i < labels.count; i++)
        if (mentions(text, labels.rows[i]->name) ||
            (strchr(text, '"') && strpbrk(labels.rows[i]->name, "\"\\")))
            crc = wf_crc(crc + labels.rows[i]->n[ROW_PART], wc_bytes_of(labels.rows[i]->name));

    struct row_list fields = catalog_parts(catalog, PG_ATTRIBUTE, type->n[TYPE_RELATION]);
    for (size_t i = 0; i < fields.count; i++)
        if (!fields.rows[i]->n[ATTRIBUTE_DROPPED])
            crc = fingerprint(catalog, fields.rows[i]->n[ATTRIBUTE_TYPE], text,
                              wf_crc(crc + fields.rows[i]->n[ROW_PART], wc_bytes_of(",")));
    return fingerprint(catalog, catalog_element(catalog, type), text, crc);
}

uint32_t
catalog_fingerprint(const struct catalog *catalog, uint32_t type, const char *text)
{
    return fingerprint(catalog, type, text, 0);
}
