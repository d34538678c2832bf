#include "obstacles.h"

#include <stdlib.h>

#include "base/json_writer.h"
#include "base/log.h"
#include "base/text.h"

/* Each reaches further than the one before, and costs more to make again. */
enum reach {
    REACH_CASCADES,    /* foreign keys with an action, on any table */
    REACH_CONSTRAINTS, /* that are stale */
    REACH_STALE,       /* anything that is stale, and on other engines the views of parents */
    REACH_READERS, /* and views, triggers and the like, which ALTER TABLE does not carry along */
    REACH_REFERENCES,
    REACH_ALL,
};

struct search {
    struct schema_sync *sync;
    const struct table_def *const *tables; /* any may be NULL */
    size_t table_count;
    uint32_t xid;
    enum reach reach;
    bool blames_references;
    bool only_looks;
    struct lookup origins; /* the source's items */
    unsigned
        near_tables; /* the marks of the objects that depend on the tables, or on their types */
    unsigned near_types;
    bool finds_no_table;
    size_t found;
};

static void
add_name(const struct search *search, struct lookup *names, const char *schema, const char *name)
{
    struct db *db = search->sync->target;
    struct place place = db_place_for(db, schema, name);
    *lookup_at_name(names, db_dialect(db)->has_schemas ? place.schema : NULL, place.name) = names;
}

static void
add_names(const struct search *search, const struct table_def *def, struct lookup *tables,
          struct lookup *types)
{
    add_name(search, tables, def->schema, def->name);
    for (size_t i = 0; i < def->ancestor_count; i++)
        add_name(search, tables, def->ancestors[i].schema, def->ancestors[i].name);
    for (size_t i = 0; i < def->inherited_count; i++)
        add_name(search, tables, def->inherited[i].schema, def->inherited[i].name);
    for (size_t i = 0; i < def->type_count; i++)
        *lookup_at_name(types, def->types[i].schema, def->types[i].name) = types;
}

/* Marks what has one of the names, and all that depends on it. Returns whether a table does. */
static bool
mark_named(const struct search *search, const struct lookup *names, unsigned mark)
{
    struct inventory *found = search->sync->found;
    struct wc_buf dependents = {0};
    bool has_table = false;
    EACH_ITEM (item, found) {
        const struct schema_item *table = inventory_at(found, CLASS_RELATION, item->rel);
        const char *space = item->space || !table ? item->space : table->space;
        if (!item->label || item_is(item, IS_FACET) || !lookup_get_name(names, space, item->label))
            continue;
        has_table |= item->kind == ITEM_TABLE;
        object_gather_dependents(item->of, mark, &dependents);
    }
    wc_buf_free(&dependents);
    return has_table;
}

static bool
has_changed(const struct search *search, const struct schema_item *item)
{
    const struct schema_item *origin =
        item->claim.origin ? lookup_get(&search->origins, item->claim.origin) : NULL;
    /* A rename changes the definition on both sides. */
    if (item->twin && !item_is(item, IS_UNCOMPARED) &&
        strcmp(item->twin->definition, item->definition) == 0)
        origin = item->twin;
    else if (!origin || item->claim.source_digest != item_digest(origin, true))
        return true;
    uint32_t next_xid = search->sync->read->next_xid;
    return origin->unproven ||
           (search->xid && origin->born && origin->born - search->xid < next_xid - search->xid);
}

static bool
is_stale(const struct search *search, const struct schema_item *item)
{
    bool stale = has_changed(search, item);
    if (item->kind == ITEM_CHECK)
        EACH_OBJECT (needed, item->of->needs)
            stale |= needed->item && needed->item->kind == ITEM_FUNCTION &&
                     needed->item->claim.is_ours && has_changed(search, needed->item);
    return stale;
}

static bool
may_hinder(const struct schema_item *item)
{
    switch (item->kind) {
    case ITEM_PRIMARY_KEY: /* the stream follows it */
        return false;
    case ITEM_NOT_NULL:
    case ITEM_PARENT:
    case ITEM_REPLICA_IDENTITY:
    case ITEM_SEQUENCE_COLUMN:
    case ITEM_TABLE_TYPE:
        return true;
    default:
        return !item_is(item, IS_FACET) && !item_holds_rows(item);
    }
}

