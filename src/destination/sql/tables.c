#include "tables.h"

#include <assert.h>
#include <stdlib.h>

#include "base/files.h"
#include "base/printable.h"
#include "engine/pipeline.h"
#include "model/rules/rename.h"

/* A changefeed may alternate between a few shapes of one table. */
enum { MOST_SHAPES = 16, SHOWN_VALUE_SIZE = 60, SHOWN_KEY_SIZE = 300 };

struct family {
    struct wc_buf name;
    struct apply_table *first;
    size_t count;
    UT_hash_handle hh;
};

uint64_t
digest_of_name(const char *schema, const char *name)
{
    return digest_of(wc_bytes_of(schema)) >> 1 ^ digest_of(wc_bytes_of(name));
}

struct apply_table *
apply_table_new(const struct shape *shape, struct converter *converter)
{
    struct apply_table *table = wc_alloc(sizeof *table);
    table->def = table_def_from_shape(shape, converter);
    table->log_name = wc_strdup(shape->log_name);
    table->pattern = wc_strdup(shape->pattern);
    table->name_digest = digest_of_name(table->def->schema, table->def->name);
    table->is_view = shape->is_view;
    table->is_unlogged = shape->is_unlogged;
    return table;
}

void
apply_tables_free(struct apply_table *first)
{
    for (struct apply_table *next; first; first = next) {
        next = first->next;
        table_def_free(first->def);
        free(first->log_name);
        free(first->pattern);
        free(first);
    }
}

static void
retire(struct registry *registry, struct apply_table *table)
{
    table->next = registry->retired;
    registry->retired = table;
}

static void
retire_family(struct registry *registry, struct family *family)
{
    for (struct apply_table *table = family->first, *next; table; table = next) {
        next = table->next;
        assert(registry->by_serial);
        HASH_DEL(registry->by_serial, table);
        retire(registry, table);
    }
    HASH_DEL(registry->by_name, family);
    wc_buf_free(&family->name);
    free(family);
    registry->last = NULL;
}

static struct wc_buf
name_on_target(const struct registry *registry, const struct table_def *def)
{
    struct wc_buf name = {0};
    const struct dialect *dialect = registry->dialect;
    struct place place = {def->schema, def->name};
    struct renamed renamed = {0};
    if (dialect && rules_rename(registry->settings->rules, def->schema, def->name, &renamed))
        place = (struct place){renamed.schema, renamed.name};
    wc_buf_put(&name, place.name, strlen(place.name) + 1);
    for (size_t i = 0; i < name.len && dialect && dialect->ignores_table_case; i++)
        name.ptr[i] += name.ptr[i] >= 'A' && name.ptr[i] <= 'Z' ? 'a' - 'A' : 0;
    if (!dialect || (dialect->has_schemas && !registry->settings->target_schema))
        wc_buf_puts(&name, place.schema);
    renamed_release(&renamed);
    return name;
}

static enum wc_status
find_family(struct registry *registry, const struct apply_table *table, struct family **out,
            struct wc_error *err)
{
    if (registry->dialect)
        WC_TRY(place_check(registry->dialect, registry->settings, table->def, err));
    struct wc_buf name = name_on_target(registry, table->def);
    HASH_FIND(hh, registry->by_name, name.ptr, name.len, *out);
    wc_buf_free(&name);
    if (!*out || (*out)->first->name_digest == table->name_digest)
        return WC_OK;
    return wc_fail(err, WC_FAILED,
                   "it and %s would be one table on the target; give one of them a node and a "
                   "target of its own, or another name with --rename",
                   (*out)->first->log_name);
}

static bool
have_same_key(const struct table_def *a, const struct table_def *b)
{
    if (a->oid != b->oid || a->key_count != b->key_count || a->key_is_unique != b->key_is_unique)
        return false;
    for (size_t k = 0; k < a->key_count; k++) {
        const struct column_def *columns[] = {&a->columns[a->key[k]], &b->columns[b->key[k]]};
        if (strcmp(columns[0]->name, columns[1]->name) != 0 ||
            strcmp(columns[0]->type, columns[1]->type) != 0)
            return false;
    }
    return true;
}

/* a and b are equal otherwise. A partition that was attached again may have other bounds. */
static bool
have_same_links(const struct table_def *a, const struct table_def *b)
{
    for (size_t i = 0; i < a->ancestor_count; i++)
        if (a->ancestors[i].link_xid != b->ancestors[i].link_xid)
            return false;
    return true;
}

/* Takes made, and gives the table that stands for it. family may be NULL. */
static struct apply_table *
join_family(struct registry *registry, struct family *family, struct apply_table *made)
{
    for (struct apply_table *known = family ? family->first : NULL; known; known = known->next) {
        if (table_def_equal(known->def, made->def) && have_same_links(known->def, made->def)) {
            apply_tables_free(made);
            HASH_DEL(registry->by_serial, known);
            return known;
        }
    }
    assert(!family || family->first);
    if (family && (family->count == MOST_SHAPES || !have_same_key(family->first->def, made->def))) {
        retire_family(registry, family);
        family = NULL;
    }
    if (!family) {
        family = wc_alloc(sizeof *family);
        family->name = name_on_target(registry, made->def);
        HASH_ADD_KEYPTR(hh, registry->by_name, family->name.ptr, family->name.len, family);
    }
    made->family = family->first ? family->first->family : ++registry->families;
    made->next = family->first;
    family->first = made;
    family->count++;
    return made;
}

