/* A source and the database of its nodes' state, as an operator's command sees them. */
#ifndef WALCAP_SOURCE_WAL_CONNECTIONS_H
#define WALCAP_SOURCE_WAL_CONNECTIONS_H

#include "config/settings.h"
#include "postgres/server.h"
#include "state/owners.h"

struct connections {
    const struct settings *settings;
    struct pg source;
    struct server server;
    uint64_t system_id; /* 0 when the server will not tell */
    struct pg own_state;

    /* As of connections_read_nodes: of every cluster that keeps its state here. */
    struct node *nodes;
    size_t node_count;
};

/* Connects to the source. Even when it fails, the connections must be closed. */
WC_MUST_CHECK enum wc_status connections_open(struct connections *connections,
                                              const struct settings *settings,
                                              struct wc_error *err);
void connections_close(struct connections *connections);

/* The source's connection, or that of --state, which is made at first use. */
WC_MUST_CHECK enum wc_status connections_state(struct connections *connections, struct pg **out,
                                               struct wc_error *err);

WC_MUST_CHECK enum wc_status connections_read_nodes(struct connections *connections,
                                                    struct wc_error *err);

/* For commands that can do without the nodes: a failure is logged as a warning. */
void connections_try_read_nodes(struct connections *connections);

/* Whether the node captures this cluster, as far as can be told. */
bool connections_hosts(const struct connections *connections, const struct node *node);

/* NULL when there is none. */
const struct node *connections_node(const struct connections *connections, int64_t id);
const struct node *connections_owner(const struct connections *connections, const char *slot);

enum wc_status connections_fail_no_node(const struct connections *connections,
                                        struct wc_error *err);

/* The slot that --slot and --node mean; empty when neither is given. */
WC_MUST_CHECK enum wc_status connections_slot_name(const struct connections *connections,
                                                   char name[SLOT_NAME_SIZE], struct wc_error *err);

/* For asking whose a slot is, after the nodes were read. */
struct slot_request connections_slot_request(struct connections *connections, const char *slot);

/* Where the source's WAL ends: the write position, or a standby's replay position. */
WC_MUST_CHECK enum wc_status connections_wal_end(struct connections *connections, uint64_t *lsn,
                                                 struct wc_error *err);

/* Fields of a text result, where NULL is empty or NAN. */
#define COPY_FIELD(array, result, row, column)                                                     \
    snprintf(array, sizeof(array), "%s", PQgetvalue(result, row, column))
double connections_get_amount(const PGresult *result, int row, int column);

/* 0 when from is past to, as it can be between two looks at a busy server. */
static inline double
connections_bytes_between(uint64_t from, uint64_t to)
{
    return to > from ? (double)(to - from) : 0;
}

#endif
