/* How a table's rows are stored, as a table map tells it. */
#ifndef WALCAP_SOURCE_MYSQL_TABLE_MAP_H
#define WALCAP_SOURCE_MYSQL_TABLE_MAP_H

#include "charset.h"
#include "gtid.h"
#include "shape.h"

enum { MAX_FIELDS = 4096 + 64, MAX_DECIMAL_DIGITS = 81 };

enum field_kind {
    FIELD_INTEGER,
    FIELD_YEAR,
    FIELD_FLOAT,
    FIELD_DOUBLE,
    FIELD_DECIMAL,
    FIELD_BIT,
    FIELD_DATE,
    FIELD_TIME,
    FIELD_DATETIME,
    FIELD_TIMESTAMP,
    FIELD_ENUM,
    FIELD_SET,
    FIELD_CHAR,
    FIELD_VARCHAR,
    FIELD_BLOB,
    FIELD_GEOMETRY,
    FIELD_VECTOR,
    FIELD_JSON,
    /* MariaDB logs these three as binary strings: only its catalog tells them apart. */
    FIELD_UUID,
    FIELD_INET4,
    FIELD_INET6,
};

struct field {
    enum field_kind kind;
    uint8_t width;   /* in bytes: of a number, or of the length before a string */
    uint8_t scale;   /* fractional digits */
    uint32_t length; /* digits, bits, or a string's most bytes */
    bool is_unsigned;
    bool nullable;
    bool compressed;
    struct charset *charset;
    struct string_list labels; /* in UTF-8 */
    char *name;
};

struct row_metadata {
    size_t field_count;
    size_t shown_count; /* those after them are the server's own */
    struct field *fields;
    size_t primary_count;
    uint16_t *primary;
    bool described; /* it has names and all else that binlog_row_metadata=FULL adds */
};

/* The start of a table map. The names end with a NUL. All is borrowed from the event. */
struct table_map {
    uint64_t id;
    const char *database;
    const char *name;
    struct wc_bytes columns;
};

WC_MUST_CHECK enum wc_status table_map_parse(struct wc_bytes body, struct table_map *out,
                                             struct wc_error *err);

/* Takes a table map's columns. Free out even after a failure. */
WC_MUST_CHECK enum wc_status row_metadata_parse(struct wc_bytes columns, enum vendor vendor,
                                                struct charsets *charsets, struct row_metadata *out,
                                                struct wc_error *err);
void row_metadata_free(struct row_metadata *metadata);

/* Describes metadata that the server did not. False unless the shape is whole, and fits it. */
bool row_metadata_adopt(struct row_metadata *metadata, const struct table_shape *shape,
                        enum vendor vendor, struct charsets *charsets);

/* Makes a binary string a UUID or an address, if that is its column's type. */
void field_adopt_plugin_type(struct field *field, const char *type);

/* Of metadata that is described. */
struct table_def *row_metadata_define(const struct row_metadata *metadata, const char *database,
                                      const char *name);

#endif
