/* What the files of the Debezium format share. */
#ifndef WALCAP_FORMAT_DEBEZIUM_DEBEZIUM_H
#define WALCAP_FORMAT_DEBEZIUM_DEBEZIUM_H

#include <regex.h>

#include "format/encoder.h"

enum {
    TOPIC_PREFIX,
    SCHEMAS,
    KEY_SCHEMAS,
    VALUE_SCHEMAS,
    DECIMAL_MODE,
    TIME_MODE,
    MONEY_DIGITS,
    UNKNOWN_TYPES,
    NULL_AS_DEFAULT,
    PLACEHOLDER,
    TOMBSTONES,
    SKIPPED_OPERATIONS,
    INCLUDED_COLUMNS,
    EXCLUDED_COLUMNS,
    KEY_COLUMNS,
};

/* How a value is written. Each has a line in debezium_kinds. */
enum kind {
    AS_NOTHING, /* the column is left out */
    AS_BOOLEAN,
    AS_INT16,
    AS_INT32,
    AS_INT64,
    AS_FLOAT,
    AS_DOUBLE,
    AS_STRING,
    AS_JSON,
    AS_UUID,
    AS_XML,
    AS_LTREE,
    AS_TSVECTOR,
    AS_ENUM,
    AS_HSTORE,
    AS_BYTEA,
    AS_UNKNOWN,
    AS_BITS,
    AS_DECIMAL,
    AS_VARIABLE_DECIMAL,
    AS_DECIMAL_DOUBLE,
    AS_DECIMAL_STRING,
    AS_DATE,
    AS_MILLI_TIME,
    AS_MICRO_TIME,
    AS_ZONED_TIME,
    AS_MILLI_TIMESTAMP,
    AS_MICRO_TIMESTAMP,
    AS_ZONED_TIMESTAMP,
    AS_CONNECT_DATE,
    AS_CONNECT_TIME,
    AS_CONNECT_TIMESTAMP,
    AS_DURATION,
    AS_POINT,
    AS_GEOMETRY,
    AS_GEOGRAPHY,
    AS_DOUBLE_VECTOR,
    AS_FLOAT_VECTOR,
    AS_SPARSE_VECTOR,
    KINDS,
};

/* Of a column, or of its elements. */
struct mapping {
    enum kind kind;
    uint32_t oid; /* of the type under any domains */
    bool is_array;
    bool marks_unchanged; /* false for an array that has no placeholder */
    char delimiter;
    int32_t precision; /* digits, bits or fractional digits of a second; -1 if open */
    int32_t scale;
};

/* One value's conversion from PostgreSQL's text. */
struct converting {
    const struct mapping *mapping;
    struct wc_buf *rooms; /* CONVERTING_ROOMS of them */
    unsigned money_digits;
    bool is_utf8;
    struct wc_buf *out;
};

enum { ROOM_WORK, ROOM_PART, ROOM_ELEMENT, CONVERTING_ROOMS };

/* Appends JSON. False, perhaps after a part, for text that has no such form. */
typedef bool convert_fn(const struct converting *converting, struct wc_bytes text);

struct kind_definition {
    const char *type; /* Kafka Connect's, with any members that follow it in a schema */
    convert_fn *convert;
    const char *zero; /* the text of what stands in for NULL in a NOT NULL column */
    const char *name;
    const char *doc;
};

extern const struct kind_definition debezium_kinds[KINDS];

/* Parts of schemas. */
#define FIELD(type, optional, name)                                                                \
    "{\"type\":\"" type "\",\"optional\":" #optional ",\"field\":\"" name "\"}"
#define STRUCT(fields) "\"struct\",\"fields\":[" fields "]"

/* types.c */
struct mapping debezium_map(const struct format_choice *choice, const struct column *column);

/* Each appends JSON, or nothing where the column has no such value. */
void debezium_put_default(const struct column *column, const struct converting *converting);
void debezium_put_zero(const struct converting *converting);
void debezium_put_placeholder(const char *placeholder, const struct converting *converting);

/* values.c */
convert_fn debezium_convert, convert_boolean, convert_bytea, convert_bits, convert_hstore,
    convert_point, convert_geometry, convert_vector, convert_sparse_vector;

/* strings.c */
convert_fn convert_string, convert_unknown;

/* Java's String.hashCode of UTF-8 text. */
uint32_t debezium_java_hash(struct wc_bytes text);

/* As Jackson escapes it, since the bytes of a key choose its partition. */
void debezium_put_string(struct wc_buf *out, struct wc_bytes text, bool is_utf8);
void debezium_put_ascii_string(struct wc_buf *out, struct wc_bytes utf8);
void debezium_put_bytes(struct wc_buf *out, struct wc_bytes bytes);

/* numbers.c */
convert_fn convert_integer, convert_float, convert_rounded_float, convert_decimal,
    convert_variable_decimal, convert_decimal_string;

/* Appends an amount of money as a plain number. */
void debezium_plain_money(struct wc_bytes text, unsigned fraction_digits, struct wc_buf *out);

/* times.c */
convert_fn convert_date, convert_time, convert_zoned_time, convert_timestamp,
    convert_zoned_timestamp, convert_duration;

/* plan.c: a shape's label and its columns' have these plans and pieces. */
struct table_plan {
    bool has_chosen_key; /* by message.key.columns */
    bool identity_has_key;
    bool differs_in_snapshot;
};

