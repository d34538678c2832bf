#include "prepared.h"

#include <stdlib.h>
#include <strings.h>

#include "base/json_writer.h"
#include "base/text.h"
#include "engine/schema/hidden.h"
#include "engine/schema/read.h"
#include "model/selection.h"
#include "sql/ddl/dialect.h"
#include "sql/ddl/objects.h"
#include "sql/value.h"

#define REMAKING "or let --table-handling drop-on-target-and-recreate make the table anew"

struct checking {
    struct plan plan;
    struct wc_buf hidden; /* the list for hidden.sql, of a PostgreSQL target's own columns */
};

/* The name of such an object of another engine on that column; else NULL. */
static const char *
find_listed(struct plan *plan, const struct table_def *target, const char *column, const char *kind,
            const char *detail)
{
    const struct object_dialect *objects = plan->dialect->ddl->objects;
    for (size_t i = 1; i < ARRAY_LEN(objects->list_sql) && objects->list_sql[i]; i++) {
        struct answer listed = ask_target(plan, ANSWER_WIDTH, objects->list_sql[i], NULL);
        for (size_t at = 0; at < listed.count; at++) {
            const char *const *row = listed.rows[at];
            if (same(row[LISTED_KIND], kind) && same(row[LISTED_TABLE], target->name) &&
                (!plan->dialect->has_schemas || same(row[LISTED_SCHEMA], target->schema)) &&
                same(row[LISTED_COLUMN], column) && has_prefix(row[LISTED_DETAIL], detail))
                return row[LISTED_NAME];
        }
    }
    return NULL;
}

static bool
fills_itself(struct plan *plan, const struct table_def *target, const struct column_def *column)
{
    static const char sql[] =
        "SELECT 1 FROM pg_attribute a JOIN pg_type t ON t.oid = atttypid WHERE attrelid = $1::oid"
        " AND attname = $2 AND (atthasdef OR typdefault IS NOT NULL"
        " OR to_jsonb(a) ->> 'attidentity' <> '')";
    if (plan->dialect->keeps_source_types)
        return ask_target(plan, 1, sql, PG_PARAMS(plan_text(plan, "%u", target->oid), column->name))
                   .count > 0;
    return column->generated || find_listed(plan, target, column->name, "default", "") ||
           find_listed(plan, target, column->name, "counter", "");
}

static bool
takes_text(const struct column_def *column, const struct ruled_column *ruled)
{
    size_t len = ruled->hiding == MASKED_BY_HASH ? HASH_TEXT_SIZE : 0;
    for (const char *at = ruled->text; ruled->hiding == MASKED_BY_TEXT && *at; at++)
        len += ((unsigned char)*at & 0xC0) != 0x80;
    if (family_is_text(column->family))
        return column->precision < 0 || (size_t)column->precision >= len;
    return !*column->type || strstr(column->type, "citext");
}

/* Why the target's column does not suit the rule, with the remedy; else NULL. */
static const char *
find_problem(struct plan *plan, const struct table_def *target, const struct column_def *column,
             const struct ruled_column *ruled)
{
    if (ruled->hiding == EXCLUDED)
        return column->not_null && !fills_itself(plan, target, column)
                   ? "is NOT NULL without a default, so no row fits without it; drop it there"
                   : NULL;
    if (column->generated)
        return "is generated, so it cannot take the mask; make it a plain one there";
    if (ruled->hiding == MASKED_BY_NULL)
        return column->not_null ? "is NOT NULL, so it cannot take the mask; let it take NULL there"
                                : NULL;
    if (!takes_text(column, ruled))
        return plan_text(plan, "is %s, so it cannot take the mask; make it %s there",
                         column->native_type ? column->native_type : column->type,
                         ruled->hiding == MASKED_BY_HASH ? "varchar(64)" : "text");
    const char *index = ruled->hiding == MASKED_BY_TEXT && !plan->dialect->keeps_source_types
                            ? find_listed(plan, target, column->name, "index", "U")
                            : NULL;
    return index
               ? plan_text(plan, "has unique index %s, which the mask would break; drop that there",
                           index)
               : NULL;
}

static void
check_table(struct checking *self, const struct ruled_relation *table)
{
    struct plan *plan = &self->plan;
    const struct table_def *def = table->def;
    const struct table_def *target = target_table_for(plan, def->schema, def->name);
    if (!target)
        return;
    const struct table_def *named = plan_with_target_names(plan, def, target);
    for (size_t i = 0; i < def->column_count; i++) {
        const struct ruled_column *ruled = &table->ruling->columns[i];
        int at = table_def_find(target, named->columns[i].name);
        if (ruled->hiding == NOT_HIDDEN || at < 0)
            continue;
        const struct column_def *column = &target->columns[at];
        const char *problem = find_problem(plan, target, column, ruled);
        if (problem)
            plan_refuse(plan, "table %s: the target's column %s %s, " REMAKING,
                        plan_log_name(plan, def), column->name, problem);
        if (ruled->hiding != EXCLUDED)
            hidden_list_put(&self->hidden, target->oid, column->number, ruled->hiding, NULL, true);
    }
}

static void
check_constraints(struct checking *self)
{
    struct plan *plan = &self->plan;
    PGresult *rows = NULL;
    if (plan->status == WC_OK)
        plan->status =
            inventory_read_hidden(db_pg(plan->db), wc_buf_text(&self->hidden), &rows, plan->err);
    for (int row = 0; row < PQntuples(rows); row++) {
        const char *name = PQgetvalue(rows, row, HIDDEN_NAME);
        if (same(PQgetvalue(rows, row, HIDDEN_FATE), "broken") && *name)
            plan_refuse(
                plan,
                "the mask of column %s would break the target's %s %s; drop that there, " REMAKING,
                PQgetvalue(rows, row, HIDDEN_COLUMN), PQgetvalue(rows, row, HIDDEN_WHAT), name);
    }
    PQclear(rows);
}

enum wc_status
rules_check_prepared(const struct settings *settings, const struct ruled_tables *tables,
                     struct db *target, struct wc_error *err)
{
    struct checking self = {.plan = {db_dialect(target), target, settings, .err = err}};
    json_open(&self.hidden, NULL, '[');
    for (size_t i = 0; i < tables->count; i++)
        if (tables->items[i].ruling && selection_takes(settings, tables->items[i].def))
            check_table(&self, &tables->items[i]);
    json_close(&self.hidden, ']');
    if (self.plan.dialect->keeps_source_types)
        check_constraints(&self);
    enum wc_status status = self.plan.status;
    plan_release(&self.plan);
    wc_buf_free(&self.hidden);
    return status;
}
