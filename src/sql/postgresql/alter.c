/* ALTER TABLE for PostgreSQL and CockroachDB, where a column may belong to a table's parent. */
#include "ddl.h"
#include "sql/names.h"

/* The table and those above it, the topmost first, with what each has of one column. */
static const char ABOVE_SQL[] =
    "WITH RECURSIVE up(oid, depth) AS (SELECT $1::oid, 0"
    "  UNION ALL SELECT inhparent, depth + 1 FROM up JOIN pg_inherits ON inhrelid = up.oid)"
    " SELECT nspname, relname, relkind, attname IS NOT NULL, attnotnull, c.oid,"
    "  (SELECT conname FROM pg_constraint WHERE conrelid = c.oid AND contype = 'p')"
    " FROM up JOIN pg_class c ON c.oid = up.oid JOIN pg_namespace n ON n.oid = relnamespace"
    " LEFT JOIN pg_attribute ON attrelid = c.oid AND attname = $2 ORDER BY depth DESC";

enum {
    ABOVE_SCHEMA,
    ABOVE_NAME,
    ABOVE_KIND,
    ABOVE_HAS_COLUMN,
    ABOVE_NOT_NULL,
    ABOVE_OID,
    ABOVE_PRIMARY,
    ABOVE_WIDTH
};

/* Whether the target can be asked about inheritance, and what else only such a catalog has. */
static bool
asks_catalog(const struct plan *plan)
{
    return plan->db && plan->dialect->has_inheritance;
}

static const char *
oid_of(struct plan *plan, const struct table_def *target)
{
    return plan_text(plan, "%u", target->oid);
}

static struct answer
tables_above(struct plan *plan, const struct table_def *target, const char *column)
{
    if (!asks_catalog(plan))
        return (struct answer){0};
    return ask_target(plan, ABOVE_WIDTH, ABOVE_SQL, PG_PARAMS(oid_of(plan, target), column));
}

static const char *
quoted_row(struct plan *plan, const char *const *row)
{
    return plan_table(plan, row[ABOVE_SCHEMA], row[ABOVE_NAME]);
}

const char *
postgresql_root(struct plan *plan, const struct table_def *target)
{
    struct answer above = tables_above(plan, target, "");
    return above.count > 0 && *above.rows[0][ABOVE_KIND] == 'p'
               ? quoted_row(plan, above.rows[0])
               : plan_table(plan, target->schema, target->name);
}

/* The topmost table that has the column, whose change reaches all below it. */
static const char *
owner_of(struct plan *plan, const struct alteration *alteration, const struct column_def *column)
{
    struct answer above = tables_above(plan, alteration->target, column->name);
    for (size_t i = 0; i < above.count && !alteration->is_detached; i++)
        if (is_true(above.rows[i][ABOVE_HAS_COLUMN]))
            return quoted_row(plan, above.rows[i]);
    return alteration->table;
}

/* Drops the foreign keys that refer to a table. A partition's copy goes with its parent's. */
static void
drop_referrers(struct plan *plan, const char *oid, const char *condition, const char *value)
{
    static const char sql[] =
        "SELECT nspname, relname, conname FROM pg_constraint k JOIN pg_class c"
        " ON c.oid = conrelid JOIN pg_namespace n ON n.oid = relnamespace WHERE contype = 'f'"
        " AND confrelid = $1::oid AND coalesce(to_jsonb(k) ->> 'conparentid', '0') = '0' AND %s";
    struct answer keys =
        ask_target(plan, 3, plan_text(plan, sql, condition), PG_PARAMS(oid, value));
    for (size_t i = 0; i < keys.count; i++)
        plan_add(plan, "ALTER TABLE %s DROP CONSTRAINT %s",
                 plan_table(plan, keys.rows[i][0], keys.rows[i][1]),
                 plan_name(plan, keys.rows[i][2]));
}

