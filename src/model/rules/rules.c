/* Reads the rules from their flags, and from the text in which a node remembers them. */
#include "model/rules/rules.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <openssl/hmac.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "model/copy_text.h"
#include "model/rules/pins.h"

enum { SHORTEST_KEY = 16, LONGEST_KEY = 4096 };

/* A line of the text is a flag or one of these two words, and then its value. */
#define KEY_WORD "key"
#define PIN_WORD "pin"

const char *
rule_flag(enum rule_kind kind)
{
    static const char *const flags[] = {"exclude-column", "mask", "where", "rename"};
    return flags[kind];
}

static char *
trimmed(const char *start, const char *end)
{
    while (start < end && isspace((unsigned char)*start))
        start++;
    while (start < end && isspace((unsigned char)end[-1]))
        end--;
    return wc_format("%.*s", (int)(end - start), start);
}

static enum wc_status
parse_mask(struct rule *rule, struct wc_error *err)
{
    const char *method = strstr(rule->text, "=text:");
    method = method ? method : strrchr(rule->text, '=');
    rule->hiding = !method                        ? NOT_HIDDEN
                   : strcmp(method, "=hash") == 0 ? MASKED_BY_HASH
                   : strcmp(method, "=null") == 0 ? MASKED_BY_NULL
                   : has_prefix(method, "=text:") ? MASKED_BY_TEXT
                                                  : NOT_HIDDEN;
    if (rule->hiding == NOT_HIDDEN)
        return wc_fail(err, WC_USAGE, "end it with =hash, =null or =text:TEXT");
    rule->value = rule->hiding == MASKED_BY_TEXT ? method + strlen("=text:") : NULL;
    rule->pattern = trimmed(rule->text, method);
    return WC_OK;
}

static enum wc_status
parse_rule(struct rule *rule, struct wc_error *err)
{
    const char *text = rule->text;
    if (rule->kind == RULE_WHERE || rule->kind == RULE_RENAME) {
        const char *rest = strchr(text, rule->kind == RULE_WHERE ? ':' : '=');
        if (!rest || rest == text)
            return wc_fail(err, WC_USAGE, "write it as %s",
                           rule->kind == RULE_WHERE ? "'PATTERN: CONDITION'" : "FROM=TO");
        rule->pattern = trimmed(text, rest);
        rule->value = rest + 1 + strspn(rest + 1, " ");
        return rule->kind == RULE_WHERE ? condition_parse(rule->value, &rule->condition, err)
                                        : rename_check(rule, err);
    }
    if (rule->kind == RULE_MASK) {
        WC_TRY(parse_mask(rule, err));
    } else {
        rule->hiding = EXCLUDED;
        rule->pattern = wc_strdup(text);
    }
    return strchr(rule->pattern, '.')
               ? WC_OK
               : wc_fail(err, WC_USAGE, "name the column as SCHEMA.TABLE.COLUMN or TABLE.COLUMN");
}

static enum wc_status
add_rule(struct rules *rules, enum rule_kind kind, const char *text, struct wc_error *err)
{
    rules->items = wc_realloc(rules->items, (rules->count + 1) * sizeof *rules->items);
    struct rule *rule = &rules->items[rules->count++];
    *rule = (struct rule){kind, wc_strdup(text), .is_new = true};
    if (parse_rule(rule, err) != WC_OK)
        return wc_context(err, "--%s '%.200s'", rule_flag(kind), text);
    return WC_OK;
}

/* An editor's byte order mark and last line end are not a part of the key. */
static enum wc_status
read_key_file(const char *path, struct wc_buf *key, struct wc_error *err)
{
    FILE *file = fopen(path, "re");
    if (file)
        key->len = fread(wc_buf_reserve(key, LONGEST_KEY + 1), 1, LONGEST_KEY + 1, file);
    int cause = !file || ferror(file) ? errno : 0;
    if (file)
        fclose(file);
    if (cause)
        return wc_fail(err, WC_USAGE, "cannot read --mask-key-file %s: %s", path, strerror(cause));
    if (key->len >= 3 && memcmp(key->ptr, "\xEF\xBB\xBF", 3) == 0)
        memmove(key->ptr, key->ptr + 3, key->len -= 3);
    if (key->len > 0 && memchr(key->ptr, 0, key->len))
        return wc_fail(err, WC_USAGE,
                       "--mask-key-file %s has a zero byte, as UTF-16 does; save the key as plain "
                       "text, such as that of openssl rand -hex 32",
                       path);
    while (key->len > 0 && key->len <= LONGEST_KEY && isspace(key->ptr[key->len - 1]))
        key->len--;
    return WC_OK;
}

