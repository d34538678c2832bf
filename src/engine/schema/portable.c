/*
 * The inventories for a target of another engine, which gets the indexes, foreign keys, defaults
 * and counters that it can express, and a view for each parent. Those engines have no OIDs, so a
 * table's number here is a digest of its name.
 */
#include <ctype.h>
#include <regex.h>
#include <stdlib.h>

#include "base/digest.h"
#include "base/json_reader.h"
#include "base/text.h"
#include "model/own_tables.h"
#include "sql/ddl/dialect.h"
#include "sql/ddl/objects.h"
#include "sync.h"

enum { CLASS_PORTABLE = 1 };

/* The columns of portable.sql. */
enum {
    KIND,
    CLASS,
    ID,
    REL,
    LABEL,
    COLUMNS,
    DETAIL,
    IS_UNIQUE,
    OTHER,
    OTHER_COLUMNS,
    LEFT_OUT,
    BORN
};

struct porting {
    struct schema_sync *sync;
    struct inventory *inventory;
    struct plan plan;
    const struct object_dialect *objects;
    /* The table at work, on both sides. */
    const struct schema_item *table;
    const struct table_def *target;
    struct table_def *source;
};

/* A name as this engine compares it. */
static void
put_name(const struct db *db, const char *name, bool is_table, struct wc_buf *out)
{
    const struct dialect *dialect = db_dialect(db);
    size_t start = out->len;
    bool is_renamed = is_table && has_prefix(name, OWN_ROWS_PREFIX);
    wc_buf_puts(out, name + (is_renamed ? strlen(OWN_ROWS_PREFIX) : 0));
    for (size_t i = start;
         i < out->len && (is_table ? dialect->ignores_table_case : dialect->ignores_case); i++)
        out->ptr[i] = (uint8_t)tolower(out->ptr[i]);
}

static void
put_table(const struct db *db, const char *schema, const char *name, struct wc_buf *out)
{
    if (db_dialect(db)->has_schemas)
        wc_buf_printf(out, "%s.", schema);
    put_name(db, name, true, out);
}

static const char *
keep(const struct porting *self, struct wc_buf *text)
{
    return arena_keep(self->inventory->memory, wc_buf_text(text));
}

static const char *
table_name(const struct porting *self, const char *schema, const char *name)
{
    struct wc_buf text = {0};
    put_table(self->sync->target, schema, name, &text);
    return keep(self, &text);
}

static uint32_t
number_on(const struct db *db, const char *schema, const char *name)
{
    struct wc_buf text = {0};
    put_table(db, schema, name, &text);
    uint32_t number = (uint32_t)digest_of(wc_buf_bytes(&text)) | 1;
    wc_buf_free(&text);
    return number;
}

static uint32_t
table_number(const struct porting *self, const char *schema, const char *name)
{
    return number_on(self->sync->target, schema, name);
}

uint32_t
sync_number_of_table(const struct schema_sync *sync, const struct table_def *table)
{
    struct place place = db_place_for(sync->target, table->schema, table->name);
    return number_on(sync->target, place.schema, place.name);
}

char *
sync_key_of_default(const struct schema_sync *sync, const struct table_def *table,
                    const char *column)
{
    struct wc_buf key = {0};
    wc_buf_printf(&key, "%s of ", kind_name(ITEM_PLAIN_DEFAULT));
    struct place place = db_place_for(sync->target, table->schema, table->name);
    put_table(sync->target, place.schema, place.name, &key);
    wc_buf_putc(&key, '.');
    put_name(sync->target, column, false, &key);
    return wc_buf_text(&key);
}

static struct schema_item *
add_item(const struct porting *self, struct schema_item item)
{
    item.class = CLASS_PORTABLE;
    item.id = (uint32_t)self->inventory->count;
    item.definition = item.definition ? item.definition : "";
    return inventory_add(self->inventory, &item);
}

static void
add_need(const struct porting *self, const struct schema_item *item, uint32_t table)
{
    inventory_depend(self->inventory, item->of->address, address_of(CLASS_RELATION, table), 'n');
}

