/* Gives a PostgreSQL target the source's enums, domains, composites, ranges and extensions. */
#include <stdlib.h>

#include "ddl.h"

enum { HAS_MULTIRANGES = 140000 };

/* A type as the target has it. */
struct found_type {
    const char *oid; /* NULL if it has none */
    char kind;
    const char *base;
    bool is_uncommitted;
    struct answer members; /* name and type */
};

static struct found_type
find_type(struct plan *plan, const struct type_def *type)
{
    static const char type_sql[] =
        "SELECT t.oid, typtype, format_type(coalesce(rngsubtype, nullif(typbasetype, 0)), -1),"
        " age(t.xmin) <= 0 FROM pg_type t JOIN pg_namespace n ON n.oid = typnamespace"
        " LEFT JOIN pg_range ON rngtypid = t.oid WHERE nspname = $1 AND typname = $2";
    static const char members_sql[] =
        "SELECT enumlabel::text, '', enumsortorder FROM pg_enum WHERE enumtypid = $1::oid"
        " UNION ALL SELECT attname, format_type(atttypid, atttypmod), attnum FROM pg_attribute"
        " JOIN pg_type t ON typrelid = attrelid WHERE t.oid = $1::oid AND attnum > 0"
        " AND NOT attisdropped ORDER BY 3";
    struct answer found = ask_target(plan, 4, type_sql, PG_PARAMS(type->schema, type->name));
    if (found.count == 0)
        return (struct found_type){0};
    const char *const *row = found.rows[0];
    struct answer members = ask_target(plan, 2, members_sql, PG_PARAMS(row[0]));
    return (struct found_type){row[0], *row[1], row[2], is_true(row[3]), members};
}

/*
 * Several tables may have one type, and each has its own event. Without a target to ask, the
 * statement must therefore pass over what an earlier one has done.
 */
static void
add_once(struct plan *plan, const char *statement)
{
    static const char block[] =
        "BEGIN %s; EXCEPTION WHEN duplicate_object OR duplicate_column OR undefined_object"
        " OR undefined_table OR undefined_column OR invalid_parameter_value"
        " OR invalid_schema_name OR dependent_objects_still_exist THEN NULL; END";
    if (!plan->db)
        statement = plan_text(plan, "DO %s", plan_string(plan, plan_text(plan, block, statement)));
    plan_add(plan, "%s", statement);
}

static const char *
oid_of(struct plan *plan, const struct type_def *type)
{
    return plan_text(plan, "%u", type->oid);
}

/*
 * A definition lacks collations and a range's options, and ALTER cannot add them later. attribute
 * is "" for the type itself. What the target lacks is passed over.
 */
static const char *
clauses_of(struct plan *plan, const struct type_def *type, const char *attribute)
{
    static const char source_sql[] =
        "WITH used(attribute, clause, id, base) AS (SELECT attname::text, ' COLLATE ',"
        " attcollation, atttypid FROM pg_attribute JOIN pg_type t ON typrelid = attrelid"
        " WHERE t.oid = $1::oid UNION ALL SELECT '', ' COLLATE ', typcollation, typbasetype"
        " FROM pg_type WHERE oid = $1::oid UNION ALL SELECT '', ', collation = ', rngcollation,"
        " rngsubtype FROM pg_range WHERE rngtypid = $1::oid), named(clause, space, name) AS ("
        " SELECT clause, collnamespace, collname FROM used JOIN pg_collation c ON c.oid = id"
        " JOIN pg_type b ON b.oid = base AND b.typcollation <> id WHERE attribute = $2"
        " UNION ALL SELECT ', subtype_opclass = ', opcnamespace, opcname FROM pg_range"
        " JOIN pg_opclass o ON o.oid = rngsubopc AND NOT opcdefault WHERE rngtypid = $1::oid"
        " UNION ALL SELECT ', subtype_diff = ', pronamespace, proname FROM pg_range"
        " JOIN pg_proc p ON p.oid = rngsubdiff WHERE rngtypid = $1::oid)"
        " SELECT clause, nspname, name FROM named JOIN pg_namespace n ON n.oid = space";
    static const char target_sql[] =
        "SELECT 1 FROM pg_namespace n WHERE nspname = $1 AND (n.oid, $2::name) IN ("
        "SELECT collnamespace, collname FROM pg_collation UNION ALL SELECT opcnamespace, opcname"
        " FROM pg_opclass UNION ALL SELECT pronamespace, proname FROM pg_proc)";
    const char *clauses = "";
    struct answer named = ask_source(plan, source_sql, PG_PARAMS(oid_of(plan, type), attribute));
    for (size_t i = 0; i < named.count; i++) {
        const char *const *row = named.rows[i];
        if (ask_target(plan, 1, target_sql, PG_PARAMS(row[1], row[2])).count > 0)
            clauses = plan_text(plan, "%s%s%s", clauses, row[0], plan_table(plan, row[1], row[2]));
    }
    return clauses;
}

