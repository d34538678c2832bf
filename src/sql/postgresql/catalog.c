/* What PostgreSQL and CockroachDB say of their tables, and reading and emptying them. */
#include <stdlib.h>

#include "base/text.h"
#include "connection.h"
#include "postgres/pg.h"
#include "preloaded.h"

const char POSTGRESQL_TABLES_SQL[] =
    "SELECT nspname, relname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace"
    " WHERE (relkind = 'r' OR relkind = 'm' AND relispopulated AND $1::bool)"
    " AND relpersistence <> 't' AND nspname NOT IN"
    " ('pg_catalog', 'information_schema', 'crdb_internal', 'pg_extension') ORDER BY 1, 2";

/* Whether a check, an index or a generated column calls a user's function, as a trigger does. */
#define CALLING_SQL                                                                                \
    "SELECT 1 FROM pg_depend a JOIN pg_depend b ON b.classid = a.classid AND b.objid = a.objid"    \
    " AND b.refclassid = 'pg_proc'::regclass AND b.refobjid >= 16384 WHERE a.refclassid = "        \
    "'pg_class'::regclass"                                                                         \
    " AND a.refobjid = c.oid AND a.classid NOT IN ('pg_trigger'::regclass, "                       \
    "'pg_rewrite'::regclass)"

/*
 * No index has confrelid, so PostgreSQL finds the keys that refer to a table through pg_depend.
 * Given a classid, a planner with old statistics would read every constraint's entry in its index.
 */
#define REFERRING_SQL "SELECT 1 FROM pg_constraint WHERE contype = 'f' AND confrelid = c.oid"
#define DEPENDING_SQL                                                                              \
    "SELECT 1 FROM pg_depend WHERE refclassid = 'pg_class'::regclass AND refobjid = c.oid"         \
    " AND CASE classid WHEN 'pg_constraint'::regclass"                                             \
    " THEN (SELECT confrelid FROM pg_constraint k WHERE k.oid = objid) END = c.oid"

/* What only a binding needs, which takes longer to plan than the rest. */
static const char WRITING_SQL[] =
    ", c.relkind IN ('r', 'p') AND NOT c.relrowsecurity AND NOT c.relhasrules, EXISTS (%s),"
    " EXISTS (SELECT 1 FROM pg_trigger WHERE tgrelid = c.oid AND NOT tgisinternal"
    "  AND tgenabled IN ('A', '%c')) OR EXISTS (" CALLING_SQL "),"
    " EXISTS (SELECT 1 FROM pg_index WHERE indrelid = c.oid AND NOT indisprimary"
    "  AND (indisunique OR indisexclusion))";

/* Takes more of its list, the two names, and more kinds of relation. */
static const char TABLE_SQL[] =
    "SELECT c.oid, c.relkind = 'r', pn.nspname, p.relname%s"
    " FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace"
    " LEFT JOIN pg_inherits ON inhrelid = c.oid"
    " LEFT JOIN pg_class p ON p.oid = inhparent AND p.relkind = 'p'"
    " LEFT JOIN pg_namespace pn ON pn.oid = p.relnamespace"
    " WHERE n.nspname = %s AND c.relname = %s AND c.relkind IN ('r', 'p', 'v', 'f'%s) LIMIT 1";

enum {
    TABLE_OID,
    TABLE_IS_PLAIN,
    TABLE_PARENT_SCHEMA,
    TABLE_PARENT,
    TABLE_TAKES_COPY,
    TABLE_IS_REFERENCED,
    TABLE_FIRES,
    TABLE_HAS_OTHER_KEYS,
    TABLE_WIDTH
};

/* A column's type, that under its domains, and the latter such that a cast to it cuts nothing. */
#define TYPE_NAMES_SQL                                                                             \
    "format_type(atttypid, atttypmod), format_type(typ, mods), format_type(typ, -1)"

/* Going through JSON reads a column that older versions lack, but slowly. */
#define TRAITS_SQL "attgenerated, attidentity = 'a', false"
#define ANY_TRAITS_SQL                                                                             \
    "to_jsonb(a) ->> 'attgenerated', to_jsonb(a) ->> 'attidentity' = 'a',"                         \
    " to_jsonb(a) ->> 'attishidden'"

