/*
 * Large objects lie in a catalog, whose pages the WAL does not give as rows. So they are compared
 * by digest, a few hundred at a time, and those that differ are written again under the same
 * numbers.
 */
#include <stdlib.h>

#include "base/log.h"
#include "base/position.h"
#include "base/signals.h"
#include "level.h"
#include "sql/ddl/internal.h"

enum { CHUNK_SIZE = 1 << 20 };

/*
 * Each object's digest, and the statements that give it its privileges and comment, and its owner.
 * Only a superuser can give things to one. $1 and $2 bound the numbers.
 */
static const char OBJECTS_SQL[] =
    "SELECT m.oid, (WITH RECURSIVE chunk(place, digest, is_full) AS (SELECT 0::int8, '', true"
    "   UNION ALL SELECT place + 4194304, md5(digest || md5(data)), length(data) = 4194304 FROM "
    "chunk,"
    "   LATERAL (SELECT lo_get(m.oid, place, 4194304) AS data OFFSET 0) AS next WHERE is_full)"
    "  SELECT digest FROM chunk WHERE NOT is_full),"
    " concat((SELECT string_agg(format('GRANT %s ON LARGE OBJECT %s TO %s%s;', privilege_type, "
    "m.oid,"
    "   CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END,"
    "   CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END), '' ORDER BY grantee::regrole::text, "
    "privilege_type)"
    "   FROM aclexplode(nullif(lomacl, '{}')) WHERE grantee <> lomowner),"
    "  (SELECT format('COMMENT ON LARGE OBJECT %s IS %L;', m.oid, description) FROM pg_description"
    "   WHERE objoid = m.oid AND classoid = 'pg_largeobject'::regclass)),"
    " format('ALTER LARGE OBJECT %s OWNER TO %s', m.oid, lomowner::regrole),"
    " (SELECT rolsuper FROM pg_roles r WHERE r.oid = lomowner), lomowner::regrole"
    " FROM (SELECT oid, lomowner, lomacl FROM pg_largeobject_metadata WHERE oid > $1::int8::oid"
    "  AND oid <= $2::int8::oid ORDER BY oid LIMIT 300) AS m ORDER BY 1";
enum { OID, DIGEST, GRANTS, OWNING, IS_SUPERUSERS, OWNER };

static const char NUMBERS_SQL[] =
    "SELECT oid FROM pg_largeobject_metadata WHERE oid > $1::int8::oid AND oid <= $2::int8::oid";

struct copying {
    const struct levelling *levelling;
    struct schema_sync *sync;
    struct schema_record record;
    struct lookup present; /* on the target, within the range at work */
    size_t written;
};

static uint64_t
digest_of_row(const PGresult *rows, int row)
{
    char *text = wc_format("%s %s %s", PQgetvalue(rows, row, DIGEST), PQgetvalue(rows, row, GRANTS),
                           PQgetvalue(rows, row, OWNING));
    uint64_t digest = (uint64_t)schema_item_of(text) | 1;
    free(text);
    return digest;
}

static enum wc_status
is_equal_on_target(const struct copying *self, const PGresult *rows, int row, bool *is_equal,
                   struct wc_error *err)
{
    PGresult *own = NULL;
    WC_TRY(pg_query(
        db_pg(self->sync->target), OBJECTS_SQL,
        PG_PARAMS(number_text(pg_get_int(rows, row, OID) - 1).text, PQgetvalue(rows, row, OID)),
        &own, err));
    *is_equal = PQntuples(own) == 1;
    for (int column = DIGEST;
         *is_equal && column <= (pg_get_bool(rows, row, IS_SUPERUSERS) ? GRANTS : OWNING); column++)
        *is_equal = strcmp(PQgetvalue(own, 0, column), PQgetvalue(rows, row, column)) == 0;
    PQclear(own);
    return WC_OK;
}