/* Views are not followed, and one may be the target's own, so only the user drops them. */
static void
drop_views(struct plan *plan, const char *table, const char *column)
{
    static const char sql[] =
        "WITH RECURSIVE down(oid) AS (SELECT $1::regclass::oid UNION SELECT inhrelid FROM down"
        " JOIN pg_inherits ON inhparent = down.oid WHERE $2 <> '')"
        " SELECT DISTINCT nspname, relname, relkind = 'm' FROM down JOIN pg_depend"
        " ON refobjid = down.oid AND refclassid = 'pg_class'::regclass"
        " AND classid = 'pg_rewrite'::regclass JOIN pg_rewrite r ON r.oid = objid JOIN pg_class c"
        " ON c.oid = ev_class JOIN pg_namespace n ON n.oid = relnamespace LEFT JOIN pg_attribute"
        " ON attrelid = refobjid AND attnum = refobjsubid WHERE relkind IN ('v', 'm')"
        " AND c.oid <> down.oid AND $2 IN ('', attname) ORDER BY 1, 2";
    if (!asks_catalog(plan))
        return;
    struct answer views = ask_target(plan, 3, sql, PG_PARAMS(table, column));
    for (size_t i = 0; i < views.count; i++) {
        const char *view = plan_table(plan, views.rows[i][0], views.rows[i][1]);
        plan_add(plan, "DROP %sVIEW IF EXISTS %s CASCADE",
                 is_true(views.rows[i][2]) ? "MATERIALIZED " : "", view);
        plan->manual_reason = plan_text(
            plan, "the target's view %s is in the way of a change, and walcap drops no view", view);
    }
}

bool
postgresql_disinherit(struct plan *plan, const struct table_def *target, uint32_t source_oid)
{
    static const char links_sql[] =
        "SELECT inhrelid::regclass, inhparent::regclass, inhrelid = $1::oid FROM pg_inherits"
        " JOIN pg_class p ON p.oid = inhparent WHERE relkind = 'r'"
        " AND $1::oid IN (inhrelid, inhparent)";
    static const char is_free_sql[] =
        "SELECT 1 FROM pg_class WHERE oid = $1::oid AND oid NOT IN (SELECT %s FROM pg_inherits)";
    if (!asks_catalog(plan))
        return false;
    struct answer links = ask_target(plan, 3, links_sql, PG_PARAMS(oid_of(plan, target)));
    bool leaves_parent = false;
    for (size_t i = 0; i < links.count; i++) {
        bool is_child = is_true(links.rows[i][2]);
        const char *is_free = plan_text(plan, is_free_sql, is_child ? "inhrelid" : "inhparent");
        if (source_oid
                ? ask_source(plan, is_free, PG_PARAMS(plan_text(plan, "%u", source_oid))).count == 0
                : is_child)
            continue;
        plan_add(plan, "ALTER TABLE %s NO INHERIT %s", links.rows[i][0], links.rows[i][1]);
        leaves_parent |= is_child;
    }
    return leaves_parent;
}

void
postgresql_drop_referrers(struct plan *plan, const struct table_def *target)
{
    static const char sql[] =
        "SELECT 1 FROM pg_constraint WHERE contype = 'f' AND confrelid = $1::oid";
    postgresql_disinherit(plan, target, 0);
    drop_views(plan, plan_table(plan, target->schema, target->name), "");
    drop_referrers(plan, oid_of(plan, target), "conrelid <> confrelid", NULL);
    /* The keys that refer to its parent hold on to a partition until it is detached. */
    if (asks_catalog(plan) && target->parent_name &&
        ask_target(plan, 1, sql, PG_PARAMS(oid_of(plan, target))).count > 0)
        plan_add(plan, "ALTER TABLE %s DETACH PARTITION %s",
                 plan_table(plan, target->parent_schema, target->parent_name),
                 plan_table(plan, target->schema, target->name));
}

