/* A text that a source keeps beside its position. */
#include "engine/destination.h"
#include "feed.h"
#include "state/database.h"

/* *out is NULL where no position is stored. */
static enum wc_status
open_place(const struct feed *feed, struct db **out, struct wc_error *err)
{
    const struct settings *settings = feed->following->settings;
    *out = NULL;
    if (settings->destination->is_database)
        return db_open("target", settings->target, settings, out, err);
    return feed->source_position.stored ? state_open(settings, out, err) : WC_OK;
}

enum wc_status
feed_read_note(struct feed *feed, char **text, struct wc_error *err)
{
    struct sink_position note = {0};
    struct db *db;
    WC_TRY(open_place(feed, &db, err));
    enum wc_status status =
        db ? position_table_read(db, feed->node, SOURCE_NOTE_PART, &note, err) : WC_MISSING;
    db_close(db);
    if (status != WC_OK && status != WC_MISSING) {
        wc_buf_free(&note.cursor);
        return status;
    }
    *text = wc_buf_text(&note.cursor);
    return WC_OK;
}

enum wc_status
feed_write_note(struct feed *feed, const char *text, struct wc_error *err)
{
    struct db *db;
    WC_TRY(feed_flush(feed, err));
    WC_TRY(open_place(feed, &db, err));
    enum wc_status status =
        db ? position_table_note(db, feed->node, SOURCE_NOTE_PART, text, err) : WC_OK;
    db_close(db);
    return status;
}
