/*
 * MySQL's collations make texts equal that other engines tell apart. ASCII is settled here. For the
 * rest, the target gives every row that may be equal, and a MySQL server is asked for weights.
 */
#include "children.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/entries.h"
#include "base/log.h"
#include "base/text.h"
#include "postgres/pg.h"
#include "sql/ddl/schema.h"
#include "sql/names.h"

enum { MOST_WEIGHTS = 100000 };

struct weight {
    struct wc_buf text; /* the collation, a space and the text */
    char *weight;
    UT_hash_handle hh;
};

static void
forget_weights(struct connection *connection)
{
    struct weight *known = connection->weights;
    HASH_CLEAR(hh, connection->weights);
    for (struct weight *next; known; known = next) {
        next = known->hh.next;
        wc_buf_free(&known->text);
        free(known->weight);
        free(known);
    }
}

static void
child_table_free(struct child_table *table)
{
    if (table->binding)
        binding_free(table->binding);
    string_list_free(&table->collations);
    free(table->name);
    free(table);
}

void
children_forget(struct connection *connection, bool closes)
{
    struct child_table *table = connection->child_tables;
    HASH_CLEAR(hh, connection->child_tables);
    for (struct child_table *next; table; table = next) {
        next = table->hh.next;
        child_table_free(table);
    }
    db_close(connection->collator);
    connection->collator = NULL;
    if (closes)
        forget_weights(connection);
}

static enum wc_status
take_pair(void *list, const struct wf_datum *row, struct wc_error *err)
{
    (void)err;
    string_list_add(list, field_text(&row[0]));
    string_list_add(list, field_text(&row[1]));
    return WC_OK;
}

static enum wc_status
bind_table(struct connection *connection, const char *schema, const char *name,
           struct child_table *table, struct wc_error *err)
{
    struct db *db = connection->db;
    struct binding *bare;
    WC_TRY(binding_new(db, &(struct table_def){.schema = (char *)schema, .name = (char *)name},
                       &bare, err));
    struct table_def *def = table_def_copy(binding_target(bare));
    binding_free(bare);
    text_replace(&def->schema, schema);
    text_replace(&def->name, name);
    enum wc_status status = binding_new(db, def, &table->binding, err);
    table_def_free(def);
    WC_TRY(status);
    const struct table_def *target = binding_target(table->binding);
    if (!connection->replica)
        WC_TRY(schema_refuse_triggers(db, target, err));
    if (!db_dialect(db)->has_binlog)
        return WC_OK;
    return db_query(db,
                    "SELECT column_name, collation_name FROM information_schema.columns"
                    " WHERE table_schema = DATABASE() AND table_name = $1",
                    PG_PARAMS(target->name), take_pair, &table->collations, err);
}

enum wc_status
child_table_find(struct connection *connection, const char *schema, const char *name,
                 const struct child_table **out, struct wc_error *err)
{
    struct child_table *table;
    char *full = wc_format("%zu %s%s", strlen(schema), schema, name);
    HASH_FIND_STR(connection->child_tables, full, table);
    if (table) {
        free(full);
        *out = table;
        return WC_OK;
    }
    table = wc_alloc(sizeof *table);
    table->name = full;
    enum wc_status status = bind_table(connection, schema, name, table, err);
    if (status != WC_OK && status != WC_MISSING) {
        child_table_free(table);
        return status;
    }
    HASH_ADD_KEYPTR(hh, connection->child_tables, full, strlen(full), table);
    *out = table;
    return WC_OK;
}

static void
choose_comparison(const struct child_table *child, const char *collation, struct key_column *column)
{
    enum type_family family = column->def->family;
    if (!collation[0] ||
        (family != FAMILY_TEXT && family != FAMILY_VARCHAR && family != FAMILY_CHAR))
        return;
    column->collation = collation;
    column->traits = collation_named(collation);
    for (size_t i = 0; i < child->collations.count; i += 2)
        column->target_compares |= strcmp(child->collations.items[i], column->def->name) == 0 &&
                                   strcmp(child->collations.items[i + 1], collation) == 0;
}

enum wc_status
lookup_open(struct connection *connection, const struct foreign_key *key,
            const struct child_table *child, const struct table_def *parent, struct lookup *out,
            struct wc_error *err)
{
    const struct dialect *dialect = db_dialect(connection->db);
    const struct table_def *target = binding_target(child->binding);
    *out = (struct lookup){connection, key, child, .width = key->columns.count};
    if (out->width > MOST_KEY_COLUMNS)
        return wc_fail(err, WC_CORRUPT, "it has more columns than any index");
    for (size_t i = 0; i < out->width; i++) {
        int place = column_spelled(dialect, target, key->columns.items[i]);
        int parent_place =
            parent ? column_spelled(dialect, parent, key->parent_columns.items[i]) : 0;
        if (place < 0 || parent_place < 0)
            return wc_fail(err, WC_FAILED,
                           "the target's table for %s has no column %s; add it there, or give it "
                           "that name, and start again",
                           place < 0 ? key->table : key->parent,
                           (place < 0 ? &key->columns : &key->parent_columns)->items[i]);
        out->columns[i] = (struct key_column){
            .place = (size_t)place,
            .def = &target->columns[place],
            .parent_place = (size_t)parent_place,
            .parent_def = parent ? &parent->columns[parent_place] : NULL,
        };
        choose_comparison(child, key->collations.items[i], &out->columns[i]);
    }
    return WC_OK;
}