static struct schema_item
relation_named(const struct porting *self, enum item_kind kind, const char *schema,
               const char *name)
{
    bool is_renamed = has_prefix(name, OWN_ROWS_PREFIX);
    return (struct schema_item){
        .kind = kind,
        .class = CLASS_RELATION,
        .id = table_number(self, schema, name),
        .name = table_name(self, schema, name),
        .detail = "r",
        .label = inventory_text(self->inventory, "%s",
                                name + (is_renamed ? strlen(OWN_ROWS_PREFIX) : 0)),
        .space = db_dialect(self->sync->target)->has_schemas
                     ? inventory_text(self->inventory, "%s", schema)
                     : NULL,
        .definition = "",
        .is_selected = true,
    };
}

/* Moves the plan's statements to an item's two. */
static void
take_statements(struct porting *self, const char **first, const char **second)
{
    const struct string_list *statements = &self->plan.statements;
    *first =
        statements->count > 0 ? inventory_text(self->inventory, "%s", statements->items[0]) : NULL;
    *second =
        statements->count > 1 ? inventory_text(self->inventory, "%s", statements->items[1]) : NULL;
    string_list_free(&self->plan.statements);
}

static void
put_columns(const struct db *db, const struct table_object *object, bool of_other,
            struct wc_buf *out)
{
    for (size_t i = 0; i < object->count; i++) {
        wc_buf_puts(out, i ? ", " : " (");
        put_name(db, (of_other ? object->other_columns : object->columns)[i], false, out);
        wc_buf_puts(out, object->descends[i] ? " DESC" : "");
    }
    wc_buf_putc(out, ')');
}

static const char *
definition_of(const struct porting *self, const struct table_object *object)
{
    const struct db *db = self->sync->target;
    struct wc_buf text = {0};
    put_table(db, object->schema, object->table, &text);
    put_columns(db, object, false, &text);
    if (object->is_unique)
        wc_buf_puts(&text, " UNIQUE");
    if (object->kind == OBJECT_FOREIGN_KEY) {
        wc_buf_puts(&text, " to ");
        put_name(db, object->other_table, true, &text);
        put_columns(db, object, true, &text);
    }
    return keep(self, &text);
}

/* The part of an item that is the same on both sides. SQLite's foreign keys have no names. */
static struct schema_item *
add_object(const struct porting *self, const struct table_object *object)
{
    static const enum item_kind kinds[] = {ITEM_INDEX, ITEM_FOREIGN_KEY, ITEM_PLAIN_DEFAULT,
                                           ITEM_COUNTER};
    struct inventory *inventory = self->inventory;
    const char *table = table_name(self, object->schema, object->table);
    struct schema_item item = {.kind = kinds[object->kind],
                               .rel = table_number(self, object->schema, object->table),
                               .definition = definition_of(self, object),
                               .rejects = object->is_unique || object->kind == OBJECT_FOREIGN_KEY};
    if (object->kind == OBJECT_INDEX) {
        item.name = inventory_text(inventory, "%s on %s", object->name, table);
    } else if (object->kind == OBJECT_FOREIGN_KEY) {
        item.name = item.definition;
        item.definition = inventory_text(inventory, "%s %c%c", item.name,
                                         object->on_delete == 'r' ? 'a' : object->on_delete,
                                         object->on_update == 'r' ? 'a' : object->on_update);
    } else {
        struct wc_buf name = {0};
        wc_buf_printf(&name, "of %s.", table);
        put_name(self->sync->target, object->columns[0], false, &name);
        item.name = keep(self, &name);
        item.definition = inventory_text(inventory, "%s", object->value ? object->value : "");
    }
    bool has_name = object->kind == OBJECT_INDEX ||
                    (object->kind == OBJECT_FOREIGN_KEY && !isdigit((unsigned char)*object->name));
    item.place = inventory_text(inventory, "%s %s", kind_name(item.kind),
                                has_name ? object->name : item.name);
    struct schema_item *added = add_item(self, item);
    add_need(self, added, added->rel);
    if (object->kind == OBJECT_FOREIGN_KEY)
        add_need(self, added, table_number(self, object->other_schema, object->other_table));
    return added;
}

/* The target */

