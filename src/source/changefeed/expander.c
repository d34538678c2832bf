#include "expander.h"

#include <stdlib.h>
#include <zlib.h>
#include <zstd.h>

enum { PIECE_SIZE = 64 * 1024, GZIP_WINDOW_BITS = 16 + MAX_WBITS, ZSTD_MOST_WINDOW_BITS = 25 };

struct expander {
    enum packing packing;
    store_bytes_fn take;
    void *context;
    z_stream gzip;
    ZSTD_DCtx *zstd;
    bool in_frame;
    uint64_t consumed;
    uint8_t piece[PIECE_SIZE];
};

struct expander *
expander_new(enum packing packing, store_bytes_fn take, void *context)
{
    struct expander *expander = wc_alloc(sizeof *expander);
    expander->packing = packing;
    expander->take = take;
    expander->context = context;
    if (packing == PACKED_GZIP && inflateInit2(&expander->gzip, GZIP_WINDOW_BITS) != Z_OK)
        abort();
    if (packing == PACKED_ZSTD) {
        expander->zstd = ZSTD_createDCtx();
        if (!expander->zstd)
            abort();
        ZSTD_DCtx_setParameter(expander->zstd, ZSTD_d_windowLogMax, ZSTD_MOST_WINDOW_BITS);
    }
    return expander;
}

void
expander_free(struct expander *expander)
{
    if (expander->packing == PACKED_GZIP)
        inflateEnd(&expander->gzip);
    ZSTD_freeDCtx(expander->zstd);
    free(expander);
}

/* Each takes *used of bytes and makes *made of the piece. Returns what is wrong, or NULL. */
static const char *
step_gzip(struct expander *expander, struct wc_bytes bytes, size_t *used, size_t *made)
{
    z_stream *gzip = &expander->gzip;
    if (!expander->in_frame)
        inflateReset(gzip);
    gzip->next_in = (Bytef *)bytes.ptr;
    gzip->avail_in = (uInt)WC_MIN(bytes.len, (size_t)UINT32_MAX);
    gzip->next_out = expander->piece;
    gzip->avail_out = PIECE_SIZE;
    int result = inflate(gzip, Z_NO_FLUSH);
    *used = (size_t)(gzip->next_in - bytes.ptr);
    *made = PIECE_SIZE - gzip->avail_out;
    expander->in_frame = result != Z_STREAM_END;
    if (result == Z_OK || result == Z_STREAM_END || result == Z_BUF_ERROR)
        return NULL;
    return gzip->msg ? gzip->msg : zError(result);
}

static const char *
step_zstd(struct expander *expander, struct wc_bytes bytes, size_t *used, size_t *made)
{
    ZSTD_inBuffer in = {bytes.ptr, bytes.len, 0};
    ZSTD_outBuffer out = {expander->piece, PIECE_SIZE, 0};
    size_t result = ZSTD_decompressStream(expander->zstd, &out, &in);
    *used = in.pos;
    *made = out.pos;
    expander->in_frame = result != 0;
    return ZSTD_isError(result) ? ZSTD_getErrorName(result) : NULL;
}

enum wc_status
expander_push(void *context, struct wc_bytes bytes, struct wc_error *err)
{
    struct expander *expander = context;
    if (expander->packing == PACKED_NOT)
        return expander->take(expander->context, bytes, err);
    bool gzip = expander->packing == PACKED_GZIP;
    for (size_t used, made = 0; bytes.len > 0 || (made == PIECE_SIZE && expander->in_frame);) {
        const char *damage = (gzip ? step_gzip : step_zstd)(expander, bytes, &used, &made);
        expander->consumed += used;
        if (damage)
            return wc_fail(err, WC_CORRUPT, "cannot undo %s near byte %llu: %s",
                           gzip ? "gzip" : "zstd", (unsigned long long)expander->consumed, damage);
        WC_TRY(expander->take(expander->context, (struct wc_bytes){expander->piece, made}, err));
        bytes = wc_bytes_after(bytes, used);
    }
    return WC_OK;
}

enum wc_status
expander_finish(const struct expander *expander, struct wc_error *err)
{
    if (expander->in_frame || (expander->packing != PACKED_NOT && expander->consumed == 0))
        return wc_fail(err, WC_CORRUPT, "the compressed data is cut short at byte %llu",
                       (unsigned long long)expander->consumed);
    return WC_OK;
}
