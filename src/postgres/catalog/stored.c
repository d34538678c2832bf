/* The catalog as stored entries. */
#include <stdio.h>
#include <stdlib.h>

#include "internal.h"

enum wc_status
catalog_fail_damaged(struct wc_error *err)
{
    return wc_fail(err, WC_FAILED,
                   "the stored catalog is damaged or incomplete; restore bus_push_catalog together "
                   "with bus_push_capture, or start again from the present with 'walcap reset'");
}

enum wc_status
catalog_learn_money(struct catalog *catalog, struct wc_error *err)
{
    if (wf_money_format_learn(catalog->money_samples[0], catalog->money_samples[1],
                              &catalog->facts.money))
        return WC_OK;
    return wc_fail(err, WC_UNSUPPORTED,
                   "cannot tell how the server prints money from the sample %s; connect with "
                   "options='-c lc_monetary=C'",
                   catalog->money_samples[1]);
}

static void
put_facts(const struct catalog *catalog, struct wc_buf *out)
{
    field_put(out, (struct wc_bytes){&(uint8_t){ENTRY_FACTS}, 1});
    size_t opened = field_open(out);
    field_put_u32(out, (uint32_t)catalog->facts.version->number);
    field_put_u32(out, catalog->facts.database);
    field_put_u32(out, catalog->facts.encoding_id);
    field_put(out, wc_bytes_of(catalog->facts.encoding));
    field_put(out, wc_bytes_of(catalog->keywords));
    field_put(out, wc_bytes_of(catalog->money_samples[0]));
    field_put(out, wc_bytes_of(catalog->money_samples[1]));
    field_put_u32(out, 1); /* unused, but part of the stored format */
    field_close(out, opened);
}

static void
save_lsn(struct stored_lsn *stored, uint8_t kind, struct wc_buf *out)
{
    if (!stored->unsaved)
        return;
    field_put(out, (struct wc_bytes){&kind, 1});
    size_t opened = field_open(out);
    field_put_u64(out, stored->lsn);
    field_close(out, opened);
    stored->unsaved = false;
}

static void
set_lsn(struct stored_lsn *stored, uint64_t lsn)
{
    stored->unsaved |= stored->lsn != lsn;
    stored->lsn = lsn;
}

void
catalog_save(struct catalog *catalog, struct wc_buf *out)
{
    if (!catalog->facts_saved)
        put_facts(catalog, out);
    catalog_save_rows(catalog, out);
    if (catalog->history_unsaved) {
        field_put(out, (struct wc_bytes){&(uint8_t){ENTRY_HISTORY}, 1});
        size_t opened = field_open(out);
        for (size_t i = 0; i < catalog->history_count; i++) {
            field_put_u64(out, catalog->history[i].lsn);
            row_put(out, catalog->history[i].key);
            row_put(out, catalog->history[i].other);
        }
        field_close(out, opened);
    }
    save_lsn(&catalog->last_commit, ENTRY_LAST_COMMIT, out);
    save_lsn(&catalog->logical_since, ENTRY_LOGICAL_SINCE, out);
    catalog->facts_saved = true;
    catalog->history_unsaved = false;
}

uint64_t
catalog_last_commit(const struct catalog *catalog)
{
    return catalog->last_commit.lsn;
}

void
catalog_set_last_commit(struct catalog *catalog, uint64_t lsn)
{
    set_lsn(&catalog->last_commit, lsn);
}

uint64_t
catalog_logical_since(const struct catalog *catalog)
{
    return catalog->logical_since.lsn;
}

void
catalog_set_logical_since(struct catalog *catalog, uint64_t lsn)
{
    set_lsn(&catalog->logical_since, lsn);
}

static char *
take_text(struct fields *fields)
{
    struct wc_bytes text = field_take(fields);
    return wc_format("%.*s", (int)text.len, (const char *)text.ptr);
}

static void
load_facts(struct catalog *catalog, struct fields *value)
{
    catalog->facts.version = wf_version_by_number((int)field_take_u32(value));
    catalog->facts.database = field_take_u32(value);
    catalog->facts.encoding_id = field_take_u32(value);
    struct wc_bytes encoding = field_take(value);
    snprintf(catalog->facts.encoding, sizeof catalog->facts.encoding, "%.*s", (int)encoding.len,
             (const char *)encoding.ptr);
    catalog->keywords = take_text(value);
    catalog->money_samples[0] = take_text(value);
    catalog->money_samples[1] = take_text(value);
    value->broken |= field_take_u32(value) != 1;
}

static void
load_entry(struct catalog *catalog, enum entry_kind kind, struct fields *value)
{
    struct row row;
    struct row other;
    if (kind == ENTRY_FACTS && !catalog->keywords)
        load_facts(catalog, value);
    if (kind == ENTRY_LAST_COMMIT)
        catalog->last_commit.lsn = field_take_u64(value);
    if (kind == ENTRY_LOGICAL_SINCE)
        catalog->logical_since.lsn = field_take_u64(value);
    while (kind == ENTRY_ROWS && fields_remain(value))
        if (row_take(value, &row))
            free(catalog_exchange(catalog, &row, row_copy(&row)));
    while (kind == ENTRY_HISTORY && fields_remain(value)) {
        uint64_t lsn = field_take_u64(value);
        if (row_take(value, &row))
            history_add(catalog, lsn, &row, row_take(value, &other) ? row_copy(&other) : NULL);
    }
}

enum wc_status
catalog_load(struct wc_bytes entries, struct catalog **out, struct wc_error *err)
{
    struct catalog *catalog = wc_alloc(sizeof *catalog);
    struct fields fields = {.rest = entries};
    while (fields_remain(&fields)) {
        struct wc_bytes key = field_take(&fields);
        struct fields value = {.rest = field_take(&fields)};
        if (key.len > 0)
            load_entry(catalog, key.ptr[0], &value);
        fields.broken |= value.broken;
    }
    catalog->history_sealed = catalog->history_shown = catalog->history_count;
    catalog->facts_saved = true;
    catalog_save_rows(catalog, NULL);

    enum wc_status status = fields.broken || !catalog->facts.version
                                ? catalog_fail_damaged(err)
                                : catalog_learn_money(catalog, err);
    if (status == WC_OK)
        *out = catalog;
    else
        catalog_free(catalog);
    return status;
}
