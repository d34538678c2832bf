/*
 * The children of some parents are read, and are the parents of the next step. Deletes go from the
 * last generation up and updates from the first down, as foreign keys that fire would have it.
 */
#include "propagate.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/entries.h"
#include "base/text.h"
#include "children.h"
#include "dlq.h"
#include "model/selection.h"
#include "sql/names.h"

enum {
    KEYS_AT_ONCE = 400,
    ROWS_AT_ONCE = 1000,
    BYTES_AT_ONCE = 1 << 20,
    DEEPEST = 64, /* InnoDB stops at 15 */
    ENTRIES_AT_ONCE = 100,
};

struct propagation {
    struct connection *connection;
    struct cascade cascade;
    struct wc_bytes unread; /* see CHANGE_CASCADED */
    bool dlq_in_use;
};

/* Rows of one table that are deleted, or all updated. */
struct generation {
    const char *table;
    const struct table_def *def;
    const struct row_change *rows;
    size_t count;
};

/* One foreign key's work for some parents. */
struct step {
    struct propagation *propagation;
    struct step *above;
    size_t depth;
    struct lookup lookup;
    enum key_action action;
    bool deletes;
    bool is_done; /* by the target's own key: the children are found by their new values */

    struct spill_queue found;
    struct wc_buf packed; /* the rows at hand, each a field of a record's values */
    size_t packed_count;
    struct string_list queued; /* for rows with updates in the queue: an id and a key in turn */
};

static enum wc_status follow(struct propagation *it, struct step *above,
                             const struct generation *parents, struct wc_error *err);

static bool
differ(struct wf_datum a, struct wf_datum b)
{
    return a.form != b.form || (a.form == WF_TEXT && !wc_bytes_equal(a.bytes, b.bytes));
}

static const struct table_def *
target_of(const struct step *step)
{
    return binding_target(step->lookup.child->binding);
}

static enum wc_status
refuse_queued(const char *id, struct wc_error *err)
{
    return wc_fail(err, WC_FAILED,
                   "it may reach a row whose change the target has refused; put the target right, "
                   "and if the queue has that entry, run walcap dlq retry --id %s, or dlq purge to "
                   "do without it; then start again",
                   id);
}

/* Fills row from the JSON object of a queue's entry, whose tree it borrows from. */
static void
read_entry_row(const struct step *step, yajl_val object, struct wf_datum *row)
{
    const struct dialect *dialect = db_dialect(step->propagation->connection->db);
    const struct table_def *def = target_of(step);
    for (size_t i = 0; i < def->column_count; i++)
        row[i] = (struct wf_datum){.form = WF_NULL};
    for (size_t i = 0; YAJL_IS_OBJECT(object) && i < object->u.object.len; i++) {
        int place = column_spelled(dialect, def, object->u.object.keys[i]);
        const char *text = json_scalar(object->u.object.values[i]);
        if (place >= 0 && text)
            row[place] = (struct wf_datum){wc_bytes_of(text), WF_TEXT};
    }
}

enum { ENTRY_KEY, ENTRY_ROW, ENTRY_TYPES, ENTRY_ID, ENTRY_OP, ENTRY_WIDTH };

static enum wc_status
take_entry(void *fields, const struct wf_datum *row, struct wc_error *err)
{
    (void)err;
    for (size_t i = 0; i < ENTRY_WIDTH; i++)
        string_list_add(fields, field_text(&row[i]));
    return WC_OK;
}

static enum wc_status
check_entry(struct step *step, char *const *entry, struct wc_error *err)
{
    const struct table_def *def = target_of(step);
    struct wf_datum *row = wc_alloc(def->column_count * sizeof *row);
    const struct sought *parent;
    yajl_val tree = json_parse(entry[ENTRY_ROW]);
    read_entry_row(step, tree, row);
    enum wc_status status = lookup_match(&step->lookup, row, false, &parent, err);
    yajl_tree_free(tree);
    free(row);
    if (!has_prefix(entry[ENTRY_OP], "insert")) {
        string_list_add(&step->queued, entry[ENTRY_ID]);
        string_list_add(&step->queued, entry[ENTRY_KEY]);
    }
    return status == WC_OK && parent ? refuse_queued(entry[ENTRY_ID], err) : status;
}

