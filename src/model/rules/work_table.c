#include "model/rules/work_table.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

const struct table_def *
with_rebuilt_table(const struct table_def *table, struct work_table *room)
{
    if (table->oid || table->inherited_count > 0 || strlen(table->name) >= sizeof room->name ||
        fnmatch("_?*_@(new|old|gho|del)", table->name, FNM_EXTMATCH) != 0)
        return table;
    snprintf(room->name, sizeof room->name, "%s", table->name);
    *strrchr(room->name, '_') = '\0';
    room->def = *table;
    room->def.inherited = room->rebuilt;

    /* The tools add underscores until a name is free, and the table's own may start with one. */
    for (size_t i = 0; i < MOST_WORK_UNDERSCORES && room->name[i] == '_'; i++)
        room->rebuilt[room->def.inherited_count++] =
            (struct ancestor){.schema = table->schema, .name = room->name + i + 1};
    return &room->def;
}