static enum wc_status
find_collator(struct connection *connection, const char *collation, struct db **out,
              struct wc_error *err)
{
    const struct settings *settings = connection->config->settings;
    const char *given = settings->mysql.collation_server;
    const char *uri = given ? given : settings->source;
    if (!connection->collator && dialect_for_uri(uri)->has_binlog)
        WC_TRY(db_open(given ? "collation-server" : "source", uri, settings, &connection->collator,
                       err));
    *out = connection->collator ? connection->collator : connection->db;
    if (db_dialect(*out)->has_binlog)
        return WC_OK;
    return wc_fail(err, WC_FAILED,
                   "only a MySQL or MariaDB server can tell which of its texts are equal in "
                   "collation %s; name one, such as the source, with --collation-server URI",
                   collation);
}

static enum wc_status
ask_weight(struct connection *connection, const char *collation, struct wc_bytes text, char **out,
           struct wc_error *err)
{
    struct db *db;
    struct wc_buf sql = {0};
    if (collation[strspn(collation, "abcdefghijklmnopqrstuvwxyz0123456789_")])
        return wc_fail(err, WC_CORRUPT, "'%.100s' is not the name of a collation", collation);
    WC_TRY(find_collator(connection, collation, &db, err));
    wc_buf_puts(&sql, "SELECT HEX(WEIGHT_STRING(CONVERT(");
    dialect_put_string(db_dialect(db), text, &sql);
    wc_buf_printf(&sql, " USING %.*s) COLLATE %s))", (int)strcspn(collation, "_"), collation,
                  collation);
    enum wc_status status = db_query_value(db, wc_buf_text(&sql), NULL, out, err);
    wc_buf_free(&sql);
    if (status == WC_OK && !*out)
        status = wc_fail(err, WC_FAILED, "the server gave no weight in collation %s", collation);
    if (status == WC_FAILED && db == connection->db)
        wc_remedy(err, "name a server that has the collation with --collation-server URI");
    return status;
}

static enum wc_status
put_weight(struct connection *connection, const struct key_column *column, struct wc_bytes text,
           struct wc_buf *out, struct wc_error *err)
{
    struct weight *known;
    struct wc_buf name = {0};
    wc_buf_printf(&name, "%s ", column->collation);
    size_t start = name.len;
    collation_put_form(column->traits, text, &name);
    HASH_FIND(hh, connection->weights, name.ptr, name.len, known);
    char *weight = NULL;
    enum wc_status status =
        known ? WC_OK
              : ask_weight(connection, column->collation,
                           wc_bytes_after(wc_buf_bytes(&name), start), &weight, err);
    if (weight) {
        if (HASH_COUNT(connection->weights) == MOST_WEIGHTS)
            forget_weights(connection);
        known = wc_alloc(sizeof *known);
        *known = (struct weight){.text = name, .weight = weight};
        HASH_ADD_KEYPTR(hh, connection->weights, name.ptr, name.len, known);
    } else {
        wc_buf_free(&name);
    }
    if (known)
        wc_buf_puts(out, known->weight);
    return status;
}

/* Whose row a key's values are taken from. */
enum side { OF_PARENT, OF_CHILD, OF_CHILD_AS_SENT };

static struct wf_datum
value_in(const struct key_column *column, const struct wf_datum *row, enum side side)
{
    return row[side == OF_PARENT ? column->parent_place : column->place];
}

static void
put_form(const struct key_column *column, struct wc_bytes text, enum side side, struct wc_buf *out)
{
    if (column->collation)
        collation_put_form(column->traits, text, out);
    else
        dialect_put_comparable(column->parent_def, column->def, side == OF_CHILD, text, out);
}

/* Sets the lookup's form. False if a value is NULL. */
static bool
make_form(struct lookup *lookup, const struct wf_datum *row, enum side side, bool *has_doubt)
{
    lookup->form.len = 0;
    for (size_t i = 0; i < lookup->width; i++) {
        const struct key_column *column = &lookup->columns[i];
        struct wf_datum value = value_in(column, row, side);
        if (value.form != WF_TEXT)
            return false;
        size_t field = field_open(&lookup->form);
        put_form(column, value.bytes, side, &lookup->form);
        field_close(&lookup->form, field);
        *has_doubt |= column->collation && !collation_is_sure_of(column->traits, value.bytes);
    }
    return true;
}