/* A row that waits in the queue is not on the target as the source had it. */
static enum wc_status
check_queue(struct step *step, struct wc_error *err)
{
    struct connection *connection = step->propagation->connection;
    enum wc_status status = WC_OK;
    string_list_free(&step->queued);
    for (int64_t after = 0, last = -1; after != last && status == WC_OK;) {
        struct string_list fields = {0};
        last = after;
        status = dlq_table_read_by_table(dlq_of(connection), connection->config->node,
                                         binding_source(step->lookup.child->binding), after,
                                         ENTRIES_AT_ONCE, take_entry, &fields, err);
        for (size_t at = 0; at < fields.count && status == WC_OK; at += ENTRY_WIDTH) {
            after = strtoll(fields.items[at + ENTRY_ID], NULL, 10);
            status = check_entry(step, &fields.items[at], err);
        }
        string_list_free(&fields);
    }
    return status;
}

static enum wc_status
check_not_queued(const struct step *step, const struct wf_datum *row, struct wc_error *err)
{
    const struct table_def *def = target_of(step);
    for (size_t at = 0; at < step->queued.count; at += 2) {
        struct wf_datum *key = wc_alloc(def->column_count * sizeof *key);
        yajl_val tree = json_parse(step->queued.items[at + 1]);
        read_entry_row(step, tree, key);
        bool is_same = true;
        for (size_t i = 0; i < def->column_count; i++)
            is_same &= key[i].form != WF_TEXT || !differ(key[i], row[i]);
        yajl_tree_free(tree);
        free(key);
        if (is_same)
            return refuse_queued(step->queued.items[at], err);
    }
    return WC_OK;
}

/* As InnoDB, it sets only the columns that have changed in the parent. */
static void
set_key(const struct step *step, const struct row_change *parent, struct wf_datum *old_row,
        struct wf_datum *new_row)
{
    for (size_t i = 0; i < step->lookup.width; i++) {
        const struct key_column *column = &step->lookup.columns[i];
        size_t from = column->parent_place;
        if (step->action == ACTION_SET_NULL)
            new_row[column->place] = (struct wf_datum){.form = WF_NULL};
        else if (step->is_done && differ(parent->key_row[from], parent->new_row[from]))
            old_row[column->place] = parent->key_row[from];
        else if (differ(parent->key_row[from], parent->new_row[from]))
            new_row[column->place] = parent->new_row[from];
    }
}

static enum wc_status
write_children(struct step *step, const struct generation *children, struct wc_error *err)
{
    struct connection *connection = step->propagation->connection;
    size_t matched;
    /* A row without a key is found by all its values, which the next step may change. */
    bool goes_last = step->deletes && children->def->key_is_unique;
    if (goes_last)
        WC_TRY(follow(step->propagation, step, children, err));
    if (!step->is_done)
        WC_TRY(binding_write(step->lookup.child->binding, connection->db,
                             step->deletes ? WRITE_DELETE : WRITE_UPDATE, children->rows,
                             children->count, &matched, err));
    connection->config->status->active_ms = connection->progress_ms = clock_ms();
    return goes_last ? WC_OK : follow(step->propagation, step, children, err);
}

static enum wc_status
write_packed(struct step *step, struct wc_error *err)
{
    const struct table_def *def = target_of(step);
    size_t width = def->column_count, count = 0;
    if (step->packed_count == 0)
        return WC_OK;
    struct wf_datum *values = wc_alloc(2 * step->packed_count * width * sizeof *values);
    struct row_change *rows = wc_alloc(step->packed_count * sizeof *rows);
    const uint8_t *at = step->packed.ptr;
    enum wc_status status = WC_OK;
    for (size_t i = 0; i < step->packed_count && status == WC_OK; i++) {
        struct wf_datum *old_row = &values[2 * count * width], *new_row = old_row + width;
        const struct sought *parent;
        for (size_t k = 0; k < width; k++)
            old_row[k] = new_row[k] = value_take(&at);
        status = lookup_match(&step->lookup, old_row, true, &parent, err);
        if (status != WC_OK || !parent)
            continue;
        status = check_not_queued(step, old_row, err);
        if (!step->deletes)
            set_key(step, parent->context, old_row, new_row);
        rows[count++] = (struct row_change){old_row, step->deletes ? NULL : new_row};
    }
    if (status == WC_OK && count > 0)
        status = write_children(
            step, &(struct generation){step->lookup.key->table, def, rows, count}, err);
    step->packed.len = step->packed_count = 0;
    free(values);
    free(rows);
    return status;
}

