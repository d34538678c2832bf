/* The chkpass extension, which PostgreSQL has through version 10. */
#include "decoder.h"

/* A password's hash, which ends with a zero byte. */
WF_PRINT_FN(print_chkpass)
{
    enum { MAX_HASH = 14 };
    const uint8_t *end = memchr(value.ptr, 0, MAX_HASH + 1);
    if (!end)
        return wf_malformed(printer, type, "its hash has no end");
    wc_buf_putc(out, ':');
    wc_buf_put(out, value.ptr, (size_t)(end - value.ptr));
    return WC_OK;
}

const struct wf_decoder wf_chkpass_decoders[] = {
    {"chkpass_out", print_chkpass, 16, WF_TEXT_ANY, false},
    {0},
};
