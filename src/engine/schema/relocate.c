/*
 * For --target-schema and --rename: gives the selected relations their names on the target, in
 * every statement that names them. Types and functions stay where they are.
 */
#include <ctype.h>
#include <stdlib.h>

#include "base/text.h"
#include "model/definition.h"
#include "model/rules/rename.h"
#include "sync.h"

struct move {
    const char *label; /* on the source */
    struct place to;
    bool is_relation; /* so a query may read it */
};

struct relocation {
    struct schema_sync *sync;
    struct inventory *inventory;
    struct lookup moves; /* by the source's schema and name */

    /* For the item at work. Each may be NULL. */
    const struct schema_item *item;
    const struct move *table;    /* that it is a part of */
    const struct move *parts[2]; /* the indexes that it names without a schema */
};

/* How far a text has been read. */
struct scan {
    const char *at;
    const char *end;
    struct wc_bytes previous; /* the last token that is no blank */
    bool is_in_query;
    struct wc_buf names[2];
    struct wc_buf *out;
};

static bool
is_in_word(char c)
{
    return isalnum((unsigned char)c) || c == '_' || c == '$' || (c & 0x80);
}

/* The end of a text in quotes, in which a doubled quote stands for one. */
static const char *
past_quoted(const char *at, struct wc_buf *content)
{
    char quote = *at++;
    content->len = 0;
    for (; *at && (*at != quote || at[1] == quote); at++) {
        wc_buf_putc(content, *at);
        at += *at == quote;
    }
    return at + (*at != 0);
}

static const char *
past_identifier(const char *at, struct wc_buf *name)
{
    name->len = 0;
    if (*at == '"')
        return past_quoted(at, name);
    while (is_in_word(*at))
        wc_buf_putc(name, *at++);
    return at;
}

/* A function's body in dollar quotes is the user's own text. */
static const char *
past_body(const char *at)
{
    size_t tag = 1 + strcspn(at + 1, "$ \n");
    const char *close = at[tag] == '$' ? memmem(at + tag, strlen(at + tag), at, tag + 1) : NULL;
    return close ? close + tag + 1 : at + 1;
}

/* words has a blank before and after each. */
static bool
is_one_of(struct wc_bytes word, const char *words)
{
    for (const char *at = words; at[1]; at = strchr(at + 1, ' '))
        if (strncmp(at + 1, (const char *)word.ptr, word.len) == 0 && at[1 + word.len] == ' ')
            return true;
    return false;
}

static void
put_place(struct place place, struct wc_buf *out)
{
    put_identifier(place.schema, out);
    wc_buf_putc(out, '.');
    put_identifier(place.name, out);
}

/*
 * A query calls a table's columns by its old name, so that becomes its alias. The server prints
 * keywords in capitals, and an alias never so. A policy's own table can have none.
 */
static void
put_alias(const struct relocation *self, const struct scan *scan, const struct move *move,
          const char *after)
{
    bool has_alias =
        has_prefix(after, " AS ") ||
        (*after == ' ' && (after[1] == '"' || after[1] == '_' || islower((unsigned char)after[1])));
    if (!scan->is_in_query || !move->is_relation || has_alias || *after == '.' ||
        strcmp(move->label, move->to.name) == 0 ||
        (move == self->table && self->item->kind == ITEM_POLICY) ||
        !is_one_of(scan->previous, " FROM JOIN ONLY USING UPDATE INTO , ( "))
        return;
    wc_buf_puts(scan->out, is_one_of(scan->previous, " INTO ") ? " AS " : " ");
    put_identifier(move->label, scan->out);
}

