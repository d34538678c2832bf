#include "cli.h"
#include "operate.h"

int
cli_preflight(const struct settings *settings)
{
    struct wc_error err = {0};
    return cli_finish(operate_preflight(settings, &err), &err);
}
