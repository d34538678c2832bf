/*
 * A cascade comes before the rows that set it off, while the destination's own foreign keys, if
 * they fire, have not yet removed the children by which it finds the grandchildren.
 */
#include <stdlib.h>

#include "base/caseless.h"
#include "base/digest.h"
#include "engine/destination.h"
#include "format/format.h"
#include "model/own_tables.h"
#include "reader.h"
#include "shape.h"
#include "walfmt/json.h"

enum { MOST_BYTES = 256 << 10, SEEN_BITS = 1 << 16 };

/* A plan, ready for the feed. */
struct route_plan {
    struct cascade_plan plan;
    struct wc_buf keys; /* as JSON */
    size_t table_count;
    const struct shape **tables;
};

struct parent {
    char *name;
    struct route_plan on_delete;
    struct route_plan on_update;
    UT_hash_handle hh;
};

static void
release_route(struct route_plan *route)
{
    cascade_plan_release(&route->plan);
    wc_buf_free(&route->keys);
    for (size_t i = 0; i < route->table_count; i++)
        table_release((struct table *)route->tables[i]);
    free((void *)route->tables);
}

static void
free_parent(struct parent *parent)
{
    release_route(&parent->on_delete);
    release_route(&parent->on_update);
    free(parent->name);
    free(parent);
}

void
cascades_forget_plans(struct cascades *cascades)
{
    struct parent *parent = cascades->parents;
    HASH_CLEAR(hh, cascades->parents);
    for (struct parent *next; parent; parent = next) {
        next = parent->hh.next;
        free_parent(parent);
    }
}

void
cascades_free(struct cascades *cascades)
{
    cascades_forget_plans(cascades);
    key_history_free(&cascades->history);
}

enum wc_status
cascades_take_statement(struct reader *reader, const struct statement *statement,
                        struct wc_error *err)
{
    struct key_edits edits = {0};
    cascades_forget_plans(&reader->cascades);
    key_edits_read(statement, reader->upstream.database, &edits);
    enum wc_status status = edits.count > 0 ? key_history_follow(reader, &edits, err) : WC_OK;
    key_edits_free(&edits);
    return status;
}

static enum wc_status
make_route(struct reader *reader, const char *table, bool deletes, struct route_plan *out,
           struct wc_error *err)
{
    struct string_list names = {0};
    /* A stale table gets no cascade, and all that it cascades to are stale too. */
    const struct foreign_keys *all = &reader->cascades.history.keys;
    struct foreign_keys keys = {0};
    for (size_t i = 0; i < all->count; i++) {
        const struct known_table *child = known_find(&reader->catalog, all->at[i].table);
        if (!child || !child->stale)
            foreign_keys_add(&keys, &all->at[i]);
    }
    enum wc_status status =
        cascade_plan_make(&reader->upstream, &keys, table, deletes,
                          feed_format(reader->feed)->format->says_cascades, &out->plan, err);
    foreign_keys_free(&keys);
    WC_TRY(status);
    if (reader->upstream.settings->mysql.ignore_cascades)
        text_replace(&out->plan.obstacle, NULL);
    foreign_keys_put(&out->plan.keys, &out->keys);
    foreign_keys_list_tables(&out->plan.keys, &names);
    out->tables = (const struct shape **)wc_alloc((names.count + 1) * sizeof *out->tables);
    for (; out->table_count < names.count; out->table_count++) {
        struct table_def *def = shape_new(reader->upstream.database, names.items[out->table_count]);
        out->tables[out->table_count] = &feed_table(reader->feed, def)->shape;
        table_def_free(def);
    }
    string_list_free(&names);
    return WC_OK;
}

static enum wc_status
find_parent(struct reader *reader, const char *name, struct parent **out, struct wc_error *err)
{
    HASH_FIND_STR(reader->cascades.parents, name, *out);
    if (*out)
        return WC_OK;
    struct parent *parent = wc_alloc(sizeof *parent);
    parent->name = wc_strdup(name);
    enum wc_status status = make_route(reader, name, true, &parent->on_delete, err);
    if (status == WC_OK)
        status = make_route(reader, name, false, &parent->on_update, err);
    if (status != WC_OK) {
        free_parent(parent);
        return status;
    }
    HASH_ADD_KEYPTR(hh, reader->cascades.parents, parent->name, strlen(name), parent);
    *out = parent;
    return WC_OK;
}

static bool
is_empty(const struct route_plan *route)
{
    return route->table_count == 0 && !route->plan.obstacle;
}

enum wc_status
cascades_need(struct reader *reader, const char *database, const char *table, bool *needs,
              struct wc_error *err)
{
    *needs = false;
    if (reader->cascades.history.keys.count == 0 || is_own_table(table))
        return WC_OK;
    struct parent *parent;
    bool is_here = strcmp(database, reader->upstream.database) == 0;
    char *name = is_here ? NULL : wc_format("%s.%s ", database, table);
    enum wc_status status = find_parent(reader, name ? name : table, &parent, err);
    free(name);
    WC_TRY(status);
    *needs = !is_empty(&parent->on_delete) || !is_empty(&parent->on_update);
    if (is_here || !*needs)
        return WC_OK;
    const char *obstacle = parent->on_delete.plan.obstacle;
    return wc_fail(err, WC_UNSUPPORTED, "%s",
                   obstacle ? obstacle : parent->on_update.plan.obstacle);
}

