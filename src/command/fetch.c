#include "cli.h"
#include "engine/copy/job.h"

int
cli_fetch(const struct settings *settings)
{
    return cli_serve(settings, copy_fetch);
}
