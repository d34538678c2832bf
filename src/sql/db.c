/* The part of a connection that is the same for every driver. */
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>

#include "base/text.h"
#include "internal.h"
#include "names.h"
#include "replicas.h"

enum { NO_COLUMN = UINT16_MAX };

void
socket_keep_alive(int fd)
{
    static const struct {
        int level, name, value;
    } options[] = {{SOL_SOCKET, SO_KEEPALIVE, 1},
                   {IPPROTO_TCP, TCP_KEEPIDLE, 30},
                   {IPPROTO_TCP, TCP_KEEPINTVL, 10},
                   {IPPROTO_TCP, TCP_KEEPCNT, 3}};
    /* A Unix socket refuses these, and has no need of them. */
    for (size_t i = 0; i < ARRAY_LEN(options); i++)
        setsockopt(fd, options[i].level, options[i].name, &options[i].value, sizeof(int));
}

void
db_identify(struct db *db, const struct db_request *request, const char *product)
{
    for (const struct dialect *const *row = request->dialects; *row; row++)
        if ((*row)->driver == db->driver && has_prefix(product, (*row)->name))
            db->dialect = *row;
}

void
db_close(struct db *db)
{
    if (!db)
        return;
    statements_trim(db, 0);
    db->driver->close(db);
    free(db->name);
    free(db->only_schema);
    free(db->own_schema);
    string_list_free(&db->opening);
    string_list_free(&db->aliases);
    kept_names_free(db->kept_names);
    wc_buf_free(&db->sql);
    wc_buf_free(&db->scratch);
    free(db);
}

const struct dialect *
db_dialect(const struct db *db)
{
    return db->dialect;
}

struct pg *
db_pg(struct db *db)
{
    return db->pg;
}

bool
db_is_duplicate(struct db *db, const struct wc_error *err)
{
    return db->driver->is_duplicate(db, err);
}

bool
db_is_lost(const struct db *db)
{
    return db->lost;
}

char *
db_name(const struct db *db)
{
    return wc_strdup(db->name);
}

enum wc_status
db_run(struct db *db, const char *sql, const char *const *params, uint64_t *matched_rows,
       struct wc_error *err)
{
    return db->driver->run(db, sql, params, NULL, NULL, matched_rows, err);
}

enum wc_status
db_query(struct db *db, const char *sql, const char *const *params, db_row_fn take, void *context,
         struct wc_error *err)
{
    return db->driver->run(db, sql, params, take, context, NULL, err);
}

static enum wc_status
keep_first(void *context, const struct wf_datum *row, struct wc_error *err)
{
    (void)err;
    char **value = context;
    if (!*value && row->form != WF_NULL)
        *value = wc_strdup(field_text(row));
    return WC_OK;
}

enum wc_status
db_query_value(struct db *db, const char *sql, const char *const *params, char **value,
               struct wc_error *err)
{
    *value = NULL;
    enum wc_status status = db_query(db, sql, params, keep_first, value, err);
    if (status != WC_OK) {
        free(*value);
        *value = NULL;
    }
    return status;
}

void
db_start_transactions_with(struct db *db, const struct string_list *statements)
{
    string_list_free(&db->opening);
    for (size_t i = 0; statements && i < statements->count; i++)
        string_list_add(&db->opening, statements->items[i]);
}

enum wc_status
db_begin(struct db *db, struct wc_error *err)
{
    return db->driver->begin(db, err);
}

enum wc_status
db_commit(struct db *db, struct wc_error *err)
{
    WC_TRY(db_pipeline_end(db, err));
    return db->driver->commit(db, err);
}

void
db_pipeline_begin(struct db *db)
{
    db->is_pipelined = db->driver->can_pipeline && db->driver->can_pipeline(db);
}

enum wc_status
db_pipeline_end(struct db *db, struct wc_error *err)
{
    if (!db->is_pipelined)
        return WC_OK;
    db->is_pipelined = false;
    return db->driver->settle(db, err);
}

enum wc_status
db_run_for_one_row(struct db *db, const char *sql, const char *const *params,
                   uint64_t *matched_rows, struct wc_error *err)
{
    if (!db->is_pipelined)
        return db_run(db, sql, params, matched_rows, err);
    *matched_rows = 1;
    return db->driver->queue_for_one_row(db, sql, params, err);
}

enum wc_status
db_conclude(struct db *db, enum wc_status status, struct wc_error *err)
{
    if (status == WC_OK)
        status = db_commit(db, err);
    if (status != WC_OK)
        db_rollback(db);
    return status;
}

enum wc_status
db_begin_reading(struct db *db, const char *snapshot, struct wc_error *err)
{
    const char *const *statements = db->dialect->reading_sql;
    WC_TRY(db_run(db, statements[0], NULL, NULL, err));
    if (!snapshot)
        return db_run(db, statements[1], NULL, NULL, err);
    db->sql.len = 0;
    wc_buf_puts(&db->sql, "SET TRANSACTION SNAPSHOT ");
    dialect_put_string(db->dialect, wc_bytes_of(snapshot), &db->sql);
    return db_run(db, wc_buf_text(&db->sql), NULL, NULL, err);
}

void
db_rollback(struct db *db)
{
    db->is_pipelined = false;
    if (!db->lost)
        db->driver->rollback(db);
}

enum wc_status
db_act_as_replica(struct db *db, bool *done, struct wc_error *err)
{
    WC_TRY(db->driver->act_as_replica(db, done, err));
    db->is_replica = *done;
    return WC_OK;
}

const char *
db_own_schema(const struct db *db)
{
    return db->own_schema;
}