static void
drop_primary(struct plan *plan, const struct alteration *alteration)
{
    struct answer above = tables_above(plan, alteration->target, "");
    for (size_t i = 0; i < above.count; i++) {
        const char *const *row = above.rows[i];
        if (!*row[ABOVE_PRIMARY] ||
            (i + 1 < above.count && (*row[ABOVE_KIND] != 'p' || alteration->is_detached)))
            continue;
        drop_referrers(plan, row[ABOVE_OID],
                       "conindid = (SELECT indexrelid FROM pg_index WHERE indrelid = $1::oid AND "
                       "indisprimary)",
                       NULL);
        plan_add(plan, "ALTER TABLE %s DROP CONSTRAINT %s", quoted_row(plan, row),
                 plan_name(plan, row[ABOVE_PRIMARY]));
        return;
    }
    /* A renamed table's key keeps its name, which only the target can look up. */
    plan_add(
        plan, "DO %s",
        plan_string(plan, plan_text(plan,
                                    "DECLARE k record; BEGIN FOR k IN SELECT conrelid::regclass AS "
                                    "t, conname FROM pg_constraint WHERE contype = 'p'"
                                    " AND conrelid = %s::regclass LOOP EXECUTE format('ALTER TABLE "
                                    "%%s DROP CONSTRAINT %%I', k.t, k.conname); END LOOP; END",
                                    plan_string(plan, alteration->table))));
}

/* A child of plain inheritance may keep what its parent drops, so each table drops its own. */
static void
drop_column(struct plan *plan, const struct alteration *alteration, const struct step *step)
{
    const char *name = plan_name(plan, step->target->name);
    struct answer above = tables_above(plan, alteration->target, step->target->name);
    drop_views(plan, owner_of(plan, alteration, step->target), step->target->name);
    if (above.count == 0)
        plan_add(plan, "ALTER TABLE %s DROP COLUMN %s", alteration->table, name);
    for (size_t i = alteration->is_detached && above.count > 0 ? above.count - 1 : 0;
         i < above.count; i++) {
        const char *const *row = above.rows[i];
        if (!is_true(row[ABOVE_HAS_COLUMN]))
            continue;
        drop_referrers(plan, row[ABOVE_OID],
                       "(SELECT attnum FROM pg_attribute WHERE attrelid = $1::oid AND attname = "
                       "$2) = ANY (confkey)",
                       step->target->name);
        plan_add(plan, "ALTER TABLE %s%s DROP COLUMN %s", *row[ABOVE_KIND] == 'p' ? "" : "ONLY ",
                 quoted_row(plan, row), name);
        if (*row[ABOVE_KIND] == 'p')
            return;
    }
}

/* Changes are reported by partition, so a parent takes NOT NULL once the last of them has it. */
static void
pass_not_null_up(struct plan *plan, const struct alteration *alteration, const struct step *step)
{
    static const char sql[] =
        "SELECT 1 FROM pg_attribute leaf JOIN pg_attribute up USING (attname)"
        " WHERE leaf.attrelid = $1::oid AND leaf.attnum = $2::int2 AND up.attrelid = $3::oid"
        " AND up.attnotnull";
    /* ALTER TABLE ONLY would check the same, but version 18 refuses it. */
    static const char block[] =
        "BEGIN IF NOT EXISTS (WITH RECURSIVE down(id) AS (SELECT %s::regclass::oid"
        "  UNION SELECT inhrelid FROM down JOIN pg_inherits ON inhparent = id)"
        " SELECT FROM down JOIN pg_class c ON c.oid = id JOIN pg_attribute ON attrelid = id"
        " WHERE relkind <> 'p' AND attname = %s AND NOT attnotnull)"
        " THEN ALTER TABLE %s ALTER COLUMN %s SET NOT NULL; END IF; END";
    const struct table_def *table = alteration->change->after;
    const char *column = step->after->name;
    for (size_t i = 0; asks_catalog(plan) && i < table->ancestor_count; i++) {
        const struct ancestor *up = &table->ancestors[i];
        const char *parent = quoted_ancestor(plan, up);
        if (ask_source(plan, sql,
                       PG_PARAMS(oid_of(plan, table), plan_text(plan, "%u", step->after->number),
                                 plan_text(plan, "%u", up->oid)))
                .count > 0)
            plan_add_to(plan, &plan->tidying, "DO %s",
                        plan_string(plan, plan_text(plan, block, plan_string(plan, parent),
                                                    plan_string(plan, column), parent,
                                                    plan_name(plan, column))));
    }
}

