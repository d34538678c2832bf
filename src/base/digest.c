#include "digest.h"

#include <zlib.h>

#include "walfmt/crc.h"

uint64_t
digest_of(struct wc_bytes bytes)
{
    return (uint64_t)crc32_z(0, bytes.ptr, bytes.len) << 31 ^ wf_crc(0, bytes);
}
