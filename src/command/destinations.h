/* The table of destinations, which main hands down with destination_choose. */
#ifndef WALCAP_COMMAND_DESTINATIONS_H
#define WALCAP_COMMAND_DESTINATIONS_H

#include "engine/destination.h"

/* Ends with NULL. */
extern const struct destination *const destinations[];

#endif
