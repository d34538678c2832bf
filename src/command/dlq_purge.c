#include "cli.h"
#include "destination/sql/apply.h"

int
cli_dlq_purge(const struct settings *settings)
{
    struct wc_error err = {0};
    return cli_finish(dlq_purge(settings, &err), &err);
}
