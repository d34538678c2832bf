#include "failures.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/log.h"
#include "sql/postgresql/dialect.h"

#define MESSAGE_TOO_LONG "08P01"
#define TABLE_IS_LOCKED "57000"

static const char LOCKED_SQL[] =
    "SELECT nspname, relname, c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace"
    " WHERE 'schema_locked=true' = ANY (reloptions)";

static const char NAME_SQL[] =
    "SELECT quote_ident(nspname::text) || '.' || quote_ident(relname::text) FROM pg_class c"
    " JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = $1::oid";

/* The tables with schema_locked that a statement names. It may rename them, so they go by OID. */
struct locked {
    const struct dialect *dialect;
    const char *sql;
    struct string_list oids;
};

/* As the server spells it in the definition of an index or a foreign key. */
static bool
has_bare_name(const char *sql, const char *table)
{
    struct wc_buf name = {0};
    put_identifier(table, &name);
    const char *at = sql;
    while ((at = strstr(at + 1, wc_buf_text(&name))) &&
           !(strchr(" .", at[-1]) && strchr(" (", at[name.len])))
        ;
    wc_buf_free(&name);
    return at;
}

static enum wc_status
note_if_named(void *context, const struct wf_datum *row, struct wc_error *err)
{
    (void)err;
    struct locked *locked = context;
    struct wc_buf name = {0};
    dialect_put_table(locked->dialect, field_text(&row[0]), field_text(&row[1]), &name);
    if (strstr(locked->sql, wc_buf_text(&name)) || has_bare_name(locked->sql, field_text(&row[1])))
        string_list_add(&locked->oids, field_text(&row[2]));
    wc_buf_free(&name);
    return WC_OK;
}

static enum wc_status
run_once(struct db *db, const char *sql, struct wc_error *err)
{
    return postgresql_run_once(db, sql, NULL, NULL, NULL, NULL, err);
}

static enum wc_status
set_locks(struct db *db, const struct string_list *oids, const char *value, struct wc_error *err)
{
    enum wc_status status = WC_OK;
    for (size_t i = 0; i < oids->count && status == WC_OK; i++) {
        char *name;
        WC_TRY(db_query_value(db, NAME_SQL, PG_PARAMS(oids->items[i]), &name, err));
        if (!name)
            continue;
        char *sql = wc_format("ALTER TABLE %s SET (schema_locked = %s)", name, value);
        log_debug("on the %s: %s", db->label, sql);
        status = run_once(db, sql, err);
        free(sql);
        free(name);
    }
    return status;
}

/* The server unlocks a table by itself for some DDL only, depending on its version and settings. */
static enum wc_status
run_unlocked(struct db *db, const char *sql, struct wc_error *err)
{
    struct locked locked = {.dialect = db->dialect, .sql = sql};
    enum wc_status status = db_query(db, LOCKED_SQL, NULL, note_if_named, &locked, err);
    if (status == WC_OK)
        status = set_locks(db, &locked.oids, "false", err);
    if (status == WC_OK)
        status = run_once(db, sql, err);
    /* No retry would help where the locked table is not one that the statement names. */
    if (status == WC_RETRY && strcmp(db->pg->sqlstate, TABLE_IS_LOCKED) == 0) {
        err->status = WC_FAILED;
        wc_caused_by(err, WC_CAUSE_DENIED);
        status = wc_remedy(err, "set schema_locked = false on that table");
    }
    struct wc_error later;
    if (!db->lost && set_locks(db, &locked.oids, "true", &later) != WC_OK)
        log_warning("a table stays without schema_locked: %s", later.message);
    string_list_free(&locked.oids);
    return status;
}

enum wc_status
cockroachdb_handle_failure(struct db *db, const char *sqlstate, const char *sql,
                           struct wc_error *err)
{
    if (strcmp(sqlstate, MESSAGE_TOO_LONG) == 0) {
        err->status = WC_REJECTED;
        return wc_remedy(err, "for so large a row, an admin runs: SET CLUSTER SETTING "
                              "sql.conn.max_read_buffer_message_size = '64MiB'");
    }
    if (strcmp(sqlstate, TABLE_IS_LOCKED) != 0 || !sql ||
        PQtransactionStatus(db->pg->conn) != PQTRANS_IDLE)
        return err->status;
    /* Else one thread would lock a table again just before another's statement on it. */
    static pthread_mutex_t unlocking = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&unlocking);
    enum wc_status status = run_unlocked(db, sql, err);
    pthread_mutex_unlock(&unlocking);
    return status;
}
