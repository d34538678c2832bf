#include "cli.h"
#include "operate.h"

int
cli_slot_list(const struct settings *settings)
{
    struct wc_error err = {0};
    return cli_finish(operate_slot_list(settings, &err), &err);
}
