#include "hiding.h"

#include <stdlib.h>
#include <string.h>

#include "base/json_writer.h"
#include "engine/rules/unproven.h"
#include "key_prefix.h"
#include "model/rules/ruler.h"
#include "values.h"

/* A column's value in the row at work. */
struct cell {
    enum wf_datum_form form; /* WF_EXTERNAL unless the row has it, and the rules read it */
    size_t start;
    size_t len;
    struct wc_bytes raw;
};

struct hiding_table {
    const struct rules *rules;
    struct table_def *def; /* the target's, and the excluded columns that rows have had */
    struct ruling *ruling; /* NULL if it has no rules */
    bool is_proven;
    bool is_sharded; /* by --sharded-table */
    struct ruler ruler;

    /* Of the row at work. */
    struct wc_buf cells;
    struct wc_buf values;
    struct wc_buf texts;
    size_t key_parts;
    size_t parts_read;
    struct wc_buf key;
    struct wc_buf after;
};

struct hiding_table *
hiding_table_new(const struct settings *settings, const char *schema, const char *name,
                 const struct table_def *target)
{
    struct hiding_table *self = wc_alloc(sizeof *self);
    self->rules = settings->rules;
    self->is_sharded = string_list_has(&settings->changefeed.sharded_tables, name);
    self->def = table_def_copy(target);
    text_replace(&self->def->schema, schema);
    text_replace(&self->def->name, name);
    self->ruling = ruling_by_names(self->rules, self->def, PIN_NOTHING);
    return self;
}

void
hiding_table_free(struct hiding_table *table)
{
    if (!table)
        return;
    table_def_free(table->def);
    ruling_free(table->ruling);
    ruler_release(&table->ruler);
    wc_buf_free(&table->cells);
    wc_buf_free(&table->values);
    wc_buf_free(&table->texts);
    wc_buf_free(&table->key);
    wc_buf_free(&table->after);
    free(table);
}

static struct cell *
cell_at(struct hiding_table *self, size_t place)
{
    while (self->cells.len <= place * sizeof(struct cell))
        wc_buf_put(&self->cells, &(struct cell){.form = WF_EXTERNAL}, sizeof(struct cell));
    return (struct cell *)(void *)self->cells.ptr + place;
}

/* -1 for one that neither the target nor the rules know. */
static int
find_column(struct hiding_table *self, const struct json_member *member)
{
    for (size_t i = 0; i < self->def->column_count; i++)
        if (json_member_is(member, self->def->columns[i].name))
            return (int)i;
    if (!rules_add_excluded(self->rules, self->def, member->name))
        return -1;
    ruling_free(self->ruling);
    self->ruling = ruling_by_names(self->rules, self->def, PIN_NOTHING);
    return (int)self->def->column_count - 1;
}

/* The target has a hashed column as text, so the JSON tells how the source would print it. */
static enum wc_status
put_text(struct hiding_table *self, size_t place, const struct json_member *value,
         struct wc_error *err)
{
    struct column_def column = self->def->columns[place];
    struct wc_buf *texts = &self->texts;
    size_t start = texts->len;
    bool is_hashed = ruling_hiding(self->ruling, place) == MASKED_BY_HASH;
    if (is_hashed && value->kind == JSON_NUMBER)
        column.family = FAMILY_NUMERIC;
    if (is_hashed && (value->kind == JSON_TRUE || value->kind == JSON_FALSE))
        column.family = FAMILY_BOOL;
    if (changefeed_value_put(&column, value, texts, err) != WC_OK)
        return wc_context(err, "column %s", column.name);
    if (is_hashed && value->kind == JSON_NUMBER &&
        memchr(texts->ptr + start, '.', texts->len - start)) {
        while (texts->ptr[texts->len - 1] == '0')
            texts->len--;
        texts->len -= texts->ptr[texts->len - 1] == '.';
    }
    return WC_OK;
}

/* Notes the value for the filters, and appends what the rules make of it. */
static enum wc_status
put_value(struct hiding_table *self, size_t place, const struct json_member *value,
          struct wc_buf *out, struct wc_error *err)
{
    enum hiding hiding = ruling_hiding(self->ruling, place);
    struct cell cell = {WF_NULL, self->texts.len, .raw = value->raw};
    if (value->kind != JSON_NULL) {
        bool is_read = hiding == MASKED_BY_HASH || (self->ruling && self->ruling->filter_count > 0);
        cell.form = is_read ? WF_TEXT : WF_EXTERNAL;
        if (is_read)
            WC_TRY(put_text(self, place, value, err));
    }
    cell.len = self->texts.len - cell.start;
    *cell_at(self, place) = cell;
    if (hiding == EXCLUDED)
        return WC_OK;

    const char *name = value->name.len > 0 ? self->def->columns[place].name : NULL;
    uint8_t hash[HASH_TEXT_SIZE];
    if (hiding == NOT_HIDDEN) {
        json_key(out, name);
        wc_buf_put(out, value->raw.ptr, value->raw.len);
    } else if (hiding == MASKED_BY_NULL || value->kind == JSON_NULL) {
        json_null(out, name);
    } else if (hiding == MASKED_BY_TEXT) {
        json_string(out, name, self->ruling->columns[place].text);
    } else {
        WC_TRY(ruler_hash(&self->ruler, self->ruling, place,
                          wc_bytes_after(wc_buf_bytes(&self->texts), cell.start), hash, err));
        json_bytes(out, name, (struct wc_bytes){hash, sizeof hash});
    }
    return WC_OK;
}

