/*
 * Names may be exchanged, so every table first goes to a passing name, and then each to its own.
 * The note's first line says which of the two is under way. Each further line is a move.
 */
#include "moves.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/text.h"
#include "engine/schema/lookup.h"
#include "model/copy_text.h"
#include "sql/ddl/plan.h"
#include "sql/names.h"
#include "state/position_table.h"

#define MOVES_PART "moves"
#define LEAVING "leaving\n"
#define ARRIVING "arriving\n"

enum { FROM_SCHEMA, FROM_NAME, TO_SCHEMA, TO_NAME, MOVE_WIDTH };

struct moving {
    struct rule_home home;
    struct plan plan;
    struct string_list moves;
};

static struct moving
moving_at(struct rule_home home, struct wc_error *err)
{
    return (struct moving){home, .plan = {db_dialect(home.db), home.db, .err = err}};
}

static enum wc_status
conclude(struct moving *self)
{
    enum wc_status status = self->plan.status;
    struct wc_error *err = self->plan.err;
    if (status != WC_OK)
        db_rollback(self->home.db);
    plan_release(&self->plan);
    string_list_free(&self->moves);
    return status == WC_OK ? WC_OK : wc_context(err, "following the change of --rename");
}

/* stage is NULL for the end. With rules_note, that is stored in the same transaction. */
static void
note_stage(struct moving *self, const char *stage, const char *rules_note)
{
    struct plan *plan = &self->plan;
    struct rule_home home = self->home;
    bool is_one_transaction = plan->dialect->transactional_ddl;
    struct wc_buf note = {0};
    wc_buf_puts(&note, stage ? stage : "");
    for (size_t at = 0; at < self->moves.count; at += MOVE_WIDTH) {
        struct wf_datum row[MOVE_WIDTH];
        for (size_t i = 0; i < MOVE_WIDTH; i++)
            row[i] = (struct wf_datum){wc_bytes_of(self->moves.items[at + i]), WF_TEXT};
        copy_text_put_row(&note, row, MOVE_WIDTH);
    }
    if (plan->status == WC_OK && (rules_note || !is_one_transaction))
        plan->status = db_begin(home.db, plan->err);
    if (plan->status == WC_OK && rules_note)
        plan->status =
            position_table_replace_note(home.db, home.node, RULES_PART, rules_note, plan->err);
    if (plan->status == WC_OK && !is_one_transaction)
        plan->status = position_table_replace_note(home.db, home.node, MOVES_PART,
                                                   stage ? wc_buf_text(&note) : NULL, plan->err);
    if (plan->status == WC_OK && (!stage || !is_one_transaction))
        plan->status = db_commit(home.db, plan->err);
    wc_buf_free(&note);
}

static const char *
passing_name(struct moving *self, size_t at)
{
    return plan_text(&self->plan, "walcap_moving_%" PRId64 "_%zu", self->home.node,
                     at / MOVE_WIDTH);
}

static void
run_statements(struct plan *plan)
{
    for (size_t i = 0; i < plan->statements.count; i++) {
        log_debug("on the target: %s", plan->statements.items[i]);
        plan_run(plan, plan->statements.items[i]);
    }
    string_list_free(&plan->statements);
}

static void
leave(struct moving *self)
{
    struct plan *plan = &self->plan;
    for (size_t at = 0; at < self->moves.count; at += MOVE_WIDTH) {
        char *const *move = self->moves.items + at;
        const char *passing = passing_name(self, at);
        if (target_table(plan, move[FROM_SCHEMA], passing) ||
            target_table(plan, move[TO_SCHEMA], passing))
            continue;
        plan_add(plan, "ALTER TABLE %s RENAME TO %s",
                 plan_table(plan, move[FROM_SCHEMA], move[FROM_NAME]), plan_name(plan, passing));
        run_statements(plan);
    }
    note_stage(self, ARRIVING, NULL);
}

static void
arrive(struct moving *self)
{
    struct plan *plan = &self->plan;
    for (size_t at = 0; at < self->moves.count; at += MOVE_WIDTH) {
        char *const *move = self->moves.items + at;
        const char *passing = passing_name(self, at);
        if (!same(move[FROM_SCHEMA], move[TO_SCHEMA]) &&
            target_table(plan, move[FROM_SCHEMA], passing)) {
            plan_table_move(plan, (struct place){move[FROM_SCHEMA], passing},
                            (struct place){move[TO_SCHEMA], passing});
            run_statements(plan);
        }
        if (target_table(plan, move[TO_SCHEMA], passing))
            plan_add(plan, "ALTER TABLE %s RENAME TO %s",
                     plan_table(plan, move[TO_SCHEMA], passing), plan_name(plan, move[TO_NAME]));
        run_statements(plan);
    }
    note_stage(self, NULL, NULL);
    for (size_t at = 0; at < self->moves.count && plan->status == WC_OK; at += MOVE_WIDTH) {
        char *const *move = self->moves.items + at;
        log_info("the target's table %s is now %s",
                 plan_table(plan, move[FROM_SCHEMA], move[FROM_NAME]),
                 plan_table(plan, move[TO_SCHEMA], move[TO_NAME]));
    }
}

