/* Reads the catalogs' pages from the server's files, for when the WAL has no images of them. */
#include <stdio.h>

#include "internal.h"
#include "postgres/server.h"
#include "walfmt/page.h"

enum { PAGES_AT_ONCE = 512, SEGMENT_PAGES = 131072, TORN_READ_TRIES = 50 };

/* The file is named by its number, since the catalog may have been rewritten since. */
static const char read_sql[] =
    "SELECT pg_read_binary_file(regexp_replace(pg_relation_filepath($1::text::oid), '\\d+$',"
    " $2::text), $3::text::bigint, $4::text::bigint, true)";

enum wc_status
catalog_check_seed_privilege(struct pg *source, const struct server *server, struct wc_error *err)
{
    enum wc_status status =
        pg_query(source, "SELECT pg_read_binary_file(pg_relation_filepath(1259), 0, 1, true)", NULL,
                 NULL, err);
    if (status == WC_OK || strcmp(source->sqlstate, "42501") != 0)
        return status;
    wc_fail(err, WC_FAILED,
            "with full_page_writes=off walcap must read the catalogs' files, which %s may not",
            server->role);
    if (server->version->number < 110000)
        return wc_remedy(err, "connect as a superuser, or set full_page_writes=on and CHECKPOINT");
    return wc_remedy(err,
                     "GRANT EXECUTE ON FUNCTION pg_read_binary_file(text, bigint, bigint, boolean) "
                     "TO %s, or set full_page_writes=on and CHECKPOINT",
                     server->role);
}

static enum wc_status
read_once(struct pg *source, const struct file *file, uint32_t block, PGresult **result,
          struct wc_error *err)
{
    char texts[4][32];
    snprintf(texts[0], sizeof texts[0], "%u", catalog_definitions[file->catalog].oid);
    snprintf(texts[1], sizeof texts[1], block < SEGMENT_PAGES ? "%u" : "%u.%u", file->number,
             block / SEGMENT_PAGES);
    snprintf(texts[2], sizeof texts[2], "%u", block % SEGMENT_PAGES * WF_PAGE_SIZE);
    snprintf(texts[3], sizeof texts[3], "%d", PAGES_AT_ONCE * WF_PAGE_SIZE);
    struct wc_bytes params[ARRAY_LEN(texts)];
    for (size_t i = 0; i < ARRAY_LEN(texts); i++)
        params[i] = wc_bytes_of(texts[i]);
    return pg_query_binary(source, read_sql, params, ARRAY_LEN(params), result, err);
}

static struct wc_bytes
bytes_in(const PGresult *result)
{
    return (struct wc_bytes){(const uint8_t *)PQgetvalue(result, 0, 0),
                             (size_t)PQgetlength(result, 0, 0)};
}

/* A read beside a write can see half of each, so it counts only when the next one agrees. */
static enum wc_status
read_untorn(struct pg *source, const struct file *file, uint32_t block, PGresult **result,
            struct wc_error *err)
{
    WC_TRY(read_once(source, file, block, result, err));
    for (int tries = 0; tries < TORN_READ_TRIES; tries++) {
        PGresult *again = NULL;
        WC_TRY(read_once(source, file, block, &again, err));
        bool agree = wc_bytes_equal(bytes_in(*result), bytes_in(again));
        PQclear(*result);
        *result = again;
        if (agree)
            return WC_OK;
    }
    return wc_fail(err, WC_RETRY, "the file of %s keeps changing while it is read",
                   catalog_definitions[file->catalog].relation);
}

static enum wc_status
seed_pages(struct shadow *shadow, const struct file *file, uint32_t block, struct wc_bytes pages,
           struct wc_error *err)
{
    for (size_t at = 0; at + WF_PAGE_SIZE <= pages.len; at += WF_PAGE_SIZE, block++) {
        struct page_key key = {file->database, file->number, block, true};
        /* Pages that initdb wrote can have no LSN. */
        struct page *page = page_touch(shadow, key, WC_MAX(wf_page_lsn(pages.ptr + at), 1));
        WC_TRY(page_take_image(shadow, page, file, pages.ptr + at, err));
    }
    return WC_OK;
}

/* 9.5 has no function for it. There it is the u64 at byte 48 of pg_control. */
static enum wc_status
read_redo(struct pg *source, const struct server *server, uint64_t *redo, struct wc_error *err)
{
    int version = server->version->number;
    return server_select_lsn(
        source,
        version >= 100000  ? "redo_lsn FROM pg_control_checkpoint()"
        : version >= 90600 ? "redo_location FROM pg_control_checkpoint()"
                           : "regexp_replace(string_agg(encode(substr(b, i, 1), 'hex'), ''"
                             " ORDER BY i DESC), '.{8}', '\\&/') FROM generate_series(1, 8) i,"
                             " pg_read_binary_file('global/pg_control', 48, 8) b",
        redo, err);
}

enum wc_status
shadow_seed(struct shadow *shadow, struct pg *source, const struct server *server, uint64_t *redo,
            struct wc_error *err)
{
    WC_TRY(catalog_check_seed_privilege(source, server, err));
    WC_TRY(read_redo(source, server, redo, err));
    shadow->full_page_writes = false;
    shadow->files_unsaved = true;
    for (enum catalog_id id = 0; id < shadow->followed; id++) {
        bool more = true;
        for (uint32_t block = 0; more; block += PAGES_AT_ONCE) {
            PGresult *result = NULL;
            enum wc_status status = read_untorn(source, &shadow->files[id], block, &result, err);
            if (status == WC_OK) {
                more = bytes_in(result).len == (size_t)PAGES_AT_ONCE * WF_PAGE_SIZE;
                status = seed_pages(shadow, &shadow->files[id], block, bytes_in(result), err);
            }
            PQclear(result);
            WC_TRY(status);
        }
    }
    return WC_OK;
}
