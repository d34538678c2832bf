/* The outcomes of the checks of a source, a destination or the state, in the order they ran. */
#ifndef WALCAP_ENGINE_CHECKLIST_H
#define WALCAP_ENGINE_CHECKLIST_H

#include "walfmt/buf.h"

enum outcome { CHECK_OK, CHECK_WARNING, CHECK_FAILED, OUTCOMES };

struct check {
    char *name;
    enum outcome outcome;
    char *message;
    struct check *next;
};

/* All zeros is an empty list. */
struct checklist {
    struct check *first;
    struct check *last;
    int counts[OUTCOMES];
    bool node_runs; /* a check found the node running, so it may hold what later checks try */
};

/* Of a problem, the message names the cause and then the statement that fixes it. */
WC_PRINTF(4, 5)
void checklist_add(struct checklist *list, const char *name, enum outcome outcome,
                   const char *format, ...);

/* Adds err as a failure unless status is WC_OK. Returns whether it is. */
bool checklist_passes(struct checklist *list, const char *name, enum wc_status status,
                      const struct wc_error *err);

bool checklist_has(const struct checklist *list, const char *name);

void checklist_release(struct checklist *list);

#endif
