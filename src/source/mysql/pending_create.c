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
newborn_add(struct string_list *newborn, const char *name, enum birth birth)
{
    if (birth == BIRTH_NONE)
        return;
    char *entry = entry_of(name, birth);
    string_list_add(newborn, entry);
    free(entry);
}

enum birth
newborn_take(struct string_list *newborn, const char *name)
{
    if (newborn->count == 0)
        return BIRTH_NONE;
    char *wanted = entry_of(name, BIRTH_CERTAIN);
    size_t at = 0;
    while (at < newborn->count && strcmp(newborn->items[at] + 1, wanted + 1) != 0)
        at++;
    free(wanted);
    if (at == newborn->count)
        return BIRTH_NONE;

    enum birth birth = newborn->items[at][0] == BIRTH_CERTAIN ? BIRTH_CERTAIN : BIRTH_POSSIBLE;
    free(newborn->items[at]);
    newborn->items[at] = newborn->items[--newborn->count];
    return birth;
}

void
newborn_put(const struct string_list *newborn, struct wc_buf *out)
{
    for (size_t i = 0; i < newborn->count; i++) {
        if (i > 0)
            wc_buf_putc(out, ',');
        wc_buf_puts(out, newborn->items[i]);
    }
}

void
newborn_parse(struct string_list *newborn, const char *text)
{
    for (size_t len; (len = strcspn(text, ",")) > 0; text += len + (text[len] == ',')) {
        char *entry = wc_format("%.*s", (int)len, text);
        string_list_add(newborn, entry);
        free(entry);
    }
}
