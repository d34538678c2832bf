#include <stdlib.h>
#include <uthash.h>

#include "model/definition_json.h"
#include "names.h"

struct name_slot {
    char *key;
    size_t value;
    UT_hash_handle hh;
};

/* Takes key. */
static size_t *
place_of(struct name_map *map, char *key)
{
    struct name_slot *slot;
    HASH_FIND_STR(map->slots, key, slot);
    if (slot) {
        free(key);
        return &slot->value;
    }
    slot = wc_alloc(sizeof *slot);
    slot->key = key;
    HASH_ADD_KEYPTR(hh, map->slots, key, strlen(key), slot);
    return &slot->value;
}

size_t *
name_map_at(struct name_map *map, const char *schema, const char *name)
{
    return name_map_at_place(map, map->db ? db_place_for(map->db, schema, name)
                                          : (struct place){schema, name});
}

size_t *
name_map_at_place(struct name_map *map, struct place place)
{
    const struct dialect *dialect = map->db ? db_dialect(map->db) : NULL;
    const char *schema = !dialect || dialect->has_schemas ? place.schema : "";
    char *key = wc_format("%zu %s%s", strlen(schema), schema, place.name);
    for (char *at = key; *at && dialect && dialect->ignores_table_case; at++)
        if (*at >= 'A' && *at <= 'Z')
            *at += 'a' - 'A';
    return place_of(map, key);
}

size_t *
name_map_at_oid(struct name_map *map, uint32_t oid)
{
    return place_of(map, wc_format("#%u", oid));
}

void
name_map_visit(struct name_map *map, const struct table_def *def,
               void (*visit)(void *context, size_t *place), void *context)
{
    visit(context, name_map_at(map, def->schema, def->name));
    visit(context, name_map_at_oid(map, def->oid));
    for (size_t i = 0; i < def->ancestor_count; i++) {
        visit(context, name_map_at(map, def->ancestors[i].schema, def->ancestors[i].name));
        visit(context, name_map_at_oid(map, def->ancestors[i].oid));
    }
    for (size_t i = 0; i < def->inherited_count; i++)
        visit(context, name_map_at_oid(map, def->inherited[i].oid));
    for (size_t i = 0; i < def->type_count; i++) {
        /* An extension's type has no parts that DDL could change. */
        if (def->types[i].kind == TYPE_OPAQUE)
            continue;
        visit(context, name_map_at(map, def->types[i].schema, def->types[i].name));
        visit(context, name_map_at_oid(map, def->types[i].oid));
    }
}

void
name_map_release(struct name_map *map)
{
    struct name_slot *slot = map->slots;
    HASH_CLEAR(hh, map->slots);
    for (struct name_slot *next; slot; slot = next) {
        next = slot->hh.next;
        free(slot->key);
        free(slot);
    }
}

bool
copy_defs_agree(const struct table_def *a, const struct table_def *b)
{
    struct wc_buf texts[2] = {0};
    table_def_put_json(a, &texts[0]);
    table_def_put_json(b, &texts[1]);
    bool agree = wc_bytes_equal(wc_buf_bytes(&texts[0]), wc_buf_bytes(&texts[1]));
    wc_buf_free(&texts[0]);
    wc_buf_free(&texts[1]);
    return agree;
}
