/* The options of the wal2json format. */
#ifndef WALCAP_FORMAT_WAL2JSON_WAL2JSON_H
#define WALCAP_FORMAT_WAL2JSON_WAL2JSON_H

#include "format/encoder.h"

enum {
    FORMAT_VERSION,
    INCLUDE_TRANSACTION,
    INCLUDE_XIDS,
    INCLUDE_TIMESTAMP,
    INCLUDE_ORIGIN,
    INCLUDE_LSN,
    INCLUDE_SCHEMAS,
    INCLUDE_TYPES,
    INCLUDE_TYPMOD,
    INCLUDE_TYPE_OIDS,
    INCLUDE_DOMAIN_DATA_TYPE,
    INCLUDE_COLUMN_POSITIONS,
    INCLUDE_NOT_NULL,
    INCLUDE_DEFAULT,
    INCLUDE_PK,
    NUMBERS_AS_STRINGS,
    ACTIONS,
    ADD_TABLES,
    FILTER_TABLES,
    FILTER_ORIGINS,
    ADD_PREFIXES,
    FILTER_PREFIXES,
};

enum wc_status wal2json_check(struct format_choice *choice, struct wc_error *err);

/* What the filters let through: a bit for each enum change_op, or a yes or no. */
unsigned wal2json_table_ops(const struct format_choice *choice, const struct shape *shape);
bool wal2json_passes_prefix(const struct format_choice *choice, struct wc_bytes prefix);
bool wal2json_passes_origin(const struct format_choice *choice, uint16_t origin);

#endif
