/* The compression methods that PostgreSQL uses for values and page images. */
#ifndef WALFMT_COMPRESS_H
#define WALFMT_COMPRESS_H

#include "walfmt/base.h"

enum wf_compression { WF_PGLZ, WF_LZ4, WF_ZSTD };

/* True when packed expands to exactly size bytes, which are then in out. */
WC_MUST_CHECK bool wf_decompress(enum wf_compression method, struct wc_bytes packed, uint8_t *out,
                                 size_t size);

#endif
