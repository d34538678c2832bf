#include "own_tables.h"

#include "walfmt/base.h"

const char *const own_tables[] = {
    CAPTURE_TABLE,  CATALOG_TABLE, POSITION_TABLE, COPY_TABLE,        LAYOUT_TABLE, STAGED_TABLE,
    VERSIONS_TABLE, MARKS_TABLE,   JWT_KEYS_TABLE, JWT_REVOKED_TABLE, SCHEMA_TABLE, NULL,
};

bool
is_own_table(const char *name)
{
    for (size_t i = 0; own_tables[i]; i++)
        if (strcmp(name, own_tables[i]) == 0)
            return true;
    return false;
}
