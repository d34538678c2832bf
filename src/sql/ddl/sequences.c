/* Moves the target's sequences on, so that its own next values are new. None ever moves back. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/log.h"
#include "internal.h"
#include "model/selection.h"

/* Each sequence, with the column that owns it or whose default it is, without arithmetic. */
static const char SEQUENCES_SQL[] =
    "SELECT n.nspname, s.relname, tn.nspname, t.relname, attname, s.oid,"
    " has_sequence_privilege(s.oid, 'SELECT'), atttypid IN (20, 21, 23)"
    " FROM pg_class s JOIN pg_namespace n ON n.oid = s.relnamespace LEFT JOIN ("
    "  SELECT objid AS sequence, refobjid AS owner, refobjsubid AS number FROM pg_depend"
    "   WHERE classid = 'pg_class'::regclass AND refclassid = 'pg_class'::regclass AND deptype IN "
    "('a', 'i')"
    "  UNION SELECT refobjid, adrelid, adnum FROM pg_depend JOIN pg_attrdef d ON d.oid = objid"
    "   WHERE classid = 'pg_attrdef'::regclass AND refclassid = 'pg_class'::regclass"
    "   AND adbin::text NOT LIKE '%OPEXPR%'"
    " ) AS uses ON sequence = s.oid LEFT JOIN pg_class t ON t.oid = owner"
    " LEFT JOIN pg_namespace tn ON tn.oid = t.relnamespace"
    " LEFT JOIN pg_attribute ON attrelid = owner AND attnum = number"
    " WHERE s.relkind = 'S' AND s.relpersistence <> 't' ORDER BY 1, 2";

enum {
    SEQUENCE_SCHEMA,
    SEQUENCE_NAME,
    OWNER_SCHEMA,
    OWNER_NAME,
    OWNER_COLUMN,
    SEQUENCE_OID,
    IS_READABLE,
    IS_INTEGER
};

struct setter {
    struct plan plan;
    struct answer sources;
    size_t moved;
};

/* The furthest value that has been handed out, going up or down. */
struct reach {
    bool descends;
    bool is_known;
    int64_t value;
    const char *next; /* if it is not the usual step away; else NULL */
};

static bool
extend(struct reach *reach, const char *text)
{
    int64_t value = strtoll(text, NULL, 10);
    if (!*text ||
        (reach->is_known && (reach->descends ? value >= reach->value : value <= reach->value)))
        return false;
    reach->is_known = true;
    reach->value = value;
    reach->next = NULL;
    return true;
}

/* One that feeds no column goes by its own name, which the filters of tables do not judge. */
static bool
is_chosen(struct plan *plan, const char *const *sequence)
{
    if (*sequence[OWNER_NAME])
        return is_selected_on_source(plan, sequence[OWNER_SCHEMA], sequence[OWNER_NAME]);
    struct table_def name = {.schema = (char *)sequence[SEQUENCE_SCHEMA],
                             .name = (char *)sequence[SEQUENCE_NAME]};
    return !plan->settings || selection_patterns_take(plan->settings, &name);
}

/* A sequence that was set but not called hands out that value next, so the one before counts. */
static const char *
last_value_sql(struct plan *plan, const char *const *sequence, bool descends)
{
    static const char sql[] =
        "SELECT CASE WHEN is_called THEN last_value ELSE last_value::numeric %c 1 END, CASE WHEN"
        " NOT is_called THEN last_value END FROM %s";
    struct wc_buf name = {0};
    dialect_put_table(dialect_of(ENGINE_POSTGRESQL), sequence[SEQUENCE_SCHEMA],
                      sequence[SEQUENCE_NAME], &name);
    return plan_text(plan, sql, descends ? '+' : '-', (char *)plan_keep(plan, wc_buf_text(&name)));
}

static bool
extend_to_source(struct setter *setter, const char *const *source, struct reach *reach)
{
    struct plan *plan = &setter->plan;
    if (!is_true(source[IS_READABLE])) {
        log_warning("the source's role may not read sequence %s.%s, so the target's moves only "
                    "past its own rows; grant SELECT on it",
                    source[SEQUENCE_SCHEMA], source[SEQUENCE_NAME]);
        return false;
    }
    struct answer last = ask_source(plan, last_value_sql(plan, source, reach->descends), NULL);
    if (last.count == 0 || !extend(reach, last.rows[0][0]))
        return false;
    reach->next = *last.rows[0][1] ? last.rows[0][1] : NULL;
    return true;
}

