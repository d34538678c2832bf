/* Applies committed changes, and keeps those that an open transaction may have to see undone. */
#include <stdlib.h>

#include "internal.h"

void
history_add(struct catalog *catalog, uint64_t lsn, const struct row *key, struct row *other)
{
    catalog->history =
        wc_realloc(catalog->history, (catalog->history_count + 1) * sizeof *catalog->history);
    catalog->history[catalog->history_count++] = (struct swap){lsn, row_copy(key), other};
}

/* The first step of DROP INDEX CONCURRENTLY, during which transactions still use the index. */
static bool
invalidates_key(const struct row *old, const struct row *after)
{
    return old && old->n[INDEX_VALID] && !after->n[INDEX_VALID] &&
           (old->n[INDEX_IDENTITY] || old->n[INDEX_PRIMARY]);
}

/* Whether the change can commit while other transactions use the object. Most wait for those. */
static bool
takes_no_lock(const struct catalog *catalog, const struct row *old, const struct row *after)
{
    if (after->catalog == PG_ATTRIBUTE) {
        const struct row *relation = catalog_find(catalog, PG_CLASS, after->n[ROW_OID]);
        return relation && relation->n[CLASS_KIND] == 'c';
    }
    return after->catalog == PG_INDEX ? invalidates_key(old, after) : row_changes_name(old, after);
}

void
catalog_apply(struct catalog *catalog, const struct row *before, const struct row *after)
{
    if (before && (!after || !row_same_key(before, after)))
        free(catalog_exchange(catalog, before, NULL));
    if (!after)
        return;

    if (after->catalog == PG_ATTRIBUTE) {
        const struct row *relation = catalog_find(catalog, PG_CLASS, after->n[ROW_OID]);
        if (relation && !strchr(KINDS_WITH_COLUMNS, (char)relation->n[CLASS_KIND]))
            return;
    }
    struct row *old = catalog_exchange(catalog, after, row_copy(after));
    if (after->catalog != PG_CLASS && takes_no_lock(catalog, old, after))
        history_add(catalog, 0, after, old);
    else
        free(old);
}

void
catalog_seal(struct catalog *catalog, uint64_t commit_lsn)
{
    catalog_travel(catalog, UINT64_MAX);
    for (; catalog->history_sealed < catalog->history_count; catalog->history_sealed++) {
        catalog->history[catalog->history_sealed].lsn = commit_lsn;
        catalog->history_unsaved = true;
    }
    catalog->history_shown = catalog->history_sealed;
}

static void
swap(struct catalog *catalog, struct swap *entry)
{
    entry->other = catalog_exchange(catalog, entry->key, entry->other);
}

void
catalog_travel(struct catalog *catalog, uint64_t lsn)
{
    size_t *shown = &catalog->history_shown;
    while (*shown > 0 && catalog->history[*shown - 1].lsn > lsn)
        swap(catalog, &catalog->history[--*shown]);
    while (*shown < catalog->history_sealed && catalog->history[*shown].lsn <= lsn)
        swap(catalog, &catalog->history[(*shown)++]);
}

bool
catalog_renamed_since(const struct catalog *catalog, uint64_t lsn)
{
    return catalog->history_sealed > 0 && catalog->history[catalog->history_sealed - 1].lsn > lsn;
}

const struct row *
catalog_former_key(const struct catalog *catalog, uint32_t table, uint64_t *until)
{
    for (size_t i = catalog->history_shown; i-- > 0;) {
        const struct swap *entry = &catalog->history[i];
        if (entry->key->catalog == PG_INDEX && entry->key->n[ROW_OID] == table) {
            *until = entry->lsn;
            return entry->other;
        }
    }
    return NULL;
}

void
catalog_forget(struct catalog *catalog, uint64_t lsn)
{
    size_t gone = 0;
    for (; gone < catalog->history_sealed && catalog->history[gone].lsn <= lsn; gone++) {
        free(catalog->history[gone].key);
        free(catalog->history[gone].other);
    }
    if (gone == 0)
        return;
    catalog->history_count -= gone;
    catalog->history_sealed -= gone;
    catalog->history_shown -= gone;
    memmove(catalog->history, catalog->history + gone,
            catalog->history_count * sizeof *catalog->history);
    catalog->history_unsaved = true;
}
