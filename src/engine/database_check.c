#include "database_check.h"

#include <libgen.h>
#include <stdlib.h>
#include <unistd.h>

#include "postgres/pg.h"
#include "sql/db.h"

/* What one flag leads to. Its label is also the name of the check. */
struct probe {
    struct checklist *list;
    const char *label;
    struct db *db;
    char *verdict;
};

enum { STANDBY, READ_ONLY, ROLE, SCHEMA, QUOTED_DATABASE, DATABASE, MAY_CREATE };

static const char POSTGRESQL_SQL[] =
    "SELECT pg_is_in_recovery(), current_setting('transaction_read_only')::bool,"
    " quote_ident(current_user), quote_ident($1), quote_ident(current_database()),"
    " current_database(),"
    " (SELECT has_schema_privilege(oid, 'CREATE') AND has_schema_privilege(oid, 'USAGE')"
    "  FROM pg_namespace WHERE nspname::text = $1)";

static enum wc_status
judge_postgresql(void *context, const struct wf_datum *row, struct wc_error *err)
{
    struct probe *probe = context;
    const char *label = probe->label, *role = field_text(&row[ROLE]),
               *schema = field_text(&row[SCHEMA]);
    if (*field_text(&row[STANDBY]) == 't')
        return wc_fail(err, WC_FAILED, "the %s is a standby; give its primary as --%s", label,
                       label);
    if (*field_text(&row[READ_ONLY]) == 't')
        return wc_fail(err, WC_FAILED,
                       "the %s is read-only; run: ALTER ROLE %s IN DATABASE %s SET "
                       "default_transaction_read_only = off",
                       label, role, field_text(&row[QUOTED_DATABASE]));
    if (row[MAY_CREATE].form == WF_NULL)
        return wc_fail(err, WC_FAILED,
                       "the %s has no schema %s; run: CREATE SCHEMA %s AUTHORIZATION %s", label,
                       schema, schema, role);
    if (*field_text(&row[MAY_CREATE]) != 't')
        return wc_fail(err, WC_FAILED,
                       "role %s cannot create tables in the %s's schema %s; run: GRANT USAGE, "
                       "CREATE ON SCHEMA %s TO %s",
                       role, label, schema, schema, role);
    bool is_cockroachdb = db_dialect(probe->db)->engine == ENGINE_COCKROACHDB;
    probe->verdict =
        wc_format("%sdatabase \"%s\" is writable, and role %s may create tables in schema %s",
                  is_cockroachdb ? "CockroachDB's " : "", field_text(&row[DATABASE]), role, schema);
    return WC_OK;
}

enum { MYSQL_READ_ONLY, MYSQL_FLUSHES, MYSQL_USER, MYSQL_VERSION };

static enum wc_status
judge_mysql(void *context, const struct wf_datum *row, struct wc_error *err)
{
    struct probe *probe = context;
    if (!strchr("0", *field_text(&row[MYSQL_READ_ONLY])) &&
        strcmp(field_text(&row[MYSQL_READ_ONLY]), "OFF") != 0)
        return wc_fail(
            err, WC_FAILED,
            "the %s is read-only; give its primary as --%s, or run: SET GLOBAL read_only = 0",
            probe->label, probe->label);
    if (!strchr("13", *field_text(&row[MYSQL_FLUSHES])))
        checklist_add(
            probe->list, "durability", CHECK_WARNING,
            "a crash may take commits from the %s that the source has let go of; run: SET "
            "GLOBAL innodb_flush_log_at_trx_commit = 1",
            probe->label);
    probe->verdict = wc_format("%s %s, database \"%s\" is writable, and user %s may create tables",
                               db_dialect(probe->db)->name, field_text(&row[MYSQL_VERSION]),
                               db_own_schema(probe->db), field_text(&row[MYSQL_USER]));
    return WC_OK;
}

/* Preparing a statement checks the right to run it, through roles too, and changes nothing. */
static enum wc_status
check_mysql(struct probe *probe, struct wc_error *err)
{
    struct db *db = probe->db;
    WC_TRY(db_query(
        db, "SELECT @@read_only, @@innodb_flush_log_at_trx_commit, CURRENT_USER(), version()", NULL,
        judge_mysql, probe, err));
    enum wc_status status =
        db_run(db, "PREPARE probe FROM 'CREATE TABLE bus_push_probe (a INT)'", NULL, NULL, err);
    if (status != WC_FAILED)
        return status;
    char *user = NULL;
    struct wc_error ignored;
    if (db_query_value(db, "SELECT CURRENT_USER()", NULL, &user, &ignored) != WC_OK)
        return status;
    char *host = strrchr(user, '@');
    *host++ = '\0';
    struct wc_buf grant = {0};
    const char *const pieces[] = {"", db_own_schema(db), ".* TO ", user, "@", host};
    for (size_t i = 0; i < ARRAY_LEN(pieces); i += 2) {
        wc_buf_puts(&grant, pieces[i]);
        dialect_put_name(db_dialect(db), pieces[i + 1], &grant);
    }
    wc_remedy(err, "run: GRANT SELECT, INSERT, UPDATE, DELETE, CREATE, ALTER, DROP, TRIGGER ON %s",
              wc_buf_text(&grant));
    wc_buf_free(&grant);
    free(user);
    return status;
}

/* SQLite keeps its log beside the file, so the directory must be writable too. */
static enum wc_status
check_sqlite(struct probe *probe, const char *path, struct wc_error *err)
{
    char *copy = wc_strdup(path);
    bool exists = access(path, F_OK) == 0;
    bool writable = access(dirname(copy), W_OK | X_OK) == 0 && (!exists || access(path, W_OK) == 0);
    free(copy);
    if (!writable)
        return wc_fail(
            err, WC_FAILED,
            "cannot write to %s and its directory; make it, or give this user the right to", path);
    probe->verdict = wc_format("SQLite file %s %s", path, exists ? "is writable" : "can be made");
    return WC_OK;
}

static enum wc_status
check_engine(struct probe *probe, const char *uri, const struct settings *settings,
             struct wc_error *err)
{
    enum wc_status status = db_open(probe->label, uri, settings, &probe->db, err);
    if (db_engine_of(uri) == ENGINE_SQLITE && (status == WC_OK || status == WC_MISSING))
        return check_sqlite(probe, db_sqlite_path(uri), err);
    WC_TRY(status);
    if (!db_pg(probe->db))
        return check_mysql(probe, err);
    return db_query(probe->db, POSTGRESQL_SQL, PG_PARAMS(db_schema_for(probe->db, "public")),
                    judge_postgresql, probe, err);
}

void
database_check(struct checklist *list, const char *label, const char *uri,
               const struct settings *settings)
{
    struct probe probe = {.list = list, .label = label};
    struct wc_error err;

    enum wc_status status = check_engine(&probe, uri, settings, &err);
    if (checklist_passes(list, label, status, &err))
        checklist_add(list, label, CHECK_OK, "%s", probe.verdict);
    free(probe.verdict);
    db_close(probe.db);
}
