/*
 * The queries are in queries/. A file has sections, each of which is one query after prelude.sql:
 *
 *   --- always            starts a section
 *   --- with CATALOG...   starts one that runs only if one of these catalogs has a user's rows
 *   --- each CATALOG      the same, for objects of that catalog that no extension or other object
 * owns
 *   -- since 12           ends a line that only such versions get, as does "-- before 12"
 *   @target               is the target's version number
 *   $1::json              is the list of hidden columns; see ruled_tables_list
 *
 * A row is an item, and its columns are named as the members of struct schema_item. Two more are
 * short forms: word is what precedes the name in ALTER and DROP, and owner adds a facet.
 */
#include "read.h"

#include <regex.h>
#include <stddef.h>
#include <stdlib.h>

#include "base/digest.h"
#include "base/string_list.h"
#include "base/text.h"
#include "model/own_tables.h"

extern const char prelude_query[], fingerprint_query[], portable_query[], relations_query[],
    constraints_query[], types_query[], routines_query[], database_query[], hidden_query[];

struct reading {
    struct pg *pg;
    const struct reading_config *config;
    struct inventory *inventory;
    struct string_list catalogs; /* that have a user's rows */
    struct string_list superusers;
    struct wc_buf sql;
    char *hidden;
};

static bool
suits_version(const char *line, size_t len, int version)
{
    const char *since = memmem(line, len, "-- since ", strlen("-- since "));
    const char *before = memmem(line, len, "-- before ", strlen("-- before "));
    if (!since && !before)
        return true;
    char *dot;
    long bound = strtol(strchr((since ? since : before) + 3, ' '), &dot, 10) * 10000;
    bound += *dot == '.' ? strtol(dot + 1, NULL, 10) * 100 : 0;
    return since ? version >= bound : version < bound;
}

static void
put_line(const char *line, size_t len, int target_version, struct wc_buf *sql)
{
    for (const char *end = line + len; line < end;) {
        if (has_prefix(line, "@target")) {
            wc_buf_put_int(sql, target_version);
            line += strlen("@target");
        } else if (has_prefix(line, "@own_tables")) {
            for (size_t i = 0; own_tables[i]; i++)
                wc_buf_printf(sql, "%s%s", i ? "," : "'{", own_tables[i]);
            wc_buf_puts(sql, "}'");
            line += strlen("@own_tables");
        } else {
            wc_buf_putc(sql, *line++);
        }
    }
    wc_buf_putc(sql, '\n');
}

/* Appends text up to the next section, and returns where that starts. */
static const char *
put_section(const struct pg *pg, const char *text, int target_version, struct wc_buf *sql)
{
    while (*text && !has_prefix(text, "--- ")) {
        size_t len = strcspn(text, "\n");
        if (suits_version(text, len, PQserverVersion(pg->conn)))
            put_line(text, len, target_version, sql);
        text += len + (text[len] != 0);
    }
    return text;
}

/*
 * The follower asks every second, and planning takes ten times as long as running. A plan for a
 * small catalog may take minutes on a large one, so it is made again whenever the catalog has
 * grown.
 */
static enum wc_status
prepare_fingerprint(struct pg *pg, struct wc_error *err)
{
    char size[24];
    WC_TRY(pg_query_value(pg,
                          "SELECT pg_relation_size('pg_depend') + pg_relation_size('pg_attribute')",
                          NULL, size, sizeof size, err));
    int64_t bytes = strtoll(size, NULL, 10);
    if (bytes == pg->fingerprinted_bytes)
        return WC_OK;
    if (pg->fingerprinted_bytes > 0)
        WC_TRY(pg_query(pg, "DEALLOCATE walcap_fingerprint", NULL, NULL, err));
    struct wc_buf sql = {0};
    wc_buf_puts(&sql, "PREPARE walcap_fingerprint AS\n");
    put_section(pg, fingerprint_query, 0, &sql);
    enum wc_status status = pg_query(pg, wc_buf_text(&sql), NULL, NULL, err);
    pg->fingerprinted_bytes = status == WC_OK ? bytes : 0;
    wc_buf_free(&sql);
    return status;
}

