#include "plan.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/files.h"
#include "model/selection.h"
#include "sql/names.h"

static void
free_all(struct wc_buf *pointers)
{
    for (size_t at = 0; at < pointers->len; at += sizeof(void *))
        free(*(void **)(pointers->ptr + at));
    wc_buf_free(pointers);
}

void
plan_release(struct plan *plan)
{
    free_all(&plan->allocations);
    free_all(&plan->lists);
    for (size_t at = 0; at < plan->defs.len; at += sizeof(void *))
        table_def_free(*(struct table_def **)(plan->defs.ptr + at));
    wc_buf_free(&plan->defs);
    string_list_free(&plan->statements);
    string_list_free(&plan->emptying);
    string_list_free(&plan->tidying);
    string_list_free(&plan->notes);
    pg_close(&plan->source_pg);
}

void *
plan_keep(struct plan *plan, void *memory)
{
    wc_buf_put(&plan->allocations, &memory, sizeof memory);
    return memory;
}

WC_PRINTF(2, 0)
static const char *
format_text(struct plan *plan, const char *format, va_list args)
{
    char *text;
    if (vasprintf(&text, format, args) < 0)
        abort();
    return plan_keep(plan, text);
}

const char *
plan_text(struct plan *plan, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    const char *text = format_text(plan, format, args);
    va_end(args);
    return text;
}

void
plan_add_to(struct plan *plan, struct string_list *list, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    const char *text = format_text(plan, format, args);
    va_end(args);
    if (!string_list_has(list, text))
        string_list_add(list, text);
}

void
plan_refuse(struct plan *plan, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    const char *text = format_text(plan, format, args);
    va_end(args);
    if (plan->status == WC_OK)
        plan->status = wc_fail(plan->err, WC_FAILED, "%s", text);
}

void
plan_demand_copy(struct plan *plan, const struct table_def *table, const char *why)
{
    struct wc_buf word = {0};
    pattern_put_word(&word, table);
    const char *pattern = plan_keep(plan, wc_buf_text(&word));
    const struct settings *settings = plan->db ? plan->settings : NULL;
    /* A topic keeps the change, so a new copy alone would end at the same stop. */
    if (settings && settings->kafka.topics.count > 0)
        plan_refuse(plan,
                    "%s; stop the walcap run that writes the topics, run this command once with "
                    "--until now --exclude-table %s, drop the table on the target if it is there, "
                    "and start that run with --recopy %s",
                    why, pattern, pattern);
    else if (settings && !settings->source_traits.can_recopy && !settings->source_traits.is_watched)
        plan_refuse(
            plan,
            "%s; copy the data anew with walcap fetch --table-handling drop-on-target-and-recreate",
            why);
    else if (plan->db)
        plan_refuse(plan, "%s; start again with --recopy %s", why, pattern);
    else
        plan_refuse(plan, "%s; start walcap run again with --recopy %s, or leave the table out",
                    why, pattern);
}

const char *
plan_name(struct plan *plan, const char *name)
{
    return plan_table(plan, NULL, name);
}

const char *
plan_string(struct plan *plan, const char *text)
{
    struct wc_buf out = {0};
    dialect_put_string(plan->dialect, wc_bytes_of(text), &out);
    return plan_keep(plan, wc_buf_text(&out));
}

const char *
plan_table(struct plan *plan, const char *schema, const char *name)
{
    struct wc_buf out = {0};
    dialect_put_table(plan->dialect, schema, name, &out);
    return plan_keep(plan, wc_buf_text(&out));
}

struct place
plan_place_for(const struct plan *plan, const char *schema, const char *name)
{
    return plan->db ? db_place_for(plan->db, schema, name) : (struct place){schema, name};
}

const char *
plan_name_for(struct plan *plan, const struct table_def *table)
{
    struct place place = plan_place_for(plan, table->schema, table->name);
    return plan->db ? plan_keep(plan, db_table_for(plan->db, place.schema, place.name))
                    : place.name;
}

const char *
plan_table_for(struct plan *plan, const struct table_def *table)
{
    return plan_table(plan, plan_place_for(plan, table->schema, table->name).schema,
                      plan_name_for(plan, table));
}

const struct table_def *
plan_with_target_names(struct plan *plan, const struct table_def *table,
                       const struct table_def *target)
{
    struct table_def *named = plan_keep(plan, wc_alloc(sizeof *named));
    *named = *table;
    named->columns = plan_keep(plan, wc_alloc((table->column_count + 1) * sizeof *named->columns));
    for (size_t i = 0; i < table->column_count; i++) {
        const struct column_def *column = &table->columns[i];
        int at = target ? column_for(plan->dialect, table, column, target) : -1;
        /* Such a column is known only by its name in a MySQL statement. */
        if (at < 0 && target && same(column->type, "unknown"))
            at = column_spelled(plan->dialect, target, column->name);
        named->columns[i] = *column;
        named->columns[i].name =
            at >= 0 ? target->columns[at].name
                    : plan_keep(plan, column_name_for(plan->dialect, plan->db, column));
    }
    return named;
}