enum wc_status
moves_finish(struct rule_home home, struct wc_error *err)
{
    struct sink_position note = {0};
    if (db_dialect(home.db)->transactional_ddl)
        return WC_OK;
    enum wc_status status = position_table_read(home.db, home.node, MOVES_PART, &note, err);
    if (status != WC_OK)
        return status == WC_MISSING ? WC_OK : status;

    struct moving self = moving_at(home, err);
    struct wc_buf scratch = {0};
    const char *text = wc_buf_text(&note.cursor);
    for (struct wc_bytes lines = wc_bytes_of(strchrnul(text, '\n') + (strchr(text, '\n') != NULL));
         lines.len > 0 && self.plan.status == WC_OK;) {
        struct wf_datum row[MOVE_WIDTH];
        self.plan.status = copy_text_take_row(&lines, row, MOVE_WIDTH, &scratch, err);
        for (size_t i = 0; i < MOVE_WIDTH && self.plan.status == WC_OK; i++)
            string_list_add(&self.moves, plan_text(&self.plan, "%.*s", (int)row[i].bytes.len,
                                                   (const char *)row[i].bytes.ptr));
    }
    if (has_prefix(text, LEAVING))
        leave(&self);
    arrive(&self);
    wc_buf_free(&scratch);
    wc_buf_free(&note.cursor);
    return conclude(&self);
}

static void
add_move(struct moving *self, const struct table_def *table, struct place to)
{
    struct plan *plan = &self->plan;
    string_list_add(&self->moves, table->schema);
    string_list_add(&self->moves, table->name);
    string_list_add(&self->moves, to.schema);
    string_list_add(&self->moves, plan_keep(plan, db_table_for(plan->db, to.schema, to.name)));
}

static void
find_moves(struct moving *self, const struct rules *rules, const struct table_names *tables)
{
    struct plan *plan = &self->plan;
    struct lookup leaving = {0};
    for (size_t i = 0; i < tables->tables.count; i++) {
        const char *schema = tables->schemas.items[i], *name = tables->tables.items[i];
        struct place from = db_place_under(plan->db, rules->former, schema, name);
        struct place to = db_place_for(plan->db, schema, name);
        const struct table_def *table = same(from.schema, to.schema) && same(from.name, to.name)
                                            ? NULL
                                            : target_table(plan, from.schema, from.name);
        if (!table || lookup_get_name(&leaving, table->schema, table->name))
            continue;
        *lookup_at_name(&leaving, table->schema, table->name) = self;
        add_move(self, table, to);
    }
    struct lookup arriving = {0};
    for (size_t at = 0; at < self->moves.count; at += MOVE_WIDTH) {
        char *const *move = self->moves.items + at;
        const struct place from = {move[FROM_SCHEMA], move[FROM_NAME]};
        const struct place to = {move[TO_SCHEMA], move[TO_NAME]};
        const struct table_def *holder = target_table(plan, to.schema, to.name);
        void **rival = lookup_at_name(&arriving, to.schema, to.name);
        if (*rival || (holder && !lookup_get_name(&leaving, holder->schema, holder->name) &&
                       !places_equal(plan->dialect, from, to)))
            plan_refuse(plan,
                        "the target's table %s is to become %s, and another has that name; choose "
                        "another, or move that table away",
                        plan_table(plan, from.schema, from.name),
                        plan_table(plan, to.schema, to.name));
        *rival = self;
    }
    lookup_release(&leaving, false);
    lookup_release(&arriving, false);
}

void
moves_add_table(struct table_names *names, const struct table_def *def)
{
    if (!def)
        return;
    table_names_add(names, def->schema, def->name);
    for (size_t i = 0; i < def->ancestor_count; i++)
        table_names_add(names, def->ancestors[i].schema, def->ancestors[i].name);
}

enum wc_status
moves_make(const struct settings *settings, struct rule_home home, const struct table_names *tables,
           struct wc_error *err)
{
    struct moving self = moving_at(home, err);
    find_moves(&self, settings->rules, tables);
    if (self.moves.count == 0)
        return conclude(&self);
    /* The rows are still under the former rules of the other kinds. */
    rules_take_renames(settings->rules->former, settings->rules);
    char *text = rules_to_text(settings->rules->former);
    note_stage(&self, LEAVING, plan_text(&self.plan, "%s\n%s", home.source_id, text));
    free(text);
    leave(&self);
    arrive(&self);
    /* The former rules are no longer those that are stored, so only a new process can try again. */
    if (self.plan.status == WC_RETRY) {
        self.plan.status = err->status = WC_FAILED;
        wc_remedy(err, "run the same command again");
    }
    return conclude(&self);
}
