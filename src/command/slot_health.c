#include "cli.h"
#include "operate.h"

int
cli_slot_health(const struct settings *settings)
{
    return (int)operate_health(settings);
}
