/* What run needs of each --standby. It goes on without one, so a fault is only a warning. */
#include "preflight.h"
#include "source/wal/standby/standby.h"

void
preflight_standbys(struct checklist *list, const struct connections *connections)
{
    for (size_t i = 0; i < connections->settings->standbys.count; i++) {
        struct standby standby;
        struct wc_error err;
        standby_init(&standby, connections->settings, i);
        if (standby_connect(&standby, connections->system_id, "", &err) == WC_OK)
            checklist_add(list, "standby", CHECK_OK,
                          "%s is of this cluster, and lets the role replicate", standby.name);
        else
            checklist_add(list, "standby", CHECK_WARNING, "%s: %s", standby.name, err.message);
        standby_release(&standby);
    }
}
