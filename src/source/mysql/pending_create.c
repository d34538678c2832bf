#include "pending_create.h"

#include <stdlib.h>

/* The caller frees it. */
static char *
entry_of(const char *name, enum birth birth)
{
    struct wc_buf entry = {0};
    wc_buf_putc(&entry, (char)birth);
    wc_buf_put_hex(&entry, wc_bytes_of(name));
    return wc_buf_text(&entry);
}

void
pending_create_add(struct string_list *pending_create, const char *name, enum birth birth)
{
    if (birth == BIRTH_NONE)
        return;
    char *entry = entry_of(name, birth);
    string_list_add(pending_create, entry);
    free(entry);
}

enum birth
pending_create_take(struct string_list *pending_create, const char *name)
{
    if (pending_create->count == 0)
        return BIRTH_NONE;
    char *wanted = entry_of(name, BIRTH_CERTAIN);
    size_t at = 0;
    while (at < pending_create->count && strcmp(pending_create->items[at] + 1, wanted + 1) != 0)
        at++;
    free(wanted);
    if (at == pending_create->count)
        return BIRTH_NONE;

    enum birth birth =
        pending_create->items[at][0] == BIRTH_CERTAIN ? BIRTH_CERTAIN : BIRTH_POSSIBLE;
    free(pending_create->items[at]);
    pending_create->items[at] = pending_create->items[--pending_create->count];
    return birth;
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
