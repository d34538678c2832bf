/* For preflight: whether walcap may write to a database. */
#include <stdlib.h>

#include "dialect.h"

struct probe {
    struct db *db;
    const char *label;
    struct db_verdict *verdict;
};

enum { SERVER_READ_ONLY, SERVER_FLUSHES, SERVER_USER, SERVER_VERSION };

static enum wc_status
judge(void *context, const struct wf_datum *row, struct wc_error *err)
{
    struct probe *probe = context;
    if (!strchr("0", *field_text(&row[SERVER_READ_ONLY])) &&
        strcmp(field_text(&row[SERVER_READ_ONLY]), "OFF") != 0)
        return wc_fail(
            err, WC_FAILED,
            "the %s is read-only; give its primary as --%s, or run: SET GLOBAL read_only = 0",
            probe->label, probe->label);
    if (!strchr("13", *field_text(&row[SERVER_FLUSHES])))
        probe->verdict->durability_warning = wc_format(
            "a crash may take commits from the %s that the source has let go of; run: SET "
            "GLOBAL innodb_flush_log_at_trx_commit = 1",
            probe->label);
    probe->verdict->summary =
        wc_format("%s %s, database \"%s\" is writable, and user %s may create tables",
                  db_dialect(probe->db)->name, field_text(&row[SERVER_VERSION]),
                  db_own_schema(probe->db), field_text(&row[SERVER_USER]));
    return WC_OK;
}

/* Preparing a statement checks the right to run it, through roles too, and changes nothing. */
enum wc_status
mysql_check_access(struct db *db, const char *label, const char *uri, struct db_verdict *out,
                   struct wc_error *err)
{
    (void)uri;
    WC_TRY(db_query(
        db, "SELECT @@read_only, @@innodb_flush_log_at_trx_commit, CURRENT_USER(), version()", NULL,
        judge, &(struct probe){db, label, out}, err));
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
