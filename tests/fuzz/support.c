#include "targets.h"

#include <stdlib.h>

struct fuzz_target *fuzz_targets;

uint8_t
fuzz_byte(struct wc_bytes *input)
{
    if (input->len == 0)
        return 0;
    *input = wc_bytes_after(*input, 1);
    return input->ptr[-1];
}

/* The byte is the major version, or 95 or 96. */
const struct wf_version *
fuzz_version(uint8_t byte)
{
    const struct wf_version *version =
        wf_version_by_number(byte >= 90 ? 90000 + (byte - 90) * 100 : byte * 10000);
    return version ? version : wf_version_by_number(150000);
}

void
fuzz_touch(struct wc_bytes bytes)
{
    const volatile uint8_t *ptr = bytes.ptr;
    if (bytes.len > 0)
        (void)(ptr[0] + ptr[bytes.len - 1]);
}

void
fuzz_require(bool promise)
{
    if (!promise)
        abort();
}