static bool
is_obstacle(const struct search *search, const struct schema_item *item)
{
    if (!item->claim.is_ours || item->is_gone || !item->unmake || !item->of || !may_hinder(item))
        return false;
    if (search->reach == REACH_CASCADES)
        return item->kind == ITEM_FOREIGN_KEY && item->claim.is_made && item_cascades(item);
    bool is_near_table = item->of->mark == search->near_tables;
    bool is_near = is_near_table || item->of->mark == search->near_types;
    if (item->kind == ITEM_PARENT_VIEW)
        return is_near && (search->xid == 0 || search->reach >= REACH_STALE);
    if (search->reach == REACH_CONSTRAINTS)
        return item->rejects && (is_near || search->finds_no_table) &&
               (is_stale(search, item) || (search->blames_references &&
                                           item->kind == ITEM_FOREIGN_KEY && item->claim.is_made));
    if (is_near && is_stale(search, item))
        return true;
    if (!is_near_table || item->kind == ITEM_TABLE || item->kind == ITEM_SEQUENCE ||
        item->kind == ITEM_TYPE || (item_is(item, IS_FACET) && item->kind != ITEM_TABLE_TYPE))
        return false;
    bool is_kept =
        item_is(item, IS_KEPT) || item->kind == ITEM_COUNTER || item->kind == ITEM_PLAIN_DEFAULT;
    return search->reach >= (!is_kept                         ? REACH_READERS
                             : item->kind == ITEM_FOREIGN_KEY ? REACH_REFERENCES
                                                              : REACH_ALL);
}

static enum wc_status
drop(struct search *search, struct schema_item *item, struct wc_error *err)
{
    struct schema_sync *sync = search->sync;
    if (!search->only_looks) {
        WC_TRY(sync_claim_before_drop(sync, item, err));
        /* A partition's index can only go with its parent's, which is among the others. */
        enum wc_status status =
            sync_execute(sync, (const char *[]){item->unmake, item->unmake_next}, 2, err);
        if (status != WC_OK)
            return status == WC_RETRY ? status : WC_OK;
        log_info("dropped %s on the target, until it has caught up with the source", item->key);
    }
    sync_mark_gone(sync, item);
    search->found++;
    return WC_OK;
}

/* Without its row, an item is made again also where changes go round in a loop. */
static enum wc_status
forget_the_dropped(struct schema_sync *sync, struct wc_error *err)
{
    EACH_ITEM (item, sync->found) {
        struct schema_row *row = schema_record_find(&sync->record, schema_item_of(item->key));
        if (item->is_gone && row)
            schema_record_remove(row);
    }
    WC_TRY(sync_save(sync, &sync->record, err));
    return sync_note_current(sync, false, err);
}

static enum wc_status
read_both(struct schema_sync *sync, struct wc_error *err)
{
    if (!sync->read)
        WC_TRY(sync_await_source(sync, err));
    WC_TRY(sync_read_target(sync, err));
    WC_TRY(sync_load_record(sync, err));
    sync_match(sync, NULL);
    return WC_OK;
}

/* Goes on to further reaches until it has found something, but not past last. */
static enum wc_status
clear_way(struct search *search, enum reach last, struct wc_error *err)
{
    struct schema_sync *sync = search->sync;
    struct lookup tables = {0}, types = {0};
    WC_TRY(read_both(sync, err));
    for (size_t i = 0; i < search->table_count; i++)
        if (search->tables[i])
            add_names(search, search->tables[i], &tables, &types);
    EACH_ITEM (item, sync->wanted)
        *lookup_at(&search->origins, item->place) = item;

    enum wc_status status = WC_OK;
    struct wc_buf obstacles = {0};
    for (search->found = 0; search->found == 0 && search->reach <= last && status == WC_OK;
         search->reach++) {
        mark_named(search, &types, search->near_types = inventory_new_mark(sync->found));
        search->finds_no_table =
            !mark_named(search, &tables, search->near_tables = inventory_new_mark(sync->found)) &&
            search->xid != 0;
        obstacles.len = 0;
        /* A parent's view goes last, as that renames a table which the others' statements name. */
        for (int views = 0; views <= 1; views++)
            for (size_t i = sync->found->count; i-- > 0;)
                if ((sync->found->items[i]->kind == ITEM_PARENT_VIEW) == views &&
                    is_obstacle(search, sync->found->items[i]))
                    wc_buf_put(&obstacles, &sync->found->items[i], sizeof(struct schema_item *));
        struct schema_item **items = (void *)obstacles.ptr;
        for (size_t i = 0; i < obstacles.len / sizeof *items && status == WC_OK; i++)
            if (!items[i]->is_gone && !sync_find_hindrance(sync, items[i]))
                status = drop(search, items[i], err);
    }
    wc_buf_free(&obstacles);
    lookup_release(&tables, false);
    lookup_release(&types, false);
    lookup_release(&search->origins, false);
    return status == WC_OK && search->found > 0 && !search->only_looks
               ? forget_the_dropped(sync, err)
               : status;
}

