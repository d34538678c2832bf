#include "value.h"

#include <assert.h>
#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <strings.h>

#include "base/text.h"
#include "names.h"
#include "slot_name.h"
#include "walfmt/buf.h"

#define DIGITS "0123456789"

struct unit {
    const char *spellings; /* separated by "|" */
    double scale;
};

/* The first unit is that of a bare number. */
static const struct unit size_units[] = {
    {"b|byte|bytes", 1},  {"k|kb|kib", 0x1p10}, {"m|mb|mib", 0x1p20},
    {"g|gb|gib", 0x1p30}, {"t|tb|tib", 0x1p40}, {0},
};
static const struct unit time_units[] = {
    {"s|sec|secs|second|seconds", 1e3},
    {"ms|msec", 1},
    {"m|min|mins|minute|minutes", 60e3},
    {"h|hr|hour|hours", 3600e3},
    {"d|day|days", 86400e3},
    {0},
};

/* Where word is among words, which "|" separates; NULL if it is not. */
static const char *
find_word(const char *words, const char *word, size_t len)
{
    while (*words) {
        size_t each_len = strcspn(words, "|");
        if (each_len == len && strncasecmp(words, word, len) == 0)
            return words;
        words += each_len + (words[each_len] == '|');
    }
    return NULL;
}

bool
number_parse(const char *text, int64_t *out)
{
    text += *text == '+';
    if (!*text || text[strspn(text, DIGITS)])
        return false;
    errno = 0;
    *out = strtoll(text, NULL, 10);
    return errno == 0;
}

/* Reads one or more amounts with their units, as in 1.5GB or 1m30s. */
static bool
quantity_parse(const char *text, const struct unit *units, int64_t *out)
{
    double total = 0;
    const char *at = text;
    do {
        char *end = NULL;
        const char *start = at;
        double amount = strtod(at, &end);
        if (end == at || end != at + strspn(at, DIGITS "."))
            return false;
        at = end + strspn(end, " ");

        size_t len = 0;
        while (isalpha((unsigned char)at[len]))
            len++;
        bool bare = start == text && !*at;
        const struct unit *unit = units;
        while (!bare && unit->spellings && !find_word(unit->spellings, at, len))
            unit++;
        if (!unit->spellings)
            return false;
        total += amount * unit->scale;
        at += len + strspn(at + len, " ");
    } while (*at);

    /* Leaves room to add the current time. A tiny amount must not round to 0, which means off. */
    if (total > 0x1p60)
        return false;
    *out = total > 0 && total < 1 ? 1 : llround(total);
    return true;
}

static bool
switch_parse(const char *text, int64_t *out)
{
    *out = find_word("true|yes|on|1|t|y", text, strlen(text)) != NULL;
    return *out || find_word("false|no|off|0|f|n", text, strlen(text));
}

static bool
amount_parse(enum setting_kind kind, const char *text, int64_t *out)
{
    switch (kind) {
    case KIND_SWITCH:
        return switch_parse(text, out);
    case KIND_LEVEL:
        return switch_parse(text, out) || number_parse(text, out);
    case KIND_SIZE:
        return quantity_parse(text, size_units, out);
    case KIND_DURATION:
        return quantity_parse(text, time_units, out);
    default:
        return number_parse(text, out);
    }
}

static enum wc_status
amount_check(const struct setting *setting, const char *text, int64_t *out, struct wc_error *err)
{
    static const char *const expected[] = {
        [KIND_SWITCH] = "true or false",
        [KIND_LEVEL] = "0, 1 or 2",
        [KIND_NUMBER] = "a whole number",
        [KIND_SIZE] = "a size such as 64MB or 1GB",
        [KIND_DURATION] = "a time such as 500ms, 30s or 1m",
    };
    int64_t limit = 0;

    if (setting->traits & FLOORS_AT_ZERO && *text == '-' && number_parse(text + 1, &limit))
        text = "0";
    if (!amount_parse(setting->kind, text, out))
        return wc_fail(err, WC_USAGE, "\"%.80s\" is not %s", without_secret(text),
                       expected[setting->kind]);
    if (setting->least && amount_parse(setting->kind, setting->least, &limit) && *out < limit)
        return wc_fail(err, WC_USAGE, "%.80s is too little; the least is %s", text, setting->least);
    if (setting->most && amount_parse(setting->kind, setting->most, &limit) && *out > limit)
        return wc_fail(err, WC_USAGE, "%.80s is too much; the most is %s", text, setting->most);
    return WC_OK;
}

/* In %%f, the f is only a letter. */
static bool
has_placeholder(const char *command, char letter)
{
    for (const char *at = command; (at = strchr(at, '%')) && at[1]; at += 2)
        if (at[1] == letter)
            return true;
    return false;
}