/* One event's rows on their way. */
struct gathering {
    struct reader *reader;
    const struct route_plan *route;
    struct change change;
    bool feed_failed;
    bool feeds_rows;
    bool gathers;
    bool one_by_one;

    size_t *places; /* of the plan's columns in a row */
    struct wc_buf from;
    struct wc_buf to;
    struct wc_buf scratch;
    uint8_t *seen; /* digests of the old and new keys that are gathered, as bits */
};

static enum wc_status
feed(struct gathering *it, const struct change *change, struct wc_error *err)
{
    enum wc_status status = feed_change(it->reader->feed, change, err);
    it->feed_failed = status != WC_OK;
    return status;
}

static void
put_text(const char *before, const char *text, struct wc_buf *out)
{
    wc_buf_puts(out, before);
    wf_json_put_string(out, wc_bytes_of(text));
}

static enum wc_status
send_gathered(struct gathering *it, struct wc_error *err)
{
    const struct table_def *def = &it->change.shapes[0]->def;
    size_t count = it->route->plan.columns.count;
    struct wc_buf *out = &it->scratch;
    if (it->from.len == 0)
        return WC_OK;
    out->len = 0;
    put_text("{\"schema\":", def->schema, out);
    put_text(",\"table\":", def->name, out);
    for (size_t i = 0; i < count; i++)
        put_text(i > 0 ? "," : ",\"columns\":[", def->columns[it->places[i]].name, out);
    for (size_t i = 0; i < count; i++)
        put_text(i > 0 ? "," : "],\"types\":[", def->columns[it->places[i]].type, out);
    wc_buf_printf(out, "],\"from\":[%s]", wc_buf_text(&it->from));
    if (it->to.len > 0)
        wc_buf_printf(out, ",\"to\":[%s]", wc_buf_text(&it->to));
    wc_buf_puts(out, ",\"foreign_keys\":");
    wc_buf_put(out, it->route->keys.ptr, it->route->keys.len);
    wc_buf_putc(out, '}');
    it->from.len = it->to.len = 0;
    if (it->seen)
        memset(it->seen, 0, SEEN_BITS / 8);
    return feed(it,
                &(struct change){.op = CHANGE_CASCADED,
                                 .shapes = it->route->tables,
                                 .shape_count = it->route->table_count,
                                 .content = wc_buf_bytes(out)},
                err);
}

static void
put_row(const struct gathering *it, const struct wf_datum *row, struct wc_buf *out)
{
    wc_buf_puts(out, out->len > 0 ? ",[" : "[");
    for (size_t i = 0; i < it->route->plan.columns.count; i++) {
        wc_buf_puts(out, i > 0 ? "," : "");
        if (row[it->places[i]].form == WF_TEXT)
            wf_json_put_string(out, row[it->places[i]].bytes);
        else
            wc_buf_puts(out, "null");
    }
    wc_buf_putc(out, ']');
}

static bool
sets_off(const struct gathering *it, const struct wf_datum *old_row, const struct wf_datum *new_row)
{
    for (size_t i = 0; i < it->route->plan.columns.count; i++) {
        size_t at = it->places[i];
        if (old_row[at].form == WF_TEXT && (!new_row || new_row[at].form != WF_TEXT ||
                                            !wc_bytes_equal(old_row[at].bytes, new_row[at].bytes)))
            return true;
    }
    return it->route->plan.is_unsure && it->route->plan.obstacle;
}

static int
find_column(const struct table_def *def, const char *name)
{
    for (size_t i = 0; i < def->column_count; i++)
        if (caseless_equal(def->columns[i].name, name))
            return (int)i;
    return -1;
}

/* The same for all values that may be equal. False if that cannot be told. */
static bool
digest_key(struct gathering *it, const struct foreign_key *key, const struct wf_datum *row,
           size_t *bit)
{
    it->scratch.len = 0;
    wc_buf_puts(&it->scratch, key->name);
    for (size_t i = 0; i < key->columns.count; i++) {
        struct wf_datum value =
            row[find_column(&it->change.shapes[0]->def, key->parent_columns.items[i])];
        struct collation collation = collation_named(key->collations.items[i]);
        if (value.form != WF_TEXT)
            continue;
        if (!collation_is_sure_of(collation, value.bytes))
            return false;
        collation_put_form(collation, value.bytes, &it->scratch);
        wc_buf_putc(&it->scratch, 0);
    }
    *bit = digest_of(wc_buf_bytes(&it->scratch)) % SEEN_BITS;
    return true;
}

/*
 * The updates of one cascade take effect at once, so none may have a key that another has, before
 * or after. Gives whether this one may, and with marks also notes its keys.
 */
