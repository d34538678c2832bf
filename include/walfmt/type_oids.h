/* Built-in types, whose OIDs are the same in every version. */
#ifndef WALFMT_TYPE_OIDS_H
#define WALFMT_TYPE_OIDS_H

#include "walfmt/base.h"

enum {
    BOOL_OID = 16,
    BYTEA_OID = 17,
    INT8_OID = 20,
    INT2_OID = 21,
    INT4_OID = 23,
    OID_OID = 26,
    FLOAT4_OID = 700,
    FLOAT8_OID = 701,
    UNKNOWN_OID = 705,
    MONEY_OID = 790,
    BIT_OID = 1560,
    VARBIT_OID = 1562,
    NUMERIC_OID = 1700,
};

/* Those that output plugins print without quotes. */
static inline bool
is_number_oid(uint32_t oid)
{
    return oid == INT2_OID || oid == INT4_OID || oid == INT8_OID || oid == OID_OID ||
           oid == FLOAT4_OID || oid == FLOAT8_OID || oid == NUMERIC_OID;
}

#endif
