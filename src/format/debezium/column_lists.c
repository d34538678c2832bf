/* The options that name columns, by regular expressions for SCHEMA.TABLE.COLUMN. */
#include <pthread.h>
#include <stdlib.h>

#include "debezium.h"

struct entry {
    char *text;
    regex_t compiled;
    struct entry *next;
};

struct column_list {
    int option;
    char *text;
    struct entry *entries;
    struct column_list *next;
};

/* A choice is copied and never freed, so what its options compile to is kept here. */
static struct column_list *known_lists;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static bool
is_given(const struct format_choice *choice, int option)
{
    return choice->texts[option] != choice->format->options[option].fallback_text;
}

static struct wc_bytes
trimmed(struct wc_bytes text)
{
    while (text.len > 0 && text.ptr[0] <= ' ')
        text = wc_bytes_after(text, 1);
    while (text.len > 0 && text.ptr[text.len - 1] <= ' ')
        text.len--;
    return text;
}

/* Takes what comes before the separator, and that too. A backslash quotes only a comma. */
static struct wc_bytes
take_until(struct wc_bytes *text, char separator)
{
    size_t len = 0;
    while (len < text->len && text->ptr[len] != (uint8_t)separator)
        len += 1 + (separator == ',' && text->ptr[len] == '\\' && len + 1 < text->len);
    struct wc_bytes taken = {text->ptr, len};
    *text = wc_bytes_after(*text, len + (len < text->len));
    return taken;
}

static void
put_unquoted(struct wc_bytes text, struct wc_buf *out)
{
    for (size_t i = 0; i < text.len; i++)
        if (text.ptr[i] != '\\' || i + 1 == text.len || text.ptr[i + 1] != ',')
            wc_buf_putc(out, text.ptr[i]);
}

/* Adds each expression between the commas, after the table's and a dot if there is one. */
static enum wc_status
add_entries(struct column_list *list, struct wc_bytes table, struct wc_bytes expressions,
            struct wc_error *err)
{
    struct entry **end = &list->entries;
    while (*end)
        end = &(*end)->next;
    while (expressions.len > 0) {
        struct wc_bytes expression = trimmed(take_until(&expressions, ','));
        struct wc_buf text = {0};
        if (expression.len == 0)
            continue;
        put_unquoted(table, &text);
        wc_buf_puts(&text, table.len > 0 ? "." : "");
        put_unquoted(expression, &text);
        struct entry *entry = wc_alloc(sizeof *entry);
        entry->text = wc_buf_text(&text);
        if (java_regex_compile(entry->text, &entry->compiled, err) != WC_OK) {
            wc_context(err, "'%s'", entry->text);
            free(entry);
            wc_buf_free(&text);
            return WC_USAGE;
        }
        *end = entry;
        end = &entry->next;
    }
    return WC_OK;
}

static enum wc_status
add_keys(struct column_list *list, struct wc_bytes text, struct wc_error *err)
{
    while (text.len > 0) {
        struct wc_bytes whole = trimmed(take_until(&text, ';'));
        struct wc_bytes columns = whole;
        struct wc_bytes tables = take_until(&columns, ':');
        struct wc_bytes table = take_until(&tables, ',');
        if (table.len == 0 || tables.len > 0 || columns.len == 0 ||
            memchr(columns.ptr, ':', columns.len))
            return wc_fail(err, WC_USAGE,
                           "'%.*s' is not SCHEMA.TABLE:COLUMN,...; put a semicolon between tables",
                           (int)whole.len, (const char *)whole.ptr);
        WC_TRY(add_entries(list, table, columns, err));
    }
    return WC_OK;
}

static void
list_free(struct column_list *list)
{
    for (struct entry *entry; (entry = list->entries);) {
        list->entries = entry->next;
        regfree(&entry->compiled);
        free(entry->text);
        free(entry);
    }
    free(list->text);
    free(list);
}

