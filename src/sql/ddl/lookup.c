/* Finds the parts of a table's definition by their numbers, which outlast a rename. */
#include "internal.h"

const struct column_def *
column_by_number(const struct table_def *table, uint16_t number)
{
    int place = table_def_find_number(table, number);
    return place < 0 ? NULL : &table->columns[place];
}

const struct type_def *
type_by_oid(const struct table_def *table, uint32_t oid)
{
    for (size_t i = 0; table && i < table->type_count; i++)
        if (table->types[i].oid == oid)
            return &table->types[i];
    return NULL;
}

const struct type_member *
member_by_number(const struct type_def *type, uint32_t number)
{
    for (size_t i = 0; type && i < type->member_count; i++)
        if (type->members[i].number == number)
            return &type->members[i];
    return NULL;
}

static bool
spells(const char *spelled, const char *name)
{
    size_t len = name ? strlen(name) : 0;
    return name && strncmp(spelled, name, len) == 0 && (!spelled[len] || same(spelled + len, "[]"));
}

bool
type_holds(const struct table_def *table, const char *spelled, const struct type_def *wanted)
{
    for (size_t i = 0; spelled && i < table->type_count; i++) {
        const struct type_def *type = &table->types[i];
        if (!spells(spelled, type->spelled) && !spells(spelled, type->multirange))
            continue;
        bool holds = type == wanted || type_holds(table, type->base, wanted);
        for (size_t at = 0; at < type->member_count && !holds; at++)
            holds = type_holds(table, type->members[at].type, wanted);
        return holds;
    }
    return false;
}