/*
 * A row for each column, or for each of its enum's labels. Takes the table's OID, the names of its
 * type, and its traits.
 */
static const char COLUMNS_SQL[] =
    "WITH RECURSIVE under(num, typ, mods) AS ("
    "  SELECT attnum, atttypid, atttypmod FROM pg_attribute"
    "  WHERE attrelid = %1$s AND attnum > 0 AND NOT attisdropped"
    "  UNION ALL SELECT num, typbasetype, typtypmod FROM under JOIN pg_type t ON t.oid = typ"
    "  WHERE typtype = 'd')"
    " SELECT attname, attnum, %2$s, typtype = 'e', attnotnull, %3$s,"
    " (SELECT array_position(conkey, attnum) FROM pg_constraint"
    "  WHERE conrelid = attrelid AND contype = 'p'),"
    " (SELECT min(nspname::text) FROM pg_operator o JOIN pg_namespace n ON n.oid = oprnamespace"
    "  WHERE oprname = '=' AND oprleft = typ AND oprright = typ AND oprnamespace = typnamespace),"
    " EXISTS (SELECT 1 FROM pg_index WHERE indrelid = attrelid AND indpred IS NULL"
    "  AND indisvalid AND attnum = ANY (indkey)),"
    " EXISTS (SELECT 1 FROM pg_index WHERE indrelid = attrelid AND indpred IS NULL"
    "  AND indisvalid AND attnum = indkey[0]), enumlabel, enumsortorder"
    " FROM under JOIN pg_type t ON t.oid = typ AND typtype <> 'd'"
    " JOIN pg_attribute a ON attrelid = %1$s AND attnum = num"
    " LEFT JOIN pg_enum ON enumtypid = typ ORDER BY attnum, enumsortorder";

/*
 * Takes the queries of a table and of its columns, and gives both side by side, and then the
 * table's place in the lists.
 */
static const char PRELOAD_SQL[] =
    "SELECT found.*, fields.*, place - 1"
    " FROM unnest($1::name[], $2::name[]) WITH ORDINALITY AS asked(space, label, place)"
    " CROSS JOIN LATERAL (%s) AS found(id) LEFT JOIN LATERAL (%s) AS fields ON true"
    " ORDER BY place, attnum, enumsortorder";

enum {
    COLUMN_NAME,
    COLUMN_NUMBER,
    COLUMN_TYPE,
    COLUMN_BASE_TYPE,
    COLUMN_PLAIN_TYPE,
    COLUMN_IS_ENUM,
    COLUMN_NOT_NULL,
    COLUMN_GENERATED,
    COLUMN_IS_IDENTITY,
    COLUMN_IS_HIDDEN,
    COLUMN_PRIMARY_PLACE,
    COLUMN_EQUALS_SCHEMA,
    COLUMN_IS_INDEXED,
    COLUMN_LEADS_INDEX,
    COLUMN_LABEL,
    COLUMN_LABEL_ORDER,
    COLUMN_WIDTH,
};

/* The caller frees it, as that of the next. */
static char *
table_sql(const struct db *db, bool for_writing, const char *schema, const char *name)
{
    char *more = wc_format(WRITING_SQL, db->dialect->has_wal ? DEPENDING_SQL : REFERRING_SQL,
                           db->is_replica ? 'R' : 'O');
    char *sql =
        wc_format(TABLE_SQL, for_writing ? more : "", schema, name, db->only_read ? ", 'm'" : "");
    free(more);
    return sql;
}

static char *
columns_sql(const struct db *db, const char *oid)
{
    const char *names = db->dialect->type_names_sql;
    bool has_traits = db->dialect->has_wal && PQserverVersion(db->pg->conn) >= 120000;
    return wc_format(COLUMNS_SQL, oid, names ? names : TYPE_NAMES_SQL,
                     has_traits ? TRAITS_SQL : ANY_TRAITS_SQL);
}

static enum wc_status
query_table(struct db *db, const struct table_def *table, bool for_writing, db_row_fn take,
            void *context, struct wc_error *err)
{
    if (preloaded_has(db->preloaded, table))
        return preloaded_query(db->preloaded, table, OF_TABLE, take, context, err);
    char *sql = table_sql(db, for_writing, "$1", "$2");
    enum wc_status status =
        postgresql_query_often(db, sql, PG_PARAMS(table->schema, table->name), take, context, err);
    free(sql);
    return status;
}

