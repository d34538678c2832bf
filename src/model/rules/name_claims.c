/* Keeps --rename from giving a table a name that is taken. */
#include <stdlib.h>
#include <uthash.h>

#include "model/own_tables.h"
#include "model/rules/rename.h"

struct name_claim {
    char *key;
    char *schema; /* the holder's, on the source */
    char *name;
    UT_hash_handle hh;
};

enum wc_status
rename_check_table(const struct settings *settings, const char *schema, const char *name,
                   struct wc_error *err)
{
    const char *queue = settings->apply.dlq_table_name;
    struct renamed to;
    if (!rules_rename(settings->rules, schema, name, &to))
        return WC_OK;
    enum wc_status status = WC_OK;
    if (!*to.name || (!*to.schema && *schema))
        status =
            wc_fail(err, WC_FAILED,
                    "--rename leaves %s.%s without a name; put a --rename for that table first",
                    schema, name);
    else if (is_own_table(to.name) || (queue && strcmp(queue, to.name) == 0))
        status = wc_fail(err, WC_FAILED,
                         "--rename makes %s of %s.%s, and that is one of walcap's own tables; "
                         "choose another name",
                         to.name, schema, name);
    renamed_release(&to);
    return status;
}

/* A key is the length of the schema, a blank, and then the name as a message shows it. */
static struct name_claim *
find_claim(const struct name_claims *claims, const struct rules *rules, const char *schema,
           const char *name, char **key)
{
    struct renamed to = {0};
    struct name_claim *claim;
    if (rules_rename(rules, schema, name, &to)) {
        schema = to.schema;
        name = to.name;
    }
    *key = wc_format("%zu %s.%s", strlen(schema), schema, name);
    renamed_release(&to);
    HASH_FIND_STR(claims->items, *key, claim);
    return claim;
}

static bool
is_holder(const struct name_claim *claim, const char *schema, const char *name)
{
    return strcmp(claim->schema, schema) == 0 && strcmp(claim->name, name) == 0;
}

enum wc_status
name_claims_add(struct name_claims *claims, const struct settings *settings, const char *schema,
                const char *name, struct wc_error *err)
{
    char *key;
    WC_TRY(rename_check_table(settings, schema, name, err));
    struct name_claim *claim = find_claim(claims, settings->rules, schema, name, &key);
    if (!claim) {
        claim = wc_alloc(sizeof *claim);
        *claim = (struct name_claim){key, wc_strdup(schema), .name = wc_strdup(name)};
        HASH_ADD_KEYPTR(hh, claims->items, key, strlen(key), claim);
        return WC_OK;
    }
    free(key);
    if (is_holder(claim, schema, name))
        return WC_OK;
    return wc_fail(err, WC_FAILED,
                   "%s.%s and %s.%s would be one table,%s; put a --rename for one of them first, "
                   "or leave one out with --exclude-table",
                   claim->schema, claim->name, schema, name, strchr(claim->key, ' '));
}

static void
claim_free(struct name_claim *claim)
{
    free(claim->key);
    free(claim->schema);
    free(claim->name);
    free(claim);
}

void
name_claims_remove(struct name_claims *claims, const struct settings *settings, const char *schema,
                   const char *name)
{
    char *key;
    struct name_claim *claim = find_claim(claims, settings->rules, schema, name, &key);
    free(key);
    if (!claim || !is_holder(claim, schema, name))
        return;
    HASH_DEL(claims->items, claim);
    claim_free(claim);
}

void
name_claims_release(struct name_claims *claims)
{
    struct name_claim *claim = claims->items;
    HASH_CLEAR(hh, claims->items);
    for (struct name_claim *next; claim; claim = next) {
        next = claim->hh.next;
        claim_free(claim);
    }
}
