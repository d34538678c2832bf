#include "survey.h"

#include <stdlib.h>

#include "base/files.h"
#include "base/log.h"
#include "changes/decoder.h"
#include "commands.h"
#include "engine/destination.h"
#include "engine/option_patterns.h"
#include "engine/patterns.h"
#include "postgres/shapes/shapes.h"
#include "sql/dialect.h"

enum { WARNINGS_OF_A_KIND = 8 };

struct survey {
    const struct catalog *catalog;
    const struct settings *settings;
    struct shapes *shapes;
    finding_fn report;
    void *context;
};

/* Frees both texts. */
static void
found(const struct survey *survey, enum finding_kind kind, char *problem, char *remedy)
{
    survey->report(survey->context, kind, problem, remedy);
    free(problem);
    free(remedy);
}

static void
check_types(const struct survey *survey, const struct shape *shape)
{
    for (size_t i = 0; i < shape->def.column_count; i++) {
        const struct wf_type *type = type_without_decoder(shape->columns[i].type);
        if (!type || (shape->ruling && shape->ruling->columns[i].hiding > MASKED_BY_HASH))
            continue;
        bool hex = shapes_printer(survey->catalog, survey->settings).unknown_as_hex;
        struct wc_buf remedy = {0};
        wc_buf_puts(&remedy, hex ? "to leave the table out, add --exclude-table "
                                 : "add --unknown-types=hex, or --exclude-table ");
        shell_word_put(&remedy, shape->pattern);
        found(survey, FINDING_NO_DECODER,
              wc_format("column %s of %s holds type %s, which has no decoder, so %s",
                        shape->columns[i].quoted_name, shape->log_name, type->name,
                        hex ? "its values are printed as hex" : "its first value stops the run"),
              wc_buf_text(&remedy));
    }
}

static void
check_table(void *context, const struct row *relation)
{
    const struct survey *survey = context;
    if (!relation_holds_rows(relation) || relation->n[ROW_OID] < FIRST_USER_OID)
        return;
    const struct table *table = shapes_get(survey->shapes, relation);
    const char *name = table->shape.log_name;
    if (!table->captured)
        return;
    const struct settings *settings = survey->settings;
    bool is_levelled = settings->destination && settings->destination->is_database;
    if (relation->n[CLASS_PERSISTENCE] == 'u') {
        found(survey, FINDING_UNLOGGED,
              wc_format("%s is unlogged, so its changes are not in the WAL%s", name,
                        is_levelled ? " and arrive only with position --wait or --until now" : ""),
              wc_format("to capture it, run: ALTER TABLE %s SET LOGGED", name));
        return;
    }
    if (relation_is_not_heap(relation))
        found(survey, FINDING_UNLOGGED, wc_format("%s " NOT_HEAP_WARNING, name),
              wc_strdup("check that its changes come out, or store it as heap"));
    bool keyless = table->shape.def.key_count == 0 && !table->lacks_identity &&
                   table->shape.def.identity != IDENTITY_FULL;
    if (relation->n[CLASS_KIND] == 'r' && keyless)
        found(survey, FINDING_NO_KEY, wc_format("updates and deletes of %s carry no key", name),
              wc_format("add --whole-rows, give it a primary key that is not deferrable, or run: "
                        "ALTER TABLE %s REPLICA IDENTITY FULL",
                        name));
    /* Only a view with an index can be refreshed that way. */
    bool stays_view = is_levelled && dialect_for_uri(settings->target)->keeps_source_types &&
                      strcmp(settings->copy.schema, "all") == 0;
    if (relation->n[CLASS_KIND] == 'm' && keyless && !stays_view &&
        catalog_parts(survey->catalog, PG_INDEX, relation->n[ROW_OID]).count > 0)
        found(survey, FINDING_NO_KEY,
              wc_format("the deletes of a concurrent refresh of %s carry no key", name),
              wc_format("run: ALTER TABLE %s REPLICA IDENTITY FULL", name));
    check_types(survey, &table->shape);
}