static enum wc_status
query_columns(struct db *db, const struct table_def *table, db_row_fn take, void *context,
              struct wc_error *err)
{
    if (preloaded_has(db->preloaded, table))
        return preloaded_query(db->preloaded, table, OF_COLUMNS, take, context, err);
    char *oid = wc_format("%u", table->oid);
    /* A planner that cannot see the value has no reason to plan again for each. */
    char *sql = columns_sql(db, db->dialect->has_planner_settings ? "(SELECT $1::oid)" : "$1::oid");
    enum wc_status status = postgresql_query_often(db, sql, PG_PARAMS(oid), take, context, err);
    free(sql);
    free(oid);
    return status;
}

struct preloading {
    struct preloaded *tables;
    long last; /* the index of the table that the row before was of */
};

static enum wc_status
keep_row(void *context, const struct wf_datum *row, struct wc_error *err)
{
    (void)err;
    struct preloading *self = context;
    const struct wf_datum *column = &row[TABLE_WIDTH];
    long index = field_number(&column[COLUMN_WIDTH]);
    if (index != self->last)
        preloaded_add(self->tables, (size_t)index, OF_TABLE, row, TABLE_WIDTH);
    if (column[COLUMN_NAME].form != WF_NULL)
        preloaded_add(self->tables, (size_t)index, OF_COLUMNS, column, COLUMN_WIDTH);
    self->last = index;
    return WC_OK;
}

/* The caller frees it. */
static char *
array_of(const struct string_list *texts)
{
    struct wc_buf array = {0};
    wc_buf_putc(&array, '{');
    for (size_t i = 0; i < texts->count; i++) {
        wc_buf_puts(&array, i > 0 ? ",\"" : "\"");
        for (const char *at = texts->items[i]; *at; at++) {
            wc_buf_puts(&array, *at == '"' || *at == '\\' ? "\\" : "");
            wc_buf_putc(&array, *at);
        }
        wc_buf_putc(&array, '"');
    }
    wc_buf_putc(&array, '}');
    return wc_buf_text(&array);
}

enum wc_status
postgresql_preload(struct db *db, const struct string_list *schemas,
                   const struct string_list *names, struct wc_error *err)
{
    if (!db->dialect->has_wal)
        return WC_OK;
    char *parts[] = {table_sql(db, true, "space", "label"), columns_sql(db, "found.id"),
                     array_of(schemas), array_of(names)};
    char *sql = wc_format(PRELOAD_SQL, parts[0], parts[1]);
    struct preloading preloading = {preloaded_new(schemas, names), -1};
    enum wc_status status =
        db_query(db, sql, PG_PARAMS(parts[2], parts[3]), keep_row, &preloading, err);
    if (status == WC_OK)
        db->preloaded = preloading.tables;
    else
        preloaded_free(preloading.tables);
    for (size_t i = 0; i < ARRAY_LEN(parts); i++)
        free(parts[i]);
    free(sql);
    return status;
}

void
postgresql_forget_preloaded(struct db *db)
{
    preloaded_free(db->preloaded);
    db->preloaded = NULL;
}

static enum wc_status
describe_table(void *context, const struct wf_datum *row, struct wc_error *err)
{
    (void)err;
    struct table_def *table = context;
    table->oid = (uint32_t)field_number(&row[TABLE_OID]);
    if (row[TABLE_PARENT].form != WF_NULL) {
        table->parent_schema = wc_strdup(field_text(&row[TABLE_PARENT_SCHEMA]));
        table->parent_name = wc_strdup(field_text(&row[TABLE_PARENT]));
    }
    return WC_OK;
}

