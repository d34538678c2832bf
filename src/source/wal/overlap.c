/*
 * The copy chooses related tables by how they are at two moments. Only the WAL shows what came and
 * went in between: a name that was borrowed, a partition that was attached for a while, labels that
 * were exchanged and changed back. So where tables are of different snapshots, the WAL up to the
 * last one is read once without delivering. A table is copied too if its DDL would change another
 * table whose copy is later than that DDL.
 */
#include <stdlib.h>

#include "base/log.h"
#include "base/signals.h"
#include "copying.h"
#include "engine/copy/copy.h"
#include "engine/copy/names.h"
#include "engine/destination.h"
#include "postgres/snapshot.h"

struct probe {
    struct snapshot_filter filter; /* withholds everything */
    struct snapshot_filter *real;
    struct copy_record *record;
    struct snapshot *snapshots; /* by an entry's number */
    size_t snapshot_count;
    struct name_map latest; /* the number of the entry with the latest snapshot that has the name */
    struct wc_buf shapes;   /* struct table *: the latest of each table, held */
    struct name_map numbers; /* by OID, a table's place in shapes, from 1 */
    struct converter converter;
    size_t found;

    /* For the visitors. */
    size_t number;
    const struct transaction *transaction;
    bool overlaps;
};

static void
note_place(void *context, size_t *place)
{
    const struct probe *probe = context;
    if (probe->snapshots[*place].after < probe->snapshots[probe->number].after)
        *place = probe->number;
}

static void
note_entries(struct probe *probe)
{
    for (size_t i = 0; i < probe->record->count; i++) {
        const struct copy_entry *entry = probe->record->entries[i];
        probe->number = i + 1;
        if (entry->gone || !snapshot_parse(entry->snapshot, &probe->snapshots[i + 1]))
            continue;
        note_place(probe, name_map_at(&probe->latest, entry->schema, entry->name));
        if (entry->def)
            name_map_visit(&probe->latest, entry->def, note_place, probe);
    }
}

static void
check_place(void *context, size_t *place) /* NOLINT(readability-non-const-parameter): a visitor */
{
    struct probe *probe = context;
    probe->overlaps |=
        snapshot_sees(&probe->snapshots[*place], probe->transaction->xid, probe->transaction->lsn);
}

/* The entry of a table that the record lacks has no name until a view gives it one. */
static void
demand_copy(struct probe *probe, const struct table *table)
{
    struct copy_entry *entry = copy_record_by_oid(probe->record, table->shape.def.oid);
    if (!entry)
        entry = copy_record_enter(
            probe->record, NULL,
            &(struct table_def){.schema = "", .name = "", .oid = table->shape.def.oid});
    entry->done = false;
    entry->replaces = entry->was_empty;
    probe->found++;
    log_info("DDL on %s at " LSN_FMT " would reach a table that was copied later, so both must be "
             "of one moment",
             table->shape.log_name, LSN_ARGS(probe->transaction->lsn));
}

/* DDL gives a table a new struct, so comparing pointers is enough to see a new shape. */
static bool
is_new_shape(struct probe *probe, const struct table *table)
{
    size_t *number = name_map_at_oid(&probe->numbers, table->shape.def.oid);
    if (*number == 0) {
        wc_buf_put(&probe->shapes, &(struct table *){NULL}, sizeof(struct table *));
        *number = probe->shapes.len / sizeof(struct table *);
    }
    struct table **last = (struct table **)(void *)probe->shapes.ptr + (*number - 1);
    if (*last == table)
        return false;
    if (*last)
        table_release(*last);
    *last = table_hold((struct table *)table);
    return true;
}

static bool
observe(struct snapshot_filter *filter, const struct table *table,
        const struct transaction *transaction)
{
    struct probe *probe = (struct probe *)filter;
    const struct copy_entry *entry = copy_record_by_oid(probe->record, table->shape.def.oid);
    if ((entry && !entry->done) || probe->real->withholds(probe->real, table, transaction) ||
        !is_new_shape(probe, table))
        return true;
    probe->transaction = transaction;
    probe->overlaps = false;
    struct table_def *def = table_def_from_shape(
        table->shape.ruled ? table->shape.ruled : &table->shape, &probe->converter);
    if (!entry || !copy_defs_agree(entry->def, def))
        name_map_visit(&probe->latest, def, check_place, probe);
    table_def_free(def);
    if (probe->overlaps)
        demand_copy(probe, table);
    return true;
}

