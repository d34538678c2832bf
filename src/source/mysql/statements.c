/* What the binlog's statements mean for the captured tables. */
#include <stdlib.h>
#include <strings.h>

#include "base/files.h"
#include "base/log.h"
#include "reader.h"

enum { MOST_QUOTED = 700 };

enum wc_status
fail_in_table(const char *database, const char *name, struct wc_error *err)
{
    if (err->status == WC_RETRY)
        return WC_RETRY;
    struct wc_buf pattern = {0};
    shell_word_put(&pattern, name);
    wc_context(err, "table %s.%s", database, name);
    wc_remedy(err, "to go on without the table, give --exclude-table %s", wc_buf_text(&pattern));
    wc_buf_free(&pattern);
    return err->status;
}

enum wc_status
statements_open(struct reader *reader, const struct event *event, struct statement *out,
                struct wc_error *err)
{
    struct upstream *upstream = &reader->upstream;
    struct query query;
    WC_TRY(binlog_read_query(event, &reader->inflated, &query, err));
    struct wc_buf *text = &reader->statement_text;
    struct charset *charset = charsets_find(&upstream->charsets, query.collation);
    text->len = reader->statement_database.len = 0;
    enum wc_status status = charset ? charset_convert(charset, query.text, text, err) : WC_MISSING;
    if (status == WC_RETRY)
        return status;
    /* A binary string in it is no text, but the rest still tells what it did. */
    if (status != WC_OK) {
        text->len = 0;
        wc_buf_put(text, query.text.ptr, query.text.len);
    }
    wc_buf_put(&reader->statement_database, query.database.ptr, query.database.len);
    *out = (struct statement){
        .lexer = lexer_start(wc_buf_bytes(text), query.sql_mode),
        .database = wc_buf_text(&reader->statement_database),
        .vendor = upstream->vendor,
        .folds_names = strcmp(upstream_variable(upstream, "lower_case_table_names"), "1") == 0,
        .fills_timestamps =
            strcmp(upstream_variable(upstream, "explicit_defaults_for_timestamp"), "OFF") == 0,
        .time = query.time,
    };
    return WC_OK;
}

enum wc_status
statements_quote(struct reader *reader, struct wc_error *err)
{
    struct wc_buf *text = &reader->statement_text;
    return wc_context(err, "the statement \"%.*s%s\"", MOST_QUOTED, wc_buf_text(text),
                      text->len > MOST_QUOTED ? "..." : "");
}

static bool
is_captured(const struct reader *reader, const struct table_def *table)
{
    return table && upstream_captures(&reader->upstream, table->schema, table->name);
}

static enum wc_status
fail_as_statement(struct reader *reader, const char *what, const char *name, struct wc_error *err)
{
    wc_fail(err, WC_UNSUPPORTED,
            "it %s%s, and was logged without its rows; keep binlog_format at ROW in every session, "
            "and " COPY_REMEDY,
            what, name);
    return statements_quote(reader, err);
}

/* A write to another table reaches the captured ones through a view, a trigger or a function. */
static enum wc_status
check_indirect_writes(struct reader *reader, uint64_t sql_mode, struct wc_error *err)
{
    struct string_list names = {0};
    enum wc_status status = upstream_list(
        reader->upstream.db,
        "SELECT table_name FROM information_schema.views WHERE table_schema NOT IN ('sys', "
        "'mysql') UNION ALL SELECT event_object_table FROM information_schema.triggers UNION ALL "
        "SELECT routine_name FROM information_schema.routines WHERE routine_type = 'FUNCTION' AND "
        "routine_schema <> 'sys'",
        NULL, 1, &names, err);
    struct lexer lexer = lexer_start(wc_buf_bytes(&reader->statement_text), sql_mode);
    while (status == WC_OK && lexer.kind != TOKEN_END) {
        bool is_name = lexer.kind == TOKEN_WORD || lexer.kind == TOKEN_QUOTED_NAME;
        char *word = lexer_take_text(&lexer);
        for (size_t i = 0; is_name && i < names.count && status == WC_OK; i++)
            if (strcasecmp(names.items[i], word) == 0)
                status = fail_as_statement(
                    reader, "may write captured tables through the view, trigger or function of ",
                    word, err);
        free(word);
    }
    string_list_free(&names);
    if (status == WC_OK && !reader->warned_of_statements)
        log_warning("passing over statements that were logged without their rows, such as "
                    "\"%.*s\": they name no captured table, but a trigger or function that is "
                    "dropped by now or hidden from this user could have written one",
                    MOST_QUOTED, wc_buf_text(&reader->statement_text));
    reader->warned_of_statements = true;
    return status;
}

static enum wc_status
cannot_follow(struct reader *reader, const char *what, struct wc_error *err)
{
    const struct settings *settings = reader->upstream.settings;
    if (settings->target && strcmp(settings->apply.on_ddl, "ignore") == 0) {
        log_warning("--on-ddl ignore passes over the statement \"%.*s\", which %s", MOST_QUOTED,
                    wc_buf_text(&reader->statement_text), what);
        return WC_OK;
    }
    wc_fail(err, WC_UNSUPPORTED,
            "it %s; " COPY_REMEDY ", or do the same to the destination by hand", what);
    return statements_quote(reader, err);
}