/* With the lock held. NULL on failure. */
static struct column_list *
list_of(const struct format_choice *choice, int option, struct wc_error *err)
{
    const char *text = choice->texts[option];
    for (struct column_list *list = known_lists; list; list = list->next)
        if (list->option == option && strcmp(list->text, text) == 0)
            return list;
    struct column_list *list = wc_alloc(sizeof *list);
    *list = (struct column_list){option, wc_strdup(text), .next = known_lists};
    if ((option == KEY_COLUMNS
             ? add_keys(list, wc_bytes_of(text), err)
             : add_entries(list, (struct wc_bytes){0}, wc_bytes_of(text), err)) == WC_OK)
        return known_lists = list;
    list_free(list);
    return NULL;
}

/* Of an option that was checked. They never change. */
static const struct entry *
entries_of(const struct format_choice *choice, int option)
{
    struct wc_error err;
    if (!is_given(choice, option))
        return NULL;
    pthread_mutex_lock(&lock);
    const struct column_list *list = list_of(choice, option, &err);
    pthread_mutex_unlock(&lock);
    if (!list)
        abort();
    return list->entries;
}

static bool
matches(const struct entry *entry, const char *name)
{
    /* regexec adds to its cache under a lock of its own, which a sanitizer cannot see. */
    pthread_mutex_lock(&lock);
    int fault = regexec(&entry->compiled, name, 0, NULL, 0);
    pthread_mutex_unlock(&lock);
    if (fault != 0 && fault != REG_NOMATCH)
        abort(); /* no memory */
    return fault == 0;
}

static bool
matches_column(const struct entry *entry, const struct shape *shape, const struct column *column)
{
    char *name = wc_format("%s.%s.%s", shape->utf8_schema, shape->utf8_name, column->utf8_name);
    bool found = matches(entry, name);
    free(name);
    return found;
}

static void
find_unmatched(const struct format_choice *choice, const struct string_list *columns,
               struct string_list *problems)
{
    for (int option = INCLUDED_COLUMNS; option <= KEY_COLUMNS; option++) {
        for (const struct entry *entry = entries_of(choice, option); entry; entry = entry->next) {
            size_t i = 0;
            while (i < columns->count && !matches(entry, columns->items[i]))
                i++;
            if (i < columns->count)
                continue;
            char *problem = wc_format("-o %s: '%s' matches no SCHEMA.TABLE.COLUMN%s",
                                      choice->format->options[option].name, entry->text,
                                      option == EXCLUDED_COLUMNS ? ", and so hides nothing" : "");
            string_list_add(problems, problem);
            free(problem);
        }
    }
}

enum wc_status
debezium_check_column_lists(struct format_choice *choice, struct wc_error *err)
{
    if (is_given(choice, INCLUDED_COLUMNS) && is_given(choice, EXCLUDED_COLUMNS))
        return wc_fail(
            err, WC_USAGE,
            "-o column.include.list and -o column.exclude.list exclude each other; give only one");
    for (int option = INCLUDED_COLUMNS; option <= KEY_COLUMNS; option++) {
        const char *name = choice->format->options[option].name;
        if (!is_given(choice, option))
            continue;
        pthread_mutex_lock(&lock);
        const struct column_list *list = list_of(choice, option, err);
        pthread_mutex_unlock(&lock);
        if (!list)
            return wc_context(err, "-o %s", name);
        if (!list->entries && option != EXCLUDED_COLUMNS)
            return wc_fail(err, WC_USAGE, "-o %s is empty; name a column, or leave it out", name);
        choice->find_unmatched = find_unmatched;
    }
    return WC_OK;
}

bool
debezium_excludes(const struct format_choice *choice, const struct shape *shape,
                  const struct column *column)
{
    bool includes = is_given(choice, INCLUDED_COLUMNS);
    const struct entry *entry = entries_of(choice, includes ? INCLUDED_COLUMNS : EXCLUDED_COLUMNS);
    while (entry && !matches_column(entry, shape, column))
        entry = entry->next;
    return includes ? !entry : entry != NULL;
}

void
debezium_put_chosen_key(const struct format_choice *choice, const struct shape *shape,
                        struct wc_buf *places)
{
    for (const struct entry *entry = entries_of(choice, KEY_COLUMNS); entry; entry = entry->next)
        for (size_t i = 0; i < shape->def.column_count; i++)
            if (shape->columns[i].has_values && !has_place(wc_buf_bytes(places), i) &&
                matches_column(entry, shape, &shape->columns[i]))
                wc_buf_put(places, &(uint16_t){(uint16_t)i}, sizeof(uint16_t));
}