static enum wc_status
take_column(void *context, const struct json_member *member, struct wc_error *err)
{
    struct hiding_table *self = context;
    int place = find_column(self, member);
    if (place >= 0)
        return put_value(self, (size_t)place, member, &self->after, err);
    if (!key_prefix_is_column(member))
        return wc_fail(err, WC_CORRUPT,
                       "the target has no column \"%.*s\"; a changefeed carries no schema changes, "
                       "so add it there with any rule that it needs, or give --exclude-column",
                       EXCERPT(member->name));
    char *name = wc_format("%.*s", (int)member->name.len, member->name.ptr);
    json_key(&self->after, name);
    wc_buf_put(&self->after, member->raw.ptr, member->raw.len);
    free(name);
    return WC_OK;
}

/* Such a key is the whole old row. */
static enum wc_status
take_key_column(void *context, const struct json_member *member, struct wc_error *err)
{
    struct hiding_table *self = context;
    for (size_t k = 0; k < self->def->primary_count; k++)
        if (json_member_is(member, self->def->columns[self->def->primary[k]].name))
            return put_value(self, self->def->primary[k], member, &self->key, err);
    return WC_OK;
}

/* The parts before the target's key must be a shard or a region, and so no hidden column. */
static enum wc_status
take_key_part(void *context, const struct json_member *member, struct wc_error *err)
{
    struct hiding_table *self = context;
    size_t left = self->key_parts - self->parts_read++, count = self->def->primary_count;
    if (left <= count)
        return put_value(self, self->def->primary[count - left], member, &self->key, err);
    for (size_t i = 0; i < self->def->column_count; i++)
        if (ruling_hiding(self->ruling, i) && wc_bytes_equal(cell_at(self, i)->raw, member->raw) &&
            !self->is_sharded)
            return wc_fail(err, WC_CORRUPT,
                           "its key has the hidden column %s; put that in the target's primary "
                           "key and mask it with =hash, or if the key starts with a shard, name "
                           "the table with --sharded-table",
                           self->def->columns[i].name);
    json_key(&self->key, NULL);
    wc_buf_put(&self->key, member->raw.ptr, member->raw.len);
    return WC_OK;
}

static enum wc_status
take_key(struct hiding_table *self, struct wc_bytes key, struct wc_error *err)
{
    if (key.len == 0)
        return WC_OK;
    bool is_object = key.ptr[0] == '{';
    self->key_parts = self->parts_read = 0;
    if (!is_object)
        WC_TRY(json_count_items(key, &self->key_parts, err));
    json_open(&self->key, NULL, is_object ? '{' : '[');
    WC_TRY(is_object ? json_each(key, JSON_OBJECT, take_key_column, self, err)
                     : json_each(key, JSON_ARRAY, take_key_part, self, err));
    json_close(&self->key, is_object ? '}' : ']');
    return WC_OK;
}

static enum wc_status
judge(struct hiding_table *self, enum row_verdict *out, struct wc_error *err)
{
    size_t count = self->def->column_count;
    struct wf_datum *row = (void *)wc_buf_reserve(&self->values, count * sizeof *row);
    for (size_t i = 0; i < count; i++) {
        const struct cell *cell = cell_at(self, i);
        row[i] = (struct wf_datum){{self->texts.ptr + cell->start, cell->len}, cell->form};
    }
    return ruler_judge(&self->ruler, self->ruling, NULL, row, NULL, out, err);
}

enum wc_status
hiding_table_take(struct hiding_table *table, struct mutation *row, struct wc_error *err)
{
    bool deletes = row->after.len == 0;
    enum row_verdict verdict;
    table->cells.len = table->texts.len = table->key.len = table->after.len = 0;
    wc_buf_reserve(&table->texts, 1);
    if (!deletes) {
        json_open(&table->after, NULL, '{');
        WC_TRY(json_each(row->after, JSON_OBJECT, take_column, table, err));
        json_close(&table->after, '}');
    }
    if (!table->is_proven && !deletes)
        WC_TRY(rules_prove(table->rules, table->def, err));
    table->is_proven |= !deletes;
    if (!table->ruling)
        return WC_OK;
    if (table->ruling->failure)
        return (*err = *table->ruling->failure).status;
    WC_TRY(take_key(table, row->key, err));
    WC_TRY(judge(table, &verdict, err));
    if (verdict == ROW_UNKNOWN && !deletes)
        return wc_fail(err, WC_CORRUPT,
                       "--where cannot compare one of the row's values; use another column");
    if (verdict == ROW_OUT && row->key.len == 0)
        WC_TRY(take_key(table, row->after, err));
    row->key = wc_buf_bytes(&table->key);
    row->after = verdict == ROW_OUT ? (struct wc_bytes){0} : wc_buf_bytes(&table->after);
    if (verdict == ROW_OUT && table->ruling->filters_on_key)
        row->table = NULL;
    return WC_OK;
}