static void
add_view(struct porting *self, const char *const *row, const struct answer *relations)
{
    struct plan *plan = &self->plan;
    const char *own_rows = plan_text(plan, OWN_ROWS_PREFIX "%s", row[LISTED_TABLE]);
    struct schema_item *item = add_item(
        self, relation_named(self, ITEM_PARENT_VIEW, row[LISTED_SCHEMA], row[LISTED_TABLE]));
    item->place = inventory_text(self->inventory, "view %s", item->name);
    plan_add(plan, "DROP VIEW %s", plan_table(plan, row[LISTED_SCHEMA], row[LISTED_TABLE]));
    for (size_t i = 0; i < relations->count; i++)
        if (same(relations->rows[i][LISTED_TABLE], own_rows) &&
            same(relations->rows[i][LISTED_SCHEMA], row[LISTED_SCHEMA]))
            plan_add(plan, "ALTER TABLE %s RENAME TO %s",
                     plan_table(plan, row[LISTED_SCHEMA], own_rows),
                     plan_name(plan, row[LISTED_TABLE]));
    take_statements(self, &item->unmake, &item->unmake_next);
}

/* Returns how many rows the object has. */
static size_t
add_listed(struct porting *self, const struct answer *listed, size_t at)
{
    const char *const *first = listed->rows[at];
    const char *kind = first[LISTED_KIND], *detail = first[LISTED_DETAIL];
    struct table_object object = {same(kind, "index")     ? OBJECT_INDEX
                                  : same(kind, "default") ? OBJECT_DEFAULT
                                  : same(kind, "counter") ? OBJECT_COUNTER
                                                          : OBJECT_FOREIGN_KEY,
                                  first[LISTED_SCHEMA],
                                  first[LISTED_TABLE],
                                  .name = first[LISTED_NAME],
                                  .other_schema = first[LISTED_SCHEMA],
                                  .other_table = first[LISTED_OTHER_TABLE]};
    object.is_unique = object.kind == OBJECT_INDEX && *detail == 'U';
    object.value = object.kind == OBJECT_DEFAULT ? detail : NULL;
    if (object.kind == OBJECT_FOREIGN_KEY) {
        object.on_delete = detail[0];
        object.on_update = detail[1];
    }
    for (; at < listed->count && object.count < MOST_OBJECT_COLUMNS; at++, object.count++) {
        const char *const *row = listed->rows[at];
        if (!same(row[LISTED_TABLE], object.table) || !same(row[LISTED_NAME], object.name) ||
            !same(row[LISTED_SCHEMA], object.schema))
            break;
        object.columns[object.count] = row[LISTED_COLUMN];
        object.other_columns[object.count] = row[LISTED_OTHER_COLUMN];
        object.descends[object.count] = object.kind == OBJECT_INDEX && row[LISTED_DETAIL][1] == 'D';
    }
    if (!inventory_at(self->inventory, CLASS_RELATION,
                      table_number(self, object.schema, object.table)) ||
        has_prefix(object.name, "walcap_key_"))
        return object.count;
    struct schema_item *item = add_object(self, &object);
    self->objects->drop(&self->plan, &object);
    take_statements(self, &item->unmake, &item->unmake_next);
    return object.count;
}

static struct porting
porting_of(struct schema_sync *sync, struct inventory *inventory, struct wc_error *err)
{
    const struct dialect *dialect = db_dialect(sync->target);
    return (struct porting){
        sync,
        inventory,
        {.dialect = dialect, .db = sync->target, .settings = sync->settings, .err = err},
        .objects = dialect->ddl->objects};
}

static enum wc_status
conclude(struct porting *self)
{
    enum wc_status status = self->plan.status;
    inventory_link(self->inventory);
    table_def_free(self->source);
    plan_release(&self->plan);
    return status;
}

enum wc_status
sync_read_other_engine(struct schema_sync *sync, struct wc_error *err)
{
    struct porting self = porting_of(sync, sync->found = inventory_new(), err);
    struct answer relations = ask_target(&self.plan, ANSWER_WIDTH, self.objects->list_sql[0], NULL);
    for (size_t i = 0; i < relations.count; i++) {
        const char *const *row = relations.rows[i];
        if (same(row[LISTED_KIND], "view")) {
            add_view(&self, row, &relations);
        } else if (!is_own_table(row[LISTED_TABLE])) {
            struct schema_item table =
                relation_named(&self, ITEM_TABLE, row[LISTED_SCHEMA], row[LISTED_TABLE]);
            inventory_add(self.inventory, &table);
        }
    }
    for (size_t i = 1; i < ARRAY_LEN(self.objects->list_sql) && self.objects->list_sql[i]; i++) {
        struct answer listed =
            ask_target(&self.plan, ANSWER_WIDTH, self.objects->list_sql[i], NULL);
        for (size_t at = 0; at < listed.count;)
            at += add_listed(&self, &listed, at);
    }
    return conclude(&self);
}

