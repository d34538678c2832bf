#include "check.h"

#include <stdlib.h>
#include <string.h>

#include "constraints.h"
#include "engine/copy/copy.h"
#include "engine/destination.h"
#include "engine/patterns.h"
#include "model/rules/rename.h"
#include "model/rules/ruling.h"
#include "model/selection.h"
#include "postgres/shapes/shapes.h"
#include "source_limits.h"
#include "sql/db.h"
#include "unproven.h"

struct checking {
    const struct settings *settings;
    struct shapes *shapes;
    struct wc_error *err;
    enum wc_status status;
    struct name_claims claims;
};

static bool
has_new_rule(const struct rules *rules)
{
    for (size_t i = 0; i < rules->count; i++)
        if (rules->items[i].is_new)
            return true;
    return false;
}

static enum wc_status
check_table(const struct settings *settings, const struct table_def *table,
            const struct ruling *ruling, struct wc_error *err)
{
    if (ruling->failure)
        return (*err = *ruling->failure).status;
    for (size_t i = 0; i < table->column_count && settings->destination->is_database; i++)
        if (ruling->columns[i].hiding == MASKED_BY_NULL && table->columns[i].not_null)
            return wc_fail(err, WC_FAILED,
                           "column %s is NOT NULL, which a mask of null would break; mask it with "
                           "=hash or =text:TEXT, or leave it out with --exclude-column",
                           table->columns[i].name);
    return WC_OK;
}

static enum wc_status
check_name(struct checking *self, const struct shape *shape)
{
    const struct settings *settings = self->settings;
    const struct table_def table = {.schema = (char *)shape->utf8_schema,
                                    .name = (char *)shape->utf8_name};
    if (settings->destination->is_database)
        WC_TRY(place_check(dialect_for_uri(settings->target), settings, &table, self->err));
    return name_claims_add(&self->claims, settings, table.schema, table.name, self->err);
}

/* The present may be ahead of the stream, so what a node remembers is left for that to judge. */
static void
take_table(struct checking *self, const struct shape *shape, bool is_selected)
{
    const struct settings *settings = self->settings;
    struct renamed renamed;
    if (rules_rename(settings->rules, shape->utf8_schema, shape->utf8_name, &renamed))
        renamed_release(&renamed);
    if (self->status == WC_OK && is_selected && rules_have(settings->rules, RULE_RENAME))
        self->status = check_name(self, shape);
    if (self->status == WC_OK && shape->ruling && is_selected && has_new_rule(settings->rules) &&
        check_table(settings, &shape->def, shape->ruling, self->err) != WC_OK)
        self->status = wc_context(self->err, "table %s", shape->log_name);
}

static enum wc_status
refuse_idle_rename(const struct settings *settings, const struct rule *rule, struct wc_error *err)
{
    if (!rule->has_matched && !strpbrk(rule->text, ".*"))
        return wc_fail(err, WC_FAILED,
                       "--rename '%.200s' matches no table; correct its spelling and letter case, "
                       "or for a schema, write --rename '%.200s.*=%.200s.*'",
                       rule->text, rule->pattern, rule->value);
    if (settings->target_schema && settings->destination->is_database && rename_gives_schema(rule))
        return wc_fail(err, WC_FAILED,
                       "--rename '%.200s' gives a schema, and --target-schema puts all tables in "
                       "%s; leave that flag out, or give only the table's name after the =",
                       rule->text, settings->target_schema);
    return WC_OK;
}

static enum wc_status
refuse_unmatched(const struct settings *settings, struct wc_error *err)
{
    const struct rules *rules = settings->rules;
    for (const struct rule *rule = rules->items; rule < rules->items + rules->count; rule++)
        if (rule->is_new && rule->kind == RULE_RENAME)
            WC_TRY(refuse_idle_rename(settings, rule, err));
    for (const struct rule *rule = rules->items; rule < rules->items + rules->count; rule++)
        if (rule->is_new && !rule->has_matched)
            return wc_fail(
                err, WC_FAILED, "--%s '%.200s' matches no %s; correct its spelling and letter case",
                rule_flag(rule->kind), rule->text, rule->kind <= RULE_MASK ? "column" : "table");
    return WC_OK;
}