static const char *
attribute_of(struct plan *plan, const struct type_def *type, const struct type_member *member)
{
    return plan_text(plan, "%s %s%s", plan_name(plan, member->name),
                     plan_known_type(plan, member->type), clauses_of(plan, type, member->name));
}

static const char *
insides_of(struct plan *plan, const struct type_def *type)
{
    const char *list = NULL;
    bool is_enum = type->kind == TYPE_ENUM;
    for (size_t i = 0; i < type->member_count; i++)
        list = plan_join(plan, list,
                         is_enum ? plan_string(plan, type->members[i].name)
                                 : attribute_of(plan, type, &type->members[i]));
    if (type->kind != TYPE_RANGE)
        return plan_text(plan, "%s(%s)", is_enum ? "ENUM " : "", list ? list : "");
    const char *base = plan_text(plan, "%s%s", type->base, clauses_of(plan, type, ""));
    bool names_multirange =
        type->multirange &&
        (!plan->db || PQserverVersion(db_pg(plan->db)->conn) >= HAS_MULTIRANGES);
    if (!names_multirange)
        return plan_text(plan, "RANGE (subtype = %s)", base);
    /* A name without its schema would be made in pg_catalog, the first of the search path. */
    bool is_bare = type->multirange[0] == '"' ? !strstr(type->multirange, "\".")
                                              : !strchr(type->multirange, '.');
    return plan_text(plan, "RANGE (subtype = %s, multirange_type_name = %s%s)", base,
                     is_bare ? "public." : "", type->multirange);
}

static void
create_type(struct plan *plan, const struct table_def *table, const struct type_def *type)
{
    static const char sql[] =
        "SELECT extname, nspname, CASE WHEN typtypmod >= 0 THEN format_type(typbasetype,"
        " typtypmod) END FROM pg_type t LEFT JOIN pg_depend ON classid = 'pg_type'::regclass"
        " AND objid = t.oid AND deptype = 'e' LEFT JOIN pg_extension e ON e.oid = refobjid"
        " LEFT JOIN pg_namespace n ON n.oid = extnamespace WHERE t.oid = $1::oid";
    const char *quoted = plan_table(plan, type->schema, type->name);
    struct answer known = ask_source(plan, sql, PG_PARAMS(oid_of(plan, type)));
    if (known.count > 0 && *known.rows[0][0]) {
        plan_schema(plan, known.rows[0][1]);
        plan_add(plan, "CREATE EXTENSION IF NOT EXISTS %s SCHEMA %s%s",
                 plan_name(plan, known.rows[0][0]), plan_name(plan, known.rows[0][1]),
                 PQserverVersion(db_pg(plan->db)->conn) >= 90600 ? " CASCADE" : "");
    } else if (type->kind == TYPE_OPAQUE || type->kind == TYPE_ROW) {
        if (plan->db)
            plan_refuse(plan, "%s needs the type %s, which the target lacks; make %s there first",
                        plan_log_name(plan, table), type->spelled,
                        type->kind == TYPE_ROW ? "the table or view of that name"
                                               : "the extension or type");
    } else if (type->kind == TYPE_DOMAIN) {
        plan_schema(plan, type->schema);
        add_once(plan,
                 plan_text(plan, "CREATE DOMAIN %s AS %s%s", quoted,
                           known.count > 0 && *known.rows[0][2] ? known.rows[0][2]
                                                                : plan_known_type(plan, type->base),
                           clauses_of(plan, type, "")));
    } else {
        plan_schema(plan, type->schema);
        add_once(plan, plan_text(plan, "CREATE TYPE %s AS %s", quoted, insides_of(plan, type)));
    }
}

/* Whether the member's old name is still to be changed on the target. */
static bool
is_to_rename(const struct plan *plan, const struct found_type *found, const struct type_member *old,
             const struct type_member *member)
{
    return old && !same(old->name, member->name) &&
           (!plan->db ||
            (answer_has(&found->members, old->name) && !answer_has(&found->members, member->name)));
}

