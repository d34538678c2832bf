/* The outcomes of preflight's checks, and the checks that have files of their own. */
#ifndef WALCAP_ENGINE_CHECKLIST_H
#define WALCAP_ENGINE_CHECKLIST_H

#include "base/report.h"
#include "command/nodes/connections.h"

enum outcome { CHECK_OK, CHECK_WARNING, CHECK_FAILED, OUTCOMES };

struct checklist {
    bool json;
    struct wc_buf items; /* text lines, or the elements of a JSON array */
    int counts[OUTCOMES];
    bool node_runs;
};

/* Of a problem, the message names the cause and then the statement that fixes it. */
WC_PRINTF(4, 5)
void checklist_add(struct checklist *list, const char *name, enum outcome outcome,
                   const char *format, ...);

/* Adds err as a failure unless status is WC_OK. Returns whether it is. */
bool checklist_passes(struct checklist *list, const char *name, enum wc_status status,
                      const struct wc_error *err);

/* Prints the list and frees it. */
void checklist_print(struct checklist *list);

/* Whether walcap can write to uri, which is what the flag of that label gave. */
void preflight_database(struct checklist *list, const char *label, const char *uri,
                        const struct settings *settings);

/* site is open, and its nodes are read if they can be. */
void preflight_source(struct checklist *list, struct connections *connections);
void preflight_files(struct checklist *list, const struct connections *connections);

#endif
