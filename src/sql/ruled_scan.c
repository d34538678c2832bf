#include "ruled_scan.h"

#include "model/rules/ruler.h"

struct reading {
    struct ruler ruler;
    const struct ruling *ruling;
    db_row_fn take_row;
    void *context;
};

static enum wc_status
take_row(void *context, const struct wf_datum *row, struct wc_error *err)
{
    struct reading *self = context;
    size_t count;
    WC_TRY(ruler_take_row(&self->ruler, self->ruling, &row, &count, err));
    return row ? self->take_row(self->context, row, err) : WC_OK;
}

enum wc_status
rules_scan(struct db *db, const struct table_def *table, const struct ruling *ruling,
           const char *where, db_row_fn take, void *context, struct wc_error *err)
{
    if (!ruling)
        return db_scan(db, table, where, take, context, err);
    struct reading reading = {.ruling = ruling, .take_row = take, .context = context};
    enum wc_status status = db_scan(db, table, where, take_row, &reading, err);
    ruler_release(&reading.ruler);
    return status;
}