/* A copy's change spans many of the source's, so a new column's default may have a new label. */
static bool
may_fill_with(const struct table_def *table, const struct type_def *type, const char *label)
{
    for (size_t i = 0; i < table->column_count; i++) {
        const struct column_def *column = &table->columns[i];
        if (column->missing && type_holds(table, column->type, type) &&
            (column->family != FAMILY_ENUM || same(column->missing, label)))
            return true;
    }
    return false;
}

static void
follow_labels(struct plan *plan, const struct table_def *table, const struct found_type *found,
              const struct type_def *old, const struct type_def *type)
{
    const char *quoted = plan_table(plan, type->schema, type->name);
    bool *lacks = plan_keep(plan, wc_alloc(type->member_count));
    bool lacks_any = false;
    for (size_t i = 0; i < type->member_count; i++) {
        const struct type_member *label = &type->members[i];
        const struct type_member *was = member_by_number(old, label->number);
        if (is_to_rename(plan, found, was, label))
            add_once(plan, plan_text(plan, "ALTER TYPE %s RENAME VALUE %s TO %s", quoted,
                                     plan_string(plan, was->name), plan_string(plan, label->name)));
        else
            lacks[i] = plan->db ? !answer_has(&found->members, label->name) : !was;
        /* A new label may take the name that another has just given up. */
        for (size_t at = 0; at < type->member_count && !was; at++) {
            const struct type_member *other = member_by_number(old, type->members[at].number);
            lacks[i] |= is_to_rename(plan, found, other, &type->members[at]) &&
                        same(other->name, label->name);
        }
        lacks_any |= lacks[i];
    }
    if (!lacks_any)
        return;
    for (size_t i = type->member_count; i-- > 0;)
        if (lacks[i])
            plan_add(plan, "ALTER TYPE %s ADD VALUE IF NOT EXISTS %s%s%s", quoted,
                     plan_string(plan, type->members[i].name),
                     i + 1 < type->member_count ? " BEFORE " : "",
                     i + 1 < type->member_count ? plan_string(plan, type->members[i + 1].name)
                                                : "");

    /* No row can have a label before it is committed, and here the source's rows may. */
    bool is_due =
        old && old->member_count < type->member_count && !found->is_uncommitted && !plan->is_loose;
    for (size_t i = 0; i < type->member_count; i++)
        is_due &= !lacks[i] || !(member_by_number(old, type->members[i].number) ||
                                 may_fill_with(table, type, type->members[i].name));
    if (plan->db &&
        (!is_due || PQserverVersion(db_pg(plan->db)->conn) < ADDS_LABELS_IN_TRANSACTIONS))
        plan->early_count = plan->statements.count;
}

static void
follow_attributes(struct plan *plan, const struct found_type *found, const struct type_def *old,
                  const struct type_def *type)
{
    const char *alter =
        plan_text(plan, "ALTER TYPE %s", plan_table(plan, type->schema, type->name));
    const char *freed = NULL;
    for (size_t i = 0; i < old->member_count; i++) {
        const struct type_member *was = &old->members[i];
        const struct type_member *now = member_by_number(type, was->number);
        if (!now && (!plan->db || answer_has(&found->members, was->name))) {
            add_once(plan,
                     plan_text(plan, "%s DROP ATTRIBUTE %s", alter, plan_name(plan, was->name)));
            freed = was->name;
        } else if (now && is_to_rename(plan, found, was, now)) {
            add_once(plan, plan_text(plan, "%s RENAME ATTRIBUTE %s TO %s", alter,
                                     plan_name(plan, was->name), plan_name(plan, now->name)));
            freed = was->name;
        }
    }
    for (size_t i = 0; i < type->member_count; i++) {
        const struct type_member *now = &type->members[i];
        if (!member_by_number(old, now->number) &&
            (!answer_has(&found->members, now->name) || (freed && same(freed, now->name))))
            add_once(plan,
                     plan_text(plan, "%s ADD ATTRIBUTE %s", alter, attribute_of(plan, type, now)));
    }
}

/* Whether adding labels can make it the source's enum. */
static bool
has_labels_in_order(const struct found_type *found, const struct type_def *type)
{
    size_t matched = 0;
    for (size_t i = 0; i < type->member_count && matched < found->members.count; i++)
        matched += same(found->members.rows[matched][0], type->members[i].name);
    return matched == found->members.count;
}

