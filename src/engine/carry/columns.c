/*
 * Defaults, counters and comments. The record has what each was made from, and how the target then
 * printed it. One that prints otherwise now is the user's.
 */
#include <inttypes.h>
#include <stdlib.h>

#include "internal.h"
#include "sql/names.h"

enum { HAS_IDENTITIES = 100000 };

#define COUNTER "a counter"

/* Of the table $1: a row for the column $2, for the table itself with 0, or for all with -1. */
#define FACETS_SQL                                                                                 \
    "SELECT attnum, CASE WHEN to_jsonb(a) ->> 'attidentity' <> '' THEN 'identity'"                 \
    " ELSE pg_get_expr(adbin, adrelid) END, col_description(attrelid, attnum),"                    \
    " coalesce((SELECT objid::regclass FROM pg_depend WHERE classid = 'pg_class'::regclass"        \
    "   AND refclassid = classid AND refobjid = attrelid AND refobjsubid = attnum"                 \
    "   AND deptype = 'i' LIMIT 1),"                                                               \
    "  (SELECT s.oid::regclass FROM pg_depend JOIN pg_class s ON s.oid = refobjid"                 \
    "   AND relkind = 'S' WHERE classid = 'pg_attrdef'::regclass AND objid = d.oid"                \
    "   AND refclassid = 'pg_class'::regclass LIMIT 1))"                                           \
    " FROM pg_attribute a LEFT JOIN pg_attrdef d ON adrelid = attrelid AND adnum = attnum"         \
    " WHERE attrelid = $1::oid AND attnum > 0 AND $2::int2 IN (-1, attnum)"                        \
    " UNION ALL SELECT 0, '', obj_description($1::oid, 'pg_class'), NULL WHERE $2::int2 <= 0"

enum { FACET_NUMBER, FACET_DEFAULT, FACET_COMMENT, FACET_SEQUENCE, FACET_WIDTH };

static struct answer
ask_facets(struct plan *plan, const struct carried *table, const char *number)
{
    return ask_target(plan, FACET_WIDTH, FACETS_SQL,
                      PG_PARAMS(plan_text(plan, "%u", table->target->oid), number));
}

const char *
default_key(struct plan *plan, uint32_t table, const char *number)
{
    return plan_text(plan, "default %u %s", table, number);
}

struct facet {
    const struct carried *table;
    const char *const *found;
    size_t field;
    const char *key;
    const char *what;
    const char *wanted; /* what it is made from; empty for none */
    const char *make;
    const char *unmake;
};

static void
record_facet(struct carrying *self, void *context)
{
    const struct facet *facet = context;
    struct plan *plan = &self->plan;
    struct answer now = ask_facets(plan, facet->table, facet->found[FACET_NUMBER]);
    struct schema_record record = {plan->db, self->carry->node, .part = SCHEMA_CARRIED};
    struct schema_row *row = schema_record_put(
        &record, schema_item_of(facet->key),
        (struct schema_fields){facet->key, .origin = facet->wanted,
                               .note = now.count > 0 ? now.rows[0][facet->field] : ""});
    if (!*facet->wanted)
        schema_record_remove(row);
    if (plan->status == WC_OK)
        plan->status = schema_record_write(&record, plan->err);
    schema_record_release(&record);
}

static void
level_facet(struct carrying *self, struct carried *table, struct facet *facet)
{
    const char *found = facet->found[facet->field];
    const struct schema_row *row = carried_row(&self->sync.record, facet->key);
    bool is_ours = row && same(row->fields.note, found);
    if (*found ? !is_ours || (*facet->wanted && same(row->fields.origin, facet->wanted))
               : !*facet->wanted)
        return;
    const char *sql = plan_text(&self->plan, "%s;%s", *found ? facet->unmake : "",
                                *facet->wanted ? facet->make : "");
    if (carrying_attempt(self, table, facet->what, sql, record_facet, facet) != ATTEMPT_UNSUITED)
        return;
    carried_leave_out(self, table, facet->what);
    facet->wanted = "";
    if (*found)
        carrying_attempt(self, table, facet->what, facet->unmake, record_facet, facet);
}

