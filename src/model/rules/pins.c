#include "model/rules/pins.h"

#include <ctype.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <uthash.h>

#include "base/digest.h"

struct entry {
    char *key;
    struct wc_buf inputs;
    struct pin_time since;
    UT_hash_handle hh;
};

struct pins {
    pthread_mutex_t lock;
    struct entry *entries;
    size_t added;
};

static _Thread_local const struct pin_time *looking_from;

void
pins_look_from(const struct pin_time *time)
{
    looking_from = time;
}

static bool
is_later(struct pin_time a, struct pin_time b)
{
    return a.lsn != b.lsn ? a.lsn > b.lsn : a.step > b.step;
}

struct pins *
pins_new(void)
{
    struct pins *pins = wc_alloc(sizeof *pins);
    pthread_mutex_init(&pins->lock, NULL);
    return pins;
}

void
pins_free(struct pins *pins)
{
    struct entry *entry = pins->entries;
    HASH_CLEAR(hh, pins->entries);
    for (struct entry *next; entry; entry = next) {
        next = entry->hh.next;
        free(entry->key);
        wc_buf_free(&entry->inputs);
        free(entry);
    }
    pthread_mutex_destroy(&pins->lock);
    free(pins);
}

/* A column's pins go by the pattern alone, so that they outlast a change of how it is hidden. */
static void
put_subject(const struct rule *rule, struct wc_buf *out)
{
    const char *subject = rule->kind == RULE_WHERE ? rule->text : rule->pattern;
    wc_buf_printf(out, "%08" PRIx32 " ", (uint32_t)digest_of(wc_bytes_of(subject)));
}

static void
put_table(struct ancestor table, struct wc_buf *out)
{
    if (table.oid) {
        wc_buf_put_uint(out, table.oid);
        return;
    }
    put_identifier(table.schema, out);
    wc_buf_putc(out, '.');
    put_identifier(table.name, out);
}

static char *
key_of(const struct pin *pin)
{
    struct wc_buf key = {0};
    put_subject(pin->rule, &key);
    wc_buf_printf(&key, "%zu ", pin->slot);
    put_table(pin->table, &key);
    size_t start = key.len;
    if (pin->name)
        wc_buf_printf(&key, " =%s", pin->name);
    else if (pin->number)
        wc_buf_printf(&key, " %u", pin->number);

    /* MySQL's statements may spell a column in any case. */
    for (size_t i = start; i < key.len && !pin->table.oid; i++)
        key.ptr[i] = (uint8_t)tolower(key.ptr[i]);
    return wc_buf_text(&key);
}

/* Takes over key. Returns with the lock held. */
static struct entry *
find(struct pins *pins, char *key, bool adds)
{
    struct entry *entry;
    pthread_mutex_lock(&pins->lock);
    HASH_FIND_STR(pins->entries, key, entry);
    if (entry || !adds) {
        free(key);
        return entry;
    }
    entry = wc_alloc(sizeof *entry);
    entry->key = key;
    HASH_ADD_KEYPTR(hh, pins->entries, key, strlen(key), entry);
    return entry;
}

bool
pins_have(struct pins *pins, const struct pin *pin)
{
    const struct entry *entry = find(pins, key_of(pin), false);
    bool found = entry && !(looking_from && is_later(entry->since, *looking_from));
    pthread_mutex_unlock(&pins->lock);
    return found;
}

void
pins_add(struct pins *pins, const struct pin *pin)
{
    if (pins_have(pins, pin))
        return;
    /* A column's present name says nothing of the past, where the stream finds its own. */
    struct pin_time undated = {pin->name ? UINT64_MAX : 0, 0};
    find(pins, key_of(pin), true)->since = looking_from ? *looking_from : undated;
    pins->added++;
    pthread_mutex_unlock(&pins->lock);
}

