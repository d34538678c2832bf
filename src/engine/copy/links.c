#include "links.h"

/* Gives both tables of each link, and whether it is a foreign key. */
static const char links_sql[] =
    "SELECT an.nspname, a.relname, bn.nspname, b.relname, is_key FROM ("
    " WITH RECURSIVE edge (child, parent) AS ("
    "  SELECT conrelid, confrelid FROM pg_constraint WHERE contype = 'f'"
    "  UNION SELECT child, inhrelid FROM edge JOIN pg_inherits ON inhparent = parent)"
    " SELECT child, parent, true AS is_key FROM edge"
    " UNION ALL SELECT inhrelid, inhparent, false FROM pg_inherits) AS link"
    " JOIN pg_class a ON a.oid = child JOIN pg_namespace an ON an.oid = a.relnamespace"
    " JOIN pg_class b ON b.oid = parent JOIN pg_namespace bn ON bn.oid = b.relnamespace";

struct visit {
    table_link_fn take;
    void *context;
};

static enum wc_status
take_row(void *context, const struct wf_datum *row, struct wc_error *err)
{
    const struct visit *visit = context;
    const struct table_link link = {
        .schemas = {field_text(&row[0]), field_text(&row[2])},
        .names = {field_text(&row[1]), field_text(&row[3])},
        .is_key = *field_text(&row[4]) == 't',
    };
    (void)err;
    visit->take(visit->context, &link);
    return WC_OK;
}

enum wc_status
links_read(struct db *db, table_link_fn take, void *context, struct wc_error *err)
{
    return db_query(db, links_sql, NULL, take_row, &(struct visit){take, context}, err);
}

enum wc_status
links_read_source(const struct settings *settings, table_link_fn take, void *context,
                  struct wc_error *err)
{
    struct db *source;
    WC_TRY(db_open("source", settings->source, settings, &source, err));
    enum wc_status status = links_read(source, take, context, err);
    db_close(source);
    return status;
}