static enum wc_status
copy_bytes(const struct copying *self, const char *oid, struct wc_error *err)
{
    for (int64_t at = 0;; at += CHUNK_SIZE) {
        PGresult *chunk = NULL;
        struct number_text place = number_text(at);
        struct wc_bytes params[] = {wc_bytes_of(oid), wc_bytes_of(place.text), {0}};
        WC_TRY(pg_query_binary(db_pg(self->sync->source),
                               "SELECT lo_get($1::text::oid, $2::text::int8, 1048576)", params, 2,
                               &chunk, err));
        params[2] = (struct wc_bytes){(const uint8_t *)PQgetvalue(chunk, 0, 0),
                                      (size_t)PQgetlength(chunk, 0, 0)};
        enum wc_status status =
            pg_query_binary(db_pg(self->sync->target),
                            at == 0 ? "SELECT lo_from_bytea($1::text::oid, $3::bytea), $2::text"
                                    : "SELECT lo_put($1::text::oid, $2::text::int8, $3::bytea)",
                            params, 3, NULL, err);
        PQclear(chunk);
        if (status != WC_OK || params[2].len < CHUNK_SIZE)
            return status;
    }
}

static enum wc_status
write_object(struct copying *self, const PGresult *rows, int row, bool replaces,
             struct wc_error *err)
{
    struct db *db = self->sync->target;
    const char *oid = PQgetvalue(rows, row, OID);
    char *may_own = NULL;
    if (replaces)
        WC_TRY(db_run(db, "SELECT lo_unlink($1::oid)", PG_PARAMS(oid), NULL, err));
    WC_TRY(copy_bytes(self, oid, err));
    if (pg_get_bool(rows, row, IS_SUPERUSERS))
        WC_TRY(db_query_value(
            db,
            "SELECT 1 FROM pg_roles WHERE oid::regrole::text = $1 AND pg_has_role(oid, 'MEMBER')",
            PG_PARAMS(PQgetvalue(rows, row, OWNER)), &may_own, err));
    char *sql =
        wc_format("%s; %s",
                  may_own || !pg_get_bool(rows, row, IS_SUPERUSERS) ? PQgetvalue(rows, row, OWNING)
                                                                    : "SELECT",
                  PQgetvalue(rows, row, GRANTS));
    enum wc_status status = db_run(db, sql, NULL, NULL, err);
    free(sql);
    free(may_own);
    self->written++;
    return status;
}

static void
report(const struct copying *self, const char *oid, const char *how)
{
    const struct difference_sink *differences = self->levelling->differences;
    char *text = wc_format("large object %s %s", oid, how);
    differences->report(differences->context, text);
    free(text);
}

static enum wc_status
level_object(struct copying *self, const PGresult *rows, int row, struct wc_error *err)
{
    const char *oid = PQgetvalue(rows, row, OID);
    void **is_present = lookup_at(&self->present, oid);
    bool has = *is_present, is_equal = false;
    struct schema_row *recorded = schema_record_find(&self->record, pg_get_int(rows, row, OID));
    *is_present = NULL;
    if (has && recorded && !self->levelling->differences)
        is_equal = recorded->fields.source_digest == digest_of_row(rows, row);
    else if (has)
        WC_TRY(is_equal_on_target(self, rows, row, &is_equal, err));
    if (self->levelling->differences) {
        if (!is_equal)
            report(self, oid, has ? "differs" : "is missing");
        return WC_OK;
    }
    if (has && !is_equal && !recorded) {
        sync_add_trouble(self->sync,
                         "the target has another large object under the source's number %1$s; "
                         "if it may go, run there: SELECT lo_unlink(%1$s)",
                         oid);
        return WC_OK;
    }
    if (!is_equal)
        WC_TRY(write_object(self, rows, row, has, err));
    schema_record_put(&self->record, pg_get_int(rows, row, OID),
                      (struct schema_fields){.source_digest = digest_of_row(rows, row)})
        ->is_seen = true;
    return WC_OK;
}

static enum wc_status
take_number(void *context, const struct wf_datum *row, struct wc_error *err)
{
    (void)err;
    *lookup_at(context, field_text(row)) = context;
    return WC_OK;
}

/* What is left in present is not on the source. */
static enum wc_status
remove_the_unlinked(struct copying *self, struct wc_error *err)
{
    for (struct schema_row *row = self->record.rows; row; row = row->hh.next) {
        struct number_text oid = number_text(row->item);
        bool is_left = lookup_get(&self->present, oid.text);
        if (is_left && self->levelling->differences)
            report(self, oid.text, "is gone from the source");
        else if (is_left)
            WC_TRY(db_run(self->sync->target, "SELECT lo_unlink($1::oid)", PG_PARAMS(oid.text),
                          NULL, err));
        if (!row->is_seen)
            schema_record_remove(row);
    }
    return self->levelling->differences ? WC_OK : schema_record_write(&self->record, err);
}