static enum wc_status
judge_effect(struct reader *reader, const struct effect *effect, struct wc_error *err)
{
    const struct table_def *table = effect->before;
    if (effect->kind == EFFECT_ROUTINE)
        return fail_as_statement(reader, "may write captured tables through a function", "", err);
    if (effect->kind == EFFECT_DROP_DATABASE &&
        strcmp(table->schema, reader->upstream.database) == 0)
        return cannot_follow(reader, "drops the captured database", err);
    if (!is_captured(reader, table)) {
        bool cascades = false;
        if (effect->kind == EFFECT_WRITE)
            WC_TRY(cascades_need(reader, table->schema, table->name, &cascades, err));
        return cascades ? fail_as_statement(reader, "may cascade to captured tables from ",
                                            table->name, err)
                        : WC_OK;
    }

    enum wc_status status = WC_OK;
    if (effect->kind == EFFECT_WRITE)
        status = fail_as_statement(reader, "writes the table", "", err);
    else if (effect->kind == EFFECT_UNSEEN_ROWS)
        status = cannot_follow(reader, "adds or removes rows without logging them", err);
    else if (effect->kind == EFFECT_UNFOLLOWED && reader->upstream.settings->target)
        status = cannot_follow(reader, "changes the table in a way that is not followed", err);
    return status == WC_OK ? WC_OK : fail_in_table(table->schema, table->name, err);
}

static bool
is_delivered(const struct reader *reader, const struct effect *effect)
{
    return (effect->kind == EFFECT_SCHEMA || effect->kind == EFFECT_TRUNCATE ||
            effect->kind == EFFECT_CREATE) &&
           (is_captured(reader, effect->before) || is_captured(reader, effect->after));
}

enum wc_status
statements_judge(struct reader *reader, const struct statement *statement, bool *is_ddl,
                 struct wc_error *err)
{
    bool writes = false;
    for (size_t i = 0; i < statement->effect_count; i++) {
        const struct effect *effect = &statement->effects[i];
        if (is_captured(reader, effect->before))
            mapped_tables_forget(&reader->tables, effect->before->name);
        WC_TRY(judge_effect(reader, effect, err));
        writes |= effect->kind == EFFECT_WRITE;
        *is_ddl |= is_delivered(reader, effect);
    }
    return writes ? check_indirect_writes(reader, statement->lexer.sql_mode, err) : WC_OK;
}

static struct table *
table_of(struct reader *reader, const struct table_def *def)
{
    if (!def)
        return NULL;
    struct table *table = feed_table(reader->feed, def);
    table->captured = is_captured(reader, def);
    return table;
}

/* Returns false for an effect on a table that no destination has heard of. */
static bool
follow_pending_create(struct reader *reader, const struct effect *effect, bool may_exist)
{
    if (!effect->before && may_exist) {
        enum creation earlier = pending_create_take(&reader->pending_create, effect->after->name);
        pending_create_add(&reader->pending_create, effect->after->name, earlier);
        return earlier == CREATION_NONE;
    }
    if (!is_captured(reader, effect->before))
        return true;
    enum creation pending = pending_create_take(&reader->pending_create, effect->before->name);
    if (effect->kind == EFFECT_CREATE && pending == CREATION_NONE)
        pending = may_exist ? CREATION_POSSIBLE : CREATION_CERTAIN;
    const struct table_def *now = effect->kind == EFFECT_SCHEMA ? effect->after : effect->before;
    if (is_captured(reader, now))
        pending_create_add(&reader->pending_create, now->name, pending);
    return effect->kind != EFFECT_CREATE && pending != CREATION_CERTAIN;
}

static enum wc_status
deliver_effect(struct reader *reader, const struct effect *effect, bool may_exist,
               struct wc_error *err)
{
    if (!follow_pending_create(reader, effect, may_exist))
        return WC_OK;
    struct table *tables[] = {table_of(reader, effect->before), table_of(reader, effect->after)};
    const struct shape *shapes[] = {tables[0] ? &tables[0]->shape : NULL,
                                    tables[1] ? &tables[1]->shape : NULL};
    struct change change = {.op = CHANGE_TRUNCATE, .shapes = shapes, .shape_count = 1};
    if (effect->kind == EFFECT_SCHEMA) {
        change.op = CHANGE_SCHEMA;
        change.flags = (effect->before ? CHANGE_PARTIAL : 0) |
                       (may_exist || effect->conditional ? CHANGE_LOOSE : 0);
        change.shape_count = 2;
    }
    enum wc_status status = feed_change(reader->feed, &change, err);
    for (size_t i = 0; i < ARRAY_LEN(tables); i++)
        if (tables[i])
            table_release(tables[i]);
    return status;
}

enum wc_status
statements_deliver(struct reader *reader, const struct event *event, struct wc_error *err)
{
    struct statement statement;
    WC_TRY(statements_open(reader, event, &statement, err));
    statement_read(&statement);
    enum wc_status status = WC_OK;
    for (size_t i = 0; i < statement.effect_count && status == WC_OK; i++)
        if (is_delivered(reader, &statement.effects[i]))
            status = deliver_effect(reader, &statement.effects[i], statement.may_exist, err);
    statement_free(&statement);
    return status;
}
