/*
 * Conditions on a child and on its parent may disagree. A target whose foreign keys do not fire
 * then takes a row without its parent, though each table is as the rules want it.
 */
#include <stdlib.h>

#include "comparison.h"
#include "engine/schema/lookup.h"
#include "model/rules/ruling.h"
#include "sql/names.h"

enum { KEY_PARENT_SCHEMA, KEY_PARENT, KEY_LABEL, KEY_QUERY, KEY_WIDTH };

/* The keys that claim to hold, each with the query for a row that breaks it. */
static const char keys_sql[] =
    "SELECT pn.nspname, p.relname, format('%I of %I.%I', conname, cn.nspname, c.relname),"
    " format('SELECT 1 FROM %s %I.%I c WHERE %s AND NOT EXISTS (SELECT 1 FROM %s %I.%I p WHERE %s)"
    " LIMIT 1', CASE c.relkind WHEN 'r' THEN 'ONLY' END, cn.nspname, c.relname, is_set,"
    "  CASE p.relkind WHEN 'r' THEN 'ONLY' END, pn.nspname, p.relname, is_equal)"
    " FROM pg_constraint k"
    " JOIN pg_class c ON c.oid = conrelid JOIN pg_namespace cn ON cn.oid = c.relnamespace"
    " JOIN pg_class p ON p.oid = confrelid JOIN pg_namespace pn ON pn.oid = p.relnamespace,"
    " LATERAL (SELECT string_agg(format('num_nulls(c.%I) = 0', own.attname), ' AND ') AS is_set,"
    "   string_agg(format('p.%I OPERATOR(%s.%s) c.%I%s', far.attname, oprnamespace::regnamespace,"
    "    oprname, own.attname, (SELECT format(' COLLATE %s.%I', collnamespace::regnamespace, "
    "collname)"
    "     FROM pg_collation WHERE oid = far.attcollation AND own.attcollation <> 0)), ' AND ')"
    "   AS is_equal"
    "  FROM unnest(conkey, confkey, conpfeqop) AS pair(own_num, far_num, operator)"
    "  JOIN pg_attribute own ON own.attrelid = conrelid AND own.attnum = own_num"
    "  JOIN pg_attribute far ON far.attrelid = confrelid AND far.attnum = far_num"
    "  JOIN pg_operator o ON o.oid = pair.operator) AS columns"
    " WHERE contype = 'f' AND convalidated AND has_table_privilege(c.oid, 'SELECT')"
    " AND coalesce(to_jsonb(k) ->> 'conparentid', '0') = '0'"
    " AND to_jsonb(k) ->> 'conperiod' IS DISTINCT FROM 'true' ORDER BY 3";

static enum wc_status
take_key(void *keys, const struct wf_datum *row, struct wc_error *err)
{
    (void)err;
    for (size_t i = 0; i < KEY_WIDTH; i++)
        string_list_add(keys, field_text(&row[i]));
    return WC_OK;
}

static void
add_place(struct db *target, const char *schema, const char *name, struct lookup *places)
{
    struct place place = db_place_for(target, schema, name);
    char *own = db_table_for(target, place.schema, place.name);
    *lookup_at_name(places, place.schema, own) = target;
    free(own);
}

static void
find_filtered(const struct verification *self, struct lookup *places)
{
    for (size_t i = 0; i < self->table_count; i++) {
        const struct table_def *def = self->tables[i].surveyed;
        struct ruling *ruling = ruling_new(self->settings->rules, def, PIN_NOTHING);
        /* Of another engine's table, the survey has only the name. */
        bool is_filtered = !self->is_postgresql || (ruling && ruling->filter_count > 0);
        ruling_free(ruling);
        if (is_filtered)
            add_place(self->dbs[TARGET], def->schema, def->name, places);
        for (size_t up = 0; is_filtered && up < def->ancestor_count; up++)
            add_place(self->dbs[TARGET], def->ancestors[up].schema, def->ancestors[up].name,
                      places);
    }
}

enum wc_status
verify_orphans(struct verification *self, struct wc_error *err)
{
    struct db *target = self->dbs[TARGET];
    struct lookup filtered = {0};
    struct string_list keys = {0};
    if (!rules_have(self->settings->rules, RULE_WHERE) || !self->settings->copy.rows ||
        !db_dialect(target)->has_wal)
        return WC_OK;
    find_filtered(self, &filtered);
    enum wc_status status = db_query(target, keys_sql, NULL, take_key, &keys, err);
    for (size_t at = 0; at < keys.count && status == WC_OK; at += KEY_WIDTH) {
        char *const *key = keys.items + at;
        char *orphan = NULL;
        if (lookup_get_name(&filtered, key[KEY_PARENT_SCHEMA], key[KEY_PARENT]))
            status = db_query_value(target, key[KEY_QUERY], NULL, &orphan, err);
        if (orphan)
            report_broken_key(self->settings, key[KEY_LABEL]);
        self->broken_keys += orphan != NULL;
        free(orphan);
    }
    string_list_free(&keys);
    lookup_release(&filtered, false);
    return status;
}