/* The connection is busy until the last row has come. */
static enum wc_status
keep_row(void *context, const struct wf_datum *row, struct wc_error *err)
{
    struct step *step = context;
    struct wc_buf *out = &step->lookup.form;
    out->len = 0;
    for (size_t i = 0; i < target_of(step)->column_count; i++) {
        uint32_t len = row[i].form == WF_NULL ? VALUE_NULL : (uint32_t)row[i].bytes.len;
        wc_buf_put(out, &len, sizeof len);
        if (len != VALUE_NULL)
            wc_buf_put(out, row[i].bytes.ptr, len);
    }
    return spill_queue_add(&step->found, wc_bytes_of(""), wc_buf_bytes(out), err);
}

static enum wc_status
take_kept(void *context, struct wc_bytes row, struct wc_error *err)
{
    struct step *step = context;
    wc_buf_put(&step->packed, row.ptr, row.len);
    step->packed_count++;
    return step->packed_count < ROWS_AT_ONCE && step->packed.len < BYTES_AT_ONCE
               ? WC_OK
               : write_packed(step, err);
}

static enum wc_status
run_lookup(struct step *step, struct wc_error *err)
{
    if (!step->lookup.by_form)
        return WC_OK;
    if (step->propagation->dlq_in_use)
        WC_TRY(check_queue(step, err));
    WC_TRY(lookup_scan(&step->lookup, keep_row, step, err));
    WC_TRY(spill_queue_each(&step->found, take_kept, step, err));
    WC_TRY(write_packed(step, err));
    spill_queue_cut(&step->found, 0);
    lookup_clear(&step->lookup);
    return WC_OK;
}

/* Rows may refer to each other in a circle, and are deleted only on the way back. */
static bool
is_under_way(const struct step *step, const struct wf_datum *row)
{
    for (struct step *above = step->above; above; above = above->above) {
        if (above->lookup.key != step->lookup.key || above->deletes != step->deletes)
            continue;
        /* The first parents have only some of their table's columns. */
        struct lookup *lookup = &above->lookup;
        size_t places[MOST_KEY_COLUMNS];
        size_t width = lookup->width;
        for (size_t i = 0; i < width; i++) {
            places[i] = lookup->columns[i].parent_place;
            lookup->columns[i].parent_place = step->lookup.columns[i].parent_place;
        }
        bool has = lookup_has(lookup, row);
        for (size_t i = 0; i < width; i++)
            lookup->columns[i].parent_place = places[i];
        if (has)
            return true;
    }
    return false;
}

static bool
sets_off(const struct step *step, const struct row_change *parent)
{
    bool changes = !parent->new_row;
    for (size_t i = 0; i < step->lookup.width && !changes; i++) {
        size_t at = step->lookup.columns[i].parent_place;
        changes = differ(parent->key_row[at], parent->new_row[at]);
    }
    return changes && !is_under_way(step, parent->key_row);
}

static enum wc_status
run_step(struct step *step, const struct generation *parents, struct wc_error *err)
{
    for (size_t i = 0; i < parents->count; i++) {
        const struct row_change *parent = &parents->rows[i];
        if (sets_off(step, parent))
            lookup_add(&step->lookup, step->is_done ? parent->new_row : parent->key_row, parent);
        if (HASH_COUNT(step->lookup.by_form) == KEYS_AT_ONCE)
            WC_TRY(run_lookup(step, err));
    }
    return run_lookup(step, err);
}

static bool
is_left_out(const struct propagation *it, const char *table)
{
    struct fields names = {.rest = it->unread};
    while (names.rest.len > 0)
        if (wc_bytes_equal(field_take(&names), wc_bytes_of(table)))
            return true;
    return !selection_takes_name(it->connection->config->settings, it->cascade.parent->schema,
                                 table);
}

/* Whether the next key acts on what this one does to its rows. */
static bool
leads_to(const struct foreign_key *key, bool deletes, const struct foreign_key *next)
{
    return strcmp(next->parent, key->table) == 0 &&
           (deletes ? next->on_delete != ACTION_NONE
                    : next->on_update != ACTION_NONE && foreign_key_refers_to(next, &key->columns));
}