static enum wc_status
read_fingerprint(struct pg *pg, uint64_t *out, struct string_list *catalogs, struct wc_error *err)
{
    struct wc_buf text = {0};
    PGresult *sums = NULL;
    WC_TRY(prepare_fingerprint(pg, err));
    enum wc_status status = pg_query(pg, "EXECUTE walcap_fingerprint", NULL, &sums, err);
    for (int row = 0; row < PQntuples(sums); row++) {
        wc_buf_printf(&text, "%s %s ", PQgetvalue(sums, row, 0), PQgetvalue(sums, row, 1));
        if (catalogs)
            string_list_add(catalogs, PQgetvalue(sums, row, 0));
    }
    *out = digest_of(wc_buf_bytes(&text)) | 1;
    PQclear(sums);
    wc_buf_free(&text);
    return status;
}

enum wc_status
inventory_fingerprint(struct pg *pg, uint64_t *out, struct wc_error *err)
{
    return read_fingerprint(pg, out, NULL, err);
}

static enum wc_status
query(struct pg *pg, struct wc_buf *sql, const char *hidden, PGresult **out, struct wc_error *err)
{
    const char *text = wc_buf_text(sql);
    return pg_query(pg, text, strstr(text, "$1::json") ? PG_PARAMS(hidden) : NULL, out, err);
}

enum wc_status
inventory_read_hidden(struct pg *pg, const char *list, PGresult **out, struct wc_error *err)
{
    struct wc_buf sql = {0};
    put_section(pg, hidden_query, 0, &sql);
    enum wc_status status = query(pg, &sql, list, out, err);
    wc_buf_free(&sql);
    return status;
}

enum field_type { TEXT, NUMBER, TRUTH };

#define FIELD(member, type)                                                                        \
    {                                                                                              \
#member, offsetof(struct schema_item, member), type                                        \
    }
static const struct {
    const char *name;
    size_t offset;
    enum field_type type;
} fields[] = {
    FIELD(class, NUMBER),   FIELD(id, NUMBER),     FIELD(rel, NUMBER),     FIELD(other, NUMBER),
    FIELD(sub, NUMBER),     FIELD(born, NUMBER),   FIELD(name, TEXT),      FIELD(detail, TEXT),
    FIELD(label, TEXT),     FIELD(space, TEXT),    FIELD(object, TEXT),    FIELD(definition, TEXT),
    FIELD(stamp, TEXT),     FIELD(frame, TEXT),    FIELD(probe, TEXT),     FIELD(signature, TEXT),
    FIELD(columns, TEXT),   FIELD(left_out, TEXT), FIELD(optional, TRUTH), FIELD(rejects, TRUTH),
    FIELD(unproven, TRUTH), FIELD(make, TEXT),     FIELD(unmake, TEXT),    FIELD(change, TEXT),
    FIELD(rename, TEXT),    FIELD(build, TEXT),    FIELD(passing, TEXT),   FIELD(finish, TEXT),
};

static const char *
text_at(const PGresult *rows, int row, int column)
{
    return column < 0 || PQgetisnull(rows, row, column) ? NULL : PQgetvalue(rows, row, column);
}

static void
add_owner(struct reading *reading, const struct schema_item *item, const char *owner)
{
    struct inventory *inventory = reading->inventory;
    /* Only a superuser can give things to one, and the built-in roles differ between versions. */
    bool is_out_of_reach = string_list_has(&reading->superusers, owner) || has_prefix(owner, "pg_");
    if (item->kind != ITEM_EXTENSION)
        inventory_add(
            inventory,
            &(struct schema_item){
                .kind = ITEM_OWNER,
                .class = item->class,
                .id = item->id,
                .name = inventory_text(inventory, "of %s %s", kind_name(item->kind), item->name),
                .definition = inventory_text(inventory, "%s", owner),
                .make = inventory_text(inventory, "ALTER %s OWNER TO %s", item->object, owner),
                .optional = item->optional || is_out_of_reach,
            });
}

