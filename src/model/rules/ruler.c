#include "model/rules/ruler.h"

#include <assert.h>
#include <openssl/core_names.h>
#include <openssl/evp.h>
#include <string.h>

#include "model/copy_text.h"

void
ruler_release(struct ruler *ruler)
{
    EVP_MAC_CTX_free(ruler->mac);
    wc_buf_free(&ruler->text);
    wc_buf_free(&ruler->unescaped);
    wc_buf_free(&ruler->values);
    for (size_t i = 0; i < ARRAY_LEN(ruler->rows); i++) {
        wc_buf_free(&ruler->hashes[i]);
        wc_buf_free(&ruler->rows[i]);
    }
}

/* Appends the text of a value that is neither NULL nor unchanged, in the source's encoding. */
static enum wc_status
put_text(struct ruler *ruler, const struct shape *shape, size_t place, struct wf_datum value,
         struct wc_error *err)
{
    if (value.form == WF_TEXT || !shape) {
        wc_buf_put(&ruler->text, value.bytes.ptr, value.bytes.len);
        return WC_OK;
    }
    const struct column *column = &shape->columns[place];
    enum wc_status status = WC_OK;
    if (value.form == WF_PLAIN)
        status = wf_value_print(ruler->printer, column->type, value.bytes, &ruler->text);
    else if (column->missing_error)
        status = (*err = *column->missing_error).status;
    else
        wc_buf_puts(&ruler->text, column->def->missing);
    return status == WC_OK ? WC_OK : wc_context(err, "column %s", column->quoted_name);
}

static enum wc_status
convert(struct ruler *ruler, size_t start, struct wc_error *err)
{
    return ruler->converter && ruler->converter->needed
               ? converter_convert(ruler->converter, &ruler->text, start, err)
               : WC_OK;
}

static bool
is_null(const struct shape *shape, size_t place, struct wf_datum value)
{
    return value.form == WF_NULL ||
           (value.form == WF_ABSENT && shape && !shape->columns[place].def->missing &&
            !shape->columns[place].missing_error);
}

static enum wc_status
judge_by(struct ruler *ruler, const struct row_filter *filter, const struct shape *shape,
         const struct wf_datum *const rows[2], enum row_verdict *out, struct wc_error *err)
{
    struct wf_datum values[CONDITION_MOST_COLUMNS];
    const struct condition *condition = filter->rule->condition;
    size_t count = condition->columns.count;
    ruler->text.len = 0;
    for (size_t i = 0; i < count; i++) {
        size_t place = filter->places[i], start = ruler->text.len;
        struct wf_datum value = rows[0][place];
        if (value.form == WF_EXTERNAL && rows[1] && rows[1][place].form != WF_NULL)
            value = rows[1][place];
        values[i].form = is_null(shape, place, value) ? WF_NULL
                         : value.form == WF_EXTERNAL  ? WF_EXTERNAL
                                                      : WF_TEXT;
        if (values[i].form == WF_TEXT && condition_compares(condition, i)) {
            WC_TRY(put_text(ruler, shape, place, value, err));
            WC_TRY(convert(ruler, start, err));
        }
        values[i].bytes.len = value.form == WF_EXTERNAL && value.bytes.len > 0
                                  ? wf_external_parse(value.bytes).size
                                  : ruler->text.len - start;
    }

    /* The text moves as it grows. */
    const uint8_t *at = wc_buf_reserve(&ruler->text, 1) - ruler->text.len;
    for (size_t i = 0; i < count; i++) {
        values[i].bytes.ptr = at;
        at += values[i].form == WF_TEXT ? values[i].bytes.len : 0;
    }
    *out = condition_judge(filter->bound, values);
    return WC_OK;
}

enum wc_status
ruler_judge(struct ruler *ruler, const struct ruling *ruling, const struct shape *shape,
            const struct wf_datum *row, const struct wf_datum *older, enum row_verdict *out,
            struct wc_error *err)
{
    *out = ROW_IN;
    for (size_t i = 0; i < ruling->filter_count && *out != ROW_OUT; i++) {
        enum row_verdict verdict;
        WC_TRY(judge_by(ruler, &ruling->filters[i], shape, (const struct wf_datum *[]){row, older},
                        &verdict, err));
        *out = verdict == ROW_IN ? *out : verdict;
    }
    return WC_OK;
}

static bool
start_mac(struct ruler *ruler, const struct wc_buf *key)
{
    if (ruler->mac)
        return EVP_MAC_init(ruler->mac, NULL, 0, NULL);
    const OSSL_PARAM params[] = {OSSL_PARAM_utf8_string(OSSL_MAC_PARAM_DIGEST, (char *)"SHA256", 6),
                                 OSSL_PARAM_END};
    EVP_MAC *algorithm = EVP_MAC_fetch(NULL, "HMAC", NULL);
    ruler->mac = algorithm ? EVP_MAC_CTX_new(algorithm) : NULL;
    EVP_MAC_free(algorithm);
    return ruler->mac && EVP_MAC_init(ruler->mac, key->ptr, key->len, params);
}

