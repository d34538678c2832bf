/* A queued change as JSON that people can read and correct: each value is a string, or null. */
#include <stdlib.h>

#include "base/json_reader.h"
#include "base/json_writer.h"
#include "dlq.h"
#include "model/table.h"

/* Comes between a column's type and the one that it has on a source of another engine. */
#define NATIVE_MARK " -- "

static const struct op_name {
    const char *name;
    enum change_op op;
    bool loose;
} op_names[] = {
    {"insert", CHANGE_INSERT, false}, {"upsert", CHANGE_INSERT, true},
    {"update", CHANGE_UPDATE, false}, {"update if there", CHANGE_UPDATE, true},
    {"delete", CHANGE_DELETE, false}, {"delete if there", CHANGE_DELETE, true},
};

const char *
entry_op(const struct record *record)
{
    return op_names[(record->op - CHANGE_INSERT) * 2 + (record->traits & RECORD_LOOSE ? 1 : 0)]
        .name;
}

static void
put_member(const char *name, struct wf_datum value, struct wc_buf *out)
{
    if (value.form == WF_NULL)
        json_null(out, name);
    else if (value.form != WF_EXTERNAL)
        json_bytes(out, name, value.bytes);
}

void
entry_put_key(const struct record *record, struct wc_buf *out)
{
    const struct table_def *def = record->of.table->def;
    const uint8_t *at = record_key(record, KEY_BEFORE).ptr;
    wc_buf_putc(out, '{');
    for (size_t k = 0; k < def->key_count; k++)
        put_member(def->columns[def->key[k]].name, value_take(&at), out);
    wc_buf_putc(out, '}');
}

void
entry_put_row(const struct record *record, struct wc_buf *out)
{
    const struct table_def *def = record->of.table->def;
    const uint8_t *at = record_values(record);
    wc_buf_putc(out, '{');
    for (size_t i = 0; i < def->column_count && record->op != CHANGE_DELETE; i++)
        put_member(def->columns[i].name, value_take(&at), out);
    wc_buf_putc(out, '}');
}

/* A domain's name would not tell later how its values are spelled. */
char *
entry_type(const struct column_def *column)
{
    bool is_domain = column->base.name && strcmp(column->base.name, column->type_name) != 0;
    if (column->native_type)
        return wc_format("%s" NATIVE_MARK "%s", column->type, column->native_type);
    return wc_strdup(is_domain ? column->base.name : column->type);
}

void
entry_put_types(const struct table_def *def, const char *mark, struct wc_buf *out)
{
    wc_buf_putc(out, '{');
    for (size_t i = 0; i < def->column_count; i++) {
        char *type = entry_type(&def->columns[i]);
        put_member(def->columns[i].name, (struct wf_datum){wc_bytes_of(type), WF_TEXT}, out);
        free(type);
    }
    if (mark)
        put_member("", (struct wf_datum){wc_bytes_of(mark), WF_TEXT}, out);
    wc_buf_putc(out, '}');
}

char *
entry_mark(const char *types)
{
    yajl_val parsed = json_parse(types);
    yajl_val member = json_get(parsed, "", yajl_t_string);
    char *mark = member ? wc_strdup(member->u.string) : NULL;
    yajl_tree_free(parsed);
    return mark;
}

bool
entry_has_nul(const char *json)
{
    for (const char *at = strchr(json, '\\'); at && at[1]; at = strchr(at + 2, '\\'))
        if (strncmp(at, "\\u0000", 6) == 0)
            return true;
    return false;
}

static enum wc_status
parse(const char *json, const char *column, yajl_val *out, struct wc_error *err)
{
    if (entry_has_nul(json))
        return wc_fail(err, WC_REJECTED, "%s has \\u0000; correct it in the queue's table", column);
    *out = json_parse(json);
    if (!YAJL_IS_OBJECT(*out))
        return wc_fail(err, WC_REJECTED, "%s is not a JSON object; correct it in the queue's table",
                       column);
    return WC_OK;
}

/* Sets the values that object has, and notes their columns in places unless that is NULL. */
static enum wc_status
read_values(yajl_val object, const struct table_def *def, struct wf_datum *row, uint16_t *places,
            struct wc_error *err)
{
    for (size_t i = 0; i < object->u.object.len; i++) {
        const char *name = object->u.object.keys[i];
        yajl_val value = object->u.object.values[i];
        const char *text = json_scalar(value);
        int place = table_def_find(def, name);
        if (place < 0 || (!text && !YAJL_IS_NULL(value)))
            return wc_fail(err, WC_REJECTED, "'%s' is %s; correct it in the queue's table", name,
                           place < 0 ? "not in column_types" : "neither a string nor null");
        row[place] = text ? (struct wf_datum){wc_bytes_of(text), WF_TEXT}
                          : (struct wf_datum){.form = WF_NULL};
        if (places)
            places[i] = (uint16_t)place;
    }
    return WC_OK;
}

