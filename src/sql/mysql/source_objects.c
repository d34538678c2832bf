/* Reads a source's indexes, foreign keys, defaults and comments. It takes only SELECT. */
#include "sql/ddl/source_objects.h"

#include <stdlib.h>

#include "dialect.h"
#include "sql/internal.h"
#include "sql/value.h"
#include "types.h"

struct reading {
    struct plan *plan;
    const struct table_def *table;
    const char *quoted;
    struct source_objects *out;
};

static struct answer
ask(const struct reading *it, size_t width, const char *sql)
{
    return ask_target(it->plan, width, sql, PG_PARAMS(it->table->schema, it->table->name));
}

static void
add_other(const struct reading *it, const char *what, const char *name)
{
    it->out->others = plan_join(it->plan, it->out->others,
                                plan_text(it->plan, "%s%s%s", what, *name ? " " : "", name));
}

static bool
takes(const char **at, const char *text)
{
    bool has = strncasecmp(*at, text, strlen(text)) == 0;
    *at += has ? strlen(text) : 0;
    return has;
}

/* Passes a string or a name in backticks, and gives what it stands for. */
static struct wc_bytes
take_quoted(struct plan *plan, const char **at)
{
    static const char letters[] = "0bnrtZ";
    struct wc_buf text = {0};
    const char quote = **at, *next = *at + (quote != '\0');
    for (; *next && (*next != quote || next[1] == quote); next++) {
        bool is_escaped = *next == '\\' && quote != '`' && next[1];
        next += is_escaped || *next == quote;
        const char *letter = is_escaped ? strchr(letters, *next) : NULL;
        wc_buf_putc(&text, (char)(letter ? "\0\b\n\r\t\032"[letter - letters] : *next));
    }
    *at = next + (*next != '\0');
    return (struct wc_bytes){plan_keep(plan, wc_buf_text(&text)), text.len};
}

static const char *
take_name(struct plan *plan, const char **at)
{
    return (const char *)take_quoted(plan, at).ptr;
}

static enum default_kind
kind_of_call(const char *call)
{
    static const struct {
        const char *name;
        enum default_kind kind;
    } functions[] = {
        {"current_timestamp", DEFAULT_NOW}, {"now", DEFAULT_NOW},       {"sysdate", DEFAULT_NOW},
        {"utc_timestamp", DEFAULT_UTC_NOW}, {"curdate", DEFAULT_TODAY}, {"uuid", DEFAULT_UUID},
        {"uuid_to_bin(uuid", DEFAULT_UUID},
    };
    for (size_t i = 0; i < ARRAY_LEN(functions); i++) {
        const char *rest = call;
        if (takes(&rest, functions[i].name) && !rest[strspn(rest, "()0123456")])
            return functions[i].kind;
    }
    return DEFAULT_NONE;
}

static enum wc_status
take_bytes(void *out, const struct wf_datum *row, struct wc_error *err)
{
    (void)err;
    if (row->form != WF_NULL) {
        wc_buf_put(out, row->bytes.ptr, row->bytes.len);
        wc_buf_text(out);
    }
    return WC_OK;
}

/* DEFAULT needs a row. That of an outer join serves an empty table, on some servers. */
static bool
evaluate_default(const struct reading *it, const struct column_def *column, struct wc_bytes *out)
{
    struct plan *plan = it->plan;
    const char *const froms[] = {
        it->quoted, plan_text(plan, "(SELECT 1) AS walcap_one LEFT JOIN %s ON FALSE", it->quoted)};
    struct wc_buf value = {0};
    for (size_t i = 0; i < ARRAY_LEN(froms) && !value.ptr && plan->status == WC_OK; i++)
        plan->status = db_query(plan->db,
                                plan_text(plan, "SELECT DEFAULT(%s) FROM %s LIMIT 1",
                                          plan_name(plan, column->name), froms[i]),
                                NULL, take_bytes, &value, plan->err);
    if (value.ptr)
        *out = (struct wc_bytes){plan_keep(plan, value.ptr), value.len};
    return value.ptr != NULL;
}

static const char *
without_backslashes(struct plan *plan, const char *text)
{
    char *plain = plan_keep(plan, wc_strdup(text)), *to = plain;
    for (; *text; text++)
        *to++ = *text == '\\' && text[1] ? *++text : *text;
    *to = '\0';
    return plain;
}