static enum wc_status
adopt(struct registry *registry, union table_ref *ref, struct wc_error *err)
{
    uint64_t serial = shape_serial(ref->shape);
    struct apply_table *table = registry->last;
    if (!table || table->serial != serial)
        HASH_FIND(hh, registry->by_serial, &serial, sizeof serial, table);
    if (WC_UNLIKELY(!table)) {
        struct family *family;
        table = apply_table_new(ref->shape, registry->converter);
        if (find_family(registry, table, &family, err) != WC_OK) {
            apply_tables_free(table);
            return err->status;
        }
        table = join_family(registry, family, table);
        table->serial = serial;
        HASH_ADD(hh, registry->by_serial, serial, sizeof serial, table);
    }
    ref->table = registry->last = table;
    return WC_OK;
}

/* Either side of a schema change ends what was known under its name. */
static enum wc_status
adopt_for_once(struct registry *registry, union table_ref *ref, struct wc_error *err)
{
    struct family *family;
    struct apply_table *table = apply_table_new(ref->shape, registry->converter);
    retire(registry, table);
    WC_TRY(find_family(registry, table, &family, err));
    if (family)
        retire_family(registry, family);
    ref->table = table;
    return WC_OK;
}

enum wc_status
registry_adopt(struct registry *registry, struct record *record,
               const struct transaction *transaction, struct wc_error *err)
{
    size_t count = 1;
    union table_ref *refs = record_is_row(record) ? &record->of : record_tables(record, &count);
    for (size_t i = 0; i < count; i++) {
        if (!refs[i].shape)
            continue;
        enum wc_status status = record->op == CHANGE_SCHEMA
                                    ? adopt_for_once(registry, &refs[i], err)
                                    : adopt(registry, &refs[i], err);
        if (WC_UNLIKELY(status != WC_OK))
            return change_fail(transaction, refs[i].shape, err);
        record->of = refs[i];
    }
    return WC_OK;
}

void
registry_release(struct registry *registry)
{
    struct family *family = registry->by_name;
    HASH_CLEAR(hh, registry->by_name);
    HASH_CLEAR(hh, registry->by_serial);
    for (struct family *next; family; family = next) {
        next = family->hh.next;
        apply_tables_free(family->first);
        wc_buf_free(&family->name);
        free(family);
    }
    apply_tables_free(registry->retired);
    registry->retired = registry->last = NULL;
}

void
record_read_key(const struct record *record, enum key_side side, struct wf_datum *row)
{
    const struct table_def *def = record->of.table->def;
    const uint8_t *at = record_key(record, side).ptr;
    for (size_t k = 0; k < def->key_count; k++)
        row[def->key[k]] = value_take(&at);
}

static void
put_shown_value(struct wf_datum value, struct wc_buf *out)
{
    if (value.form != WF_TEXT) {
        wc_buf_puts(out, value.form == WF_NULL ? "NULL" : "DEFAULT");
        return;
    }
    struct wc_buf start = {0};
    wc_buf_put(&start, value.bytes.ptr, WC_MIN(value.bytes.len, (size_t)SHOWN_VALUE_SIZE));
    printable_put_line(out, wc_buf_text(&start));
    wc_buf_puts(out, start.len < value.bytes.len ? "..." : "");
    wc_buf_free(&start);
}

void
record_describe(const struct record *record, struct wc_buf *out)
{
    const struct table_def *def = record->of.table->def;
    size_t count = def->key_count ? def->key_count : def->column_count;
    const uint8_t *at = def->key_count ? record_key(record, KEY_BEFORE).ptr : record_values(record);
    struct wc_buf values = {0};
    size_t start = out->len;
    size_t shown = 0;
    wc_buf_printf(out, "%s of (",
                  record->op == CHANGE_INSERT   ? "insert"
                  : record->op == CHANGE_UPDATE ? "update"
                                                : "delete");
    for (; shown < count && out->len - start + values.len < SHOWN_KEY_SIZE; shown++) {
        wc_buf_puts(out, shown ? ", " : "");
        wc_buf_puts(&values, shown ? ", " : "");
        printable_put_line(out, def->columns[def->key_count ? def->key[shown] : shown].name);
        put_shown_value(value_take(&at), &values);
    }
    const char *rest = shown < count ? ", ..." : "";
    wc_buf_printf(out, "%s)=(%s%s)", rest, wc_buf_text(&values), rest);
    wc_buf_free(&values);
}

enum wc_status
record_fail(const struct record *record, const struct transaction *transaction,
            struct wc_error *err)
{
    /* A schema change's message names the table already, and must end with the statement to run. */
    if (record->op == CHANGE_SCHEMA)
        return wc_context(err, "transaction %u at " LSN_FMT, transaction->xid,
                          LSN_ARGS(transaction->lsn));
    if (record_is_row(record)) {
        struct wc_buf row = {0};
        record_describe(record, &row);
        wc_context(err, "%s", wc_buf_text(&row));
        wc_buf_free(&row);
    }
    const struct apply_table *table = record->of.table;
    return change_fail(
        transaction, &(struct shape){.log_name = table->log_name, .pattern = table->pattern}, err);
}