static void
level_comment(struct carrying *self, struct carried *table, const char *const *found,
              const struct column_def *column, const char *comment)
{
    struct plan *plan = &self->plan;
    const char *on = column ? plan_text(plan, "COMMENT ON COLUMN %s.%s IS", table->quoted,
                                        plan_name(plan, column->name))
                            : plan_text(plan, "COMMENT ON TABLE %s IS", table->quoted);
    level_facet(
        self, table,
        &(struct facet){table, found, FACET_COMMENT,
                        plan_text(plan, "comment %u %s", table->target->oid, found[FACET_NUMBER]),
                        column ? plan_text(plan, "the comment on %s", column->name) : "the comment",
                        comment, plan_text(plan, "%s %s", on, plan_string(plan, comment)),
                        plan_text(plan, "%s NULL", on)});
}

static bool
is_integer(const struct column_def *column)
{
    return column->family >= FAMILY_INT2 && column->family <= FAMILY_INT8;
}

/* No identity can be a numeric, which BIGINT UNSIGNED needs, so that gets a sequence. */
static const char *
make_counter(struct plan *plan, const struct carried *table, const struct column_def *column,
             const char *alter)
{
    if (is_integer(column) && column->not_null &&
        PQserverVersion(db_pg(plan->db)->conn) >= HAS_IDENTITIES)
        return plan_text(plan, "%s ADD GENERATED BY DEFAULT AS IDENTITY", alter);
    const char *plain = plan_text(plan, "%s_%s_seq", table->target->name, column->name);
    const char *name = plan_keep(plan, name_shortened(plan->dialect, plain));
    const char *sequence = plan_table(plan, table->target->schema, name);
    if (ask_target(plan, 1, "SELECT 1 WHERE to_regclass($1) IS NOT NULL", PG_PARAMS(sequence))
            .count)
        sequence = plan_table(
            plan, table->target->schema,
            plan_keep(plan, name_with_digest(plan->dialect, plain,
                                             plan_text(plan, "%u", table->target->oid))));
    return plan_text(
        plan, "CREATE SEQUENCE IF NOT EXISTS %s OWNED BY %s.%s; %s SET DEFAULT nextval(%s)",
        sequence, table->quoted, plan_name(plan, column->name), alter, plan_string(plan, sequence));
}

/* NULL if the target's column cannot have it. */
static const char *
spell_default(struct plan *plan, const struct source_column *wanted,
              const struct column_def *source, const struct column_def *target)
{
    int digits = source->family == FAMILY_TIMESTAMP || source->family == FAMILY_TIMESTAMPTZ
                     ? WC_MAX(source->precision, 0)
                     : 0;
    struct wc_buf literal = {0};
    struct wc_error unfit;
    switch (wanted->default_kind) {
    case DEFAULT_NONE:
        return "";
    case DEFAULT_COUNTER:
        return COUNTER;
    case DEFAULT_NOW:
        return plan_text(
            plan, "%s(%d)",
            target->family == FAMILY_TIMESTAMPTZ ? "CURRENT_TIMESTAMP" : "LOCALTIMESTAMP", digits);
    case DEFAULT_UTC_NOW:
        return plan_text(plan, "(CURRENT_TIMESTAMP(%d)%s)", digits,
                         target->family == FAMILY_TIMESTAMPTZ ? "" : " AT TIME ZONE 'UTC'");
    case DEFAULT_TODAY:
        return "CURRENT_DATE";
    case DEFAULT_UUID:
        return target->family == FAMILY_BYTEA ? "uuid_send(gen_random_uuid())"
                                              : "gen_random_uuid()";
    case DEFAULT_VALUE:
        break;
    }
    enum wc_status status =
        dialect_put_value(plan->dialect, source, target, wanted->value, &literal, &unfit);
    const char *text = plan_keep(plan, wc_buf_text(&literal));
    return status == WC_OK ? text : NULL;
}

