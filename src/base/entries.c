#include "entries.h"

void
field_put_u32(struct wc_buf *out, uint32_t value)
{
    wc_buf_put(out, &value, sizeof value);
}

void
field_put_u64(struct wc_buf *out, uint64_t value)
{
    wc_buf_put(out, &value, sizeof value);
}

void
field_put(struct wc_buf *out, struct wc_bytes bytes)
{
    field_put_u32(out, (uint32_t)bytes.len);
    wc_buf_put(out, bytes.ptr, bytes.len);
}

size_t
field_open(struct wc_buf *out)
{
    field_put_u32(out, 0);
    return out->len;
}

void
field_close(struct wc_buf *out, size_t opened)
{
    uint32_t len = (uint32_t)(out->len - opened);
    memcpy(out->ptr + opened - sizeof len, &len, sizeof len);
}

static struct wc_bytes
take(struct fields *fields, size_t len)
{
    fields->broken |= fields->rest.len < len;
    if (fields->broken)
        return wc_bytes_of("");
    struct wc_bytes taken = {fields->rest.ptr, len};
    fields->rest = wc_bytes_after(fields->rest, len);
    return taken;
}

uint32_t
field_take_u32(struct fields *fields)
{
    struct wc_bytes bytes = take(fields, sizeof(uint32_t));
    return bytes.len ? wc_load_u32(bytes.ptr) : 0;
}

uint64_t
field_take_u64(struct fields *fields)
{
    struct wc_bytes bytes = take(fields, sizeof(uint64_t));
    return bytes.len ? wc_load_u64(bytes.ptr) : 0;
}

struct wc_bytes
field_take(struct fields *fields)
{
    return take(fields, field_take_u32(fields));
}
