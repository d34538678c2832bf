/* Everything that differs between PostgreSQL's major versions, in one table. */
#ifndef WALFMT_VERSION_H
#define WALFMT_VERSION_H

#include "walfmt/base.h"

struct wf_version {
    const char *name; /* "9.6", "15" */
    int number;       /* server_version_num of the major version: 90600, 150000 */
    uint16_t magic;
    uint8_t page_overwrites; /* the bit of xlp_info for a page that replaces a lost continuation */
    uint8_t next_xid_offset; /* in a checkpoint record */

    /* Bits of a page image's bimg_info; 0 where the version has none. */
    uint8_t image_pglz;
    uint8_t image_lz4;
    uint8_t image_zstd;

    uint8_t wal_level_offset; /* in a parameter-change record */
    uint8_t wal_level_logical;
    uint8_t stats_item_size; /* in commit and abort records */
    uint8_t prepare_header_size;
    uint8_t prepare_gid_length_offset; /* 0 where the GID is part of the header */
    bool logs_truncate;                /* TRUNCATE has a record of its own */
    bool brackets_messages;            /* test_decoding prints BEGIN for a transactional message */
};

/* NULL when walcap does not read that version. */
const struct wf_version *wf_version_by_magic(uint16_t magic);
const struct wf_version *wf_version_by_number(int server_version_num);

#define WF_VERSIONS_READ "9.5 to 19"

#endif