/* The source */

static const struct table_def *
target_of(struct porting *self, const struct schema_item *table)
{
    return target_table_for(&self->plan, table->space, table->label);
}

/* Reads a JSON array of columns into the target's names for them. Returns 0 if it lacks one. */
static size_t
find_columns(const struct porting *self, const struct table_def *target, const char *json,
             const char **names)
{
    yajl_val list = json_parse(json);
    size_t count = YAJL_IS_ARRAY(list) ? WC_MIN(list->u.array.len, (size_t)MOST_OBJECT_COLUMNS) : 0;
    int (*compare)(const char *, const char *) =
        self->plan.dialect->ignores_case ? strcasecmp : strcmp;
    for (size_t i = 0; i < count; i++) {
        names[i] = NULL;
        for (size_t at = 0; at < target->column_count && !names[i]; at++)
            if (compare(target->columns[at].name, json_scalar(list->u.array.values[i])) == 0)
                names[i] = target->columns[at].name;
        count = names[i] ? count : 0;
    }
    yajl_tree_free(list);
    return count;
}

static bool
matches(const char *pattern, const char *text)
{
    regex_t compiled;
    if (regcomp(&compiled, pattern, REG_EXTENDED | REG_NOSUB) != 0)
        abort();
    bool found = regexec(&compiled, text, 0, NULL, 0) == 0;
    regfree(&compiled);
    return found;
}

#define CASTS "(\\)*::[][A-Za-z0-9_ .\"]+(\\([0-9, ]+\\)[][a-z ]*)?)*\\)*"
#define CLOCK                                                                                      \
    "((now|(transaction|statement|clock)_timestamp)\\(\\)|(CURRENT_|LOCAL)(TIMESTAMP|DATE)(\\([0-" \
    "9]\\))?|'now'::text)"

static const char *
literal_of(struct porting *self, const struct column_def *source, const struct column_def *target,
           const char *expression)
{
    struct wc_buf literal = {0};
    struct wc_error why;
    char *text = NULL;
    enum wc_status status = db_query_value(
        self->sync->source,
        plan_text(&self->plan, "SELECT format('%%s', (%s)::%s)", expression, source->type), NULL,
        &text, &why);
    if (status == WC_OK)
        status = dialect_put_value(self->plan.dialect, source, target, wc_bytes_of(text), &literal,
                                   &why);
    free(text);
    const char *kept = plan_keep(&self->plan, wc_buf_text(&literal));
    return status == WC_OK ? kept : NULL;
}

/* NULL if it cannot be expressed. */
static const char *
value_of(struct porting *self, const struct table_object *object, const char *name,
         const char *expression)
{
    struct wc_error why;
    if (!self->source && db_describe(self->sync->source, self->table->space, self->table->label,
                                     &self->source, &why) != WC_OK)
        return NULL;
    int at = table_def_find(self->source, name);
    const struct column_def *column = at < 0 ? NULL : &self->source->columns[at];
    if (!column)
        return NULL;
    if (matches("^\\(*(timezone\\('(utc|UTC)'::text, )?" CLOCK
                "( AT TIME ZONE '(utc|UTC)'::text)?" CASTS "$",
                expression))
        return column->family == FAMILY_TIMESTAMPTZ ? self->objects->now_with_zone
               : column->family == FAMILY_TIMESTAMP ? self->objects->now
               : column->family == FAMILY_DATE      ? self->objects->today
                                                    : NULL;
    if (matches("^([a-z_]+\\.)?(gen_random_uuid|uuid_generate_v4|uuidv4)\\(\\)$", expression))
        return self->objects->random_uuid;
    if (matches("^\\(*('([^']|'')*'|-?[0-9.e+]+|true|false|ARRAY\\[\\])" CASTS "$", expression))
        return literal_of(self, column, object_column(object), expression);
    return NULL;
}

static bool
describe_reference(struct porting *self, const PGresult *rows, int row, struct table_object *object)
{
    const struct schema_item *other =
        inventory_at(self->sync->read, CLASS_RELATION, (uint32_t)pg_get_int(rows, row, OTHER));
    const struct table_def *target = other ? target_of(self, other) : NULL;
    const char *detail = PQgetvalue(rows, row, DETAIL);
    if (!target || !other->is_selected)
        return false;
    object->other_schema = target->schema;
    object->other_table = target->name;
    object->on_delete = detail[0];
    object->on_update = detail[1];
    object->is_deferred = detail[2] == 'D';
    return find_columns(self, target, PQgetvalue(rows, row, OTHER_COLUMNS), object->other_columns) >
           0;
}

