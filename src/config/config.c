/* The config file: keys for every node, then [node N] sections. */
#include <errno.h>
#include <ini.h>
#include <stdlib.h>
#include <strings.h>

#include "names.h"
#include "sources.h"
#include "value.h"
#include "walfmt/buf.h"

enum { FILE_MAX = 1 << 20, LINE_MAX_BYTES = 1 << 16, NO_SECTION = -1 };

struct entry {
    const struct setting *setting;
    int64_t node;
    char *value;
    int line;
};

struct config {
    const char *unread;
    int line;
    struct entry *entries;
    size_t count;
    int failed_line; /* 0 until err is filled in */
    struct wc_error *err;
};

static enum wc_status
file_load(const char *path, struct wc_buf *text, struct wc_error *err)
{
    FILE *file = fopen(path, "rbe");
    int failure = file ? 0 : errno;
    if (file) {
        text->len = fread(wc_buf_reserve(text, FILE_MAX + 1), 1, FILE_MAX + 1, file);
        failure = ferror(file) ? errno : 0;
        fclose(file);
    }
    if (failure)
        return wc_fail(err, WC_USAGE, "cannot read the config file %s: %s; see --config", path,
                       strerror(failure));
    if (text->len > FILE_MAX)
        return wc_fail(err, WC_USAGE, "%s is over 1MB, so it is no config file; see --config",
                       path);
    if (strlen(wc_buf_text(text)) < text->len)
        return wc_fail(err, WC_USAGE, "%s is UTF-16, or not text at all; save it as UTF-8", path);
    return WC_OK;
}

/* Text copied from a web page has no-break spaces. Those after a quote are left alone. */
static void
make_spaces_plain(char *line)
{
    for (char *at = line; *at && !strchr("'\"", *at); at++) {
        if (strncmp(at, "\u00A0", 2) != 0)
            continue;
        memmove(at, at + 1, strlen(at));
        *at = ' ';
    }
}

/* Hands inih one line at a time, which is how a key's line number is known. */
static char *
next_line(char *line, int size, void *context)
{
    struct config *config = context;
    if (!*config->unread || config->failed_line)
        return NULL;
    config->line++;
    size_t len = strcspn(config->unread, "\r\n");
    if (len >= (size_t)size - 1) {
        wc_fail(config->err, WC_USAGE, "the line is over 64kB long");
        config->failed_line = config->line;
        return NULL;
    }
    memcpy(line, config->unread, len);
    line[len] = 0;
    make_spaces_plain(line);
    config->unread += len;
    config->unread += *config->unread == '\r';
    config->unread += *config->unread == '\n';
    return line;
}

/* Cuts off a comment. Quotes that open a word hide one, as in password='a #1'. */
static void
cut_comment(char *value)
{
    char quote = 0;
    for (char *at = value; *at; at++) {
        bool after_space = at == value || at[-1] == ' ' || at[-1] == '\t';
        if (quote && *at == '\\' && at[1]) {
            at++;
        } else if (quote) {
            if (*at == quote)
                quote = 0;
        } else if (strchr("'\"", *at) && (after_space || at[-1] == '=')) {
            quote = *at;
        } else if (strchr("#;", *at) && after_space) {
            *at = 0;
            return;
        }
    }
}

static enum wc_status
entry_set_value(struct entry *entry, const char *written, struct wc_error *err)
{
    char *copy = wc_strdup(written);
    if (!(entry->setting->traits & IS_SQL))
        cut_comment(copy);
    bool is_cut = strcmp(copy, written) != 0;
    char *value = text_trim(copy);
    char *unquoted = text_unquote(value);
    bool is_in_doubt = is_cut && entry->setting->traits & HAS_FREE_TEXT && unquoted == value;
    entry->value = is_in_doubt ? NULL : wc_strdup(unquoted);
    free(copy);
    if (!is_in_doubt)
        return WC_OK;
    wc_fail(err, WC_USAGE,
            "a # or ; would cut %s short; put the whole value in quotes, or the comment "
            "on a line of its own",
            entry->setting->name);
    return WC_USAGE;
}

static enum wc_status
section_parse(const char *section, int64_t *node, struct wc_error *err)
{
    char *copy = wc_strdup(section);
    char *name = text_trim(copy);
    *node = NO_SECTION;
    bool valid = !*name || (strncasecmp(name, "node", 4) == 0 &&
                            number_parse(name + 4 + strspn(name + 4, " \t"), node));
    free(copy);
    if (valid)
        return WC_OK;
    return wc_fail(err, WC_USAGE,
                   "this key is in the unknown section [%s]; write [node N], and put keys for all "
                   "nodes above the first section",
                   without_secret(section));
}

/* With settings NULL, only checks the value. An empty value restores the default. */
static enum wc_status
entry_apply(const struct entry *entry, struct settings *settings, struct wc_error *err)
{
    enum origin origin = entry->node == NO_SECTION ? FROM_FILE : FROM_NODE_SECTION;
    if (!*entry->value) {
        if (settings)
            setting_reset(settings, entry->setting, origin);
        return WC_OK;
    }
    enum wc_status status =
        setting_assign_items(settings, entry->setting, entry->value, origin, err);
    return status == WC_OK ? WC_OK : wc_context(err, "%s", entry->setting->name);
}