static void
change_null(struct plan *plan, const struct alteration *alteration, const struct step *step)
{
    const char *name = plan_name(plan, step->target->name);
    struct answer above = tables_above(plan, alteration->target, step->target->name);
    for (size_t i = 0; !step->after->not_null && !alteration->is_detached && i + 1 < above.count;
         i++)
        if (is_true(above.rows[i][ABOVE_NOT_NULL]) && *above.rows[i][ABOVE_KIND] == 'p')
            plan_add(plan, "ALTER TABLE %s ALTER COLUMN %s DROP NOT NULL",
                     quoted_row(plan, above.rows[i]), name);
    plan_add(plan, "ALTER TABLE %s ALTER COLUMN %s %s NOT NULL", alteration->table, name,
             step->after->not_null ? "SET" : "DROP");
    if (step->after->not_null)
        pass_not_null_up(plan, alteration, step);
}

/* One that folds a column's text fits no other type. The next cascade makes it again. */
static void
drop_cascade_indexes(struct plan *plan, const struct table_def *target,
                     const struct column_def *column)
{
    static const char sql[] =
        "SELECT DISTINCT relname FROM pg_depend JOIN pg_class i ON i.oid = objid JOIN pg_index ON "
        "indexrelid = objid"
        " WHERE classid = 'pg_class'::regclass AND refclassid = classid AND refobjid = $1::oid"
        " AND refobjsubid = $2::int AND indexprs IS NOT NULL AND relname ~ '^" CASCADE_INDEX_PREFIX
        "'";
    struct answer indexes = ask_target(
        plan, 1, sql, PG_PARAMS(oid_of(plan, target), plan_text(plan, "%u", column->number)));
    for (size_t i = 0; i < indexes.count; i++)
        plan_add(plan, "DROP INDEX %s", plan_table(plan, target->schema, indexes.rows[i][0]));
}

static void
retype(struct plan *plan, const struct alteration *alteration, const struct step *step,
       const struct alter_style *style)
{
    static const char sql[] =
        "SELECT 1 FROM pg_attrdef WHERE adrelid = $1::oid AND adnum = $2::int2";
    const char *name = plan_name(plan, step->target->name);
    const char *alter = plan_text(plan, "ALTER TABLE %s ALTER COLUMN %s",
                                  owner_of(plan, alteration, step->target), name);
    drop_views(plan, owner_of(plan, alteration, step->target), step->target->name);
    if (!style->needs_using(step) || (step->target->generated && plan->db)) {
        plan_add(plan, "%s TYPE %s", alter, step->type);
        return;
    }
    if (asks_catalog(plan))
        drop_cascade_indexes(plan, alteration->target, step->target);
    /* USING does not reach the default. */
    if (ask_target(plan, 1, sql,
                   PG_PARAMS(oid_of(plan, alteration->target),
                             plan_text(plan, "%u", step->target->number)))
            .count > 0) {
        plan_add(plan, "%s DROP DEFAULT", alter);
        if (!brings_the_rest(plan))
            plan_add_to(plan, &plan->notes,
                        "column %s of %s lost its default on the target with its old type", name,
                        alteration->table);
    }
    /* A cast to a length would cut what an assignment refuses. */
    bool has_length = step->after->family == FAMILY_VARCHAR || step->after->family == FAMILY_CHAR;
    plan_add(plan, "%s TYPE %s USING %s::text%s%s", alter, step->type, name,
             has_length ? "" : "::", has_length ? "" : step->type);
}

static void
stop_generating(struct plan *plan, const struct alteration *alteration, const struct step *step,
                const char *word)
{
    const char *name = plan_name(plan, step->target->name);
    plan_add(plan, "ALTER TABLE %s ALTER COLUMN %s DROP %s",
             owner_of(plan, alteration, step->target), name, word);
    if (step->after->generated && !brings_the_rest(plan))
        plan_add_to(plan, &plan->notes,
                    "the source computes column %s of %s in another way now, so the target takes "
                    "its values and no longer computes them",
                    name, alteration->table);
}

