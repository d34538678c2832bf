/*
 * Places in a binlog. MySQL's is a set, as in uuid:1-5:7:tag:1-2,uuid:1-9. MariaDB's is the last
 * GTID of each domain, as in 0-1-17,2-1-5. The empty one is written "none".
 */
#ifndef WALCAP_SOURCE_MYSQL_GTID_H
#define WALCAP_SOURCE_MYSQL_GTID_H

#include "walfmt/buf.h"

enum vendor { VENDOR_MYSQL, VENDOR_MARIADB };

enum { UUID_SIZE = 16, GTID_TAG_MAX = 32 };

/* What numbers transactions: a UUID and a tag, or a domain. Unused bytes are zero. */
struct gtid_origin {
    uint8_t uuid[UUID_SIZE];
    char tag[GTID_TAG_MAX + 4];
    uint32_t domain;
};

struct gtid {
    struct gtid_origin origin;
    uint32_t server; /* MariaDB's */
    uint64_t number;
};

struct gtid_range {
    struct gtid last;
    uint64_t first; /* 1 for MariaDB */
};

/* Zero it and set its vendor. Its ranges are sorted, and no two touch. */
struct gtid_set {
    enum vendor vendor;
    size_t count;
    struct gtid_range *ranges;
};

/* Replaces what set has. */
WC_MUST_CHECK bool gtid_set_parse(struct gtid_set *set, struct wc_bytes text);
void gtid_set_copy(struct gtid_set *set, const struct gtid_set *from);
void gtid_set_free(struct gtid_set *set);

void gtid_set_add(struct gtid_set *set, const struct gtid *gtid);
bool gtid_set_covers(const struct gtid_set *set, const struct gtid_set *part);

/* Whether a reader that is at read, and meets gtid, is still on its way to reached. */
bool gtid_is_passed(const struct gtid_set *reached, const struct gtid_set *read,
                    const struct gtid *gtid);

/* The number of transactions in the set, or in it with one more. It grows alike on each replica. */
uint64_t gtid_set_size(const struct gtid_set *set);
uint64_t gtid_set_size_with(const struct gtid_set *set, const struct gtid *next);

void gtid_set_put(const struct gtid_set *set, struct wc_buf *out);
void gtid_put(enum vendor vendor, const struct gtid *gtid, struct wc_buf *out);

/* Appends a set of MySQL's as COM_BINLOG_DUMP_GTID takes it. */
void gtid_set_encode(const struct gtid_set *set, struct wc_buf *out);

void uuid_put(struct wc_buf *out, const uint8_t uuid[UUID_SIZE]);

#endif