/* Such text goes among the source's own, which is converted only afterwards. */
static enum wc_status
refuse_foreign_text(const struct settings *settings, struct wc_error *err)
{
    const struct rules *rules = settings->rules;
    for (const struct rule *rule = rules->items; rule < rules->items + rules->count; rule++)
        for (const char *at = rule->value; at && *at && rule->kind != RULE_WHERE; at++)
            if ((unsigned char)*at >= 0x80)
                return wc_fail(err, WC_FAILED,
                               "--%s '%s' must give a text in ASCII, as the source is not in UTF-8",
                               rule_flag(rule->kind), rule->text);
    return WC_OK;
}

static void
take_relation(void *context, const struct row *relation)
{
    struct checking *self = context;
    if (relation->n[ROW_OID] < FIRST_USER_OID ||
        (!relation_holds_rows(relation) && relation->n[CLASS_KIND] != 'p'))
        return;
    const struct table *table = shapes_get(self->shapes, relation);
    take_table(self, &table->shape, table->captured);
    if (self->status == WC_OK && table->captured && relation_holds_rows(relation) &&
        has_new_rule(self->settings->rules))
        self->status = refuse_filter_without_old_values(self->settings, &table->shape, self->err);
    self->settings->rules->needs_pages |=
        table->captured && relation_holds_rows(relation) &&
        ruling_needs_pages(table->shape.ruling, &table->shape.def);
}

enum wc_status
rules_check_catalog(const struct settings *settings, const struct catalog *catalog,
                    struct wc_error *err)
{
    struct shapes_config config = {catalog, settings, .pinning = PIN_NEW_RULES};
    struct converter converter;
    if (settings->rules->count == 0)
        return WC_OK;
    WC_TRY(
        encoding_find(catalog_facts(catalog)->encoding, settings->encoding, &config.encoding, err));
    converter_open(&converter, config.encoding);
    bool is_utf8 = !converter.needed;
    converter_close(&converter);
    if (!is_utf8)
        WC_TRY(refuse_foreign_text(settings, err));

    struct checking self = {settings, shapes_new(&config), .err = err};
    catalog_each_relation(catalog, take_relation, &self);
    shapes_free(self.shapes);
    name_claims_release(&self.claims);
    WC_TRY(self.status);
    return refuse_unmatched(settings, err);
}

static enum wc_status
check_postgresql(const struct settings *settings, struct wc_error *err)
{
    struct catalog *catalog;
    WC_TRY(source_catalog_read(settings, CATALOG_WHOLE, &catalog, err));
    enum wc_status status = rules_check_catalog(settings, catalog, err);
    catalog_free(catalog);
    return status;
}

/* A copy starts its node from the present, so there every rule learns of that. */
static void
take_definition(struct checking *self, const struct table_def *def)
{
    const struct settings *settings = self->settings;
    struct table *table = table_from_def(def);
    table_rule(table, settings->rules, NULL,
               settings->command->only_copies ? PIN_ALL : PIN_NEW_RULES);
    take_table(self, &table->shape, selection_takes(settings, def));
    table_release(table);
}

/* Without OIDs, a copy cannot find what was renamed where the node's stream did not see it. */
static enum wc_status
refuse_lost_rule(const struct rules *rules, struct wc_error *err)
{
    for (const struct rule *rule = rules->items; rule < rules->items + rules->count; rule++)
        if (rule->kind != RULE_RENAME && !rule->has_matched)
            return wc_fail(err, WC_FAILED,
                           "--%1$s '%2$.200s', which the node remembers, matches nothing now, as "
                           "after a rename; give --%1$s with the present names, or as none",
                           rule_flag(rule->kind), rule->text);
    return WC_OK;
}

