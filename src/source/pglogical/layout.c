#include "layout.h"

#include <stdio.h>
#include <stdlib.h>

enum { PACKED_VERSION = 1 };

void
layout_free(struct layout *layout)
{
    if (!layout)
        return;
    for (size_t i = 0; i < layout->count; i++) {
        free(layout->columns[i].name);
        free(layout->columns[i].missing);
    }
    free(layout->columns);
    free(layout->schema);
    free(layout->name);
    free(layout->parent_schema);
    free(layout->parent_name);
    free(layout);
}

static int
compare_number(const void *number, const void *column)
{
    return (int)*(const uint32_t *)number - (int)((const struct layout_column *)column)->number;
}

const struct layout_column *
layout_column(const struct layout *layout, uint32_t number)
{
    if (!layout || layout->count == 0)
        return NULL;
    return bsearch(&number, layout->columns, layout->count, sizeof *layout->columns,
                   compare_number);
}

bool
layout_same_shape(const struct layout *a, const struct layout *b)
{
    return strcmp(a->schema, b->schema) == 0 && strcmp(a->name, b->name) == 0 &&
           a->identity == b->identity && layout_same_columns(a, b);
}

static bool
same_column(const struct layout_column *left, const struct layout_column *right)
{
    return right && left->number == right->number && strcmp(left->name, right->name) == 0 &&
           left->type == right->type && left->typmod == right->typmod &&
           !((left->flags ^ right->flags) & (COLUMN_IN_KEY | COLUMN_NOT_NULL));
}

bool
layout_same_columns(const struct layout *a, const struct layout *b)
{
    if (a->count != b->count)
        return false;
    for (size_t i = 0; i < a->count; i++)
        if (!same_column(&a->columns[i], &b->columns[i]))
            return false;
    return true;
}

/* Appends the columns that are not the same in other, without their numbers. */
static void
put_differences(const struct layout *layout, const struct layout *other, struct wc_buf *out)
{
    for (size_t i = 0; i < layout->count; i++) {
        const struct layout_column *column = &layout->columns[i];
        const struct layout_column *twin = layout_column(other, column->number);
        if (same_column(column, twin))
            continue;
        layout_put_text(out, column->name);
        layout_put_text(out, twin ? twin->name : NULL);
        field_put_u32(out, column->type);
        field_put_u32(out, (uint32_t)column->typmod);
        field_put_u32(out, column->flags & COLUMN_NOT_NULL);
    }
    layout_put_text(out, NULL);
}

bool
layouts_change_alike(const struct layout *before, const struct layout *after,
                     const struct layout *other_before, const struct layout *other_after)
{
    struct wc_buf changes[2] = {0};
    if (layout_same_columns(other_before, other_after))
        return true;
    put_differences(before, after, &changes[0]);
    put_differences(after, before, &changes[0]);
    put_differences(other_before, other_after, &changes[1]);
    put_differences(other_after, other_before, &changes[1]);
    bool alike = wc_bytes_equal(wc_buf_bytes(&changes[0]), wc_buf_bytes(&changes[1]));
    wc_buf_free(&changes[0]);
    wc_buf_free(&changes[1]);
    /* The other table's name and identity may be of a later time. */
    return alike && strcmp(other_before->name, other_after->name) == 0 &&
           strcmp(other_before->schema, other_after->schema) == 0 &&
           other_before->identity == other_after->identity;
}

/* With its NUL, so that NULL differs from the empty text. */
void
layout_put_text(struct wc_buf *out, const char *text)
{
    field_put(out, (struct wc_bytes){(const uint8_t *)text, text ? strlen(text) + 1 : 0});
}

char *
layout_take_text(struct fields *fields, bool required)
{
    struct wc_bytes bytes = field_take(fields);
    if (bytes.len > 0 && bytes.ptr[bytes.len - 1] == 0)
        return wc_strdup((const char *)bytes.ptr);
    fields->broken |= required || bytes.len > 0;
    return NULL;
}

