/* The text is "TRANSACTION TABLE:COUNT ...", all in decimal, and a line for each foreign key. */
#include "unfinished.h"

#include <inttypes.h>
#include <stdlib.h>

struct tally {
    uint64_t table;
    uint64_t committed;
    uint64_t seen;
    UT_hash_handle hh;
};

uint64_t
unfinished_identity(const struct transaction *transaction, struct wc_bytes cursor)
{
    const uint64_t place[] = {transaction->lsn, transaction->xid};
    return digest_of(cursor.len ? cursor : (struct wc_bytes){(const uint8_t *)place, sizeof place});
}

uint64_t
unfinished_identity_in(const char *text)
{
    return strtoull(text, NULL, 10);
}

static struct tally *
tally_of(struct unfinished *unfinished, uint64_t table)
{
    struct tally *tally;
    HASH_FIND(hh, unfinished->tallies, &table, sizeof table, tally);
    if (!tally) {
        tally = wc_alloc(sizeof *tally);
        tally->table = table;
        HASH_ADD(hh, unfinished->tallies, table, sizeof table, tally);
    }
    return tally;
}

void
unfinished_start(struct unfinished *unfinished, uint64_t transaction, const char *text)
{
    char *at;
    *unfinished = (struct unfinished){.transaction = transaction};
    for (const char *line = strchr(text, '\n'); line; line = strchr(line + 1, '\n')) {
        char *key = wc_format("%.*s", (int)strcspn(line + 1, "\n"), line + 1);
        string_list_add(&unfinished->foreign_keys, key);
        free(key);
    }
    if (strtoull(text, &at, 10) != transaction)
        return;
    while (*at == ' ') {
        struct tally *tally = tally_of(unfinished, strtoull(at + 1, &at, 10));
        if (*at == ':')
            tally->committed = strtoull(at + 1, &at, 10);
    }
}

static uint64_t
number_of(const struct apply_table *table)
{
    return table->def->oid ? table->def->oid : table->name_digest;
}

static bool
count_in(struct unfinished *unfinished, const struct apply_table *table)
{
    struct tally *tally = tally_of(unfinished, number_of(table));
    return ++tally->seen <= tally->committed;
}

bool
unfinished_count(struct unfinished *unfinished, const struct record *record)
{
    if (record->op == CHANGE_CASCADED) {
        struct tally *tally = tally_of(unfinished, 0); /* it is of no one table */
        return ++tally->seen <= tally->committed;
    }
    if (record->op != CHANGE_TRUNCATE)
        return record->op != RECORD_BOUNDARY && count_in(unfinished, record->of.table);
    size_t count;
    const union table_ref *tables = record_tables(record, &count);
    bool committed = false;
    for (size_t i = 0; i < count; i++)
        committed |= count_in(unfinished, tables[i].table);
    return committed;
}

void
unfinished_put(const struct unfinished *unfinished, const struct record *pending,
               struct wc_buf *out)
{
    wc_buf_put_uint(out, unfinished->transaction);
    for (const struct tally *tally = unfinished->tallies; tally; tally = tally->hh.next) {
        uint64_t done = tally->seen - (pending && tally->table == number_of(pending->of.table));
        wc_buf_printf(out, " %" PRIu64 ":%" PRIu64, tally->table, WC_MAX(done, tally->committed));
    }
    for (size_t i = 0; i < unfinished->foreign_keys.count; i++)
        wc_buf_printf(out, "\n%s", unfinished->foreign_keys.items[i]);
}

void
unfinished_release(struct unfinished *unfinished)
{
    string_list_free(&unfinished->foreign_keys);
    struct tally *tally = unfinished->tallies;
    HASH_CLEAR(hh, unfinished->tallies);
    for (struct tally *next; tally; tally = next) {
        next = tally->hh.next;
        free(tally);
    }
}