/*
 * The server prints IN on a varchar with a cast that it adds itself. Read back as written, that
 * makes another expression, which prints differently.
 */
static const char *
without_list_casts(struct inventory *inventory, const char *sql)
{
    static const char cast_list[] =
        "(ANY|ALL) \\((\\((ARRAY\\[('[^']*'::character varying(, )?)+])\\)::text\\[])\\)";
    regex_t pattern;
    regmatch_t at[4];
    if (!sql || !strstr(sql, "varying])::text[]") || regcomp(&pattern, cast_list, REG_EXTENDED))
        return sql;
    struct wc_buf out = {0};
    for (; regexec(&pattern, sql, ARRAY_LEN(at), at, 0) == 0; sql += at[2].rm_eo) {
        wc_buf_put(&out, sql, (size_t)at[2].rm_so);
        wc_buf_put(&out, sql + at[3].rm_so, (size_t)(at[3].rm_eo - at[3].rm_so));
    }
    wc_buf_puts(&out, sql);
    regfree(&pattern);
    return arena_keep(inventory->memory, wc_buf_text(&out));
}

static void
complete(struct inventory *inventory, struct schema_item *item, const char *word)
{
    if (word)
        item->object = inventory_text(inventory, "%s %s", word, item->name);
    if (!item->definition)
        item->definition = item->make ? item->make : "";
    const char **makers[] = {&item->make, &item->change, &item->build};
    for (size_t i = 0; i < ARRAY_LEN(makers) && item->kind != ITEM_FUNCTION; i++)
        *makers[i] = without_list_casts(inventory, *makers[i]);
    if (!item->unmake && item->object && !item_is(item, IS_FACET))
        item->unmake = inventory_text(inventory, "DROP %s CASCADE", item->object);
    if (!item->rename && item->object && item->label)
        item->rename = inventory_text(inventory, "ALTER %s RENAME", item->object);
}

static enum wc_status
take_items(struct reading *reading, const PGresult *rows, struct wc_error *err)
{
    int columns[ARRAY_LEN(fields)];
    for (size_t i = 0; i < ARRAY_LEN(fields); i++)
        columns[i] = PQfnumber(rows, fields[i].name);
    int kind = PQfnumber(rows, "kind"), word = PQfnumber(rows, "word");
    int owner = PQfnumber(rows, "owner");
    for (int row = 0; row < PQntuples(rows); row++) {
        struct schema_item item = {.kind = kind_named(PQgetvalue(rows, row, kind))};
        for (size_t i = 0; i < ARRAY_LEN(fields); i++) {
            const char *text = text_at(rows, row, columns[i]);
            void *member = (char *)&item + fields[i].offset;
            if (text && fields[i].type == TEXT)
                *(char **)member = arena_keep(reading->inventory->memory, wc_strdup(text));
            else if (text && fields[i].type == NUMBER)
                *(uint32_t *)member = (uint32_t)strtoul(text, NULL, 10);
            else if (text)
                *(bool *)member = *text == 't';
        }
        /* The server's functions describe the present, whatever the snapshot. */
        if (!item.name)
            return wc_fail(err, WC_DEFERRED, "an object was dropped while walcap read it");
        complete(reading->inventory, &item, text_at(rows, row, word));
        inventory_add(reading->inventory, &item);
        if (text_at(rows, row, owner))
            add_owner(reading, &item, PQgetvalue(rows, row, owner));
    }
    return WC_OK;
}