/* The caller frees *out. */
static enum wc_status
text_check(const struct setting *setting, const char *text, char **out, struct wc_error *err)
{
    size_t len = strlen(text);
    const char *home = getenv("HOME");

    if (len == 0 && setting->kind != KIND_DSN)
        return wc_fail(err, WC_USAGE, "the value is empty; give %s", setting->value_name);
    if (setting->kind == KIND_SLOT)
        WC_TRY(slot_check_name(without_secret(text), err));
    if (setting->kind == KIND_RESTORE_COMMAND &&
        !(has_placeholder(text, 'f') && has_placeholder(text, 'p')))
        return wc_fail(
            err, WC_USAGE,
            "the command needs %%f for the file's name and %%p for the path to copy it to; "
            "quote it whole, as in 'cp /archive/%%f %%p'");
    if (setting->kind == KIND_PATH && strstr(text, "://"))
        return wc_fail(err, WC_USAGE, "the value is a URI; give a local path");

    if (setting->kind == KIND_CHOICE) {
        const char *choice = find_word(setting->value_name, text, len);
        if (!choice)
            return wc_fail(err, WC_USAGE, "\"%.80s\" is not one of %s", without_secret(text),
                           setting->value_name);
        *out = wc_format("%.*s", (int)len, choice);
    } else if (setting->kind == KIND_PATH && home && has_prefix(text, "~/")) {
        *out = wc_format("%s%s", home, text + 1);
    } else {
        *out = wc_strdup(text);
    }
    return WC_OK;
}

static void *
field_of(struct settings *settings, const struct setting *setting)
{
    return (char *)settings + setting->offset;
}

void
setting_clear(struct settings *settings, const struct setting *setting)
{
    void *field = field_of(settings, setting);
    if (setting->traits & REPEATS) {
        struct string_list *list = field;
        for (size_t i = 0; i < list->count; i++)
            free(list->items[i]);
        free(list->items);
        *list = (struct string_list){0};
    } else if (setting->kind >= KIND_TEXT) {
        free(*(char **)field);
        *(char **)field = NULL;
    } else if (setting->kind == KIND_SWITCH) {
        *(bool *)field = false;
    } else {
        *(int64_t *)field = 0;
    }
}

enum wc_status
setting_assign(struct settings *settings, const struct setting *setting, const char *text,
               enum origin origin, struct wc_error *err)
{
    int64_t amount = 0;
    char *copy = NULL;
    WC_TRY(setting->kind >= KIND_TEXT ? text_check(setting, text, &copy, err)
                                      : amount_check(setting, text, &amount, err));

    size_t index = (size_t)(setting - setting_table);
    if (!settings || settings->origins[index] > origin) {
        free(copy);
        return WC_OK;
    }
    if (!(setting->traits & REPEATS) || settings->origins[index] < origin)
        setting_clear(settings, setting);
    settings->origins[index] = (uint8_t)origin;

    void *field = field_of(settings, setting);
    if (setting->traits & REPEATS) {
        struct string_list *list = field;
        list->items = wc_realloc(list->items, (list->count + 1) * sizeof *list->items);
        list->items[list->count++] = copy;
    } else if (copy) {
        *(char **)field = copy;
    } else if (setting->kind == KIND_SWITCH) {
        *(bool *)field = amount != 0;
    } else {
        *(int64_t *)field = amount;
    }
    return WC_OK;
}

enum wc_status
setting_assign_items(struct settings *settings, const struct setting *setting, const char *text,
                     enum origin origin, struct wc_error *err)
{
    if (!(setting->traits & REPEATS) || setting->traits & IS_SQL)
        return setting_assign(settings, setting, text, origin, err);

    enum wc_status status = WC_OK;
    struct wc_buf item = {0};
    for (const char *at = text; *at && status == WC_OK; at += *at == ',') {
        for (item.len = 0; *at && *at != ','; at++) {
            at += strncmp(at, "\\,", 2) == 0;
            wc_buf_putc(&item, *at);
        }
        status = setting_assign(settings, setting, text_unquote(text_trim(wc_buf_text(&item))),
                                origin, err);
    }
    wc_buf_free(&item);
    return status;
}

void
setting_reset(struct settings *settings, const struct setting *setting, enum origin origin)
{
    uint8_t *present = &settings->origins[setting - setting_table];
    if (*present > origin)
        return;
    setting_clear(settings, setting);
    *present = FROM_DEFAULT;
    if (setting->offset == offsetof(struct settings, node))
        settings->node = -1;

    struct wc_error err;
    if (setting->fallback &&
        setting_assign(settings, setting, setting->fallback, FROM_DEFAULT, &err) != WC_OK)
        assert(!"a default in the table is invalid");
}

char *
text_trim(char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    size_t len = strlen(text);
    while (len > 0 && isspace((unsigned char)text[len - 1]))
        text[--len] = 0;
    return text;
}

char *
text_unquote(char *text)
{
    char *end = *text && strchr("'\"", *text) ? strchr(text + 1, *text) : NULL;
    if (!end || end[1])
        return text;
    *end = 0;
    return text + 1;
}

void
setting_put_flags(const struct settings *settings, const struct setting *setting,
                  struct string_list *out)
{
    const void *field = (const char *)settings + setting->offset;
    if (settings->origins[setting - setting_table] == FROM_DEFAULT)
        return;
    const struct string_list *list = setting->traits & REPEATS ? field : NULL;
    for (size_t i = 0; i < (list ? list->count : 1); i++) {
        const char *value = list                           ? list->items[i]
                            : setting->kind != KIND_SWITCH ? *(char *const *)field
                            : *(const bool *)field         ? "true"
                                                           : "false";
        char *word = value ? wc_format("--%s=%s", setting->name, value) : NULL;
        if (word)
            string_list_add(out, word);
        free(word);
    }
}