static void
add_column(struct plan *plan, const struct alteration *alteration, const struct step *step)
{
    const char *table =
        alteration->is_detached ? alteration->table : postgresql_root(plan, alteration->target);
    plan_add(plan, "ALTER TABLE %s ADD COLUMN %s", table, added_column(plan, step));
    if (fill_is_momentary(step))
        plan_add(plan, "ALTER TABLE %s ALTER COLUMN %s DROP DEFAULT", table,
                 plan_name(plan, step->after->name));
}

/* By way of other names where one is taken, as in a swap. */
static void
rename_columns(struct plan *plan, const struct alteration *alteration)
{
    const char **later = plan_keep(plan, wc_alloc(alteration->count * sizeof *later));
    for (size_t i = 0; i < alteration->count; i++) {
        const struct step *step = &alteration->steps[i];
        if (!step->target || !step->renames)
            continue;
        const char *rename = plan_text(plan, "ALTER TABLE %s RENAME COLUMN",
                                       owner_of(plan, alteration, step->target));
        const char *name = plan_name(plan, step->after->name);
        if (takes_name_of_other(alteration, step)) {
            later[i] = plan_text(plan, "%s walcap_%zu TO %s", rename, i, name);
            name = plan_text(plan, "walcap_%zu", i);
        }
        plan_add(plan, "%s %s TO %s", rename, plan_name(plan, step->target->name), name);
    }
    for (size_t i = 0; i < alteration->count; i++)
        if (later[i])
            plan_add(plan, "%s", later[i]);
}

/* The tables that the same ALTER TABLE rewrote on the source. Each with rows has its own reload. */
static const char FAMILY_SQL[] =
    "WITH RECURSIVE down(oid) AS (SELECT $1::regclass::oid"
    "  UNION SELECT inhrelid FROM down JOIN pg_inherits ON inhparent = down.oid)"
    " SELECT nspname, relname, c.oid, current_setting('session_replication_role') = 'replica'"
    " FROM down JOIN pg_class c ON c.oid = down.oid JOIN pg_namespace n ON n.oid = relnamespace"
    " WHERE relkind = 'r' AND relpersistence = 'p' OR c.oid = $2::oid";

static bool
is_followed(struct plan *plan, const struct table_def *source, const char *oid)
{
    struct answer above = ask_target(plan, ABOVE_WIDTH, ABOVE_SQL, PG_PARAMS(oid, ""));
    struct ancestor *names = plan_keep(plan, wc_alloc(above.count * sizeof *names));
    for (size_t i = 0; i < above.count; i++) {
        struct place place = {above.rows[i][ABOVE_SCHEMA], above.rows[i][ABOVE_NAME]};
        db_find_origin(plan->db, source->schema, &place);
        names[i].schema = plan_keep(plan, wc_strdup(place.schema));
        names[i].name = plan_keep(plan, wc_strdup(place.name));
    }
    return above.count > 0 && is_selected(plan, names, above.count);
}

/* Only a replica's DELETE sets off no cascade, and TRUNCATE refuses where one could follow. */
static void
plan_emptying(struct plan *plan, const struct alteration *alteration, const char *top)
{
    const char *oid = oid_of(plan, alteration->target);
    struct answer family =
        ask_target(plan, 4, FAMILY_SQL, PG_PARAMS(top ? top : alteration->table, oid));
    for (size_t i = 0; i < family.count; i++) {
        const char *const *row = family.rows[i];
        bool is_own = same(row[2], oid);
        if (is_own || (top && is_followed(plan, alteration->change->before, row[2])))
            plan_add_to(plan, &plan->emptying, "%s ONLY %s",
                        is_true(row[3]) && plan->runs ? "DELETE FROM" : "TRUNCATE",
                        quoted_row(plan, row));
    }
}

/* The table whose family must convert its rows; NULL if no other table must. */
static const char *
reach_of(struct plan *plan, const struct alteration *alteration)
{
    for (size_t i = 0; i < alteration->count && !alteration->is_detached; i++) {
        const struct step *step = &alteration->steps[i];
        if (step->type && step->target)
            return owner_of(plan, alteration, step->target);
        if (step->type && step->after->not_null && !step->fill)
            return postgresql_root(plan, alteration->target);
    }
    return NULL;
}

