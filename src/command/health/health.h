/* walcap slot health, in three steps: gather the evidence, judge it, report both. */
#ifndef WALCAP_COMMAND_HEALTH_HEALTH_H
#define WALCAP_COMMAND_HEALTH_HEALTH_H

#include "command/commands.h"
#include "command/nodes/lag.h"
#include "command/nodes/slot_view.h"

/* What the role may not see is empty, or NAN. */
struct holder {
    char user[64];
    char application[64];
    char address[64];
    char state[32];
    char since[40];
};

enum transaction_kind {
    TRANSACTION_NONE,
    TRANSACTION_OPEN,
    TRANSACTION_PREPARED,
    TRANSACTION_ON_PRIMARY, /* a standby knows only its xid */
};

struct open_transaction {
    enum transaction_kind kind;
    uint32_t xid;
    int64_t xid_age;
    int pid;
    char database[256];
    char user[64];
    char state[32];
    char gid[1024]; /* as an SQL literal */
    char query[1024];
    double seconds; /* since it began or, if it is prepared, since then */
    bool pins_slot;
};

struct probe {
    uint64_t switched_at; /* 0 when there was no probe */
    bool slot_moved;
    bool position_moved;
    double seconds;
};

struct alarm {
    const char *name; /* its heading in the runbook */
    enum verdict level;
    char *problem;
    char *remedy;
};

struct health {
    char name[SLOT_NAME_SIZE];
    bool exists;
    struct slot_view slot;
    double growth; /* of the retained WAL, in bytes a second */
    struct holder holder;
    bool owned;
    struct lag lag;
    bool passed_restart;
    bool is_at_checkpoint; /* a running node holds it there, where the server keeps WAL anyway */
    struct open_transaction oldest;
    struct open_transaction pinning; /* may be the oldest */
    struct probe probe;

    enum verdict verdict;
    struct alarm *alarms; /* the worst first */
    size_t alarm_count;
};

/* Fills in the evidence on slots whose names are set. Owners are read again only if owned is set.
 */
WC_MUST_CHECK enum wc_status health_gather(struct connections *connections, struct health *slots,
                                           size_t count, struct wc_error *err);

/* Sets the verdict and the alarms. */
void health_judge(struct health *health, const struct server *server,
                  const struct settings *settings);
void health_release(struct health *health);

extern const char *const verdict_names[];

void health_put_text(struct wc_buf *out, const struct health *health, const struct server *server);
void health_put_json(struct wc_buf *out, const struct health *health);

#endif