static enum wc_status
check_not_repeated(const struct config *config, const struct entry *entry, struct wc_error *err)
{
    if (entry->setting->traits & REPEATS)
        return WC_OK;
    for (const struct entry *other = config->entries; other < entry; other++)
        if (other->setting == entry->setting && other->node == entry->node)
            return wc_fail(err, WC_USAGE, "%s is already set on line %d; remove one of the two",
                           entry->setting->name, other->line);
    return WC_OK;
}

/* A blank left in a template must not lead to another server, or to every table. */
static enum wc_status
check_not_blank(const struct config *config, const struct entry *entry, struct wc_error *err)
{
    if (*entry->value)
        return WC_OK;
    for (const struct entry *other = config->entries; other < entry; other++)
        if (other->setting == entry->setting && other->node == NO_SECTION &&
            entry->node != NO_SECTION)
            return WC_OK;
    return wc_fail(err, WC_USAGE, "%s has no value; give one, or remove the line",
                   entry->setting->name);
}

static enum wc_status
add_entry(struct config *config, const char *section, const char *key, const char *value)
{
    struct wc_error *err = config->err;
    struct entry read = {.setting = setting_find(key), .line = config->line};

    WC_TRY(section_parse(section, &read.node, err));
    if (!read.setting)
        return wc_fail(err, WC_USAGE, "unknown key \"%.80s\"; the nearest is \"%s\"",
                       without_secret(key), setting_nearest(key, NULL)->name);
    if (read.setting->traits & NOT_IN_FILE)
        return wc_fail(err, WC_USAGE, "%s cannot be set in a file; pass --%s", read.setting->name,
                       read.setting->name);
    if (read.setting == setting_find("node") && read.node != NO_SECTION)
        return wc_fail(err, WC_USAGE, "the section already names the node; remove this line");

    WC_TRY(entry_set_value(&read, value, err));
    config->entries = wc_realloc(config->entries, (config->count + 1) * sizeof read);
    struct entry *entry = &config->entries[config->count++];
    *entry = read;
    WC_TRY(check_not_repeated(config, entry, err));
    WC_TRY(check_not_blank(config, entry, err));
    return entry_apply(entry, NULL, err);
}

static int
on_key(void *context, const char *section, const char *key, const char *value)
{
    struct config *config = context;
    if (add_entry(config, section, key, value) != WC_OK)
        config->failed_line = config->line;
    return 1;
}

static enum wc_status
config_parse(struct config *config, const char *path)
{
    ini_max_line = LINE_MAX_BYTES;
    ini_allow_multiline = false; /* so that keys may be indented */
    ini_allow_inline_comments = false;
    ini_stop_on_first_error = true;

    int malformed_line = ini_parse_stream(next_line, config, on_key, config);
    if (malformed_line) {
        wc_fail(config->err, WC_USAGE, "expected \"key = value\" or \"[node N]\", on one line");
        config->failed_line = malformed_line;
    }
    if (config->failed_line)
        return wc_context(config->err, "%s, line %d", path, config->failed_line);
    return WC_OK;
}

static enum wc_status
section_apply(const struct config *config, int64_t node, struct settings *settings)
{
    for (size_t i = 0; i < config->count; i++) {
        const struct entry *entry = &config->entries[i];
        if (entry->node == node && setting_applies(entry->setting, settings->command))
            WC_TRY(entry_apply(entry, settings, config->err));
    }
    return WC_OK;
}

static void
list_sections(const struct config *config, struct sections *out)
{
    out->nodes = wc_alloc(config->count * sizeof *out->nodes);
    for (size_t i = 0; i < config->count; i++) {
        const struct entry *entry = &config->entries[i];
        if (entry->node == NO_SECTION)
            continue;
        out->connect |=
            entry->setting == setting_find("source") || entry->setting == setting_find("state");
        size_t at = 0;
        while (at < out->count && out->nodes[at] != entry->node)
            at++;
        out->nodes[at] = entry->node;
        out->count += at == out->count;
    }
}

enum wc_status
config_read(struct settings *settings, const char *path, struct sections *sections,
            struct wc_error *err)
{
    struct wc_buf text = {0};
    struct config config = {.err = err};

    enum wc_status status = file_load(path, &text, err);
    config.unread = wc_buf_text(&text);
    if (status == WC_OK)
        status = config_parse(&config, path);
    if (status == WC_OK)
        status = section_apply(&config, NO_SECTION, settings);
    if (status == WC_OK && settings->node >= 0)
        status = section_apply(&config, settings->node, settings);
    if (status == WC_OK)
        list_sections(&config, sections);

    for (size_t i = 0; i < config.count; i++)
        free(config.entries[i].value);
    free(config.entries);
    wc_buf_free(&text);
    return status;
}
