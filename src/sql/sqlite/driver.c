/* The driver for SQLite. */
#include "driver.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/log.h"
#include "base/text.h"
#include "dialect.h"
#include "sql/literal_write.h"
#include "sql/value.h"
#include "walfmt/floats.h"

static struct sqlite *
self_of(struct db *db)
{
    return (struct sqlite *)db;
}

enum wc_status
sqlite_fail(struct sqlite *self, struct wc_error *err)
{
    int code = sqlite3_errcode(self->file);
    enum wc_status status = WC_FAILED;
    if (code == SQLITE_BUSY || code == SQLITE_LOCKED || code == SQLITE_FULL ||
        code == SQLITE_PROTOCOL)
        status = WC_RETRY;
    if (code == SQLITE_CONSTRAINT || code == SQLITE_MISMATCH || code == SQLITE_TOOBIG)
        status = WC_REJECTED;
    wc_fail(err, status, "the %s says: %s", self->db.label, sqlite3_errmsg(self->file));
    if (code == SQLITE_BUSY)
        wc_remedy(err, "end the other program's transaction, or raise --timeout");
    return status;
}

static void
put_field(const struct sqlite *self, sqlite3_stmt *statement, int i, struct wc_buf *out)
{
    int kind = sqlite3_column_type(statement, i);
    if (kind == SQLITE_FLOAT) {
        wf_put_float8(out, sqlite3_column_double(statement, i));
        return;
    }
    struct wc_bytes bytes = {kind == SQLITE_BLOB ? sqlite3_column_blob(statement, i)
                                                 : sqlite3_column_text(statement, i),
                             0};
    bytes.len = (size_t)sqlite3_column_bytes(statement, i);
    bool is_bool = self->scanned && self->scanned->columns[i].family == FAMILY_BOOL;
    if (kind == SQLITE_BLOB) {
        wc_buf_puts(out, "\\x");
        wc_buf_put_hex(out, bytes);
    } else if (kind == SQLITE_INTEGER && is_bool && truth_of(bytes) >= 0) {
        wc_buf_putc(out, truth_of(bytes) ? 't' : 'f');
    } else {
        wc_buf_put(out, bytes.ptr, bytes.len);
    }
}

static enum wc_status
step(struct sqlite *self, sqlite3_stmt *statement, db_row_fn take, void *context,
     struct wc_error *err)
{
    struct fields fields = {0};
    enum wc_status status = WC_OK;
    int code = SQLITE_DONE;
    while (status == WC_OK && (code = sqlite3_step(statement)) == SQLITE_ROW) {
        for (int i = 0; i < sqlite3_column_count(statement) && take; i++) {
            bool is_null = sqlite3_column_type(statement, i) == SQLITE_NULL;
            if (!is_null)
                put_field(self, statement, i, &fields.text);
            fields_end_one(&fields, is_null);
        }
        if (take)
            status = take(context, fields_take_row(&fields), err);
    }
    fields_free(&fields);
    return status == WC_OK && code != SQLITE_DONE ? sqlite_fail(self, err) : status;
}

static enum wc_status
run(struct db *db, const char *sql, const char *const *params, db_row_fn take, void *context,
    uint64_t *matched, struct wc_error *err)
{
    struct sqlite *self = self_of(db);
    log_trace("to the %s: %.2000s", db->label, sql);
    uint64_t rows = 0;
    while (*sql) {
        sqlite3_stmt *statement;
        if (sqlite3_prepare_v2(self->file, sql, -1, &statement, &sql) != SQLITE_OK)
            return sqlite_fail(self, err);
        if (!statement)
            continue;
        for (int i = 1; params && i <= sqlite3_bind_parameter_count(statement); i++) {
            const char *name = sqlite3_bind_parameter_name(statement, i);
            sqlite3_bind_text(statement, i, params[strtol(name + 1, NULL, 10) - 1], -1,
                              SQLITE_STATIC);
        }
        /* The count of the last statement that changed rows outlasts those that change none. */
        sqlite3_int64 before = sqlite3_total_changes64(self->file);
        enum wc_status status = step(self, statement, take, context, err);
        sqlite3_finalize(statement);
        WC_TRY(status);
        if (sqlite3_total_changes64(self->file) > before)
            rows += (uint64_t)sqlite3_changes64(self->file);
    }
    if (matched)
        *matched = rows;
    return WC_OK;
}

static enum wc_status
begin(struct db *db, struct wc_error *err)
{
    return db_run(db, "BEGIN IMMEDIATE", NULL, NULL, err);
}

static enum wc_status
commit(struct db *db, struct wc_error *err)
{
    return db_run(db, "COMMIT", NULL, NULL, err);
}

static void
rollback(struct db *db)
{
    struct wc_error ignored;
    if (!sqlite3_get_autocommit(self_of(db)->file))
        db->lost = db_run(db, "ROLLBACK", NULL, NULL, &ignored) != WC_OK;
}

static enum wc_status
act_as_replica(struct db *db, bool *done, struct wc_error *err)
{
    *done = true;
    if (sqlite3_db_config(self_of(db)->file, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL) != SQLITE_OK)
        return sqlite_fail(self_of(db), err);
    return WC_OK;
}