static void
add_left_out(const struct porting *self, enum item_kind kind, const char *name, const char *why)
{
    add_item(self, (struct schema_item){kind, .name = inventory_text(self->inventory, "%s", name),
                                        .left_out = inventory_text(self->inventory, "%s", why),
                                        .is_selected = true});
}

static void
translate_object(struct porting *self, const PGresult *rows, int row)
{
    const char *kind = PQgetvalue(rows, row, KIND), *detail = PQgetvalue(rows, row, DETAIL);
    const char *left_out =
        PQgetisnull(rows, row, LEFT_OUT) ? NULL : PQgetvalue(rows, row, LEFT_OUT);
    struct table_object object = {same(kind, "index")      ? OBJECT_INDEX
                                  : same(kind, "default")  ? OBJECT_DEFAULT
                                  : same(kind, "identity") ? OBJECT_COUNTER
                                                           : OBJECT_FOREIGN_KEY,
                                  self->target->schema,
                                  self->target->name,
                                  self->target,
                                  PQgetvalue(rows, row, LABEL),
                                  .is_unique = pg_get_bool(rows, row, IS_UNIQUE)};
    if (object.kind <= OBJECT_FOREIGN_KEY) {
        struct place place = plan_place_for(&self->plan, self->table->space, self->table->label);
        object.name =
            plan_keep(&self->plan, part_name_for(object.name, self->table->label, place.name));
    }
    if (left_out && object.kind <= OBJECT_FOREIGN_KEY) {
        add_left_out(self, object.kind == OBJECT_INDEX ? ITEM_INDEX : ITEM_FOREIGN_KEY,
                     plan_text(&self->plan, "%s on %s", object.name, self->table->name), left_out);
        return;
    }
    object.count = find_columns(self, self->target, PQgetvalue(rows, row, COLUMNS), object.columns);
    if (object.count == 0 ||
        (object.kind == OBJECT_FOREIGN_KEY && !describe_reference(self, rows, row, &object)) ||
        (object.kind == OBJECT_DEFAULT && has_prefix(detail, "NULL::")))
        return;
    for (size_t i = 0; i < object.count && object.kind == OBJECT_INDEX; i++)
        object.descends[i] = detail[i] == 'D';
    if (object.kind == OBJECT_DEFAULT && !left_out &&
        !(object.value = value_of(self, &object, object.name, detail)))
        left_out = plan_text(&self->plan, "it is %s", detail);

    struct schema_item *item = add_object(self, &object);
    left_out = left_out ? left_out : self->objects->add(&self->plan, &object);
    take_statements(self, &item->make, &item->make_next);
    item->left_out = left_out ? inventory_text(self->inventory, "%s", left_out) : NULL;
    item->born = (uint32_t)pg_get_int(rows, row, BORN);
    item->is_selected = true;
    /* The origin outlasts renames. */
    item->place = inventory_text(self->inventory, "%s %s %s", kind, PQgetvalue(rows, row, ID),
                                 PQgetvalue(rows, row, OTHER));
}

/* Appends a SELECT for each table with rows, from this one down. */
static void
put_branches(struct porting *self, const struct schema_item *table, const char *columns,
             struct schema_item *view, struct wc_buf *sql)
{
    struct plan *plan = &self->plan;
    if (!table->is_selected || table->of->mark == self->sync->read->marks)
        return;
    table->of->mark = self->sync->read->marks;
    bool has_children = false;
    EACH_OBJECT (child, table->of->dependents)
        for (const struct schema_item *facet = child->facets; facet; facet = facet->next_facet)
            if ((facet->kind == ITEM_ATTACHMENT || facet->kind == ITEM_PARENT) &&
                facet->other == table->id) {
                has_children = true;
                put_branches(self, child->item, columns, view, sql);
            }
    if (!item_holds_rows(table))
        return;
    struct place place = plan_place_for(plan, table->space, table->label);
    wc_buf_printf(
        sql, "%sSELECT %s FROM %s", sql->len ? " UNION ALL " : "", columns,
        plan_table(plan, place.schema,
                   plan_text(plan, "%s%s", has_children ? OWN_ROWS_PREFIX : "", place.name)));
    add_need(self, view, table_number(self, place.schema, place.name));
}

