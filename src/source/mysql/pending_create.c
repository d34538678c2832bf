#include "pending_create.h"

#include <stdlib.h>

/* The caller frees it. */
static char *
entry_of(const char *name, enum creation pending)
{
    struct wc_buf entry = {0};
    wc_buf_putc(&entry, (char)pending);
    wc_buf_put_hex(&entry, wc_bytes_of(name));
    return wc_buf_text(&entry);
}

void
pending_create_add(struct string_list *pending_create, const char *name, enum creation pending)
{
    if (pending == CREATION_NONE)
        return;
    char *entry = entry_of(name, pending);
    string_list_add(pending_create, entry);
    free(entry);
}

enum creation
pending_create_take(struct string_list *pending_create, const char *name)
{
    if (pending_create->count == 0)
        return CREATION_NONE;
    char *wanted = entry_of(name, CREATION_CERTAIN);
    size_t at = 0;
    while (at < pending_create->count && strcmp(pending_create->items[at] + 1, wanted + 1) != 0)
        at++;
    free(wanted);
    if (at == pending_create->count)
        return CREATION_NONE;

    enum creation pending =
        pending_create->items[at][0] == CREATION_CERTAIN ? CREATION_CERTAIN : CREATION_POSSIBLE;
    free(pending_create->items[at]);
    pending_create->items[at] = pending_create->items[--pending_create->count];
    return pending;
}

void
pending_create_put(const struct string_list *pending_create, struct wc_buf *out)
{
    for (size_t i = 0; i < pending_create->count; i++) {
        if (i > 0)
            wc_buf_putc(out, ',');
        wc_buf_puts(out, pending_create->items[i]);
    }
}

void
pending_create_parse(struct string_list *pending_create, const char *text)
{
    for (size_t len; (len = strcspn(text, ",")) > 0; text += len + (text[len] == ',')) {
        char *entry = wc_format("%.*s", (int)len, text);
        string_list_add(pending_create, entry);
        free(entry);
    }
}
