/* Withholds the changes that a table's copy has: those whose commit its snapshot saw. */
#include <inttypes.h>
#include <stdlib.h>

#include "copying.h"
#include "postgres/snapshot.h"

struct copy_filter {
    struct snapshot_filter filter;
    const struct copy_record *record;
    struct snapshot *snapshots; /* by an entry's number; the header's is 0 */
    size_t count;               /* of snapshots: the record may grow meanwhile */
};

static bool
has_seen(const struct copy_filter *self, const struct copy_entry *entry,
         const struct transaction *transaction)
{
    return entry && (size_t)entry->number < self->count &&
           snapshot_sees(&self->snapshots[entry->number], transaction->xid, transaction->lsn);
}

static bool
withholds(struct snapshot_filter *filter, const struct table *table,
          const struct transaction *transaction)
{
    const struct copy_filter *self = (struct copy_filter *)filter;
    return has_seen(self, &self->record->header, transaction) ||
           has_seen(self, copy_record_by_oid(self->record, table->shape.def.oid), transaction);
}

static enum wc_status
add_snapshot(struct copy_filter *self, const struct delivery *delivery,
             const struct copy_entry *entry, struct wc_error *err)
{
    if ((uint64_t)entry->number > self->record->count)
        return wc_fail(err, WC_FAILED,
                       "rows of node %" PRId64 " are missing from bus_push_copy; remove the rest, "
                       "and copy again with --snapshot --table-handling truncate-if-exists",
                       delivery->node->id);
    struct snapshot *snapshot = &self->snapshots[entry->number];
    if (!snapshot_parse(entry->snapshot, snapshot) || snapshot->after <= delivery->node->position)
        return WC_OK;
    self->filter.until = WC_MAX(self->filter.until, snapshot->after);
    if (entry->number == 0 || entry->gone || snapshot->timeline == 0 ||
        snapshot->after <= timeline_end(&delivery->link->history, snapshot->timeline))
        return WC_OK;
    return wc_fail(err, WC_FAILED,
                   "the copy of %s.%s may have commits that the source lost when it left timeline "
                   "%" PRIu32 "; copy again with --recopy '*'",
                   entry->schema, entry->name, snapshot->timeline);
}

enum wc_status
snapshot_filter_new(struct delivery *delivery, struct snapshot_filter **out, struct wc_error *err)
{
    const struct copy_record *record = &delivery->record;
    struct copy_filter *self = wc_alloc(sizeof *self);
    self->filter.withholds = withholds;
    self->record = record;
    self->count = record->count + 1;
    self->snapshots = wc_alloc(self->count * sizeof *self->snapshots);
    enum wc_status status = add_snapshot(self, delivery, &record->header, err);
    for (size_t i = 0; i < record->count && status == WC_OK; i++)
        status = add_snapshot(self, delivery, record->entries[i], err);
    *out = status == WC_OK && self->filter.until != 0 ? &self->filter : NULL;
    if (!*out)
        snapshot_filter_free(&self->filter);
    return status;
}

void
snapshot_filter_free(struct snapshot_filter *filter)
{
    struct copy_filter *self = (struct copy_filter *)filter;
    if (!self)
        return;
    for (size_t i = 0; i < self->count; i++)
        snapshot_release(&self->snapshots[i]);
    free(self->snapshots);
    free(self);
}
