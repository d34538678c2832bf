/* Withholds the changes that a table's copy has: those whose commit its snapshot saw. */
#include <inttypes.h>
#include <stdlib.h>

#include "copying.h"
#include "walcap/files.h"
#include "walcap/log.h"
#include "walcap/snapshot.h"

struct copy_sieve {
    struct sieve sieve;
    const struct copy_record *record;
    struct snapshot *snapshots; /* by an entry's number; the header's is 0 */
    uint32_t displaced;         /* the latest table that was withheld only for its name */
    char *warned_of;            /* its name in the latest warning, or NULL */
};

static bool
has_seen(const struct copy_sieve *self, const struct copy_entry *entry,
         const struct transaction *transaction)
{
    return entry &&
           snapshot_sees(&self->snapshots[entry->number], transaction->xid, transaction->lsn);
}

static void
warn_of_displaced(struct copy_sieve *self, const struct table *table)
{
    if (self->warned_of && strcmp(self->warned_of, table->shape.log_name) == 0)
        return;
    text_replace(&self->warned_of, table->shape.log_name);
    struct wc_buf word = {0};
    shell_word_put(&word, table->shape.pattern);
    log_warning("the destination lacks the rows of %s, since another table was copied under its "
                "former name; if it still has this one, add --recopy %s",
                table->shape.log_name, wc_buf_text(&word));
    wc_buf_free(&word);
}

/* By name too: what an earlier table of that name did must not reach the copy that replaced it. */
static bool
withholds(struct sieve *sieve, const struct table *table, const struct transaction *transaction)
{
    struct copy_sieve *self = (struct copy_sieve *)sieve;
    const struct copy_record *record = self->record;
    if (has_seen(self, &record->header, transaction) ||
        has_seen(self, copy_record_by_oid(record, table->shape.oid), transaction))
        return true;
    if (has_seen(self, copy_record_by_name(record, table->utf8_schema, table->utf8_name),
                 transaction)) {
        self->displaced = table->shape.oid;
        return true;
    }
    if (table->shape.oid == self->displaced)
        warn_of_displaced(self, table);
    return false;
}

static enum wc_status
add_snapshot(struct copy_sieve *self, const struct delivery *delivery,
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
    self->sieve.until = WC_MAX(self->sieve.until, snapshot->after);
    if (entry->number == 0 || snapshot->timeline == 0 ||
        snapshot->after <= timeline_end(&delivery->link->history, snapshot->timeline))
        return WC_OK;
    return wc_fail(err, WC_FAILED,
                   "the copy of %s.%s may have commits that the source lost when it left timeline "
                   "%" PRIu32 "; copy again with --recopy '*'",
                   entry->schema, entry->name, snapshot->timeline);
}

enum wc_status
copying_sieve_new(struct delivery *delivery, struct sieve **out, struct wc_error *err)
{
    const struct copy_record *record = &delivery->record;
    struct copy_sieve *self = wc_alloc(sizeof *self);
    self->sieve.withholds = withholds;
    self->record = record;
    self->snapshots = wc_alloc((record->count + 1) * sizeof *self->snapshots);
    enum wc_status status = add_snapshot(self, delivery, &record->header, err);
    for (size_t i = 0; i < record->count && status == WC_OK; i++)
        status = add_snapshot(self, delivery, record->entries[i], err);
    *out = status == WC_OK && self->sieve.until != 0 ? &self->sieve : NULL;
    if (!*out)
        copying_sieve_free(&self->sieve);
    return status;
}

void
copying_sieve_free(struct sieve *sieve)
{
    struct copy_sieve *self = (struct copy_sieve *)sieve;
    if (!self)
        return;
    for (size_t i = 0; i <= self->record->count; i++)
        snapshot_release(&self->snapshots[i]);
    free(self->snapshots);
    free(self->warned_of);
    free(self);
}