static bool
is_due(const struct reading *reading, const char *header)
{
    char *words = wc_format("%.*s", (int)strcspn(header, "\n"), header), *rest;
    bool due = false;
    for (char *word = strtok_r(words, " ", &rest); word; word = strtok_r(NULL, " ", &rest))
        due |= strcmp(word, "always") == 0 || string_list_has(&reading->catalogs, word);
    free(words);
    return due;
}

/* Reads the section that starts at *text, and moves *text past it. */
static enum wc_status
read_section(struct reading *reading, const char **text, struct wc_error *err)
{
    static const char each[] = "--- each ";
    const char *header = *text;
    int target_version = reading->config->target_version;
    int header_len = (int)strcspn(header, "\n");
    bool is_each = has_prefix(header, each);
    struct wc_buf *sql = &reading->sql;
    sql->len = 0;
    put_section(reading->pg, prelude_query, target_version, sql);
    if (is_each)
        wc_buf_printf(sql, "SELECT '%.*s'::regclass::oid AS class, * FROM (\n",
                      header_len - (int)strlen(each), header + strlen(each));
    *text = put_section(reading->pg, header + header_len + 1, target_version, sql);
    if (is_each)
        wc_buf_printf(sql,
                      ") AS item WHERE id >= 16384 AND id NOT IN (SELECT objid FROM pg_depend WHERE"
                      " classid = '%.*s'::regclass AND objid >= 16384 AND deptype IN ('e', 'i'))",
                      header_len - (int)strlen(each), header + strlen(each));
    if (!is_due(reading, header))
        return WC_OK;
    PGresult *rows = NULL;
    WC_TRY(query(reading->pg, sql, reading->hidden, &rows, err));
    enum wc_status status = take_items(reading, rows, err);
    PQclear(rows);
    return status;
}

static enum wc_status
read_dependencies(struct reading *reading, struct wc_error *err)
{
    PGresult *rows = NULL;
    WC_TRY(pg_query(reading->pg,
                    "SELECT classid, objid, refclassid, refobjid, deptype FROM pg_depend"
                    " WHERE objid >= 16384 AND (refobjid >= 16384 OR refobjid = 2200)",
                    NULL, &rows, err));
    for (int row = 0; row < PQntuples(rows); row++)
        inventory_depend(
            reading->inventory,
            address_of((uint32_t)pg_get_int(rows, row, 0), (uint32_t)pg_get_int(rows, row, 1)),
            address_of((uint32_t)pg_get_int(rows, row, 2), (uint32_t)pg_get_int(rows, row, 3)),
            *PQgetvalue(rows, row, 4));
    PQclear(rows);
    return WC_OK;
}

static enum wc_status
read_roles(struct reading *reading, struct wc_error *err)
{
    PGresult *rows = NULL;
    WC_TRY(pg_query(reading->pg,
                    "SELECT oid::regrole, txid_snapshot_xmax(txid_current_snapshot())"
                    " FROM pg_roles WHERE rolsuper OR oid = 10",
                    NULL, &rows, err));
    for (int row = 0; row < PQntuples(rows); row++)
        string_list_add(&reading->superusers, PQgetvalue(rows, row, 0));
    reading->inventory->next_xid = (uint32_t)pg_get_int(rows, 0, 1);
    PQclear(rows);
    return WC_OK;
}

static enum wc_status
read_all(struct reading *reading, struct wc_error *err)
{
    const char *const files[] = {types_query, routines_query, relations_query, constraints_query,
                                 database_query};
    struct inventory *inventory = reading->inventory;
    WC_TRY(read_fingerprint(reading->pg, &inventory->fingerprint, &reading->catalogs, err));
    WC_TRY(read_roles(reading, err));
    WC_TRY(ruled_tables_read(reading->pg, reading->config->rules, &inventory->ruled, err));
    reading->hidden = ruled_tables_list(&inventory->ruled);
    if (inventory->ruled.count > 0)
        WC_TRY(inventory_read_hidden(reading->pg, reading->hidden, &inventory->hidden, err));
    for (size_t i = 0; i < ARRAY_LEN(files); i++)
        for (const char *text = files[i]; *text;)
            WC_TRY(read_section(reading, &text, err));
    WC_TRY(read_dependencies(reading, err));
    if (!reading->config->with_portable)
        return WC_OK;
    reading->sql.len = 0;
    put_section(reading->pg, prelude_query, 0, &reading->sql);
    put_section(reading->pg, portable_query, 0, &reading->sql);
    return query(reading->pg, &reading->sql, reading->hidden, &inventory->portable, err);
}