static void
level_default(struct carrying *self, struct carried *table, const char *const *found, size_t index,
              const struct column_def *column)
{
    struct plan *plan = &self->plan;
    const struct source_column *wanted = &table->objects.columns[index];
    const char *alter = plan_text(plan, "ALTER TABLE %s ALTER COLUMN %s", table->quoted,
                                  plan_name(plan, column->name));
    struct facet facet = {
        table,
        found,
        FACET_DEFAULT,
        default_key(plan, table->target->oid, found[FACET_NUMBER]),
        plan_text(plan, "the default of %s", column->name),
        .wanted = spell_default(plan, wanted, &table->source->columns[index], column),
    };
    if (!facet.wanted) {
        carried_leave_out(self, table, facet.what);
        facet.wanted = "";
    }
    facet.make = wanted->default_kind == DEFAULT_COUNTER
                     ? make_counter(plan, table, column, alter)
                     : plan_text(plan, "%s SET DEFAULT %s", alter, facet.wanted);
    /* A literal keeps the type that its column had, and a real's 0.1 is not a double's. */
    if (wanted->default_kind == DEFAULT_VALUE && *facet.wanted)
        facet.wanted = plan_text(plan, "%s as %s", facet.wanted, column->type);
    facet.unmake =
        same(found[FACET_DEFAULT], "identity") ? plan_text(plan, "%s DROP IDENTITY", alter)
        : *found[FACET_SEQUENCE]
            ? plan_text(plan, "%s DROP DEFAULT; DROP SEQUENCE %s", alter, found[FACET_SEQUENCE])
            : plan_text(plan, "%s DROP DEFAULT", alter);
    level_facet(self, table, &facet);
}

static const char *const *
row_numbered(const struct answer *facets, long number)
{
    for (size_t i = 0; i < facets->count; i++)
        if (strtol(facets->rows[i][FACET_NUMBER], NULL, 10) == number)
            return facets->rows[i];
    return NULL;
}

void
level_columns(struct carrying *self, struct carried *table)
{
    struct answer facets = ask_facets(&self->plan, table, "-1");
    const char *const *found = row_numbered(&facets, 0);
    if (found)
        level_comment(self, table, found, NULL, table->objects.comment);
    for (size_t i = 0; i < table->source->column_count; i++) {
        const struct column_def *column = carried_column(self, table, i);
        found = column ? row_numbered(&facets, column->number) : NULL;
        if (!found)
            continue;
        level_default(self, table, found, i, column);
        level_comment(self, table, found, column, table->objects.columns[i].comment);
    }
}

/* It never moves back, since the application may have used it. */
static void
set_sequence(struct carrying *self, const struct carried *table, const struct column_def *column,
             const char *sequence)
{
    struct plan *plan = &self->plan;
    int64_t most = column->family == FAMILY_INT2   ? INT16_MAX
                   : column->family == FAMILY_INT4 ? INT32_MAX
                                                   : INT64_MAX;
    const char *next = *table->objects.next_number ? table->objects.next_number : "1";
    const char *what = plan_text(plan, "the counter of %s", column->name);
    const char *sql =
        plan_text(plan,
                  "SELECT setval(%s, used::int8) FROM %s, (SELECT least(greatest(max(%s)::numeric,"
                  " %s::numeric - 1), %" PRId64 ") FROM %s) AS source(used)"
                  " WHERE used > last_value OR used = last_value AND NOT is_called",
                  plan_string(plan, sequence), sequence, plan_name(plan, column->name),
                  plan_string(plan, next), most, table->quoted);
    if (carrying_attempt(self, table, what, sql, NULL, NULL) == ATTEMPT_UNSUITED)
        sync_add_trouble(&self->sync, "%s of %s: %s", what, plan_log_name(plan, table->source),
                         plan->err->message);
}

void
level_counter(struct carrying *self, const struct carried *table)
{
    struct plan *plan = &self->plan;
    for (size_t i = 0; i < table->source->column_count; i++) {
        const struct column_def *column = carried_column(self, table, i);
        if (!column || table->objects.columns[i].default_kind != DEFAULT_COUNTER)
            continue;
        struct answer found = ask_facets(plan, table, plan_text(plan, "%u", column->number));
        if (found.count > 0 && *found.rows[0][FACET_SEQUENCE])
            set_sequence(self, table, column, found.rows[0][FACET_SEQUENCE]);
    }
}