enum wc_status
obstacles_drop_constraints(struct schema_sync *sync, const struct refused_rows *rows, bool *found,
                           struct wc_error *err)
{
    struct search search = {sync,
                            rows->tables,
                            rows->table_count,
                            rows->xid,
                            REACH_CONSTRAINTS,
                            rows->blames_references,
                            .only_looks = rows->only_looks};
    enum wc_status status = clear_way(&search, REACH_CONSTRAINTS, err);
    *found = search.found > 0;
    return status;
}

enum wc_status
obstacles_drop_cascades(struct schema_sync *sync, struct wc_error *err)
{
    struct search search = {sync, .reach = REACH_CASCADES};
    return clear_way(&search, REACH_CASCADES, err);
}

/* The places of what a change may make, as the inventory spells them, and the relations' kinds. */
static const char PLACES_SQL[] =
    "WITH RECURSIVE named(kind, schema, name) AS (SELECT x ->> 0, x ->> 1, x ->> 2 FROM "
    "json_array_elements($1::json) x),"
    " found AS (SELECT c.oid, relkind FROM named JOIN pg_namespace n ON nspname = schema::name "
    "JOIN pg_class c"
    "  ON relnamespace = n.oid AND relname = name::name WHERE kind = 'table'),"
    " down(id) AS (SELECT oid FROM found WHERE 'fill' IN (SELECT kind FROM named)"
    "  UNION SELECT inhrelid FROM down JOIN pg_inherits ON inhparent = id)"
    " SELECT format('table 1259 %s 0 ', oid), relkind::text FROM found"
    " UNION ALL SELECT format('default %s %s ', adrelid, adnum), '' FROM found JOIN pg_attrdef ON "
    "adrelid = found.oid"
    " UNION ALL SELECT format('default %s %s ', adrelid, adnum), '' FROM down JOIN pg_attrdef"
    "  ON adrelid = id JOIN pg_attribute ON attrelid = id AND attnum = adnum"
    "  WHERE attname IN (SELECT name::name FROM named WHERE kind = 'fill')"
    " UNION ALL SELECT format('type 1247 %s 0 ', t.oid), '' FROM named JOIN pg_namespace n ON "
    "nspname = schema::name"
    "  JOIN pg_type t ON typnamespace = n.oid AND typname = name::name WHERE kind = 'type'"
    " UNION ALL SELECT format('primary key %s 0 ', conrelid), '' FROM found JOIN pg_constraint ON "
    "conrelid = found.oid"
    "  AND contype = 'p'"
    " UNION ALL SELECT format('schema 2615 %s 0 ', n.oid), '' FROM named JOIN pg_namespace n ON "
    "nspname = schema::name";

struct watch {
    struct schema_sync *sync;
    const struct table_def *before;
    const struct table_def *after;
    struct lookup places; /* that were there before */
    struct schema_record made;
    size_t types; /* among them */
    bool is_over;
    bool name_is_held; /* by something that would be taken for the table */
};

static void
put_named(struct wc_buf *json, const char *kind, struct place place)
{
    json_open(json, NULL, '[');
    json_text(json, NULL, kind);
    json_text(json, NULL, place.schema);
    json_text(json, NULL, place.name);
    json_close(json, ']');
}

static void
put_names(const struct db *db, const struct table_def *def, struct wc_buf *json)
{
    put_named(json, "table", db_place_for(db, def->schema, def->name));
    for (const struct ancestor *up = def->ancestors; up < def->ancestors + def->ancestor_count;
         up++)
        put_named(json, "table", db_place_for(db, up->schema, up->name));
    for (const struct type_def *type = def->types; type < def->types + def->type_count; type++)
        put_named(json, "type", (struct place){type->schema, type->name});
}

static void
note_made(struct watch *watch, const char *name, const char *place)
{
    schema_record_put(&watch->made, schema_item_of(name),
                      (struct schema_fields){name, place, .note = SYNC_FRESH});
}