static enum wc_status
pass_over(const struct propagation *it, const struct foreign_key *key, bool deletes, size_t depth,
          struct wc_error *err)
{
    const struct foreign_keys *keys = &it->cascade.keys;
    if (it->connection->config->settings->mysql.ignore_cascades || depth > keys->count)
        return WC_OK;
    for (const struct foreign_key *next = keys->at; next < keys->at + keys->count; next++) {
        if (!leads_to(key, deletes, next) || strcmp(next->table, key->table) == 0)
            continue;
        if (!is_left_out(it, next->table))
            return wc_fail(err, WC_FAILED,
                           "it goes on to %s by way of that table, which is left out; apply both, "
                           "or give --ignore-cascades to go on without those changes",
                           next->table);
        WC_TRY(pass_over(it, next, deletes && next->on_delete == ACTION_CASCADE, depth + 1, err));
    }
    return WC_OK;
}

#define KEYS_OFF_REMEDY                                                                            \
    "let the target's role set session_replication_role (GRANT SET ON PARAMETER "                  \
    "session_replication_role TO the role), or drop those keys until the cut-over"

/* The target's own key has already set the children to NULL, so their old values are lost. */
static enum wc_status
check_descendants(struct propagation *it, const struct foreign_key *key, struct wc_error *err)
{
    const struct foreign_keys *keys = &it->cascade.keys;
    for (const struct foreign_key *next = keys->at; next < keys->at + keys->count; next++) {
        const struct child_table *table;
        if (!leads_to(key, false, next))
            continue;
        WC_TRY(
            child_table_find(it->connection, it->cascade.parent->schema, next->table, &table, err));
        if (table->binding && !connection_cascades_to(
                                  it->connection, binding_target(table->binding), CASCADE_UPDATES))
            return wc_fail(
                err, WC_FAILED,
                "the target's foreign keys fire, and do not go on to %s; " KEYS_OFF_REMEDY,
                next->table);
    }
    return WC_OK;
}

static enum wc_status
follow_key(struct step *step, const struct foreign_key *key, const struct generation *parents,
           struct wc_error *err)
{
    struct propagation *it = step->propagation;
    const struct child_table *child;
    if (is_left_out(it, key->table))
        return pass_over(it, key, step->deletes, 0, err);
    WC_TRY(child_table_find(it->connection, it->cascade.parent->schema, key->table, &child, err));
    /* A table may be made only with its first row. */
    if (!child->binding)
        return WC_OK;
    if (step->depth > DEEPEST)
        return wc_fail(err, WC_FAILED,
                       "it goes deeper than the source's could, so the target has other rows; "
                       "walcap verify shows them");
    WC_TRY(lookup_open(it->connection, key, child, parents->def, &step->lookup, err));
    WC_TRY(run_step(step, parents, err));
    if (!parents->rows->new_row ||
        !connection_cascades_to(it->connection, binding_target(child->binding), CASCADE_UPDATES))
        return WC_OK;
    step->is_done = true;
    return step->action == ACTION_CASCADE ? run_step(step, parents, err)
                                          : check_descendants(it, key, err);
}

static enum wc_status
follow(struct propagation *it, struct step *above, const struct generation *parents,
       struct wc_error *err)
{
    const struct foreign_keys *keys = &it->cascade.keys;
    bool are_deleted = !parents->rows->new_row;
    for (const struct foreign_key *key = keys->at; key < keys->at + keys->count; key++) {
        enum key_action action = are_deleted ? key->on_delete : key->on_update;
        if (action == ACTION_NONE || strcmp(key->parent, parents->table) != 0 ||
            (above && !leads_to(above->lookup.key, are_deleted, key)))
            continue;
        struct step step = {
            .propagation = it,
            .above = above,
            .depth = above ? above->depth + 1 : 1,
            .action = action,
            .deletes = are_deleted && action == ACTION_CASCADE,
            .found = spill_queue_make(it->connection->config->spill_dir, BYTES_AT_ONCE,
                                      spill_fail_transaction),
        };
        enum wc_status status = follow_key(&step, key, parents, err);
        lookup_clear(&step.lookup);
        spill_queue_free(&step.found);
        wc_buf_free(&step.packed);
        string_list_free(&step.queued);
        if (status != WC_OK)
            return wc_context(err, "foreign key %s of %s", key->name, key->table);
    }
    return WC_OK;
}

