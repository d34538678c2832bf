#include "layout_history.h"

#include <stdlib.h>

#include "base/hex.h"
#include "base/output_path.h"
#include "engine/destination.h"
#include "state/database.h"
#include "state/layout_table.h"

/* Leaves *out NULL where the node stores nothing. */
static enum wc_status
open_database(const struct settings *settings, struct db **out, struct wc_error *err)
{
    char file[PATH_MAX] = "";
    if (settings->output)
        WC_TRY(output_path_name(settings->output, file, err));
    if (settings->destination->is_database)
        return db_open("target", settings->target, settings, out, err);
    return settings->state || *file ? state_open(settings, out, err) : WC_OK;
}

struct loading {
    layout_fn take;
    void *context;
};

static enum wc_status
unpack(void *context, uint32_t oid, const char *hex, struct wc_error *err)
{
    const struct loading *loading = context;
    struct wc_buf packed = {0};
    struct layout *layout = hex_decode(hex, &packed) ? layout_unpack(wc_buf_bytes(&packed)) : NULL;
    wc_buf_free(&packed);
    if (!layout)
        return wc_fail(err, WC_FAILED,
                       "the row of table %u is damaged, or a later walcap's; use that "
                       "walcap, or delete the node's rows while no schema change is pending",
                       oid);
    return loading->take(loading->context, layout, err);
}

enum wc_status
layout_history_load(const struct publisher *publisher, uint64_t position, layout_fn take,
                    void *context, bool *begun, struct wc_error *err)
{
    int64_t node = source_id_node(&publisher->source_id, publisher->settings);
    struct loading loading = {take, context};
    struct db *db = NULL;
    *begun = false;
    enum wc_status status = open_database(publisher->settings, &db, err);
    if (status == WC_OK && db)
        status = layout_table_load(db, node, position, unpack, &loading, begun, err);
    db_close(db);
    return status == WC_OK ? WC_OK : wc_context(err, LAYOUT_TABLE);
}

static uint32_t
pack(const void *layouts, size_t index, struct wc_buf *out)
{
    const struct layout *layout = ((struct layout *const *)layouts)[index];
    layout_pack(layout, out);
    return layout->oid;
}

enum wc_status
layout_history_store(const struct publisher *publisher, uint64_t lsn, struct layout *const *layouts,
                     size_t count, struct wc_error *err)
{
    int64_t node = source_id_node(&publisher->source_id, publisher->settings);
    struct packed_layouts packed = {count, pack, (const void *)layouts};
    struct db *db = NULL;
    enum wc_status status = open_database(publisher->settings, &db, err);
    if (status == WC_OK && db)
        status = layout_table_store(db, node, lsn, packed, err);
    db_close(db);
    return status == WC_OK ? WC_OK : wc_context(err, LAYOUT_TABLE);
}

static enum wc_status
collect(void *list, struct layout *layout, struct wc_error *err)
{
    (void)err;
    wc_buf_put(list, &layout, sizeof layout);
    return WC_OK;
}

enum wc_status
layout_history_begin(struct publisher *publisher, uint64_t since, layout_fn take, void *context,
                     struct wc_error *err)
{
    struct wc_buf list = {0};
    struct pg *source = &publisher->source;
    enum wc_status status = layouts_read(source, publisher->publication, 0, collect, &list, err);
    if (status == WC_OK && since == 0)
        status = server_select_lsn(source, server_present_sql(&publisher->server), &since, err);

    struct layout **layouts = (void *)list.ptr;
    size_t count = list.len / sizeof *layouts;
    for (size_t i = 0; i < count; i++)
        layout_as_published(layouts[i], since);
    if (status == WC_OK)
        status = layout_history_store(publisher, 0, layouts, count, err);
    for (size_t i = 0; i < count; i++) {
        if (status == WC_OK && take)
            status = take(context, layouts[i], err);
        else
            layout_free(layouts[i]);
    }
    wc_buf_free(&list);
    return status;
}
