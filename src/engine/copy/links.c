#include "links.h"

#include "base/position.h"
#include "copy.h"
#include "names.h"
#include <stdlib.h>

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

/* A place holds 1 once its table is reached. */
struct spreading {
    struct name_map names;
    struct wc_buf links; /* two places each */
};

static void
note_link(void *context, const struct table_link *link)
{
    struct spreading *self = context;
    size_t *places[] = {
        name_map_at_place(&self->names, (struct place){link->schemas[0], link->names[0]}),
        name_map_at_place(&self->names, (struct place){link->schemas[1], link->names[1]})};
    wc_buf_put(&self->links, (const void *)places, sizeof places);
}

static void
spread(const struct spreading *self)
{
    size_t *const *places = (size_t *const *)(const void *)self->links.ptr;
    for (bool grew = true; grew;) {
        grew = false;
        for (size_t i = 0; i < self->links.len / sizeof *places; i += 2) {
            grew |= *places[i] != *places[i + 1];
            *places[i] = *places[i + 1] = *places[i] | *places[i + 1];
        }
    }
}

static void
add_once(struct name_map *added, uint32_t oid, struct string_list *out)
{
    if ((*name_map_at_oid(added, oid))++ == 0)
        string_list_add(out, number_text(oid).text);
}

enum wc_status
links_find_tied(const struct settings *settings, struct db *target, const struct string_list *oids,
                bool with_parents, struct string_list *out, struct wc_error *err)
{
    struct spreading self = {.names.db = target};
    struct name_map added = {0};
    struct copy_view *view;
    bool is_replica;
    WC_TRY(db_act_as_replica(target, &is_replica, err));
    WC_TRY(pg_view_open_as(
        settings, &(struct pg_view_config){.only_looks = true, .only_names = true}, &view, err));
    enum wc_status status = !is_replica && db_dialect(target)->checks_foreign_keys
                                ? links_read(target, note_link, &self, err)
                                : WC_OK;
    for (size_t i = 0; i < oids->count; i++)
        add_once(&added, (uint32_t)strtoul(oids->items[i], NULL, 10), out);
    const struct copy_table *end = view->tables + view->table_count;
    for (const struct copy_table *table = view->tables; table < end; table++)
        *name_map_at(&self.names, table->def->schema, table->def->name) |=
            *name_map_at_oid(&added, table->def->oid) > 0;
    spread(&self);
    for (const struct copy_table *table = view->tables; table < end; table++) {
        const struct table_def *def = table->def;
        if (!*name_map_at(&self.names, def->schema, def->name))
            continue;
        add_once(&added, def->oid, out);
        for (size_t i = 0; with_parents && i < def->ancestor_count; i++)
            add_once(&added, def->ancestors[i].oid, out);
    }
    view->close(view);
    name_map_release(&added);
    name_map_release(&self.names);
    wc_buf_free(&self.links);
    return status;
}