/* A parent's delete could then come after a later child, and take it along. */
static enum wc_status
refuse_firing_keys(struct propagation *it, struct wc_error *err)
{
    for (size_t i = 0; i < it->cascade.keys.count && it->connection->cascades.count > 0; i++) {
        const char *name = it->cascade.keys.at[i].table;
        const struct child_table *child;
        WC_TRY(child_table_find(it->connection, it->cascade.parent->schema, name, &child, err));
        const struct table_def *target = child->binding ? binding_target(child->binding) : NULL;
        if (target && (connection_cascades_to(it->connection, target, CASCADE_DELETES) ||
                       connection_cascades_to(it->connection, target, CASCADE_UPDATES)))
            return wc_fail(err, WC_FAILED,
                           "the target's own foreign keys cascade to %s, and would do so out of "
                           "order, as topics have none between them; " KEYS_OFF_REMEDY,
                           name);
    }
    return WC_OK;
}

static enum wc_status
open_record(const struct record *record, struct propagation *it, struct wc_error *err)
{
    struct fields fields = {.rest = record_body(record)};
    it->unread = field_take(&fields);
    return cascade_read(field_take(&fields), &it->cascade, err);
}

static enum wc_status
follow_cascade(struct propagation *it, struct wc_error *err)
{
    const struct cascade *cascade = &it->cascade;
    size_t width = cascade->parent->column_count;
    struct row_change *rows = wc_alloc(cascade->row_count * sizeof *rows);
    for (size_t i = 0; i < cascade->row_count; i++)
        rows[i] = (struct row_change){&cascade->old_rows[i * width],
                                      cascade->new_rows ? &cascade->new_rows[i * width] : NULL};
    struct generation parents = {cascade->parent->name, cascade->parent, rows, cascade->row_count};
    enum wc_status status = follow(it, NULL, &parents, err);
    free(rows);
    return status;
}

enum wc_status
propagate(struct connection *connection, const struct record *record, bool dlq_in_use,
          struct wc_error *err)
{
    struct propagation it = {.connection = connection, .dlq_in_use = dlq_in_use};
    enum wc_status status = open_record(record, &it, err);
    if (status != WC_OK) {
        cascade_release(&it.cascade);
        return status;
    }
    if (record->flags & CHANGE_LOOSE)
        status = refuse_firing_keys(&it, err);
    if (status == WC_OK)
        status = follow_cascade(&it, err);
    if (status != WC_OK)
        wc_context(err, "the cascade from %s.%s (%s)=(%.*s)%s", it.cascade.parent->schema,
                   it.cascade.parent->name, it.cascade.parent->columns->name,
                   EXCERPT(it.cascade.old_rows->bytes),
                   it.cascade.row_count > 1 ? " and others" : "");
    cascade_release(&it.cascade);
    return status;
}

uint64_t
propagate_digest(const struct record *record)
{
    static const char name[] = "\"foreign_keys\":";
    struct fields fields = {.rest = record_body(record)};
    field_take(&fields);
    struct wc_bytes json = field_take(&fields);
    const uint8_t *keys = memmem(json.ptr, json.len, name, strlen(name));
    return digest_of(wc_bytes_after(json, keys ? (size_t)(keys - json.ptr) : 0));
}

static enum wc_status
index_keys(struct propagation *it, struct wc_error *err)
{
    for (size_t i = 0; i < it->cascade.keys.count; i++) {
        const struct foreign_key *key = &it->cascade.keys.at[i];
        const struct child_table *child;
        struct lookup lookup;
        if (is_left_out(it, key->table))
            continue;
        WC_TRY(
            child_table_find(it->connection, it->cascade.parent->schema, key->table, &child, err));
        if (child->binding && lookup_open(it->connection, key, child, NULL, &lookup, err) == WC_OK)
            WC_TRY(lookup_index(&lookup, err));
    }
    return WC_OK;
}

enum wc_status
propagate_prepare(struct connection *connection, void *record, struct wc_error *err)
{
    struct propagation it = {.connection = connection};
    /* A malformed one fails where it is applied, with its transaction's name. */
    enum wc_status status = open_record(record, &it, err) == WC_OK ? index_keys(&it, err) : WC_OK;
    cascade_release(&it.cascade);
    return status;
}
