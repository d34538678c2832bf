/* Preflight's checks of what walcap run needs. */
#ifndef WALCAP_SOURCE_WAL_PREFLIGHT_H
#define WALCAP_SOURCE_WAL_PREFLIGHT_H

#include "base/report.h"
#include "connections.h"
#include "engine/checklist.h"

/* The connections are open, and their nodes are read if they can be. */
void preflight_server(struct checklist *list, struct connections *connections);
void preflight_standbys(struct checklist *list, const struct connections *connections);
void preflight_files(struct checklist *list, const struct connections *connections);

/* The connection to the source need not be open, if there is a --state. */
void preflight_state(struct checklist *list, struct connections *connections);

#endif
