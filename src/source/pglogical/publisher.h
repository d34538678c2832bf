/* The source as a publisher: its two connections, its slot and its publication. */
#ifndef WALCAP_SOURCE_PGLOGICAL_PUBLISHER_H
#define WALCAP_SOURCE_PGLOGICAL_PUBLISHER_H

#include "postgres/server.h"
#include "walcap/source.h"

struct publisher {
    const struct settings *settings;
    const char *slot;
    const char *publication;
    struct pg source;
    struct pg replication;
    struct server server;
    struct server_identity identity;
    struct source_id source_id;
};

/* Connects, and checks that the server can decode. Even on failure it must be closed. */
WC_MUST_CHECK enum wc_status publisher_open(struct publisher *publisher,
                                            const struct settings *settings, const char *slot,
                                            const char *publication, struct wc_error *err);
void publisher_close(struct publisher *publisher);

struct logical_slot {
    bool invalidated;
    int active_pid;
    uint64_t confirmed;
    uint64_t restart;
    uint64_t wal_end; /* the server's */
};

/* WC_MISSING without such a slot. Refuses one that is not pgoutput's, in this database. */
WC_MUST_CHECK enum wc_status publisher_read_slot(struct publisher *publisher,
                                                 struct logical_slot *out, struct wc_error *err);

/* The same once the slot is free: a predecessor that has just died holds it for a moment. */
WC_MUST_CHECK enum wc_status publisher_await_slot(struct publisher *publisher,
                                                  struct logical_slot *out, struct wc_error *err);

struct publication {
    bool exists;
    bool all_tables;
    bool all_operations;
};

WC_MUST_CHECK enum wc_status publisher_read_publication(struct publisher *publisher,
                                                        struct publication *out,
                                                        struct wc_error *err);

/* How the comment starts that fetch puts on its publication. */
#define FETCH_MARK "walcap fetch made slot "

/* Whether the publication's comment says that fetch made the slot, with a copy. */
WC_MUST_CHECK enum wc_status slot_is_from_fetch(struct publisher *publisher, bool *is,
                                                struct wc_error *err);

#endif