/* Hashes the ruler's text. Values that are equal in their type get one hash, so joins hold. */
static enum wc_status
hash_text(struct ruler *ruler, const struct ruling *ruling, size_t place, uint8_t *out,
          struct wc_error *err)
{
    static const char digits[] = "0123456789abcdef";
    const struct ruled_column *column = &ruling->columns[place];
    struct wc_buf *text = &ruler->text;
    WC_TRY(convert(ruler, 0, err));
    while (column->drops_blanks && text->len > 0 && text->ptr[text->len - 1] == ' ')
        text->len--;
    if (column->drops_zeros && text->len > 0 && memchr(text->ptr, '.', text->len)) {
        while (text->ptr[text->len - 1] == '0')
            text->len--;
        text->len -= text->ptr[text->len - 1] == '.';
    }

    uint8_t digest[HASH_TEXT_SIZE / 2];
    size_t len;
    if (!start_mac(ruler, &ruling->rules->key) ||
        !EVP_MAC_update(ruler->mac, text->ptr, text->len) ||
        !EVP_MAC_final(ruler->mac, digest, &len, sizeof digest))
        return wc_fail(err, WC_FAILED, "OpenSSL cannot compute an HMAC; check its setup");
    for (size_t i = 0; i < sizeof digest; i++) {
        out[2 * i] = (uint8_t)digits[digest[i] >> 4];
        out[2 * i + 1] = (uint8_t)digits[digest[i] & 15];
    }
    return WC_OK;
}

enum wc_status
ruler_hash(struct ruler *ruler, const struct ruling *ruling, size_t place, struct wc_bytes text,
           uint8_t *out, struct wc_error *err)
{
    ruler->text.len = 0;
    wc_buf_put(&ruler->text, text.ptr, text.len);
    return hash_text(ruler, ruling, place, out, err);
}

enum wc_status
ruler_mask(struct ruler *ruler, const struct ruling *ruling, const struct shape *shape, size_t room,
           const struct wf_datum **row, struct wc_error *err)
{
    size_t count = ruling->column_count;
    struct wf_datum *masked =
        (void *)wc_buf_reserve(&ruler->rows[room], (count + 1) * sizeof *masked);
    uint8_t *hashes = wc_buf_reserve(&ruler->hashes[room], count * HASH_TEXT_SIZE);
    memcpy(masked, *row, count * sizeof *masked);
    *row = masked;
    for (size_t i = 0; i < count; i++) {
        const struct ruled_column *column = &ruling->columns[i];
        struct wf_datum *value = &masked[i];
        if (column->hiding == NOT_HIDDEN)
            continue;
        if (column->hiding >= MASKED_BY_NULL || is_null(shape, i, *value)) {
            *value = (struct wf_datum){.form = WF_NULL};
        } else if (column->hiding == MASKED_BY_TEXT) {
            *value = (struct wf_datum){wc_bytes_of(column->text), WF_TEXT};
        } else if (value->form != WF_EXTERNAL) {
            ruler->text.len = 0;
            WC_TRY(put_text(ruler, shape, i, *value, err));
            WC_TRY(hash_text(ruler, ruling, i, hashes, err));
            *value = (struct wf_datum){{hashes, HASH_TEXT_SIZE}, WF_TEXT};
            hashes += HASH_TEXT_SIZE;
        }
    }
    return WC_OK;
}

enum wc_status
ruler_take_row(struct ruler *ruler, const struct ruling *ruling, const struct wf_datum **row,
               size_t *count, struct wc_error *err)
{
    enum row_verdict verdict;
    if (ruling->failure)
        return (*err = *ruling->failure).status;
    WC_TRY(ruler_judge(ruler, ruling, NULL, *row, NULL, &verdict, err));
    if (verdict == ROW_UNKNOWN)
        return wc_fail(err, WC_FAILED,
                       "--where cannot compare one of its values; use another column");
    if (verdict == ROW_OUT) {
        *row = NULL;
        return WC_OK;
    }
    WC_TRY(ruler_mask(ruler, ruling, NULL, 0, row, err));
    struct wf_datum *masked = (void *)ruler->rows[0].ptr;
    *count = 0;
    for (size_t i = 0; i < ruling->column_count; i++)
        if (ruling->columns[i].hiding != EXCLUDED)
            masked[(*count)++] = masked[i];
    return WC_OK;
}

enum wc_status
ruler_take_lines(struct ruler *ruler, const struct ruling *ruling, struct wc_bytes lines,
                 struct wc_buf *out, struct wc_error *err)
{
    struct wf_datum *values =
        (void *)wc_buf_reserve(&ruler->values, (ruling->column_count + 1) * sizeof *values);
    assert(values); /* so a row is NULL only if it is filtered out */
    while (lines.len > 0) {
        const struct wf_datum *row = values;
        size_t count = 0;
        WC_TRY(copy_text_take_row(&lines, values, ruling->column_count, &ruler->unescaped, err));
        WC_TRY(ruler_take_row(ruler, ruling, &row, &count, err));
        if (row)
            copy_text_put_row(out, row, count);
    }
    return WC_OK;
}