static void
translate_parent(struct porting *self, const struct schema_item *parent, const char *json)
{
    struct plan *plan = &self->plan;
    struct place place = plan_place_for(plan, parent->space, parent->label);
    const char *columns = NULL;
    yajl_val list = json_parse(json);
    for (size_t i = 0; YAJL_IS_ARRAY(list) && i < list->u.array.len; i++)
        columns = plan_join(plan, columns, plan_name(plan, json_scalar(list->u.array.values[i])));
    yajl_tree_free(list);
    struct schema_item *view =
        add_item(self, relation_named(self, ITEM_PARENT_VIEW, place.schema, place.name));
    struct wc_buf sql = {0};
    inventory_new_mark(self->sync->read);
    put_branches(self, parent, columns ? columns : "", view, &sql);
    view->is_selected = sql.len > 0 && columns;
    view->definition = keep(self, &sql);
    view->place = inventory_text(self->inventory, "parent %u", parent->id);

    /* A stale view gives the table its name back as it goes. */
    const char *quoted = plan_table(plan, place.schema, place.name);
    if (item_holds_rows(parent))
        plan_add(plan, "ALTER TABLE %s RENAME TO %s", quoted,
                 plan_name(plan, plan_text(plan, OWN_ROWS_PREFIX "%s", place.name)));
    plan_add(plan, "CREATE VIEW %s AS %s", quoted, view->definition);
    take_statements(self, &view->make, &view->make_next);
}

static void
translate_rows(struct porting *self)
{
    const PGresult *rows = self->sync->read->portable;
    for (int row = 0; row < PQntuples(rows) && self->plan.status == WC_OK; row++) {
        const struct schema_item *table =
            inventory_at(self->sync->read, CLASS_RELATION, (uint32_t)pg_get_int(rows, row, REL));
        const struct schema_item *own =
            inventory_at(self->sync->read, (uint32_t)pg_get_int(rows, row, CLASS),
                         (uint32_t)pg_get_int(rows, row, ID));
        if (!table || !table->is_selected || (own && own->withheld))
            continue;
        if (table != self->table) {
            table_def_free(self->source);
            self->source = NULL;
            self->table = table;
            self->target = target_of(self, table);
        }
        if (same(PQgetvalue(rows, row, KIND), "parent"))
            translate_parent(self, table, PQgetvalue(rows, row, COLUMNS));
        else if (self->target)
            translate_object(self, rows, row);
    }
}

static bool
is_in_postgresql_alone(const struct schema_item *item)
{
    static const enum item_kind kinds[] = {ITEM_CHECK,         ITEM_VIEW,          ITEM_FUNCTION,
                                           ITEM_TRIGGER,       ITEM_POLICY,        ITEM_RULE,
                                           ITEM_FOREIGN_TABLE, ITEM_VIRTUAL_COLUMN};
    for (size_t i = 0; i < ARRAY_LEN(kinds); i++)
        if (item->kind == kinds[i])
            return true;
    return item->kind == ITEM_SEQUENCE && item->of->dependents.len == 0;
}

enum wc_status
sync_translate(struct schema_sync *sync, struct wc_error *err)
{
    WC_TRY(sync_connect_source(sync, err));
    struct porting self = porting_of(sync, sync->translated = inventory_new(), err);
    EACH_ITEM (item, sync->read) {
        if (item->is_selected && (item_holds_rows(item) || item->kind == ITEM_MATERIALIZED_VIEW)) {
            struct place place = plan_place_for(&self.plan, item->space, item->label);
            struct schema_item table = relation_named(&self, ITEM_TABLE, place.schema, place.name);
            inventory_add(self.inventory, &table);
        } else if (item->is_selected && is_in_postgresql_alone(item)) {
            add_left_out(&self, item->kind, item->name, "only PostgreSQL takes its definition");
        }
    }
    translate_rows(&self);
    char *any = NULL;
    if (self.plan.status == WC_OK)
        self.plan.status = db_query_value(
            sync->source, "SELECT 1 FROM pg_largeobject_metadata LIMIT 1", NULL, &any, err);
    if (any)
        add_left_out(&self, ITEM_TYPE, "of large objects", "only their numbers are in the tables");
    free(any);
    return conclude(&self);
}