/* One of that name that the source dropped, or changed while no selected table had it. */
static bool
is_stale(const struct found_type *found, const struct type_def *type)
{
    static const char kinds[] = {
        [TYPE_ENUM] = 'e', [TYPE_DOMAIN] = 'd', [TYPE_COMPOSITE] = 'c', [TYPE_RANGE] = 'r'};
    if (type->kind == TYPE_OPAQUE || type->kind == TYPE_ROW)
        return false;
    if (found->kind != kinds[type->kind] || (type->base && !same(found->base, type->base)))
        return true;
    if (type->kind == TYPE_ENUM)
        return !has_labels_in_order(found, type);
    bool differs = found->members.count != type->member_count;
    for (size_t i = 0; type->kind == TYPE_COMPOSITE && i < type->member_count && !differs; i++)
        differs = !same(found->members.rows[i][0], type->members[i].name) ||
                  !same(found->members.rows[i][1], type->members[i].type);
    return type->kind == TYPE_COMPOSITE && differs;
}

static bool
is_unused(struct plan *plan, const struct found_type *found)
{
    static const char sql[] =
        "SELECT 1 FROM pg_depend JOIN pg_type t ON refobjid IN (t.oid, typarray)"
        " WHERE t.oid = $1::oid AND refclassid = 'pg_type'::regclass AND deptype = 'n'"
        " AND (classid <> 'pg_proc'::regclass OR typtype = 'e') LIMIT 1";
    return ask_target(plan, 1, sql, PG_PARAMS(found->oid)).count == 0;
}

/* The target may keep the older columns as some other type. */
static bool
is_needed(const struct table_def *before, const struct table_def *after,
          const struct type_def *type)
{
    if (!type_by_oid(before, type->oid))
        return true;
    for (size_t i = 0; i < after->column_count; i++) {
        int old = table_def_find(before, after->columns[i].name);
        if ((old < 0 || before->columns[old].type_oid != after->columns[i].type_oid) &&
            type_holds(after, after->columns[i].type, type))
            return true;
    }
    return false;
}

static void
move_type(struct plan *plan, const struct type_def *old, const struct type_def *type,
          struct found_type *found)
{
    struct found_type unmoved = find_type(plan, old);
    if (plan->db && !unmoved.oid)
        return;
    if (!plan->db || (found->oid && is_unused(plan, found)))
        add_once(plan, plan_text(plan, "DROP TYPE %s", plan_table(plan, type->schema, type->name)));
    *found = unmoved;
    plan_schema(plan, type->schema);
    struct plan move = {.dialect = plan->dialect};
    plan_move(&move, "TYPE", old->schema, old->name, type->schema, type->name);
    for (size_t i = 0; i < move.statements.count; i++)
        add_once(plan, move.statements.items[i]);
    plan_release(&move);
}

static void
plan_type(struct plan *plan, const struct table_def *before, const struct table_def *after,
          const struct type_def *type)
{
    const struct type_def *old = type_by_oid(before, type->oid);
    struct found_type found = find_type(plan, type);
    bool is_moved = old && !(same(old->schema, type->schema) && same(old->name, type->name));
    if (is_moved && type->kind != TYPE_ROW)
        move_type(plan, old, type, &found);
    if (found.oid && !old && is_stale(&found, type) && is_unused(plan, &found)) {
        plan_add(plan, "DROP TYPE %s", plan_table(plan, type->schema, type->name));
        found = (struct found_type){0};
    }
    if (plan->db ? !found.oid : !old) {
        if (is_needed(before, after, type))
            create_type(plan, after, type);
    } else if (type->kind == TYPE_ENUM && (found.kind == 'e' || !plan->db)) {
        follow_labels(plan, after, &found, old, type);
    } else if (type->kind == TYPE_COMPOSITE && old) {
        follow_attributes(plan, &found, old, type);
    }
}

void
postgresql_follow_types(struct plan *plan, const struct table_def *before,
                        const struct table_def *after)
{
    for (size_t i = 0; i < after->type_count; i++)
        plan_type(plan, before, after, &after->types[i]);
}

void
postgresql_drop_unused_types(struct plan *plan, const struct table_def *before,
                             const struct table_def *after)
{
    for (size_t i = before->type_count; plan->db && has_source(plan) && i-- > 0;) {
        const struct type_def *type = &before->types[i];
        if (type->kind != TYPE_OPAQUE && type->kind != TYPE_ROW && !type_by_oid(after, type->oid) &&
            ask_source(plan, "SELECT 1 FROM pg_type WHERE oid = $1::oid",
                       PG_PARAMS(oid_of(plan, type)))
                    .count == 0)
            plan_add_to(plan, &plan->tidying, "DROP TYPE %s",
                        plan_table(plan, type->schema, type->name));
    }
}
