#include "ruled_view.h"

#include <stdlib.h>

#include "engine/destination.h"
#include "model/rules/rename.h"
#include "model/rules/ruler.h"
#include "model/table.h"

/* A copy_table's own. */
struct ruled_table {
    const struct copy_table *given;
    struct ruling *ruling;
};

struct ruled_view {
    struct copy_view view;
    struct copy_view *given;
    const struct rules *rules;
    struct ruled_table *tables;
    bool is_for_stream; /* which cannot rename the rows that it has delivered */
};

struct reading {
    struct ruler ruler;
    const struct ruling *ruling;
    struct wc_buf lines;
    copy_lines_fn take_lines;
    void *context;
};

static enum wc_status
take_lines(void *context, struct wc_bytes lines, struct wc_error *err)
{
    struct reading *self = context;
    self->lines.len = 0;
    wc_buf_reserve(&self->lines, 1);
    WC_TRY(ruler_take_lines(&self->ruler, self->ruling, lines, &self->lines, err));
    return self->take_lines(self->context, wc_buf_bytes(&self->lines), err);
}

static enum wc_status
read_rows(struct copy_view *view, size_t worker, const struct copy_table *table, size_t shard,
          size_t shards, copy_lines_fn take, void *context, struct wc_error *err)
{
    struct copy_view *given = ((struct ruled_view *)view)->given;
    const struct ruled_table *own = table->own;
    if (!own->ruling)
        return given->read(given, worker, own->given, shard, shards, take, context, err);

    struct converter converter;
    struct reading reading = {.ruling = own->ruling, .take_lines = take, .context = context};
    if (view->encoding)
        converter_open(reading.ruler.converter = &converter, view->encoding);
    enum wc_status status =
        given->read(given, worker, own->given, shard, shards, take_lines, &reading, err);
    if (view->encoding)
        converter_close(&converter);
    ruler_release(&reading.ruler);
    wc_buf_free(&reading.lines);
    return status;
}

static struct table_def *
describe(struct copy_view *view, const struct table_def *former)
{
    const struct ruled_view *self = (struct ruled_view *)view;
    struct table_def *given = self->given->describe(self->given, former);
    struct table_def *def = given ? rules_define(self->rules, given) : NULL;
    table_def_free(given);
    return def;
}

static enum wc_status
leave_state(struct copy_view *view, struct db *db, int64_t node, struct wc_error *err)
{
    struct copy_view *given = ((struct ruled_view *)view)->given;
    return given->leave_state(given, db, node, err);
}

static void
close_view(struct copy_view *view)
{
    struct ruled_view *self = (struct ruled_view *)view;
    for (size_t i = 0; i < view->table_count + view->left_out_count; i++) {
        table_def_free(view->tables[i].def);
        ruling_free(self->tables[i].ruling);
    }
    self->given->close(self->given);
    free(view->tables);
    free(self->tables);
    free(self);
}

static enum wc_status
add_table(struct ruled_view *self, const struct copy_table *given, struct wc_error *err)
{
    const struct rules *rules = self->rules;
    struct ruled_table *own = &self->tables[self->view.table_count];
    struct copy_table *table = &self->view.tables[self->view.table_count++];
    *own = (struct ruled_table){given, ruling_new(rules, given->def, PIN_NOTHING)};
    *table = *given;
    table->own = own;
    table->def = ruling_define(own->ruling, given->def);
    table->is_filtered = own->ruling && own->ruling->filter_count > 0;
    table->has_new_rules = rules->former && rules_differ_for(rules->former, rules, given->def);
    table->has_new_rules |=
        rules->former && self->is_for_stream &&
        rules_name_otherwise(rules->former, rules, given->def->schema, given->def->name);
    if (given->shaped && given->shaped->shape.ruled)
        table->shaped = (struct table *)given->shaped->shape.ruled;

    /* A table without rows is still made, and must have its key. */
    if (!own->ruling || !own->ruling->loses_key)
        return WC_OK;
    *err = *own->ruling->failure;
    return wc_context(err, "table %s.%s", given->def->schema, given->def->name);
}

enum wc_status
rules_wrap_view(const struct settings *settings, struct copy_view **view, struct wc_error *err)
{
    const struct rules *rules = settings->rules;
    struct copy_view *given = *view;
    if (!rules || (!rules_hide(rules) && !rules->former))
        return WC_OK;
    struct ruled_view *self = wc_alloc(sizeof *self);
    *self = (struct ruled_view){*given, given, rules,
                                wc_alloc((given->table_count + 1) * sizeof *self->tables),
                                !settings->destination->is_database};
    self->view.tables = wc_alloc((given->table_count + 1) * sizeof *self->view.tables);
    self->view.table_count = self->view.left_out_count = 0;
    self->view.read = read_rows;
    self->view.describe = given->describe ? describe : NULL;
    self->view.leave_state = given->leave_state ? leave_state : NULL;
    self->view.close = close_view;
    *view = &self->view;
    for (size_t i = 0; i < given->table_count; i++)
        WC_TRY(add_table(self, &given->tables[i], err));
    return WC_OK;
}
