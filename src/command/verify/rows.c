/*
 * Engines sort differently, so nothing is sorted. A first scan sums the rows' digests in buckets
 * chosen by key. Where the sums differ, a second scan takes the rows of those buckets to be
 * matched.
 */
#include <openssl/evp.h>
#include <stdlib.h>

#include "base/entries.h"
#include "matching.h"
#include "postgres/pg.h"
#include "walfmt/crc.h"

#define VIEW_NOT_POPULATED "55000"

enum { BUCKETS = 1 << 16 };

/* The source's rows add, and the target's subtract. */
struct sum {
    uint64_t halves[2];
};

struct scan {
    struct comparison *comparison;
    enum side side;
    struct sum *sums;
    struct matching *matching; /* NULL in the first scan */
    struct wc_buf row;
    EVP_MD *algorithm;
    EVP_MD_CTX *digest;
};

/* Appends the row, and returns the length of its key. */
static size_t
put_row(struct scan *scan, const struct wf_datum *values)
{
    const struct comparison *comparison = scan->comparison;
    size_t key_len = 0;
    scan->row.len = 0;
    for (size_t i = 0; i < comparison->pair_count; i++) {
        const uint16_t *at = comparison->pairs[i].at;
        const struct wf_datum *value = &values[at[scan->side]];
        size_t opened = field_open(&scan->row);
        if (value->form != WF_NULL) {
            wc_buf_putc(&scan->row, '=');
            dialect_put_comparable(&comparison->defs[SOURCE]->columns[at[SOURCE]],
                                   &comparison->defs[TARGET]->columns[at[TARGET]],
                                   scan->side == TARGET, value->bytes, &scan->row);
        }
        field_close(&scan->row, opened);
        if (i < comparison->key_count || comparison->key_count == 0)
            key_len = scan->row.len;
    }
    return key_len;
}

static enum wc_status
take_row(void *context, const struct wf_datum *values, struct wc_error *err)
{
    struct scan *scan = context;
    size_t key_len = put_row(scan, values);
    struct sum *sum = &scan->sums[wf_crc(0, (struct wc_bytes){scan->row.ptr, key_len}) % BUCKETS];
    scan->comparison->rows[scan->side]++;
    if (scan->matching)
        return sum->halves[0] == 0 && sum->halves[1] == 0
                   ? WC_OK
                   : matching_add(scan->matching, scan->side, wc_buf_bytes(&scan->row), key_len,
                                  err);

    uint8_t digest[EVP_MAX_MD_SIZE];
    if (!EVP_DigestInit_ex(scan->digest, scan->algorithm, NULL) ||
        !EVP_DigestUpdate(scan->digest, scan->row.ptr, scan->row.len) ||
        !EVP_DigestFinal_ex(scan->digest, digest, NULL))
        return wc_fail(err, WC_FAILED, "OpenSSL cannot compute SHA-256; check its configuration");
    for (size_t i = 0; i < ARRAY_LEN(sum->halves); i++) {
        uint64_t half = wc_load_u64(digest + i * sizeof half);
        sum->halves[i] += scan->side == SOURCE ? half : -half;
    }
    return WC_OK;
}

static enum wc_status
scan_both(struct scan *scan, struct wc_error *err)
{
    struct comparison *comparison = scan->comparison;
    for (scan->side = SOURCE; scan->side < SIDES; scan->side++) {
        comparison->rows[scan->side] = 0;
        struct db *db = comparison->dbs[scan->side];
        if (db_scan(db, comparison->defs[scan->side], NULL, take_row, scan, err) != WC_OK &&
            !(db_pg(db) && strcmp(db_pg(db)->sqlstate, VIEW_NOT_POPULATED) == 0))
            return err->status;
    }
    return WC_OK;
}

static enum wc_status
name_differences(struct scan *scan, struct wc_error *err)
{
    struct comparison *comparison = scan->comparison;
    scan->matching = matching_new(comparison);
    enum wc_status status = scan_both(scan, err);
    if (status == WC_OK)
        status = matching_finish(scan->matching, err);
    matching_free(scan->matching);
    if (status != WC_OK || comparison->named > 0)
        return status;
    return wc_fail(err, WC_FAILED,
                   "its rows changed while they were compared; stop the writes to the source, run "
                   "walcap position --wait, and verify again");
}

enum wc_status
compare_rows(struct comparison *comparison, struct wc_error *err)
{
    struct scan scan = {
        .comparison = comparison,
        .sums = wc_alloc(BUCKETS * sizeof *scan.sums),
        .algorithm = EVP_MD_fetch(NULL, "SHA256", NULL),
        .digest = EVP_MD_CTX_new(),
    };
    enum wc_status status = scan_both(&scan, err);
    bool differ = false;
    for (size_t i = 0; i < BUCKETS; i++)
        differ |= scan.sums[i].halves[0] != 0 || scan.sums[i].halves[1] != 0;
    if (status == WC_OK && differ)
        status = name_differences(&scan, err);
    EVP_MD_CTX_free(scan.digest);
    EVP_MD_free(scan.algorithm);
    wc_buf_free(&scan.row);
    free(scan.sums);
    return status;
}
