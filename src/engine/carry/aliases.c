/*
 * An alias is stored, and not guessed at each change: the source may later have, or say that it
 * drops, a table whose name differs from another's only in case.
 */
#include "aliases.h"

#include <stdlib.h>

#include "base/log.h"
#include "engine/patterns.h"
#include "engine/schema/lookup.h"
#include "sql/names.h"
#include "state/schema_record.h"

struct matching {
    const struct alias_search *search;
    const struct table_names *source;
    struct table_names found;
    struct lookup free_names; /* of the target's tables that no table of the source has */
    struct schema_record record;
};

static void
add_found(void *context, const char *schema, const char *name)
{
    struct matching *self = context;
    table_names_add(&self->found, schema, name);
    *lookup_at_name(&self->free_names, schema, name) = self;
}

static struct place
place_of(const struct matching *self, size_t table)
{
    return db_place_for(self->search->target, self->source->schemas.items[table],
                        self->source->tables.items[table]);
}

static bool
fits(const struct matching *self, size_t table, size_t found)
{
    const struct db *target = self->search->target;
    const char *schema = self->found.schemas.items[found], *name = self->found.tables.items[found];
    struct place place = place_of(self, table);
    return name_fits(db_dialect(target), place.name, name, self->search->ignores_case) &&
           strcmp(place.schema, schema) == 0 && lookup_get_name(&self->free_names, schema, name) &&
           !db_is_alias(target, schema, name);
}

static enum wc_status
refuse(const struct matching *self, const char *schema, const char *found, const char *name,
       struct wc_error *err)
{
    const struct dialect *dialect = db_dialect(self->search->target);
    char *own = name_shortened(dialect, name);
    struct wc_buf sql = {0};
    dialect_put_table(dialect, schema, found, &sql);
    wc_buf_puts(&sql, " RENAME TO ");
    dialect_put_name(dialect, own, &sql);
    wc_fail(err, WC_FAILED,
            "the target's table %s.%s may be meant for %s, but another name fits as well; if it "
            "is, run on the target: ALTER TABLE %s",
            schema, found, name, wc_buf_text(&sql));
    wc_buf_free(&sql);
    free(own);
    return WC_FAILED;
}

static void
add_alias(struct matching *self, const char *schema, const char *name, const char *alias)
{
    char *key = wc_format("%s\n%s", schema, name);
    db_add_alias(self->search->target, schema, name, alias);
    schema_record_put(&self->record, schema_item_of(key),
                      (struct schema_fields){name, alias, .note = schema});
    free(key);
    if (self->search->stores)
        log_info("table %s is %s.%s on the target", name, schema, alias);
}

static enum wc_status
match_table(struct matching *self, size_t table, const bool *is_there, struct wc_error *err)
{
    const struct db *target = self->search->target;
    const char *schema = place_of(self, table).schema, *name = place_of(self, table).name;
    const char *alias = NULL;
    for (size_t i = 0; i < self->found.tables.count; i++) {
        if (!fits(self, table, i))
            continue;
        bool has_rival = alias != NULL;
        for (size_t other = 0; other < self->source->tables.count; other++)
            has_rival |= other != table && !is_there[other] && fits(self, other, i);
        if (has_rival)
            return refuse(self, schema, self->found.tables.items[i], name, err);
        alias = self->found.tables.items[i];
    }
    char *shortened = name_shortened(db_dialect(target), name);
    if (alias || strcmp(shortened, name) != 0)
        add_alias(self, schema, name, alias ? alias : shortened);
    free(shortened);
    return WC_OK;
}

static enum wc_status
match_tables(struct matching *self, struct wc_error *err)
{
    const struct table_names *source = self->source;
    struct db *target = self->search->target;
    WC_TRY(db_list_tables(target, add_found, self, err));
    bool *is_there = wc_alloc(source->tables.count + 1);
    for (size_t i = 0; i < source->tables.count; i++) {
        const char *schema = place_of(self, i).schema;
        char *name = db_table_for(target, schema, place_of(self, i).name);
        void **is_free = lookup_at_name(&self->free_names, schema, name);
        is_there[i] = *is_free || db_is_alias(target, schema, name);
        *is_free = NULL;
        free(name);
    }
    enum wc_status status = WC_OK;
    for (size_t i = 0; i < source->tables.count && status == WC_OK; i++)
        if (!is_there[i] && selection_takes_name(self->search->settings, source->schemas.items[i],
                                                 source->tables.items[i]))
            status = match_table(self, i, is_there, err);
    free(is_there);
    if (status != WC_OK || !self->search->stores || !self->record.rows)
        return status;
    WC_TRY(schema_record_create(target, err));
    return schema_record_save(&self->record, err);
}

enum wc_status
aliases_find(const struct alias_search *search, struct wc_error *err)
{
    if (!db_dialect(search->target)->uses_libpq)
        return WC_OK;
    struct table_names asked = {0};
    struct matching self = {search, search->tables ? search->tables : &asked,
                            .record = {search->target, ALIAS_NODE, .part = ALIAS_PART}};
    enum wc_status status =
        search->tables ? WC_OK : table_names_add_source(&asked, search->settings, err);
    if (status == WC_OK)
        status = match_tables(&self, err);
    table_names_free(&asked);
    table_names_free(&self.found);
    lookup_release(&self.free_names, false);
    schema_record_release(&self.record);
    return status;
}
