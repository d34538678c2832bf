/* The table of SQL engines, and choosing one. Each is defined in its own folder under src/sql/. */
#include "base/text.h"
#include "internal.h"
#include "names.h"

/* The first row takes the URIs that no other claims. */
// clang-format off
#define ENGINES(ROW) \
    ROW(postgresql_dialect) \
    ROW(cockroachdb_dialect) \
    ROW(mysql_dialect) \
    ROW(mariadb_dialect) \
    ROW(sqlite_dialect) \
    ROW(oracle_dialect)
// clang-format on

#define DECLARE(name) extern const struct dialect name;
ENGINES(DECLARE)

#define ADDRESS(name) &(name),
static const struct dialect *const dialects[] = {ENGINES(ADDRESS) NULL};

const struct dialect *
dialect_for_uri(const char *uri)
{
    for (size_t row = 0; row < ARRAY_LEN(dialects) - 1; row++)
        for (size_t i = 0; i < ARRAY_LEN(dialects[row]->schemes); i++)
            if (dialects[row]->schemes[i] && has_prefix(uri, dialects[row]->schemes[i]))
                return dialects[row];
    return dialects[0];
}

const struct dialect *
dialect_for_script(const char *id)
{
    for (const struct dialect *const *row = dialects; *row; row++)
        if ((*row)->script_session && strcmp((*row)->id, id) == 0)
            return *row;
    return NULL;
}

void
dialect_put_script_ids(struct wc_buf *out)
{
    size_t left = 0;
    for (const struct dialect *const *row = dialects; *row; row++)
        left += (*row)->script_session != NULL;
    for (const struct dialect *const *row = dialects; *row; row++) {
        if (!(*row)->script_session)
            continue;
        left--;
        wc_buf_printf(out, "%s%s", (*row)->id, left > 1 ? ", " : left == 1 ? " or " : "");
    }
}

static enum wc_status
open_driver(struct db_request *request, struct db **out, struct wc_error *err)
{
    const struct dialect *dialect = request->dialect = dialect_for_uri(request->uri);
    request->dialects = dialects;
    if (dialect->driver)
        return dialect->driver->open(request, out, err);
    wc_fail(err, WC_FAILED,
            "--%s needs the %s feature, which this walcap was built without; build it with "
            "-D%s=enabled",
            request->label, dialect->id, dialect->id);
    return WC_FAILED;
}

enum wc_status
db_open(const char *label, const char *uri, const struct settings *settings, struct db **out,
        struct wc_error *err)
{
    const struct command *command = settings->command;
    struct db_request request = {label, uri, .timeout_ms = settings->timeout_ms};
    request.only_looks = command->creates_no_database;
    request.holds_changes = settings->source_traits.stages_changes || strcmp(label, "target") == 0;
    request.replicates = settings->source_traits.uses_walsender;
    request.source = settings->source;
    request.settings = settings;
    if (strcmp(label, "target") == 0) {
        request.schema = settings->target_schema;
        request.schema_flag = "target-schema";
    } else if (strcmp(label, "state") == 0) {
        request.schema = settings->changefeed.staging_schema;
        request.schema_flag = "staging-schema";
    }
    struct db *db = NULL;
    enum wc_status status = open_driver(&request, &db, err);
    if (status == WC_OK && strcmp(label, "target") == 0 && db->dialect->uses_libpq) {
        db->shortens_names =
            dialect_for_uri(settings->source)->has_binlog || settings->kafka.topics.count > 0;
        /* A command that reads PostgreSQL's log or tables has no use for them. */
        if (db->shortens_names || !settings->source_traits.uses_walsender)
            status = db_load_aliases(db, err);
    }
    if (status != WC_OK) {
        db_close(db);
        return status;
    }
    db->rules = strcmp(label, "target") == 0 ? settings->rules : NULL;
    db->kept_names = kept_names_new();
    db->only_read = command->compares_target || strcmp(label, "source") == 0;
    db->statement_limit = (size_t)settings->apply.statement_cache_size;
    *out = db;
    return WC_OK;
}

enum wc_status
db_check_access(const char *label, const char *uri, const struct settings *settings,
                struct db_verdict *out, struct wc_error *err)
{
    struct db *db = NULL;
    *out = (struct db_verdict){0};
    enum wc_status status = db_open(label, uri, settings, &db, err);
    const struct dialect *dialect = db ? db->dialect : dialect_for_uri(uri);
    if (status == WC_OK || (status == WC_MISSING && dialect->is_file))
        status = dialect->check_access(db, label, uri, out, err);
    db_close(db);
    return status;
}
