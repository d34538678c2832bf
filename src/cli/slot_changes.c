#include "cli.h"

int
cli_slot_changes(const struct settings *settings)
{
    (void)settings;
    return 1;
}
