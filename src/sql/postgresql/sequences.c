/* Moves on the sequences of PostgreSQL and CockroachDB. */
#include "sql/ddl/sequences.h"

#include <inttypes.h>

#include "ddl.h"
#include "model/rules/rename.h"
#include "sql/ddl/internal.h"

struct answer
postgresql_list_sequences(struct plan *plan)
{
    return ask_target(plan, ANSWER_WIDTH, SEQUENCES_SQL, NULL);
}

/* The sequence of a table with a new name has a new name too, and another source may have the old.
 */
static bool
is_namesake(const struct plan *plan, const char *const *source, const char *const *target)
{
    struct place place = plan_place_for(plan, source[SEQUENCE_SCHEMA], source[SEQUENCE_NAME]);
    if (!same(place.name, target[SEQUENCE_NAME]) || !same(place.schema, target[SEQUENCE_SCHEMA]))
        return false;
    return !*source[OWNER_NAME] || !*target[OWNER_NAME] ||
           !rules_name_otherwise(plan->settings->rules, NULL, source[OWNER_SCHEMA],
                                 source[OWNER_NAME]) ||
           sequence_feeds(plan, source, target[OWNER_SCHEMA], target[OWNER_NAME],
                          target[OWNER_COLUMN]);
}

/* Whether a sequence that the source does not know of feeds a selected table. */
static bool
feeds_selected(struct plan *plan, const char *const *target)
{
    struct place owner = {target[OWNER_SCHEMA], target[OWNER_NAME]};
    const char *only = db_only_schema(plan->db);
    return *owner.name && (!only || same(target[SEQUENCE_SCHEMA], only)) &&
           db_find_origin(plan->db, owner.schema, &owner) &&
           is_selected_on_source(plan, owner.schema, owner.name);
}

/* By the column that it feeds, as the target's may have another name, or else by its name. */
static const char *const *
source_of(struct sequence_setter *setter, const char *const *target)
{
    const struct plan *plan = &setter->plan;
    const char *const *namesake = NULL, *const *feeder = NULL;
    for (size_t i = 0; i < setter->sources.count; i++) {
        const char *const *source = setter->sources.rows[i];
        bool feeds = sequence_feeds(plan, source, target[OWNER_SCHEMA], target[OWNER_NAME],
                                    target[OWNER_COLUMN]);
        bool has_name = is_namesake(plan, source, target);
        if (feeds && has_name)
            return source;
        feeder = feeds && !feeder ? source : feeder;
        namesake = has_name ? source : namesake;
    }
    return feeder ? feeder : namesake;
}

static const char *
furthest_row_sql(struct plan *plan, const char *const *sequence, bool descends)
{
    return plan_text(plan, "SELECT %s(%s) FROM %s", descends ? "min" : "max",
                     plan_name(plan, sequence[OWNER_COLUMN]),
                     plan_table(plan, sequence[OWNER_SCHEMA], sequence[OWNER_NAME]));
}

/* A row that the application numbered itself, such as 2147483647, must not use the sequence up. */
static bool
extend_to_rows(struct sequence_setter *setter, const char *const *source, const char *const *target,
               struct reach *reach)
{
    struct plan *plan = &setter->plan;
    struct reach own = *reach, shared = *reach;
    struct answer rows = ask_target(plan, 1, furthest_row_sql(plan, target, reach->descends), NULL);
    if (rows.count == 0 || !reach_extend(&own, rows.rows[0][0]))
        return false;
    if (setter->options->mirrors && source && is_true(source[IS_READABLE]) &&
        is_true(source[IS_INTEGER])) {
        struct answer theirs =
            ask_source(plan, furthest_row_sql(plan, source, reach->descends), NULL);
        reach_extend(&shared, theirs.count > 0 ? theirs.rows[0][0] : "");
    }
    return reach_extend(&shared, rows.rows[0][0]) && reach_extend(reach, rows.rows[0][0]);
}

/* The application may have used the sequence since it was read, and must not get a value twice. */
static bool
move(struct plan *plan, const char *const *target, int64_t was, const struct reach *reach)
{
    const char *value = plan_text(plan, "%" PRId64, reach->value);
    const char *sql =
        plan_text(plan,
                  "SELECT setval($1::text::regclass, $2::int8, $3::bool) FROM (%s) AS own"
                  " (used, unused) WHERE used %c %s OR used = %" PRId64,
                  sequence_last_value_sql(plan, target, reach->descends),
                  reach->descends ? '>' : '<', value, was);
    const char *quoted = plan_table(plan, target[SEQUENCE_SCHEMA], target[SEQUENCE_NAME]);
    const char *const *params =
        PG_PARAMS(quoted, reach->next ? reach->next : value, reach->next ? "f" : "t");
    return ask_target(plan, 1, sql, params).count > 0;
}

void
postgresql_set_sequence(struct sequence_setter *setter, const char *const *target)
{
    struct plan *plan = &setter->plan;
    const char *const *source = source_of(setter, target);
    if (!sequence_is_wanted(setter, source))
        return;
    if (source ? *source[OWNER_NAME] && !sequence_is_selected(plan, source)
               : !feeds_selected(plan, target))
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
    struct answer own =
        ask_target(plan, 1, sequence_last_value_sql(plan, target, reach.descends), NULL);
    reach_extend(&reach, own.count > 0 ? own.rows[0][0] : "");
    const struct sequence_options *options = setter->options;
    const char *name = plan_text(plan, "sequence %s", quoted);
    const int64_t was = reach.value;
    if (source && is_true(source[IS_READABLE]) && options->is_as_set &&
        options->is_as_set(options->context, name, was))
        reach.is_known = false;
    bool moves = source && reach_extend_to_source(setter, source, &reach);
    if (is_true(target[IS_INTEGER]) && !options->only && !options->only_looks)
        moves |= extend_to_rows(setter, source, target, &reach);
    moves &= reach.value != was;
    if (moves && !options->only_looks)
        moves = move(plan, target, was, &reach);
    sequence_report(setter, name, moves ? &reach : NULL);
}