static enum wc_status
discard(struct sink *sink, struct wc_bytes bytes, struct wc_error *err)
{
    (void)sink, (void)bytes, (void)err;
    return WC_OK;
}

/* Reads with a struct run of its own, so that nothing counts as delivered. */
static enum wc_status
read_wal(struct probe *probe, const struct delivery *delivery, struct saved *saved,
         struct wc_error *err)
{
    struct link *link = delivery->link;
    struct settings settings = *delivery->run->settings;
    struct run run = *delivery->run;
    struct sink nowhere = {
        .write = discard, .settle = sink_nothing_to_do, .reopen = sink_nothing_to_do};
    settings.max_changes = 0;
    run.settings = &settings;
    run.until = probe->real->until;
    run.until_now = false;
    WC_TRY(capture(&(struct capture_config){&run, link, link->segments, &link->history,
                                            link->work_dir, saved, &nowhere, false, &probe->filter},
                   err));
    return signals_stop_requested() ? copy_fail_stopped(err) : WC_OK;
}

static enum wc_status
find_overlaps(struct delivery *delivery, struct saved *saved, struct snapshot_filter *real,
              struct wc_error *err)
{
    const struct settings *settings = delivery->run->settings;
    struct copy_record *record = &delivery->record;
    const struct db *db = settings->destination->is_database ? record->db : NULL;
    const struct encoding *encoding;
    WC_TRY(encoding_find(PQparameterStatus(delivery->link->source.conn, "server_encoding"),
                         settings->encoding, &encoding, err));
    struct probe probe = {.filter = {UINT64_MAX, observe},
                          .real = real,
                          .record = record,
                          .snapshots = wc_alloc((record->count + 1) * sizeof *probe.snapshots),
                          .snapshot_count = record->count + 1,
                          .latest.db = db};
    converter_open(&probe.converter, encoding);
    note_entries(&probe);
    enum wc_status status = read_wal(&probe, delivery, saved, err);
    for (size_t i = 0; i < probe.snapshot_count; i++)
        snapshot_release(&probe.snapshots[i]);
    free(probe.snapshots);
    name_map_release(&probe.latest);
    name_map_release(&probe.numbers);
    for (size_t i = 0; i < probe.shapes.len / sizeof(struct table *); i++)
        table_release(((struct table **)(void *)probe.shapes.ptr)[i]);
    wc_buf_free(&probe.shapes);
    converter_close(&probe.converter);
    WC_TRY(status);
    record->header.checked = probe.found == 0;
    return copy_record_save(record, probe.found == 0 ? &record->header : NULL, err);
}

/* The first copy's snapshot holds for every table, so only a later one can overlap. */
static bool
has_later_snapshot(const struct copy_record *record, uint64_t position)
{
    bool found = false;
    for (size_t i = 0; i < record->count && !found; i++) {
        const char *text = record->entries[i]->snapshot;
        struct snapshot snapshot;
        found = snapshot_parse(text, &snapshot) && snapshot.after > position &&
                strcmp(text, record->header.snapshot) != 0;
        snapshot_release(&snapshot);
    }
    return found;
}

enum wc_status
copying_check_overlap(struct delivery *delivery, struct saved *saved, struct wc_error *err)
{
    struct copy_record *record = &delivery->record;
    if (record->header.checked || delivery->run->settings->peek ||
        delivery->run->saving_until_failure ||
        !has_later_snapshot(record, delivery->node->position))
        return WC_OK;
    struct snapshot_filter *real;
    WC_TRY(copy_record_claim(record, err));
    WC_TRY(snapshot_filter_new(delivery, &real, err));
    enum wc_status status = find_overlaps(delivery, saved, real, err);
    snapshot_filter_free(real);
    return status == WC_OK ? WC_NEW_SESSION : status;
}