const char *
plan_log_name(struct plan *plan, const struct table_def *table)
{
    struct wc_buf out = {0};
    put_identifier(table->schema, &out);
    wc_buf_putc(&out, '.');
    put_identifier(table->name, &out);
    return plan_keep(plan, wc_buf_text(&out));
}

const char *
plan_join(struct plan *plan, const char *list, const char *item)
{
    char **lists = (char **)plan->lists.ptr;
    size_t len = list ? strlen(list) : 0;
    for (size_t i = plan->lists.len / sizeof *lists; list && i-- > 0;) {
        if (lists[i] != list)
            continue;
        lists[i] = wc_realloc(lists[i], len + sizeof ", " + strlen(item));
        stpcpy(stpcpy(lists[i] + len, ", "), item);
        return lists[i];
    }
    char *started = list ? wc_format("%s, %s", list, item) : wc_strdup(item);
    wc_buf_put(&plan->lists, &started, sizeof started);
    return started;
}

const char *
plan_names(struct plan *plan, const struct table_def *table, const uint16_t *indexes, size_t count)
{
    const char *names = NULL;
    for (size_t i = 0; i < count; i++)
        names = plan_join(plan, names, plan_name(plan, table->columns[indexes[i]].name));
    return names ? names : "";
}

struct gathering {
    struct plan *plan;
    size_t width;
    struct wc_buf rows;
};

static void
gather_field(struct gathering *gathering, const char *text)
{
    const char *kept = *text ? plan_keep(gathering->plan, wc_strdup(text)) : "";
    wc_buf_put(&gathering->rows, &kept, sizeof kept);
}

static enum wc_status
gather_row(void *context, const struct wf_datum *row, struct wc_error *err)
{
    (void)err;
    struct gathering *gathering = context;
    for (size_t i = 0; i < ANSWER_WIDTH; i++)
        gather_field(gathering, i < gathering->width && row[i].form != WF_NULL
                                    ? (const char *)row[i].bytes.ptr
                                    : "");
    return WC_OK;
}

static struct answer
gathered(struct gathering *gathering)
{
    struct answer answer = {.rows = plan_keep(gathering->plan, gathering->rows.ptr)};
    if (gathering->plan->status == WC_OK)
        answer.count = gathering->rows.len / sizeof *answer.rows;
    return answer;
}

struct answer
ask_target(struct plan *plan, size_t width, const char *sql, const char *const *params)
{
    struct gathering gathering = {.plan = plan, .width = width};
    if (plan->db && plan->status == WC_OK)
        plan->status = db_query(plan->db, sql, params, gather_row, &gathering, plan->err);
    return gathered(&gathering);
}

bool
answer_has(const struct answer *answer, const char *text)
{
    for (size_t i = 0; i < answer->count; i++)
        if (same(answer->rows[i][0], text))
            return true;
    return false;
}

bool
has_source(const struct plan *plan)
{
    return plan->source && plan->source->reachable;
}

bool
brings_the_rest(const struct plan *plan)
{
    return plan->source && plan->source->brings_the_rest;
}

struct pg *
plan_source_pg(struct plan *plan)
{
    return plan->source->pg ? plan->source->pg : &plan->source_pg;
}

int
source_version(struct plan *plan)
{
    if (!has_source(plan))
        return 0;
    if (!plan_source_pg(plan)->conn && plan->status == WC_OK)
        plan->status = pg_connect(&plan->source_pg, "source", plan->source->dsn,
                                  plan->source->timeout_ms, plan->err);
    return plan->status == WC_OK ? PQserverVersion(plan_source_pg(plan)->conn) : 0;
}

struct answer
ask_source(struct plan *plan, const char *sql, const char *const *params)
{
    struct gathering gathering = {.plan = plan};
    PGresult *result = NULL;
    if (source_version(plan) > 0)
        plan->status = pg_query(plan_source_pg(plan), sql, params, &result, plan->err);
    for (int row = 0; row < PQntuples(result); row++)
        for (int i = 0; i < ANSWER_WIDTH; i++)
            gather_field(&gathering, i < PQnfields(result) ? PQgetvalue(result, row, i) : "");
    PQclear(result);
    return gathered(&gathering);
}

bool
target_has_row(struct plan *plan, const char *table, const char *condition)
{
    const char *sql = plan_text(plan, "SELECT 1 FROM %s WHERE %s LIMIT 1", table, condition);
    return ask_target(plan, 1, sql, NULL).count > 0;
}

const struct table_def *
target_table(struct plan *plan, const char *schema, const char *name)
{
    if (!plan->db || plan->status != WC_OK)
        return NULL;
    struct table_def *table = NULL;
    enum wc_status status = db_describe(plan->db, schema, name, &table, plan->err);
    if (status != WC_OK) {
        plan->status = status == WC_MISSING ? WC_OK : status;
        return NULL;
    }
    wc_buf_put(&plan->defs, &table, sizeof table);
    return table;
}

const struct table_def *
target_table_for(struct plan *plan, const char *schema, const char *name)
{
    struct place place = plan_place_for(plan, schema, name);
    return target_table(plan, place.schema, place.name);
}

void
plan_run(struct plan *plan, const char *sql)
{
    if (plan->status == WC_OK)
        plan->status = db_run(plan->db, sql, NULL, NULL, plan->err);
}
