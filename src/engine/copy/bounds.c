#include "bounds.h"

#include <stdlib.h>

#include "walfmt/crc.h"

enum { HAS_PARTITIONS = 100000 };

enum { OID, SCHEMA, NAME, BOUND };

/* Without a relation, pg_get_expr waits for no lock. */
static const char bounds_sql[] =
    "SELECT c.oid, nspname, relname, pg_get_expr(relpartbound, 0) FROM pg_class c"
    " JOIN pg_namespace n ON n.oid = relnamespace WHERE relpartbound IS NOT NULL";

static enum wc_status
take_by_name(void *map, const struct wf_datum *row, struct wc_error *err)
{
    (void)err;
    *name_map_at(map, field_text(&row[SCHEMA]), field_text(&row[NAME])) =
        wf_crc(0, row[BOUND].bytes) | 1;
    return WC_OK;
}

static enum wc_status
take_by_oid(void *map, const struct wf_datum *row, struct wc_error *err)
{
    (void)err;
    *name_map_at_oid(map, (uint32_t)strtoul(field_text(&row[OID]), NULL, 10)) =
        wf_crc(0, row[BOUND].bytes) | 1;
    return WC_OK;
}

static bool
has_partition(const struct copy_record *record)
{
    for (size_t i = 0; i < record->count; i++)
        if (record->entries[i]->def && record->entries[i]->def->parent_name)
            return true;
    return false;
}

enum wc_status
bounds_read(const struct pass *pass, struct bounds *out, struct wc_error *err)
{
    const struct copy_job *job = pass->job;
    struct db *target = job->record->db;
    bounds_release(out);
    if (job->sink || !pass->view->is_postgresql || !has_partition(job->record) ||
        !db_dialect(target)->has_inheritance ||
        PQserverVersion(db_pg(target)->conn) < HAS_PARTITIONS)
        return WC_OK;
    out->db = target;
    WC_TRY(db_query(target, bounds_sql, NULL, take_by_name, &out->target, err));
    struct db *source;
    WC_TRY(db_open("source", job->settings->source, job->settings, &source, err));
    enum wc_status status = db_query(source, bounds_sql, NULL, take_by_oid, &out->source, err);
    db_close(source);
    return status;
}

void
bounds_release(struct bounds *bounds)
{
    name_map_release(&bounds->target);
    name_map_release(&bounds->source);
    *bounds = (struct bounds){0};
}

size_t
bounds_agreeing_levels(struct bounds *bounds, const struct table_def *def)
{
    struct ancestor child = {.oid = def->oid, .schema = def->schema, .name = def->name};
    for (size_t i = 0; bounds->db && i < def->ancestor_count; child = def->ancestors[i++]) {
        size_t theirs = *name_map_at_oid(&bounds->source, child.oid);
        size_t ours =
            *name_map_at_place(&bounds->target, db_place_for(bounds->db, child.schema, child.name));
        if (theirs != 0 && ours != 0 && theirs != ours)
            return i;
    }
    return def->ancestor_count;
}