static enum wc_status
describe_column(void *context, const struct wf_datum *row, struct wc_error *err)
{
    (void)err;
    struct table_def *table = context;
    /* CockroachDB's rowid, or the shard of a hashed key. */
    if (field_is_true(&row[COLUMN_IS_HIDDEN]))
        return WC_OK;
    long number = field_number(&row[COLUMN_NUMBER]);
    if (table->column_count == 0 || table->columns[table->column_count - 1].number != number) {
        struct column_def *column = described_column(table, field_text(&row[COLUMN_NAME]));
        column->number = (uint16_t)number;
        column_def_set_type(column, field_text(&row[COLUMN_BASE_TYPE]));
        free(column->type);
        column->type = wc_strdup(field_text(&row[COLUMN_TYPE]));
        if (field_is_true(&row[COLUMN_IS_ENUM]))
            column->family = FAMILY_ENUM;
        column->not_null = field_is_true(&row[COLUMN_NOT_NULL]);
        column->generated = *field_text(&row[COLUMN_GENERATED]);
        column->is_virtual = *field_text(&row[COLUMN_GENERATED]) == 'v';
        described_in_primary(table, (size_t)field_number(&row[COLUMN_PRIMARY_PLACE]));
    }
    if (row[COLUMN_LABEL].form != WF_NULL)
        string_list_add(&table->columns[table->column_count - 1].labels,
                        field_text(&row[COLUMN_LABEL]));
    return WC_OK;
}

enum wc_status
postgresql_describe(struct db *db, struct table_def *table, struct wc_error *err)
{
    WC_TRY(query_table(db, table, false, describe_table, table, err));
    if (!table->oid)
        return WC_MISSING;
    WC_TRY(query_columns(db, table, describe_column, table, err));
    return db->only_read ? postgresql_describe_money(db, table, err) : WC_OK;
}

static enum wc_status
bind_table(void *context, const struct wf_datum *row, struct wc_error *err)
{
    (void)err;
    struct binding *binding = context;
    const struct dialect *dialect = binding->dialect;
    binding->is_plain = dialect->has_inheritance && field_is_true(&row[TABLE_IS_PLAIN]);
    for (size_t i = 0; i < binding->column_count && dialect->loads_in_bulk; i++)
        binding->takes_copy |=
            binding->columns[i].is_written && field_is_true(&row[TABLE_TAKES_COPY]);
    binding->fires = dialect->has_replica_role && field_is_true(&row[TABLE_FIRES]);
    binding->has_other_keys = field_is_true(&row[TABLE_HAS_OTHER_KEYS]);
    binding->is_referenced = field_is_true(&row[TABLE_IS_REFERENCED]);
    return WC_OK;
}

static void
add_to_row_id(struct binding *binding, const char *column)
{
    struct wc_buf id = {0};
    wc_buf_printf(&id, "%s%st.", binding->row_id ? binding->row_id : "",
                  binding->row_id ? ", " : "");
    dialect_put_name(binding->dialect, column, &id);
    free(binding->row_id);
    binding->row_id = wc_buf_text(&id);
}

static char *
equality_in(const struct dialect *dialect, const char *schema)
{
    if (!*schema || strcmp(schema, "pg_catalog") == 0)
        return wc_strdup("=");
    struct wc_buf out = {0};
    wc_buf_puts(&out, "OPERATOR(");
    dialect_put_name(dialect, schema, &out);
    wc_buf_puts(&out, ".=)");
    return wc_buf_text(&out);
}

static enum wc_status
bind_column(void *context, const struct wf_datum *row, struct wc_error *err)
{
    (void)err;
    struct binding *binding = context;
    const char *name = field_text(&row[COLUMN_NAME]);
    if (!binding->dialect->has_ctid && field_number(&row[COLUMN_PRIMARY_PLACE]))
        add_to_row_id(binding, name);
    for (size_t i = 0; i < binding->column_count; i++) {
        struct bound_column *column = &binding->columns[i];
        if (column->plain_type || strcmp(column->target->name, name) != 0)
            continue;
        column->plain_type = wc_strdup(field_text(&row[COLUMN_PLAIN_TYPE]));
        column->equals = equality_in(binding->dialect, field_text(&row[COLUMN_EQUALS_SCHEMA]));
        column->is_identity = field_is_true(&row[COLUMN_IS_IDENTITY]);
        column->is_indexed = field_is_true(&row[COLUMN_IS_INDEXED]);
        binding->key_is_indexed |= column->in_key && field_is_true(&row[COLUMN_LEADS_INDEX]);
    }
    return WC_OK;
}