static void
set_type(struct column_def *column, const char *stored)
{
    char *type = wc_strdup(stored), *mark = strstr(type, NATIVE_MARK);
    if (mark)
        *mark = '\0';
    column_def_set_type(column, type);
    if (mark)
        text_replace(&column->native_type, mark + strlen(NATIVE_MARK));
    free(type);
}

static struct table_def *
define(const struct entry_texts *entry, yajl_val types, yajl_val key)
{
    struct table_def *def = wc_alloc(sizeof *def);
    def->schema = wc_strdup(entry->schema);
    def->name = wc_strdup(entry->table);
    size_t count = WC_MIN(types->u.object.len, (size_t)UINT16_MAX);
    def->columns = wc_alloc((count + 1) * sizeof *def->columns);
    for (size_t i = 0; i < count; i++) {
        const char *type = YAJL_GET_STRING(types->u.object.values[i]);
        if (!*types->u.object.keys[i])
            continue;
        struct column_def *column = &def->columns[def->column_count++];
        column->name = wc_strdup(types->u.object.keys[i]);
        column->number = (uint16_t)def->column_count;
        set_type(column, type ? type : "text");
    }
    def->key_count = key->u.object.len;
    def->key = wc_alloc((def->key_count + 1) * sizeof *def->key);
    def->key_is_unique = entry->key_is_unique && def->key_count > 0;
    return def;
}

enum wc_status
entry_put_records(const struct table_def *def, struct change change, struct registry *registry,
                  struct wc_buf *records, struct wc_error *err)
{
    struct encoder encoder = {.choice.format = &apply_format, .printer.err = err};
    struct table *table = format_prepare(&encoder.choice, table_from_def(def));
    const struct shape *shape = &table->shape;
    size_t at = records->len;
    change.shapes = &shape;
    change.shape_count = 1;
    enum wc_status status = apply_format.put(&encoder, &change, records);
    while (status == WC_OK && at < records->len) {
        struct record *record = (void *)(records->ptr + at);
        status = registry_adopt(registry, record, &change.transaction, err);
        at += record->size;
    }
    table_release(table);
    encoder_release(&encoder);
    return status == WC_OK ? WC_OK : (err->status = WC_REJECTED);
}

static enum wc_status
read_parsed(const struct entry_texts *entry, const struct op_name *op, const yajl_val *parsed,
            struct registry *registry, struct wc_buf *records, struct wc_error *err)
{
    struct table_def *def = define(entry, parsed[2], parsed[0]);
    struct wf_datum *old_row = wc_alloc((2 * def->column_count + 1) * sizeof *old_row);
    struct wf_datum *new_row = old_row + def->column_count;
    for (size_t i = 0; i < def->column_count; i++) {
        old_row[i].form = WF_NULL;
        new_row[i].form = WF_EXTERNAL;
    }
    enum wc_status status = read_values(parsed[0], def, old_row, def->key, err);
    if (status == WC_OK)
        status = read_values(parsed[1], def, new_row, NULL, err);
    struct change change = {
        .op = op->op,
        .flags = op->loose ? CHANGE_LOOSE : 0,
        .old_row = op->op == CHANGE_INSERT ? NULL : old_row,
        .new_row = op->op == CHANGE_DELETE ? NULL : new_row,
    };
    if (status == WC_OK)
        status = entry_put_records(def, change, registry, records, err);
    free(old_row);
    table_def_free(def);
    return status;
}

enum wc_status
entry_read(const struct entry_texts *entry, struct registry *registry, struct wc_buf *records,
           struct wc_error *err)
{
    const struct op_name *op = NULL;
    for (size_t i = 0; i < ARRAY_LEN(op_names); i++)
        op = strcmp(op_names[i].name, entry->op) == 0 ? &op_names[i] : op;
    if (!op)
        return wc_fail(err, WC_REJECTED, "op is '%s'; make it insert, upsert, update or delete",
                       entry->op);
    yajl_val parsed[3] = {0};
    enum wc_status status = parse(entry->key, "row_key", &parsed[0], err);
    if (status == WC_OK)
        status = parse(entry->row, "row_values", &parsed[1], err);
    if (status == WC_OK)
        status = parse(entry->types, "column_types", &parsed[2], err);
    if (status == WC_OK)
        status = read_parsed(entry, op, parsed, registry, records, err);
    for (size_t i = 0; i < ARRAY_LEN(parsed); i++)
        yajl_tree_free(parsed[i]);
    return status;
}
