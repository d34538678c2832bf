#include "cascade_plan.h"

#include <stdlib.h>
#include <strings.h>

#include "base/caseless.h"
#include "engine/destination.h"
#include "engine/rules/cascade.h"
#include "format/format.h"
#include "model/rules/rules.h"
#include "postgres/pg.h"
#include "remedies.h"

#define OR_AGREE "or give --ignore-cascades to go on without those changes"

/* The ways in which a key can be reached, as bits. */
enum { BY_DELETE = 1, PAST_GAP = 2 };

struct planner {
    struct upstream *upstream;
    const struct foreign_keys *keys;
    const char *root;
    bool deletes;
    uint8_t *seen; /* for each key, a bit for each of those ways */
    struct cascade_plan *plan;
};

bool
cascades_are_omitted(const struct upstream *upstream)
{
    return strcasecmp(upstream_variable(upstream, "innodb_native_foreign_keys"), "OFF") != 0;
}

static bool
is_captured(const struct upstream *upstream, const char *table)
{
    return !is_elsewhere(table) && upstream_captures(upstream, upstream->database, table);
}

/* Takes over text. */
static void
note_obstacle(struct cascade_plan *plan, char *text)
{
    if (plan->obstacle)
        free(text);
    else
        plan->obstacle = text;
}

static void
note_reached(struct planner *planner, const struct foreign_key *key, const char *gap)
{
    struct cascade_plan *plan = planner->plan;
    if (is_elsewhere(planner->root))
        note_obstacle(plan, wc_format("foreign key %s changes rows of %s after changes of %sin "
                                      "another database, which walcap does not read; make it "
                                      "RESTRICT, " OR_AGREE,
                                      key->name, key->table, planner->root));
    else if (gap)
        note_obstacle(plan, wc_format("foreign key %s changes rows of %s by way of table %s, which "
                                      "is left out, so walcap cannot tell which; select that "
                                      "table too and " COPY_REMEDY ", " OR_AGREE,
                                      key->name, key->table, gap));
    else if (!key_named(&plan->keys, key->table, key->name))
        foreign_keys_add(&plan->keys, key);
    plan->returns |= strcmp(key->table, planner->root) == 0;
}

/*
 * changed are the columns of an update, or NULL for any. gap is a table on the way that is left
 * out. Returns whether a captured table is reached.
 */
static bool
visit(struct planner *planner, const char *table, bool deletes, const struct string_list *changed,
      const char *gap)
{
    bool reaches = false;
    uint8_t way = (uint8_t)(1 << ((deletes ? BY_DELETE : 0) | (gap ? PAST_GAP : 0)));
    for (size_t i = 0; i < planner->keys->count; i++) {
        const struct foreign_key *key = &planner->keys->at[i];
        enum key_action action = deletes ? key->on_delete : key->on_update;
        /* InnoDB refuses an update that would come back to its table. */
        if (action == ACTION_NONE || strcmp(key->parent, table) != 0 || planner->seen[i] & way ||
            (changed && !foreign_key_refers_to(key, changed)) ||
            (!planner->deletes && strcmp(key->table, planner->root) == 0))
            continue;
        planner->seen[i] |= way;
        bool is_wanted = is_captured(planner->upstream, key->table);
        bool removes = deletes && action == ACTION_CASCADE;
        if (is_wanted)
            note_reached(planner, key, gap);
        is_wanted |= visit(planner, key->table, removes, removes ? NULL : &key->columns,
                           gap || is_wanted ? gap : key->table);
        for (size_t k = 0; is_wanted && k < key->parent_columns.count; k++)
            if (strcmp(table, planner->root) == 0 &&
                !string_list_has(&planner->plan->columns, key->parent_columns.items[k]))
                string_list_add(&planner->plan->columns, key->parent_columns.items[k]);
        reaches |= is_wanted;
    }
    return reaches;
}

enum { SHOWN_TABLE, SHOWN_COLUMN, SHOWN_COLLATION, SHOWN_EXPRESSION, SHOWN_WIDTH };

static const char *
find_collation(const struct string_list *shown, const char *table, const char *column)
{
    for (size_t at = 0; at < shown->count; at += SHOWN_WIDTH)
        if (strcmp(shown->items[at + SHOWN_TABLE], table) == 0 &&
            caseless_equal(shown->items[at + SHOWN_COLUMN], column))
            return shown->items[at + SHOWN_COLLATION];
    return NULL;
}

/* walcap carries a generated column as a plain one, and cannot compute it anew. */
static void
check_generated(struct planner *planner, const struct foreign_key *key, const char *column,
                const struct string_list *shown)
{
    bool updates = planner->deletes ? key->on_delete == ACTION_SET_NULL : key->on_update;
    struct wc_buf quoted = {0};
    dialect_put_name(db_dialect(planner->upstream->db), column, &quoted);
    for (size_t at = 0; updates && at < shown->count; at += SHOWN_WIDTH)
        if (strcmp(shown->items[at + SHOWN_TABLE], key->table) == 0 &&
            strcasestr(shown->items[at + SHOWN_EXPRESSION], wc_buf_text(&quoted)))
            note_obstacle(planner->plan,
                          wc_format("foreign key %s changes the generated column %s of %s, which "
                                    "walcap cannot compute; make the key RESTRICT, " OR_AGREE,
                                    key->name, shown->items[at + SHOWN_COLUMN], key->table));
    wc_buf_free(&quoted);
}

/*
 * Both sides of a key have one collation, which stays while the key does. Where both have lost
 * their names since, the database's is the likeliest.
 */