static enum wc_status
take_place(void *context, const struct wf_datum *row, struct wc_error *err)
{
    struct watch *watch = context;
    const char *place = field_text(&row[0]);
    char kind = *field_text(&row[1]);
    (void)err;
    watch->name_is_held |= kind && kind != 'r' && kind != 'p';
    watch->types += has_prefix(place, "type ");
    if (!watch->is_over)
        *lookup_at(&watch->places, place) = watch;
    else if (!lookup_get(&watch->places, place))
        note_made(watch, place, place);
    return WC_OK;
}

/* Whether the change adds the column, with a value for older rows. */
static bool
is_filled(const struct watch *watch, const struct column_def *column)
{
    return watch->before && column->missing && table_def_find(watch->before, column->name) < 0;
}

static enum wc_status
read_places(struct watch *watch, struct wc_error *err)
{
    struct db *db = watch->sync->target;
    struct wc_buf json = {0};
    json_open(&json, NULL, '[');
    if (watch->before)
        put_names(db, watch->before, &json);
    put_names(db, watch->after, &json);
    /* That value becomes a default of every table that gets the column along with this one. */
    for (size_t i = 0; i < watch->after->column_count; i++)
        if (is_filled(watch, &watch->after->columns[i]))
            put_named(&json, "fill", (struct place){"", watch->after->columns[i].name});
    json_close(&json, ']');
    enum wc_status status =
        db_query(db, PLACES_SQL, PG_PARAMS(wc_buf_text(&json)), take_place, watch, err);
    wc_buf_free(&json);
    return status;
}

/* On other engines, the views of parents must go before any change of their tables. */
static enum wc_status
watch_begin(struct watch *watch, struct wc_error *err)
{
    struct db *db = watch->sync->target;
    const struct table_def *def = watch->before ? watch->before : watch->after;
    watch->made = (struct schema_record){db, watch->sync->node, .part = SCHEMA_OBJECT};
    if (sync_is_native(watch->sync)) {
        WC_TRY(sync_claim_before_change(watch->sync, watch->before, watch->after, err));
        return watch->after ? read_places(watch, err) : WC_OK;
    }
    if (!def)
        return WC_OK;
    struct table_def *target = NULL;
    enum wc_status status = db_describe_for(db, def->schema, def->name, &target, err);
    watch->name_is_held =
        target && strcmp(target->name, db_place_for(db, def->schema, def->name).name) != 0;
    table_def_free(target);
    for (size_t i = 0; i < 2; i++) {
        def = i ? watch->after : watch->before;
        watch->name_is_held |= def && def->ancestor_count + def->inherited_count > 0;
    }
    return status == WC_MISSING ? WC_OK : status;
}

/* A new column's value for older rows stays as its default, which the source's must replace. */
static void
note_fills(struct watch *watch)
{
    const struct table_def *after = watch->after;
    for (size_t i = 0; i < after->column_count; i++) {
        const struct column_def *column = &after->columns[i];
        if (!is_filled(watch, column))
            continue;
        char *key = sync_key_of_default(watch->sync, after, column->name);
        note_made(watch, key, "");
        free(key);
    }
}

static enum wc_status
watch_end(struct watch *watch, enum wc_status status, struct wc_error *err)
{
    watch->is_over = true;
    if (status == WC_OK && watch->after && sync_is_native(watch->sync))
        status = read_places(watch, err);
    else if (status == WC_OK && watch->after)
        note_fills(watch);
    if (status == WC_OK)
        status = sync_save(watch->sync, &watch->made, err);
    lookup_release(&watch->places, false);
    schema_record_release(&watch->made);
    return status;
}

/* Its rows are not in the WAL, so the target's may be old ones that the change does not suit. */
static enum wc_status
empty_unlogged(struct schema_sync *sync, const struct table_def *table, struct wc_error *err)
{
    struct wc_buf sql = {0};
    wc_buf_puts(&sql, sync_is_native(sync) ? "DELETE FROM ONLY " : "DELETE FROM ");
    struct place place = db_place_for(sync->target, table->schema, table->name);
    dialect_put_table(db_dialect(sync->target), place.schema, place.name, &sql);
    enum wc_status status = sync_execute(sync, (const char *[]){wc_buf_text(&sql)}, 1, err);
    wc_buf_free(&sql);
    return status == WC_RETRY ? status : WC_OK;
}