static bool
meets_others(struct gathering *it, const struct wf_datum *const rows[2], bool marks)
{
    const struct foreign_keys *keys = &it->route->plan.keys;
    bool meets = false;
    for (size_t i = 0; i < 2 * keys->count; i++) {
        size_t bit;
        if (strcmp(keys->at[i / 2].parent, it->change.shapes[0]->def.name) != 0)
            continue;
        if (!digest_key(it, &keys->at[i / 2], rows[i % 2], &bit)) {
            if (marks)
                memset(it->seen, UINT8_MAX, SEEN_BITS / 8);
            return true;
        }
        meets |= it->seen[bit / 8] >> bit % 8 & 1;
        it->seen[bit / 8] |= (uint8_t)(marks << bit % 8);
    }
    return meets;
}

static enum wc_status
take_row(void *context, const struct wf_datum *old_row, const struct wf_datum *new_row,
         struct wc_error *err)
{
    struct gathering *it = context;
    const struct wf_datum *const rows[] = {old_row, new_row};
    bool gathers = it->gathers && sets_off(it, old_row, new_row);
    if (gathers && it->route->plan.obstacle)
        return wc_fail(err, WC_UNSUPPORTED, "%s", it->route->plan.obstacle);
    if (gathers && new_row && !it->seen)
        it->seen = wc_alloc(SEEN_BITS / 8);
    if (gathers && (it->one_by_one || it->from.len + it->to.len > MOST_BYTES ||
                    (new_row && meets_others(it, rows, false))))
        WC_TRY(send_gathered(it, err));
    if (gathers)
        put_row(it, old_row, &it->from);
    if (gathers && new_row) {
        put_row(it, new_row, &it->to);
        meets_others(it, rows, true);
    }
    it->change.old_row = old_row;
    it->change.new_row = new_row;
    return it->feeds_rows ? feed(it, &it->change, err) : WC_OK;
}

static enum wc_status
find_places(struct gathering *it, struct wc_error *err)
{
    const struct string_list *columns = &it->route->plan.columns;
    it->places = wc_alloc((columns->count + 1) * sizeof *it->places);
    for (size_t i = 0; i < columns->count; i++) {
        int at = find_column(&it->change.shapes[0]->def, columns->items[i]);
        if (at < 0)
            return wc_fail(err, WC_UNSUPPORTED,
                           "a foreign key refers to its column %s, which these rows "
                           "lack; " COPY_REMEDY,
                           columns->items[i]);
        it->places[i] = (size_t)at;
    }
    return WC_OK;
}

static enum wc_status
read_rows(struct gathering *it, const struct mapped_table *table, const struct rows *rows,
          struct wc_error *err)
{
    return images_read(&it->reader->images, &table->metadata, rows, take_row, it, err);
}

static enum wc_status
deliver_with_cascades(struct gathering *it, const struct mapped_table *table,
                      const struct rows *rows, struct wc_error *err)
{
    bool returns = it->route->plan.returns;
    WC_TRY(find_places(it, err));
    /*
     * The cascade follows its rows where one of them is found by values that it may change, and
     * where a target's foreign key may refuse a child before its parent has the new key.
     */
    it->one_by_one = returns && !it->change.shapes[0]->def.key_is_unique;
    it->feeds_rows = it->one_by_one || (rows->op == CHANGE_UPDATE &&
                                        it->reader->upstream.settings->destination->is_database);
    it->gathers = true;
    WC_TRY(read_rows(it, table, rows, err));
    WC_TRY(send_gathered(it, err));
    if (it->feeds_rows)
        return WC_OK;
    it->gathers = false;
    it->feeds_rows = true;
    it->change.flags |= returns ? CHANGE_LOOSE : 0;
    return read_rows(it, table, rows, err);
}

enum wc_status
cascades_deliver(struct reader *reader, const struct mapped_table *table, const struct rows *rows,
                 struct change change, bool *feed_failed, struct wc_error *err)
{
    struct gathering it = {.reader = reader, .change = change, .feeds_rows = true};
    bool are_logged = !cascades_are_omitted(&reader->upstream);
    if (rows->op != CHANGE_INSERT && (rows->checks_foreign_keys || are_logged) &&
        reader->cascades.history.keys.count > 0) {
        struct parent *parent;
        WC_TRY(find_parent(reader, table->name, &parent, err));
        it.route = rows->op == CHANGE_DELETE ? &parent->on_delete : &parent->on_update;
    }
    /* MySQL 9.6 logs the delete of a row twice where its cascade comes back to it. */
    if (it.route && it.route->plan.returns && rows->op == CHANGE_DELETE && are_logged)
        it.change.flags |= CHANGE_LOOSE;
    enum wc_status status = it.route && !is_empty(it.route)
                                ? deliver_with_cascades(&it, table, rows, err)
                                : read_rows(&it, table, rows, err);
    *feed_failed = it.feed_failed;
    free(it.places);
    free(it.seen);
    wc_buf_free(&it.from);
    wc_buf_free(&it.to);
    wc_buf_free(&it.scratch);
    return status;
}