/* A string, a number or an empty JSON value. False for any other expression. */
static bool
parse_literal(struct plan *plan, const char *sql, struct wc_bytes *out)
{
    if (same(sql, "json_object()") || same(sql, "json_array()")) {
        *out = wc_bytes_of(same(sql, "json_array()") ? "[]" : "{}");
        return true;
    }
    if (*sql == '_')
        sql += strcspn(sql, "'");
    if (*sql == '\'') {
        *out = take_quoted(plan, &sql);
        return !*sql;
    }
    char *end;
    (void)strtod(sql, &end);
    *out = wc_bytes_of(sql);
    return end != sql && !*end;
}

/* MariaDB gives a default as SQL, and MySQL as its bare value unless it is an expression. */
static bool
read_value(const struct reading *it, const struct column_def *column, const char *text,
           bool is_expression, struct wc_buf *out)
{
    struct plan *plan = it->plan;
    struct wc_bytes value = wc_bytes_of(text);
    const char *digits = text;
    if (column->family == FAMILY_BIT && takes(&digits, "b'")) {
        size_t count = strspn(digits, "01");
        for (size_t i = count; i < (size_t)WC_MAX(column->precision, 1); i++)
            wc_buf_putc(out, '0');
        wc_buf_put(out, digits, count);
        return true;
    }
    bool is_bare = !mysql_is_mariadb(plan->dialect) && !is_expression;
    bool is_hex = column->family == FAMILY_BYTEA && !is_expression &&
                  (is_bare ? takes(&digits, "0x") : takes(&digits, "x'"));
    if (is_hex && (evaluate_default(it, column, &value) || !is_bare)) {
        if (is_bare)
            mysql_put_selected(out, column, value);
        else
            wc_buf_printf(out, "\\x%.*s", (int)strcspn(digits, "'"), digits);
        return true;
    }
    if (is_hex) {
        /* MySQL's catalog ends the value at a NUL, which may be the padding of a BINARY. */
        const char *size =
            column_is_native(column, "binary") ? strchr(column->native_type, '(') : NULL;
        wc_buf_printf(out, "\\x%s", digits);
        for (size_t i = strlen(digits) / 2; size && i < strtoul(size + 1, NULL, 10); i++)
            wc_buf_puts(out, "00");
        return true;
    }
    if (!is_bare &&
        !parse_literal(plan, is_expression ? without_backslashes(plan, text) : text, &value))
        return false;
    /* The catalog has a question mark for all that three bytes of UTF-8 do not hold. */
    if (!is_expression && strchr(text, '?') && !evaluate_default(it, column, &value))
        return false;
    mysql_put_selected(out, column, value);
    return true;
}

enum {
    COLUMN_NAME,
    COLUMN_HAS_DEFAULT,
    COLUMN_DEFAULT,
    COLUMN_EXTRA,
    COLUMN_COMMENT,
    COLUMN_WIDTH
};

static void
read_default(const struct reading *it, const char *const *row, const struct column_def *column,
             struct source_column *out)
{
    struct plan *plan = it->plan;
    const char *text = row[COLUMN_DEFAULT];
    bool is_expression = strstr(row[COLUMN_EXTRA], "DEFAULT_GENERATED");
    bool is_sql = is_expression || mysql_is_mariadb(plan->dialect);
    if (strstr(row[COLUMN_EXTRA], "auto_increment")) {
        out->default_kind = DEFAULT_COUNTER;
    } else if (is_true(row[COLUMN_HAS_DEFAULT]) && !(is_sql && same(text, "NULL"))) {
        struct wc_buf value = {0};
        out->default_kind = is_sql ? kind_of_call(text) : DEFAULT_NONE;
        if (out->default_kind == DEFAULT_NONE &&
            read_value(it, column, text, is_expression, &value))
            out->default_kind = DEFAULT_VALUE;
        out->value = (struct wc_bytes){plan_keep(plan, wc_buf_text(&value)), value.len};
        if (out->default_kind == DEFAULT_NONE)
            add_other(it, plan_text(plan, "the default %s of", text), column->name);
    } else if (column->not_null && column_is_native(column, "enum")) {
        /* Even in strict mode, a row that leaves it out gets the first label. */
        const char *label = column->native_type + strlen("enum(");
        out->default_kind = DEFAULT_VALUE;
        out->value = take_quoted(plan, &label);
    }
}

