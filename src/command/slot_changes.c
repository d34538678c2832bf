#include "cli.h"
#include "source/pglogical/logical.h"

int
cli_slot_changes(const struct settings *settings)
{
    struct wc_error err = {0};
    return cli_finish(logical_print_changes(settings, &err), &err);
}