/* The identifier in names[0] ends at dot. Each of these two returns NULL if it has put nothing. */
static const char *
put_qualified(const struct relocation *self, struct scan *scan, const char *dot)
{
    const char *after = past_identifier(dot + 1, &scan->names[1]);
    const char *first = wc_buf_text(&scan->names[0]);
    const struct move *move = lookup_get_name(&self->moves, first, wc_buf_text(&scan->names[1]));
    bool is_call = *after == '(' && !is_one_of(scan->previous, " REFERENCES ");
    if (is_call)
        return NULL;
    if (move) {
        put_place(move->to, scan->out);
        put_alias(self, scan, move, after);
        return after;
    }
    /* With its schema, so that no alias of a subquery can be taken for it. */
    const struct move *table = self->table;
    if (self->item->kind != ITEM_POLICY || !table || strcmp(first, table->label) != 0 ||
        strcmp(first, table->to.name) == 0 || is_one_of(scan->previous, " : FROM JOIN "))
        return NULL;
    put_place(table->to, scan->out);
    return dot;
}

static const char *
put_part(const struct relocation *self, struct scan *scan, const char *next)
{
    bool names_part =
        scan->previous.len == 0 || is_one_of(scan->previous, " INDEX CONSTRAINT constraint TO ON ");
    for (size_t i = 0; i < ARRAY_LEN(self->parts) && names_part; i++) {
        const struct move *part = self->parts[i];
        if (part && strcmp(part->label, wc_buf_text(&scan->names[0])) == 0) {
            put_identifier(part->to.name, scan->out);
            return next;
        }
    }
    return NULL;
}

static void put_relocated(const struct relocation *self, const char *text, struct wc_buf *out);

static void
put_regclass(const struct relocation *self, struct scan *scan)
{
    struct wc_buf name = {0};
    put_relocated(self, wc_buf_text(&scan->names[0]), &name);
    wc_buf_putc(scan->out, '\'');
    for (size_t i = 0; i < name.len; i++)
        wc_buf_put(scan->out, name.ptr[i] == '\'' ? "''" : (char *)name.ptr + i,
                   1 + (name.ptr[i] == '\''));
    wc_buf_putc(scan->out, '\'');
    wc_buf_free(&name);
}

/* Returns the token's end. */
static const char *
put_token(const struct relocation *self, struct scan *scan)
{
    const char *at = scan->at, *put = NULL;
    const char *next = *at == '\''  ? past_quoted(at, &scan->names[0])
                       : *at == '$' ? past_body(at)
                                    : past_identifier(at, &scan->names[0]);
    if (*at == '\'' && has_prefix(next, "::regclass")) {
        put_regclass(self, scan);
        return next;
    }
    if (next > at && *at != '\'' && *at != '$')
        put = *next == '.' ? put_qualified(self, scan, next) : put_part(self, scan, next);
    if (put)
        return put;
    next = WC_MAX(next, at + 1);
    wc_buf_put(scan->out, at, (size_t)(next - at));
    return next;
}

static bool
may_have_query(const struct schema_item *item)
{
    return item->kind == ITEM_VIEW || item->kind == ITEM_MATERIALIZED_VIEW ||
           item->kind == ITEM_RULE || item->kind == ITEM_POLICY || item->kind == ITEM_FUNCTION;
}

static void
put_relocated(const struct relocation *self, const char *text, struct wc_buf *out)
{
    struct scan scan = {text, strchr(text, '\0'), wc_bytes_of(""), .out = out};
    while (scan.at < scan.end) {
        const char *next = put_token(self, &scan);
        if (!isspace((unsigned char)*scan.at))
            scan.previous = (struct wc_bytes){(const uint8_t *)scan.at, (size_t)(next - scan.at)};
        scan.is_in_query |=
            may_have_query(self->item) && is_one_of(scan.previous, " SELECT INSERT UPDATE DELETE ");
        scan.at = next;
    }
    wc_buf_free(&scan.names[0]);
    wc_buf_free(&scan.names[1]);
}

static bool
has_index(const struct schema_item *item)
{
    return item->kind == ITEM_INDEX || item->kind == ITEM_CONSTRAINT ||
           item->kind == ITEM_PRIMARY_KEY || item->kind == ITEM_PASSING_INDEX;
}

