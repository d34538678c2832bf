#include "upstream.h"

#include <stdio.h>
#include <stdlib.h>

#include "model/selection.h"
#include "postgres/pg.h"
#include "sql/mysql/dialect.h"

struct listing {
    size_t width;
    struct string_list *out;
};

static enum wc_status
list_row(void *context, const struct wf_datum *row, struct wc_error *err)
{
    struct listing *listing = context;
    (void)err;
    for (size_t i = 0; i < listing->width; i++)
        string_list_add(listing->out, row[i].form == WF_TEXT ? (const char *)row[i].bytes.ptr : "");
    return WC_OK;
}

enum wc_status
upstream_list(struct db *db, const char *sql, const char *const *params, size_t width,
              struct string_list *out, struct wc_error *err)
{
    return db_query(db, sql, params, list_row, &(struct listing){width, out}, err);
}

enum wc_status
upstream_connect(const struct settings *settings, struct db **out, struct wc_error *err)
{
    if (!dialect_for_uri(settings->source)->has_binlog)
        return wc_fail(err, WC_USAGE,
                       "--source is not a URI of MySQL or MariaDB; write it as "
                       "mysql://USER:PASSWORD@HOST:PORT/DATABASE");
    return db_open("source", settings->source, settings, out, err);
}

enum wc_status
upstream_open(const struct settings *settings, struct upstream *out, struct wc_error *err)
{
    *out = (struct upstream){.settings = settings};
    WC_TRY(upstream_connect(settings, &out->db, err));
    out->vendor = mysql_is_mariadb(db_dialect(out->db)) ? VENDOR_MARIADB : VENDOR_MYSQL;
    out->database = wc_strdup(db_own_schema(out->db));
    return upstream_list(
        out->db,
        "SHOW GLOBAL VARIABLES WHERE Variable_name LIKE 'binlog%' OR Variable_name "
        "IN ('log_bin', 'gtid_mode', 'log_slave_updates', 'log_replica_updates', "
        "'gtid_slave_pos', 'lower_case_table_names', 'innodb_native_foreign_keys', "
        "'explicit_defaults_for_timestamp', 'version')",
        NULL, 2, &out->variables, err);
}

void
upstream_close(struct upstream *upstream)
{
    db_close(upstream->db);
    free(upstream->database);
    string_list_free(&upstream->variables);
    charsets_free(&upstream->charsets);
}

/* The source's id has no host in it, so that the position is still found after a failover. */
struct source_id
upstream_source_id(const struct upstream *upstream)
{
    struct source_id source_id = {0};
    snprintf(source_id.database, sizeof source_id.database, "%s database %s",
             upstream->vendor == VENDOR_MYSQL ? "MySQL" : "MariaDB", upstream->database);
    return source_id;
}

bool
upstream_captures(const struct upstream *upstream, const char *database, const char *name)
{
    return strcmp(database, upstream->database) == 0 &&
           selection_takes_name(upstream->settings, database, name);
}

const char *
upstream_variable(const struct upstream *upstream, const char *name)
{
    for (size_t i = 0; i < upstream->variables.count; i += 2)
        if (strcmp(upstream->variables.items[i], name) == 0)
            return upstream->variables.items[i + 1];
    return "";
}

static enum wc_status
take_set(void *context, const struct wf_datum *row, struct wc_error *err)
{
    if (row[0].form == WF_NULL)
        return wc_fail(err, WC_RETRY, "the source purged a binlog file while it was being read");
    if (!gtid_set_parse(context, row[0].bytes))
        return wc_fail(err, WC_UNSUPPORTED, "the source gives '%.200s' as a GTID position",
                       (const char *)row[0].bytes.ptr);
    return WC_OK;
}

static enum wc_status
query_set(struct upstream *upstream, const char *sql, const char *const *params,
          struct gtid_set *out, struct wc_error *err)
{
    out->vendor = upstream->vendor;
    return db_query(upstream->db, sql, params, take_set, out, err);
}

enum wc_status
upstream_executed(struct upstream *upstream, struct gtid_set *out, struct wc_error *err)
{
    return query_set(upstream,
                     upstream->vendor == VENDOR_MYSQL ? "SELECT @@GLOBAL.gtid_executed"
                                                      : "SELECT @@GLOBAL.gtid_binlog_pos",
                     NULL, out, err);
}

enum wc_status
upstream_position_at(struct upstream *upstream, const char *file, const char *offset,
                     struct gtid_set *out, struct wc_error *err)
{
    return query_set(upstream, "SELECT BINLOG_GTID_POS($1, CAST($2 AS UNSIGNED))",
                     PG_PARAMS(file, offset), out, err);
}

enum wc_status
upstream_purged(struct upstream *upstream, struct gtid_set *out, struct wc_error *err)
{
    if (upstream->vendor == VENDOR_MYSQL)
        return query_set(upstream, "SELECT @@GLOBAL.gtid_purged", NULL, out, err);
    struct string_list files = {0};
    enum wc_status status = upstream_list(upstream->db, "SHOW BINARY LOGS", NULL, 1, &files, err);
    if (status == WC_OK)
        status =
            upstream_position_at(upstream, files.count > 0 ? files.items[0] : "", "4", out, err);
    string_list_free(&files);
    return status;
}

static enum wc_status
take_character(void *context, const struct wf_datum *row, struct wc_error *err)
{
    (void)err;
    wc_buf_put(context, row[0].bytes.ptr, row[0].form == WF_TEXT ? row[0].bytes.len : 0);
    return WC_OK;
}

static enum wc_status
ask_character(void *context, const char *charset, struct wc_bytes character, struct wc_buf *out,
              struct wc_error *err)
{
    struct upstream *upstream = context;
    struct wc_buf sql = {0};
    wc_buf_puts(&sql, "SELECT CONVERT(CONVERT(x'");
    wc_buf_put_hex(&sql, character);
    wc_buf_puts(&sql, "' USING ");
    dialect_put_name(db_dialect(upstream->db), charset, &sql);
    wc_buf_puts(&sql, ") USING utf8mb4)");
    enum wc_status status =
        db_query(upstream->db, wc_buf_text(&sql), NULL, take_character, out, err);
    wc_buf_free(&sql);
    return status;
}

static enum wc_status
take_collation(void *context, const struct wf_datum *row, struct wc_error *err)
{
    (void)err;
    charsets_add(context, (uint16_t)strtoul((const char *)row[0].bytes.ptr, NULL, 10),
                 (const char *)row[1].bytes.ptr,
                 (uint32_t)strtoul((const char *)row[2].bytes.ptr, NULL, 10));
    return WC_OK;
}

enum wc_status
upstream_load_charsets(struct upstream *upstream, struct wc_error *err)
{
    /* From 10.10, some of MariaDB's collations serve several character sets, each with an id. */
    char *minor;
    long major = strtol(upstream_variable(upstream, "version"), &minor, 10);
    bool shares_collations = upstream->vendor == VENDOR_MARIADB &&
                             (major > 10 || (*minor && strtol(minor + 1, NULL, 10) >= 10));
    char *sql =
        wc_format("SELECT id, character_set_name, maxlen FROM information_schema.%s JOIN "
                  "information_schema.character_sets USING (character_set_name) "
                  "WHERE id IS NOT NULL",
                  shares_collations ? "collation_character_set_applicability" : "collations");
    upstream->charsets.ask = ask_character;
    upstream->charsets.context = upstream;
    enum wc_status status =
        db_query(upstream->db, sql, NULL, take_collation, &upstream->charsets, err);
    free(sql);
    return status;
}