void
layout_pack(const struct layout *layout, struct wc_buf *out)
{
    field_put_u32(out, PACKED_VERSION);
    field_put_u32(out, layout->oid);
    layout_put_text(out, layout->schema);
    layout_put_text(out, layout->name);
    layout_put_text(out, layout->parent_schema);
    layout_put_text(out, layout->parent_name);
    field_put_u32(out, layout->identity);
    field_put_u32(out, layout->filenode);
    field_put_u32(out, layout->last_number);
    field_put_u64(out, layout->since);
    field_put_u32(out, (uint32_t)layout->count);
    for (size_t i = 0; i < layout->count; i++) {
        const struct layout_column *column = &layout->columns[i];
        field_put_u32(out, column->number);
        layout_put_text(out, column->name);
        field_put_u32(out, column->type);
        field_put_u32(out, (uint32_t)column->typmod);
        field_put_u32(out, column->flags);
        field_put_u32(out, column->primary_place);
        layout_put_text(out, column->missing);
    }
}

static void
take_columns(struct fields *fields, struct layout *layout)
{
    uint32_t count = field_take_u32(fields);
    fields->broken |= count > WF_MAX_COLUMNS;
    layout->count = fields->broken ? 0 : count;
    layout->columns = wc_alloc(layout->count * sizeof *layout->columns);
    for (size_t i = 0; i < layout->count; i++) {
        struct layout_column *column = &layout->columns[i];
        column->number = field_take_u32(fields);
        column->name = layout_take_text(fields, true);
        column->type = field_take_u32(fields);
        column->typmod = (int32_t)field_take_u32(fields);
        column->flags = field_take_u32(fields);
        column->primary_place = field_take_u32(fields);
        column->missing = layout_take_text(fields, false);
        fields->broken |=
            column->number <= (i > 0 ? column[-1].number : 0) || column->number > INT16_MAX;
    }
}

struct layout *
layout_unpack(struct fields *fields)
{
    if (field_take_u32(fields) != PACKED_VERSION)
        return NULL;
    struct layout *layout = wc_alloc(sizeof *layout);
    layout->oid = field_take_u32(fields);
    layout->schema = layout_take_text(fields, true);
    layout->name = layout_take_text(fields, true);
    layout->parent_schema = layout_take_text(fields, false);
    layout->parent_name = layout_take_text(fields, layout->parent_schema != NULL);
    layout->identity = (enum identity)field_take_u32(fields);
    layout->filenode = field_take_u32(fields);
    layout->last_number = field_take_u32(fields);
    layout->since = field_take_u64(fields);
    take_columns(fields, layout);
    if (!fields->broken && layout->identity <= IDENTITY_NOTHING)
        return layout;
    layout_free(layout);
    return NULL;
}

struct layout *
layout_copy(const struct layout *layout)
{
    struct wc_buf packed = {0};
    layout_pack(layout, &packed);
    struct layout *copy = layout_unpack(&(struct fields){.rest = wc_buf_bytes(&packed)});
    wc_buf_free(&packed);
    return copy;
}

enum {
    OID,
    SCHEMA,
    TABLE,
    PARENT_SCHEMA,
    PARENT,
    IDENTITY,
    FILENODE,
    LAST_NUMBER,
    NUMBER,
    NAME,
    TYPE,
    TYPMOD,
    PRIMARY_PLACE,
    MISSING,
    FIRST_FLAG, /* then one for each enum layout_flag */
};

/* The key is the one that a WAL shape has: under FULL, the primary key if there is one. */
static const char LAYOUTS_SQL[] =
    "SELECT c.oid, n.nspname, c.relname, pn.nspname, parent.relname,"
    " strpos('difn', c.relreplident::text) - 1, c.relfilenode, c.relnatts,"
    " a.attnum, a.attname, a.atttypid, a.atttypmod,"
    " array_position((string_to_array(p.indkey::text, ' ')::int2[])[:p.%s], a.attnum), %s,"
    " c.relreplident <> 'n' AND coalesce("
    "  a.attnum = ANY ((string_to_array(k.indkey::text, ' ')::int2[])[:k.%s]),"
    "  c.relreplident = 'f'),"
    " a.attnotnull, %s <> '', a.atthasdef OR a.attidentity <> '' OR t.typdefault IS NOT NULL, %s,"
    " false, NOT p.indimmediate AND a.attnum = ANY (p.indkey::int2[])"
    " FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace"
    " LEFT JOIN pg_inherits h ON h.inhrelid = c.oid AND c.relispartition"
    " LEFT JOIN pg_class parent ON parent.oid = h.inhparent"
    " LEFT JOIN pg_namespace pn ON pn.oid = parent.relnamespace"
    " LEFT JOIN pg_index p ON p.indrelid = c.oid AND p.indisprimary AND p.indisvalid"
    " LEFT JOIN pg_index k ON k.indrelid = c.oid AND k.indisvalid AND k.indimmediate"
    "  AND CASE c.relreplident WHEN 'i' THEN k.indisreplident ELSE k.indisprimary END"
    " LEFT JOIN pg_publication pub ON pub.pubname::text = $1"
    " LEFT JOIN pg_publication_rel r ON r.prpubid = pub.oid AND r.prrelid = c.oid"
    " LEFT JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped"
    " LEFT JOIN pg_type t ON t.oid = a.atttypid"
    " WHERE c.oid IN (%s) ORDER BY c.oid, a.attnum";