static enum wc_status
read_key(const struct rule_settings *settings, struct wc_buf *key, struct wc_error *err)
{
    if (settings->key)
        wc_buf_puts(key, settings->key);
    else if (settings->key_file)
        WC_TRY(read_key_file(settings->key_file, key, err));
    else
        return WC_OK;
    if (key->len >= SHORTEST_KEY && key->len <= LONGEST_KEY)
        return WC_OK;
    return wc_fail(err, WC_USAGE,
                   "the key for --mask must have from %d to %d bytes; make one with: openssl rand "
                   "-hex 32",
                   SHORTEST_KEY, LONGEST_KEY);
}

static enum wc_status
mark_key(struct rules *rules, struct wc_error *err)
{
    static const char subject[] = "walcap: which key";
    for (const struct rule *rule = rules->items; rule < rules->items + rules->count; rule++) {
        uint8_t digest[EVP_MAX_MD_SIZE];
        if (rule->hiding != MASKED_BY_HASH)
            continue;
        if (rules->key.len == 0 && rules->are_applied)
            return WC_OK;
        if (rules->key.len == 0)
            return wc_fail(err, WC_USAGE,
                           "--mask '%s'%s needs its key; give --mask-key-file, or set "
                           "WALCAP_MASK_KEY",
                           rule->text, rule->is_new ? "" : ", which the node remembers,");
        if (!HMAC(EVP_sha256(), rules->key.ptr, (int)rules->key.len, (const uint8_t *)subject,
                  strlen(subject), digest, NULL))
            return wc_fail(err, WC_FAILED, "OpenSSL cannot compute an HMAC; check its setup");
        snprintf(rules->key_mark, sizeof rules->key_mark, "%016" PRIx64, wc_load_u64(digest));
    }
    return WC_OK;
}

enum wc_status
rules_new(const struct settings *settings, struct rules **out, struct wc_error *err)
{
    const struct rule_settings *given = &settings->rule_flags;
    const struct string_list *lists[] = {&given->exclude_columns, &given->masks, &given->wheres,
                                         &given->renames};
    struct rules *rules = *out = wc_alloc(sizeof *rules);
    rules->pins = pins_new();
    for (enum rule_kind kind = 0; kind < RULE_KINDS; kind++) {
        rules->is_given[kind] = lists[kind]->count > 0;
        for (size_t i = 0; i < lists[kind]->count; i++)
            if (lists[kind]->count > 1 || strcmp(lists[kind]->items[i], "none") != 0)
                WC_TRY(add_rule(rules, kind, lists[kind]->items[i], err));
    }
    WC_TRY(read_key(given, &rules->key, err));
    return mark_key(rules, err);
}

static void
free_but_pins(struct rules *rules)
{
    for (size_t i = 0; i < rules->count; i++) {
        free(rules->items[i].text);
        free(rules->items[i].pattern);
        condition_free(rules->items[i].condition);
    }
    free(rules->items);
    free(rules->source_id);
    wc_buf_free(&rules->key);
    string_list_free(&rules->harmless_views);
    free(rules);
}

void
rules_forget_former(struct rules *rules)
{
    if (rules->former)
        free_but_pins(rules->former);
    rules->former = NULL;
}

void
rules_free(struct rules *rules)
{
    if (!rules)
        return;
    rules_forget_former(rules);
    pins_free(rules->pins);
    free_but_pins(rules);
}

bool
rules_have(const struct rules *rules, enum rule_kind kind)
{
    for (size_t i = 0; rules && i < rules->count; i++)
        if (rules->items[i].kind == kind)
            return true;
    return false;
}

bool
rules_hide(const struct rules *rules)
{
    return rules_have(rules, RULE_EXCLUDE) || rules_have(rules, RULE_MASK) ||
           rules_have(rules, RULE_WHERE);
}

static void
put_line(const char *word, const char *value, struct wc_buf *out)
{
    const struct wf_datum row[] = {{wc_bytes_of(word), WF_TEXT}, {wc_bytes_of(value), WF_TEXT}};
    copy_text_put_row(out, row, ARRAY_LEN(row));
}

