#include "status.h"

#include <stdlib.h>
#include <uthash.h>

#include "clock.h"
#include "walfmt/buf.h"

struct counts_index {
    struct wc_buf key; /* schema, NUL, name */
    struct table_counts counts;
    UT_hash_handle hh;
};

double
status_delay(const struct status *status)
{
    int64_t unapplied = status->unapplied_time;
    int64_t committed = unapplied ? unapplied : status->undelivered_time;
    if (committed == 0)
        return 0;
    /* The source's clock may be ahead of ours. */
    int64_t age = clock_pg_micros() - committed;
    return age > 0 ? (double)age / 1e6 : 0;
}

struct table_counts *
status_table(struct status *status, const char *schema, const char *name)
{
    struct wc_buf key = {0};
    wc_buf_put(&key, schema, strlen(schema) + 1);
    wc_buf_puts(&key, name);

    struct counts_index *entry;
    HASH_FIND(hh, status->index, key.ptr, key.len, entry);
    if (entry) {
        wc_buf_free(&key);
        return &entry->counts;
    }

    entry = wc_alloc(sizeof *entry);
    entry->key = key;
    entry->counts.schema = wc_buf_text(&entry->key);
    entry->counts.name = entry->counts.schema + strlen(schema) + 1;
    entry->counts.next = status->tables;
    HASH_ADD_KEYPTR(hh, status->index, entry->key.ptr, entry->key.len, entry);
    status->tables = &entry->counts;
    return &entry->counts;
}

void
status_release(struct status *status)
{
    struct counts_index *entry = status->index;
    status->tables = NULL;
    HASH_CLEAR(hh, status->index);
    while (entry) {
        struct counts_index *next = entry->hh.next;
        wc_buf_free(&entry->key);
        free(entry);
        entry = next;
    }
}