void
pins_follow_table(struct pins *pins, struct ancestor from, struct ancestor to)
{
    struct wc_buf old = {0}, new = {0};
    struct string_list keys = {0};
    put_table(from, &old);
    put_table(to, &new);
    pthread_mutex_lock(&pins->lock);
    for (const struct entry *entry = pins->entries; entry; entry = entry->hh.next) {
        /* The table comes after the subject and the slot. */
        int start = 0;
        sscanf(entry->key, "%*s %*s %n", &start);
        const char *table = entry->key + start;
        if (strncmp(table, wc_buf_text(&old), old.len) != 0 || !strchr(" ", table[old.len]))
            continue;
        char *key = wc_format("%.*s%s%s", start, entry->key, wc_buf_text(&new), table + old.len);
        string_list_add(&keys, key);
        free(key);
    }
    pthread_mutex_unlock(&pins->lock);
    for (size_t i = 0; i < keys.count; i++) {
        find(pins, wc_strdup(keys.items[i]), true);
        pins->added++;
        pthread_mutex_unlock(&pins->lock);
    }
    string_list_free(&keys);
    wc_buf_free(&old);
    wc_buf_free(&new);
}

void
pins_restore(struct pins *pins, const char *text)
{
    const char *date = strrchr(text, '@');
    char *key = wc_format("%.*s", (int)(date ? (size_t)(date - text) : strlen(text)), text), *step;
    struct entry *entry = find(pins, key, true);
    entry->since.lsn = strtoull(date ? date + 1 : "", &step, 10);
    entry->since.step = strtoull(step, NULL, 10);
    pthread_mutex_unlock(&pins->lock);
}

size_t
pins_added(struct pins *pins)
{
    pthread_mutex_lock(&pins->lock);
    size_t added = pins->added;
    pthread_mutex_unlock(&pins->lock);
    return added;
}

void
pins_list(struct pins *pins, const struct rule *rule, struct string_list *out)
{
    struct wc_buf subject = {0};
    put_subject(rule, &subject);
    bool is_listed = false;
    for (size_t i = 0; i < out->count; i++)
        is_listed |= strncmp(out->items[i], (char *)subject.ptr, subject.len) == 0;
    pthread_mutex_lock(&pins->lock);
    for (struct entry *entry = pins->entries; entry && !is_listed; entry = entry->hh.next)
        if (strncmp(entry->key, (char *)subject.ptr, subject.len) == 0) {
            char *text = wc_format("%s@%" PRIu64 " %" PRIu64, entry->key, entry->since.lsn,
                                   entry->since.step);
            string_list_add(out, text);
            free(text);
        }
    pthread_mutex_unlock(&pins->lock);
    wc_buf_free(&subject);
}

static struct entry *
find_inputs(struct pins *pins, uint32_t table, uint16_t number, bool adds)
{
    return find(pins, wc_format("inputs %" PRIu32 " %u", table, number), adds);
}

void
pins_note_inputs(struct pins *pins, uint32_t table, uint16_t number, const char *tree)
{
    static const char field[] = ":varattno ";
    struct wc_buf inputs = {0};
    for (const char *at = tree; (at = strstr(at, field));) {
        uint16_t input = (uint16_t)strtol(at += strlen(field), NULL, 10);
        wc_buf_put(&inputs, &input, sizeof input);
    }
    struct entry *entry = find_inputs(pins, table, number, true);

    /* Views and the stream are of different moments, so those of every moment count. */
    if (inputs.len > 0 && !(entry->inputs.len > 0 &&
                            memmem(entry->inputs.ptr, entry->inputs.len, inputs.ptr, inputs.len)))
        wc_buf_put(&entry->inputs, inputs.ptr, inputs.len);
    pthread_mutex_unlock(&pins->lock);
    wc_buf_free(&inputs);
}

bool
pins_find_inputs(struct pins *pins, uint32_t table, uint16_t number, struct wc_buf *out)
{
    const struct entry *entry = find_inputs(pins, table, number, false);
    if (entry)
        wc_buf_put(out, entry->inputs.ptr, entry->inputs.len);
    pthread_mutex_unlock(&pins->lock);
    return entry;
}
