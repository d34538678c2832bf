/* What ddl.c and ddl_reach.c share. */
#ifndef WALCAP_SOURCE_WAL_CHANGES_DDL_H
#define WALCAP_SOURCE_WAL_CHANGES_DDL_H

#include "internal.h"

/* NULL for what is not there, or is no table. */
struct table *ddl_table_now(struct decoder *decoder, uint32_t oid);

/* Remembers the table's shape, before the first of the events that may change it. */
void ddl_touch(struct decoder *decoder, uint32_t oid, bool is_new);

/* A table's name and parents decide whether its partitions and children are selected. */
void ddl_touch_descendants(struct decoder *decoder, uint32_t oid);

/* The tables whose own name or column types have the name of that schema or type. */
void ddl_touch_naming(struct decoder *decoder, const struct row *renamed);

/* Those whose types, at any depth, or whose ancestors have that label, attribute or name. */
void ddl_touch_built_on(struct decoder *decoder, const struct row *changed);

#endif
