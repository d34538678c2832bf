/* wal2json's lists: words between commas, in which a backslash quotes the next character. */
#include <ctype.h>
#include <stdlib.h>

#include "wal2json.h"

static const char *const actions[] = {[CHANGE_INSERT] = "insert",
                                      [CHANGE_UPDATE] = "update",
                                      [CHANGE_DELETE] = "delete",
                                      [CHANGE_TRUNCATE] = "truncate"};

static const char *
skip_blanks(const char *at)
{
    while (isspace((unsigned char)*at))
        at++;
    return at;
}

/* Takes the next word and its comma. False at the list's end, or where it is malformed. */
static bool
take_word(const char **list, struct wc_bytes *word)
{
    const char *start = skip_blanks(*list);
    const char *end = start;
    while (*end && *end != ',' && !isspace((unsigned char)*end))
        end += 1 + (*end == '\\' && end[1]);
    const char *next = skip_blanks(end);
    if (end == start || (*next && (*next != ',' || !*skip_blanks(next + 1))))
        return false;
    *word = (struct wc_bytes){(const uint8_t *)start, (size_t)(end - start)};
    *list = next + (*next == ',');
    return true;
}

static bool
list_has(const char *list, struct wc_bytes wanted)
{
    for (struct wc_bytes word; take_word(&list, &word);)
        if (wc_bytes_equal(word, wanted))
            return true;
    return false;
}

/* The index of the word's first unquoted dot, or its length if it has none. */
static size_t
dot_in(struct wc_bytes word)
{
    size_t at = 0;
    while (at < word.len && word.ptr[at] != '.')
        at += word.ptr[at] == '\\' ? 2 : 1;
    return WC_MIN(at, word.len);
}

static bool
name_matches(struct wc_bytes wanted, struct wc_bytes name)
{
    size_t i = 0;
    size_t j = 0;
    if (wc_bytes_equal(wanted, wc_bytes_of("*")))
        return true;
    for (; i < wanted.len && j < name.len; i++, j++) {
        i += wanted.ptr[i] == '\\' && i + 1 < wanted.len;
        if (wanted.ptr[i] != name.ptr[j])
            return false;
    }
    return i == wanted.len && j == name.len;
}

static bool
list_has_table(const char *list, const struct shape *shape)
{
    for (struct wc_bytes word; take_word(&list, &word);)
        if (name_matches((struct wc_bytes){word.ptr, dot_in(word)},
                         wc_bytes_of(shape->utf8_schema)) &&
            name_matches(wc_bytes_after(word, dot_in(word) + 1), wc_bytes_of(shape->utf8_name)))
            return true;
    return false;
}

unsigned
wal2json_table_ops(const struct format_choice *choice, const struct shape *shape)
{
    if (list_has_table(choice->texts[FILTER_TABLES], shape) ||
        !list_has_table(choice->texts[ADD_TABLES], shape))
        return 0;
    unsigned ops = 0;
    for (unsigned op = CHANGE_INSERT; op <= CHANGE_TRUNCATE; op++)
        ops |= (unsigned)list_has(choice->texts[ACTIONS], wc_bytes_of(actions[op])) << op;
    return ops;
}

bool
wal2json_passes_prefix(const struct format_choice *choice, struct wc_bytes prefix)
{
    const char *added = skip_blanks(choice->texts[ADD_PREFIXES]);
    return !list_has(choice->texts[FILTER_PREFIXES], prefix) &&
           (!*added || list_has(added, prefix));
}

bool
wal2json_passes_origin(const struct format_choice *choice, uint16_t origin)
{
    const char *list = choice->texts[FILTER_ORIGINS];
    for (struct wc_bytes word; take_word(&list, &word);)
        if (strtoul((const char *)word.ptr, NULL, 10) == origin)
            return false;
    return true;
}

/* NULL for a word that suits the option; else what was expected, for the error. */
static const char *
judge_word(int option, struct wc_bytes word)
{
    if (option == ADD_TABLES || option == FILTER_TABLES)
        return dot_in(word) < word.len ? NULL : "SCHEMA.TABLE, where either may be *";
    if (option == FILTER_ORIGINS)
        return strspn((const char *)word.ptr, "0123456789") == word.len ? NULL
                                                                        : "an origin's number";
    for (unsigned op = CHANGE_INSERT; option == ACTIONS && op <= CHANGE_TRUNCATE; op++)
        if (wc_bytes_equal(word, wc_bytes_of(actions[op])))
            return NULL;
    return option == ACTIONS ? "insert, update, delete or truncate" : NULL;
}

static enum wc_status
check_list(const struct format_choice *choice, int option, struct wc_error *err)
{
    const char *name = choice->format->options[option].name;
    const char *list = choice->texts[option];
    for (struct wc_bytes word; take_word(&list, &word);)
        if (judge_word(option, word))
            return wc_fail(err, WC_USAGE, "-o %s: '%.*s' is not %s", name, (int)word.len,
                           (const char *)word.ptr, judge_word(option, word));
    if (*skip_blanks(list))
        return wc_fail(err, WC_USAGE,
                       "-o %s: '%s' is not a list; put a comma between words, and a backslash "
                       "before a space, comma or dot in one",
                       name, choice->texts[option]);
    return WC_OK;
}

enum wc_status
wal2json_check(struct format_choice *choice, struct wc_error *err)
{
    const char *version = choice->texts[FORMAT_VERSION];
    if (strcmp(version, "1") != 0 && strcmp(version, "2") != 0)
        return wc_fail(err, WC_USAGE,
                       "-o format-version=%s is not supported: the value must be 1 or 2", version);
    for (int option = PRETTY_PRINT; option <= WRITE_IN_CHUNKS; option++)
        if (choice->options[option] && !is_format_1(choice))
            return wc_fail(err, WC_USAGE,
                           "-o %s belongs to format 1; add -o format-version=1, or leave it out",
                           choice->format->options[option].name);
    for (int option = ACTIONS; option <= FILTER_PREFIXES; option++)
        WC_TRY(check_list(choice, option, err));
    choice->marks = version_of(choice)->marks_for(choice->options);
    choice->join = version_of(choice)->join;
    return WC_OK;
}
