#include "places.h"

#include <stdlib.h>
#include <strings.h>
#include <uthash.h>

#include "base/text.h"
#include "internal.h"
#include "model/rules/rename.h"
#include "names.h"

struct kept_name {
    char *text;
    UT_hash_handle hh;
};

struct kept_names {
    struct kept_name *items;
};

struct kept_names *
kept_names_new(void)
{
    return wc_alloc(sizeof(struct kept_names));
}

void
kept_names_free(struct kept_names *names)
{
    if (!names)
        return;
    struct kept_name *kept = names->items;
    HASH_CLEAR(hh, names->items);
    for (struct kept_name *next; kept; kept = next) {
        next = kept->hh.next;
        free(kept->text);
        free(kept);
    }
    free(names);
}

/* Takes text. */
static const char *
keep(const struct db *db, char *text)
{
    struct kept_name *kept;
    HASH_FIND_STR(db->kept_names->items, text, kept);
    if (kept) {
        free(text);
        return kept->text;
    }
    kept = wc_alloc(sizeof *kept);
    HASH_ADD_KEYPTR(hh, db->kept_names->items, text, strlen(text), kept);
    return kept->text = text;
}

struct place
db_place_under(const struct db *db, const struct rules *rules, const char *schema, const char *name)
{
    struct place place = {schema, name};
    struct renamed renamed;
    if (rules_rename(rules, schema ? schema : "", name, &renamed))
        place = (struct place){keep(db, renamed.schema), keep(db, renamed.name)};
    if (db->only_schema)
        place.schema = db->only_schema;
    return place;
}

struct place
db_place_for(const struct db *db, const char *schema, const char *name)
{
    return db_place_under(db, db->rules, schema, name);
}

static bool
take_if_origin(const struct db *db, struct place guess, struct place *place)
{
    if (!places_equal(db->dialect, db_place_for(db, guess.schema, guess.name), *place))
        return false;
    *place = guess;
    return true;
}

bool
db_find_origin(const struct db *db, const char *home, struct place *place)
{
    const char *schema = db->only_schema ? NULL : place->schema;
    for (size_t i = 0; db->rules && i < db->rules->count; i++) {
        const struct rule *rule = &db->rules->items[i];
        struct renamed guess;
        if (rule->kind == RULE_RENAME &&
            rename_guess_origin(rule, home, schema, place->name, &guess) &&
            take_if_origin(db, (struct place){keep(db, guess.schema), keep(db, guess.name)}, place))
            return true;
    }
    return take_if_origin(db, (struct place){schema ? schema : home, place->name}, place);
}

const char *
db_only_schema(const struct db *db)
{
    return db->only_schema;
}

void
db_rename_by(struct db *db, const struct rules *rules)
{
    db->rules = rules;
}

enum wc_status
db_describe_for(struct db *db, const char *schema, const char *name, struct table_def **out,
                struct wc_error *err)
{
    struct place place = db_place_for(db, schema, name);
    return db_describe(db, place.schema, place.name, out, err);
}

bool
places_equal(const struct dialect *dialect, struct place a, struct place b)
{
    return (dialect->ignores_table_case ? strcasecmp : strcmp)(a.name, b.name) == 0 &&
           (!dialect->has_schemas || strcmp(a.schema, b.schema) == 0);
}

static bool
is_too_long(const struct dialect *dialect, const char *name)
{
    size_t characters = 0;
    for (const char *at = name; *at; at++)
        characters += (*at & 0xC0) != 0x80;
    return (dialect->name_bytes > 0 && strlen(name) > dialect->name_bytes) ||
           (dialect->name_characters > 0 && characters > dialect->name_characters);
}

/* A name that is too long on the source already is shortened, as it is without --rename. */
static enum wc_status
check_name(const struct dialect *dialect, const struct settings *settings, const char *schema,
           const char *name, struct wc_error *err)
{
    struct renamed to;
    WC_TRY(rename_check_table(settings, schema, name, err));
    if (!rules_rename(settings->rules, schema, name, &to))
        return WC_OK;
    bool keeps_schema = !dialect->has_schemas || settings->target_schema;
    const char *culprit = is_too_long(dialect, to.name) && !is_too_long(dialect, name) ? to.name
                          : !keeps_schema && is_too_long(dialect, to.schema)           ? to.schema
                                                                                       : NULL;
    enum wc_status status = WC_OK;
    if (culprit)
        status = wc_fail(err, WC_FAILED,
                         "--rename gives %s.%s the name %s, which is too long for %s; put a "
                         "--rename for that table first, to a name of at most %zu %s",
                         schema, name, culprit, dialect->name,
                         dialect->name_bytes + dialect->name_characters,
                         dialect->name_bytes ? "bytes" : "characters");
    renamed_release(&to);
    return status;
}

enum wc_status
place_check(const struct dialect *dialect, const struct settings *settings,
            const struct table_def *table, struct wc_error *err)
{
    for (size_t i = 0; i < table->ancestor_count; i++)
        WC_TRY(check_name(dialect, settings, table->ancestors[i].schema, table->ancestors[i].name,
                          err));
    return check_name(dialect, settings, table->schema, table->name, err);
}

char *
part_name_for(const char *part, const char *table, const char *new_table)
{
    static const struct dialect strictest = {.name_bytes = 63};
    if (strcmp(table, new_table) == 0)
        return wc_strdup(part);
    char *whole = has_prefix(part, table) && part[strlen(table)] == '_'
                      ? wc_format("%s%s", new_table, part + strlen(table))
                      : wc_format("%s_%s", part, new_table);
    char *name = name_shortened(&strictest, whole);
    free(whole);
    return name;
}