/* The table whose new name an index, a sequence or the like follows; else NULL. */
static const struct schema_item *
owner_of(const struct relocation *self, const struct schema_item *item)
{
    bool is_part = has_index(item) || item->kind == ITEM_IDENTITY || item->kind == ITEM_STATISTICS;
    uint32_t table = item->kind == ITEM_SEQUENCE ? item->other : is_part ? item->rel : 0;
    return table ? inventory_at(self->inventory, CLASS_RELATION, table) : NULL;
}

/* Of a relation, an index or a sequence. NULL if it stays, and for any other item. */
static const struct move *
move_of(const struct relocation *self, const struct schema_item *item)
{
    const struct schema_item *holder = !item                        ? NULL
                                       : item_is(item, IS_RELATION) ? item
                                                                    : owner_of(self, item);
    return holder && item->label ? lookup_get_name(&self->moves, holder->space, item->label) : NULL;
}

static const char *
passing_label(const struct schema_item *item)
{
    return strrchr(item->passing, '.') + 1;
}

/* Labels and schemas stay the source's here, since later items are looked up by them. */
static void
relocate_texts(struct relocation *self, struct schema_item *item)
{
    const char **texts[] = {&item->name,   &item->object, &item->definition, &item->frame,
                            &item->probe,  &item->make,   &item->unmake,     &item->change,
                            &item->rename, &item->build,  &item->passing,    &item->finish};
    const struct schema_item *table = inventory_at(self->inventory, CLASS_RELATION, item->rel);
    const struct schema_item *index =
        item->kind == ITEM_REPLICA_IDENTITY || item->kind == ITEM_CLUSTERING
            ? inventory_at(self->inventory, CLASS_RELATION, item->other)
        : item->of ? item->of->item
                   : NULL;
    self->item = item;
    self->table = move_of(self, table);
    self->parts[0] = index && has_index(index) ? move_of(self, index) : NULL;
    self->parts[1] = table && item->passing
                         ? lookup_get_name(&self->moves, table->space, passing_label(item))
                         : NULL;
    for (size_t i = 0; i < ARRAY_LEN(texts); i++) {
        if (!*texts[i])
            continue;
        struct wc_buf out = {0};
        put_relocated(self, *texts[i], &out);
        *texts[i] = arena_keep(self->inventory->memory, wc_buf_text(&out));
    }
}

static void
add_move(struct relocation *self, const char *schema, const char *label, struct place to,
         bool is_relation)
{
    if (!db_only_schema(self->sync->target) && strcmp(schema, to.schema) == 0 &&
        strcmp(label, to.name) == 0)
        return;
    struct move *move = arena_keep(self->inventory->memory, wc_alloc(sizeof *move));
    *move = (struct move){inventory_text(self->inventory, "%s", label),
                          {inventory_text(self->inventory, "%s", to.schema),
                           inventory_text(self->inventory, "%s", to.name)},
                          is_relation};
    *lookup_at_name(&self->moves, schema, label) = move;
}

static void
add_part(struct relocation *self, const struct schema_item *table, const char *schema,
         const char *label)
{
    struct place to = db_place_for(self->sync->target, table->space, table->label);
    char *name = part_name_for(label, table->label, to.name);
    add_move(self, schema, label, (struct place){to.schema, name}, false);
    free(name);
}

/* It has a schema of its own, which it leaves only with a table that --rename takes. */
static void
note_statistics(struct relocation *self, const struct schema_item *item,
                const struct schema_item *table)
{
    struct wc_buf schema = {0}, label = {0};
    past_identifier(past_identifier(item->name, &schema) + 1, &label);
    if (rules_name_otherwise(self->sync->settings->rules, NULL, table->space, table->label))
        add_part(self, table, wc_buf_text(&schema), wc_buf_text(&label));
    wc_buf_free(&schema);
    wc_buf_free(&label);
}

