/* The table of destinations. Each is defined in its own folder under src/destination/. */
#include "destinations.h"

// clang-format off
#define DESTINATIONS(ROW) \
    ROW(file_destination) \
    ROW(kafka_destination) \
    ROW(sql_destination)
// clang-format on

#define DECLARE(name) extern const struct destination name;
DESTINATIONS(DECLARE)

#define ADDRESS(name) &(name),
const struct destination *const destinations[] = {DESTINATIONS(ADDRESS) NULL};