static enum wc_status
refuse_identities(const struct binding *binding, struct wc_error *err)
{
    for (size_t i = 0; i < binding->column_count; i++) {
        const struct bound_column *column = &binding->columns[i];
        if (column->is_identity && column->is_written)
            return wc_fail(
                err, WC_FAILED,
                "column %s is GENERATED ALWAYS AS IDENTITY, so %s takes no value for it; "
                "run on the target: ALTER TABLE %s ALTER COLUMN %s SET GENERATED BY "
                "DEFAULT",
                column->quoted, binding->dialect->name, binding->quoted, column->quoted);
    }
    return WC_OK;
}

enum wc_status
postgresql_bind(struct db *db, struct binding *binding, struct wc_error *err)
{
    WC_TRY(query_table(db, binding->target, true, bind_table, binding, err));
    WC_TRY(query_columns(db, binding->target, bind_column, binding, err));
    for (size_t i = 0; i < binding->column_count; i++)
        if (!binding->columns[i].plain_type)
            return wc_fail(err, WC_RETRY, "%s changed while walcap looked at it", binding->quoted);
    if (!binding->dialect->overrides_identity)
        WC_TRY(refuse_identities(binding, err));
    return postgresql_bind_printing(db, binding, err);
}

static enum wc_status
note_if_plain(void *is_plain, const struct wf_datum *row, struct wc_error *err)
{
    (void)err;
    *(bool *)is_plain = field_is_true(&row[TABLE_IS_PLAIN]);
    return WC_OK;
}

enum wc_status
postgresql_scan(struct db *db, const struct table_def *table, const char *where, db_row_fn take,
                void *context, struct wc_error *err)
{
    bool is_plain = false;
    if (db->dialect->has_inheritance)
        WC_TRY(query_table(db, table, false, note_if_plain, &is_plain, err));
    const char *sql = select_rows(db, table, NULL, is_plain ? "ONLY " : "", where);
    return db_query(db, sql, NULL, take, context, err);
}

/* A table is copied faster than a query, but only a plain one can be, and no generated column. */
enum wc_status
postgresql_copy_subject(struct db *db, const struct table_def *table, const char **sql,
                        struct wc_error *err)
{
    bool is_plain = false, generates = false;
    WC_TRY(query_table(db, table, false, note_if_plain, &is_plain, err));
    for (size_t i = 0; i < table->column_count; i++)
        generates |= table->columns[i].generated;
    struct wc_buf *out = &db->sql;
    if (is_plain && !generates && table->column_count > 0) {
        out->len = 0;
        dialect_put_table(db->dialect, table->schema, table->name, out);
        for (size_t i = 0; i < table->column_count; i++) {
            wc_buf_puts(out, i > 0 ? ", " : " (");
            dialect_put_name(db->dialect, table->columns[i].name, out);
        }
    } else {
        select_rows(db, table, NULL, is_plain ? "ONLY " : "", NULL);
        char *query = wc_strdup(wc_buf_text(out));
        out->len = 0;
        wc_buf_printf(out, "(%s", query);
        free(query);
    }
    wc_buf_putc(out, ')');
    *sql = wc_buf_text(out);
    return WC_OK;
}

/*
 * The other tables that refer to these, and whether their foreign keys would change rows. Those of
 * a partitioned table are its partitions', which may be among the emptied.
 */
static const char REFERRERS_SQL[] =
    "WITH RECURSIVE referrer(id, acts) AS (SELECT conrelid, confdeltype IN ('c', 'n', 'd')"
    "  FROM pg_constraint WHERE contype = 'f' AND confrelid = ANY ($1::oid[])"
    "  AND conrelid <> ALL ($1::oid[]) UNION SELECT inhrelid, acts FROM referrer"
    "  JOIN pg_class p ON p.oid = id AND relkind = 'p' JOIN pg_inherits ON inhparent = id)"
    " SELECT nspname, relname, acts AND relkind <> 'p' FROM referrer JOIN pg_class c ON c.oid = id"
    " JOIN pg_namespace n ON n.oid = relnamespace WHERE id <> ALL ($1::oid[])";