/* Makes the collations and functions that an object needs. A failure leaves it to the next pass. */
static void
supply(struct watch *watch, const struct object *object)
{
    struct schema_sync *sync = watch->sync;
    struct wc_error why;
    EACH_OBJECT (needed, object->needs) {
        struct schema_item *item = needed->item;
        if (!item || item->twin || item->is_visited || !item_is(item, IS_EARLY) ||
            item_is(item, IS_MIRRORED))
            continue;
        item->is_visited = true;
        supply(watch, needed);
        if (sync_execute(sync, &item->make, 1, &why) == WC_OK)
            note_made(watch, item->key, "");
    }
}

/* A type that a table uses cannot be made again, so it must get what it refers to at once. */
static enum wc_status
supply_new_types(struct watch *watch, struct wc_error *err)
{
    const struct table_def *def = watch->after;
    size_t plain = 0;
    for (size_t i = 0; def && i < def->type_count; i++)
        plain += def->types[i].kind == TYPE_ENUM || def->types[i].kind == TYPE_OPAQUE;
    if (!def || !sync_is_native(watch->sync) || plain == def->type_count ||
        watch->types >= def->type_count)
        return WC_OK;
    WC_TRY(read_both(watch->sync, err));
    for (size_t i = 0; i < def->type_count; i++) {
        const struct schema_item *type =
            inventory_at(watch->sync->wanted, CLASS_TYPE, def->types[i].oid);
        if (type && type->kind == ITEM_TYPE && !type->twin)
            supply(watch, type->of);
    }
    return WC_OK;
}

enum action { FOLLOW, CREATE, DROP };

static enum wc_status
attempt(struct schema_sync *sync, enum action action, const struct schema_change *change,
        struct wc_error *err)
{
    const struct schema_source source = sync_schema_source(sync);
    err->cause = WC_CAUSE_OTHER;
    if (action == FOLLOW)
        return schema_follow(sync->target, change, sync->settings, &source, err);
    return action == CREATE ? schema_create_table(sync->target, change->after, &source, err)
                            : schema_drop_table(sync->target, change->before, err);
}

static enum wc_status
act(struct schema_sync *sync, enum action action, const struct schema_change *change,
    bool is_unlogged, uint32_t xid, struct wc_error *err)
{
    struct watch watch = {sync, change->before, .after = change->after};
    const struct table_def *const tables[] = {change->before, change->after};
    struct search search = {sync, tables, ARRAY_LEN(tables), xid, .reach = REACH_STALE};
    enum wc_status status = watch_begin(&watch, err);
    /* Only a transaction of the engine's own can hold these drops. */
    bool may_clear = !sync->is_nested || db_dialect(sync->target)->transactional_ddl;
    if (status == WC_OK && watch.name_is_held)
        status = may_clear ? clear_way(&search, REACH_STALE, err) : WC_RUN_ALONE;
    if (status == WC_OK)
        status = supply_new_types(&watch, err);
    if (status != WC_OK)
        return watch_end(&watch, status, err);

    search.reach = REACH_STALE;
    while ((status = attempt(sync, action, change, err)) != WC_OK && may_clear &&
           err->cause == WC_CAUSE_IN_THE_WAY) {
        struct wc_error refusal = *err;
        if (is_unlogged && change->before) {
            is_unlogged = false;
            search.found = 1;
            refusal.status = empty_unlogged(sync, change->before, err);
        } else {
            refusal.status = clear_way(&search, REACH_ALL, err);
        }
        if (refusal.status != WC_OK)
            return watch_end(&watch, refusal.status, err);
        if (search.found == 0) {
            *err = refusal;
            err->status = status;
            break;
        }
    }
    return watch_end(&watch, status, err);
}

enum wc_status
obstacles_follow(struct schema_sync *sync, const struct schema_change *change, bool is_unlogged,
                 uint32_t xid, struct wc_error *err)
{
    sync->is_nested = !change->alone;
    enum wc_status status = act(sync, FOLLOW, change, is_unlogged, xid, err);
    sync->is_nested = false;
    return status;
}

enum wc_status
obstacles_create_table(struct schema_sync *sync, const struct table_def *table,
                       struct wc_error *err)
{
    return act(sync, CREATE, &(struct schema_change){.after = table}, false, 0, err);
}

enum wc_status
obstacles_drop_table(struct schema_sync *sync, const struct table_def *table, struct wc_error *err)
{
    return act(sync, DROP, &(struct schema_change){.before = table}, false, 0, err);
}
