/* Chooses a change's old row: what the server logged of it, or what its page had. */
#include "internal.h"
#include "model/rules/ruling.h"

enum page_use { PAGE_UNUSED, PAGE_FOR_KEY, PAGE_FOR_ROW };

static inline enum page_use
use_of_page(const struct decoder *decoder, const struct table *table, const struct item *item)
{
    const struct table_def *def = &table->shape.def;
    if (item->flags & ITEM_OLD_IS_WHOLE)
        return PAGE_UNUSED;
    if (decoder->config.settings->whole_rows ||
        (def->identity == IDENTITY_FULL && !decoder->config.choice->format->finds_by_key))
        return PAGE_FOR_ROW;
    bool was_logged =
        item->kind == ITEM_UPDATE
            ? item->flags & ITEM_LOGICAL
            : item->span > 0 || item->lsn >= catalog_logical_since(decoder->config.catalog);
    if (was_logged && !table->lacks_identity)
        return PAGE_UNUSED;
    if (def->key_is_unique)
        return item->flags & ITEM_HEAP_ONLY ? PAGE_UNUSED : PAGE_FOR_KEY;
    return def->key_count > 0 || def->identity == IDENTITY_FULL ? PAGE_FOR_ROW : PAGE_UNUSED;
}

/* Whether --where needs the page's row, while the change is to have less. */
static inline bool
is_only_judged(const struct table *table, const struct item *item, enum page_use use)
{
    return WC_UNLIKELY(ruling_needs_old_rows(table->shape.ruling)) && use != PAGE_FOR_ROW &&
           !(item->flags & ITEM_OLD_IS_WHOLE);
}

static inline struct wc_bytes
tuple_from_page(const struct item *item)
{
    return wc_bytes_after(item_second(item), item->span);
}

static bool
is_used(const struct shape *shape, enum page_use use, size_t column)
{
    for (size_t i = 0; i < shape->def.key_count && use == PAGE_FOR_KEY; i++)
        if (shape->def.key[i] == column)
            return true;
    return use == PAGE_FOR_ROW && shape->columns[column].has_values;
}

/* Splits the page's tuple into the first of the decoder's rows, and other into the second. */
static enum wc_status
split_both(struct decoder *decoder, const struct shape *shape, const struct item *item,
           struct wc_bytes other, struct wc_error *err)
{
    if (!decoder->old_rows)
        decoder->old_rows = wc_alloc(2 * sizeof *decoder->old_rows);
    const struct wc_bytes tuples[] = {tuple_from_page(item), other};
    for (size_t i = 0; i < ARRAY_LEN(tuples) && tuples[i].len > 0; i++) {
        struct wf_tuple tuple;
        WC_TRY(wf_tuple_parse(tuples[i], &tuple, err));
        WC_TRY(wf_tuple_split(&tuple, shape->storage, shape->def.column_count, decoder->old_rows[i],
                              err));
    }
    return WC_OK;
}

enum wc_status
old_row_awaited_bytes(struct decoder *decoder, const struct table *table, const struct item *item,
                      uint64_t *bytes, struct wc_error *err)
{
    const struct shape *shape = &table->shape;
    enum page_use use = use_of_page(decoder, table, item);
    *bytes = 0;
    if ((use == PAGE_UNUSED && !is_only_judged(table, item, use)) ||
        !wf_tuple_has_external(tuple_from_page(item)))
        return WC_OK;
    WC_TRY(split_both(decoder, shape, item, (struct wc_bytes){0}, err));
    for (size_t i = 0; i < shape->def.column_count; i++)
        if (decoder->old_rows[0][i].form == WF_EXTERNAL)
            *bytes += wf_external_parse(decoder->old_rows[0][i].bytes).stored_size;
    return WC_OK;
}

/* A logged key has its TOASTed values in line, and so supplies them. */
static enum wc_status
check_against_key(struct decoder *decoder, const struct shape *shape, const struct item *item,
                  struct wc_error *err)
{
    WC_TRY(split_both(decoder, shape, item, (struct wc_bytes){item_second(item).ptr, item->span},
                      err));
    for (size_t i = 0; i < shape->def.column_count; i++) {
        struct wf_datum found = decoder->old_rows[0][i];
        struct wf_datum logged = decoder->old_rows[1][i];
        if (logged.form == WF_NULL || logged.form == WF_ABSENT || found.form == WF_ABSENT)
            continue;
        if (found.form == WF_EXTERNAL && logged.form != WF_EXTERNAL)
            toast_add_value(&decoder->toast, wf_external_parse(found.bytes).value_oid,
                            logged.bytes);
        else if (found.form != logged.form || !wc_bytes_equal(found.bytes, logged.bytes))
            return wc_fail(
                err, WC_CORRUPT,
                "the row on its page has another %s than the key that was logged at " LSN_FMT,
                shape->columns[i].quoted_name, LSN_ARGS(item->lsn));
    }
    return WC_OK;
}

/* The chunks of a value that was deleted or replaced were on pages too. */
static enum wc_status
check_toasted(struct decoder *decoder, const struct shape *shape, const struct item *item,
              enum page_use use, bool *is_known, struct wc_error *err)
{
    WC_TRY(split_both(decoder, shape, item, item_first(item), err));
    for (size_t i = 0; i < shape->def.column_count; i++) {
        struct wf_datum old = decoder->old_rows[0][i];
        struct wf_datum new = decoder->old_rows[1][i];
        if (old.form != WF_EXTERNAL || !is_used(shape, use, i) ||
            (item->kind == ITEM_UPDATE &&
             new.form == WF_EXTERNAL &&wc_bytes_equal(old.bytes, new.bytes)))
            continue;
        *is_known &= toast_has(&decoder->toast, wf_external_parse(old.bytes));
    }
    return WC_OK;
}

enum wc_status
old_row_choose(struct decoder *decoder, const struct table *table, const struct item *item,
               struct old_row *out, struct wc_error *err)
{
    enum page_use use = use_of_page(decoder, table, item);
    struct wc_bytes judged =
        is_only_judged(table, item, use) ? tuple_from_page(item) : (struct wc_bytes){0};
    if (use == PAGE_UNUSED) {
        *out = (struct old_row){{item_second(item).ptr, item->span},
                                item->flags & ITEM_OLD_IS_WHOLE ? CHANGE_OLD_IS_WHOLE : 0,
                                true,
                                judged};
        return judged.len > 0 && item->span > 0
                   ? check_against_key(decoder, &table->shape, item, err)
                   : WC_OK;
    }
    *out = (struct old_row){tuple_from_page(item),
                            use == PAGE_FOR_ROW ? CHANGE_OLD_IS_WHOLE : PACKED_ONLY_KEY,
                            item->second_len > item->span, judged};
    if (out->is_known && item->span > 0)
        WC_TRY(check_against_key(decoder, &table->shape, item, err));
    if (WC_UNLIKELY(wf_tuple_has_external(out->tuple)))
        return check_toasted(decoder, &table->shape, item, use, &out->is_known, err);
    return WC_OK;
}