static enum wc_status
level_range(struct copying *self, const PGresult *rows, int64_t after, int64_t last,
            struct wc_error *err)
{
    struct db *db = self->sync->target;
    WC_TRY(db_begin(db, err));
    WC_TRY(db_query(db, NUMBERS_SQL, PG_PARAMS(number_text(after).text, number_text(last).text),
                    take_number, &self->present, err));
    if (self->sync->node >= 0)
        WC_TRY(schema_record_load_range(&self->record, after, last, err));
    for (int row = 0; row < PQntuples(rows); row++)
        if (level_object(self, rows, row, err) != WC_OK)
            return wc_context(err, "large object %s", PQgetvalue(rows, row, OID));
    WC_TRY(remove_the_unlinked(self, err));
    return db_commit(db, err);
}

/* With --table, they come only if a selected table can refer to one. */
static enum wc_status
are_selected(struct schema_sync *sync, bool *selected, struct wc_error *err)
{
    static const char sql[] =
        "SELECT DISTINCT nspname, relname FROM pg_class c JOIN pg_namespace n ON n.oid = "
        "relnamespace"
        " JOIN pg_attribute ON attrelid = c.oid AND attnum > 0 JOIN pg_type t ON t.oid = atttypid"
        " WHERE c.oid >= 16384 AND relkind = 'r' AND 26 IN (t.oid, typbasetype, typelem)";
    const struct settings *settings = sync->settings;
    *selected = settings->tables.count == 0 && !settings->copy.table_filter &&
                !settings->copy.schema_filter;
    struct schema_source source = sync_schema_source(sync);
    struct plan plan = {db_dialect(sync->target), .settings = settings, .source = &source,
                        .err = err};
    struct answer tables = *selected ? (struct answer){0} : ask_source(&plan, sql, NULL);
    for (size_t i = 0; i < tables.count && !*selected; i++)
        *selected = is_selected_on_source(&plan, tables.rows[i][0], tables.rows[i][1]);
    enum wc_status status = plan.status;
    plan_release(&plan);
    return status;
}

static enum wc_status
level_all(struct copying *self, struct wc_error *err)
{
    const _Atomic bool *stopping = self->levelling->stopping;
    bool selected;
    WC_TRY(are_selected(self->sync, &selected, err));
    for (int64_t after = 0; selected && after < UINT32_MAX;) {
        PGresult *rows = NULL;
        if (signals_stop_requested() || (stopping && *stopping))
            return wc_fail(err, WC_RETRY, "stopped before the target had all large objects");
        if (pg_query(db_pg(self->sync->source), OBJECTS_SQL,
                     PG_PARAMS(number_text(after).text, "4294967295"), &rows, err) != WC_OK)
            return err->status != WC_FAILED
                       ? err->status
                       : wc_remedy(
                             err,
                             "to let the role read them all, have a superuser run on the source: "
                             "ALTER ROLE <walcap's role> SET lo_compat_privileges = on");
        int64_t last =
            PQntuples(rows) > 0 ? pg_get_int(rows, PQntuples(rows) - 1, OID) : UINT32_MAX;
        enum wc_status status = level_range(self, rows, after, last, err);
        PQclear(rows);
        lookup_release(&self->present, false);
        if (status != WC_OK) {
            db_rollback(self->sync->target);
            return status;
        }
        after = last;
    }
    return WC_OK;
}

enum wc_status
level_large_objects(const struct levelling *levelling, struct wc_error *err)
{
    struct schema_sync *sync = levelling->sync;
    if (!levelling->copies_all || !sync_is_native(sync) || sync->is_in_loop)
        return WC_OK;
    struct copying self = {levelling, sync,
                           .record = {sync->target, sync->node, .part = SCHEMA_LARGE_OBJECT}};
    WC_TRY(level_enter_source(levelling, err));
    enum wc_status status = level_all(&self, err);
    schema_record_release(&self.record);
    if (status == WC_OK && self.written > 0)
        log_info("wrote %zu large object%s to the target", self.written,
                 self.written == 1 ? "" : "s");
    if (status != WC_OK && status != WC_RETRY && !levelling->differences) {
        sync_add_trouble(sync, "the target lacks large objects: %s", err->message);
        status = WC_OK;
    }
    return level_leave_source(levelling, status);
}