static void
read_columns(const struct reading *it)
{
    static const char sql[] =
        "SELECT column_name, column_default IS NOT NULL, column_default, extra, column_comment"
        " FROM"
        " information_schema.columns WHERE table_schema = $1 AND table_name = $2"
        " ORDER BY ordinal_position";
    struct answer rows = ask(it, COLUMN_WIDTH, sql);
    for (size_t i = 0; i < it->table->column_count; i++)
        it->out->columns[i].comment = "";
    for (size_t i = 0; i < rows.count; i++) {
        const char *const *row = rows.rows[i];
        int at = table_def_find(it->table, row[COLUMN_NAME]);
        if (at < 0)
            continue;
        const struct column_def *column = &it->table->columns[at];
        it->out->columns[at].comment = row[COLUMN_COMMENT];
        if (column->generated)
            add_other(it, "the expression of", column->name);
        else
            read_default(it, row, column, &it->out->columns[at]);
        if (strcasestr(row[COLUMN_EXTRA], "on update"))
            add_other(it, "the ON UPDATE of", column->name);
        if (column_is_native(column, "enum") || column_is_native(column, "set"))
            add_other(it, "the list of labels of", column->name);
    }
}

enum {
    PART_INDEX,
    PART_COLUMN,
    PART_PREFIX,
    PART_ORDER,
    PART_TYPE,
    PART_IS_UNIQUE,
    PART_COMMENT,
    PART_IGNORES_CASE,
    PART_WIDTH
};

static void
read_index(const struct reading *it, const char *(*rows)[ANSWER_WIDTH], size_t count)
{
    const char *const *first = rows[0];
    struct source_index index = {first[PART_INDEX],
                                 same(first[PART_TYPE], "FULLTEXT")  ? FULLTEXT_INDEX
                                 : same(first[PART_TYPE], "SPATIAL") ? SPATIAL_INDEX
                                 : is_true(first[PART_IS_UNIQUE])    ? UNIQUE_INDEX
                                                                     : PLAIN_INDEX,
                                 first[PART_COMMENT], .count = count};
    bool ignores_case = false;
    for (size_t i = 0; i < count; i++) {
        int at = table_def_find(it->table, rows[i][PART_COLUMN]);
        if (at < 0 || i == MOST_KEY_PARTS || same(first[PART_TYPE], "VECTOR")) {
            add_other(it, "index", index.name);
            return;
        }
        index.parts[i] = (struct index_part){(size_t)at, strtol(rows[i][PART_PREFIX], NULL, 10),
                                             *rows[i][PART_ORDER] == 'D'};
        ignores_case |= is_true(rows[i][PART_IGNORES_CASE]);
    }
    if (ignores_case && index.kind == UNIQUE_INDEX)
        add_other(it, "the ignoring of case in key", index.name);
    if (!same(index.name, "PRIMARY"))
        it->out->indexes[it->out->index_count++] = index;
}

static void
read_indexes(const struct reading *it)
{
    static const char sql[] =
        "SELECT index_name, column_name, sub_part, collation, index_type, non_unique = 0,"
        " index_comment, column_name IN (SELECT column_name FROM information_schema.columns"
        "  WHERE table_schema = $1 AND table_name = $2 AND collation_name LIKE '%ci')"
        " FROM information_schema.statistics WHERE table_schema = $1 AND table_name = $2"
        " ORDER BY CAST(index_name AS BINARY), seq_in_index";
    struct answer parts = ask(it, PART_WIDTH, sql);
    it->out->indexes = plan_keep(it->plan, wc_alloc((parts.count + 1) * sizeof *it->out->indexes));
    for (size_t first = 0, end = 0; first < parts.count; first = end) {
        while (end < parts.count &&
               same(parts.rows[end][PART_INDEX], parts.rows[first][PART_INDEX]))
            end++;
        read_index(it, parts.rows + first, end - first);
    }
}

static size_t
take_names(struct plan *plan, const char **at, const char *names[MOST_KEY_PARTS])
{
    size_t count = 0;
    while (count < MOST_KEY_PARTS && (takes(at, " (") || takes(at, ", ")))
        names[count++] = take_name(plan, at);
    takes(at, ")");
    return count;
}