static const char *
unpublished_sql(int version)
{
    if (version >= 180000)
        return "coalesce(a.attnum <> ALL (r.prattrs::int2[]),"
               " a.attgenerated NOT IN ('', pub.pubgencols))";
    if (version >= 150000)
        return "coalesce(a.attnum <> ALL (r.prattrs::int2[]), a.attgenerated <> '')";
    return version >= 120000 ? "a.attgenerated <> ''" : "false";
}

static char *
layouts_sql(int version, const char *oids_sql)
{
    const char *key_count = version >= 110000 ? "indnkeyatts" : "indnatts";
    return wc_format(LAYOUTS_SQL, key_count,
                     version >= 110000
                         ? "CASE WHEN a.atthasmissing THEN array_to_string(a.attmissingval, '') END"
                         : "NULL",
                     key_count, version >= 120000 ? "a.attgenerated" : "''",
                     unpublished_sql(version), oids_sql);
}

static char *
text_at(const PGresult *rows, int row, int column)
{
    return PQgetisnull(rows, row, column) ? NULL : wc_strdup(PQgetvalue(rows, row, column));
}

static void
read_column(struct layout_column *column, const PGresult *rows, int row)
{
    *column = (struct layout_column){
        .number = (uint32_t)pg_get_int(rows, row, NUMBER),
        .name = text_at(rows, row, NAME),
        .type = (uint32_t)pg_get_int(rows, row, TYPE),
        .typmod = (int32_t)pg_get_int(rows, row, TYPMOD),
        .primary_place = (uint32_t)pg_get_int(rows, row, PRIMARY_PLACE),
        .missing = text_at(rows, row, MISSING),
    };
    for (int field = FIRST_FLAG; field < PQnfields(rows); field++)
        column->flags |= (uint32_t)pg_get_bool(rows, row, field) << (field - FIRST_FLAG);
}

/* Moves *row past the table's. */
static struct layout *
read_layout(const PGresult *rows, int *row)
{
    struct layout *layout = wc_alloc(sizeof *layout);
    *layout = (struct layout){
        .oid = (uint32_t)pg_get_int(rows, *row, OID),
        .schema = text_at(rows, *row, SCHEMA),
        .name = text_at(rows, *row, TABLE),
        .parent_schema = text_at(rows, *row, PARENT_SCHEMA),
        .parent_name = text_at(rows, *row, PARENT),
        .identity = (enum identity)pg_get_int(rows, *row, IDENTITY),
        .filenode = (uint32_t)pg_get_int(rows, *row, FILENODE),
        .last_number = (uint32_t)pg_get_int(rows, *row, LAST_NUMBER),
    };
    layout->columns = wc_alloc(layout->last_number * sizeof *layout->columns);
    for (; *row < PQntuples(rows) && pg_get_int(rows, *row, OID) == layout->oid; ++*row)
        if (!PQgetisnull(rows, *row, NUMBER) && layout->count < layout->last_number)
            read_column(&layout->columns[layout->count++], rows, *row);
    return layout;
}

enum wc_status
layouts_read(struct pg *source, const char *publication, const char *oids_sql, layout_fn take,
             void *context, struct wc_error *err)
{
    PGresult *rows = NULL;
    char *sql = layouts_sql(PQserverVersion(source->conn), oids_sql);
    enum wc_status status = pg_query(source, sql, PG_PARAMS(publication), &rows, err);
    free(sql);
    for (int row = 0; status == WC_OK && row < PQntuples(rows);)
        status = take(context, read_layout(rows, &row), err);
    PQclear(rows);
    return status;
}

void
layout_as_published(struct layout *layout)
{
    size_t kept = 0;
    for (size_t i = 0; i < layout->count; i++) {
        if (layout->columns[i].flags & COLUMN_UNPUBLISHED) {
            free(layout->columns[i].name);
            free(layout->columns[i].missing);
        } else {
            layout->columns[kept++] = layout->columns[i];
        }
    }
    layout->count = kept;
}
