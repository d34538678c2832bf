/*
 * Keys and values packed in a buffer: how the catalog travels to and from its stores.
 * Each is a field: a u32 length, then the bytes. An empty value removes its key.
 */
#ifndef WALCAP_BASE_ENTRIES_H
#define WALCAP_BASE_ENTRIES_H

#include "walfmt/buf.h"

void field_put(struct wc_buf *out, struct wc_bytes bytes);
void field_put_u32(struct wc_buf *out, uint32_t value);
void field_put_u64(struct wc_buf *out, uint64_t value);

/* For a field that is built in place: field_close takes what field_open returned. */
size_t field_open(struct wc_buf *out);
void field_close(struct wc_buf *out, size_t opened);

/* Once anything was cut short, broken stays set and every read gives zeros. */
struct fields {
    struct wc_bytes rest;
    bool broken;
};

struct wc_bytes field_take(struct fields *fields);
uint32_t field_take_u32(struct fields *fields);
uint64_t field_take_u64(struct fields *fields);

static inline bool
fields_remain(const struct fields *fields)
{
    return fields->rest.len > 0 && !fields->broken;
}

#endif
