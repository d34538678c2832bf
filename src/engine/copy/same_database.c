/* A source that is its own target would be emptied, fed its own changes, or found equal. */
#include "copy.h"
#include "sql/db.h"
#include "sql/postgresql/standby.h"
#include "sql/replicas.h"

static bool
keeps_a_schema(const struct copy_view *view, const struct db *target)
{
    for (size_t i = 0; i < view->table_count; i++) {
        const struct table_def *def = view->tables[i].def;
        if (strcmp(def->schema, db_place_for(target, def->schema, def->name).schema) == 0)
            return true;
    }
    return false;
}

static enum wc_status
has_table_in_place(const struct settings *settings, const struct db *target, bool *found,
                   struct wc_error *err)
{
    struct copy_view *view;
    struct pg_view_config config = {.only_looks = true, .only_names = true};
    WC_TRY(pg_view_open_as(settings, &config, &view, err));
    *found = keeps_a_schema(view, target);
    view->close(view);
    return WC_OK;
}

static enum wc_status
refuse_same_database(struct wc_error *err)
{
    return wc_fail(err, WC_FAILED,
                   "--target leads to the source's own tables; name another database there, and "
                   "mind that PGHOST and PGDATABASE fill in what a PostgreSQL URI leaves out");
}

static enum wc_status
refuse_primary(const struct replica_probe *probe, struct wc_error *err)
{
    return wc_fail(
        err, WC_FAILED,
        "--target leads to the source's own tables, as the source is a %s and the target appears "
        "to be its primary; name another database there. If the target is %s",
        probe->replica_word, probe->remedy);
}

enum wc_status
copy_refuse_own_source(const struct settings *settings, struct db *target, struct wc_error *err)
{
    const struct replica_probe *probe = db_dialect(target)->replicas;
    if (!probe || probe != dialect_for_uri(settings->source)->replicas)
        return WC_OK;
    struct db *source;
    bool same = false;
    bool replicates = false;
    WC_TRY(db_open("source", settings->source, settings, &source, err));
    enum wc_status status = WC_OK;
    if (db_dialect(source)->replicas == probe) {
        status = probe->are_same(source, target, &same, err);
        if (status == WC_OK && !same)
            status = probe->may_replicate(source, target, &replicates, err);
    }
    db_close(source);
    WC_TRY(status);
    bool meets = same || replicates;
    if (meets && db_dialect(target)->has_schemas && settings->target_schema)
        WC_TRY(has_table_in_place(settings, target, &meets, err));
    if (!meets)
        return WC_OK;
    return same ? refuse_same_database(err) : refuse_primary(probe, err);
}

/* A clone passes for the original here, as it has the same identifiers. */
static enum wc_status
may_be_origin_of(const struct copy_view *export, struct db *db, bool *may, struct wc_error *err)
{
    *may = false;
    if (db_dialect(db)->has_binlog && strcmp(export->database_name, db_own_schema(db)) == 0)
        return db_dialect(db)->replicas->is_origin_of(db, export->cursor, may, err);
    if (!db_dialect(db)->has_wal)
        return WC_OK;
    struct pg_lineage lineage;
    struct source_id own;
    WC_TRY(pg_lineage_read(db, &lineage, err));
    source_id_of_postgresql(lineage.system_id, lineage.database_oid, &own);
    /* Where the server hides its identifier, own ends in a 0, and the name has to stand in. */
    *may = lineage.system_id
               ? strcmp(own.database, export->source_id.database) == 0
               : strncmp(own.database, export->source_id.database, strlen(own.database) - 1) == 0 &&
                     strcmp(export->database_name, PQdb(db_pg(db)->conn)) == 0;
    return WC_OK;
}

enum wc_status
copy_refuse_own_export(const struct settings *settings, const struct copy_view *export,
                       struct db *target, struct wc_error *err)
{
    bool may_be_origin;
    WC_TRY(may_be_origin_of(export, target, &may_be_origin, err));
    if (!may_be_origin || (db_dialect(target)->has_schemas && !keeps_a_schema(export, target)))
        return WC_OK;
    if (settings->source) {
        struct db *source;
        bool is_related = true;
        WC_TRY(db_open("source", settings->source, settings, &source, err));
        enum wc_status status = db_dialect(target)->has_wal
                                    ? may_be_origin_of(export, source, &is_related, err)
                                    : WC_OK;
        db_close(source);
        WC_TRY(status);
        if (is_related)
            return copy_refuse_own_source(settings, target, err);
    }
    return wc_fail(err, WC_FAILED,
                   "--target may lead to the source's own tables, as the export was made from this "
                   "database or a replica of it; name another database there. If the target is a "
                   "clone, give the export's --source too, so that walcap can tell the two apart");
}
