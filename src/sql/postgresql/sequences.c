/* Moves on the sequences of PostgreSQL and CockroachDB. */
#include "sql/ddl/sequences.h"

#include <inttypes.h>

#include "ddl.h"

struct answer
postgresql_list_sequences(struct plan *plan)
{
    return ask_target(plan, ANSWER_WIDTH, SEQUENCES_SQL, NULL);
}

/* By the column that it feeds, since renames of sequences are not followed, or else by its name. */
static const char *const *
source_of(struct sequence_setter *setter, const char *const *target)
{
    const struct plan *plan = &setter->plan;
    const char *const *namesake = NULL;
    for (size_t i = 0; i < setter->sources.count; i++) {
        const char *const *source = setter->sources.rows[i];
        if (sequence_feeds(plan, source, target[OWNER_SCHEMA], target[OWNER_NAME],
                           target[OWNER_COLUMN]))
            return source;
        if (same(source[SEQUENCE_NAME], target[SEQUENCE_NAME]) &&
            same(plan_schema_for(plan, source[SEQUENCE_SCHEMA]), target[SEQUENCE_SCHEMA]))
            namesake = source;
    }
    return namesake;
}

void
postgresql_set_sequence(struct sequence_setter *setter, const char *const *target)
{
    struct plan *plan = &setter->plan;
    const char *const *source = source_of(setter, target);
    bool is_in_reach =
        !plan->settings->target_schema || same(target[SEQUENCE_SCHEMA], plan_schema_for(plan, ""));
    if (source ? *source[OWNER_NAME] && !sequence_is_selected(plan, source)
               : !is_in_reach || !*target[OWNER_NAME] || !sequence_is_selected(plan, target))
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
    bool moves = source && reach_extend_to_source(setter, source, &reach);
    if (is_true(target[IS_INTEGER])) {
        struct answer rows =
            ask_target(plan, 1,
                       plan_text(plan, "SELECT %s(%s) FROM %s", reach.descends ? "min" : "max",
                                 plan_name(plan, target[OWNER_COLUMN]),
                                 plan_table(plan, target[OWNER_SCHEMA], target[OWNER_NAME])),
                       NULL);
        moves |= rows.count > 0 && reach_extend(&reach, rows.rows[0][0]);
    }
    if (moves)
        ask_target(plan, 1, "SELECT setval($1::regclass, $2::int8, $3::bool)",
                   PG_PARAMS(quoted,
                             reach.next ? reach.next : plan_text(plan, "%" PRId64, reach.value),
                             reach.next ? "f" : "t"));
    sequence_report(setter, plan_text(plan, "sequence %s", quoted), moves);
}
