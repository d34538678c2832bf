#include "node_number.h"

#include <inttypes.h>

enum wc_status
node_number_check(struct db *db, const char *label, int64_t node, const struct source_id *source,
                  struct wc_error *err)
{
    struct sink_position owner;
    enum wc_status status = position_table_read(db, node, NODE_NUMBER_PART, &owner, err);
    const char *database = wc_buf_text(&owner.cursor);
    if (status == WC_OK && strcmp(database, source->database) != 0)
        status = wc_fail(err, WC_REJECTED,
                         "on the %s, node %" PRId64 " is that of another source, %s; choose "
                         "another --node",
                         label, node, database);
    wc_buf_free(&owner.cursor);
    return status;
}

enum wc_status
node_number_take(struct db *db, const char *label, const struct settings *settings,
                 const struct source_id *source, struct wc_error *err)
{
    /* The number that walcap derives is different for each source already. */
    if (settings->node < 0)
        return WC_OK;
    enum wc_status status = node_number_check(db, label, settings->node, source, err);
    if (status != WC_MISSING)
        return status == WC_REJECTED ? err->status = WC_FAILED : status;
    if (settings->source_traits.is_anonymous)
        return WC_OK;
    WC_TRY(position_table_create(db, err));
    return position_table_note(db, settings->node, NODE_NUMBER_PART, source->database, err);
}
