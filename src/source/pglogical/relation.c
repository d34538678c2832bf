#include "relation.h"

#include <stdarg.h>
#include <stdlib.h>

#include "base/entries.h"
#include "base/hex.h"
#include "base/log.h"
#include "base/output_path.h"
#include "engine/destination.h"
#include "hiding.h"
#include "state/database.h"
#include "state/layout_table.h"

struct relation *
relation_find(const struct relations *relations, uint32_t oid)
{
    struct relation *relation;
    HASH_FIND(hh, relations->by_oid, &oid, sizeof oid, relation);
    return relation;
}

struct relation *
relation_enter(struct relations *relations, uint32_t oid)
{
    struct relation *relation = relation_find(relations, oid);
    if (!relation) {
        relation = wc_alloc(sizeof *relation);
        relation->oid = oid;
        HASH_ADD(hh, relations->by_oid, oid, sizeof oid, relation);
    }
    return relation;
}

static void
relation_free(struct relation *relation)
{
    layout_free(relation->layout);
    table_def_free(relation->def);
    table_def_free(relation->ruled);
    stamps_release(&relation->stamps);
    free(relation->doubt);
    free(relation->resynced);
    snapshot_release(&relation->snapshot);
    table_release(relation->table);
    free(relation);
}

void
relation_forget(struct relations *relations, struct relation *relation)
{
    if (relation->layout)
        wc_buf_put(&relations->forgotten, &relation->oid, sizeof relation->oid);
    HASH_DEL(relations->by_oid, relation);
    relation_free(relation);
}

void
relations_release(struct relations *relations)
{
    struct relation *relation = relations->by_oid;
    HASH_CLEAR(hh, relations->by_oid);
    for (struct relation *next; relation; relation = next) {
        next = relation->hh.next;
        relation_free(relation);
    }
    wc_buf_free(&relations->forgotten);
}

void
relation_adopt(struct relation *relation, const struct sighting *sighting)
{
    layout_free(relation->layout);
    table_def_free(relation->def);
    table_release(relation->table);
    relation->layout = layout_copy(sighting->layout);
    relation->def = table_def_copy(sighting->def);
    relation->table = NULL;
    table_def_free(relation->ruled);
    relation->ruled = NULL;
    text_replace(&relation->stamps.links, sighting->stamps.links);
    relation->unstored = true;
}

void
relation_set_resynced(struct relations *relations, struct relation *relation, const char *snapshot)
{
    text_replace(&relation->resynced, snapshot);
    snapshot_release(&relation->snapshot);
    if (snapshot_parse(snapshot, &relation->snapshot))
        relations->withheld_until = WC_MAX(relations->withheld_until, relation->snapshot.after);
}

void
relation_doubt(struct relation *relation, const char *format, ...)
{
    char text[256];
    va_list arguments;
    if (relation->doubt)
        return;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    relation->doubt = wc_strdup(text);
    relation->unstored = true;
}

void
relation_clear_doubt(struct relation *relation)
{
    free(relation->doubt);
    relation->doubt = NULL;
    relation->is_refiled = false;
    relation->unstored = true;
}

bool
relation_withholds(const struct relation *relation, const struct transaction *transaction)
{
    return relation->resynced &&
           snapshot_sees(&relation->snapshot, transaction->xid, transaction->lsn);
}

/* The first release stored the layout alone. */
static void
pack(const struct relation *relation, struct wc_buf *out)
{
    struct wc_buf def = {0};
    layout_pack(relation->layout, out);
    if (relation->def)
        table_def_pack(relation->def, &def);
    field_put(out, wc_buf_bytes(&def));
    wc_buf_free(&def);
    field_put_u32(out, relation->stamps.file);
    field_put_u32(out, relation->is_refiled);
    layout_put_text(out, relation->stamps.columns);
    layout_put_text(out, relation->stamps.links);
    layout_put_text(out, relation->stamps.membership);
    layout_put_text(out, relation->stamps.types);
    layout_put_text(out, relation->doubt);
    layout_put_text(out, relation->resynced);
}

static void
unpack_rest(struct relations *relations, struct relation *relation, struct fields *fields)
{
    struct stamps *stamps = &relation->stamps;
    struct wc_bytes def = field_take(fields);
    relation->def = def.len > 0 ? table_def_unpack(def) : NULL;
    fields->broken |= def.len > 0 && !relation->def;
    stamps->file = field_take_u32(fields);
    relation->is_refiled = field_take_u32(fields);
    stamps->columns = layout_take_text(fields, false);
    stamps->links = layout_take_text(fields, stamps->columns != NULL);
    stamps->membership = layout_take_text(fields, stamps->columns != NULL);
    stamps->types = layout_take_text(fields, stamps->columns != NULL);
    relation->doubt = layout_take_text(fields, false);
    char *resynced = layout_take_text(fields, false);
    if (resynced)
        relation_set_resynced(relations, relation, resynced);
    free(resynced);
}