static bool
feeds(const struct plan *plan, const char *const *source, const char *schema, const char *table,
      const char *column)
{
    return *table && same(source[OWNER_NAME], table) && same(source[OWNER_COLUMN], column) &&
           (!plan->dialect->has_schemas ||
            same(plan_schema_for(plan, source[OWNER_SCHEMA]), schema));
}

/* By the column that it feeds, since renames of sequences are not followed, or else by its name. */
static const char *const *
source_of(struct setter *setter, const char *const *target)
{
    const struct plan *plan = &setter->plan;
    const char *const *namesake = NULL;
    for (size_t i = 0; i < setter->sources.count; i++) {
        const char *const *source = setter->sources.rows[i];
        if (feeds(plan, source, target[OWNER_SCHEMA], target[OWNER_NAME], target[OWNER_COLUMN]))
            return source;
        if (same(source[SEQUENCE_NAME], target[SEQUENCE_NAME]) &&
            same(plan_schema_for(plan, source[SEQUENCE_SCHEMA]), target[SEQUENCE_SCHEMA]))
            namesake = source;
    }
    return namesake;
}

/* One that cannot be set must not keep the others back. */
static void
report(struct setter *setter, const char *name, bool moved)
{
    struct plan *plan = &setter->plan;
    setter->moved += moved && plan->status == WC_OK;
    if (plan->status == WC_OK || plan->status == WC_RETRY)
        return;
    log_warning("the target's %s is not set: %s; set it by hand before the cut-over", name,
                plan->err->message);
    plan->status = WC_OK;
}

static void
set_postgresql_sequence(struct setter *setter, const char *const *target)
{
    struct plan *plan = &setter->plan;
    const char *const *source = source_of(setter, target);
    bool is_in_reach =
        !plan->settings->target_schema || same(target[SEQUENCE_SCHEMA], plan_schema_for(plan, ""));
    if (source ? *source[OWNER_NAME] && !is_chosen(plan, source)
               : !is_in_reach || !*target[OWNER_NAME] || !is_chosen(plan, target))
        return;
    const char *quoted = plan_table(plan, target[SEQUENCE_SCHEMA], target[SEQUENCE_NAME]);
    bool has_catalog = PQserverVersion(db_pg(plan->db)->conn) >= 100000;
    struct answer step = ask_target(
        plan, 1,
        has_catalog
            ? plan_text(plan, "SELECT seqincrement < 0 FROM pg_sequence WHERE seqrelid = %s",
                        target[SEQUENCE_OID])
            : plan_text(plan, "SELECT increment_by < 0 FROM %s", quoted),
        NULL);
    struct reach reach = {.descends = step.count > 0 && is_true(step.rows[0][0])};
    struct answer own = ask_target(plan, 1, last_value_sql(plan, target, reach.descends), NULL);
    extend(&reach, own.count > 0 ? own.rows[0][0] : "");
    bool moves = source && extend_to_source(setter, source, &reach);
    if (is_true(target[IS_INTEGER])) {
        struct answer rows =
            ask_target(plan, 1,
                       plan_text(plan, "SELECT %s(%s) FROM %s", reach.descends ? "min" : "max",
                                 plan_name(plan, target[OWNER_COLUMN]),
                                 plan_table(plan, target[OWNER_SCHEMA], target[OWNER_NAME])),
                       NULL);
        moves |= rows.count > 0 && extend(&reach, rows.rows[0][0]);
    }
    if (moves)
        ask_target(plan, 1, "SELECT setval($1::regclass, $2::int8, $3::bool)",
                   PG_PARAMS(quoted,
                             reach.next ? reach.next : plan_text(plan, "%" PRId64, reach.value),
                             reach.next ? "f" : "t"));
    report(setter, plan_text(plan, "sequence %s", quoted), moves);
}