void
rules_put_lines(const struct rules *rules, struct wc_buf *out)
{
    for (enum rule_kind kind = 0; rules && kind < RULE_KINDS; kind++)
        for (size_t i = 0; i < rules->count; i++)
            if (rules->items[i].kind == kind)
                put_line(rule_flag(kind), rules->items[i].text, out);
    if (rules && *rules->key_mark)
        put_line(KEY_WORD, rules->key_mark, out);
}

char *
rules_to_text(const struct rules *rules)
{
    struct wc_buf out = {0};
    struct string_list pins = {0};
    rules_put_lines(rules, &out);
    for (size_t i = 0; i < rules->count; i++)
        pins_list(rules->pins, &rules->items[i], &pins);
    for (size_t i = 0; i < pins.count; i++)
        put_line(PIN_WORD, pins.items[i], &out);
    string_list_free(&pins);
    return wc_buf_text(&out);
}

static enum wc_status
recall_rule(struct rules *rules, enum rule_kind kind, const char *text, struct wc_error *err)
{
    WC_TRY(add_rule(rules->former, kind, text, err));
    rules->former->items[rules->former->count - 1].is_new = false;
    if (!rules->is_given[kind])
        WC_TRY(add_rule(rules, kind, text, err));
    for (struct rule *rule = rules->items; rule < rules->items + rules->count; rule++)
        rule->is_new &= rule->kind != kind || strcmp(rule->text, text) != 0;
    return WC_OK;
}

static enum wc_status
recall_line(struct rules *rules, struct wc_bytes word, const char *value, struct wc_error *err)
{
    for (enum rule_kind kind = 0; kind < RULE_KINDS; kind++)
        if (wc_bytes_equal(word, wc_bytes_of(rule_flag(kind))))
            return recall_rule(rules, kind, value, err);
    if (wc_bytes_equal(word, wc_bytes_of(PIN_WORD)))
        pins_restore(rules->pins, value);
    else if (wc_bytes_equal(word, wc_bytes_of(KEY_WORD)))
        snprintf(rules->former->key_mark, KEY_MARK_SIZE, "%s", value);
    else
        return wc_fail(err, WC_UNSUPPORTED, "a later walcap stored one of them; use that release");
    return WC_OK;
}

static bool
are_equal(const struct rules *a, const struct rules *b)
{
    struct wc_buf lines[2] = {0};
    rules_put_lines(a, &lines[0]);
    rules_put_lines(b, &lines[1]);
    bool equal = wc_bytes_equal(wc_buf_bytes(&lines[0]), wc_buf_bytes(&lines[1]));
    wc_buf_free(&lines[0]);
    wc_buf_free(&lines[1]);
    return equal;
}

/* Pins come last. */
static size_t
length_without_pins(const char *text)
{
    const char *pins = strstr(text, "\n" PIN_WORD "\t");
    return pins ? (size_t)(pins + 1 - text) : strlen(text);
}

static enum wc_status
recall_lines(struct rules *rules, const char *text, struct wc_error *err)
{
    struct wc_buf scratch = {0};
    enum wc_status status = WC_OK;
    for (struct wc_bytes lines = wc_bytes_of(text); lines.len > 0 && status == WC_OK;) {
        struct wf_datum row[2];
        if ((status = copy_text_take_row(&lines, row, ARRAY_LEN(row), &scratch, err)) != WC_OK)
            break;
        char *value = wc_format("%.*s", (int)row[1].bytes.len, (const char *)row[1].bytes.ptr);
        status = recall_line(rules, row[0].bytes, value, err);
        free(value);
    }
    wc_buf_free(&scratch);
    return status == WC_OK ? WC_OK : wc_context(err, "the node's rules");
}

enum wc_status
rules_recall_pins(struct rules *rules, const char *text, struct wc_error *err)
{
    return recall_lines(rules, text + length_without_pins(text), err);
}

enum wc_status
rules_recall(struct rules *rules, const char *text, struct wc_error *err)
{
    rules->is_recalled = true;
    rules->former = wc_alloc(sizeof *rules->former);
    rules->former->pins = rules->pins;
    WC_TRY(recall_lines(rules, text, err));
    WC_TRY(mark_key(rules, err));
    if (are_equal(rules, rules->former))
        rules_forget_former(rules);
    return WC_OK;
}