static void
note_names(struct relocation *self, const struct schema_item *item)
{
    const struct schema_item *table = owner_of(self, item);
    if (table && item->kind == ITEM_STATISTICS)
        note_statistics(self, item, table);
    else if (table)
        add_part(self, table, table->space, item->label);
    else if (item_is(item, IS_RELATION))
        add_move(self, item->space, item->label,
                 db_place_for(self->sync->target, item->space, item->label), true);
    if (table && item->passing)
        add_part(self, table, table->space, passing_label(item));
}

/* A schema that --rename has emptied is not made on the target. */
static void
leave_out_if_vacated(const struct relocation *self, struct schema_item *schema)
{
    bool has_lost = false, has_kept = lookup_get(&self->sync->homes, schema->label);
    EACH_OBJECT (member, schema->of->dependents) {
        const struct schema_item *item = member->item;
        if (!item || !item->is_selected)
            continue;
        const struct schema_item *mover =
            item->kind == ITEM_STATISTICS ? owner_of(self, item) : item;
        *(move_of(self, mover) ? &has_lost : &has_kept) = true;
    }
    if (!has_lost || has_kept)
        return;
    schema->is_selected = false;
    for (struct schema_item *facet = schema->of->facets; facet; facet = facet->next_facet)
        facet->is_selected = false;
}

void
sync_relocate(struct schema_sync *sync)
{
    struct inventory *inventory = sync->read;
    struct relocation self = {sync, .inventory = inventory};
    const struct move **moves = wc_alloc((inventory->count + 1) * sizeof *moves);
    EACH_ITEM (item, inventory)
        if (item->is_selected)
            note_names(&self, item);
    for (size_t i = 0; i < inventory->count; i++) {
        struct schema_item *item = inventory->items[i];
        /* That name is within a literal. */
        if (item->kind == ITEM_NOT_NULL_NAME && move_of(&self, item->of->item))
            item->is_selected = false;
        if (!item->is_selected)
            continue;
        relocate_texts(&self, item);
        if ((moves[i] = move_of(&self, item)) && item->space && !sync->settings->target_schema)
            *lookup_at(&sync->homes, moves[i]->to.schema) = sync;
    }
    EACH_ITEM (item, inventory)
        if (item->kind == ITEM_SCHEMA && !sync->settings->target_schema)
            leave_out_if_vacated(&self, item);
    for (size_t i = 0; i < inventory->count; i++) {
        struct schema_item *item = inventory->items[i];
        if (!moves[i])
            continue;
        item->label = moves[i]->to.name;
        item->space = item->space ? moves[i]->to.schema : NULL;
    }
    inventory_rekey(inventory);
    lookup_release(&self.moves, false);
    free(moves);
}

bool
sync_is_home(const struct schema_sync *sync, const char *schema)
{
    const char *only = db_only_schema(sync->target);
    return only ? strcmp(only, schema) == 0 : lookup_get(&sync->homes, schema) != NULL;
}

bool
sync_is_of_shared_schema(const struct schema_sync *sync, const struct schema_item *item)
{
    const struct schema_item *schema = item->of ? item->of->item : NULL;
    return item->class == CLASS_SCHEMA &&
           (sync->settings->target_schema || (schema && sync_is_home(sync, schema->label)));
}

enum wc_status
sync_make_homes(struct schema_sync *sync, struct wc_error *err)
{
    struct string_list schemas = {0};
    enum wc_status status = WC_OK;
    lookup_keys(&sync->homes, &schemas);
    for (size_t i = 0; i < schemas.count && status == WC_OK; i++) {
        struct wc_buf quoted = {0};
        put_identifier(schemas.items[i], &quoted);
        char *sql = wc_format("CREATE SCHEMA IF NOT EXISTS %s", wc_buf_text(&quoted));
        const struct schema_item *own =
            inventory_find(sync->read, ITEM_SCHEMA, wc_buf_text(&quoted));
        if (!(own && own->is_selected) &&
            !inventory_find(sync->found, ITEM_SCHEMA, wc_buf_text(&quoted))) {
            status = sync_execute(sync, (const char *[]){sql}, 1, err);
        }
        free(sql);
        wc_buf_free(&quoted);
    }
    string_list_free(&schemas);
    return status;
}