static enum wc_status
make_weight(struct lookup *lookup, const struct wf_datum *row, enum side side, struct wc_buf *out,
            struct wc_error *err)
{
    out->len = 0;
    for (size_t i = 0; i < lookup->width; i++) {
        const struct key_column *column = &lookup->columns[i];
        struct wc_bytes text = value_in(column, row, side).bytes;
        size_t field = field_open(out);
        if (column->collation && !column->traits.is_binary)
            WC_TRY(put_weight(lookup->connection, column, text, out, err));
        else
            put_form(column, text, side, out);
        field_close(out, field);
    }
    return WC_OK;
}

static struct sought *
find_form(const struct lookup *lookup)
{
    struct sought *sought;
    HASH_FIND(hh, lookup->by_form, lookup->form.ptr, lookup->form.len, sought);
    return sought;
}

void
lookup_add(struct lookup *lookup, const struct wf_datum *row, const void *context)
{
    if (!make_form(lookup, row, OF_PARENT, &lookup->has_doubt) || find_form(lookup))
        return;
    struct sought *sought = wc_alloc(sizeof *sought);
    *sought = (struct sought){.row = row, .context = context};
    wc_buf_put(&sought->form, lookup->form.ptr, lookup->form.len);
    HASH_ADD_KEYPTR(hh, lookup->by_form, sought->form.ptr, sought->form.len, sought);
}

bool
lookup_has(struct lookup *lookup, const struct wf_datum *row)
{
    bool has_doubt = false;
    return make_form(lookup, row, OF_PARENT, &has_doubt) && find_form(lookup);
}

enum wc_status
lookup_match(struct lookup *lookup, const struct wf_datum *row, bool of_target,
             const struct sought **out, struct wc_error *err)
{
    enum side side = of_target ? OF_CHILD : OF_CHILD_AS_SENT;
    bool has_doubt = lookup->has_doubt;
    *out = NULL;
    if (!make_form(lookup, row, side, &has_doubt) || (*out = find_form(lookup)) || !has_doubt)
        return WC_OK;
    for (struct sought *sought = lookup->by_weight ? NULL : lookup->by_form; sought;
         sought = sought->hh.next) {
        WC_TRY(make_weight(lookup, sought->row, OF_PARENT, &sought->weight, err));
        HASH_ADD_KEYPTR(weight_hh, lookup->by_weight, sought->weight.ptr, sought->weight.len,
                        sought);
    }
    struct sought *found;
    WC_TRY(make_weight(lookup, row, side, &lookup->form, err));
    HASH_FIND(weight_hh, lookup->by_weight, lookup->form.ptr, lookup->form.len, found);
    *out = found;
    return WC_OK;
}

static bool
is_folded(const struct key_column *column)
{
    return column->collation && !column->target_compares;
}

static void
put_column(const struct dialect *dialect, const struct key_column *column, bool folds,
           struct wc_buf *out)
{
    for (const char *at = folds ? dialect->folded_text : "@"; *at; at++)
        if (*at == '@')
            dialect_put_name(dialect, column->def->name, out);
        else
            wc_buf_putc(out, *at);
}

/* Whether some value could be equal to any text at all. */
static bool
is_open(const struct lookup *lookup, const struct key_column *column)
{
    for (const struct sought *sought = lookup->by_form; sought && is_folded(column);
         sought = sought->hh.next)
        if (!collation_is_sure_of(column->traits, sought->row[column->parent_place].bytes))
            return true;
    return false;
}

static void
put_literal(const struct dialect *dialect, const struct key_column *column, struct wc_bytes text,
            struct wc_buf *scratch, struct wc_buf *out)
{
    struct wc_error err;
    size_t start = out->len;
    scratch->len = 0;
    if (is_folded(column)) {
        if (is_printable_ascii(text))
            collation_put_form((struct collation){.pads = true, .ignores_case = true}, text,
                               scratch);
        dialect_put_string(dialect, wc_buf_bytes(scratch), out);
    } else if (column->collation) {
        dialect_put_string(dialect, text, out);
    } else if (dialect_put_value(dialect, column->parent_def, column->def, text, out, &err) !=
               WC_OK) {
        /* No row has a value that its column cannot hold. */
        out->len = start;
        wc_buf_puts(out, "NULL");
    }
}

/* The values from first up to end, for one column. */
static void
put_test(struct lookup *lookup, const struct key_column *column, const struct sought *first,
         const struct sought *end, struct wc_buf *out)
{
    const struct dialect *dialect = db_dialect(lookup->connection->db);
    put_column(dialect, column, is_folded(column), out);
    wc_buf_puts(out, is_folded(column) && !column->traits.is_binary ? " IN ('', " : " IN (");
    for (const struct sought *sought = first; sought != end; sought = sought->hh.next) {
        wc_buf_puts(out, sought == first ? "" : ", ");
        put_literal(dialect, column, sought->row[column->parent_place].bytes, &lookup->form, out);
    }
    wc_buf_putc(out, ')');
}

