/* Which files are the catalogs', through VACUUM FULL and CLUSTER. */
#include <stdlib.h>

#include "internal.h"

uint32_t
rewritten_oid(const char *name)
{
    static const char prefix[] = "pg_temp_";
    if (strncmp(name, prefix, sizeof prefix - 1) != 0)
        return 0;
    char *end;
    unsigned long oid = strtoul(name + sizeof prefix - 1, &end, 10);
    return *end || oid > UINT32_MAX ? 0 : (uint32_t)oid;
}

static struct file *
find_numbered(const struct shadow *shadow, uint32_t database, uint32_t number)
{
    for (size_t i = 0; i < shadow->file_count; i++)
        if (shadow->files[i].number == number && shadow->files[i].database == database)
            return &shadow->files[i];
    return NULL;
}

const struct file *
files_find(const struct shadow *shadow, struct wf_file file)
{
    const struct file *found = find_numbered(shadow, file.database, file.number);
    if (!found || file.database == 0)
        return found;
    /* A table in another tablespace can have the same number. */
    const struct row *namesake = catalog_find_file(shadow->catalog, file);
    return namesake && namesake->n[CLASS_TABLESPACE] != 0 ? NULL : found;
}

bool
shadow_follows(const struct shadow *shadow, struct wf_file file)
{
    return files_find(shadow, file) != NULL;
}

static void
files_changed(struct shadow *shadow)
{
    memset(shadow->file_filter, 0, sizeof shadow->file_filter);
    for (size_t i = 0; i < shadow->file_count; i++)
        shadow->file_filter[shadow->files[i].number % FILE_FILTER_BITS] = true;
    shadow->files_unsaved = true;
}

void
files_add(struct shadow *shadow, struct file file)
{
    if (find_numbered(shadow, file.database, file.number))
        return;
    shadow->files = wc_realloc(shadow->files, (shadow->file_count + 1) * sizeof file);
    shadow->files[shadow->file_count++] = file;
    files_changed(shadow);
}

static void
retire(struct shadow *shadow, struct file *file)
{
    pages_drop_file(shadow, file);
    *file = shadow->files[--shadow->file_count];
    files_changed(shadow);
}

/* The first files are the current ones, one for each catalog that is followed. */
static void
promote(struct shadow *shadow, enum catalog_id id, uint32_t number)
{
    struct file *current = &shadow->files[id];
    struct file *successor = find_numbered(shadow, current->database, number);
    if (!successor || successor->maker == 0 || shadow->starting)
        return;
    uint32_t old_number = current->number;
    current->number = number;
    successor->number = old_number;
    retire(shadow, successor);
}

static enum catalog_id
catalog_with_oid(uint32_t oid)
{
    enum catalog_id id = 0;
    while (id < CATALOGS && catalog_definitions[id].oid != oid)
        id++;
    return id;
}

void
files_notice_class(struct shadow *shadow, const struct row *relation,
                   const struct wf_record *record)
{
    enum catalog_id id = catalog_with_oid(rewritten_oid(relation->name));
    if (id >= CATALOGS || catalog_is_shared(id) || relation->n[ROW_NAMESPACE] != PG_CATALOG_OID)
        return;
    uint32_t number = relation->n[relation->n[CLASS_FILENODE] ? CLASS_FILENODE : ROW_OID];
    files_add(shadow, (struct file){shadow->database, number, id, record->xid});
    shadow->rewritten_at = record->lsn;
}

void
files_end(struct shadow *shadow, uint32_t xid, bool committed)
{
    for (size_t i = shadow->file_count; i-- > shadow->followed;) {
        struct file file = shadow->files[i];
        if (file.maker != xid)
            continue;
        const struct row *relation =
            catalog_find(shadow->catalog, PG_CLASS, catalog_definitions[file.catalog].oid);
        if (committed && !shadow->starting && relation &&
            relation->n[CLASS_FILENODE] == file.number)
            promote(shadow, file.catalog, file.number);
        else
            retire(shadow, &shadow->files[i]);
    }
}

void
files_discard(struct shadow *shadow, uint32_t xid)
{
    for (size_t i = shadow->file_count; i-- > shadow->followed;)
        if (wf_xid_precedes(shadow->files[i].maker, xid))
            retire(shadow, &shadow->files[i]);
}

void
files_follow_map(struct shadow *shadow, const struct wf_record *record,
                 const struct wf_control *control)
{
    for (size_t at = 0; at + 8 <= control->map.pairs.len; at += 8) {
        enum catalog_id id = catalog_with_oid(wc_load_u32(control->map.pairs.ptr + at));
        if (id < shadow->followed && shadow->files[id].database == control->map.database) {
            promote(shadow, id, wc_load_u32(control->map.pairs.ptr + at + 4));
            shadow->rewritten_at = record->lsn;
        }
    }
}