enum {
    TABLE_KEY = PIECE_PLAN + 1, /* a u16 for each of its columns */
    TABLE_TOPIC,
    TABLE_NAMES,
    TABLE_KEY_SCHEMA,
    TABLE_VALUE_SCHEMA,
    TABLE_SNAPSHOT_SCHEMA,
};

struct column_plan {
    struct mapping mapping;
    bool is_optional;
    bool only_in_snapshot;
    bool is_excluded; /* from rows, but not from the key */
};

enum { COLUMN_NAME = PIECE_PLAN + 1, COLUMN_DEFAULT, COLUMN_NULL, COLUMN_UNCHANGED };

static inline bool
debezium_shows(const struct column *column, bool in_snapshot)
{
    const struct column_plan *plan = column->label.ptr ? plan_of(&column->label) : NULL;
    return plan && !plan->is_excluded && (in_snapshot || !plan->only_in_snapshot);
}

/* Of a list such as TABLE_KEY. */
static inline bool
has_place(struct wc_bytes places, size_t place)
{
    for (size_t at = 0; at < places.len; at += sizeof(uint16_t))
        if (wc_load_u16(places.ptr + at) == place)
            return true;
    return false;
}

void debezium_prepare(const struct format_choice *choice, struct shape *shape);
void debezium_warn_of_columns(const struct shape *shape);

/* schema.c: each appends what comes before a payload. */
void debezium_put_key_schema(const struct shape *shape, const char *topic, struct wc_bytes key,
                             struct wc_buf *out);
void debezium_put_value_schema(const struct shape *shape, const char *topic, bool in_snapshot,
                               struct wc_buf *out);
extern const char debezium_message_key_schema[];
extern const char debezium_message_value_schema[];

/* For is_first_time. */
enum { WARN_COLUMNS, WARN_IDENTITY, WARN_TRUNCATE, WARN_NO_FORM, WARN_UNCHANGED };

static inline bool
is_utf8(const struct encoder *encoder)
{
    return !encoder->converter || !encoder->converter->needed;
}

/* rows.c: row is one of the change's, or NULL. */
WC_MUST_CHECK enum wc_status debezium_put_row(struct encoder *encoder, const struct change *change,
                                              const struct wf_datum *row, struct wc_buf *out);

/* Builds the key in room. Without a row, or for a table without a key, it is null. */
WC_MUST_CHECK enum wc_status debezium_make_key(struct encoder *encoder, const struct change *change,
                                               const struct wf_datum *row, struct wc_buf *room,
                                               struct wc_bytes *key);

/* java_regex.c: regexec then tells whether the whole of a name in UTF-8 matches. */
WC_MUST_CHECK enum wc_status java_regex_compile(const char *text, regex_t *out,
                                                struct wc_error *err);

/* column_lists.c */
WC_MUST_CHECK enum wc_status debezium_check_column_lists(struct format_choice *choice,
                                                         struct wc_error *err);
bool debezium_excludes(const struct format_choice *choice, const struct shape *shape,
                       const struct column *column);

/* Appends a u16 for each column that message.key.columns names, in that option's order. */
void debezium_put_chosen_key(const struct format_choice *choice, const struct shape *shape,
                             struct wc_buf *places);

/* options.c */
enum wc_status debezium_check(struct format_choice *choice, struct wc_error *err);

/* Takes the letter of an op. */
bool debezium_skips(const struct format_choice *choice, char op);

/* The readers of text below take from its front, and leave it as it is if they return false. */
static inline bool
take_char(struct wc_bytes *text, char c)
{
    bool found = text->len > 0 && text->ptr[0] == (uint8_t)c;
    *text = wc_bytes_after(*text, found);
    return found;
}

static inline bool
take_word(struct wc_bytes *text, const char *word)
{
    size_t len = strlen(word);
    bool found = text->len >= len && memcmp(text->ptr, word, len) == 0;
    *text = wc_bytes_after(*text, found ? len : 0);
    return found;
}

/* The digits that it starts with, which may be none. */
static inline struct wc_bytes
take_digits(struct wc_bytes *text)
{
    struct wc_bytes digits = {text->ptr, 0};
    while (digits.len < text->len && (uint8_t)(text->ptr[digits.len] - '0') <= 9)
        digits.len++;
    *text = wc_bytes_after(*text, digits.len);
    return digits;
}

static inline bool
take_number(struct wc_bytes *text, int64_t *number)
{
    enum { MOST_DIGITS = 18 };
    struct wc_bytes rest = *text;
    struct wc_bytes digits = take_digits(&rest);
    if (digits.len == 0 || digits.len > MOST_DIGITS)
        return false;
    *number = 0;
    for (size_t i = 0; i < digits.len; i++)
        *number = *number * 10 + (digits.ptr[i] - '0');
    *text = rest;
    return true;
}

static inline bool
is_text(struct wc_bytes text, const char *word)
{
    return wc_bytes_equal(text, wc_bytes_of(word));
}

/* A copy that ends with a NUL, in room. */
static inline char *
as_c_string(struct wc_bytes text, struct wc_buf *room)
{
    room->len = 0;
    wc_buf_put(room, text.ptr, text.len);
    return wc_buf_text(room);
}

#endif
