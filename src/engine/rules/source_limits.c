#include "source_limits.h"

#include <stdlib.h>

#include "model/cascade.h"
#include "model/rules/ruling.h"
#include "postgres/pg.h"

enum wc_status
refuse_filter_without_old_values(const struct settings *settings, const struct shape *shape,
                                 struct wc_error *err)
{
    bool reads_pgoutput =
        settings->source_traits.is_watched || settings->logical.replication_slot_name;
    bool gets_identity = shape->def.key_count == 0 && settings->logical.set_replica_identity;
    if (!reads_pgoutput || !ruling_needs_pages(shape->ruling, &shape->def) || gets_identity)
        return WC_OK;
    return wc_fail(err, WC_FAILED,
                   "table %1$s: --where reads a column outside its replica identity, whose old "
                   "values pgoutput does not send; use only the key's columns, or run on the "
                   "source: ALTER TABLE %1$s REPLICA IDENTITY FULL",
                   shape->log_name);
}

/* An enum's literals are its labels, which differ under any collation. */
static enum wc_status
check_comparison(struct db *source, const struct table_def *table, const struct rule *rule,
                 const struct column_def *column, struct wc_error *err)
{
    static const char sql[] =
        "SELECT collation_name FROM information_schema.columns WHERE table_schema = $1 AND "
        "table_name = $2 AND column_name = $3 AND data_type NOT IN ('enum', 'json')";
    char *name = NULL;
    enum wc_status status = db_query_value(
        source, sql, PG_PARAMS(table->schema, table->name, column->name), &name, err);
    if (status == WC_OK && name && *name && !collation_named(name).is_binary)
        status = wc_fail(err, WC_FAILED,
                         "table %s.%s: --where '%.200s': column %s has the collation %s, under "
                         "which walcap cannot tell what is equal; use another column or IS NULL, "
                         "or give it a binary collation such as utf8mb4_bin",
                         table->schema, table->name, rule->text, column->name, name);
    free(name);
    return status;
}

enum wc_status
refuse_filter_under_collation(const struct settings *settings, struct db *source,
                              const struct table_def *table, struct wc_error *err)
{
    struct ruling *ruling = ruling_new(settings->rules, table, PIN_NOTHING);
    enum wc_status status = WC_OK;
    for (size_t i = 0; ruling && i < ruling->filter_count; i++) {
        const struct row_filter *filter = &ruling->filters[i];
        const struct condition *condition = filter->rule->condition;
        for (size_t at = 0; filter->bound && at < condition->columns.count && status == WC_OK; at++)
            if (condition_compares(condition, at) && table->columns->native_type)
                status = check_comparison(source, table, filter->rule,
                                          &table->columns[filter->places[at]], err);
    }
    ruling_free(ruling);
    return status;
}