static enum wc_status
describe_columns(struct planner *planner, struct foreign_key *key, struct wc_error *err)
{
#define COLUMNS_SQL(table)                                                                         \
    "SELECT table_name, column_name, IF(data_type IN ('char', 'varchar'), collation_name, ''), "   \
    "generation_expression FROM information_schema.columns WHERE table_schema = $1 AND "           \
    "table_name = " table " UNION ALL "
    struct upstream *upstream = planner->upstream;
    struct string_list shown = {0};
    enum wc_status status = upstream_list(
        upstream->db, COLUMNS_SQL("$2") COLUMNS_SQL("$3") "SELECT '', '', @@collation_database, ''",
        PG_PARAMS(upstream->database, key->table, key->parent), SHOWN_WIDTH, &shown, err);
    for (size_t i = 0; i < key->columns.count && status == WC_OK; i++) {
        const char *name = find_collation(&shown, key->table, key->columns.items[i]);
        name = name ? name : find_collation(&shown, key->parent, key->parent_columns.items[i]);
        name = name ? name : find_collation(&shown, "", "");
        struct collation collation = collation_named(name);
        string_list_add(&key->collations, collation.is_binary && !collation.pads ? "" : name);
        check_generated(planner, key, key->columns.items[i], &shown);
    }
    string_list_free(&shown);
    return status;
}

static int
compare_names(const void *a, const void *b)
{
    return strcmp(((const struct foreign_key *)a)->name, ((const struct foreign_key *)b)->name);
}

/* A key that is known only by its name may refer to any table. */
static void
check_unknown(struct planner *planner)
{
    const struct foreign_keys *keys = planner->keys;
    for (size_t i = 0; i < keys->count; i++) {
        const struct foreign_key *key = &keys->at[i];
        bool matters = !key->parent[0] && is_captured(planner->upstream, key->table);
        for (size_t k = 0; !key->parent[0] && k < keys->count; k++)
            matters |= strcmp(keys->at[k].parent, key->table) == 0 &&
                       (keys->at[k].on_delete || keys->at[k].on_update);
        planner->plan->is_unsure |= matters;
        if (matters)
            note_obstacle(planner->plan,
                          wc_format("constraint %s of %s was dropped before walcap could see "
                                    "whether it cascades; " COPY_REMEDY
                                    ", or if it did not, give --ignore-cascades",
                                    key->name, key->table));
    }
}

enum wc_status
cascade_plan_make(struct upstream *upstream, const struct foreign_keys *keys, const char *table,
                  bool deletes, bool can_say, struct cascade_plan *out, struct wc_error *err)
{
    struct planner planner = {upstream, keys, table, deletes, wc_alloc(keys->count + 1), out};
    *out = (struct cascade_plan){0};
    visit(&planner, table, deletes, NULL, NULL);
    free(planner.seen);
    if (!cascades_are_omitted(upstream)) {
        cascade_plan_release(out);
        *out = (struct cascade_plan){.returns = out->returns};
        return WC_OK;
    }
    if (!can_say && out->keys.count > 0) {
        note_obstacle(out, wc_format("the binlog lacks the rows of %s that foreign key %s deletes "
                                     "or updates, and this format has no event for them; use "
                                     "--format json or a SQL --target, " OR_AGREE,
                                     out->keys.at->table, out->keys.at->name));
        foreign_keys_free(&out->keys);
    }
    if (!is_elsewhere(table))
        check_unknown(&planner);
    /* InnoDB follows a table's keys in this order. */
    if (out->keys.count > 1)
        qsort(out->keys.at, out->keys.count, sizeof *out->keys.at, compare_names);
    for (size_t i = 0; i < out->keys.count; i++)
        WC_TRY(describe_columns(&planner, &out->keys.at[i], err));
    for (size_t i = 0; i < out->keys.count && upstream->settings->rules->count > 0; i++)
        note_obstacle(out, cascade_find_obstacle(upstream->settings, upstream->database, &out->keys,
                                                 &out->keys.at[i]));
    return WC_OK;
}

void
cascade_plan_release(struct cascade_plan *plan)
{
    foreign_keys_free(&plan->keys);
    string_list_free(&plan->columns);
    free(plan->obstacle);
}

static bool
can_say_cascades(const struct settings *settings)
{
    struct format_choice choice;
    struct wc_error err;
    return settings->destination->is_database || format_choose(settings, &choice, &err) != WC_OK ||
           choice.format->says_cascades;
}

enum wc_status
cascade_plans_check(struct upstream *upstream, struct checklist *list, struct wc_error *err)
{
    const struct settings *settings = upstream->settings;
    struct foreign_keys keys = {0};
    struct string_list parents = {0}, said = {0};
    if (!cascades_are_omitted(upstream))
        return WC_OK;
    /* A copy is right by itself. */
    bool is_agreed = settings->mysql.ignore_cascades || settings->command->only_copies;
    bool can_say = can_say_cascades(settings);
    enum wc_status status = key_history_present(upstream, &keys, err);
    for (size_t i = 0; i < keys.count; i++)
        if (!string_list_has(&parents, keys.at[i].parent))
            string_list_add(&parents, keys.at[i].parent);
    for (size_t i = 0; i < 2 * parents.count && status == WC_OK; i++) {
        struct cascade_plan plan;
        status = cascade_plan_make(upstream, &keys, parents.items[i / 2], i % 2 == 0, can_say,
                                   &plan, err);
        if (plan.obstacle && !string_list_has(&said, plan.obstacle)) {
            string_list_add(&said, plan.obstacle);
            checklist_add(list, "foreign keys", is_agreed ? CHECK_WARNING : CHECK_FAILED, "%s",
                          plan.obstacle);
        }
        cascade_plan_release(&plan);
    }
    foreign_keys_free(&keys);
    string_list_free(&parents);
    string_list_free(&said);
    return status;
}
