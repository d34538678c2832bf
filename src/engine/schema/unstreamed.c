#include "unstreamed.h"

/* The target's count too, since the stream may still bring an extension that the source has
 * dropped. */
static const char TABLES_SQL[] =
    "SELECT nspname, relname, relkind = 'm' AND deptype IS NULL FROM pg_class c JOIN pg_namespace "
    "n ON n.oid = relnamespace"
    " LEFT JOIN pg_depend ON classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e'"
    " WHERE c.oid >= 16384 AND (relkind = 'm' OR relkind = 'r' AND deptype = 'e')";

struct finding {
    struct unstreamed *out;
    bool takes_extensions;
    struct string_list views; /* schema and name, in turn */
};

static enum wc_status
take_table(void *context, const struct wf_datum *row, struct wc_error *err)
{
    struct finding *finding = context;
    (void)err;
    if (*field_text(&row[2]) == 't') {
        string_list_add(&finding->views, field_text(&row[0]));
        string_list_add(&finding->views, field_text(&row[1]));
    } else if (finding->takes_extensions) {
        *lookup_at_name(&finding->out->of_extensions, field_text(&row[0]), field_text(&row[1])) =
            finding->out;
    }
    return WC_OK;
}

static enum wc_status
find_view_tables(struct db *target, const struct finding *finding, struct wc_error *err)
{
    static const char sql[] = "SELECT 1 FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace"
                              " WHERE nspname = $1 AND relname = $2 AND relkind = 'r'";
    char *const *names = finding->views.items;
    for (size_t i = 0; i < finding->views.count; i += 2) {
        uint64_t found = 0;
        struct place place = db_place_for(target, names[i], names[i + 1]);
        WC_TRY(db_run(target, sql, PG_PARAMS(place.schema, place.name), &found, err));
        if (found)
            *lookup_at_name(&finding->out->view_tables, names[i], names[i + 1]) = finding->out;
    }
    return WC_OK;
}

enum wc_status
unstreamed_read(struct schema_sync *sync, bool copies_all, struct unstreamed *out,
                struct wc_error *err)
{
    out->keeps_views = copies_all && sync_is_native(sync);
    /* Where the target gets no extensions, --table asks for their tables as for any other. */
    struct finding finding = {out, .takes_extensions =
                                       out->keeps_views || sync->settings->tables.count == 0};
    WC_TRY(sync_connect_source(sync, err));
    enum wc_status status = db_query(sync->source, TABLES_SQL, NULL, take_table, &finding, err);
    if (status == WC_OK && out->keeps_views)
        status = find_view_tables(sync->target, &finding, err);
    if (status == WC_OK && sync_is_native(sync))
        status = db_query(sync->target, TABLES_SQL, NULL, take_table, &finding, err);
    string_list_free(&finding.views);
    return status;
}

bool
unstreamed_has(const struct unstreamed *unstreamed, const struct table_def *table, bool is_view)
{
    if (is_view && unstreamed->keeps_views)
        return !lookup_get_name(&unstreamed->view_tables, table->schema, table->name);
    return unstreamed->of_extensions.entries &&
           lookup_get_name(&unstreamed->of_extensions, table->schema, table->name);
}

void
unstreamed_release(struct unstreamed *unstreamed)
{
    lookup_release(&unstreamed->of_extensions, false);
    lookup_release(&unstreamed->view_tables, false);
}
