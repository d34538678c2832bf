/* What the binlog's statements mean for the captured tables. */
#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

#include "base/files.h"
#include "base/log.h"
#include "model/rules/rules.h"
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

/* How much of the last statement a message may show. Hidden values can follow its first words. */
static int
quoted_len(struct reader *reader)
{
    const char *text = wc_buf_text(&reader->statement_text);
    size_t len = WC_MIN(reader->statement_text.len, (size_t)MOST_QUOTED), plain = 0;
    if (!rules_hide(reader->upstream.settings->rules))
        return (int)len;
    for (bool in_name = false; plain < len; plain++) {
        unsigned char c = (unsigned char)text[plain];
        in_name = isalpha(c) || c == '_' || (in_name && isdigit(c));
        if (!in_name && !strchr(" `.", c))
            break;
    }
    return (int)plain;
}

static const char *
ellipsis(struct reader *reader)
{
    return (size_t)quoted_len(reader) < reader->statement_text.len ? "..." : "";
}

enum wc_status
statements_quote(struct reader *reader, struct wc_error *err)
{
    return wc_context(err, "the statement \"%.*s%s\"", quoted_len(reader),
                      wc_buf_text(&reader->statement_text), ellipsis(reader));
}

char *
statements_describe(struct reader *reader, const char *what)
{
    return wc_format("the statement \"%.*s%s\" %s", quoted_len(reader),
                     wc_buf_text(&reader->statement_text), ellipsis(reader), what);
}

/* name is empty for any table. */
static void
note_write(struct reader *reader, const char *name)
{
    char *why = statements_describe(
        reader, name[0] ? "was logged without its rows; binlog_format=ROW would spare it that"
                        : "was logged without its rows, and may write it through a view, trigger "
                          "or function; binlog_format=ROW would spare it that");
    groups_note_unseen(reader, name, why);
    free(why);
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
        for (size_t i = 0; is_name && i < names.count; i++)
            if (strcasecmp(names.items[i], word) == 0)
                note_write(reader, "");
        free(word);
    }
    string_list_free(&names);
    if (status != WC_OK || reader->warned_of_statements || reader->group.unseen.count > 0)
        return status;
    log_warning("passing over statements that were logged without their rows, such as "
                "\"%.*s\": they name no captured table, but a trigger or function that is "
                "dropped by now or hidden from this user could have written one",
                quoted_len(reader), wc_buf_text(&reader->statement_text));
    reader->warned_of_statements = true;
    return WC_OK;
}

enum wc_status
statements_follow(struct reader *reader, struct statement *statement, struct wc_error *err)
{
    bool writes = false, cascades;
    enum wc_status status = WC_OK;
    statement_read(statement);
    for (size_t i = 0; i < statement->effect_count && status == WC_OK; i++) {
        const struct effect *effect = &statement->effects[i];
        writes |= effect->kind == EFFECT_WRITE;
        if (effect->kind == EFFECT_ROUTINE)
            note_write(reader, "");
        else if (effect->kind == EFFECT_WRITE && effect->table->name[0] &&
                 strcmp(effect->table->schema, reader->upstream.database) == 0)
            note_write(reader, effect->table->name);
        else if (effect->kind == EFFECT_WRITE)
            status =
                cascades_need(reader, effect->table->schema, effect->table->name, &cascades, err);
    }
    if (status == WC_OK)
        status = ddl_follow(reader, statement, err);
    statement_free(statement);
    return status == WC_OK && writes ? check_indirect_writes(reader, statement->lexer.sql_mode, err)
                                     : status;
}
