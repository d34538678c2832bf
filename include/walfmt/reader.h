/*
 * Reassembles WAL records from pages. Does no I/O of its own.
 *
 * Page header: u16 magic, u16 info, u32 timeline, u64 page address, u32 remaining length, padding.
 * A segment's first page adds u64 system identifier, u32 segment size, u32 page size.
 */
#ifndef WALFMT_READER_H
#define WALFMT_READER_H

#include "walfmt/record.h"

/* PostgreSQL cannot read back a longer record either. */
enum { WF_MAX_RECORD_SIZE = 1 << 30 };

enum { WF_PAGE_HEADER_SIZE = 24, WF_LONG_HEADER_SIZE = 40, WF_PAGE_ADDRESS_AT = 8 };

/* The WAL from start, a page boundary, to end, which may fall anywhere. */
struct wf_window {
    const uint8_t *ptr;
    uint64_t start;
    uint64_t end;
};

/*
 * Lends, until the next call, a window that holds the bytes from page to need at least. need is on
 * that page. WC_AGAIN when they are not written yet. Larger windows are faster.
 */
typedef enum wc_status (*wf_window_fn)(void *context, uint64_t page, uint64_t need,
                                       struct wf_window *out, struct wc_error *err);

/* The WAL that is expected. Pages of any other are refused. */
struct wf_cluster {
    const struct wf_version *version;
    uint64_t system_id;
    uint32_t segment_size;
};

struct wf_reader;

struct wf_reader *wf_reader_new(const struct wf_cluster *cluster, wf_window_fn window,
                                void *context);
void wf_reader_free(struct wf_reader *reader);

/*
 * Reading goes on at lsn, and forgets its window. lsn is a record's start or end, or any page
 * boundary: the rest of a record that began before it is then skipped.
 */
void wf_reader_seek(struct wf_reader *reader, uint64_t lsn);

/*
 * WC_OK: *out passed its CRC and stays valid until the next call.
 * WC_AGAIN: the record is incomplete; call again when more WAL has arrived.
 * Anything else: err says what and where. The next call reads that record again, in a new window.
 */
WC_MUST_CHECK enum wc_status wf_reader_next(struct wf_reader *reader, struct wf_record *out,
                                            struct wc_error *err);

/* After WC_CORRUPT or WC_UNSUPPORTED. */
struct wf_fault {
    uint64_t lsn;   /* of the page or record at fault */
    bool unwritten; /* zeros or a recycled page, which is how the end of WAL looks too */
};

struct wf_fault wf_reader_fault(const struct wf_reader *reader);

/* Checks the header of the page at address. Its first WF_LONG_HEADER_SIZE bytes suffice. */
WC_MUST_CHECK enum wc_status wf_page_check(const struct wf_cluster *cluster, const uint8_t *page,
                                           uint64_t address, struct wc_error *err);

#endif
