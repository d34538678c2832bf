/* Which tables have their pages followed, and from where the WAL must be kept for that. */
#include "engine/destination.h"
#include "internal.h"
#include "model/rules/rules.h"
#include "walfmt/level.h"

enum { LEAST_MEMORY = 64 << 10 };

static bool
has_target(const struct settings *settings)
{
    const struct destination *destination = settings->destination;
    return destination && (destination->is_database || destination->takes_messages);
}

static bool
has_filters(const struct settings *settings)
{
    return rules_have(settings->rules, RULE_WHERE);
}

/* A message's key chooses its partition, so it must be the one that the copy and inserts have. */
enum stand_in_key
decoder_stand_in_key(const struct settings *settings)
{
    if (has_target(settings) && settings->destination->is_database)
        return STAND_IN_INDEX;
    return settings->whole_rows || has_target(settings) ? STAND_IN_ROW : STAND_IN_NONE;
}

void
following_start(struct decoder *decoder)
{
    const struct decoder_config *config = &decoder->config;
    decoder->following.restart = config->restart;
    decoder->following.pages = table_pages_new(&(struct table_pages_config){
        config->catalog, decoder->shapes,
        (size_t)WC_MAX(config->settings->memory_limit / 4 * 3, LEAST_MEMORY), config->spill_dir});
}

void
following_release(struct following *following)
{
    table_pages_free(following->pages);
    wc_buf_free(&following->redos);
}

static enum page_scope
scope_at(const struct decoder *decoder, uint64_t lsn)
{
    const struct decoder_config *config = &decoder->config;
    if (config->settings->whole_rows || lsn < catalog_logical_since(config->catalog))
        return PAGES_OF_ALL;
    return has_target(config->settings) || has_filters(config->settings) ? PAGES_OF_SOME
                                                                         : PAGES_OF_NONE;
}

void
following_choose_scope(struct decoder *decoder, uint64_t lsn)
{
    struct following *following = &decoder->following;
    uint64_t logical_since = catalog_logical_since(decoder->config.catalog);
    following->scope = decoder->config.pipeline ? scope_at(decoder, lsn) : PAGES_OF_NONE;
    following->scope_until = lsn < logical_since ? logical_since : UINT64_MAX;
    table_pages_set_scope(following->pages, following->scope);
}

void
following_note_level(struct decoder *decoder, const struct wf_record *record)
{
    struct catalog *catalog = decoder->config.catalog;
    bool was_lower = catalog_logical_since(catalog) == UINT64_MAX;
    if (wf_record_level(record) != (was_lower ? WF_LEVEL_LOGICAL : WF_LEVEL_LOWER))
        return;
    catalog_set_logical_since(catalog, was_lower ? record->lsn : UINT64_MAX);
    decoder->following.scope_until = 0;
}

/* Takes the latest redo position that is not past lsn as the restart position. */
static void
pass_redos(struct following *following, uint64_t lsn)
{
    struct wc_buf *redos = &following->redos;
    size_t passed = 0;
    for (; passed < redos->len && wc_load_u64(redos->ptr + passed) <= lsn; passed += sizeof lsn)
        following->restart = WC_MAX(following->restart, wc_load_u64(redos->ptr + passed));
    if (passed > 0)
        memmove(redos->ptr, redos->ptr + passed, redos->len -= passed);
}

void
following_note_checkpoint(struct decoder *decoder, uint64_t redo)
{
    field_put_u64(&decoder->following.redos, redo);
    table_pages_trim(decoder->following.pages, redo);
    decoder->findings.pages_are_gone = false;
}

struct keyless_search {
    const struct decoder *decoder;
    bool found;
};

static void
look_for_keyless(void *context, const struct row *relation)
{
    struct keyless_search *search = context;
    struct shapes *shapes = search->decoder->shapes;
    if (search->found || !relation_holds_rows(relation) || relation->n[ROW_OID] < FIRST_USER_OID ||
        relation->n[CLASS_PERSISTENCE] != 'p' ||
        !relation_lacks_identity(search->decoder->config.catalog, relation))
        return;
    search->found = !shapes || shapes_get(shapes, relation)->captured;
}

static bool
has_keyless_table(struct decoder *decoder)
{
    struct following *following = &decoder->following;
    uint64_t generation = catalog_generation(decoder->config.catalog) + 1;
    if (following->searched_at != generation) {
        struct keyless_search search = {decoder, false};
        catalog_each_relation(decoder->config.catalog, look_for_keyless, &search);
        following->has_keyless = search.found;
        following->searched_at = generation;
    }
    return following->has_keyless;
}

uint64_t
decoder_oldest(const struct decoder *decoder, uint64_t position)
{
    uint64_t oldest = transactions_oldest(decoder->transactions);
    return oldest ? oldest : position;
}

/* It never goes back to a redo position that it has passed, as that WAL may be gone. */
uint64_t
decoder_restart(struct decoder *decoder, uint64_t position)
{
    struct following *following = &decoder->following;
    uint64_t oldest = decoder_oldest(decoder, position);
    enum page_scope scope = scope_at(decoder, oldest);
    pass_redos(following, oldest);

    /* Any filter may come to need pages, as when its table gets another key. */
    if (scope == PAGES_OF_NONE ||
        (scope == PAGES_OF_SOME && !has_filters(decoder->config.settings) &&
         !has_keyless_table(decoder)))
        following->restart = oldest;
    return WC_MIN(following->restart, oldest);
}

void
decoder_forget_pages(struct decoder *decoder)
{
    table_pages_trim(decoder->following.pages, UINT64_MAX);
}

enum wc_status
decoder_feed_pages(struct decoder *decoder, const struct wf_record *record, struct wc_error *err)
{
    struct page_rows rows;
    struct wf_heap heap;
    bool is_heap = record->rmgr == WF_RM_HEAP || record->rmgr == WF_RM_HEAP2;
    if (is_heap)
        WC_TRY(wf_heap_parse(record, &heap, err));
    else if (record->rmgr != WF_RM_XLOG)
        return WC_OK;
    return table_pages_feed(decoder->following.pages, record, is_heap ? &heap : NULL, &rows, err);
}