enum wc_status
lookup_scan(struct lookup *lookup, db_row_fn take, void *context, struct wc_error *err)
{
    const struct key_column *tested[MOST_KEY_COLUMNS];
    size_t count = 0;
    for (size_t i = 0; i < lookup->width; i++)
        if (!is_open(lookup, &lookup->columns[i]))
            tested[count++] = &lookup->columns[i];
    struct wc_buf where = {0};
    if (count == 1)
        put_test(lookup, tested[0], lookup->by_form, NULL, &where);
    for (const struct sought *sought = lookup->by_form; sought && count > 1;
         sought = sought->hh.next) {
        for (size_t i = 0; i < count; i++) {
            wc_buf_puts(&where, i > 0 ? " AND " : where.len > 0 ? " OR " : "");
            put_test(lookup, tested[i], sought, sought->hh.next, &where);
        }
    }
    enum wc_status status =
        binding_scan(lookup->child->binding, lookup->connection->db,
                     count > 0 ? wc_buf_text(&where) : NULL, take, context, err);
    wc_buf_free(&where);
    return status;
}

/* listed has an index's name and a column in turn. */
static bool
has_index(const struct lookup *lookup, const struct string_list *listed, const char *own_name,
          bool folds)
{
    size_t leading = 0;
    for (size_t at = 0; at < listed->count; at += 2) {
        if (has_prefix(listed->items[at], own_name))
            return true;
        bool is_first = at == 0 || strcmp(listed->items[at], listed->items[at - 2]) != 0;
        bool is_in_key = false;
        for (size_t i = 0; i < lookup->width; i++)
            is_in_key |= strcmp(lookup->columns[i].def->name, listed->items[at + 1]) == 0;
        leading = is_in_key && (is_first || leading > 0) ? (is_first ? 0 : leading) + 1 : 0;
        if (leading == lookup->width && !folds)
            return true;
    }
    return false;
}

enum wc_status
lookup_index(struct lookup *lookup, struct wc_error *err)
{
    struct db *db = lookup->connection->db;
    const struct dialect *dialect = db_dialect(db);
    const struct table_def *target = binding_target(lookup->child->binding);
    struct wc_buf parts = {0}, sql = {0};
    struct string_list listed = {0};
    bool folds = false;
    for (size_t i = 0; i < lookup->width; i++) {
        bool is_expression = is_folded(&lookup->columns[i]) && dialect->indexes_expressions;
        wc_buf_puts(&parts, i > 0 ? ", " : "");
        put_column(dialect, &lookup->columns[i], is_expression, &parts);
        folds |= is_expression;
    }
    char *name =
        wc_format(CASCADE_INDEX_PREFIX "%08" PRIx32, (uint32_t)digest_of(wc_buf_bytes(&parts)));
    enum wc_status status = db_query(db, dialect->index_columns_sql,
                                     dialect->has_schemas ? PG_PARAMS(target->name, target->schema)
                                                          : PG_PARAMS(target->name),
                                     take_pair, &listed, err);
    if (status == WC_OK && !has_index(lookup, &listed, name, folds)) {
        /* The time sets it apart from the index of another table, whatever their names were. */
        wc_buf_printf(&sql, "CREATE INDEX %s_%" PRIx64 " ON ", name, clock_pg_micros());
        dialect_put_table(dialect, target->schema, target->name, &sql);
        wc_buf_printf(&sql, " (%s)", wc_buf_text(&parts));
        log_info("indexing the target's %s for the cascades of foreign key %s", target->name,
                 lookup->key->name);
        status = db_run(db, wc_buf_text(&sql), NULL, NULL, err);
        if (status != WC_OK && status != WC_RETRY) {
            log_warning("each cascade reads all of the target's %s, as it cannot be indexed (%s); "
                        "there, run: %s",
                        target->name, err->message, wc_buf_text(&sql));
            status = WC_OK;
        }
    }
    free(name);
    string_list_free(&listed);
    wc_buf_free(&parts);
    wc_buf_free(&sql);
    return status;
}

void
lookup_clear(struct lookup *lookup)
{
    struct sought *sought = lookup->by_form;
    HASH_CLEAR(weight_hh, lookup->by_weight);
    HASH_CLEAR(hh, lookup->by_form);
    for (struct sought *next; sought; sought = next) {
        next = sought->hh.next;
        wc_buf_free(&sought->form);
        wc_buf_free(&sought->weight);
        free(sought);
    }
    lookup->has_doubt = false;
    wc_buf_free(&lookup->form);
}
