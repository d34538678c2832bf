/* For --target-schema: renames the selected relations in every statement that names them. */
#include <ctype.h>
#include <stdlib.h>

#include "sync.h"

struct relocation {
    struct inventory *inventory;
    const char *quoted_schema;
    struct lookup moved; /* by the source's schema and name */
    struct wc_buf names[2];
};

static bool
is_in_word(char c)
{
    return isalnum((unsigned char)c) || c == '_' || c == '$' || c < 0;
}

/* The end of a text in quotes, in which a doubled quote stands for one. */
static const char *
past_quoted(const char *at, struct wc_buf *content)
{
    char quote = *at++;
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

static void
put_relocated(struct relocation *self, const char *at, const char *end, struct wc_buf *out)
{
    while (at < end) {
        const char *next =
            *at == '\'' ? past_quoted(at, &self->names[0]) : past_identifier(at, &self->names[0]);
        next = WC_MIN(WC_MAX(next, at + 1), end);
        if (*at == '\'' && strncmp(next, "::regclass", strlen("::regclass")) == 0) {
            wc_buf_putc(out, '\'');
            put_relocated(self, at + 1, next, out);
        } else if (*at != '\'' && *next == '.' && past_identifier(next + 1, &self->names[1]) &&
                   lookup_get_name(&self->moved, wc_buf_text(&self->names[0]),
                                   wc_buf_text(&self->names[1]))) {
            wc_buf_puts(out, self->quoted_schema);
        } else {
            wc_buf_put(out, at, (size_t)(next - at));
        }
        at = next;
    }
}

static void
relocate_item(struct relocation *self, struct schema_item *item)
{
    const char **texts[] = {&item->name,   &item->object, &item->definition, &item->frame,
                            &item->probe,  &item->make,   &item->unmake,     &item->change,
                            &item->rename, &item->build,  &item->passing,    &item->finish};
    for (size_t i = 0; i < ARRAY_LEN(texts); i++) {
        if (!*texts[i])
            continue;
        struct wc_buf out = {0};
        put_relocated(self, *texts[i], *texts[i] + strlen(*texts[i]), &out);
        *texts[i] = arena_keep(self->inventory->memory, wc_buf_text(&out));
    }
}

static void
note_names(struct relocation *self, struct schema_item *item)
{
    const struct schema_item *table = inventory_at(self->inventory, CLASS_RELATION, item->rel);
    const char *schema = item_is(item, IS_RELATION) ? item->space : table ? table->space : NULL;
    if (schema && item->label)
        *lookup_at_name(&self->moved, schema, item->label) = item;
    if (schema && item->passing)
        *lookup_at_name(&self->moved, schema, strrchr(item->passing, '.') + 1) = item;
}

void
sync_relocate(struct inventory *inventory, const char *schema, const char *quoted)
{
    struct relocation self = {inventory, .quoted_schema = quoted};
    EACH_ITEM (item, inventory)
        if (item->is_selected)
            note_names(&self, item);
    EACH_ITEM (item, inventory) {
        /* A function's body is the user's text, and a name for NOT NULL is within a literal. */
        item->is_selected &= item->kind != ITEM_NOT_NULL_NAME;
        if (!item->is_selected || item->kind == ITEM_FUNCTION)
            continue;
        relocate_item(&self, item);
        if (item->space && (item_is(item, IS_RELATION) || item->rel))
            item->space = inventory_text(inventory, "%s", schema);
    }
    inventory_rekey(inventory);
    lookup_release(&self.moved, false);
    wc_buf_free(&self.names[0]);
    wc_buf_free(&self.names[1]);
}
