/*
 * Splits heap tuples into columns, and unwraps variable-length values.
 *
 * A WAL tuple is u16 infomask2, u16 infomask, u8 hoff, then the heap tuple from its byte 23:
 * the null bitmap, padding, (through 11) an OID, and the columns.
 */
#ifndef WALFMT_TUPLE_H
#define WALFMT_TUPLE_H

#include "walfmt/buf.h"

enum { WF_TUPLE_HEADER_SIZE = 5, WF_MAX_COLUMNS = 1664 };

/* How a column is stored: attlen (-1 varlena, -2 C string) and attalign in bytes. */
struct wf_storage {
    int16_t len;
    uint8_t align;
};

enum wf_datum_form {
    WF_NULL,
    WF_ABSENT,     /* past the tuple's last column: NULL, or the column's fast default */
    WF_PLAIN,      /* bytes are the value, without any varlena header */
    WF_COMPRESSED, /* bytes are a u32 of raw size and method, then compressed data */
    WF_EXTERNAL,   /* bytes are a TOAST pointer: see wf_external_parse */
    WF_TEXT,       /* bytes are the value's text: never from a tuple */
};

struct wf_datum {
    struct wc_bytes bytes;
    enum wf_datum_form form;
};

struct wf_tuple {
    uint16_t column_count;
    uint32_t oid;            /* 0 unless the header holds one */
    const uint8_t *nulls;    /* NULL when every column is present */
    struct wc_bytes columns; /* alignment counts from its first byte */
};

WC_MUST_CHECK enum wc_status wf_tuple_parse(struct wc_bytes wal_tuple, struct wf_tuple *out,
                                            struct wc_error *err);

/* Whether a value of it is stored out of line. False for an empty one. */
static inline bool
wf_tuple_has_external(struct wc_bytes wal_tuple)
{
    enum { INFOMASK_AT = 2, HAS_EXTERNAL = 0x04 };
    return wal_tuple.len >= WF_TUPLE_HEADER_SIZE && wal_tuple.ptr[INFOMASK_AT] & HAS_EXTERNAL;
}

/* Fills out[0..count) with the tuple's first count columns, which borrow from it. */
WC_MUST_CHECK enum wc_status wf_tuple_split(const struct wf_tuple *tuple,
                                            const struct wf_storage *storage, size_t count,
                                            struct wf_datum *out, struct wc_error *err);

struct wf_external {
    uint32_t value_oid;
    uint32_t toast_table;
    uint32_t size;        /* of the value, once it is expanded */
    uint32_t stored_size; /* of its chunks, joined */
    bool compressed;      /* the joined chunks are then the bytes of a WF_COMPRESSED datum */
};

/* Takes the bytes of a WF_EXTERNAL datum, whose length wf_tuple_split has checked. */
struct wf_external wf_external_parse(struct wc_bytes pointer);

/* Appends the value that the bytes of a WF_COMPRESSED datum stand for. */
WC_MUST_CHECK enum wc_status wf_datum_expand(struct wc_bytes compressed, struct wc_buf *out,
                                             struct wc_error *err);

#endif