/*
 * Printing a definition locks its table. The wait is shorter than deadlock_timeout, so that it is
 * walcap that gives way, and never the application.
 */
static enum wc_status
enter(struct reading *reading, bool is_nested, struct wc_error *err)
{
    const char *snapshot = reading->config->snapshot;
    struct wc_buf *sql = &reading->sql;
    wc_buf_puts(sql, is_nested ? "SAVEPOINT walcap_reading"
                               : "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY");
    if (snapshot && *snapshot)
        wc_buf_printf(sql, "; SET TRANSACTION SNAPSHOT '%s'", snapshot);
    if (reading->config->is_source)
        wc_buf_puts(sql, "; SET LOCAL lock_timeout = 200");
    /* The transactions that apply changes turn these plans off. */
    wc_buf_puts(sql, "; SET LOCAL search_path = pg_catalog; SET LOCAL enable_seqscan = on;"
                     " SET LOCAL enable_hashjoin = on; SET LOCAL enable_mergejoin = on");
    return pg_query(reading->pg, wc_buf_text(sql), NULL, NULL, err);
}

/* A lock that was not granted, or an object that has vanished from the server's cache. */
static bool
is_due_to_ddl(const char *sqlstate)
{
    static const char *const states[] = {"55P03", "XX000", "42P01", "42704", "42703", "42883"};
    for (size_t i = 0; i < ARRAY_LEN(states); i++)
        if (strcmp(sqlstate, states[i]) == 0)
            return true;
    return false;
}

enum wc_status
inventory_read(struct pg *pg, const struct reading_config *config, struct inventory **out,
               struct wc_error *err)
{
    struct reading reading = {pg, config, inventory_new(), .sql = {0}};
    bool is_nested = PQtransactionStatus(pg->conn) != PQTRANS_IDLE;
    struct wc_error later;
    enum wc_status status = enter(&reading, is_nested, err);
    if (status == WC_OK)
        status = read_all(&reading, err);
    bool is_locked = status == WC_FAILED && strcmp(pg->sqlstate, "55P03") == 0;
    bool may_be_torn =
        status == WC_DEFERRED || (status == WC_FAILED && is_due_to_ddl(pg->sqlstate));
    uint64_t now = reading.inventory->fingerprint;
    enum wc_status ended =
        pg_query(pg, is_nested ? "ROLLBACK TO walcap_reading; RELEASE walcap_reading" : "ROLLBACK",
                 NULL, NULL, &later);
    if (ended == WC_OK && (may_be_torn || (status == WC_OK && config->is_source)))
        ended = inventory_fingerprint(pg, &now, &later);
    reading.inventory->is_torn = now != reading.inventory->fingerprint;
    if (ended != WC_OK && status != WC_RETRY)
        status = (*err = later).status;
    else if (may_be_torn)
        status = err->status = is_locked || reading.inventory->is_torn ? WC_DEFERRED : WC_FAILED;

    string_list_free(&reading.catalogs);
    string_list_free(&reading.superusers);
    wc_buf_free(&reading.sql);
    free(reading.hidden);
    if (status == WC_OK) {
        *out = reading.inventory;
        return WC_OK;
    }
    inventory_free(reading.inventory);
    return wc_context(err, "reading the %s's schema", pg->label);
}