enum wc_status
rules_succeed(struct rules *rules, const char *text, struct wc_error *err)
{
    struct rules *latest = wc_alloc(sizeof *latest);
    latest->former = wc_alloc(sizeof *latest);
    latest->pins = rules->pins;
    enum wc_status status = recall_lines(latest, text, err);
    for (size_t i = 0; i < latest->count && status == WC_OK; i++) {
        const struct rule *rule = &latest->items[i];
        if (!rules->is_given[rule->kind] && !rules_include(rules, rule))
            status =
                wc_fail(err, WC_FAILED,
                        "the node last ran with --%1$s '%2$.200s', which this destination does "
                        "not remember; give each --%1$s again, or to end them, --%1$s none",
                        rule_flag(rule->kind), rule->text);
    }
    rules_forget_former(latest);
    free_but_pins(latest);
    return status;
}

bool
rules_texts_agree(const char *a, const char *b)
{
    size_t len = length_without_pins(a);
    return len == length_without_pins(b) && strncmp(a, b, len) == 0;
}

bool
rules_include(const struct rules *rules, const struct rule *rule)
{
    for (size_t i = 0; i < rules->count; i++)
        if (rules->items[i].kind == rule->kind && strcmp(rules->items[i].text, rule->text) == 0)
            return true;
    return false;
}

const struct rule *
rules_find_unshared(const struct rules *rules, const struct rules *other)
{
    for (size_t i = 0; i < rules->count; i++)
        if (rules->items[i].kind != RULE_RENAME && !rules_include(other, &rules->items[i]))
            return &rules->items[i];
    return NULL;
}

static enum wc_status
refuse_other_hiding(struct rules *rules, const struct rules *applied, struct wc_error *err)
{
    const struct rule *added = rules_find_unshared(rules, applied);
    const struct rule *rule = added ? added : rules_find_unshared(applied, rules);
    if (rule)
        return wc_fail(err, WC_FAILED,
                       "it was made %s --%s '%.200s', and its rules cannot be changed; leave out "
                       "--exclude-column, --mask and --where, or export again",
                       added ? "without" : "with", rule_flag(rule->kind), rule->text);
    if (*rules->key_mark && strcmp(rules->key_mark, applied->key_mark) != 0)
        return wc_fail(err, WC_FAILED, "it was hashed with another key; give that one, or none");
    memcpy(rules->key_mark, applied->key_mark, KEY_MARK_SIZE);
    return WC_OK;
}

enum wc_status
rules_adopt(struct rules *rules, const char *text, struct wc_error *err)
{
    rules->are_applied = true;
    WC_TRY(rules_recall(rules, text, err));
    const struct rules *applied = rules->former ? rules->former : rules;
    rules->are_applied = rules_hide(applied);
    if (rules->former && rules->are_applied)
        WC_TRY(refuse_other_hiding(rules, applied, err));
    rules_forget_former(rules);
    rules->is_recalled = false;
    for (enum rule_kind kind = 0; kind < RULE_KINDS; kind++) {
        rules->is_adopted[kind] = !rules->is_given[kind] && rules_have(rules, kind);
        rules->is_given[kind] |= rules->is_adopted[kind];
    }
    return WC_OK;
}

void
rules_take_renames(struct rules *rules, const struct rules *from)
{
    struct wc_error never; /* they have been parsed before */
    size_t kept = 0;
    for (size_t i = 0; i < rules->count; i++) {
        if (rules->items[i].kind != RULE_RENAME) {
            memmove(&rules->items[kept++], &rules->items[i], sizeof *rules->items);
            continue;
        }
        free(rules->items[i].text);
        free(rules->items[i].pattern);
    }
    rules->count = kept;
    for (size_t i = 0; i < from->count; i++)
        if (from->items[i].kind == RULE_RENAME)
            add_rule(rules, RULE_RENAME, from->items[i].text, &never);
}

enum wc_status
rules_recall_renames(const char *text, struct rules **out, struct wc_error *err)
{
    const char *flag = rule_flag(RULE_RENAME);
    struct wc_buf lines = {0};
    for (size_t len; *text; text += len) {
        len = strcspn(text, "\n");
        len += text[len] != 0;
        if (has_prefix(text, flag))
            wc_buf_put(&lines, text, len);
    }
    *out = wc_alloc(sizeof **out);
    (*out)->pins = pins_new();
    enum wc_status status = rules_recall(*out, wc_buf_text(&lines), err);
    wc_buf_free(&lines);
    return status;
}
