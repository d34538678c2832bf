#include "resync_marks.h"

#include <stdlib.h>

#include "base/text.h"
#include "position_table.h"

#define PREFIX "resync "

static void
take_mark(void *oids, const struct position_row *row)
{
    if (has_prefix(row->part, PREFIX))
        string_list_add(oids, row->part + strlen(PREFIX));
}

enum wc_status
resync_marks_read(struct db *target, int64_t node, struct string_list *oids, struct wc_error *err)
{
    return position_table_each(target, node, take_mark, oids, err);
}

/* All at once, as tables under one foreign key must be held back together. */
static enum wc_status
set_marks(struct db *target, int64_t node, const struct string_list *oids, const char *text,
          struct wc_error *err)
{
    if (oids->count == 0)
        return WC_OK;
    enum wc_status status = db_begin(target, err);
    for (size_t i = 0; i < oids->count && status == WC_OK; i++) {
        char *part = wc_format(PREFIX "%s", oids->items[i]);
        status = position_table_replace_note(target, node, part, text, err);
        free(part);
    }
    return db_conclude(target, status, err);
}

enum wc_status
resync_marks_add(struct db *target, int64_t node, const struct string_list *oids,
                 struct wc_error *err)
{
    return set_marks(target, node, oids, "", err);
}

enum wc_status
resync_marks_remove(struct db *target, int64_t node, const struct string_list *oids,
                    struct wc_error *err)
{
    return set_marks(target, node, oids, NULL, err);
}