static enum wc_status
check_described(const struct settings *settings, struct db *source, struct wc_error *err)
{
    struct table_names names = {0};
    struct checking self = {settings, .err = err};
    self.status = table_names_add_source(&names, settings, err);
    for (size_t i = 0; i < names.tables.count && self.status == WC_OK; i++) {
        struct table_def *def;
        self.status = db_describe(source, names.schemas.items[i], names.tables.items[i], &def, err);
        if (self.status != WC_OK) {
            self.status = self.status == WC_MISSING ? WC_OK : self.status;
            continue;
        }
        take_definition(&self, def);
        if (self.status == WC_OK && selection_takes(settings, def))
            self.status = refuse_filter_under_collation(settings, source, def, err);
        table_def_free(def);
    }
    table_names_free(&names);
    name_claims_release(&self.claims);
    WC_TRY(self.status);
    WC_TRY(refuse_unmatched(settings, err));
    return settings->command->only_copies ? refuse_lost_rule(settings->rules, err) : WC_OK;
}

enum wc_status
rules_check_view(const struct settings *settings, const struct copy_view *view,
                 struct wc_error *err)
{
    struct checking self = {settings, .err = err};
    for (size_t i = 0; i < view->table_count; i++)
        take_definition(&self, view->tables[i].def);
    WC_TRY(self.status);
    WC_TRY(refuse_unmatched(settings, err));
    return view->table_count > 0 && !view->tables->def->oid ? refuse_lost_rule(settings->rules, err)
                                                            : WC_OK;
}

/* The server refuses a character that its encoding lacks, as it would in a query. */
static enum wc_status
refuse_foreign_literals(const struct rules *rules, struct db *source, struct wc_error *err)
{
    if (!db_dialect(source)->uses_libpq)
        return WC_OK;
    for (const struct rule *rule = rules->items; rule < rules->items + rules->count; rule++) {
        char *unused = NULL;
        if (rule->kind == RULE_WHERE && rule->is_new &&
            db_query_value(source, "SELECT $1::text IS NULL", (const char *[]){rule->value, NULL},
                           &unused, err) != WC_OK)
            return wc_context(err, "--where '%.200s'", rule->text);
        free(unused);
    }
    return WC_OK;
}

/* A standby does not know its primary's setting. */
static enum wc_status
refuse_without_images(const struct settings *settings, struct db *source, struct wc_error *err)
{
    char *is_off = NULL;
    if (settings->rules->needs_pages && settings->source_traits.can_recopy &&
        !settings->source_traits.is_watched)
        WC_TRY(db_query_value(source,
                              "SELECT 1 WHERE current_setting('full_page_writes') = 'off' AND NOT "
                              "pg_is_in_recovery()",
                              NULL, &is_off, err));
    if (!is_off)
        return WC_OK;
    free(is_off);
    return wc_fail(
        err, WC_FAILED,
        "for --where on a column outside the key, rows are read from page images, which "
        "the WAL lacks with full_page_writes off; give the table REPLICA IDENTITY FULL, "
        "or run: ALTER SYSTEM SET full_page_writes = on; SELECT pg_reload_conf(); CHECKPOINT");
}

enum wc_status
rules_check(const struct settings *settings, struct wc_error *err)
{
    struct db *source;
    if (settings->rules->count == 0)
        return WC_OK;
    if (settings->source_traits.stages_changes)
        return rules_prove_by_target(settings, err);
    WC_TRY(db_open("source", settings->source, settings, &source, err));
    enum wc_status status = db_dialect(source)->has_wal ? check_postgresql(settings, err)
                                                        : check_described(settings, source, err);
    if (status == WC_OK && db_dialect(source)->has_wal)
        status = rules_check_constraints(
            settings, source, has_new_rule(settings->rules) || settings->rules->former, err);
    if (status == WC_OK)
        status = refuse_foreign_literals(settings->rules, source, err);
    if (status == WC_OK)
        status = refuse_without_images(settings, source, err);
    db_close(source);
    return status;
}