static void
report_pattern(void *survey, const char *problem, bool is_mistake)
{
    (void)is_mistake;
    found(survey, FINDING_NO_MATCH, wc_strdup(problem), wc_strdup(UNMATCHED_REMEDY));
}

static void
check_patterns(struct survey *survey, const struct encoding *encoding)
{
    struct table_names names = {0};
    if (!selection_takes_all(survey->settings))
        table_names_add_catalog(&names, survey->catalog, encoding);
    selection_find_unmatched(survey->settings, &names, NULL, report_pattern, survey);
    table_names_free(&names);
}

static void
check_option_patterns(struct survey *survey, const struct encoding *encoding)
{
    struct string_list problems = {0};
    option_patterns_find_unmatched(survey->settings, survey->catalog, encoding, &problems);
    for (size_t i = 0; i < problems.count; i++)
        found(survey, FINDING_NO_MATCH, wc_strdup(problems.items[i]),
              wc_strdup(UNMATCHED_COLUMN_REMEDY));
    string_list_free(&problems);
}

/* Frees catalog. */
static enum wc_status
survey_catalog(struct catalog *catalog, const struct settings *settings, finding_fn report,
               void *context, struct wc_error *err)
{
    struct shapes_config config = {
        .catalog = catalog, .settings = settings, .stand_in = decoder_stand_in_key(settings)};
    enum wc_status status =
        encoding_find(catalog_facts(catalog)->encoding, settings->encoding, &config.encoding, err);
    if (status == WC_OK) {
        struct survey survey = {catalog, settings, shapes_new(&config), report, context};
        check_patterns(&survey, config.encoding);
        check_option_patterns(&survey, config.encoding);
        catalog_each_relation(catalog, check_table, &survey);
        shapes_free(survey.shapes);
    }
    catalog_free(catalog);
    return status;
}

enum wc_status
survey_source(struct pg *source, const struct server *server, const struct settings *settings,
              finding_fn report, void *context, struct wc_error *err)
{
    struct catalog *catalog;
    struct wc_error later;
    WC_TRY(pg_query(source, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", NULL, NULL, err));
    enum wc_status status = catalog_snapshot(source, server, CATALOG_OUTLINE, &catalog, err);
    if (status == WC_OK)
        status = survey_catalog(catalog, settings, report, context, err);
    if (status != WC_RETRY)
        WC_TRY(pg_query(source, "ROLLBACK", NULL, NULL, status == WC_OK ? err : &later));
    return status;
}

static void
warn(void *context, enum finding_kind kind, const char *problem, const char *remedy)
{
    size_t *counts = context;
    if (++counts[kind] <= WARNINGS_OF_A_KIND)
        log_warning("%s; %s", problem, remedy);
}

static void
warn_of_the_rest(const size_t counts[FINDING_KINDS])
{
    size_t rest = 0;
    for (size_t kind = 0; kind < FINDING_KINDS; kind++)
        rest += counts[kind] - WC_MIN(counts[kind], (size_t)WARNINGS_OF_A_KIND);
    if (rest > 0)
        log_warning("%zu more such warnings are left out; walcap preflight lists them all", rest);
}

enum wc_status
survey_link(struct link *link, struct wc_error *err)
{
    size_t counts[FINDING_KINDS] = {0};
    WC_TRY(survey_source(&link->source, &link->server, link->settings, warn, counts, err));
    warn_of_the_rest(counts);
    return WC_OK;
}

enum wc_status
survey_saved(const struct saved *saved, const struct settings *settings, struct wc_error *err)
{
    size_t counts[FINDING_KINDS] = {0};
    struct catalog *catalog;
    WC_TRY(catalog_load(wc_buf_bytes(&saved->catalog), &catalog, err));
    WC_TRY(survey_catalog(catalog, settings, warn, counts, err));
    warn_of_the_rest(counts);
    return WC_OK;
}