static void
alter_column(struct plan *plan, const struct alteration *alteration, const struct step *step,
             const struct alter_style *style)
{
    static const char sql[] =
        "SELECT 1 FROM pg_attribute a WHERE attrelid = $1::oid AND attname = $2"
        " AND to_jsonb(a) ->> 'attidentity' <> ''";
    /* The source can only have done this to a column that was no identity any more. */
    bool is_integer = step->after->family >= FAMILY_INT2 && step->after->family <= FAMILY_INT8;
    if (asks_catalog(plan) &&
        ((step->type && !is_integer) || (step->changes_null && !step->after->not_null)) &&
        ask_target(plan, 1, sql, PG_PARAMS(oid_of(plan, alteration->target), step->target->name))
                .count > 0)
        plan_add(plan, "ALTER TABLE %s ALTER COLUMN %s DROP IDENTITY",
                 owner_of(plan, alteration, step->target), plan_name(plan, step->target->name));
    if (step->type)
        retype(plan, alteration, step, style);
    if (step->changes_null)
        change_null(plan, alteration, step);
}

void
postgresql_alter_columns(struct plan *plan, const struct alteration *alteration,
                         const struct alter_style *style)
{
    for (size_t i = 0; i < alteration->count; i++)
        if (alteration->steps[i].stops_generating)
            stop_generating(plan, alteration, &alteration->steps[i], style->generation_word);
    for (size_t i = 0; i < alteration->count; i++) {
        const struct step *step = &alteration->steps[i];
        if (step->target && step->after)
            alter_column(plan, alteration, step, style);
        else if (step->target)
            drop_column(plan, alteration, step);
    }
    rename_columns(plan, alteration);
    for (size_t i = 0; i < alteration->count; i++)
        if (!alteration->steps[i].target)
            add_column(plan, alteration, &alteration->steps[i]);
}

static bool
needs_using(const struct step *step)
{
    return !conversion_is_implicit(step->target, step->after);
}

void
postgresql_alter(struct plan *plan, const struct alteration *alteration)
{
    size_t planned = plan->statements.count;
    if (alteration->drops_primary)
        drop_primary(plan, alteration);
    postgresql_alter_columns(plan, alteration, &(struct alter_style){"EXPRESSION", needs_using});
    if (alteration->new_primary)
        plan_add(plan, "ALTER TABLE %s ADD %s", alteration->table, alteration->new_primary);

    if (!(alteration->change->flags & CHANGE_RELOAD) || !asks_catalog(plan))
        return;
    if (plan->statements.count > planned)
        plan_emptying(plan, alteration, reach_of(plan, alteration));
    /*
     * A crash would take an unlogged table's rows, and leave their position. One that refers to
     * another such table cannot be logged, and so is not on the source either.
     */
    if (target_has_row(
            plan, "pg_class",
            plan_text(
                plan,
                "oid = %1$u AND relpersistence = 'u' AND NOT EXISTS (SELECT FROM pg_constraint k"
                " JOIN pg_class p ON p.oid = confrelid WHERE conrelid = %1$u AND p.oid <> %1$u AND "
                "p.relpersistence = 'u')",
                alteration->target->oid)))
        plan_add(plan, "ALTER TABLE %s SET LOGGED", alteration->table);
}

bool
postgresql_expression_differs(struct plan *plan, const struct alteration *alteration,
                              const struct step *step)
{
    static const char sql[] = "SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef WHERE adrelid = "
                              "$1::oid AND adnum = $2::int2";
    struct answer theirs =
        ask_source(plan, sql,
                   PG_PARAMS(plan_text(plan, "%u", alteration->change->after->oid),
                             plan_text(plan, "%u", step->after->number)));
    struct answer ours = ask_target(plan, 1, sql,
                                    PG_PARAMS(plan_text(plan, "%u", alteration->target->oid),
                                              plan_text(plan, "%u", step->target->number)));
    return theirs.count == 0 || ours.count == 0 || !same(theirs.rows[0][0], ours.rows[0][0]);
}
