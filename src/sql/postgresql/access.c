/* For preflight: whether walcap may write to a database. */
#include "dialect.h"

struct probe {
    const char *label;
    struct db_verdict *verdict;
};

enum { STANDBY, READ_ONLY, ROLE, SCHEMA, QUOTED_DATABASE, DATABASE, MAY_CREATE };

static const char ACCESS_SQL[] =
    "SELECT pg_is_in_recovery(), current_setting('transaction_read_only')::bool,"
    " quote_ident(current_user), quote_ident($1), quote_ident(current_database()),"
    " current_database(),"
    " (SELECT has_schema_privilege(oid, 'CREATE') AND has_schema_privilege(oid, 'USAGE')"
    "  FROM pg_namespace WHERE nspname::text = $1)";

static enum wc_status
judge(void *context, const struct wf_datum *row, struct wc_error *err)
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
    probe->verdict->summary =
        wc_format("database \"%s\" is writable, and role %s may create tables in schema %s",
                  field_text(&row[DATABASE]), role, schema);
    return WC_OK;
}

enum wc_status
postgresql_check_access(struct db *db, const char *label, const char *uri, struct db_verdict *out,
                        struct wc_error *err)
{
    (void)uri;
    return db_query(db, ACCESS_SQL, PG_PARAMS(db_only_schema(db) ? db_only_schema(db) : "public"),
                    judge, &(struct probe){label, out}, err);
}