/* InnoDB treats NO ACTION and SET DEFAULT as RESTRICT, and does not print that. */
static char
take_action(const char **at, const char *event)
{
    if (!takes(at, event))
        return 'a';
    if (takes(at, "CASCADE"))
        return 'c';
    if (takes(at, "SET NULL"))
        return 'n';
    (void)(takes(at, "RESTRICT") || takes(at, "NO ACTION") || takes(at, "SET DEFAULT"));
    return 'a';
}

static void
take_foreign_key(const struct reading *it, const char **at, struct source_foreign_key *key)
{
    key->count = take_names(it->plan, at, key->columns);
    takes(at, " REFERENCES ");
    key->other_schema = it->table->schema;
    key->other_table = take_name(it->plan, at);
    if (takes(at, ".")) {
        key->other_schema = key->other_table;
        key->other_table = take_name(it->plan, at);
    }
    size_t count = take_names(it->plan, at, key->other_columns);
    key->count = WC_MIN(key->count, count);
    key->on_delete = take_action(at, " ON DELETE ");
    key->on_update = take_action(at, " ON UPDATE ");
}

/* MariaDB's information_schema hides constraints from a user who may only read. */
static void
read_constraints(const struct reading *it)
{
    struct plan *plan = it->plan;
    struct answer shown =
        ask_target(plan, 2, plan_text(plan, "SHOW CREATE TABLE %s", it->quoted), NULL);
    struct wc_buf keys = {0};
    const char *name = ""; /* that the line starts with */
    for (const char *at = shown.count > 0 ? shown.rows[0][1] : ""; *at;) {
        if (takes(&at, "\n  CONSTRAINT ") || (takes(&at, "\n  ") && *at == '`')) {
            name = take_name(plan, &at);
        } else if (takes(&at, " FOREIGN KEY")) {
            struct source_foreign_key key = {.name = name};
            take_foreign_key(it, &at, &key);
            wc_buf_put(&keys, &key, sizeof key);
        } else if (takes(&at, " CHECK (")) {
            add_other(it, "check", name);
        } else if (takes(&at, " PARTITION BY ")) {
            add_other(it, "its partitioning", "");
        } else if (*at == '`' || *at == '\'') {
            take_quoted(plan, &at);
        } else if (*at) {
            at++;
        }
    }
    it->out->foreign_keys = plan_keep(plan, keys.ptr);
    it->out->foreign_key_count = keys.len / sizeof *it->out->foreign_keys;
}

static void
read_table(struct plan *plan, const struct table_def *table, struct source_objects *out)
{
    const struct reading it = {plan, table, plan_name(plan, table->name), out};
    *out = (struct source_objects){
        "", "", .columns = plan_keep(plan, wc_alloc(table->column_count * sizeof *out->columns))};
    /* MySQL would else give the counter from a cache that is up to a day old. */
    if (!mysql_is_mariadb(plan->dialect))
        plan_run(plan, "SET information_schema_stats_expiry = 0");
    struct answer own = ask(&it, 2,
                            "SELECT table_comment, auto_increment FROM information_schema.tables"
                            " WHERE table_schema = $1 AND table_name = $2");
    if (own.count > 0) {
        out->comment = own.rows[0][0];
        out->next_number = own.rows[0][1];
    }
    read_columns(&it);
    read_indexes(&it);
    read_constraints(&it);
    struct answer triggers =
        ask(&it, 1,
            "SELECT trigger_name FROM information_schema.triggers WHERE"
            " event_object_schema = $1 AND event_object_table = $2 ORDER BY 1");
    for (size_t i = 0; i < triggers.count; i++)
        add_other(&it, "trigger", triggers.rows[i][0]);
}

const struct object_reader mysql_object_reader = {
    .read_table = read_table,
    .others_sql = "SELECT LOWER(table_type), table_name FROM information_schema.tables"
                  " WHERE table_schema = DATABASE() AND table_type IN ('VIEW', 'SEQUENCE')"
                  " UNION ALL SELECT LOWER(routine_type), routine_name FROM"
                  " information_schema.routines WHERE routine_schema = DATABASE()"
                  " UNION ALL SELECT 'event', event_name FROM information_schema.events"
                  " WHERE event_schema = DATABASE() ORDER BY 1, 2",
};