static enum wc_status
unpack(void *relations, uint32_t oid, const char *hex, struct wc_error *err)
{
    struct relation *relation = relation_enter(relations, oid);
    struct wc_buf packed = {0};
    bool is_hex = hex_decode(hex, &packed);
    struct fields fields = {.rest = wc_buf_bytes(&packed)};
    relation->layout = is_hex ? layout_unpack(&fields) : NULL;
    if (relation->layout && fields.rest.len > 0)
        unpack_rest(relations, relation, &fields);
    wc_buf_free(&packed);
    if (relation->layout && !fields.broken && fields.rest.len == 0)
        return WC_OK;
    return wc_fail(err, WC_FAILED,
                   "the row of table %u is damaged, or a later walcap's; use that "
                   "walcap, or delete the node's rows while no schema change is pending",
                   oid);
}

enum wc_status
relations_open_database(const struct relations *relations, struct db **out, struct wc_error *err)
{
    const struct settings *settings = relations->publisher->settings;
    char file[PATH_MAX] = "";
    *out = NULL;
    if (settings->destination->is_database)
        return db_open("target", settings->target, settings, out, err);
    if (settings->output)
        WC_TRY(output_path_name(settings->output, file, err));
    bool stores = settings->state || *file || destination_is_relay(settings->destination);
    return stores && !relations->is_volatile ? state_open(settings, out, err) : WC_OK;
}

static int64_t
node_of(const struct relations *relations)
{
    return source_id_node(&relations->publisher->source_id, relations->publisher->settings);
}

/* A node that writes to a relay may read a source that takes no writes of walcap's. */
static enum wc_status
explain_start(struct relations *relations, enum wc_status status, struct wc_error *err)
{
    const struct settings *settings = relations->publisher->settings;
    if (status == WC_OK)
        return WC_OK;
    wc_context(err, LAYOUT_TABLE);
    if (status == WC_RETRY || settings->state || !destination_is_relay(settings->destination))
        return status;
    log_warning("without --state, DDL is noticed only while pglogical runs: %s", err->message);
    relations->is_volatile = true;
    return WC_OK;
}

enum wc_status
relations_load(struct relations *relations, uint64_t position, bool *begun, struct wc_error *err)
{
    struct db *db;
    *begun = false;
    enum wc_status status = relations_open_database(relations, &db, err);
    if (status == WC_OK && db)
        status = layout_table_load(db, node_of(relations), position, unpack, relations, begun, err);
    db_close(db);
    return explain_start(relations, status, err);
}

struct storing {
    const struct relations *relations;
    struct wc_buf oids;
};

static uint32_t
pack_one(const void *context, size_t index, struct wc_buf *out)
{
    const struct storing *storing = context;
    uint32_t oid = wc_load_u32(storing->oids.ptr + index * sizeof oid);
    const struct relation *relation = relation_find(storing->relations, oid);
    if (relation && relation->layout) {
        struct relation stored = *relation;
        hiding_blank(storing->relations->publisher->settings->rules, &stored);
        pack(&stored, out);
        layout_free(stored.layout);
        table_def_free(stored.def);
    }
    return oid;
}

bool
relations_are_stored(const struct relations *relations)
{
    EACH_RELATION (relation, relations)
        if (relation->unstored && relation->layout)
            return false;
    return relations->forgotten.len == 0;
}

static enum wc_status
store(struct relations *relations, uint64_t lsn, struct wc_error *err)
{
    struct storing storing = {relations, relations->forgotten};
    struct db *db;
    relations->forgotten = (struct wc_buf){0};
    EACH_RELATION (relation, relations) {
        if (relation->unstored && relation->layout)
            wc_buf_put(&storing.oids, &relation->oid, sizeof relation->oid);
        relation->unstored = false;
    }
    struct packed_layouts packed = {storing.oids.len / sizeof(uint32_t), pack_one, &storing};
    enum wc_status status = relations_open_database(relations, &db, err);
    if (status == WC_OK && db)
        status = layout_table_store(db, node_of(relations), lsn, packed, err);
    db_close(db);
    wc_buf_free(&storing.oids);
    return status;
}

enum wc_status
relations_store(struct relations *relations, uint64_t lsn, struct wc_error *err)
{
    return store(relations, lsn, err) == WC_OK ? WC_OK : wc_context(err, LAYOUT_TABLE);
}

enum wc_status
relations_begin(struct relations *relations, const struct sight *sight, uint64_t since,
                struct wc_error *err)
{
    for (const struct sighting *table = sight->tables; table < sight->tables + sight->count;
         table++) {
        if (!*table->stamps.membership)
            continue;
        struct relation *relation = relation_enter(relations, table->layout->oid);
        stamps_assign(&relation->stamps, &table->stamps);
        relation_adopt(relation, table);
        relation->layout->since = since;
    }
    return explain_start(relations, store(relations, 0, err), err);
}