static enum wc_status
describe_column(void *context, const struct wf_datum *row, struct wc_error *err)
{
    (void)err;
    enum { NAME, TYPE, NOT_NULL, PRIMARY_PLACE, HIDDEN };
    struct column_def *column = described_column(context, field_text(&row[NAME]));
    sqlite_column_set_type(column, field_text(&row[TYPE]));
    size_t place = (size_t)field_number(&row[PRIMARY_PLACE]);
    column->not_null = field_is_true(&row[NOT_NULL]) || place > 0;
    column->generated = field_number(&row[HIDDEN]) > 0;
    described_in_primary(context, place);
    return WC_OK;
}

static enum wc_status
describe(struct db *db, struct table_def *table, struct wc_error *err)
{
    /* Reading the schema's table makes SQLite see what other connections have changed. */
    WC_TRY(db_query(db,
                    "SELECT 1 FROM sqlite_master WHERE 0;"
                    "SELECT name, type, `notnull`, pk, hidden FROM pragma_table_xinfo($1)"
                    " WHERE hidden <> 1 ORDER BY cid",
                    PG_PARAMS(table->name), describe_column, table, err));
    return table->column_count > 0 ? WC_OK : WC_MISSING;
}

static enum wc_status
scan(struct db *db, const struct table_def *table, const char *where, db_row_fn take, void *context,
     struct wc_error *err)
{
    self_of(db)->scanned = table;
    enum wc_status status =
        db_query(db, select_rows(db, table, NULL, "", where), NULL, take, context, err);
    self_of(db)->scanned = NULL;
    return status;
}

static void
close_file(struct db *db)
{
    sqlite3_close(self_of(db)->file);
}

static void
free_statement(struct db *db, void *handle)
{
    (void)db;
    sqlite3_finalize(handle);
}

static bool
is_duplicate(struct db *db, const struct wc_error *err)
{
    (void)db;
    return strstr(err->message, "UNIQUE constraint") != NULL;
}

static void
edit_table(sqlite3_context *call, int count, sqlite3_value **values)
{
    const char *texts[4];
    (void)count;
    for (size_t i = 0; i < ARRAY_LEN(texts); i++)
        texts[i] = sqlite3_value_text(values[i]) ? (const char *)sqlite3_value_text(values[i]) : "";
    sqlite3_result_text(call, sqlite_edit_table(texts[0], texts[1], texts[2], texts[3]), -1, free);
}

static enum wc_status
open_database(const struct db_request *request, struct db **out, struct wc_error *err)
{
    struct sqlite *self = wc_alloc(sizeof *self);
    struct db *db = *out = &self->db;
    *db = (struct db){&sqlite_driver, request->dialect, request->label,
                      .only_schema = wc_strdup("main"), .own_schema = wc_strdup("main")};
    const char *path = sqlite_path(request->uri);
    if (!*path || strcmp(path, ":memory:") == 0 || has_prefix(path, "file:"))
        return wc_fail(err, WC_USAGE, "--%s names no file; write sqlite:FILE", db->label);
    if (request->schema && strcmp(request->schema, "main") != 0 &&
        strcmp(request->schema, "public") != 0)
        return wc_fail(err, WC_USAGE, "SQLite has no schemas; leave out --%s",
                       request->schema_flag);

    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX |
                (request->only_looks ? 0 : SQLITE_OPEN_CREATE);
    if (sqlite3_open_v2(path, &self->file, flags, NULL) != SQLITE_OK)
        return wc_fail(err, request->only_looks && access(path, F_OK) != 0 ? WC_MISSING : WC_FAILED,
                       "cannot open the %s %s: %s; check the path in --%s", db->label, path,
                       strerror(sqlite3_system_errno(self->file)), db->label);
    db->name = wc_format("sqlite:%s", sqlite3_db_filename(self->file, "main"));
    sqlite3_busy_timeout(self->file, (int)WC_MIN(request->timeout_ms, INT_MAX));
    sqlite3_create_function(self->file, SQLITE_EDIT_FUNCTION, 4, SQLITE_UTF8 | SQLITE_DIRECTONLY,
                            NULL, edit_table, NULL, NULL);

    char *encoding;
    WC_TRY(db_query_value(db, "SELECT 1 FROM sqlite_master WHERE 0; PRAGMA encoding", NULL,
                          &encoding, err));
    bool is_utf8 = has_prefix(encoding, "UTF-8");
    free(encoding);
    if (!is_utf8)
        return wc_fail(err, WC_FAILED, "the %s %s is not in UTF-8; use a new file", db->label,
                       path);
    /* With a write-ahead log, readers and walcap do not wait for each other. */
    if (!request->only_looks)
        WC_TRY(db_run(db, "PRAGMA journal_mode = WAL", NULL, NULL, err));
    return db_run(
        db, "PRAGMA synchronous = FULL; PRAGMA foreign_keys = OFF; PRAGMA cache_size = -16384",
        NULL, NULL, err);
}

const struct driver sqlite_driver = {
    .open = open_database,
    .close = close_file,
    .run = run,
    .begin = begin,
    .commit = commit,
    .rollback = rollback,
    .act_as_replica = act_as_replica,
    .is_duplicate = is_duplicate,
    .free_statement = free_statement,
    .describe = describe,
    .tables_sql = "SELECT 'main', name FROM sqlite_master"
                  " WHERE type = 'table' AND name NOT GLOB 'sqlite_*' ORDER BY name",
    .scan = scan,
    .write = sqlite_write,
    .find_ambiguous = literal_find_ambiguous,
    .empty = literal_empty,
};