struct column_def *
described_column(struct table_def *table, const char *name)
{
    size_t count = ++table->column_count;
    table->columns = wc_realloc(table->columns, count * sizeof *table->columns);
    table->columns[count - 1] =
        (struct column_def){.name = wc_strdup(name), .number = (uint16_t)count, .precision = -1};
    return &table->columns[count - 1];
}

void
described_in_primary(struct table_def *table, size_t place)
{
    while (table->primary_count < place) {
        table->primary =
            wc_realloc(table->primary, (table->primary_count + 1) * sizeof *table->primary);
        table->primary[table->primary_count++] = NO_COLUMN;
    }
    if (place > 0)
        table->primary[place - 1] = (uint16_t)(table->column_count - 1);
}

/* A column that the engine hides leaves a gap in the key. */
static void
close_gaps(struct table_def *table)
{
    size_t kept = 0;
    for (size_t i = 0; i < table->primary_count; i++)
        if (table->primary[i] != NO_COLUMN)
            table->primary[kept++] = table->primary[i];
    table->primary_count = kept;
}

static const char *
schema_of(const struct db *db, const char *schema)
{
    return db->dialect->has_schemas && schema ? schema : db->own_schema;
}

static enum wc_status
describe(struct db *db, const char *schema, const char *name, struct table_def **out,
         struct wc_error *err)
{
    struct table_def *table = wc_alloc(sizeof *table);
    table->schema = wc_strdup(schema_of(db, schema));
    table->name = db_table_for(db, table->schema, name);
    enum wc_status status = db->driver->describe(db, table, err);
    if (status == WC_MISSING)
        wc_fail(err, status, "the %s has no table %s.%s", db->label, table->schema, table->name);
    if (status != WC_OK) {
        table_def_free(table);
        return status;
    }
    close_gaps(table);
    table->key_is_unique = table->primary_count > 0;
    table->key_count = table->key_is_unique ? table->primary_count : table->column_count;
    table->key = wc_alloc(table->key_count * sizeof *table->key);
    for (size_t i = 0; i < table->key_count; i++)
        table->key[i] = table->key_is_unique ? table->primary[i] : (uint16_t)i;
    *out = table;
    return WC_OK;
}

/* A view has no primary key, so only then is there a reason to look further. */
enum wc_status
db_describe(struct db *db, const char *schema, const char *name, struct table_def **out,
            struct wc_error *err)
{
    enum wc_status status = describe(db, schema, name, out, err);
    bool may_be_view = status == WC_MISSING || (status == WC_OK && (*out)->primary_count == 0);
    if (!may_be_view || db->dialect->has_inheritance || strcmp(db->label, "target") != 0)
        return status;
    struct table_def *own_rows;
    struct wc_error absent;
    char *other = wc_format(OWN_ROWS_PREFIX "%s", name);
    bool is_renamed = describe(db, schema, other, &own_rows, &absent) == WC_OK;
    free(other);
    if (!is_renamed)
        return status;
    if (status == WC_OK)
        table_def_free(*out);
    *out = own_rows;
    return WC_OK;
}

enum wc_status
db_preload(struct db *db, const struct table_def *const *tables, size_t count, struct wc_error *err)
{
    struct string_list schemas = {0}, names = {0};
    db_forget_preloaded(db);
    if (!db->driver->preload)
        return WC_OK;
    for (size_t i = 0; i < count; i++) {
        struct place place = db_place_for(db, tables[i]->schema, tables[i]->name);
        const char *schema = schema_of(db, place.schema);
        char *name = db_table_for(db, schema, place.name);
        string_list_add(&schemas, schema);
        string_list_add(&names, name);
        free(name);
    }
    enum wc_status status = db->driver->preload(db, &schemas, &names, err);
    string_list_free(&schemas);
    string_list_free(&names);
    return status;
}

void
db_forget_preloaded(struct db *db)
{
    if (db->driver->forget_preloaded)
        db->driver->forget_preloaded(db);
}

struct visitor {
    void (*visit)(void *context, const char *schema, const char *name);
    void *context;
};

static enum wc_status
visit_table(void *context, const struct wf_datum *row, struct wc_error *err)
{
    (void)err;
    const struct visitor *visitor = context;
    visitor->visit(visitor->context, field_text(&row[0]), field_text(&row[1]));
    return WC_OK;
}

enum wc_status
db_list_tables(struct db *db, void (*visit)(void *context, const char *schema, const char *name),
               void *context, struct wc_error *err)
{
    struct visitor visitor = {visit, context};
    if (db->driver->list_tables) {
        db->driver->list_tables(db, visit, context);
        return WC_OK;
    }
    return db_query(db, db->driver->tables_sql, PG_PARAMS(db->only_read ? "t" : "f"), visit_table,
                    &visitor, err);
}

enum wc_status
db_scan(struct db *db, const struct table_def *table, const char *where, db_row_fn take,
        void *context, struct wc_error *err)
{
    return db->driver->scan(db, table, where, take, context, err);
}

enum wc_status
db_copy_subject(struct db *db, const struct table_def *table, const char **sql,
                struct wc_error *err)
{
    return db->driver->copy_subject(db, table, sql, err);
}

enum wc_status
db_answers_agree(struct db *source, const char *source_sql, struct db *target,
                 const char *target_sql, bool *agree, struct wc_error *err)
{
    char *ours = NULL;
    char *theirs = NULL;
    enum wc_status status = db_query_value(source, source_sql, NULL, &ours, err);
    if (status == WC_OK)
        status = db_query_value(target, target_sql, NULL, &theirs, err);
    *agree = ours && theirs && strcmp(ours, theirs) == 0;
    free(ours);
    free(theirs);
    return status;
}
