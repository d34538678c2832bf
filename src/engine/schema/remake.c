/*
 * No ALTER TABLE makes a column generated, moves it, or makes it inherited. So the table is made
 * anew, and its children with it, in one transaction that also restores all that depended on them.
 */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/log.h"
#include "sync.h"

struct remaking {
    struct schema_sync *sync;
    struct wc_buf objects; /* the target's table, and then its dependents */
    unsigned mark;         /* of those */
    struct wc_error *err;
};

WC_PRINTF(2, 3)
static enum wc_status
run(struct remaking *self, const char *format, ...)
{
    char *sql;
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&sql, format, arguments) < 0)
        abort();
    va_end(arguments);
    log_debug("on the target: %s", sql);
    enum wc_status status = db_run(self->sync->target, sql, NULL, NULL, self->err);
    free(sql);
    return status;
}

static struct schema_item *
table_of(const struct object *object)
{
    return object->item && object->item->kind == ITEM_TABLE ? object->item : NULL;
}

/* WC_MISSING where the user has given a table other columns, which is the user's business. */
static enum wc_status
check(const struct remaking *self)
{
    EACH_OBJECT (object, self->objects) {
        const struct schema_item *table = table_of(object);
        if (!object->item)
            return wc_fail(self->err, WC_FAILED,
                           "an object that walcap does not know depends on it");
        if (!table)
            continue;
        if (!table->claim.is_ours || !table->twin || !table->twin->is_managed || table->is_gone)
            return wc_fail(self->err, WC_FAILED, "the target's own %s depends on it", table->key);
        const char *signatures[] = {table->signature, table->twin->signature};
        if (item_holds_rows(table) &&
            strcmp(signatures[0] ? signatures[0] : "", signatures[1] ? signatures[1] : "") != 0)
            return wc_fail(self->err, WC_MISSING, "%s has other columns", table->key);
    }
    return WC_OK;
}

static const char *
old_name(const struct remaking *self, const struct schema_item *table)
{
    struct wc_buf name = {0};
    dialect_put_name(db_dialect(self->sync->target), table->space, &name);
    wc_buf_printf(&name, ".walcap_old_%u", table->id);
    return arena_keep(self->sync->found->memory, wc_buf_text(&name));
}

/* Parents come first. */
static enum wc_status
make_table(struct remaking *self, struct schema_item *table)
{
    if (table->is_visited)
        return WC_OK;
    table->is_visited = true;
    EACH_OBJECT (needed, table->of->needs)
        if (needed->mark == self->mark && table_of(needed))
            WC_TRY(make_table(self, needed->item));
    const struct schema_item *wanted = table->twin;
    WC_TRY(run(self, "%s", wanted->make));
    if (!item_holds_rows(table))
        return WC_OK;
    if (!wanted->columns)
        return run(self, "INSERT INTO %s SELECT FROM ONLY %s", table->name, old_name(self, table));
    return run(self, "INSERT INTO %s (%s) SELECT %s FROM ONLY %s", table->name, wanted->columns,
               wanted->columns, old_name(self, table));
}

/* The new definition has some of these, and the next round gives the source's to the others. */
static bool
is_to_restore(const struct remaking *self, const struct schema_item *item)
{
    static const enum item_kind in_definition[] = {
        ITEM_TABLE,    ITEM_PARENT,         ITEM_COLUMN_COLLATION,
        ITEM_NOT_NULL, ITEM_VIRTUAL_COLUMN, ITEM_PERSISTENCE};
    for (size_t i = 0; i < ARRAY_LEN(in_definition); i++)
        if (item->kind == in_definition[i])
            return false;
    return item->make && !item_is(item, IS_COSMETIC) && item->of && item->of->mark == self->mark;
}

/* Tries each item that is not yet back. Only the loss of one of the user's own is a failure. */
static enum wc_status
restore_some(struct remaking *self, size_t *restored, const struct schema_item **lost)
{
    struct schema_sync *sync = self->sync;
    *restored = 0;
    *lost = NULL;
    EACH_ITEM (item, sync->found) {
        if (item->is_visited || !is_to_restore(self, item))
            continue;
        struct wc_error why;
        sync->is_nested = true;
        enum wc_status status = sync_execute(sync, &item->make, 1, &why);
        sync->is_nested = false;
        item->is_visited = status == WC_OK;
        *restored += item->is_visited;
        if (status == WC_RETRY || (status != WC_OK && !item->claim.is_ours)) {
            *self->err = why;
            *lost = item;
        }
        if (status == WC_RETRY)
            return status;
    }
    return WC_OK;
}

static enum wc_status
remake(struct remaking *self)
{
    /* A policy must not hide rows from the copy. */
    WC_TRY(run(self, "SET LOCAL row_security = off"));
    EACH_OBJECT (object, self->objects)
        if (table_of(object))
            WC_TRY(run(self,
                       "ALTER TABLE %1$s NO FORCE ROW LEVEL SECURITY; ALTER TABLE %1$s RENAME TO "
                       "walcap_old_%2$u",
                       object->item->name, object->item->id));
    EACH_OBJECT (object, self->objects)
        if (table_of(object))
            WC_TRY(make_table(self, object->item));
    EACH_OBJECT (object, self->objects)
        if (table_of(object))
            WC_TRY(run(self, "DROP TABLE IF EXISTS %s CASCADE", old_name(self, object->item)));
    size_t restored;
    const struct schema_item *lost;
    do
        WC_TRY(restore_some(self, &restored, &lost));
    while (restored > 0);
    return lost ? wc_context(self->err,
                             "it must be made anew, and the target's own %s would be lost",
                             lost->key)
                : WC_OK;
}

enum wc_status
sync_remake(struct schema_sync *sync, struct schema_item *table, struct wc_error *err)
{
    struct remaking self = {sync, .mark = inventory_new_mark(sync->found), .err = err};
    wc_buf_put(&self.objects, &table->twin->of, sizeof table->twin->of);
    object_gather_dependents(table->twin->of, self.mark, &self.objects);
    enum wc_status status = check(&self);
    if (status == WC_OK) {
        log_info("making %s anew on the target, for what no ALTER TABLE can give it", table->name);
        status = sync_begin(sync, err);
        status = sync_end(sync, status == WC_OK ? remake(&self) : status, err);
    }
    EACH_ITEM (item, sync->found)
        item->is_visited = false;
    if (status == WC_OK)
        sync_mark_gone(sync, table->twin);
    wc_buf_free(&self.objects);
    return status;
}
