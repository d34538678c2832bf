#include "sequences.h"

#include <stdlib.h>

#include "base/log.h"
#include "hidden.h"
#include "internal.h"
#include "model/selection.h"
#include "sql/internal.h"

/* Each sequence, with the column that owns it or whose default it is, without arithmetic. */
const char SEQUENCES_SQL[] =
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
    " WHERE s.relkind = 'S' AND s.relpersistence <> 't' AND NOT EXISTS (SELECT 1 FROM pg_attribute "
    "q"
    "  WHERE q.attrelid = owner AND q.attname = 'new_key_digest') ORDER BY 1, 2";

bool
reach_extend(struct reach *reach, const char *text)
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

/* A sequence that feeds no column is selected by its own name, by patterns and not by filters. */
bool
sequence_is_selected(struct plan *plan, const char *const *sequence)
{
    if (*sequence[OWNER_NAME])
        return is_selected_on_source(plan, sequence[OWNER_SCHEMA], sequence[OWNER_NAME]);
    struct table_def name = {.schema = (char *)sequence[SEQUENCE_SCHEMA],
                             .name = (char *)sequence[SEQUENCE_NAME]};
    return !plan->settings || selection_patterns_take(plan->settings, &name);
}

/* A sequence that was set but not called hands out that value next, so the one before counts. */
const char *
sequence_last_value_sql(struct plan *plan, const char *const *sequence, bool descends)
{
    static const char sql[] =
        "SELECT CASE WHEN is_called THEN last_value::numeric ELSE last_value::numeric %c 1 END,"
        " CASE WHEN NOT is_called THEN last_value END FROM %s";
    struct wc_buf name = {0};
    put_in_double_quotes(sequence[SEQUENCE_SCHEMA], &name);
    wc_buf_putc(&name, '.');
    put_in_double_quotes(sequence[SEQUENCE_NAME], &name);
    return plan_text(plan, sql, descends ? '+' : '-', (char *)plan_keep(plan, wc_buf_text(&name)));
}

bool
reach_extend_to_source(struct sequence_setter *setter, const char *const *source,
                       struct reach *reach)
{
    struct plan *plan = &setter->plan;
    if (!is_true(source[IS_READABLE])) {
        const char *text =
            plan_text(plan,
                      "the source's role may not read sequence %s.%s, so the target's moves only "
                      "past its own rows; grant SELECT on it",
                      source[SEQUENCE_SCHEMA], source[SEQUENCE_NAME]);
        if ((!*source[OWNER_NAME] || setter->options->mirrors) && setter->options->note_trouble)
            setter->options->note_trouble(setter->options->context, text);
        else
            log_warning("%s", text);
        return false;
    }
    struct answer last =
        ask_source(plan, sequence_last_value_sql(plan, source, reach->descends), NULL);
    if (last.count == 0 || !reach_extend(reach, last.rows[0][0]))
        return false;
    reach->next = *last.rows[0][1] ? last.rows[0][1] : NULL;
    return true;
}

bool
sequence_feeds(const struct plan *plan, const char *const *source, const char *schema,
               const char *table, const char *column)
{
    if (!*table || !*source[OWNER_NAME] || !same(source[OWNER_COLUMN], column))
        return false;
    struct place owner = plan_place_for(plan, source[OWNER_SCHEMA], source[OWNER_NAME]);
    return same(owner.name, table) && (!plan->dialect->has_schemas || same(owner.schema, schema));
}

bool
sequence_is_wanted(const struct sequence_setter *setter, const char *const *source)
{
    const struct sequence_options *options = setter->options;
    if (source && options->is_level && options->is_level(options->context, source[SEQUENCE_OID]))
        return false;
    return !options->only || (source && string_list_has(options->only, source[SEQUENCE_OID]));
}

/* A sequence that cannot be set must not keep the others back. */
void
sequence_report(struct sequence_setter *setter, const char *name, const struct reach *reach)
{
    struct plan *plan = &setter->plan;
    const struct sequence_options *options = setter->options;
    setter->moved += reach && plan->status == WC_OK;
    if (reach && plan->status == WC_OK && options->note_set)
        options->note_set(options->context, name, reach->value);
    if (plan->status == WC_OK || plan->status == WC_RETRY)
        return;
    const char *text =
        plan_text(plan, "the target's %s is not set: %s; set it by hand before the cut-over", name,
                  plan->err->message);
    if (!options->note_trouble)
        log_warning("%s", text);
    else if (!options->only)
        options->note_trouble(options->context, text);
    plan->status = WC_OK;
}

void
counter_set(struct sequence_setter *setter, const char *const *row,
            void (*move)(struct plan *plan, const char *table, int64_t last))
{
    struct plan *plan = &setter->plan;
    const char *table = row[COUNTER_TABLE];
    struct reach reach = {0};
    reach_extend(&reach, row[COUNTER_LAST]);
    bool moves = false;
    for (size_t i = 0; i < setter->sources.count; i++)
        if (sequence_feeds(plan, setter->sources.rows[i], "", table, row[COUNTER_COLUMN]) &&
            sequence_is_wanted(setter, setter->sources.rows[i]) &&
            sequence_is_selected(plan, setter->sources.rows[i]))
            moves |= reach_extend_to_source(setter, setter->sources.rows[i], &reach);
    moves &= reach.value < INT64_MAX;
    if (moves && !setter->options->only_looks)
        move(plan, table, reach.value);
    sequence_report(setter, plan_text(plan, "counter of %s", plan_name(plan, table)),
                    moves ? &reach : NULL);
}

enum wc_status
schema_set_sequences(struct db *db, const struct settings *settings,
                     const struct schema_source *source, struct sequence_options *options,
                     struct wc_error *err)
{
    struct sequence_setter setter = {.plan = {.dialect = db_dialect(db),
                                              .db = db,
                                              .settings = settings,
                                              .source = source,
                                              .err = err},
                                     .options = options};
    struct plan *plan = &setter.plan;
    struct answer targets = plan->dialect->ddl->list_sequences(plan);
    options->count = targets.count;
    if (targets.count > 0) {
        setter.sources = ask_source(plan, SEQUENCES_SQL, NULL);
        drop_hidden_sequences(plan, &setter.sources, SEQUENCE_OID);
        if (plan->status != WC_OK && !options->note_trouble) {
            log_warning("the target's sequences move only past its own rows: %s", err->message);
            plan->status = WC_OK;
        }
    }
    for (size_t i = 0; i < targets.count; i++)
        plan->dialect->ddl->set_sequence(&setter, targets.rows[i]);
    if (setter.moved > 0 && !options->only && !options->only_looks)
        log_info("set %zu of the target's sequences", setter.moved);
    enum wc_status status = plan->status;
    plan_release(plan);
    return status == WC_OK ? WC_OK : wc_context(err, "setting the target's sequences");
}
