/* The tables that a transaction's DDL touches, directly or through a type, a schema or a parent. */
#ifndef WALCAP_SOURCE_WAL_CHANGES_TOUCHED_H
#define WALCAP_SOURCE_WAL_CHANGES_TOUCHED_H

#include <uthash.h>

#include "internal.h"

/* What the transaction did to one table. */
struct touched {
    uint32_t oid;
    bool changed;         /* it is among the decoder's changed_oids */
    struct table *before; /* held while it is changed; NULL for a new table */
    bool has_new_file;
    uint32_t gets_file;  /* of the table that has taken its own, if they are to exchange them */
    uint32_t rewrite_of; /* it is the transient table of a rewrite of that one */
    uint32_t link_xid;   /* the subtransaction that has given it a parent */
    bool lost_parent;
    bool in_rewrite;
    bool refilled; /* that rewrite has written something */
    bool reloads;  /* a reload comes right after its schema event */
    bool waits;    /* it is changed, but its event waits for a relative's rewrite to end */
    UT_hash_handle hh;
};

/* NULL if the transaction has done nothing to it. */
struct touched *touched_find(const struct decoder *decoder, uint32_t oid);
struct touched *touched_make(struct decoder *decoder, uint32_t oid);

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