/* These engines keep a counter past a table's own rows themselves. */
static void
set_counter(struct setter *setter, const char *table, const char *column, const char *last)
{
    static const char sql[] =
        "INSERT INTO sqlite_sequence SELECT $1, 0 WHERE $1 NOT IN (SELECT name"
        " FROM sqlite_sequence)";
    struct plan *plan = &setter->plan;
    struct reach reach = {0};
    extend(&reach, last);
    bool moves = false;
    for (size_t i = 0; i < setter->sources.count; i++)
        if (feeds(plan, setter->sources.rows[i], "", table, column) &&
            is_chosen(plan, setter->sources.rows[i]))
            moves |= extend_to_source(setter, setter->sources.rows[i], &reach);
    moves &= reach.value < INT64_MAX;
    const char *value = plan_text(plan, "%" PRId64, reach.value);
    if (moves && dialect_is_mysql(plan->dialect)) {
        ask_target(plan, 0,
                   plan_text(plan, "ALTER TABLE %s AUTO_INCREMENT = %" PRId64,
                             plan_name(plan, table), reach.value + 1),
                   NULL);
    } else if (moves) {
        ask_target(plan, 0, sql, PG_PARAMS(table));
        ask_target(plan, 0, "UPDATE sqlite_sequence SET seq = CAST($2 AS INTEGER) WHERE name = $1",
                   PG_PARAMS(table, value));
    }
    report(setter, plan_text(plan, "counter of %s", plan_name(plan, table)), moves);
}

/* Each gives a table, its counted column and the last value. */
static const char MYSQL_COUNTERS_SQL[] =
    "SELECT c.table_name, column_name, coalesce(auto_increment, 1) - 1 FROM "
    "information_schema.columns c"
    " JOIN information_schema.tables t ON t.table_schema = DATABASE() AND t.table_name = "
    "c.table_name"
    " WHERE c.table_schema = DATABASE() AND extra LIKE '%auto_increment%'";
static const char SQLITE_COUNTERS_SQL[] =
    "SELECT m.name, c.name, coalesce((SELECT seq FROM sqlite_sequence s WHERE s.name = m.name), 0)"
    " FROM sqlite_master m, pragma_table_info(m.name) c"
    " WHERE m.type = 'table' AND m.sql LIKE '%AUTOINCREMENT%' AND c.pk = 1";

static struct answer
list_target(struct plan *plan)
{
    if (dialect_is_postgresql(plan->dialect))
        return ask_target(plan, ANSWER_WIDTH, SEQUENCES_SQL, NULL);
    /* MySQL would else answer from a cache that is up to a day old. */
    if (plan_is_for(plan, ENGINE_MYSQL))
        ask_target(plan, 0, "SET information_schema_stats_expiry = 0", NULL);
    if (dialect_is_mysql(plan->dialect))
        return ask_target(plan, 3, MYSQL_COUNTERS_SQL, NULL);
    bool counts = target_has_row(plan, "sqlite_master", "name = 'sqlite_sequence'");
    return counts ? ask_target(plan, 3, SQLITE_COUNTERS_SQL, NULL) : (struct answer){0};
}

enum wc_status
schema_set_sequences(struct db *db, const struct settings *settings,
                     const struct schema_source *source, struct wc_error *err)
{
    struct setter setter = {.plan = {.dialect = db_dialect(db),
                                     .db = db,
                                     .settings = settings,
                                     .source = source,
                                     .err = err}};
    struct plan *plan = &setter.plan;
    struct answer targets = list_target(plan);
    if (targets.count > 0) {
        setter.sources = ask_source(plan, SEQUENCES_SQL, NULL);
        if (plan->status != WC_OK)
            log_warning("the target's sequences move only past its own rows: %s", err->message);
        plan->status = WC_OK;
    }
    for (size_t i = 0; i < targets.count; i++) {
        const char *const *target = targets.rows[i];
        if (dialect_is_postgresql(plan->dialect))
            set_postgresql_sequence(&setter, target);
        else
            set_counter(&setter, target[0], target[1], target[2]);
    }
    if (setter.moved > 0)
        log_info("set %zu of the target's sequences", setter.moved);
    enum wc_status status = plan->status;
    plan_release(plan);
    return status == WC_OK ? WC_OK : wc_context(err, "setting the target's sequences");
}