static const char MAY_TRUNCATE_SQL[] =
    "SELECT bool_and(relkind IN ('r', 'p') AND has_table_privilege(oid, 'TRUNCATE')"
    " AND (NOT relhastriggers OR current_setting('session_replication_role') = 'replica'))"
    " FROM pg_class WHERE oid = ANY ($1::oid[])";

struct referrers {
    const struct dialect *dialect;
    size_t count;
    struct string_list cascading;
};

static enum wc_status
add_referrer(void *context, const struct wf_datum *row, struct wc_error *err)
{
    (void)err;
    struct referrers *referrers = context;
    referrers->count++;
    if (field_is_true(&row[2])) {
        struct wc_buf name = {0};
        dialect_put_table(referrers->dialect, field_text(&row[0]), field_text(&row[1]), &name);
        string_list_add(&referrers->cascading, wc_buf_text(&name));
        wc_buf_free(&name);
    }
    return WC_OK;
}

static enum wc_status
has_rows(struct db *db, const char *quoted, bool *out, struct wc_error *err)
{
    char *sql = wc_format("SELECT 1 FROM %s LIMIT 1", quoted);
    char *row;
    enum wc_status status = db_query_value(db, sql, NULL, &row, err);
    *out = row != NULL;
    free(row);
    free(sql);
    return status;
}

static enum wc_status
refuse_cascades(const struct binding *const *bindings, size_t count, struct db *db,
                const struct string_list *cascading, struct wc_error *err)
{
    bool deletes = false, reaches = false;
    for (size_t i = 0; i < count && cascading->count > 0 && !deletes; i++)
        WC_TRY(has_rows(db, bindings[i]->quoted, &deletes, err));
    for (size_t i = 0; i < cascading->count && deletes; i++) {
        WC_TRY(has_rows(db, cascading->items[i], &reaches, err));
        if (reaches)
            return wc_fail(
                err, WC_FAILED,
                "emptying %s on the target would change rows of %s through its foreign "
                "key; drop that key, or use a role that may set session_replication_role",
                bindings[0]->quoted, cascading->items[i]);
    }
    return WC_OK;
}

static enum wc_status
check_emptying(const struct binding *const *bindings, size_t count, struct db *db, const char *oids,
               bool *may_truncate, struct wc_error *err)
{
    struct referrers referrers = {.dialect = db->dialect};
    enum wc_status status =
        db_query(db, REFERRERS_SQL, PG_PARAMS(oids), add_referrer, &referrers, err);
    if (status == WC_OK && !db->is_replica)
        status = refuse_cascades(bindings, count, db, &referrers.cascading, err);
    string_list_free(&referrers.cascading);
    char *allowed = NULL;
    if (status == WC_OK && referrers.count == 0 && db->dialect->transactional_truncate)
        status = db_query_value(db, MAY_TRUNCATE_SQL, PG_PARAMS(oids), &allowed, err);
    *may_truncate = has_prefix(allowed, "t");
    free(allowed);
    return status;
}

enum wc_status
postgresql_empty(const struct binding *const *bindings, size_t count, struct db *db,
                 struct wc_error *err)
{
    struct wc_buf *sql = &db->sql;
    sql->len = 0;
    for (size_t i = 0; i < count; i++)
        wc_buf_printf(sql, "%c%u", i > 0 ? ',' : '{', bindings[i]->target->oid);
    wc_buf_putc(sql, '}');
    bool truncates;
    WC_TRY(check_emptying(bindings, count, db, wc_buf_text(sql), &truncates, err));

    /* In one statement, so that foreign keys among the tables are checked when all are empty. */
    sql->len = 0;
    wc_buf_puts(sql, truncates ? "TRUNCATE " : "WITH ");
    for (size_t i = 0; i < count; i++) {
        wc_buf_puts(sql, i > 0 ? ", " : "");
        if (!truncates)
            wc_buf_printf(sql, "walcap_%zu AS (DELETE FROM ", i);
        wc_buf_printf(sql, "%s%s", bindings[i]->is_plain ? "ONLY " : "", bindings[i]->quoted);
        wc_buf_puts(sql, truncates ? "" : " RETURNING 1)");
    }
    wc_buf_puts(sql, truncates ? "" : " SELECT 1");
    return db_run(db, wc_buf_text(sql), NULL, NULL, err);
}
