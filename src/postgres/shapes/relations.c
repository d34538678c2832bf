/* Which relations of a catalog are tables that walcap can capture. */
#include <stdlib.h>

#include "base/text.h"
#include "internal.h"

bool
relation_holds_rows(const struct row *relation)
{
    bool system =
        relation->n[ROW_NAMESPACE] == PG_CATALOG_OID && relation->n[ROW_OID] < FIRST_USER_OID;
    return (relation->n[CLASS_KIND] == 'r' || relation->n[CLASS_KIND] == 'm') &&
           relation->n[CLASS_PERSISTENCE] != 't' && !system;
}

bool
relation_is_not_heap(const struct row *relation)
{
    enum { HEAP_OID = 2 }; /* before 12 a table has 0 */
    return relation->n[CLASS_ACCESS_METHOD] != 0 && relation->n[CLASS_ACCESS_METHOD] != HEAP_OID;
}

/* The number in table_N or log_N; 0 for another name. */
static uint32_t
repacked_oid(const char *name)
{
    const char *digits = has_prefix(name, "table_") ? name + 6
                         : has_prefix(name, "log_") ? name + 4
                                                    : "";
    if (digits[strspn(digits, "0123456789")])
        return 0;
    unsigned long long oid = strtoull(digits, NULL, 10);
    return oid >= FIRST_USER_OID && oid <= UINT32_MAX ? (uint32_t)oid : 0;
}

struct repack_search {
    const struct catalog *catalog;
    bool found;
};

static void
look_for_repack_view(void *context, const struct row *relation)
{
    struct repack_search *search = context;
    if (relation->n[CLASS_KIND] != 'v' || strcmp(relation->name, "primary_keys") != 0)
        return;
    const char *schema = catalog_schema_name(search->catalog, relation);
    search->found |= schema && strcmp(schema, "repack") == 0;
}

/*
 * A user may have a repack.log_20240101, so the name is not enough. N is the OID of the table that
 * is rebuilt; where that has been dropped since, the extension's own view shows whose schema it is.
 */
bool
is_repack_work_table(const struct catalog *catalog, const char *schema, const char *name)
{
    uint32_t oid = strcmp(schema, "repack") == 0 ? repacked_oid(name) : 0;
    if (oid == 0)
        return false;
    struct repack_search search = {catalog, catalog_find(catalog, PG_CLASS, oid) != NULL};
    if (!search.found)
        catalog_each_relation(catalog, look_for_repack_view, &search);
    return search.found;
}

size_t
index_width(const struct row *index)
{
    size_t count = index->list.len / sizeof(uint32_t);
    return index->n[INDEX_KEY_COUNT] != 0 ? WC_MIN(count, index->n[INDEX_KEY_COUNT]) : count;
}
